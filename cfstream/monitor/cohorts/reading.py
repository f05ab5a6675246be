"""Tables back into groups of cases, with the user's declarations applied."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cfstream.arrays import Bools, Floats, Ints
from cfstream.bounds.cohort.cases import NO_COIN, UNKNOWN, Cases, Strata
from cfstream.monitor.counting.cohorts import amounts, axes, tables
from cfstream.monitor.counting.cohorts.kinds import (
    ACCEPTED_SIDE,
    MEANING,
    Chance,
    Declared,
    meanings,
)
from cfstream.monitor.counting.cohorts.tables import Table, TableName, Tables

_NO_TABLE: Table = np.empty(0, np.int64), np.empty(0, np.int64)
_CHANCE = np.full(axes.CERTAIN + 1, Chance.COIN, np.int64)
"""By stratum."""
_CHANCE[[axes.NO_CHANCE, axes.CERTAIN]] = Chance.NONE, Chance.CERTAIN


class TablesToRead(NamedTuple):
    """The tables of a whole cohort or of one segment, and how to read them."""

    tables: Tables
    declared: Declared
    trusted: bool = True
    """If not, its coins are ignored."""
    failed_segments: frozenset[tuple[str, int]] = frozenset()
    """The field and code of those whose coins are ignored although the whole's are not."""
    chosen_by_coin: frozenset[tuple[str, bool]] = frozenset()
    """A family and a side of the threshold, where the coin decided which cases the family has."""
    segment_amounts_by_coin: frozenset[tuple[str, int, bool]] = frozenset()
    """The field, code and side where it did so for the amounts of one segment."""

    def whole(self) -> "TablesToRead":
        return self._replace(tables=self.tables.whole())

    def segment(self, field: str, code: int | None, *, trusted: bool) -> "TablesToRead":
        trusted = trusted and self.trusted and (field, code) not in self.failed_segments
        own = self.tables.segment(field, code)
        sides = (s for s in (True, False) if (field, code, s) in self.segment_amounts_by_coin)
        chosen = self.chosen_by_coin | {(tables.AMOUNTS, side) for side in sides}
        return TablesToRead(own, self.declared, trusted, chosen_by_coin=chosen)


class ScoreCounts(NamedTuple):
    """Cases by score cell."""

    first: Floats
    last: Floats
    cases: Floats

    def parted_at(self, edges: Floats) -> Bools:
        """Whether every cell lies on one side of each edge."""
        parted: Bools = self.first.searchsorted(edges) == self.last.searchsorted(edges)
        return parted

    def between(self, edges: Floats) -> Floats:
        bands = np.searchsorted(edges, self.first, "right")
        return np.bincount(bands, self.cases, len(edges) + 1).astype(np.float64)


@dataclass(frozen=True)
class CohortCases:
    cases: Cases
    meaning: NDArray[np.void]
    """Each group's, as kinds.py has it."""
    score_sums: Floats
    """By cell."""
    policy_edges: tuple[float, ...]
    doublings: Floats
    """In a family of amounts, where each group's doubling starts."""
    by_champion: Cases | None = None
    """In the challenger's family, whose cells are the challenger's: the same groups by score."""

    @cached_property
    def labelled(self) -> Floats:
        """By cell."""
        return self.cases.by_cell(self.cases.count * ~self.cases.unlabelled)

    @cached_property
    def scores(self) -> ScoreCounts:
        return ScoreCounts(self.cases.first, self.cases.last, self.cases.by_cell(self.cases.count))


class _Groups(NamedTuple):
    first: Floats
    last: Floats
    champion_first: Floats
    champion_last: Floats
    cases: Floats
    light: Floats
    """In whole UNITs, unless the cases have been split by amount."""
    value: Floats
    doubling: Floats
    split_ratio: Floats
    score_sums: Floats
    keys: Ints
    meaning: NDArray[np.void]
    trusted: Bools


_NO_GROUPS = _Groups._make(np.empty(0, kind) for kind in (*["f8"] * 10, "i8", MEANING, np.bool_))
_OF_AMOUNTS = tables.AMOUNTS, tables.CHALLENGER_AMOUNTS


