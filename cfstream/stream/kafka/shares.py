"""Dividing topics among workers by partition number."""

from collections.abc import Mapping
from dataclasses import dataclass

from cfstream.errors import CfstreamError
from cfstream.stream.kafka.admin import Topic


@dataclass(frozen=True, slots=True)
class Share:
    """The partitions that one worker reads, of each topic."""

    numbers: frozenset[int]
    out_of: int


class PartitionCountError(CfstreamError):
    pass


def common_partition_count(topics: Mapping[str, Topic], expected: int | None = None) -> int:
    """An id's events meet only if its key leads to one partition number, everywhere and always."""
    counts = {topic.partitions for topic in topics.values()}
    listed = ", ".join(f"{name} has {topic.partitions}" for name, topic in sorted(topics.items()))
    if expected is not None and counts != {expected}:
        raise PartitionCountError(
            f"the group's state is divided into {expected} partitions, but {listed}. An outcome "
            "would no longer meet its decision: start again with a new group_id"
        )
    if len(counts) > 1:
        raise PartitionCountError(
            f"scale_out needs topics with the same number of partitions, but {listed}"
        )
    return counts.pop()
