"""Has kafka-python hand over each batch as one record, whose value is the batch still packed.

It has no public way to do so. It still checks the CRC, drops aborted transactions and keeps the
position.
"""

from collections.abc import Iterator
from typing import Any

from kafka.consumer.fetcher import Fetcher
from kafka.record.default_records import DefaultRecord, DefaultRecordBatch

from cfstream.stream.kafka.fetching.unpacking import PackedBatch


class ChecksumError(Exception):
    def __init__(self, partition: Any, last: int) -> None:
        self.partition, self.last = partition, last


def leave_batches_packed(consumer: Any) -> None:
    consumer._fetcher.PartitionRecords = _PartitionBatches


class _Batch(DefaultRecordBatch):  # type: ignore[misc]
    __slots__ = ()

    def __iter__(self) -> Iterator[Any]:
        packed = PackedBatch(
            self.base_offset,
            self.last_offset,
            self.records_count,
            self.compression_type,
            self.leader_epoch,
            bytes(memoryview(self._buffer)[self.HEADER_STRUCT.size :]),
        )
        yield DefaultRecord(self.size_in_bytes, self.last_offset, 0, 0, None, packed, [])

    def __next__(self) -> Any:
        """A transaction's marker, of which compaction may leave only the batch (KAFKA-7467)."""
        return super().__next__() if self.records_count else None

    def validate_crc(self) -> bool:
        """`_Batches` has done it, and says how far the damage goes."""
        return True


class _Batches:
    def __init__(self, partition: Any, fetched: Any) -> None:
        self._partition, self._fetched = partition, fetched

    def next_batch(self) -> Any:
        batch = self._fetched.next_batch()
        if isinstance(batch, DefaultRecordBatch):
            if not batch.validate_crc():
                raise ChecksumError(self._partition, batch.last_offset)
            batch.__class__ = _Batch
        return batch


class _PartitionBatches(Fetcher.PartitionRecords):  # type: ignore[misc]
    def _unpack_records(self, partition: Any, fetched: Any, *deserializers: Any) -> Any:
        return super()._unpack_records(partition, _Batches(partition, fetched), *deserializers)
