"""Fetching with confluent-kafka, whose C library reads and unpacks on threads of its own."""

import gc
import logging
from collections import defaultdict
from collections.abc import Mapping
from itertools import groupby
from typing import Any

import numpy as np
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from cfstream.stream.kafka.connection import answering_server
from cfstream.stream.kafka.oauth import Tokens
from cfstream.stream.kafka.records import (
    FETCH_MIN_BYTES,
    FETCH_RECORDS,
    FETCH_WAIT_MS,
    SCHEMA_HEADER,
    CannotUnpackError,
    KafkaRefusedError,
    OutOfRangeError,
    Partition,
    Records,
    UnavailableError,
)
from cfstream.stream.kafka.settings import Brokers

OPTIONS = {
    "client.id": "cfstream",
    "isolation.level": "read_committed",
    "auto.offset.reset": "error",
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    # Its offset passes the transaction markers at a partition's end.
    "enable.partition.eof": True,
    "check.crcs": True,
    "fetch.min.bytes": FETCH_MIN_BYTES,
    "fetch.wait.max.ms": FETCH_WAIT_MS,
    # The default leaves the connection idle for a second whenever the queue has been full.
    "fetch.queue.backoff.ms": 10,
    "reconnect.backoff.max.ms": 5000,
}

_REFUSALS = (
    KafkaError._AUTHENTICATION,
    KafkaError._SSL,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
)


class ConfluentFetcher:
    def __init__(
        self, brokers: Brokers, group_id: str, offsets: Mapping[Partition, int], reads_headers: bool
    ) -> None:
        self._reads_headers = reads_headers
        self._faults: list[KafkaError] = []
        self._reached = dict(offsets)
        options = OPTIONS | _security(brokers)
        options |= {"bootstrap.servers": answering_server(brokers), "group.id": group_id}
        options |= {"error_cb": self._faults.append, "logger": logging.getLogger("kafka")}
        try:
            self._consumer = Consumer(options)
            self._consumer.assign([TopicPartition(*key, at) for key, at in offsets.items()])
        except KafkaException as error:
            raise _plain(error.args[0]) from error

    def fetch(self, timeout: float) -> list[Records]:
        # Messages hold no cycles and are gone on return. Scanning them tripled the cost of this.
        if not gc.isenabled():
            return self._fetch(timeout)
        gc.disable()
        try:
            return self._fetch(timeout)
        finally:
            gc.enable()

    def close(self) -> None:
        self._consumer.close()

    def _fetch(self, timeout: float) -> list[Records]:
        try:
            messages = self._consumer.consume(FETCH_RECORDS, timeout)
        except KafkaException as error:
            raise _plain(error.args[0]) from error
        while self._faults:
            fault = self._faults.pop(0)
            if fault.fatal() or fault.code() in (*_REFUSALS, KafkaError._ALL_BROKERS_DOWN):
                raise _plain(fault)
        runs: dict[Partition, list[Message]] = defaultdict(list)
        for topic, of_topic in groupby(messages, Message.topic):
            for number, run in groupby(of_topic, Message.partition):
                runs[Partition(topic or "", number or 0)].extend(run)
        fetched = []
        for partition, read in runs.items():
            records = _records(partition, read, self._reads_headers)
            if records.next_offset > self._reached[partition]:
                self._reached[partition] = records.next_offset
                fetched.append(records)
        return fetched


def _records(partition: Partition, messages: list[Message], reads_headers: bool) -> Records:
    last = messages[-1]
    next_offset = (last.offset() or 0) + (last.error() is None)
    if faults := list(filter(None, map(Message.error, messages))):
        for fault in faults:
            if fault.code() != KafkaError._PARTITION_EOF:
                raise _plain(fault)
        messages = [message for message in messages if message.error() is None]
    offsets = np.fromiter(map(Message.offset, messages), np.int64, len(messages))
    values = list(map(Message.value, messages))
    epoch = messages[-1].leader_epoch() if messages else None
    return Records.without_tombstones(
        partition,
        offsets,
        values,
        next_offset,
        epoch=-1 if epoch is None else epoch,
        schema_headers=_schema_headers(messages) if reads_headers else {},
    )


def _schema_headers(messages: list[Message]) -> dict[int, bytes]:
    found: dict[Any, Any] = {}
    try:
        # For a name that is not UTF-8, `headers` sets an error and yet returns a broken list.
        # `map` sees the error. A direct call that Python has specialised hands that list on.
        for message, headers in zip(messages, map(Message.headers, messages), strict=True):
            if headers and (header := dict(headers).get(SCHEMA_HEADER)):
                found[message.offset()] = header
    except (UnicodeDecodeError, SystemError):
        raise CannotUnpackError("a header's name is not UTF-8") from None
    return found


def _plain(fault: KafkaError) -> UnavailableError:
    if fault.code() in (KafkaError._AUTO_OFFSET_RESET, KafkaError._LOG_TRUNCATION):
        return OutOfRangeError(fault.str())
    if fault.code() in (KafkaError._BAD_COMPRESSION, KafkaError._BAD_MSG):
        return CannotUnpackError(fault.str())
    return (KafkaRefusedError if fault.code() in _REFUSALS else UnavailableError)(fault.str())


def _security(brokers: Brokers) -> dict[str, Any]:
    options: dict[str, Any] = {"security.protocol": brokers.protocol}
    if tls := brokers.tls:
        options["ssl.ca.location"] = tls.ca_file or "probe"
        options["ssl.certificate.location"] = tls.cert_file
        options["ssl.key.location"] = tls.key_file
        options["ssl.key.password"] = tls.password()
    if sasl := brokers.sasl:
        options["sasl.mechanism"] = sasl.mechanism
    if sasl and sasl.mechanism != "OAUTHBEARER":
        options["sasl.username"] = sasl.username
        options["sasl.password"] = sasl.password()
    options = {key: str(value) for key, value in options.items() if value is not None}
    if sasl and sasl.mechanism == "OAUTHBEARER":
        tokens = Tokens(sasl)
        options["oauth_cb"] = lambda _: (*tokens.current(), "cfstream", tokens.extensions())
    return options
