"""A place in the consumer group, which decides who owns which shard."""

import contextlib
import threading
import time
from collections.abc import Mapping
from typing import Any, Final

from kafka import ConsumerRebalanceListener, KafkaConsumer, errors
from kafka.coordinator.assignors.range import RangePartitionAssignor

from cfstream.daemon.cluster.topics import POLL_SECONDS
from cfstream.errors import CfstreamError
from cfstream.stream.kafka.admin import committable
from cfstream.stream.kafka.connection import connect, plain_errors
from cfstream.stream.kafka.records import KafkaRefusedError, Partition, UnavailableError
from cfstream.stream.kafka.retry import Retry
from cfstream.stream.kafka.settings import KafkaSourceSettings
from cfstream.times import parse_duration

_ANSWER_MS: Final = 2000
_POLL_MS: Final = 500


class Membership:
    """Its consumer fetches nothing and has a thread to itself, so that neither a long restore
    nor a backlog can make it late for the group. Safety rests on fencing, not on what it says."""

    def __init__(self, settings: KafkaSourceSettings, stopping: threading.Event) -> None:
        self.numbers: frozenset[int] | None = None
        """The shards that are ours, or None while the group has not said."""
        self.offsets: Mapping[Partition, int] = {}
        """Saved offsets, to copy to the group for the tools that watch lag."""
        self.retry = Retry(f"group {settings.group_id}")
        self._settings = settings
        self._stopping = stopping
        self._session = parse_duration(settings.session_timeout)
        self.heartbeat = min(3.0, self._session / 4)
        self._has_joined = False

    def run(self) -> None:
        while not self._stopping.is_set():
            if not self.retry.wait(POLL_SECONDS):
                continue
            try:
                self._attend()
            except (UnavailableError, CfstreamError) as error:
                if isinstance(error, KafkaRefusedError | CfstreamError) and not self._has_joined:
                    raise CfstreamError(f"group {self._settings.group_id}: {error}") from None
                self.retry.failed(error)

    def assigned(self, partitions: Any) -> None:
        # Every worker has this topic, even while their lists of input topics differ.
        common = self._settings.summary_topic
        self.numbers = frozenset(one.partition for one in partitions if one.topic == common)
        self._has_joined = True
        self.retry.succeeded()

    def _attend(self) -> None:
        consumer = connect(
            KafkaConsumer,
            self._settings.brokers,
            group_id=self._settings.group_id,
            partition_assignment_strategy=[RangePartitionAssignor],
            session_timeout_ms=round(self._session * 1000),
            heartbeat_interval_ms=round(self.heartbeat * 1000),
            # It is also how long a rebalance waits for a member.
            max_poll_interval_ms=round(2 * self._session * 1000),
            enable_auto_commit=False,
            allow_auto_create_topics=False,
            metrics_enabled=False,
        )
        # The range assignor gives a member the same numbers of each, so Kafka's tools show owners.
        topics = [self._settings.summary_topic, *self._settings.topics]
        try:
            with plain_errors():
                consumer.subscribe(topics, listener=_Listener(self, consumer))
                self._stay(consumer)
        except UnavailableError as error:
            if isinstance(error.__cause__, errors.InvalidSessionTimeoutError):
                raise KafkaRefusedError("the brokers do not allow this session_timeout") from None
            raise
        finally:
            self.numbers = None
            with contextlib.suppress(errors.KafkaError):
                consumer.close(autocommit=False, timeout_ms=_ANSWER_MS)

    def _stay(self, consumer: Any) -> None:
        committed: Mapping[Partition, int] = {}
        assigned_at = time.monotonic()
        while not self._stopping.is_set():
            consumer.poll(_POLL_MS)
            if self.numbers is not None:
                assigned_at = time.monotonic()
            elif time.monotonic() > assigned_at + 4 * self._session:
                raise UnavailableError("the group has not assigned its partitions")
            if self.numbers and (offsets := self.offsets) != committed:
                with contextlib.suppress(errors.KafkaError):
                    consumer.commit(committable(offsets), _ANSWER_MS)
                    committed = offsets


class _Listener(ConsumerRebalanceListener):  # type: ignore[misc]
    """It runs on the client's I/O thread, where nothing may wait for the brokers."""

    def __init__(self, membership: Membership, consumer: Any) -> None:
        self._membership = membership
        self._consumer = consumer

    def on_partitions_assigned(self, assigned: Any) -> None:
        self._consumer.pause(*assigned)
        for partition in assigned:
            self._consumer.seek(partition, 0)
        self._membership.assigned(assigned)

    def on_partitions_revoked(self, revoked: Any) -> None:
        self._membership.numbers = None
        # Otherwise the client forgets a rejoin that new metadata caused, if it outlasts one poll.
        # It has no public way to ask. Without this one, `_stay` joins afresh, but much later.
        with contextlib.suppress(AttributeError):
            self._consumer._coordinator.request_rejoin()
