"""Logs each change of state, and sends it once to the webhook, across restarts too."""

import time
from collections.abc import Callable
from html import unescape
from pathlib import Path
from typing import Final

import msgspec

from cfstream.daemon.runtime import logs
from cfstream.daemon.runtime.health import Health
from cfstream.monitor.cohorts.targets.standing import BLOCKED
from cfstream.publish.webhook import (
    DeliveryError,
    Message,
    MessageSubject,
    Observation,
    State,
    Webhook,
    changes,
    observe,
)
from cfstream.snapshot import Snapshot
from cfstream.storage.frames import DamagedStateError, frame, read_frames, replace_file
from cfstream.stream.back_off import BackOff
from cfstream.times import parse_moment

OUTBOX_LIMIT: Final = 1000

_CATCH_UP_SECONDS: Final = 300.0
_ADVICE_SECONDS: Final = 20.0
_DELIVERY_SECONDS: Final = 2.0


class _Memory(msgspec.Struct, frozen=True):
    states: tuple[tuple[MessageSubject, State], ...] = ()
    has_receiver: bool = False
    outbox: tuple[Message, ...] = ()
    events_read: int = 0
    as_of: str | None = None
    """With `events_read`, how far the daemon had come at the last change."""


class Notifier:
    """One thread calls `announce` and `deliver`, again and again."""

    def __init__(
        self, directory: Path | None, health: Health, has_advice: Callable[[str], bool]
    ) -> None:
        self.webhook: Webhook | None = None
        self._path = None if directory is None else directory / "announced"
        self._health = health
        self._has_advice = has_advice
        self._memory = self._saved = self._recall()
        self._started = time.monotonic()
        self._unadvised_since: dict[MessageSubject, float] = {}
        self._back_off = BackOff(first=1, longest=300)

    def announce(self, snapshot: Snapshot) -> None:
        if self._memory.has_receiver != (self.webhook is not None):
            # A new receiver has yet to hear of the alerts that already stand.
            self._memory = msgspec.structs.replace(
                self._memory,
                states=() if self.webhook else self._memory.states,
                has_receiver=self.webhook is not None,
                outbox=(),
            )
        before, now = dict(self._memory.states), observe(snapshot)
        waiting = self._awaiting_advice({one for one, seen in now.items() if _is_blocked(seen)})
        is_blind = not snapshot.monitors or self._is_catching_up(snapshot)
        held = {one for one in {*before, *now} if one in waiting or (one.monitor and is_blind)}
        kept = {subject: before.pop(subject) for subject in held & before.keys()}
        now = {subject: seen for subject, seen in now.items() if subject not in held}
        states = {subject: seen.state for subject, seen in now.items()}
        if states == before:
            return
        messages = list(changes(before, now, snapshot.as_of))
        for message in messages:
            _log(message)
        outbox = self._memory.outbox + (tuple(messages) if self.webhook else ())
        if len(outbox) > OUTBOX_LIMIT:
            logs.error("webhook_dropped", f"Only the last {OUTBOX_LIMIT:,} messages are kept")
        progress = {"events_read": snapshot.events.read, "as_of": snapshot.as_of}
        self._memory = msgspec.structs.replace(
            self._memory,
            states=tuple((kept | states).items()),
            outbox=outbox[-OUTBOX_LIMIT:],
            **({} if is_blind else progress),
        )
        self._save()

    def deliver(self) -> None:
        """In order: a message that fails holds back those that follow it."""
        self._save()
        webhook, start = self.webhook, time.monotonic()
        if webhook is None:
            return
        failures = self._health.failed_notifications
        failures.setdefault("webhook", 0)
        while self._memory.outbox and self._back_off.due <= start:
            try:
                webhook.send(self._memory.outbox[0])
            except DeliveryError as error:
                failures["webhook"] += 1
                if not error.is_final:
                    wait = self._back_off.failed(time.monotonic())
                    message = f"The webhook failed: {error}. Trying again in {wait:.0f} s"
                    logs.warning("webhook_failed", message)
                    return
                logs.error("webhook_dropped", f"A webhook message was given up: {error}")
            self._back_off.succeeded()
            self._memory = msgspec.structs.replace(self._memory, outbox=self._memory.outbox[1:])
            self._save()
            if time.monotonic() - start > _DELIVERY_SECONDS:
                return

    def _awaiting_advice(self, blocked: set[MessageSubject]) -> set[MessageSubject]:
        """The alert is sent only once, so it waits a little for its recommendation."""
        now = time.monotonic()
        self._unadvised_since = {
            subject: self._unadvised_since.get(subject, now)
            for subject in blocked
            if subject.monitor and not self._has_advice(subject.monitor)
        }
        return {
            one for one, since in self._unadvised_since.items() if now - since < _ADVICE_SECONDS
        }

    def _is_catching_up(self, snapshot: Snapshot) -> bool:
        """After a crash the counts go back to a checkpoint, and old states come round again."""
        if time.monotonic() - self._started > _CATCH_UP_SECONDS:
            return False
        memory = self._memory
        clock_is_behind = memory.as_of is not None and (
            snapshot.as_of is None or parse_moment(snapshot.as_of) < parse_moment(memory.as_of)
        )
        return clock_is_behind or snapshot.events.read < memory.events_read

    def _recall(self) -> _Memory:
        if self._path is None or not self._path.exists():
            return _Memory()
        try:
            with self._path.open("rb") as file:
                return next(read_frames(file, _Memory), _Memory())
        except DamagedStateError:
            message = f"{self._path} is damaged, so the present alerts are announced again"
            logs.warning("announced_damaged", message)
            return _Memory()

    def _save(self) -> None:
        """A full disk must not silence the alert about it; checkpoints report that failure."""
        if self._path is not None and self._memory is not self._saved:
            try:
                replace_file(self._path, frame(self._memory))
            except OSError:
                return
            self._saved = self._memory


def _log(message: Message) -> None:
    log = logs.warning if message.alerts else logs.info
    log(
        "state_changed",
        unescape(message.text),
        monitor=message.monitor,
        status=message.status,
        alerts=[alert.name for alert in message.alerts],
    )


def _is_blocked(seen: Observation) -> bool:
    return seen.status == "blocked" or any(alert.name == BLOCKED for alert in seen.alerts)
