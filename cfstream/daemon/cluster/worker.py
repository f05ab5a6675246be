"""The loop that owns shards: it takes them over, feeds them and saves them."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Final

from cfstream.daemon.cluster.group import ConsumerGroup
from cfstream.daemon.cluster.membership import Membership
from cfstream.daemon.cluster.publisher import Publisher
from cfstream.daemon.cluster.shard import Shard, UnsoundShardError
from cfstream.daemon.cluster.topics import POLL_SECONDS
from cfstream.daemon.ingest.rejections import RejectionReporter
from cfstream.daemon.ingest.set_aside import SetAside
from cfstream.daemon.runtime import logs
from cfstream.daemon.runtime.engine_lock import EngineLock
from cfstream.daemon.runtime.health import Health
from cfstream.errors import CfstreamError
from cfstream.stream.kafka.records import UnavailableError
from cfstream.stream.kafka.retry import Retry
from cfstream.stream.kafka.shares import Share
from cfstream.stream.kafka.source import KafkaSource, partition_positions
from cfstream.stream.kafka.writer import FencedError

_AT_ONCE: Final = 8
"""Restoring and saving a shard is mostly waiting for the brokers."""


@dataclass(frozen=True, slots=True)
class Services:
    """The daemon's parts that a worker uses."""

    engine_lock: EngineLock
    health: Health
    rejections: RejectionReporter
    stopping: threading.Event


