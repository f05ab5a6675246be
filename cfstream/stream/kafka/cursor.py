"""Our place in one partition, and what to do when the partition has changed under it."""

import logging
from collections import deque
from dataclasses import dataclass, field
from typing import Final

from cfstream.stream.kafka.records import Partition
from cfstream.stream.source import Position

KEEPING_UP_SECONDS: Final = 1.0

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Extent:
    """What a partition holds now."""

    topic_id: str
    first: int
    end: int
    epoch: int = -1
    agrees_until: int | None = None
    """After an election, where it parts from the log that the cursor has read."""


@dataclass(slots=True)
class Cursor:
    partition: Partition
    offset: int
    topic_id: str
    lost: int = 0
    epoch: int = -1
    """The leader epoch whose log the offset belongs to."""
    _ends: deque[tuple[float, int]] = field(default_factory=deque)
    """The partition's end as seen lately: one sighting older than a second, and those since."""
    _moved_at: float = float("-inf")

    @classmethod
    def restored(cls, partition: Partition, saved: Position) -> "Cursor":
        offset, lost, epoch = int(saved["offset"]), int(saved["lost"]), int(saved.get("epoch", -1))
        return cls(partition, offset, str(saved["topic_id"]), lost, epoch)

    @property
    def position(self) -> Position:
        position: Position = {"offset": self.offset, "topic_id": self.topic_id, "lost": self.lost}
        return position if self.epoch < 0 else {**position, "epoch": self.epoch}

    def reconciled(self, extent: Extent) -> "Cursor":
        """A cursor at an offset that the partition holds, which counts what was missed.

        Only the log's first offset shows a loss. Gaps between records do not, since compaction
        and transaction markers leave them too.
        """
        partition, offset, lost = self.partition, self.offset, self.lost
        if self.topic_id and extent.topic_id:
            recreated = self.topic_id != extent.topic_id
        else:
            recreated = offset > extent.end
        end = extent.end if extent.agrees_until is None else min(extent.end, extent.agrees_until)
        epoch = extent.epoch if recreated else max(self.epoch, extent.epoch)
        if recreated:
            log.warning("%s was deleted and created again; reading it from the start", partition)
            offset, lost = 0, lost + (self.lag or 0)
        elif offset > end:
            # Reading again from the start would count events without ids twice.
            log.warning("%s was cut back from offset %d to %d", partition, offset, end)
            offset, lost = end, lost + offset - end + (self.lag or 0)
        if offset < extent.first:
            last = extent.first - 1
            log.warning("%s: offsets %d to %d were removed unread", partition, offset, last)
            offset, lost = extent.first, lost + extent.first - offset
        return Cursor(partition, offset, extent.topic_id, lost, epoch)

    def give_up(self, skipped: range, until: int) -> None:
        """Count the skipped offsets between here and `until` as lost."""
        if passed := range(max(self.offset, skipped.start), min(until, skipped.stop)):
            log.warning("%s: offsets %d to %d are skipped", self.partition, passed[0], passed[-1])
            self.lost += len(passed)

    def move_to(self, offset: int, now: float) -> None:
        self.offset, self._moved_at = offset, now

    def saw_end(self, end: int, now: float) -> None:
        self._ends.append((now, end))
        while len(self._ends) > 1 and self._ends[1][0] <= now - KEEPING_UP_SECONDS:
            self._ends.popleft()

    @property
    def lag(self) -> int | None:
        return max(0, self._ends[-1][1] - self.offset) if self._ends else None

    @property
    def caught_up(self) -> bool:
        """At the end, or moving and within a second of it: a busy partition's end never waits."""
        if not self._ends:
            return False
        moving = self._moved_at > self._ends[-1][0] - KEEPING_UP_SECONDS
        return self.lag == 0 or (moving and self.offset >= self._ends[0][1])
