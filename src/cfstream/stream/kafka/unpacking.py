"""A quicker way for kafka-python to unpack records.

The client builds two objects and reads seven fields for each record, which costs three times
all of our own work on it. Here it is shown each batch as one record. It still checks the CRC,
decompresses, drops aborted transactions and keeps the position; we read offsets and values.
"""

from collections.abc import Iterator
from typing import Any, TypeAlias

from kafka.consumer.fetcher import Fetcher
from kafka.errors import CorruptRecordError
from kafka.record.default_records import DefaultRecord, DefaultRecordBatch

Pair: TypeAlias = tuple[int, bytes | None]


def unpack_quickly(consumer: Any) -> None:
    """From now on, the consumer's `poll` gives (offset, value) pairs."""
    consumer._fetcher.PartitionRecords = _PartitionPairs


def pairs_of(data: bytes, count: int, base_offset: int) -> list[Pair]:
    """Read a batch's records, in Kafka's message format 2.

    Each is: length, attributes, time, offset, key length, key, value length, value, headers.
    Its numbers are zigzag varints. Those of one or two bytes are read in line, for speed.
    """
    pairs: list[Pair] = []
    end = 0
    for _ in range(count):
        if (length := data[end]) < 128:
            at = end + 1
        elif (more := data[end + 1]) < 128:
            length, at = (length & 127) | more << 7, end + 2
        else:
            length, at = _varint(data, end)
        end = at + (length >> 1)

        at += 2
        while data[at - 1] > 127:
            at += 1

        if (delta := data[at]) < 128:
            at += 1
        elif (more := data[at + 1]) < 128:
            delta, at = (delta & 127) | more << 7, at + 2
        else:
            delta, at = _varint(data, at)

        # A null's length is −1, coded as 1, so it too skips nothing.
        if (length := data[at]) < 128:
            at += 1 + (length >> 1)
        else:
            length, at = _varint(data, at)
            at += length >> 1

        if (length := data[at]) < 128:
            at += 1
        elif (more := data[at + 1]) < 128:
            length, at = (length & 127) | more << 7, at + 2
        else:
            length, at = _varint(data, at)
        value = None if length == 1 else data[at : at + (length >> 1)]
        pairs.append((base_offset + (delta >> 1), value))
    if end != len(data):
        raise IndexError
    return pairs


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """The number, still zigzagged, and where it ends."""
    number = shift = 0
    while data[at] > 127:
        number |= (data[at] & 127) << shift
        at, shift = at + 1, shift + 7
    return number | data[at] << shift, at + 1


class _BatchAsOneRecord(DefaultRecordBatch):  # type: ignore[misc]
    __slots__ = ()

    def __iter__(self) -> Iterator[Any]:
        self._maybe_uncompress()
        data = bytes(memoryview(self._buffer)[self._pos :])
        try:
            pairs = pairs_of(data, self.records_count, self.base_offset)
        except IndexError:
            raise CorruptRecordError(f"the batch at offset {self.base_offset}") from None
        yield DefaultRecord(len(data), self.last_offset, 0, 0, None, pairs, [])


class _Batches:
    def __init__(self, fetched: Any) -> None:
        self._fetched = fetched

    def next_batch(self) -> Any:
        batch = self._fetched.next_batch()
        if isinstance(batch, DefaultRecordBatch) and not batch.is_control_batch:
            batch.__class__ = _BatchAsOneRecord
        return batch


class _PartitionPairs(Fetcher.PartitionRecords):  # type: ignore[misc]
    def _unpack_records(self, partition: Any, fetched: Any, *deserializers: Any) -> Any:
        return super()._unpack_records(partition, _Batches(fetched), *deserializers)

    def take(self, n: int) -> list[Pair]:
        """Whole batches, until there are `n` records."""
        taken: list[Pair] = []
        while len(taken) < n and self and (records := super().take(1)):
            offset, value = records[0].offset, records[0].value
            # Batches in the formats before Kafka 0.11 come record by record.
            pairs = value if isinstance(value, list) else [(offset, value)]
            if pairs and pairs[0][0] < self.fetch_offset:
                pairs = [pair for pair in pairs if pair[0] >= self.fetch_offset]
            taken += pairs
        return taken
