"""Kafka topics as a source.

The source assigns itself its partitions and never joins the consumer group, so no other
consumer can take some of them and leave it with part of the data. The checkpoint says where to
resume. The group only receives a copy of those offsets, for the tools that watch lag.
"""

import importlib.util
import logging
import time
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Final

import numpy as np

from cfstream.errors import CfstreamError
from cfstream.events.batch import Batch
from cfstream.stream.formats import InputFormat
from cfstream.stream.kafka.admin import Admin, Topic
from cfstream.stream.kafka.cursor import Cursor, Extent
from cfstream.stream.kafka.fetching.python_fetcher import PythonFetcher
from cfstream.stream.kafka.group_offsets import GroupOffsets
from cfstream.stream.kafka.records import (
    CannotUnpackError,
    Fetcher,
    KafkaRefusedError,
    OutOfRangeError,
    Partition,
    Records,
    UnavailableError,
)
from cfstream.stream.kafka.retry import Retry
from cfstream.stream.kafka.settings import KafkaSourceSettings
from cfstream.stream.kafka.shares import PartitionCountError, Share, common_partition_count
from cfstream.stream.kafka.values import ValueDecoder
from cfstream.stream.source import Delivery, Position, StreamStatus

log = logging.getLogger(__name__)

QUIET_SURVEY_SECONDS: Final = 1.0
STAND_IN_SECONDS: Final = 60.0
"""How long kafka-python fetches, after confluent-kafka has met a record that it cannot pass."""


