"""Which events a monitor takes, and why it refuses the others."""

from dataclasses import dataclass, field

import numpy as np

from cfstream.arrays import Bools
from cfstream.monitor.batch import ABSENT, Batch, Rejection
from cfstream.monitor.settings import UNNAMED


@dataclass(slots=True)
class Receipt:
    """What became of a batch. Duplicates and skipped events are among those taken."""

    taken: int = 0
    duplicates: int = 0
    skipped: int = 0
    rejections: list[Rejection] = field(default_factory=list)

    def add(self, other: "Receipt") -> None:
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


class Addresses:
    """The `monitor` field of events, read against the configured names."""

    def __init__(self, names: list[str], alias: str | None = None) -> None:
        self.names = names
        self.alias = alias
        """What events call a lone monitor that was given no name."""

    def screen(self, batch: Batch, receipt: Receipt) -> Batch:
        """Without the events that belong to no monitor."""
        if batch.monitor is not None:
            for code in np.unique(batch.monitor.codes[batch.monitor.codes != ABSENT]):
                assert batch.monitor is not None
                if cause := self._objection(batch.monitor.names[code]):
                    batch = receipt.refuse(batch, batch.monitor.codes == code, cause)
        if len(self.names) > 1:
            batch = receipt.refuse(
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
