"""The two state topics: making them, and reading them."""

import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from typing import Final

from cfstream.daemon.cluster import wire
from cfstream.errors import CfstreamError
from cfstream.stream.kafka.admin import Admin, MissingTopicError
from cfstream.stream.kafka.records import Partition, Records, UnavailableError
from cfstream.stream.kafka.settings import KafkaSourceSettings
from cfstream.stream.kafka.shares import common_partition_count
from cfstream.stream.kafka.source import new_fetcher

POLL_SECONDS: Final = 0.1
STALL_SECONDS: Final = 60.0

TOPIC_CONFIG: Final = {
    "cleanup.policy": "compact",
    "max.message.bytes": str(2 * wire.RECORD_BYTES),
    # The segment being written is never compacted, and a new owner has to read all of it.
    "segment.bytes": str(64 << 20),
    "segment.ms": str(3_600_000),
    "max.compaction.lag.ms": str(86_400_000),
}


def prepare_topics(settings: KafkaSourceSettings) -> int:
    """Create the state topics where they are missing, and return the number of shards."""
    with closing(Admin(settings.brokers)) as admin:
        inputs = admin.topics(settings.topics)
        shards = common_partition_count(inputs)
        for name in (settings.summary_topic, settings.state_topic):
            try:
                common_partition_count(inputs, admin.topics([name])[name].partitions)
            except MissingTopicError:
                admin.create_topic(name, shards, TOPIC_CONFIG)
            if (policy := admin.cleanup_policy(name)) != "compact":
                raise CfstreamError(
                    f"topic {name} has cleanup.policy={policy}, under which the brokers would "
                    "delete the state: set it to compact"
                )
    return shards


def entries_of(records: Records) -> Iterator[wire.Entry]:
    for offset, cause in records.unreadable.items():
        raise wire.DamagedError(f"{records.partition} offset {offset}: {cause}")
    for offset, value in zip(records.offsets, records.values, strict=True):
        yield wire.decode(value, f"{records.partition} offset {offset}")


def read_all(
    settings: KafkaSourceSettings, admin: Admin, partition: Partition, stopping: threading.Event
) -> Generator[wire.Entry, None, None]:
    """Every committed entry. The caller has fenced the other writers, so none is still open."""
    offset = admin.first_offsets([partition])[partition]
    end = admin.end_offsets([partition], open_transactions=True)[partition]
    if offset >= end:
        return
    with closing(new_fetcher(settings, {partition: offset})) as fetcher:
        deadline = time.monotonic() + STALL_SECONDS
        while offset < end:
            if stopping.is_set() or time.monotonic() > deadline:
                raise UnavailableError(f"reading {partition} stopped at offset {offset}")
            for records in fetcher.fetch(POLL_SECONDS):
                yield from entries_of(records)
                offset, deadline = records.next_offset, time.monotonic() + STALL_SECONDS
