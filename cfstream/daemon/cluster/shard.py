"""One partition number of every input topic: its engine, and the right to save it."""

import math
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager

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
from cfstream.daemon.ingest.set_aside import SetAside
from cfstream.daemon.ingest.streams import Streams
from cfstream.daemon.runtime import logs
from cfstream.daemon.runtime.periodic_task import forgiving
from cfstream.errors import CfstreamError
from cfstream.events.batch import Batch
from cfstream.monitor.engine import Engine, IngestResult
from cfstream.stream.kafka.admin import Admin
from cfstream.stream.kafka.records import seed_of
from cfstream.stream.kafka.writer import FencingWriter
from cfstream.stream.source import Delivery, StreamStatus


class UnsoundShardError(Exception):
    """Events that are now set aside stopped a change half-way. The shard must not be saved."""

    def __init__(self, number: int) -> None:
        self.number = number


class Shard:
    """After a failed save it must be closed: only the topics know if the save took effect."""

    def __init__(
        self, group: ConsumerGroup, number: int, stopping: threading.Event, set_aside: SetAside
    ) -> None:
        """Fence first and read second, so that no earlier owner can add to what was read."""
        self.number = number
        self._id_key, self._set_aside = group.id_key, set_aside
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
        self._saved_counts = summary.blobs[COUNTS] if summary else None
        self._last_unsaved: tuple[Batch, str] | None = None
        self._check = forgiving("checks", self._run_checks)
        self._checkpoints = CheckpointWriter(group.places(number), group.shards, head)
        self._streams = Streams([settings])
        self._statuses: Sequence[StreamStatus] = [StreamStatus(settings.name, False, False)]

    def take(self, delivery: Delivery) -> IngestResult:
        batch, stream = self._set_aside.screen(self._id_key.apply(delivery.batch)), delivery.stream
        if len(batch):
            self._last_unsaved = batch, stream
        with self._all_or_unsound():
            ingested = self.engine.ingest(batch, stream, seed_of(stream))
        self._outcomes += int(np.count_nonzero(np.isnan(batch.score)))
        self.positions[stream] = dict(delivery.position)
        self._streams.saw(stream, batch)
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
            with self._all_or_unsound():
                self.engine.advance_to(moment)
        return self.engine.as_of != before

    def try_out(self, group: ConsumerGroup) -> None:
        """Raise CfstreamError if these settings contradict the counts, and change nothing."""
        group.engine(self.engine.dump(), [])

    def reconfigure(self, group: ConsumerGroup) -> None:
        """Only after `try_out`, which leaves nothing to adopt but the removal of monitors."""
        self.engine.reconfigure(group.specs, adopt=True)

    def save(self, blobs: Mapping[str, bytes]) -> None:
        self._check()
        blobs = {COUNTS: self.engine.dump(), **blobs}
        self._writer.write(self._checkpoints.records(self.engine, self._progress(), blobs))
        self._saved_counts, self._last_unsaved = blobs[COUNTS], None

    def close(self) -> None:
        self._writer.close()

    def _run_checks(self) -> None:
        self.engine.check(latch=self._streams.caught_up, segment_seconds=0)  # The sum checks those.

    @contextmanager
    def _all_or_unsound(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            last = self._last_unsaved
            if last is None or not self._set_aside.blame(self.engine, self._saved_counts, *last):
                raise
            message = f"Partition {self.number} met a fault, and is read again. Please report it"
            logs.error("bug", message, bug=error, shard=self.number)
            raise UnsoundShardError(self.number) from error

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
            id_key=self._id_key.fingerprint,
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
                if summary is not None:
                    group.id_key.require(summary.head.progress.id_key, "a new group_id")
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
