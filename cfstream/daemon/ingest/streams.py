"""What is known about each stream: whether it holds the clock, and whether it is in trouble."""

import time
from collections.abc import Container, Iterator, Sequence
from typing import Final

import numpy as np

from cfstream.daemon.runtime import logs
from cfstream.events.batch import Batch
from cfstream.snapshot import Alert, StreamReport
from cfstream.stream.source import SourceSettings, StreamStatus
from cfstream.times import parse_duration

DOWN_AFTER: Final = 30.0
"""Seconds without a connection before SourceDown, so that a start or a blip raises nothing."""


class Streams:
    """Not thread-safe. A source that has not yet reported counts as one stream that lags."""

    def __init__(self, sources: Sequence[SourceSettings]) -> None:
        self._idle_after = {source.name: parse_duration(source.idle_after) for source in sources}
        self._statuses: dict[str, Sequence[StreamStatus]] = {
            name: [StreamStatus(name, connected=False, caught_up=False)]
            for name in self._idle_after
        }
        self._started = time.monotonic()
        self._last_timed: dict[str, float] = {}
        self._down_since: dict[str, float] = {}

    def saw(self, stream: str, batch: Batch) -> None:
        if not np.isnan(batch.time).all():
            self._last_timed[stream] = time.monotonic()

    def update(self, source: str, statuses: Sequence[StreamStatus]) -> None:
        """Call it only once the engine has taken all that the source had returned by then."""
        before = {status.stream: status for status in self._statuses[source]}
        self._statuses[source] = statuses
        for status in statuses:
            if status.connected or status.finished:
                self._down_since.pop(status.stream, None)
            else:
                self._down_since.setdefault(status.stream, time.monotonic())
            _log_change(before.get(status.stream), status)

    def active(self, with_a_time: Container[str]) -> list[str]:
        """The streams that hold the clock. `with_a_time` covers events before a restart too."""
        now = time.monotonic()

        def is_idle(source: str, status: StreamStatus) -> bool:
            quiet_for = now - self._last_timed.get(status.stream, self._started)
            return _is_caught_up(status) and (
                status.stream not in with_a_time or quiet_for >= self._idle_after[source]
            )

        return [
            status.stream
            for source, status in self._all()
            if not status.finished and not is_idle(source, status)
        ]

    @property
    def caught_up(self) -> bool:
        return all(_is_caught_up(status) or status.finished for _, status in self._all())

    def reports(self) -> tuple[StreamReport, ...]:
        return tuple(
            StreamReport(source, status.stream, status.connected, status.lag, status.lost)
            for source, status in self._all()
        )

    def alerts(self) -> tuple[Alert, ...]:
        now = time.monotonic()
        statuses = [status for _, status in self._all()]
        down = [one for one in statuses if now - self._down_since.get(one.stream, now) > DOWN_AFTER]
        lossy = [one for one in statuses if one.lost]
        alerts = []
        if down:
            message = (
                f"{_named(down)} cannot be read ({down[0].problem or 'not connected'}). "
                "cfstream keeps trying, and the clock waits."
            )
            alerts.append(Alert("SourceDown", message))
        if lossy:
            message = f"{_loss(lossy)}. The figures leave out those that cfstream had not read."
            alerts.append(Alert("RecordsLost", message))
        return tuple(alerts)

    def _all(self) -> Iterator[tuple[str, StreamStatus]]:
        return ((source, one) for source, statuses in self._statuses.items() for one in statuses)


def _is_caught_up(status: StreamStatus) -> bool:
    """One that cannot be read may hold outcomes, which must not be taken for missing."""
    return status.connected and status.caught_up


def _named(statuses: Sequence[StreamStatus]) -> str:
    others = f" and {len(statuses) - 1} more" if len(statuses) > 1 else ""
    return f"{statuses[0].stream}{others}"


def _loss(statuses: Sequence[StreamStatus]) -> str:
    if any(one.may_have_lost_more for one in statuses):
        return (
            f"An unknown number of records of {_named(statuses)} may have been removed, edited or "
            "written too late"
        )
    return f"Up to {sum(one.lost for one in statuses):,} records of {_named(statuses)} were removed"


def _log_change(before: StreamStatus | None, status: StreamStatus) -> None:
    stream = status.stream
    before = before or StreamStatus(stream, connected=False, caught_up=False)
    if status.finished and not before.finished:
        logs.info("stream_finished", f"{stream} has been read to its end", stream=stream)
    elif status.connected and not before.connected:
        logs.info("stream_connected", f"Reading {stream}", stream=stream)
    elif not status.connected and (before.connected or status.problem != before.problem):
        message = f"{stream} cannot be read: {status.problem or 'not connected'}"
        logs.warning("stream_down", message, stream=stream)
    if status.lost > before.lost:
        logs.error("records_lost", _loss([status]), stream=stream, lost=status.lost)
