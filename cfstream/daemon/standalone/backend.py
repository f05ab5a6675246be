"""The backend of a single daemon: every source feeds one engine, saved in one directory."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from http import HTTPStatus
from itertools import chain, islice
from pathlib import Path

from cfstream.config import Config
from cfstream.config.tables import HttpSourceSettings
from cfstream.daemon.ingest.post_queue import PostQueue, PostRefusedError
from cfstream.daemon.ingest.rejections import RejectionReporter
from cfstream.daemon.ingest.set_aside import CAUSE, SetAside
from cfstream.daemon.ingest.streams import Streams
from cfstream.daemon.runtime import logs
from cfstream.daemon.runtime.engine_lock import EngineLock
from cfstream.daemon.runtime.health import Health
from cfstream.daemon.runtime.periodic_task import PeriodicTask, forgiving, spawn
from cfstream.daemon.standalone.checkpoints import Checkpoints
from cfstream.daemon.standalone.engine_driver import EngineDriver
from cfstream.daemon.standalone.reader import Assignment, Reader
from cfstream.errors import CfstreamError, placed
from cfstream.events.batch import Batch
from cfstream.monitor.engine import Engine, IngestResult, MonitorSpec, ReportDetail
from cfstream.monitor.setup.settings import Settings
from cfstream.snapshot import Snapshot
from cfstream.storage.journal import Entry, Journal
from cfstream.storage.marks import Mark
from cfstream.storage.store import Store
from cfstream.stream.decoding import JsonDecoder
from cfstream.stream.follow import first_position
from cfstream.stream.source import Position, StreamStatus
from cfstream.times import parse_duration


class StandaloneBackend:
    def __init__(self, config: Config, engine_lock: EngineLock, health: Health) -> None:
        self._config = config
        self._engine_lock = engine_lock
        self._health = health
        has_http = any(isinstance(source, HttpSourceSettings) for source in config.sources)
        self.post_queue = PostQueue(engine_lock) if has_http else None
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
        return self._driver.clock_is_held

    def start(self, specs: Sequence[MonitorSpec], adopt: bool) -> None:
        if self._config.state is None:
            logs.warning("no_state", "The config has no [state], so nothing survives a restart")
            self._open_driver(Engine(specs), {})
        else:
            with placed("[state]"):
                store = Store(self._config.state.directory, self._config.state.id_key())
                self._on_stop.callback(store.close)
                self._restore(store, specs, adopt)
        self._on_stop.callback(self._stop_reading)
        self._threads.append(spawn("backfill", self._start_reading, self._health))
        self._repeat("clock", self._tick, 0.5)
        self._repeat("checks", forgiving("checks", self._check), 1.0)
        if self._config.state is not None and self._checkpoints is not None:
            every = parse_duration(self._config.state.checkpoint_every)
            self._repeat("checkpoints", self._checkpoints.save_if_changed, every)

    def reload(self, config: Config, specs: Sequence[MonitorSpec]) -> None:
        with self._engine_lock.change():
            before = {spec.settings.name: spec.settings for spec in self._driver.engine.specs}
            self._driver.reconfigure(specs)
            if not self._driver.streams.caught_up:
                _warn_of_backlog(before, [spec.settings for spec in specs])
            self._config = config
            self._assign_sources()
        if self._checkpoints is not None:
            self._checkpoints.save_if_changed(rewrite=True)

    def snapshot(self, detail: ReportDetail) -> Snapshot:
        if (recent := self._driver.recent_snapshot(detail)) is not None:
            return recent
        with self._engine_lock.query():
            snapshot = self._driver.snapshot(detail)
            self._note_published(snapshot.events.read)
            return snapshot

    @contextmanager
    def engine(self) -> Iterator[Engine]:
        with self._engine_lock.query():
            yield self._driver.engine

    def stop(self) -> None:
        self._on_stop.close()

    def _note_published(self, events: int) -> None:
        health = self._health
        if self._driver.streams.caught_up:
            health.recount_until = min(health.recount_until, events)
        if self._published is not None:
            self._published.set(max(events, health.recount_until))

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
        driver = self._open_driver(store.restore(specs, adopt), saved.positions if saved else {})
        if saved is not None:
            driver.journalled = saved.journal
        driver.id_key, driver.store = store.id_key, store
        driver.set_aside = SetAside(store.directory / "set-aside")
        self._replay(chain(first, entries), store.directory)
        self._published = Mark(store.directory / "published")
        self._health.recount_until = self._published.value
        self._checkpoints = Checkpoints(store, journal, driver, self._engine_lock, self._health)
        self._checkpoints.save()
        if saved is not None:
            logs.info(
                "restored",
                f"Resuming from the state in {store.directory}",
                open_cases=driver.engine.open_cases,
                journal_entries=driver.journalled - saved.journal,
            )

    def _replay(self, entries: Iterable[Entry], directory: Path) -> None:
        with self._engine_lock.change():
            for entry in entries:
                for ingested in self._driver.take_entry(entry):
                    unreported = [one for one in ingested.rejections if one.cause == CAUSE]
                    self._rejections.report(entry.stream, unreported)
        mark = self._acknowledged = Mark(directory / "acknowledged")
        if (first_missing := self._driver.journalled + 1) <= mark.value:
            raise CfstreamError(
                f"{directory} is damaged: the journal lacks entries {first_missing} to "
                f"{mark.value}, which hold posts that were answered with 200. Nothing was changed. "
                f"Put the journal files back, or delete {mark.path} to go on without those posts"
            )

    def _open_driver(self, engine: Engine, positions: Mapping[str, Position]) -> EngineDriver:
        driver = self._driver = EngineDriver(
            engine, Streams(self._config.sources), self._engine_lock, self._health
        )
        self._assign_sources()
        driver.positions.update(positions)
        for reader in self._readers.values():
            settings = reader.assignment.settings
            with placed(reader.assignment.place):
                if settings.name not in positions and (first := first_position(settings)):
                    driver.positions[settings.name] = first
        driver.clock_is_held = any(one.assignment.is_backfill for one in self._readers.values())
        if self._http is not None:
            name = self._http.settings.name
            driver.streams.update(name, [StreamStatus(name, connected=True, caught_up=True)])
        return driver

    def _assign_sources(self) -> None:
        attributes = self._driver.engine.attributes
        for index, settings in enumerate(self._config.sources):
            assignment = Assignment(settings, attributes, index)
            if self.post_queue is not None and isinstance(settings, HttpSourceSettings):
                self._http = assignment
                self.post_queue.decoder = JsonDecoder(settings.input, attributes)
            elif index not in self._readers:
                self._readers[index] = Reader(
                    assignment, self._driver, self._engine_lock, self._rejections, self._committed
                )
            elif self._readers[index].assignment != assignment:
                self._readers[index].assignment = assignment

    def _start_reading(self) -> None:
        """History first, one file after another; then all the live sources at once."""
        readers = self._readers.values()
        if not all(reader.run() for reader in readers if reader.assignment.is_backfill):
            return
        with self._engine_lock.change():
            self._driver.clock_is_held = False
            self._driver.advance()
        for reader in readers:
            if not reader.assignment.is_backfill:
                self._threads.append(spawn(reader.assignment.place, reader.run, self._health))
        if (post_queue := self.post_queue) is not None:
            self._threads.append(spawn("posts", lambda: post_queue.run(self._take), self._health))

    def _take(self, batches: Sequence[Batch]) -> Sequence[IngestResult]:
        assert self._http is not None
        stream, seed = self._http.settings.name, self._http.index
        batches = [self._driver.id_key.apply(batch) for batch in batches]
        entry = Entry(0, stream, seed, batches)
        if self._journal is not None:
            try:
                entry = self._journal.append(stream, seed, batches)
            except OSError as error:
                problem = f"the journal cannot be written: {error.strerror}"
                self._report_http(problem)
                raise PostRefusedError(HTTPStatus.SERVICE_UNAVAILABLE, problem) from error
        if self._acknowledged is not None:
            self._acknowledged.set(entry.number)
        with self._engine_lock.change():
            self._driver.streams.update(stream, [StreamStatus(stream, True, caught_up=True)])
            each_ingested = self._driver.take_entry(entry)
        self._rejections.report(stream, [one for part in each_ingested for one in part.rejections])
        return each_ingested

    def _report_http(self, problem: str) -> None:
        assert self._http is not None
        stream = self._http.settings.name
        status = StreamStatus(stream, connected=False, caught_up=False, problem=problem)
        with self._engine_lock.change():
            self._driver.streams.update(stream, [status])

    def _committed(self) -> Mapping[str, Position]:
        return {} if self._checkpoints is None else self._checkpoints.committed

    def _repeat(self, name: str, work: Callable[[], None], every: float) -> None:
        self._on_stop.callback(PeriodicTask(name, work, every, self._health).stop)

    def _tick(self) -> None:
        with self._engine_lock.change():
            self._driver.advance()
        self._rejections.summarise_if_due()
        self._health.heartbeat = time.time()

    def _check(self) -> None:
        with self._engine_lock.change():
            self._driver.check()
            self._driver.record_history_if_due()

    def _stop_reading(self) -> None:
        """A journalled post that misses the last checkpoint is replayed at the next start."""
        if self.post_queue is not None:
            self.post_queue.close()
        with self._engine_lock.change():
            for reader in self._readers.values():
                reader.halt()
            if self._driver.is_sound:
                forgiving("checks", partial(self._driver.check, at_once=True))()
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
