"""A cohort as the bounds see it: groups of like cases, in the user's own scores and labels."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Final

import numpy as np

from cfstream.arrays import Bools, Floats, Ints, Ternary

UNKNOWN: Final = -1
NO_COIN: Final = -1
"""The stratum of a case whose chance is 0 or 1."""


@dataclass(frozen=True, slots=True)
class Strata:
    """Ranges of the chance p, each given by the limits of its weight 1/p."""

    heavy: Floats
    light: Floats
    shared: Floats
    """The weight of every case in the stratum, or NaN where they differ."""


@dataclass(frozen=True, slots=True)
class Method:
    delta: float
    ended: bool
    """No more decisions will come, and no coin changed another case. Bets may then use sizes."""


@dataclass(frozen=True)
class Cases:
    """`first` and `last` have an entry for each score cell, and the other arrays for each group."""

    first: Floats
    last: Floats
    """The least and the greatest score that each cell can hold. Cells rise and do not overlap."""
    strata: Strata
    cell: Ints
    count: Floats
    accepted: Bools
    """On the accepted side of the threshold."""
    stratum: Ints
    light: Floats
    """The part of `count` that takes the stratum's light weight, so that the sum of 1/p is kept."""
    explored: Bools
    """The coin came up."""
    unsure: Bools
    """The coin may have come up."""
    label: Ternary
    """As far as it is known, however it came."""
    unknowable: Bools
    """It has no label and no coin can stand in for it: it is censored, or its label is lost."""
    value: Floats | None = None
    """What each case adds to a total, if not 1. Counts may then be fractions."""
    split_ratio: float = 1.0
    """Where a case is split between two values, the greater is at most so many times the less."""

    @cached_property
    def limits(self) -> dict[tuple[bytes, bytes, Method], tuple[float, float]]:
        """What totals.py has found, by groups and wanted labels. Many figures rest on one total."""
        return {}

    @cached_property
    def size(self) -> Floats:
        """What each group adds to a total."""
        return self.count if self.value is None else self.count * self.value

    @cached_property
    def weighted_size(self) -> Floats:
        return self.weight if self.value is None else self.weight * self.value

    @cached_property
    def unlabelled(self) -> Bools:
        return np.equal(self.label, UNKNOWN)

    @cached_property
    def sampled(self) -> Bools:
        return np.not_equal(self.stratum, NO_COIN)

    @cached_property
    def weight(self) -> Floats:
        """Each group's sum of 1/p, or its count where it has no coin."""
        heavy, light = self.strata.heavy[self.stratum], self.strata.light[self.stratum]
        weight = heavy * (self.count - self.light) + light * self.light
        return np.where(self.sampled, weight, self.count)

    @cached_property
    def represents(self) -> Bools:
        """Its label is known, and came by the threshold or by the coin."""
        found: Bools = ~self.unlabelled & (self.explored | ~self.sampled)
        return found

    @cached_property
    def is_gap(self) -> Bools:
        """The cell may hold different scores, whose order it hides."""
        return self.first < self.last

    @cached_property
    def round_boundaries(self) -> Bools:
        """For each boundary between cells, both ends included, whether a round score lies on it."""
        below = round_scores().searchsorted(self.last[:-1], "right")
        above = round_scores().searchsorted(self.first[1:], "right")
        return np.concatenate([[True], above > below, [True]])

    def by_cell(self, amounts: Floats) -> Floats:
        return np.bincount(self.cell, amounts, len(self.first)).astype(np.float64, copy=False)

    def only(self, among: Bools) -> "Cases":
        """These groups, and the cells that they lie in."""
        cells, cell = numbered(self.cell[among])
        columns = ("count", "accepted", "stratum", "light", "explored", "unsure", "label")
        return replace(
            self,
            first=self.first[cells],
            last=self.last[cells],
            cell=cell,
            value=None if self.value is None else self.value[among],
            **{name: getattr(self, name)[among] for name in (*columns, "unknowable")},
        )

    def reversed(self) -> "Cases":
        """The same cases with their scores negated."""
        cell = len(self.first) - 1 - self.cell
        return replace(self, first=-self.last[::-1], last=-self.first[::-1], cell=cell)


def numbered(keys: Ints) -> tuple[Ints, Ints]:
    """`np.unique` with its inverse, which for small whole numbers needs no sort."""
    distinct = np.bincount(keys).nonzero()[0]
    return distinct, distinct.searchsorted(keys)


@cache
def round_scores() -> Floats:
    """A list of cuts that no data can change, so that δ can be shared among them in advance."""
    digits = np.arange(10, 100, dtype=np.float64)
    small = [digits / 10**places for places in range(1, 8)]
    large = [digits * 10**places for places in range(5)]
    near_one = [(10**places - digits) / 10**places for places in range(4, 7)]
    positive = np.concatenate([*small, *large])
    return np.unique(np.concatenate([-positive, [0.0], positive, *near_one]))
