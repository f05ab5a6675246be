"""Tables back into groups of cases, with the user's declarations applied."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cfstream.arrays import Bools, Floats, Ints
from cfstream.bounds.cohort.cases import NO_COIN, UNKNOWN, Cases, Strata
from cfstream.monitor.counting.cohorts import axes, tables
from cfstream.monitor.counting.cohorts.kinds import (
    ACCEPTED_SIDE,
    MEANING,
    Chance,
    Declared,
    meanings,
)
from cfstream.monitor.counting.cohorts.tables import Table, TableName, Tables

_NO_TABLE: Table = np.empty(0, np.int64), np.empty(0, np.int64)


class TablesToRead(NamedTuple):
    """The tables of a whole cohort or of one segment, and how to read them."""

    tables: Tables
    declared: Declared
    trusted: bool = True
    """If not, its coins are ignored."""
    failed_segments: frozenset[int] = frozenset()
    """Those whose coins are ignored although the whole's are not."""

    def segment(self, field: str, code: int | None, *, trusted: bool) -> "TablesToRead":
        trusted = trusted and self.trusted and code not in self.failed_segments
        return TablesToRead(self.tables.segment(field, code), self.declared, trusted)


class ScoreCounts(NamedTuple):
    """Cases by score cell."""

    first: Floats
    last: Floats
    cases: Floats

    def parted_at(self, edges: Floats) -> Bools:
        """Whether every cell lies on one side of each edge."""
        parted: Bools = np.searchsorted(self.first, edges) == np.searchsorted(self.last, edges)
        return parted

    def between(self, edges: Floats) -> Floats:
        bands = np.searchsorted(edges, self.first, "right")
        return np.bincount(bands, self.cases, len(edges) + 1).astype(np.float64)


@dataclass(frozen=True, slots=True)
class CohortCases:
    cases: Cases
    meaning: NDArray[np.void]
    """Each group's, as kinds.py has it."""
    score_sums: Floats
    """By cell."""
    policy_edges: tuple[float, ...]

    @property
    def scores(self) -> ScoreCounts:
        return ScoreCounts(self.cases.first, self.cases.last, self.cases.by_cell(self.cases.count))


class _Groups(NamedTuple):
    first: Floats
    last: Floats
    keys: Ints
    cases: Ints
    light: Ints
    score_sums: Ints
    meaning: NDArray[np.void]
    trusted: Bools


_NO_GROUPS = _Groups._make(
    np.empty(0, kind) for kind in (*["f8"] * 2, *["i8"] * 4, MEANING, np.bool_)
)


def read(parts: Sequence[TablesToRead]) -> CohortCases:
    """All the parts' cases together."""
    found = [_groups(part, name) for part in parts for name in part.tables.names(tables.CASES)] or [
        _NO_GROUPS
    ]
    groups = _Groups(*map(np.concatenate, zip(*found, strict=True)))
    first, last, cell = _disjoint(groups.first, groups.last)
    meaning, stratum = groups.meaning, _stratum(groups.keys)
    has_coin = (stratum != axes.NO_CHANCE) & (stratum != axes.CERTAIN)
    # Without a coin to trust, nothing stands in for a case that was not explored.
    unseen = meaning["censored"] | (has_coin & ~groups.trusted)
    cases = Cases(
        first=first,
        last=last,
        strata=Strata(axes.HEAVY, axes.LIGHT, _shared_weights(parts, stratum, groups)),
        cell=cell,
        count=groups.cases.astype(np.float64),
        accepted=(groups.keys & ACCEPTED_SIDE) != 0,
        stratum=np.where(has_coin & groups.trusted, stratum - 1, NO_COIN),
        light=groups.light / axes.UNIT,
        explored=meaning["explored"].copy(),
        unsure=meaning["unsure"].copy(),
        label=meaning["label"].copy(),
        unknowable=meaning["lost"] | (unseen & (meaning["label"] == UNKNOWN) & ~meaning["pending"]),
    )
    edges = {edge for part in parts for name in part.tables.by_name for edge in name.cuts.policy}
    sums = cases.by_cell(groups.score_sums / axes.UNIT)
    return CohortCases(cases, meaning, sums, tuple(sorted(edges)))


def _groups(part: TablesToRead, name: TableName) -> _Groups:
    by_name = part.tables.by_name
    keys, count = by_name[name]
    cells, stratum = keys >> tables.CELL_SHIFT, _stratum(keys)
    chance = np.select(
        [stratum == axes.NO_CHANCE, stratum == axes.CERTAIN],
        [Chance.NONE, Chance.CERTAIN],
        Chance.COIN,
    )

    def beside(purpose: str) -> Ints:
        """Each sum goes to the first group at or after its key."""
        at, sums = by_name.get(name._replace(purpose=purpose), _NO_TABLE)
        column = np.zeros(len(keys), np.int64)
        column[np.searchsorted(keys, at)] = sums
        return column

    return _Groups(
        *axes.score_points(name.cuts.all, fine=not name.field).spans(cells),
        keys,
        count,
        beside(tables.LIGHT_SHARES),
        beside(tables.SCORES),
        meanings(part.declared)[chance, keys & ((1 << tables.KIND_BITS) - 1)],
        np.full(len(keys), part.trusted),
    )


def _stratum(keys: Ints) -> Ints:
    return keys >> tables.STRATUM_SHIFT & axes.CERTAIN


def _disjoint(first: Floats, last: Floats) -> tuple[Floats, Floats, Ints]:
    """Cells that were cut at different scores overlap, and then count as one."""
    if not len(first):
        return first, last, np.empty(0, np.int64)
    order = np.argsort(first, kind="stable")
    reach = np.maximum.accumulate(last[order])
    begins = np.concatenate([[True], first[order][1:] > reach[:-1]])
    cell = np.empty(len(first), np.int64)
    cell[order] = np.cumsum(begins) - 1
    return first[order][begins], reach[np.roll(begins, -1)], cell


def _shared_weights(parts: Sequence[TablesToRead], stratum: Ints, groups: _Groups) -> Floats:
    """Shares are all equal exactly when n·Σs² = (Σs)², which whole numbers can tell."""
    squares: dict[int, int] = defaultdict(int)
    for part in parts:
        for name in part.tables.names(tables.SQUARED_SHARES):
            keys, sums = part.tables.by_name[name]
            for key, at, bits in zip(
                keys.tolist(), _stratum(keys).tolist(), sums.tolist(), strict=True
            ):
                squares[at] += bits << tables.LOW_BITS * (key & 1)
    shared: Floats = axes.HEAVY.copy()
    for at, square in squares.items():
        n, total = (int(each[stratum == at].sum()) for each in (groups.cases, groups.light))
        share = total / n / axes.UNIT if n * square == total**2 else np.nan
        shared[at - 1] -= share * (axes.HEAVY[at - 1] - axes.LIGHT[at - 1])
    return shared
