"""What every worker must agree on, and how a shard's saved state is held to it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import msgspec

from cfstream.daemon.cluster.checkpoint import ShardSummary, StatePartitions
from cfstream.errors import CfstreamError, UndatedChangeError
from cfstream.monitor.engine import Engine, MonitorSpec
from cfstream.monitor.joining.case_table import Rows
from cfstream.monitor.state import saved
from cfstream.storage.id_key import IdKey
from cfstream.stream.kafka.records import Partition
from cfstream.stream.kafka.settings import KafkaSourceSettings


@dataclass(frozen=True, slots=True)
class ConsumerGroup:
    settings: KafkaSourceSettings
    specs: Sequence[MonitorSpec]
    shards: int
    id_key: IdKey = field(default_factory=IdKey)
    removed: frozenset[str] = frozenset()
    """The monitors that reloads took out. A config that merely lacks one may be a mistake."""

    @property
    def monitors(self) -> frozenset[str]:
        return frozenset(spec.settings.name for spec in self.specs)

    def places(self, number: int) -> StatePartitions:
        topics = (self.settings.summary_topic, self.settings.state_topic)
        return StatePartitions(*(Partition(topic, number) for topic in topics))

    def reloaded(
        self, settings: KafkaSourceSettings, specs: Sequence[MonitorSpec]
    ) -> "ConsumerGroup":
        group = replace(self, settings=settings, specs=specs)
        return replace(group, removed=(self.removed | self.monitors) - group.monitors)

    def engine(self, counts: bytes | None, cases: Iterable[tuple[str, Rows]]) -> Engine:
        """A shard's engine. Raises CfstreamError if these settings contradict its counts."""
        # The checks on the sum of the shards take one more share of the false alarms.
        shares = self.shards + 1
        counts = Engine(self.specs, shares).dump() if counts is None else self._set_aside(counts)
        try:
            return Engine.restore(self.specs, counts, cases, shards=shares)
        except UndatedChangeError as error:
            raise CfstreamError(
                f"{error}. With scale_out nothing is adopted: date each change of policy, and "
                "remove a monitor by reloading every worker"
            ) from None

    def require_same_work(self, summaries: Mapping[int, ShardSummary]) -> None:
        """Counts that leave out a topic or a monitor would add up, but to the wrong sum."""
        for number, summary in sorted(summaries.items()):
            progress = summary.head.progress
            if progress.id_key != self.id_key.fingerprint:
                raise CfstreamError(
                    f"the owner of partition {number} and the publisher differ in their id key, "
                    "which saved state cannot change. Give every worker the same key, and a new "
                    "group_id"
                )
            if differing := set(progress.topics) ^ set(self.settings.topics):
                what = f"topic {min(differing)}"
            elif missing := self.monitors - set(progress.monitors):
                what = f'monitor "{min(missing)}"'
            else:
                continue
            raise CfstreamError(
                f"{what} is not in every worker's config: the owner of partition {number} and the "
                "publisher differ. Give every worker the same config"
            )

    def _set_aside(self, counts: bytes) -> bytes:
        if not self.removed:
            return counts
        state = saved.decode(counts)
        for name in self.removed & state.monitors.keys():
            state.monitors[name].retired = True
        return msgspec.msgpack.encode(state)
