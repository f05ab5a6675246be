"""Fetching with kafka-python, the default client."""

from collections.abc import Mapping
from operator import attrgetter
from typing import Any

import numpy as np
from kafka import KafkaConsumer, errors
from kafka.structs import TopicPartition

from cfstream.stream.kafka.connection import connect, plain_errors
from cfstream.stream.kafka.records import (
    FETCH_MIN_BYTES,
    FETCH_RECORDS,
    FETCH_WAIT_MS,
    OutOfRangeError,
    Partition,
    Records,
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
        self._reached = {TopicPartition(*key): offset for key, offset in offsets.items()}
        self._consumer.assign(list(self._reached))
        for partition, offset in self._reached.items():
            self._consumer.seek(partition, offset)

    def fetch(self, timeout: float) -> list[Records]:
        with plain_errors():
            try:
                polled = self._consumer.poll(timeout * 1000)
                # The position also passes transaction markers, which `poll` never shows.
                positions = {key: self._consumer.position(key, 0) for key in self._reached}
            except (errors.OffsetOutOfRangeError, errors.LogTruncationError) as error:
                raise OutOfRangeError(str(error)) from error
        fetched = []
        for partition, position in positions.items():
            if position > self._reached[partition]:
                self._reached[partition] = position
                fetched.append(_records(Partition(*partition), polled.get(partition, []), position))
        return fetched

    def close(self) -> None:
        self._consumer.close(autocommit=False)


def _records(partition: Partition, polled: list[Any], next_offset: int) -> Records:
    values = list(map(attrgetter("value"), polled))
    offsets = np.fromiter(map(attrgetter("offset"), polled), np.int64, len(polled))
    return Records.without_tombstones(partition, offsets, values, next_offset)