class KafkaSource:
    """Any fault closes the connections. Reading then resumes just past the last delivery."""

    def __init__(
        self,
        settings: KafkaSourceSettings,
        input_format: InputFormat,
        attributes: frozenset[str],
        share: Share | None = None,
    ) -> None:
        self._settings = settings
        self._share = share
        self._decoder = ValueDecoder(settings.schema_registry, input_format, attributes)
        self._retry = Retry(f"source {settings.name}")
        self._cursors: dict[Partition, Cursor] = {}
        self._gone: dict[Partition, Cursor] = {}
        """Partitions that a recreated topic lacks, which keep their losses."""
        self._stand_in_until: float | None = None
        self._topics: dict[str, Topic] = {}
        self._admin: Admin | None = None
        self._fetcher: Fetcher | None = None
        self._surveyed_at = 0.0
        self._has_read = False
        self._group = GroupOffsets(settings)

    def open(self, positions: Mapping[str, Position]) -> None:
        self._cursors = {
            partition: Cursor.restored(partition, position)
            for partition, position in partition_positions(self._settings, positions).items()
        }

    def poll(self, timeout: float) -> Sequence[Delivery]:
        if not self._retry.wait(timeout):
            return ()
        try:
            if self._admin is None or self._fetcher is None:
                return self._connect()
            return self._read(self._admin, self._fetcher, timeout)
        except (UnavailableError, CfstreamError) as error:
            self.close()
            # Credentials that have worked may be in the middle of a rotation.
            is_misconfigured = (
                isinstance(error, KafkaRefusedError | CfstreamError) and not self._has_read
            )
            if is_misconfigured or isinstance(error, PartitionCountError):
                raise CfstreamError(str(error)) from None
            self._retry.failed(error)
            return ()

    def status(self) -> Sequence[StreamStatus]:
        problem = self._retry.problem
        if not self._topics:
            return [StreamStatus(self._settings.name, False, False, problem=problem)]
        connected = self._fetcher is not None and problem is None
        return [
            StreamStatus(
                stream_name(self._settings, partition),
                connected,
                caught_up=connected and cursor.caught_up,
                lag=cursor.lag,
                lost=cursor.lost,
                problem=problem,
            )
            for partition, cursor in self._cursors.items()
        ] + [
            StreamStatus(stream_name(self._settings, partition), True, True, 0, True, cursor.lost)
            for partition, cursor in self._gone.items()
            if cursor.lost
        ]

    def commit(self, positions: Mapping[str, Position]) -> None:
        self._group.pending = {
            partition: int(position["offset"])
            for partition, position in partition_positions(self._settings, positions).items()
            if partition in self._cursors
            and position["topic_id"] == self._cursors[partition].topic_id
        }
        if self._admin is not None:
            self._group.flush()

    def close(self) -> None:
        clients = (self._fetcher, self._admin, self._group)
        self._fetcher = self._admin = None
        for client in clients:
            if client is not None:
                client.close()

    def _connect(self) -> list[Delivery]:
        """Start fetching, and deliver the positions that are new or had to move."""
        admin = self._admin = self._admin or Admin(self._settings.brokers)
        topics = admin.topics(self._settings.topics)
        if self._settings.scale_out:
            common_partition_count(topics, self._share.out_of if self._share else None)
        partitions = [
            Partition(name, number)
            for name in self._settings.topics
            for number in range(topics[name].partitions)
            if self._share is None or number in self._share.numbers
        ]
        first = admin.first_offsets(partitions)
        end = admin.end_offsets(partitions, open_transactions=True)
        known_topics = set() if self._share else {partition.topic for partition in self._cursors}
        before, cursors = self._gone | self._cursors, {}
        for partition in partitions:
            topic = topics[partition.topic]
            # What a topic had shed before we first saw it is no loss.
            start = 0 if partition.topic in known_topics else first[partition]
            cursor = before.get(partition) or Cursor(partition, start, topic.id)
            leader, agreed = topic.leaders[partition.number], None
            if cursor.topic_id == topic.id and 0 <= cursor.epoch < leader.epoch:
                agreed = admin.end_of_epoch(partition, leader, cursor.epoch)
            extent = Extent(topic.id, first[partition], end[partition], leader.epoch, agreed)
            cursor = cursors[partition] = cursor.reconciled(extent)
            for skipped in self._skipped(partition):
                if cursor.offset in skipped:
                    until = min(skipped.stop, extent.end)
                    cursor.give_up(skipped, until)
                    cursor.offset = until
        gone = {
            partition: cursor.reconciled(Extent(topic.id, 0, 0))
            for partition, cursor in before.items()
            if partition not in cursors and cursor.topic_id != (topic := topics[partition.topic]).id
        }
        offsets = {partition: cursor.offset for partition, cursor in cursors.items()}
        if self._stand_in_until is None:
            self._fetcher = new_fetcher(self._settings, offsets)
        else:
            self._fetcher = PythonFetcher(self._settings.brokers, offsets)
        self._gone = {key: cursor for key, cursor in (before | gone).items() if key not in cursors}
        self._cursors, self._topics = cursors, topics
        self._surveyed_at = 0.0
        return [
            self._delivery(cursor, Batch.of(np.empty(0)))
            for partition, cursor in (cursors | gone).items()
            if partition not in before or before[partition].position != cursor.position
        ]

    def _read(self, admin: Admin, fetcher: Fetcher, timeout: float) -> list[Delivery]:
        if self._stand_in_until is not None and time.monotonic() > self._stand_in_until:
            self._stand_in_until = None
            return self._start_over(fetcher)
        try:
            fetched = fetcher.fetch(timeout)
        except CannotUnpackError as error:
            log.warning("confluent-kafka is stuck (%s); kafka-python fetches for a while", error)
            self._stand_in_until = time.monotonic() + STAND_IN_SECONDS
            return self._start_over(fetcher)
        except OutOfRangeError:
            return self._start_over(fetcher)
        now = time.monotonic()
        if not fetched and now < self._surveyed_at + QUIET_SURVEY_SECONDS:
            return []
        # Asked after the fetch, the topics' ids vouch for the records, and the ends show every
        # partition that has something older to say before these records can move the clock.
        topics = admin.topics(self._settings.topics)
        if topics != self._topics or any(
            topics[name].leaders[number].epoch > cursor.epoch
            for (name, number), cursor in self._cursors.items()
        ):
            return self._start_over(fetcher)
        for records in fetched:
            if 0 <= self._cursors[records.partition].epoch < records.epoch:
                raise UnavailableError(f"{records.partition} is changing its leader")
        for partition, end in admin.end_offsets(self._cursors).items():
            self._cursors[partition].saw_end(end, now)
        self._surveyed_at = now
        self._has_read = True
        self._group.flush()
        deliveries = self._deliveries(fetched, now)
        if fetched or not any(cursor.lag for cursor in self._cursors.values()):
            self._retry.succeeded()
        return deliveries

    def _start_over(self, fetcher: Fetcher) -> list[Delivery]:
        self._fetcher = None
        fetcher.close()
        return self._connect()

    def _deliveries(self, fetched: Sequence[Records], now: float) -> list[Delivery]:
        # Decoding can fail on the schema registry, so it is all done before any cursor moves.
        decoded = [
            (
                records,
                self._decoder.decode(
                    reduce(Records.without, self._skipped(records.partition), records)
                ),
            )
            for records in fetched
        ]
        deliveries = []
        for records, pieces in decoded:
            cursor = self._cursors[records.partition]
            for batch, next_offset in pieces:
                for skipped in self._skipped(records.partition):
                    cursor.give_up(skipped, next_offset)
                cursor.move_to(next_offset, now)
                deliveries.append(self._delivery(cursor, batch))
        return deliveries

    def _skipped(self, partition: Partition) -> list[range]:
        own = (one for one in self._settings.skip if (one.topic, one.partition) == partition)
        return [range(*ends) for ends in sorted((one.first, one.last + 1) for one in own)]

    def _delivery(self, cursor: Cursor, batch: Batch) -> Delivery:
        return Delivery(stream_name(self._settings, cursor.partition), batch, cursor.position)


def new_fetcher(settings: KafkaSourceSettings, offsets: Mapping[Partition, int]) -> Fetcher:
    if settings.client == "kafka-python":
        return PythonFetcher(settings.brokers, offsets)
    if not importlib.util.find_spec("confluent_kafka"):
        raise CfstreamError('client = "confluent-kafka" needs: pip install "cfstream[confluent]"')
    from cfstream.stream.kafka.fetching.confluent_fetcher import ConfluentFetcher

    reads_headers = settings.schema_registry is not None
    return ConfluentFetcher(settings.brokers, settings.group_id, offsets, reads_headers)


def stream_name(settings: KafkaSourceSettings, partition: Partition) -> str:
    return f"{settings.name}/{partition.topic}/{partition.number}"


def partition_positions(
    settings: KafkaSourceSettings, positions: Mapping[str, Position]
) -> dict[Partition, Position]:
    """Those of the positions that belong to this source's topics."""
    own = {}
    for stream, position in positions.items():
        match stream.rsplit("/", 2):
            case [settings.name, topic, number] if topic in settings.topics:
                own[Partition(topic, int(number))] = position
    return own
