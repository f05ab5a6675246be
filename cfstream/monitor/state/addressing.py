"""Which events a monitor takes, and why it refuses the others."""

from dataclasses import dataclass, field

import numpy as np

from cfstream.arrays import Bools
from cfstream.events.batch import ABSENT, Batch, Rejection
from cfstream.monitor.setup.settings import UNNAMED
from cfstream.times import parse_moment

# Far enough inside the calendar that any duration can be added to a time or taken from it.
_EARLIEST, _LATEST = parse_moment("1000-01-01"), parse_moment("9000-01-01")
_LARGEST = 1e100
"""Sums, differences and squares of such numbers cannot overflow."""


@dataclass(slots=True)
class IngestResult:
    """What became of a batch. Duplicates and skipped events are among those taken."""

    taken: int = 0
    duplicates: int = 0
    skipped: int = 0
    rejections: list[Rejection] = field(default_factory=list)

    def add(self, other: "IngestResult") -> None:
        self.duplicates += other.duplicates
        self.skipped += other.skipped
        self.rejections += other.rejections

    def refuse(self, batch: Batch, refused: Bools, cause: str) -> Batch:
        """Note why, and return the other events."""
        if not refused.any():
            return batch
        self.rejections += [
            Rejection(f"{batch.origin} {place}", cause) for place in batch.place[refused].tolist()
        ]
        return batch[~refused]


def within_limits(batch: Batch, ingested: IngestResult) -> Batch:
    """Without the events whose values no calculation could use."""
    batch = ingested.refuse(
        batch,
        (batch.time < _EARLIEST) | (batch.time >= _LATEST),
        "its time is not within the years 1000 to 8999; where a time is unknown, leave it out",
    )
    for name in ("score", "amount"):
        cause = f"its {name} is not between -{_LARGEST:g} and {_LARGEST:g}"
        batch = ingested.refuse(batch, np.abs(getattr(batch, name)) > _LARGEST, cause)
    return batch


class Addresses:
    """The `monitor` field of events, read against the configured names."""

    def __init__(self, names: list[str], alias: str | None = None) -> None:
        self.names = names
        self.alias = alias
        """What events call a lone monitor that was given no name."""

    @property
    def known(self) -> list[str]:
        """The names that events may give without changing anything."""
        if self.names == [UNNAMED]:
            return [self.alias] if self.alias else []
        return self.names

    def screen(self, batch: Batch, ingested: IngestResult) -> Batch:
        """Without the events that belong to no monitor."""
        if batch.monitor is not None:
            codes, names = batch.monitor.codes, batch.monitor.names
            causes = {
                code: cause
                for code in np.unique(codes[codes != ABSENT]).tolist()
                if (cause := self._objection(names[code]))
            }
            if causes:
                refused = np.isin(codes, list(causes))
                pairs = zip(batch.place[refused].tolist(), codes[refused].tolist(), strict=True)
                ingested.rejections += [
                    Rejection(f"{batch.origin} {place}", causes[code]) for place, code in pairs
                ]
                batch = batch[~refused]
        if len(self.names) > 1:
            batch = ingested.refuse(
                batch,
                self.unaddressed(batch) & ~np.isnan(batch.score),
                'a decision needs a "monitor" field where there are several monitors',
            )
        return batch

    def unaddressed(self, batch: Batch) -> Bools:
        if batch.monitor is None:
            return np.ones(len(batch), np.bool_)
        unaddressed: Bools = batch.monitor.codes == ABSENT
        return unaddressed

    def addressed_to(self, name: str, batch: Batch) -> Bools:
        if batch.monitor is None or name not in batch.monitor.names:
            return np.zeros(len(batch), np.bool_)
        addressed: Bools = batch.monitor.codes == list(batch.monitor.names).index(name)
        return addressed

    def _objection(self, name: str) -> str | None:
        if self.names == [UNNAMED]:
            self.alias = self.alias or name
            if name == self.alias:
                return None
            return (
                f"it is for monitor {name[:40]!r}, but earlier events were for "
                f"{self.alias[:40]!r}: give the monitor a name to choose one"
            )
        if name in self.names:
            return None
        return f"there is no monitor {name[:40]!r} (there are: {', '.join(self.names[:10])})"
