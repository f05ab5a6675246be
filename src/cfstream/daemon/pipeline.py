"""The backend of a single daemon: every source feeds one engine, saved in one directory."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from http import HTTPStatus
from itertools import chain, islice
from pathlib import Path

from cfstream.config import Config
from cfstream.config.load import placed
from cfstream.config.tables import HttpSourceSettings
from cfstream.daemon import logs
from cfstream.daemon.checkpoints import Checkpoints
from cfstream.daemon.chores import Chore, forgiving, spawn
from cfstream.daemon.intake import Intake, RefusedError
from cfstream.daemon.ledger import Ledger
from cfstream.daemon.reader import Assignment, Reader
from cfstream.daemon.rejections import RejectionReporter
from cfstream.daemon.set_aside import CAUSE, SetAside
from cfstream.daemon.streams import Streams
from cfstream.daemon.turns import Turns
from cfstream.daemon.vitals import Vitals
from cfstream.errors import CfstreamError
from cfstream.monitor.batch import Batch
from cfstream.monitor.cohorts.source import CohortSource
from cfstream.monitor.durations import parse_duration
from cfstream.monitor.engine import Detail, Engine, MonitorSpec, Receipt
from cfstream.monitor.settings import Settings
from cfstream.monitor.snapshot import Snapshot
from cfstream.stream.decoding import JsonDecoder
from cfstream.stream.follow import first_position
from cfstream.stream.journal import Entry, Journal
from cfstream.stream.source import Position, StreamStatus
from cfstream.stream.state.marks import Mark
from cfstream.stream.state.store import Store


class Pipeline:
    def __init__(self, config: Config, turns: Turns, vitals: Vitals) -> None:
        self._config = config
        self._turns = turns
        self._vitals = vitals
        has_http = any(isinstance(source, HttpSourceSettings) for source in config.sources)
        self.intake = Intake(turns) if has_http else None
        self._rejections = RejectionReporter(config.state.directory if config.state else None)
        self._http: Assignment | None = None
        self._journal: Journal | None = None
        self._checkpoints: Checkpoints | None = None
        self._acknowledged: Mark | None = None
        self._published: Mark | None = None
        self._readers: dict[int, Reader] = {}
        self._threads: list[threading.Thread] = []
        self._on_stop = ExitStack()

    @property
    def backfilling(self) -> bool:
        return self._ledger.clock_is_held

    def start(self, specs: Sequence[MonitorSpec], adopt: bool) -> None:
        if self._config.state is None:
            logs.warning("no_state", "The config has no [state], so nothing survives a restart")
            self._open_ledger(Engine(specs), {})
        else:
            with placed("[state]"):
                store = Store(self._config.state.directory, self._config.state.id_key())
                self._on_stop.callback(store.close)
                self._restore(store, specs, adopt)
        self._on_stop.callback(self._stop_reading)
        self._threads.append(spawn("backfill", self._start_reading, self._vitals))
        self._repeat("clock", self._tick, 0.5)
        self._repeat("history", forgiving("history", self._record_history), 1.0)
        if self._config.state is not None and self._checkpoints is not None:
            every = parse_duration(self._config.state.checkpoint_every)
            self._repeat("checkpoints", self._checkpoints.save_if_changed, every)

    def reload(self, config: Config, specs: Sequence[MonitorSpec]) -> None:
        with self._turns.change():
            before = {spec.settings.name: spec.settings for spec in self._ledger.engine.specs}
            self._ledger.reconfigure(specs)
            if not self._ledger.streams.caught_up:
                _warn_of_backlog(before, [spec.settings for spec in specs])
            self._config = config
            self._assign_sources()
        if self._checkpoints is not None:
            self._checkpoints.save_if_changed(rewrite=True)

    def snapshot(self, detail: Detail) -> Snapshot:
        if (recent := self._ledger.recent_snapshot(detail)) is not None:
            return recent
        with self._turns.query():
            snapshot = self._ledger.snapshot(detail)
            self._note_published(snapshot.events.read)
            return snapshot

    def cohort_sources(self) -> list[CohortSource]:
        with self._turns.query():
            self._ledger.note_if_caught_up()
            return self._ledger.engine.cohort_sources()

    @contextmanager
    def engine(self) -> Iterator[Engine]:
        with self._turns.query():
            yield self._ledger.engine

    def stop(self) -> None:
        self._on_stop.close()

    def _note_published(self, events: int) -> None:
        vitals = self._vitals
        if self._ledger.streams.caught_up:
            vitals.recount_until = min(vitals.recount_until, events)
        if self._published is not None:
            self._published.set(max(events, vitals.recount_until))

    def _restore(self, store: Store, specs: Sequence[MonitorSpec], adopt: bool) -> None:
        saved = store.saved
        journal = self._journal = Journal(store.directory, saved.journal if saved else 0)
        self._on_stop.callback(journal.close)
        entries = journal.uncounted()
        first = list(islice(entries, 1))
        if first and saved is not None and saved.has_other_policy(specs):
            raise CfstreamError(
                "the journal holds events that were posted under the previous policy: start once "
                "with the previous config, then change it and reload"
            )
        ledger = self._open_ledger(store.restore(specs, adopt), saved.positions if saved else {})
        if saved is not None:
            ledger.journalled = saved.journal
        ledger.id_key, ledger.set_aside = store.id_key, SetAside(store)
        self._replay(chain(first, entries), store.directory)
        self._published = Mark(store.directory / "published")
        self._vitals.recount_until = self._published.value
        self._checkpoints = Checkpoints(store, journal, ledger, self._turns, self._vitals)
        self._checkpoints.save()
        if saved is not None:
            logs.info(
                "restored",
                f"Resuming from the state in {store.directory}",
                open_cases=ledger.engine.open_cases,
                journal_entries=ledger.journalled - saved.journal,
            )

    def _replay(self, entries: Iterable[Entry], directory: Path) -> None:
        with self._turns.change():
            for entry in entries:
                for receipt in self._ledger.take_entry(entry):
                    unreported = [one for one in receipt.rejections if one.cause == CAUSE]
                    self._rejections.report(entry.stream, unreported)
        mark = self._acknowledged = Mark(directory / "acknowledged")
        if (first_missing := self._ledger.journalled + 1) <= mark.value:
            raise CfstreamError(
                f"{directory} is damaged: the journal lacks entries {first_missing} to "
                f"{mark.value}, which hold posts that were answered with 200. Nothing was changed. "
                f"Put the journal files back, or delete {mark.path} to go on without those posts"
            )

    def _open_ledger(self, engine: Engine, positions: Mapping[str, Position]) -> Ledger:
        ledger = self._ledger = Ledger(
            engine, Streams(self._config.sources), self._turns, self._vitals
        )
        self._assign_sources()
        ledger.positions.update(positions)
        for reader in self._readers.values():
            settings = reader.assignment.settings
            with placed(reader.assignment.place):
                if settings.name not in positions and (first := first_position(settings)):
                    ledger.positions[settings.name] = first
        ledger.clock_is_held = any(one.assignment.is_backfill for one in self._readers.values())
        if self._http is not None:
            name = self._http.settings.name
            ledger.streams.update(name, [StreamStatus(name, connected=True, caught_up=True)])
        return ledger

    def _assign_sources(self) -> None:
        attributes = self._ledger.engine.attributes
        for index, settings in enumerate(self._config.sources):
            assignment = Assignment(settings, attributes, index)
            if self.intake is not None and isinstance(settings, HttpSourceSettings):
                self._http = assignment
                self.intake.decoder = JsonDecoder(settings.input, attributes)
            elif index not in self._readers:
                self._readers[index] = Reader(
                    assignment, self._ledger, self._turns, self._rejections, self._committed
                )
            elif self._readers[index].assignment != assignment:
                self._readers[index].assignment = assignment

    def _start_reading(self) -> None:
        """History first, one file after another; then all the live sources at once."""
        readers = self._readers.values()
        if not all(reader.run() for reader in readers if reader.assignment.is_backfill):
            return
        with self._turns.change():
            self._ledger.clock_is_held = False
            self._ledger.advance()
        for reader in readers:
            if not reader.assignment.is_backfill:
                self._threads.append(spawn(reader.assignment.place, reader.run, self._vitals))
        if (intake := self.intake) is not None:
            self._threads.append(spawn("posts", lambda: intake.run(self._take), self._vitals))

    def _take(self, batches: Sequence[Batch]) -> Sequence[Receipt]:
        assert self._http is not None
        stream, salt = self._http.settings.name, self._http.index
        batches = [self._ledger.id_key.apply(batch) for batch in batches]
        entry = Entry(0, stream, salt, batches)
        if self._journal is not None:
            try:
                entry = self._journal.append(stream, salt, batches)
            except OSError as error:
                problem = f"the journal cannot be written: {error.strerror}"
                self._report_http(problem)
                raise RefusedError(HTTPStatus.SERVICE_UNAVAILABLE, problem) from error
        if self._acknowledged is not None:
            self._acknowledged.set(entry.number)
        with self._turns.change():
            self._ledger.streams.update(stream, [StreamStatus(stream, True, caught_up=True)])
            receipts = self._ledger.take_entry(entry)
        self._rejections.report(stream, [one for part in receipts for one in part.rejections])
        return receipts

    def _report_http(self, problem: str) -> None:
        assert self._http is not None
        stream = self._http.settings.name
        status = StreamStatus(stream, connected=False, caught_up=False, problem=problem)
        with self._turns.change():
            self._ledger.streams.update(stream, [status])

    def _committed(self) -> Mapping[str, Position]:
        return {} if self._checkpoints is None else self._checkpoints.committed

    def _repeat(self, name: str, work: Callable[[], None], every: float) -> None:
        self._on_stop.callback(Chore(name, work, every, self._vitals).stop)

    def _tick(self) -> None:
        with self._turns.change():
            self._ledger.advance()
        self._rejections.summarise_if_due()
        self._vitals.heartbeat = time.time()

    def _record_history(self) -> None:
        with self._turns.change():
            self._ledger.record_history_if_due()

    def _stop_reading(self) -> None:
        """A journalled post that misses the last checkpoint is replayed at the next start."""
        if self.intake is not None:
            self.intake.close()
        with self._turns.change():
            for reader in self._readers.values():
                reader.halt()
        try:
            if self._checkpoints is not None:
                self._checkpoints.save()
        finally:
            for reader in self._readers.values():
                reader.release()
            for thread in self._threads:
                thread.join()
            self._rejections.summarise()


def _warn_of_backlog(before: Mapping[str, Settings], after: Sequence[Settings]) -> None:
    for settings in after:
        old = before.get(settings.name, settings)
        if not settings.policy and old.timeline() != settings.timeline():
            logs.warning(
                "policy_backlog",
                f"The policy of {settings.name} changed while a source lags. Decisions that are "
                "still unread count under the new policy, unless a [[monitor.policy]] dates it",
                monitor=settings.name,
            )
