"""What passes between cfstream and a Kafka client, whichever client it is."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Final, NamedTuple, Protocol

from xxhash import xxh3_64_intdigest

from cfstream.arrays import Ints

FETCH_RECORDS: Final = 20_000
"""About the most that one fetch returns, which bounds memory and a scrape's wait."""
FETCH_WAIT_MS: Final = 100
FETCH_MIN_BYTES: Final = 1 << 16
"""The broker gathers a trickle of records for up to FETCH_WAIT_MS, so they come in batches."""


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

    @classmethod
    def without_tombstones(
        cls, partition: Partition, offsets: Ints, values: list[Any], next_offset: int
    ) -> "Records":
        if not all(values):
            offsets = offsets[[value is not None for value in values]]
            values = [value for value in values if value is not None]
        return cls(partition, offsets, values, next_offset)


def seed_of(stream: str) -> int:
    """For a partition's cases without an id. Under one seed, two topics' would share digests."""
    return xxh3_64_intdigest(stream.encode()) >> 1


class UnavailableError(Exception):
    """A fault that may pass. The remedy is to connect again."""


class KafkaRefusedError(UnavailableError):
    """The brokers do not accept our credentials, or we do not accept theirs."""


class OutOfRangeError(UnavailableError):
    """A partition no longer holds the offset that was asked for."""


class Fetcher(Protocol):
    """Reads a fixed set of partitions from the offsets that it was made with."""

    def fetch(self, timeout: float) -> list[Records]:
        """At most one entry for each partition. After an error, only `close` may be called."""

    def close(self) -> None: ...
