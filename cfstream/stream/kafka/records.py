"""What passes between cfstream and a Kafka client, whichever client it is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, Final, NamedTuple, Protocol

from xxhash import xxh3_64_intdigest

from cfstream.arrays import Ints

FETCH_RECORDS: Final = 20_000
"""About the most that one fetch returns, which bounds memory and a scrape's wait."""
FETCH_WAIT_MS: Final = 100
FETCH_MIN_BYTES: Final = 1 << 16
"""The broker gathers a trickle of records for up to FETCH_WAIT_MS, so they come in batches."""
FETCH_BYTES: Final = 32 << 20
"""About the most that kafka-python's fetch returns, once unpacked."""
LARGEST_RECORD: Final = 16 << 20
TOO_LARGE: Final = f"the record is larger than {LARGEST_RECORD >> 20} MiB"
SCHEMA_HEADER: Final = "__value_schema_id"


class Partition(NamedTuple):
    topic: str
    number: int

    def __str__(self) -> str:
        return f"topic {self.topic} partition {self.number}"


@dataclass(frozen=True, slots=True)
class Records:
    """Committed records of one partition, in order and without the tombstones."""

    partition: Partition
    offsets: Ints
    values: Sequence[bytes]
    next_offset: int
    """Past these, and past the tombstones, markers and aborted records read along with them."""
    epoch: int = -1
    """The leader epoch in which the last of them was written."""
    unreadable: Mapping[int, str] = field(default_factory=dict)
    """By offset, why a record is not among these."""
    schema_headers: Mapping[int, bytes] = field(default_factory=dict)

    @classmethod
    def without_tombstones(
        cls, partition: Partition, offsets: Ints, values: list[Any], next_offset: int, **more: Any
    ) -> "Records":
        if not all(values):
            offsets = offsets[[value is not None for value in values]]
            values = [value for value in values if value is not None]
        return cls(partition, offsets, values, next_offset, **more)

    def without(self, offsets: range) -> "Records":
        kept = (self.offsets < offsets.start) | (self.offsets >= offsets.stop)
        return replace(
            self,
            offsets=self.offsets[kept],
            values=list(compress(self.values, kept)),
            unreadable={at: why for at, why in self.unreadable.items() if at not in offsets},
        )


def seed_of(stream: str) -> int:
    """For a partition's cases without an id. Under one seed, two topics' would share digests."""
    return xxh3_64_intdigest(stream.encode()) >> 1


class UnavailableError(Exception):
    """A fault that may pass. The remedy is to connect again."""


class KafkaRefusedError(UnavailableError):
    """The brokers do not accept our credentials, or we do not accept theirs."""


class OutOfRangeError(UnavailableError):
    """A partition no longer holds the offset that was asked for."""


class CannotUnpackError(UnavailableError):
    """confluent-kafka cannot get past a record, and does not say which."""


class Fetcher(Protocol):
    """Reads a fixed set of partitions from the offsets that it was made with."""

    def fetch(self, timeout: float) -> list[Records]:
        """At most one entry for each partition. After an error, only `close` may be called."""

    def close(self) -> None: ...
