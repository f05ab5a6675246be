"""Writing to topics."""

import contextlib
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import Any, Final, NamedTuple

from kafka import KafkaProducer, errors

from cfstream.stream.kafka.connection import CONNECT_SECONDS, connect, plain_errors
from cfstream.stream.kafka.records import UnavailableError
from cfstream.stream.kafka.settings import Brokers

ANSWER_SECONDS: Final = 30
TRANSACTION_SECONDS: Final = 600
UNANSWERED_BYTES: Final = 8 << 20
"""The client's own queue has no limit."""
LARGEST_VALUE: Final = 64 << 20
"""Before compression. The topic's limit applies after it."""


class Record(NamedTuple):
    topic: str
    key: bytes
    value: bytes | None
    partition: int | None = None


class TooLargeError(UnavailableError):
    pass


class FencedError(UnavailableError):
    """A later writer has taken this transactional id."""


class Writer:
    """After an error, only `close` may be called."""

    def __init__(self, brokers: Brokers, **options: Any) -> None:
        self._producer = connect(
            KafkaProducer,
            brokers,
            compression_type="lz4",
            metrics_enabled=False,
            max_request_size=LARGEST_VALUE,
            **{"max_block_ms": CONNECT_SECONDS * 1000} | options,
        )

    def write(self, records: Iterable[Record]) -> None:
        """Returns once every in-sync replica has them."""
        unanswered, size = [], 0
        for topic, key, value, partition in records:
            with plain_errors():
                unanswered.append(self._producer.send(topic, value, key, partition=partition))
            size += len(value or b"")
            if size > UNANSWERED_BYTES:
                _await(unanswered)
                unanswered, size = [], 0
        _await(unanswered)

    def close(self) -> None:
        """What has not been sent by now never is."""
        # The client's own `close` gives up if it cannot flush, and leaves its sender retrying.
        sender = self._producer._sender
        sender.force_close()
        sender.join(CONNECT_SECONDS)
        with contextlib.suppress(errors.KafkaError):
            self._producer.close(timeout=0)


class FencingWriter(Writer):
    """Making one ends the open transaction of any earlier writer with this id, and bars it."""

    def __init__(self, brokers: Brokers, transactional_id: str) -> None:
        super().__init__(
            brokers,
            transactional_id=transactional_id,
            # A state topic that the brokers made would have their default retention.
            allow_auto_create_topics=False,
            transaction_timeout_ms=TRANSACTION_SECONDS * 1000,
            max_block_ms=ANSWER_SECONDS * 1000,
        )
        try:
            with plain_errors():
                self._producer.init_transactions()
        except UnavailableError:
            self.close()
            raise

    def write(self, records: Iterable[Record]) -> None:
        """All or nothing. After an error, the next writer with this id finds out which."""
        try:
            with plain_errors():
                self._producer.begin_transaction()
                super().write(records)
                _in_time(self._producer.commit_transaction)
        except UnavailableError as error:
            fenced = (errors.ProducerFencedError, errors.InvalidProducerEpochError)
            # A send that follows the refusal carries it as an argument.
            cause = error.__cause__ or error
            if any(isinstance(each, fenced) for each in (cause, *cause.args)):
                raise FencedError("another worker has taken it over") from error
            raise


def _await(answers: Iterable[Any]) -> None:
    with plain_errors():
        try:
            for answer in answers:
                answer.get(ANSWER_SECONDS)
        except errors.MessageSizeTooLargeError as error:
            raise TooLargeError("a record is over the topic's max.message.bytes") from error


def _in_time(call: Callable[[], None]) -> None:
    """The client would wait for a commit for as long as the brokers are away."""
    outcome: Future[None] = Future()

    def run() -> None:
        try:
            call()
        except Exception as error:
            outcome.set_exception(error)
        else:
            outcome.set_result(None)

    threading.Thread(target=run, name="cfstream commit", daemon=True).start()
    try:
        outcome.result(ANSWER_SECONDS)
    except TimeoutError:
        raise UnavailableError(f"no answer to a commit within {ANSWER_SECONDS} s") from None
