"""One engine, with the positions that its counts stand for."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Final, NamedTuple

import msgspec

from cfstream.daemon.ingest.set_aside import SetAside
from cfstream.daemon.ingest.streams import Streams
from cfstream.daemon.ingest.unmatched import unmatched_alerts
from cfstream.daemon.runtime.engine_lock import EngineLock
from cfstream.daemon.runtime.health import Health
from cfstream.errors import CfstreamError
from cfstream.events.batch import Batch
from cfstream.monitor.engine import Engine, IngestResult, MonitorSpec, ReportDetail
from cfstream.snapshot import Snapshot
from cfstream.storage.id_key import IdKey
from cfstream.storage.journal import Entry
from cfstream.storage.store import Store
from cfstream.stream.source import Delivery, Position

_LONGEST_REUSE: Final = 10.0
_LONGEST_HISTORY_GAP: Final = 60.0


class _Made(NamedTuple):
    snapshot: Snapshot
    time: float
    cost: float
    """Seconds of CPU."""


class EngineDriver:
    """Callers hold the engine's lock: a `change` to alter what is saved, a `query` otherwise."""

    def __init__(
        self, engine: Engine, streams: Streams, engine_lock: EngineLock, health: Health
    ) -> None:
        self.engine = engine
        self.streams = streams
        self.positions: dict[str, Position] = {}
        self.journalled = 0
        """The last journal entry that the counts include."""
        self.clock_is_held = False
        self.version = 0
        """Rises whenever there is something new to save."""
        self.is_sound = True
        """False once a bug has stopped a change half-way. Such state must not be saved."""
        self.id_key = IdKey()
        self.set_aside = SetAside()
        self.store: Store | None = None
        self._last_taken: tuple[Batch, str] | None = None
        self._engine_lock = engine_lock
        self._health = health
        self._snapshots: dict[ReportDetail, _Made] = {}
        self._started = time.monotonic()
        self._history_due = self._check_due = 0.0
        self._history_version = 0

    def take_delivery(self, delivery: Delivery, seed: int) -> IngestResult:
        ingested = self._ingest(self.id_key.apply(delivery.batch), delivery.stream, seed)
        self.positions[delivery.stream] = delivery.position
        return ingested

    def take_entry(self, entry: Entry) -> list[IngestResult]:
        each_ingested = []
        for batch in entry.batches:
            each_ingested.append(self._ingest(batch, entry.stream, entry.seed))
            self._engine_lock.let_queries_through()
        self.journalled = entry.number
        self.advance()
        # These events are about to be acknowledged, and every later snapshot must cover them.
        self._snapshots.clear()
        return each_ingested

    def advance(self) -> None:
        if self.clock_is_held:
            return
        before = self.engine.as_of
        with self._all_or_unsound():
            self.engine.advance(self.streams.active(self.engine.latest))
        if self.engine.as_of != before:
            self.version += 1
        if self.streams.caught_up and self.engine.end_backlog():
            self.version += 1

    def reconfigure(self, specs: Sequence[MonitorSpec]) -> None:
        try:
            self.engine.reconfigure(specs, adopt=True)
        except BaseException as error:
            self.is_sound &= isinstance(error, CfstreamError)
            raise
        self.version += 1
        self._snapshots.clear()

    def check(self, *, at_once: bool = False) -> None:
        """The costlier the checks, the longer they rest, or they could stall ingest."""
        if self.clock_is_held or not (at_once or time.monotonic() >= self._check_due):
            return
        start = time.thread_time()
        self.version += self.engine.check(self.streams.caught_up, segment_seconds=1.0)
        self._check_due = time.monotonic() + self._rest(time.thread_time() - start)

    def record_history_if_due(self) -> None:
        """Often at first, unless that would slow the reading of a backlog; then once a minute."""
        now = time.monotonic()
        if self.version == self._history_version or now < self._history_due or self.clock_is_held:
            return
        start = time.thread_time()
        self.engine.look()
        self.engine.record_history()
        self.version = self._history_version = self.version + 1
        gap = min((now - self._started) / 20, _LONGEST_HISTORY_GAP)
        rest = 0 if self.streams.caught_up else self._rest(time.thread_time() - start)
        self._history_due = now + max(gap, rest)

    def recent_snapshot(self, detail: ReportDetail) -> Snapshot | None:
        """Needs no lock. The slower one was to make, the longer it serves, or pollers could stall
        ingest; and it serves longer still while a source lags, since it is then old anyway."""
        made = self._snapshots.get(detail)
        if made is None or time.monotonic() >= made.time + self._rest(made.cost):
            return None
        return made.snapshot

    def snapshot(self, detail: ReportDetail) -> Snapshot:
        if (recent := self.recent_snapshot(detail)) is not None:
            return recent
        start = time.thread_time()
        self.engine.look()
        snapshot, alerts = self.engine.snapshot(detail), self.streams.alerts()
        # The decisions may be in what a source has yet to read.
        if self.streams.caught_up:
            alerts += tuple(unmatched_alerts(snapshot))
        snapshot = msgspec.structs.replace(snapshot, streams=self.streams.reports(), alerts=alerts)
        self._snapshots[detail] = _Made(snapshot, time.monotonic(), time.thread_time() - start)
        return snapshot

    def _rest(self, cost: float) -> float:
        return max(4 * cost, 0 if self.streams.caught_up else min(20 * cost, _LONGEST_REUSE))

    def _ingest(self, batch: Batch, stream: str, seed: int) -> IngestResult:
        batch = self.set_aside.screen(batch)
        if len(batch):
            self._last_taken = batch, stream
        with self._all_or_unsound():
            ingested = self.engine.ingest(batch, stream, seed)
        self.streams.saw(stream, batch)
        self.version += 1
        if len(batch) or batch.rejections:
            self._health.last_ingest = time.time()
        return ingested

    @contextmanager
    def _all_or_unsound(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            was_sound, self.is_sound = self.is_sound, False
            if was_sound and self.store is not None and self._last_taken is not None:
                saved = self.store.saved.engine if self.store.saved else None
                self.set_aside.blame(self.engine, saved, *self._last_taken)
            raise
