"""The thread that reads one file, Kafka or SQL source."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Final

from cfstream.convert import quoted
from cfstream.daemon.ingest.rejections import RejectionReporter
from cfstream.daemon.runtime.engine_lock import EngineLock
from cfstream.daemon.standalone.engine_driver import EngineDriver
from cfstream.errors import placed
from cfstream.stream.follow import FileSource, FileSourceSettings
from cfstream.stream.kafka.records import seed_of
from cfstream.stream.kafka.settings import KafkaSourceSettings
from cfstream.stream.source import Delivery, Position, Source, SourceSettings, StreamStatus
from cfstream.stream.sql.settings import SqlSourceSettings
from cfstream.stream.sql.source import SqlSource

POLL_SECONDS: Final = 0.1


@dataclass(frozen=True, slots=True)
class Assignment:
    """A source, and the fields to read from it."""

    settings: SourceSettings
    attributes: frozenset[str]
    index: int
    """The source's place in the config."""

    @property
    def place(self) -> str:
        return f"[[source]] {quoted(self.settings.name)}"

    @property
    def is_backfill(self) -> bool:
        return isinstance(self.settings, FileSourceSettings) and self.settings.backfill

    def source(self) -> Source:
        settings = self.settings
        if isinstance(settings, KafkaSourceSettings):
            from cfstream.stream.kafka.source import KafkaSource

            return KafkaSource(settings, settings.input, self.attributes)
        if isinstance(settings, SqlSourceSettings):
            return SqlSource(settings, self.attributes)
        assert isinstance(settings, FileSourceSettings)
        return FileSource(settings, settings.input, self.attributes)

    def seed(self, stream: str) -> int:
        return seed_of(stream) if isinstance(self.settings, KafkaSourceSettings) else self.index


@dataclass(eq=False)
class Reader:
    """It takes what it has read into the engine itself, so nothing queues: a slow engine
    simply slows the reading."""

    assignment: Assignment
    """Replace it during a `change`, and the source is reopened where the counts end."""
    _driver: EngineDriver
    _engine_lock: EngineLock
    _rejections: RejectionReporter
    _committed: Callable[[], Mapping[str, Position]]
    _told: Mapping[str, Position] = field(default_factory=dict)
    _statuses: Sequence[StreamStatus] = ()
    _halted: bool = False
    _released: threading.Event = field(default_factory=threading.Event)

    def run(self) -> bool:
        """Read until the source is finished, which returns True, or until `release`."""
        while not self._halted and not self._is_finished():
            assignment = self.assignment
            with placed(assignment.place), closing(assignment.source()) as source:
                self._read(source, assignment)
        return not self._halted

    def halt(self) -> None:
        """During a `change`: take no more events."""
        self._halted = True

    def release(self) -> None:
        """The last checkpoint is done: tell the source, and close it."""
        self._released.set()

    def _read(self, source: Source, assignment: Assignment) -> None:
        with self._engine_lock.change():
            positions = dict(self._driver.positions)
        source.open(positions)
        while assignment is self.assignment and not self._halted and not self._is_finished():
            self._engine_lock.stand_back()
            deliveries = source.poll(POLL_SECONDS)
            statuses = list(source.status())
            if deliveries or statuses != self._statuses:
                self._take(assignment, deliveries, statuses)
            self._commit(source)
        if self._halted:
            self._released.wait()
            self._commit(source)

    def _take(
        self, assignment: Assignment, deliveries: Sequence[Delivery], statuses: list[StreamStatus]
    ) -> None:
        each_ingested = []
        with self._engine_lock.change():
            if assignment is not self.assignment or self._halted:
                return
            for delivery in deliveries:
                # Not after the last, where a snapshot would show every event but an old clock.
                self._engine_lock.let_queries_through()
                each_ingested.append(
                    self._driver.take_delivery(delivery, assignment.seed(delivery.stream))
                )
            self._statuses = statuses
            self._driver.streams.update(assignment.settings.name, statuses)
            self._driver.advance()
        for delivery, ingested in zip(deliveries, each_ingested, strict=True):
            self._rejections.report(delivery.stream, ingested.rejections)

    def _commit(self, source: Source) -> None:
        positions = self._committed()
        if positions != self._told:
            source.commit(positions)
            self._told = positions

    def _is_finished(self) -> bool:
        return bool(self._statuses) and all(status.finished for status in self._statuses)
