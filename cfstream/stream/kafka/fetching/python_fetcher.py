"""Fetching with kafka-python, the default client."""

from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from kafka import KafkaConsumer, errors
from kafka.structs import TopicPartition

from cfstream.stream.kafka.connection import connect, plain_errors
from cfstream.stream.kafka.fetching.packed_batches import ChecksumError, leave_batches_packed
from cfstream.stream.kafka.fetching.unpacking import (
    DamagedBatchError,
    PackedBatch,
    Unpacked,
    unpack,
)
from cfstream.stream.kafka.records import (
    FETCH_BYTES,
    FETCH_MIN_BYTES,
    FETCH_RECORDS,
    FETCH_WAIT_MS,
    OutOfRangeError,
    Partition,
    Records,
    UnavailableError,
)
from cfstream.stream.kafka.settings import Brokers

OPTIONS = {
    "isolation_level": "read_committed",
    "auto_offset_reset": "none",
    "enable_auto_commit": False,
    "allow_auto_create_topics": False,
    "metrics_enabled": False,
    "max_poll_records": FETCH_RECORDS,
    "fetch_min_bytes": FETCH_MIN_BYTES,
    "fetch_max_wait_ms": FETCH_WAIT_MS,
}


class PythonFetcher:
    def __init__(self, brokers: Brokers, offsets: Mapping[Partition, int]) -> None:
        self._consumer = connect(KafkaConsumer, brokers, **OPTIONS)
        leave_batches_packed(self._consumer)
        self._reached = {TopicPartition(*key): offset for key, offset in offsets.items()}
        self._backlogs: deque[_Backlog] = deque()
        self._consumer.assign(list(self._reached))
        for partition, offset in self._reached.items():
            self._consumer.seek(partition, offset)

    def fetch(self, timeout: float) -> list[Records]:
        if not self._backlogs:
            self._poll(timeout)
        fetched: list[Records] = []
        count, size = FETCH_RECORDS, FETCH_BYTES
        while self._backlogs and count > 0 and size > 0:
            records = self._backlogs[0].take(count, size)
            fetched.append(records)
            count, size = count - len(records.values), size - sum(map(len, records.values))
            if records.next_offset < self._backlogs[0].end:
                break
            self._backlogs.popleft()
        return fetched

    def close(self) -> None:
        self._consumer.close(autocommit=False)

    def _poll(self, timeout: float) -> None:
        with plain_errors():
            try:
                polled = self._consumer.poll(timeout * 1000)
                # The position also passes transaction markers, which `poll` never shows.
                positions = {key: self._consumer.position(key, 0) for key in self._reached}
            except (errors.OffsetOutOfRangeError, errors.LogTruncationError) as error:
                raise OutOfRangeError(str(error)) from error
            except ChecksumError as error:
                first = self._reached[error.partition]
                raise _damaged(Partition(*error.partition), first, error.last) from None
        for key, position in positions.items():
            if position > (start := self._reached[key]):
                self._reached[key] = position
                self._backlogs.append(
                    _Backlog(Partition(*key), polled.get(key, []), start, position)
                )


class _Backlog:
    """One partition's batches, fetched and still to be unpacked."""

    def __init__(self, partition: Partition, polled: list[Any], start: int, end: int) -> None:
        self.end = end
        self._partition, self._next = partition, start
        self._epoch = -1
        self._damaged_up_to: int | None = None
        self._records = self._unpacked(polled)

    def take(self, count: int, size: int) -> Records:
        offsets, values, unreadable, headers = [], [], {}, {}
        start = self._next
        for offset, value, header in self._records:
            if offset < start:
                continue
            self._next = offset + 1
            if isinstance(value, bytes):
                offsets.append(offset)
                values.append(value)
                size -= len(value)
            elif value is not None:
                unreadable[offset] = value
            if header:
                headers[offset] = header
            count -= 1
            if count <= 0 or size <= 0:
                break
        else:
            if self._damaged_up_to is None:
                self._next = self.end
            elif self._next == start:
                raise _damaged(self._partition, start, self._damaged_up_to)
        found = np.array(offsets, np.int64)
        return Records(self._partition, found, values, self._next, self._epoch, unreadable, headers)

    def _unpacked(self, polled: list[Any]) -> Iterator[Unpacked]:
        for record in polled:
            if not isinstance(batch := record.value, PackedBatch):
                # The formats before Kafka 0.11 come record by record.
                yield record.offset, record.value, None
                continue
            self._epoch = batch.epoch
            try:
                yield from unpack(batch)
            except DamagedBatchError:
                self._damaged_up_to = batch.last
                return


def _damaged(partition: Partition, first: int, last: int) -> UnavailableError:
    return UnavailableError(
        f"{partition} holds a damaged batch. To give it up, add this to the source and restart: "
        f'skip = [{{ topic = "{partition.topic}", partition = {partition.number}, '
        f"first = {first}, last = {max(first, last)} }}]"
    )
