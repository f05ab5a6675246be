"""One partition number of every input topic: its engine, and the right to save it."""

import math
import threading
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

from cfstream.daemon.cluster import wire
from cfstream.daemon.cluster.checkpoint import (
    COUNTS,
    CheckpointWriter,
    Places,
    Summary,
    SummaryReader,
    saved_cases,
)
from cfstream.daemon.cluster.topics import read_all
from cfstream.daemon.cluster.wire import CaseLog, Progress, StreamState
from cfstream.daemon.streams import Streams
from cfstream.errors import CfstreamError
from cfstream.monitor.engine import Engine, MonitorSpec, Receipt
from cfstream.stream.kafka.admin import Admin
from cfstream.stream.kafka.records import Partition
from cfstream.stream.kafka.settings import KafkaSourceSettings
from cfstream.stream.kafka.writer import FencingWriter
from cfstream.stream.source import Delivery, StreamStatus


@dataclass(frozen=True, slots=True)
class Group:
    """What every worker must agree on."""

    settings: KafkaSourceSettings
    specs: Sequence[MonitorSpec]
    shards: int

    def places(self, number: int) -> Places:
        topics = (self.settings.summary_topic, self.settings.state_topic)
        return Places(*(Partition(topic, number) for topic in topics))


class Shard:
    """After a failed save it must be closed: only the topics know if the save took effect."""

    def __init__(self, group: Group, number: int, stopping: threading.Event) -> None:
        """Fence first and read second, so that no earlier owner can add to what was read."""
        self.number = number
        self._settings = settings = group.settings
        self._writer = FencingWriter(settings.brokers, f"{settings.group_id}.shard-{number}")
        try:
            self.engine, summary = self._restore(group, stopping)
        except BaseException:
            self.close()
            raise
        head = summary.head if summary else None
        self.positions = dict(head.progress.positions) if head else {}
        self._checkpoints = CheckpointWriter(group.places(number), group.shards, head)
        self._streams = Streams([settings])
        self._statuses: Sequence[StreamStatus] = [StreamStatus(settings.name, False, False)]

    def take(self, delivery: Delivery) -> Receipt:
        # The salt is that of a single daemon whose first source this is.
        receipt = self.engine.ingest(delivery.batch, delivery.stream, (self.number + 1) << 16)
        self.positions[delivery.stream] = dict(delivery.position)
        self._streams.saw(delivery.stream, delivery.batch)
        return receipt

    def update(self, statuses: Sequence[StreamStatus]) -> None:
        if statuses != self._statuses:
            self._statuses = statuses
            self._streams.update(self._settings.name, statuses)

    def follow(self, moment: float | None) -> bool:
        """Move to the group's time, and say if the clock moved.

        That time may rest on an old report that this shard was idle, so it first reads on until
        it has passed that time or has nothing left.
        """
        before, latest = self.engine.as_of, self.engine.latest
        if moment is not None and all(
            one.caught_up or latest.get(one.stream, -math.inf) >= moment for one in self._statuses
        ):
            self.engine.advance_to(moment)
        return self.engine.as_of != before

    def try_out(self, group: Group) -> None:
        """Raise CfstreamError if these settings contradict the counts, and change nothing."""
        Engine.restore(group.specs, self.engine.dump(), [])

    def save(self, blobs: Mapping[str, bytes]) -> None:
        self.engine.check(latch=self._streams.caught_up)
        blobs = {COUNTS: self.engine.dump(), **blobs}
        self._writer.write(self._checkpoints.records(self.engine, self._progress(), blobs))

    def close(self) -> None:
        self._writer.close()

    def _progress(self) -> Progress:
        latest = self.engine.latest
        active = self._streams.active(latest)
        streams = tuple(
            StreamState(
                stream=one.stream,
                connected=one.connected,
                caught_up=one.caught_up,
                holds_clock=one.stream in active,
                latest=latest.get(one.stream),
                lag=one.lag,
                lost=one.lost,
                problem=one.problem,
            )
            for one in self._statuses
        )
        return Progress(self.engine.as_of, self.positions, streams)

    def _restore(self, group: Group, stopping: threading.Event) -> tuple[Engine, Summary | None]:
        places, reader = group.places(self.number), SummaryReader()
        # The checks on the sum of the shards take one more share of the false alarms.
        shares = group.shards + 1
        try:
            with closing(Admin(group.settings.brokers)) as admin:
                for entry in read_all(group.settings, admin, places.summaries, stopping):
                    reader.take(entry)
                if not reader.is_whole:
                    raise wire.DamagedError(f"{places.summaries} lacks part of its last checkpoint")
                summary = reader.latest
                counts = summary.blobs[COUNTS] if summary else Engine(group.specs, shares).dump()
                log = summary.head.cases if summary else CaseLog()
                with closing(read_all(group.settings, admin, places.cases, stopping)) as entries:
                    cases = saved_cases(entries, log, places.cases)
                    return Engine.restore(group.specs, counts, cases, shards=shares), summary
        except wire.DamagedError as error:
            # It looks the same when another worker took over meanwhile, and then this fails.
            self._writer.write([CheckpointWriter(places, group.shards, None).beat()])
            raise CfstreamError(
                f"the group's state is damaged: {error}. Nothing was changed. To count afresh "
                "from what the input topics still hold, use a new group_id"
            ) from None
