"""One partition number of every input topic: its engine, and the right to save it."""

import math
import threading
from collections.abc import Mapping, Sequence
from contextlib import closing

import numpy as np

from cfstream.daemon.cluster import wire
from cfstream.daemon.cluster.checkpoint import (
    COUNTS,
    CheckpointWriter,
    ShardSummary,
    SummaryReader,
    saved_cases,
)
from cfstream.daemon.cluster.group import ConsumerGroup
from cfstream.daemon.cluster.topics import read_all
from cfstream.daemon.cluster.wire import CaseRange, Progress, StreamState
from cfstream.daemon.ingest.streams import Streams
from cfstream.errors import CfstreamError
from cfstream.monitor.engine import Engine, IngestResult
from cfstream.stream.kafka.admin import Admin
from cfstream.stream.kafka.records import seed_of
from cfstream.stream.kafka.writer import FencingWriter
from cfstream.stream.source import Delivery, StreamStatus


class Shard:
    """After a failed save it must be closed: only the topics know if the save took effect."""

    def __init__(self, group: ConsumerGroup, number: int, stopping: threading.Event) -> None:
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
        self._outcomes = head.progress.outcomes if head else 0
        self._checkpoints = CheckpointWriter(group.places(number), group.shards, head)
        self._streams = Streams([settings])
        self._statuses: Sequence[StreamStatus] = [StreamStatus(settings.name, False, False)]

    def take(self, delivery: Delivery) -> IngestResult:
        ingested = self.engine.ingest(delivery.batch, delivery.stream, seed_of(delivery.stream))
        self._outcomes += int(np.count_nonzero(np.isnan(delivery.batch.score)))
        self.positions[delivery.stream] = dict(delivery.position)
        self._streams.saw(delivery.stream, delivery.batch)
        return ingested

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

    def try_out(self, group: ConsumerGroup) -> None:
        """Raise CfstreamError if these settings contradict the counts, and change nothing."""
        group.engine(self.engine.dump(), [])

    def reconfigure(self, group: ConsumerGroup) -> None:
        """Only after `try_out`, which leaves nothing to adopt but the removal of monitors."""
        self.engine.reconfigure(group.specs, adopt=True)

    def save(self, blobs: Mapping[str, bytes]) -> None:
        self.engine.check(latch=self._streams.caught_up, segment_seconds=0)  # The sum checks those.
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
        return Progress(
            as_of=self.engine.as_of,
            positions=self.positions,
            streams=streams,
            topics=self._settings.topics,
            monitors=tuple(spec.settings.name for spec in self.engine.specs),
            outcomes=self._outcomes,
        )

    def _restore(
        self, group: ConsumerGroup, stopping: threading.Event
    ) -> tuple[Engine, ShardSummary | None]:
        places, reader = group.places(self.number), SummaryReader()
        try:
            with closing(Admin(group.settings.brokers)) as admin:
                for entry in read_all(group.settings, admin, places.summaries, stopping):
                    reader.take(entry)
                if not reader.is_whole:
                    raise wire.DamagedError(f"{places.summaries} lacks part of its last checkpoint")
                summary = reader.latest
                _require_name(group.settings.name, summary)
                counts = summary.blobs[COUNTS] if summary else None
                log = summary.head.cases if summary else CaseRange()
                with closing(read_all(group.settings, admin, places.cases, stopping)) as entries:
                    return group.engine(counts, saved_cases(entries, log, places.cases)), summary
        except wire.DamagedError as error:
            # It looks the same when another worker took over meanwhile, and then this fails.
            self._writer.write([CheckpointWriter(places, group.shards, None).beat()])
            raise CfstreamError(
                f"the group's state is damaged: {error}. Nothing was changed. To count afresh "
                "from what the input topics still hold, use a new group_id"
            ) from None


def _require_name(name: str, summary: ShardSummary | None) -> None:
    """Positions are saved under the source's name, so under another all would be read again."""
    for stream in summary.head.progress.positions if summary else ():
        if (before := stream.partition("/")[0]) != name:
            raise CfstreamError(
                f'the group\'s state was saved by a source named "{before}", and this one is '
                f'"{name}": change its name back, or count afresh with a new group_id'
            )
