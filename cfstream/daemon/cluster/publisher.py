"""Follows the group's clock; and on the worker that owns shard 0, sets it and adds up the shards.

The clock moves in rounds. Shard 0's saved `as_of` is the group's time, and the other shards
follow it. Once all have, their sum is published, and shard 0 is given the next time.
"""

import threading
import time
from collections.abc import Mapping
from typing import Final

from cfstream.daemon.cluster.checkpoint import COUNTS, MEMORY, ShardSummary
from cfstream.daemon.cluster.group import ConsumerGroup
from cfstream.daemon.cluster.summary_feed import SummaryFeed, are_in_step, next_time
from cfstream.daemon.cluster.topics import POLL_SECONDS
from cfstream.daemon.runtime import logs
from cfstream.daemon.runtime.engine_lock import EngineLock
from cfstream.daemon.runtime.periodic_task import forgiving
from cfstream.errors import CfstreamError
from cfstream.monitor.engine import Engine, ReportDetail
from cfstream.stream.kafka.records import UnavailableError
from cfstream.stream.kafka.retry import Retry

_REST_PER_SECOND_OF_WORK: Final = 4
_LONGEST_HISTORY_GAP: Final = 60.0


class Publisher:
    """`run` has a thread. The worker sets `group` and `term`; other threads only read."""

    def __init__(
        self, group: ConsumerGroup, engine_lock: EngineLock, stopping: threading.Event
    ) -> None:
        self.group = group
        self.term: object | None = None
        """Stands for one spell of owning shard 0."""
        self.summaries: Mapping[int, ShardSummary] = {}
        self.group_time: float | None = None
        self.next_time: float | None = None
        self.outcomes = 0
        """How many outcomes the sum has read."""
        self.disagreement: str | None = None
        self.in_step_at = time.monotonic()
        self.retry = Retry(f"topic {group.settings.summary_topic}")
        self._engine_lock = engine_lock
        self._stopping = stopping
        self._feed: SummaryFeed | None = None
        self._term: object | None = None
        self._engine: Engine | None = None
        self._blobs: Mapping[str, bytes] = {}
        self._merged: object = None
        self._rest_until = self._history_due = 0.0
        self._started = time.monotonic()
        self._validity: list[bool] = []
        self._end_round = forgiving("publisher", self._publish_and_move_on)

    @property
    def engine(self) -> Engine | None:
        """The sum of the shards, under the engine's lock."""
        return self._engine if self._is_current and self.disagreement is None else None

    @property
    def blobs(self) -> Mapping[str, bytes]:
        """To be saved with shard 0. An earlier term's would undo what others saved since."""
        return self._blobs if self._is_current else {}

    @property
    def _is_current(self) -> bool:
        return self.term is not None and self.term is self._term

    def run(self) -> None:
        try:
            while not self._stopping.is_set():
                if self.retry.wait(POLL_SECONDS):
                    self._step()
        finally:
            self._close_feed()

    def _step(self) -> None:
        if (term := self.term) is not self._term:
            self._close_feed()
            self._engine, self._merged, self.next_time, self.disagreement = None, None, None, None
            self.summaries, self._blobs, self._term = {}, {}, term
            self.in_step_at = time.monotonic()
        group = self.group
        try:
            numbers = range(group.shards if term is not None else 1)
            self._feed = self._feed or SummaryFeed(group.settings, numbers)
            summaries = self._feed.read(POLL_SECONDS)
        except UnavailableError as error:
            self._close_feed()
            self.retry.failed(error)
            return
        if summaries is None:
            return
        self.retry.succeeded()
        self.summaries = summaries
        times = [t for one in summaries.values() if (t := one.head.progress.as_of) is not None]
        self.group_time = max(times, default=None)
        if term is not None and are_in_step(summaries, group.shards):
            self.in_step_at = time.monotonic()
            if self.in_step_at >= self._rest_until:
                self._end_round()

    def _publish_and_move_on(self) -> None:
        try:
            self._publish(self.summaries, self.group)
        except Exception:
            # An unchecked sum may claim too much, and the one before would look current.
            with self._engine_lock.change():
                self._engine = self._merged = None
            raise
        # A topic that some worker does not read yet must not find its cases closed.
        if self.disagreement is None:
            self.next_time = next_time(self.summaries.values())

    def _publish(self, summaries: Mapping[int, ShardSummary], group: ConsumerGroup) -> None:
        ordered, specs = [summaries[number] for number in sorted(summaries)], group.specs
        caught_up = all(s.caught_up for one in ordered for s in one.head.progress.streams)
        parts = [(one.head.blobs[COUNTS], one.head.progress.topics) for one in ordered]
        merging = (parts, caught_up, [*map(id, specs)])
        if merging == self._merged:
            return
        self._merged, start = merging, time.thread_time()
        with self._engine_lock.change():
            try:
                group.require_same_work(summaries)
                memory = (
                    self._engine.memory() if self._engine else ordered[0].blobs.get(MEMORY, b"")
                )
                engine = Engine.merged(specs, [one.blobs[COUNTS] for one in ordered], memory)
            except CfstreamError as error:
                if str(error) != self.disagreement:
                    logs.error("workers_disagree", str(error))
                self.disagreement = str(error)
                return
            engine.succeed(self._engine or engine)
            engine.check(latch=caught_up)
            self._remember(engine)
            self._engine, self.disagreement = engine, None
            self.outcomes = sum(one.head.progress.outcomes for one in ordered)
        cost = time.thread_time() - start
        self._rest_until = time.monotonic() + _REST_PER_SECOND_OF_WORK * cost

    def _remember(self, engine: Engine) -> None:
        """Add to the history, often at first and then once a minute, or when a check fails."""
        now = time.monotonic()
        validity = [report.valid for report in engine.snapshot(ReportDetail.METRICS).monitors]
        if now >= self._history_due or validity != self._validity:
            engine.record_history()
            self._blobs, self._validity = {MEMORY: engine.memory()}, validity
            self._history_due = now + min((now - self._started) / 20, _LONGEST_HISTORY_GAP)

    def _close_feed(self) -> None:
        feed, self._feed = self._feed, None
        if feed is not None:
            feed.close()