class Worker:
    """A shard that is lost is dropped unsaved. Its next owner reads those events again."""

    def __init__(
        self, membership: Membership, publisher: Publisher, services: Services, every: float
    ) -> None:
        self.retry = Retry("taking over a partition")
        self._membership = membership
        self._publisher = publisher
        self._services = services
        self._every = every
        self._shards: dict[int, Shard] = {}
        self._set_aside: dict[int, SetAside] = defaultdict(SetAside)
        """Nothing need save these, since a shard's next owner would find them the same way."""
        self._source: KafkaSource | None = None
        self._save_due = self._take_over_due = 0.0
        self._reloads: SimpleQueue[tuple[ConsumerGroup, Future[None]]] = SimpleQueue()
        self._has_ended = False
        self._unsaved: dict[int, UnavailableError] = {}
        """Why a shard's last save failed, until it is saved or the group gives it to another."""

    def run(self) -> None:
        try:
            while not self._services.stopping.is_set():
                self._reload_if_asked()
                self._services.engine_lock.stand_back()
                try:
                    self._step()
                except UnsoundShardError as unsound:
                    self._drop([unsound.number])
                self._services.rejections.summarise_if_due()
                self._services.health.heartbeat = time.time()
                if not self._shards:
                    self._services.stopping.wait(POLL_SECONDS)
            self._save(self._shards)
            for number, fault in self._unsaved.items():
                raise CfstreamError(_not_saved(number, fault))
        finally:
            self._has_ended = True
            self._drop(list(self._shards))

    def reconfigure(self, group: ConsumerGroup) -> None:
        """From another thread. All shards take the new settings, or none does."""
        outcome: Future[None] = Future()
        self._reloads.put((group, outcome))
        while not wait([outcome], POLL_SECONDS).done:
            if self._has_ended:
                raise CfstreamError("the worker is stopping")
        outcome.result()

    def _reload_if_asked(self) -> None:
        if self._reloads.empty():
            return
        group, outcome = self._reloads.get()
        try:
            for shard in self._shards.values():
                shard.try_out(group)
        except CfstreamError as error:
            outcome.set_exception(error)
            return
        for shard in self._shards.values():
            shard.reconfigure(group)
        self._publisher.group, self._save_due = group, 0.0
        self._close_source()
        outcome.set_result(None)

    def _step(self) -> None:
        if (numbers := self._membership.numbers) is not None:
            self._drop(self._shards.keys() - numbers)
            self._unsaved = {n: fault for n, fault in self._unsaved.items() if n in numbers}
            if time.monotonic() >= self._take_over_due and self.retry.wait(0):
                self._take_over(numbers - self._shards.keys())
            if not numbers:
                # A spare worker has nothing unsaved.
                self._services.health.checkpoint_saved()
        if not self._shards:
            return
        self._read()
        publisher = self._publisher
        moved = [n for n, shard in self._shards.items() if shard.follow(publisher.group_time)]
        if time.monotonic() < self._save_due:
            self._save(moved)
            return
        if 0 in self._shards:
            self._shards[0].follow(publisher.next_time)
        self._save(self._shards)
        self._save_due = time.monotonic() + self._every

    def _take_over(self, numbers: Collection[int]) -> None:
        group, stopping = self._publisher.group, self._services.stopping

        def restore(number: int) -> None:
            self._shards[number] = shard = Shard(group, number, stopping, self._set_aside[number])
            count = shard.engine.open_cases
            logs.info("shard_taken", f"Partition {number} is ours", shard=number, open_cases=count)

        faults = _for_each(numbers, restore)
        if len(faults) < len(numbers):
            self._close_source()
        if 0 in numbers and 0 in self._shards:
            self._publisher.term = object()
        if faults:
            self.retry.failed(next(iter(faults.values())))
        else:
            self.retry.succeeded()

    def _read(self) -> None:
        source = self._source = self._source or self._open_source()
        for delivery in source.poll(POLL_SECONDS):
            ingested = self._shards[_number(delivery.stream)].take(delivery)
            self._services.rejections.report(delivery.stream, ingested.rejections)
            if len(delivery.batch) or ingested.rejections:
                self._services.health.last_ingest = time.time()
            self._services.engine_lock.stand_back()
        statuses, name = source.status(), self._publisher.group.settings.name
        for number, shard in self._shards.items():
            shard.update([s for s in statuses if s.stream == name or _number(s.stream) == number])

    def _open_source(self) -> KafkaSource:
        group, shards = self._publisher.group, self._shards.values()
        share = Share(frozenset(self._shards), group.shards)
        attributes = next(iter(shards)).engine.attributes
        source = KafkaSource(group.settings, group.settings.input, attributes, share)
        source.open({key: at for shard in shards for key, at in shard.positions.items()})
        return source

    def _save(self, numbers: Collection[int]) -> None:
        if not numbers:
            return
        health, start = self._services.health, time.monotonic()
        saving = {number: self._shards[number] for number in numbers}
        blobs = {0: self._publisher.blobs}
        faults = _for_each(saving, lambda number: saving[number].save(blobs.get(number, {})))
        self._unsaved = {n: fault for n, fault in self._unsaved.items() if n not in saving}
        for number, fault in faults.items():
            if isinstance(fault, FencedError):
                logs.warning("shard_fenced", f"Partition {number}: {fault}", shard=number)
                # The group's word on who owns it may be as old as we are late.
                self._take_over_due = time.monotonic() + 2 * self._membership.heartbeat
            else:
                self._unsaved[number] = fault
                health.checkpoint_failed(_not_saved(number, fault))
        self._drop(faults)
        if not faults:
            health.checkpoint_seconds = time.monotonic() - start
            health.checkpoint_saved()
        if saving.keys() >= self._shards.keys():
            self._report_offsets()

    def _report_offsets(self) -> None:
        positions = {key: at for one in self._shards.values() for key, at in one.positions.items()}
        saved = partition_positions(self._publisher.group.settings, positions)
        self._membership.offsets = {key: int(at["offset"]) for key, at in saved.items()}

    def _drop(self, numbers: Collection[int]) -> None:
        if 0 in numbers:
            self._publisher.term = None
        for number in numbers:
            self._close_source()
            self._shards.pop(number).close()
            logs.info("shard_dropped", f"Partition {number} is no longer ours", shard=number)

    def _close_source(self) -> None:
        source, self._source = self._source, None
        if source is not None:
            source.close()


def _not_saved(number: int, fault: UnavailableError) -> str:
    return (
        f"Partition {number} could not be saved ({fault}). It resumes from its last checkpoint, "
        "and nothing is lost"
    )


def _number(stream: str) -> int:
    return int(stream.rpartition("/")[2])


def _for_each(numbers: Collection[int], work: Callable[[int], None]) -> dict[int, UnavailableError]:
    """Returns the passing faults, and raises any other."""
    faults = {}

    def attempt(number: int) -> None:
        try:
            work(number)
        except UnavailableError as error:
            faults[number] = error

    with ThreadPoolExecutor(_AT_ONCE, "cfstream shard") as pool:
        list(pool.map(attempt, numbers))
    return faults
