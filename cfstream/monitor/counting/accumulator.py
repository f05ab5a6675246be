"""What every way of counting cases has in common."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self, TypeVar

import numpy as np

from cfstream.arrays import Floats, Ints
from cfstream.events.fields import ABSENT
from cfstream.monitor.counting.score_grid import Grid
from cfstream.monitor.counting.segments import TrackedSegments
from cfstream.monitor.joining.case_kinds import IMMATURE, KIND_BITS, Kinds, route, route_audits
from cfstream.monitor.joining.row_columns import RowColumns
from cfstream.monitor.setup.oriented_policy import OrientedPolicy, facing_labels, facing_scores
from cfstream.policy import Policy

_Saved = TypeVar("_Saved")


@dataclass(frozen=True)
class Counted:
    """Decided cases under one policy, with what several accumulators need to know of them."""

    rows: RowColumns
    period: int
    policy: Policy
    rule: OrientedPolicy
    horizon: float
    """Cases decided later than this are immature."""
    tracked: TrackedSegments
    grid: Grid
    audits: bool

    @cached_property
    def scores(self) -> Floats:
        """Facing the rule's way."""
        return facing_scores(self.rows["score"], self.policy.accept)

    @cached_property
    def kinds(self) -> Kinds:
        rows = self.rows
        if self.audits:
            kinds = route_audits(rows)
        else:
            labels = facing_labels(rows["label"], self.policy.accept)
            kinds = route(rows, self.scores, labels, self.rule)
        if self.horizon < np.inf:
            kinds |= (rows["time"] > self.horizon) * np.uint8(IMMATURE)
        return kinds

    @cached_property
    def cells(self) -> Ints:
        return self.grid.cells(self.scores, self.rule.cuts)

    @cached_property
    def keys(self) -> Ints:
        return self.cells << KIND_BITS | self.kinds

    @cached_property
    def unlabelled(self) -> "Counted":
        """The same cases before their labels came, as far as `kinds` and `keys` go."""
        rows = self.rows.having(label=np.full(len(self.rows), ABSENT, np.int8))
        before = replace(self, rows=rows)
        vars(before).update(scores=self.scores, cells=self.cells)
        return before


class Accumulator(Protocol[_Saved]):
    """Whole-number sums over cases, so that order, batching and sharding cannot change a bit.

    tests/monitor/counting/test_accumulators.py holds every one to that.
    """

    def add(self, cases: Counted, sign: int) -> None:
        """Count the cases, or with −1 take back exactly what counting them added."""

    def label(self, cases: Counted) -> None:
        """Count the cases in place of themselves as they were counted without a label."""

    def merge(self, other: Self) -> None:
        """Count all that another has counted."""

    def save(self) -> _Saved:
        """Equal sums give equal results."""

    def load(self, saved: _Saved) -> None:
        """Fill an empty accumulator."""
