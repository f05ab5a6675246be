"""Questions to the brokers about topics and offsets."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from kafka import KafkaAdminClient, errors
from kafka.admin import ConfigResource
from kafka.protocol.consumer import OffsetForLeaderEpochRequest, OffsetSpec
from kafka.structs import OffsetAndMetadata, TopicPartition

from cfstream.stream.kafka.connection import connect, plain_errors
from cfstream.stream.kafka.records import KafkaRefusedError, Partition, UnavailableError
from cfstream.stream.kafka.settings import Brokers


@dataclass(frozen=True, slots=True)
class Leader:
    node: int
    epoch: int
    """Rises with each election. −1 where the brokers do not say."""


@dataclass(frozen=True, slots=True)
class Topic:
    id: str
    """Changes when the topic is deleted and created again. Empty before Kafka 2.8."""
    partitions: int
    leaders: Mapping[int, Leader] = field(default_factory=dict, compare=False)


class MissingTopicError(UnavailableError):
    pass


class Admin:
    def __init__(self, brokers: Brokers) -> None:
        self._client = connect(KafkaAdminClient, brokers)

    def topics(self, names: Collection[str]) -> dict[str, Topic]:
        with plain_errors():
            answers = self._client.describe_topics(list(names))
        topics = {}
        for answer in answers:
            name, fault = answer["name"], errors.for_code(answer["error_code"])
            if fault is errors.UnknownTopicOrPartitionError:
                raise MissingTopicError(f"topic {name} does not exist")
            if fault is errors.TopicAuthorizationFailedError:
                raise KafkaRefusedError(f"the brokers' ACLs do not let us describe topic {name}")
            if fault is not errors.NoError:
                raise UnavailableError(f"topic {name}: {fault.message}")
            leaders = {
                one["partition_index"]: Leader(one["leader_id"], one.get("leader_epoch", -1))
                for one in answer["partitions"]
            }
            topics[name] = Topic(str(answer.get("topic_id") or ""), len(leaders), leaders)
        return topics

    def first_offsets(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        return self._offsets(partitions, OffsetSpec.EARLIEST, "read_uncommitted")

    def end_offsets(
        self, partitions: Collection[Partition], open_transactions: bool = False
    ) -> dict[Partition, int]:
        """Where reading stops for now, or with `open_transactions`, where writing goes on."""
        isolation = "read_uncommitted" if open_transactions else "read_committed"
        return self._offsets(partitions, OffsetSpec.LATEST, isolation)

    def end_of_epoch(self, partition: Partition, leader: Leader, epoch: int) -> int | None:
        """Up to where this leader's log agrees with that of an earlier epoch (KIP-320)."""
        asked = OffsetForLeaderEpochRequest.OffsetForLeaderTopic.OffsetForLeaderPartition(
            partition=partition.number, current_leader_epoch=leader.epoch, leader_epoch=epoch
        )
        request = OffsetForLeaderEpochRequest(replica_id=-1, topics=[(partition.topic, [asked])])
        # The client has no public way to ask this.
        manager = self._client._manager

        async def ask() -> Any:
            return await manager.send(request, node_id=leader.node)

        with plain_errors():
            answer = manager.run(ask).topics[0].partitions[0]
            if answer.error_code:
                raise errors.for_code(answer.error_code)(str(partition))
        return int(answer.end_offset) if answer.end_offset >= 0 else None

    def commit(self, group_id: str, offsets: Mapping[Partition, int]) -> None:
        """As no member of the group, which the brokers allow only while it has none."""
        with plain_errors():
            results = self._client.alter_group_offsets(group_id, committable(offsets))
            for fault in set(results.values()) - {errors.NoError}:
                if fault is errors.UnknownMemberIdError:
                    raise KafkaRefusedError("it has members; give cfstream a group_id of its own")
                raise fault()

    def create_topic(self, name: str, partitions: int, config: Mapping[str, str]) -> None:
        """With the brokers' default replication. One that exists is left as it is."""
        layout = {"num_partitions": partitions, "configs": config}
        with plain_errors():
            try:
                self._client.create_topics({name: layout}, wait_for_metadata=True)
            except errors.TopicAlreadyExistsError:
                self._client.wait_for_topics([name])

    def cleanup_policy(self, name: str) -> str:
        resource = ConfigResource("TOPIC", name, ["cleanup.policy"])
        with plain_errors():
            described = self._client.describe_configs([resource], config_filter="all")
        return str(described["topic"][name]["cleanup.policy"]["value"])

    def close(self) -> None:
        self._client.close()

    def _offsets(
        self, partitions: Collection[Partition], spec: int, isolation: str
    ) -> dict[Partition, int]:
        specs = {TopicPartition(*partition): spec for partition in partitions}
        with plain_errors():
            found = self._client.list_partition_offsets(specs, isolation) if specs else {}
        return {Partition(*partition): entry.offset for partition, entry in found.items()}


def committable(offsets: Mapping[Partition, int]) -> dict[TopicPartition, OffsetAndMetadata]:
    return {
        TopicPartition(*partition): OffsetAndMetadata(offset, "", -1)
        for partition, offset in offsets.items()
    }
