"""One period's counts, read back as ranges of scores."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cfstream.arrays import Bools, Floats, Ints
from cfstream.monitor.counting import time_blocks
from cfstream.monitor.joining.case_kinds import Kinds, regions
from cfstream.monitor.setup.oriented_policy import OrientedPolicy


@dataclass(frozen=True)
class CellCounts:
    """`count` cases of each `kind` have scores in [first, last]. Entries rise by score."""

    rule: OrientedPolicy
    first: Floats
    last: Floats
    kind: Kinds
    count: Ints

    @cached_property
    def column(self) -> Ints:
        """Region and kind together."""
        return time_blocks.columns(regions(self.last, self.rule), self.kind)

    @cached_property
    def totals(self) -> Floats:
        """The cases in each column."""
        return self.totals_of(np.True_)

    def totals_of(self, chosen: Bools | np.bool_) -> Floats:
        return np.bincount(self.column, self.count * chosen, time_blocks.COLUMNS).astype(np.float64)
