"""The backend of one worker in a group."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Final

import msgspec

from cfstream.config import Config
from cfstream.config.load import placed
from cfstream.daemon.cluster import alerts
from cfstream.daemon.cluster.group import ConsumerGroup
from cfstream.daemon.cluster.membership import Membership
from cfstream.daemon.cluster.publisher import Publisher
from cfstream.daemon.cluster.topics import POLL_SECONDS, prepare_topics
from cfstream.daemon.cluster.worker import Services, Worker
from cfstream.daemon.ingest.rejections import RejectionReporter
from cfstream.daemon.ingest.streams import Streams
from cfstream.daemon.runtime import logs
from cfstream.daemon.runtime.engine_lock import EngineLock
from cfstream.daemon.runtime.health import Health
from cfstream.daemon.runtime.periodic_task import spawn
from cfstream.errors import CfstreamError
from cfstream.monitor.engine import Engine, MonitorSpec, ReportDetail
from cfstream.snapshot import Alert, EventCounts, Snapshot
from cfstream.storage.checkpoint import read_checkpoint
from cfstream.storage.id_key import IdKey
from cfstream.stream.kafka.records import KafkaRefusedError, UnavailableError
from cfstream.stream.kafka.retry import Retry
from cfstream.stream.kafka.settings import KafkaSourceSettings
from cfstream.stream.source import StreamStatus
from cfstream.times import parse_duration

_CHECKPOINT_EVERY: Final = "10s"


class ClusterBackend:
    post_queue = None
    backfilling = False

    def __init__(self, config: Config, engine_lock: EngineLock, health: Health) -> None:
        self._settings = _only_source(config)
        self._state, self._id_key = config.state, IdKey()
        rejections = RejectionReporter(config.state.directory if config.state else None)
        self._services = Services(engine_lock, health, rejections, threading.Event())
        self._every = parse_duration(
            config.state.checkpoint_every if config.state else _CHECKPOINT_EVERY
        )
        # Long enough for a dead worker to be noticed and its partitions to be taken over.
        self._patience = 2 * parse_duration(self._settings.session_timeout) + 3 * self._every
        self._specs: Sequence[MonitorSpec] = ()
        self._streams = Streams([self._settings])
        self._retry = Retry("preparing the state topics")
        self._membership = Membership(self._settings, self._services.stopping)
        self._publisher: Publisher | None = None
        self._worker: Worker | None = None
        self._configuring = threading.Lock()
        self._thread: threading.Thread | None = None

    def start(self, specs: Sequence[MonitorSpec], adopt: bool) -> None:
        if adopt:
            raise CfstreamError(
                "with scale_out, an adopted policy would start at another moment in each "
                "partition: add it as a [[monitor.policy]] with a date"
            )
        for warning in Engine(specs).warnings:
            logs.warning("monitor_warning", warning)
        if self._state is not None:
            with placed("[state]"):
                self._id_key = self._state.id_key()
                _prepare_directory(self._state.directory)
        self._specs = specs
        self._thread = spawn("worker", self._run, self._services.health)

    def reload(self, config: Config, specs: Sequence[MonitorSpec]) -> None:
        settings = _only_source(config)
        with self._configuring:
            if self._worker is not None and self._publisher is not None:
                self._worker.reconfigure(self._publisher.group.reloaded(settings, specs))
            self._settings, self._specs = settings, specs

    def snapshot(self, detail: ReportDetail) -> Snapshot:
        with self.engine() as engine:
            snapshot = Snapshot(as_of=None, events=EventCounts(), monitors=())
            if engine is not None:
                snapshot = engine.snapshot(detail)
            self._streams.update(self._settings.name, self._statuses())
            found = (*self._streams.alerts(), *self._alerts(snapshot))
            return msgspec.structs.replace(snapshot, streams=self._streams.reports(), alerts=found)

    @contextmanager
    def engine(self) -> Iterator[Engine | None]:
        with self._services.engine_lock.query():
            yield self._publisher.engine if self._publisher else None

    def stop(self) -> None:
        self._services.stopping.set()
        if self._thread is not None:
            self._thread.join()
        self._services.rejections.summarise()

    def _run(self) -> None:
        services = self._services
        with placed("[[source]] with scale_out"):
            if (shards := self._prepare()) is None:
                return
            with self._configuring:
                group = ConsumerGroup(self._settings, self._specs, shards, self._id_key)
                publisher = self._publisher = Publisher(
                    group, services.engine_lock, services.stopping
                )
                self._worker = Worker(self._membership, publisher, services, self._every)
            threads = [
                spawn("membership", self._membership.run, services.health),
                spawn("publisher", publisher.run, services.health),
            ]
            try:
                self._worker.run()
            finally:
                services.stopping.set()
                for thread in threads:
                    thread.join()

    def _prepare(self) -> int | None:
        while not self._services.stopping.is_set():
            self._services.health.heartbeat = time.time()
            try:
                if self._retry.wait(POLL_SECONDS):
                    shards = prepare_topics(self._settings)
                    self._retry.succeeded()
                    return shards
            except KafkaRefusedError as error:
                raise CfstreamError(str(error)) from None
            except UnavailableError as error:
                self._retry.failed(error)
        return None

    def _statuses(self) -> list[StreamStatus]:
        """This worker's own link. Only the publisher adds the partitions, so sums stay right."""
        name, partitions = self._settings.name, {}
        if self._publisher is not None and self._publisher.term is not None:
            reported = alerts.statuses(self._publisher.summaries, self._patience)
            partitions = {one.stream: one for one in reported}
        parts = (self._publisher, self._worker, self._membership)
        problems = [self._retry.problem, *(part.retry.problem for part in parts if part)]
        if unopened := partitions.pop(name, None):
            problems.append(unopened.problem)
        problem = next(filter(None, problems), None)
        connected = problem is None and self._membership.numbers is not None
        return [StreamStatus(name, connected, connected, problem=problem), *partitions.values()]

    def _alerts(self, snapshot: Snapshot) -> Iterator[Alert]:
        publisher = self._publisher
        if publisher is None or publisher.term is None:
            return
        if publisher.disagreement is not None:
            yield Alert("WorkersDisagree", f"No bounds are published: {publisher.disagreement}")
        if time.monotonic() - publisher.in_step_at > self._patience:
            shards = publisher.group.shards
            yield alerts.out_of_step(publisher.summaries, shards, publisher.group_time)
        if all(one.caught_up for one in alerts.statuses(publisher.summaries, self._patience)):
            yield from alerts.unmatched_outcomes(
                snapshot.monitors, publisher.group.specs, publisher.outcomes
            )


def _prepare_directory(directory: Path) -> None:
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    if read_checkpoint(directory) is not None:
        raise CfstreamError(
            f"{directory} holds a single daemon's checkpoint, which workers cannot take over: "
            "they count afresh from what the topics still hold. To accept that, give [state] "
            "another directory"
        )


def _only_source(config: Config) -> KafkaSourceSettings:
    source, *others = config.sources
    if others or not isinstance(source, KafkaSourceSettings):
        raise CfstreamError(
            "a [[source]] with scale_out must be the only one, since every event has to reach "
            "the worker that owns its id: write the other events to its topics, keyed by id"
        )
    return source