def read(parts: Sequence[TablesToRead], family: str = tables.ALL) -> CohortCases:
    """All the parts' cases together, of those that the family holds."""
    found = [
        _groups(part, name) for part in parts for name in part.tables.names(tables.CASES, family)
    ]
    groups = found[0] if found else _NO_GROUPS
    if len(found) > 1:
        groups = _Groups(*map(np.concatenate, zip(*found, strict=True)))
    first, last, cell = _disjoint(groups.first, groups.last)
    meaning, stratum = groups.meaning, _stratum(groups.keys)
    has_coin = (stratum != axes.NO_CHANCE) & (stratum != axes.CERTAIN)
    # Without a coin to trust, nothing stands in for a case that was not explored.
    unseen = meaning["censored"] | (has_coin & ~groups.trusted)
    cases = Cases(
        first=first,
        last=last,
        strata=Strata(axes.HEAVY, axes.LIGHT, _shared_weights(parts)),
        cell=cell,
        count=groups.cases,
        accepted=(groups.keys & ACCEPTED_SIDE) != 0,
        stratum=np.where(has_coin & groups.trusted, stratum - 1, NO_COIN),
        light=groups.light / axes.UNIT,
        explored=meaning["explored"].copy(),
        unsure=meaning["unsure"].copy(),
        label=meaning["label"].copy(),
        unknowable=meaning["lost"] | (unseen & (meaning["label"] == UNKNOWN) & ~meaning["pending"]),
        value=groups.value if family in _OF_AMOUNTS else None,
        split_ratio=float(groups.split_ratio.max(initial=1)),
    )
    by_champion = None
    if family == tables.CHALLENGER:
        first, last, cell = _disjoint(groups.champion_first, groups.champion_last)
        by_champion = replace(cases, first=first, last=last, cell=cell)
    edges = {edge for part in parts for name in part.tables.by_name for edge in name.cuts.policy}
    sums = cases.by_cell(groups.score_sums / axes.UNIT)
    return CohortCases(cases, meaning, sums, tuple(sorted(edges)), groups.doubling, by_champion)


def versions_of(parts: Sequence[TablesToRead]) -> Hashable:
    """It changes whenever what is read from them could."""
    return tuple((part.tables.digest, *part[1:]) for part in parts)


def sides_chosen_by_coin(parts: Sequence[TablesToRead], family: str) -> set[bool]:
    return {side for part in parts for name, side in part.chosen_by_coin if name == family}


def sum_of(parts: Sequence[TablesToRead], purpose: str, family: str = tables.ALL) -> int:
    """Over all keys."""
    found = (p.tables.by_name[name] for p in parts for name in p.tables.names(purpose, family))
    return sum(int(sums.sum()) for _, sums in found)


def has_accepted_coins(kept: Tables) -> bool:
    """As after a review band was bypassed, even one that the settings have since dropped."""
    every = (kept.by_name[name][0] for name in kept.names(tables.CASES) if not name.field)
    return any((_stratum(keys[keys & ACCEPTED_SIDE != 0]) != axes.CERTAIN).any() for keys in every)


def split_keys(keys: Ints) -> tuple[Ints, Ints]:
    """What stands above the cell, and the cell."""
    return np.divmod(keys >> tables.CELL_SHIFT, 1 << tables.SEGMENT_SHIFT - tables.CELL_SHIFT)


def meaning_of(part: TablesToRead, keys: Ints) -> NDArray[np.void]:
    kinds = _CHANCE[_stratum(keys)] << tables.KIND_BITS | keys & ((1 << tables.KIND_BITS) - 1)
    return meanings(part.declared).take(kinds)


def _groups(part: TablesToRead, name: TableName) -> _Groups:
    by_name = part.tables.by_name
    keys, count = by_name[name]
    upper, cells = split_keys(keys)

    def beside(purpose: str) -> Floats:
        """Each sum goes to the first group at or after its key."""
        at, sums = by_name.get(TableName(purpose, *name[1:]), _NO_TABLE)
        column = np.zeros(len(keys))
        column[keys.searchsorted(at)] = sums
        return column

    points = axes.score_points(name.cuts.all, fine=not name.field and name.family == tables.ALL)
    if name.field and name.family == tables.AMOUNTS:
        upper, spans = cells, (np.full(len(keys), -np.inf), np.full(len(keys), np.inf))
    else:
        spans = points.spans(cells)
    champion = points.spans(upper) if name.family == tables.CHALLENGER else spans
    groups = _Groups(
        spans[0],
        spans[1],
        champion[0],
        champion[1],
        count.astype(np.float64),
        beside(tables.LIGHT_SHARES),
        np.ones(len(keys)),
        np.ones(len(keys)),
        np.ones(len(keys)),
        beside(tables.SCORES),
        keys,
        meaning_of(part, keys),
        np.full(len(keys), part.trusted),
    )
    if name.family not in _OF_AMOUNTS:
        return groups
    # Each case is split between the two ends of its amount's range, which keeps every total.
    (start, width), (low, high) = amounts.limits_of(upper), map(beside, tables.EXCESS)
    above = (low + high * 2.0**tables.LOW_BITS) / width
    cases, light_above = np.concatenate([groups.cases - above, above]), beside(tables.LIGHT_EXCESS)
    light = np.concatenate([groups.light - light_above, light_above])
    kept = (cases > 0).nonzero()[0]
    is_above, of = np.divmod(kept, len(keys))
    return _Groups._make(column.take(of) for column in groups)._replace(
        cases=cases[kept],
        light=light[kept].clip(0, cases[kept] * axes.UNIT),
        value=(start[of] + width[of] * is_above) / tables.MILLIONTHS,
        doubling=amounts.limits_of(amounts.doublings_of(upper[of]))[0] / tables.MILLIONTHS,
        split_ratio=amounts.greatest_ratios(upper[of]),
    )


def _stratum(keys: Ints) -> Ints:
    return keys >> tables.STRATUM_SHIFT & axes.CERTAIN


def _disjoint(first: Floats, last: Floats) -> tuple[Floats, Floats, Ints]:
    """Cells that were cut at different scores overlap, and then count as one."""
    if not len(first):
        return first, last, np.empty(0, np.int64)
    order = first.argsort(kind="stable")
    first, reach = first[order], np.maximum.accumulate(last[order])
    parts = np.ones(len(first) + 1, np.bool_)
    parts[1:-1] = first[1:] > reach[:-1]
    begins, ends = parts[:-1], parts[1:]
    cell = np.empty(len(first), np.int64)
    cell[order] = begins.cumsum() - 1
    return first[begins], reach[ends], cell


def _shared_weights(parts: Sequence[TablesToRead]) -> Floats:
    """Shares are all equal exactly when n·Σs² = (Σs)², which whole numbers can tell."""

    def by_stratum(purpose: str, kind: int | None = None) -> list[int]:
        totals = np.zeros(axes.CERTAIN + 1, np.int64)
        for part in parts:
            for keys, sums in map(part.tables.by_name.__getitem__, part.tables.names(purpose)):
                np.add.at(
                    totals, _stratum(keys), sums if kind is None else sums * (keys & 1 == kind)
                )
        found: list[int] = totals[1 : len(axes.HEAVY) + 1].tolist()
        return found

    if not any(part.tables.names(tables.LIGHT_SHARES) for part in parts):
        return np.array(axes.HEAVY, np.float64)
    columns = [by_stratum(tables.CASES), by_stratum(tables.LIGHT_SHARES)]
    columns += [by_stratum(tables.SQUARED_SHARES, kind) for kind in (0, 1)]
    shares = [
        total / max(n, 1) if n * (low + (high << tables.LOW_BITS)) == total**2 else np.nan
        for n, total, low, high in zip(*columns, strict=True)
    ]
    shared: Floats = axes.HEAVY - np.array(shares) / axes.UNIT * (axes.HEAVY - axes.LIGHT)
    return shared
