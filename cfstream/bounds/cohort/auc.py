"""The chance that a case with label 1 outranks one with label 0, with ties at half.

AUC − ½ = U / D(G), where G counts label 1, D(G) = G(1 − G/N) and U sums the ranks of label 1,
scaled to (−½, ½). The sampled cases' part of U and the others' part each lie above some lines in
their part of G, and the limit is the least ratio over boxes that cover the two parts.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import partial
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from cfstream.arrays import Bools, Floats
from cfstream.bounds.cohort import betting, estimates
from cfstream.bounds.cohort.cases import UNKNOWN, Cases, Method
from cfstream.bounds.cohort.figure import Figure
from cfstream.bounds.cohort.prefixes import Prefixes
from cfstream.bounds.cohort.totals import ROUNDING, sampled_limits

COUNT_SHARE = 0.12
"""The part of δ that limits the sampled cases' count of label 1."""
_SLAB_STEP = 0.35
_SLOPE_STEP = 0.025
_SLOPES = np.arange(-20, 21, dtype=np.float64) * _SLOPE_STEP
_PIECES = 16


@dataclass(frozen=True, slots=True)
class _Cells:
    """Counts for each score cell. `ones` and `unknown` leave the sampled cases out."""

    cases: Floats
    ones: Floats
    unknown: Floats
    sampled: Floats
    is_gap: Bools

    @classmethod
    def of(cls, cases: Cases, sampled: Bools) -> "_Cells":
        others = cases.count * ~sampled
        ones, unknown = (cases.by_cell(others * (cases.label == y)) for y in (1, UNKNOWN))
        everyone, by_coin = cases.by_cell(cases.count), cases.by_cell(cases.count * sampled)
        return cls(everyone, ones, unknown, by_coin, cases.is_gap)

    def reversed(self) -> "_Cells":
        return _Cells(*(getattr(self, field.name)[::-1] for field in fields(self)))


@dataclass(frozen=True, slots=True)
class _Lines:
    """For a count g of sampled ones from `least` to `most`, their ranks sum to intercept + slope·g
    or more. Where `tied`, a line holds only if its slope is the one nearest (AUC − ½)·D′(G).
    """

    least: float
    most: float
    intercept: Floats
    slope: Floats
    tied: bool = False


_Piece: TypeAlias = tuple[float, Callable[[Floats], _Lines]]
"""A guess at the sampled cases' rate of label 1, and their lines given each cell's rank."""


def auc(cases: Cases, method: Method, sampled: Prefixes) -> Figure | None:
    """`sampled` serves unless the cohort has ended. None if the cases cannot have both labels."""
    if (limits := _logical(_Cells.of(cases, np.zeros_like(cases.sampled)))) is None:
        return None
    if (cases.sampled & (cases.label == UNKNOWN)).any():
        cells = _Cells.of(cases, cases.sampled)
        if method.ended:
            few = replace(method, delta=method.delta * COUNT_SHARE)
            count = sampled_limits(cases, cases.sampled, cases.label, few)
            miss = method.delta * (1 - COUNT_SHARE) / 2
            pieces = _by_bets(cases, count, miss), _by_bets(cases.reversed(), count, miss)
        else:
            pieces = _by_prefixes(sampled), _by_prefixes(sampled.reversed())
        lower = max(limits[0], _least(cells, pieces[0]))
        upper = min(limits[1], 1 - _least(cells.reversed(), pieces[1]))
        limits = (lower, upper) if lower <= upper else limits

    floor = 0.0
    if cases.unknowable.any():
        none = np.zeros(len(cases.first))
        left = _logical(_Cells(*estimates.filled(cases), none, none > 0))
        floor = 0.0 if left is None else (left[1] - left[0]) / 2
    return Figure.within(*limits, auc_estimate(cases), floor, _auc(*estimates.labelled(cases)))


def auc_estimate(cases: Cases) -> float | None:
    return _auc(*estimates.weighted(cases))


def _auc(zeros: Floats, ones: Floats) -> float | None:
    if not (zeros.any() and ones.any()):
        return None
    return float((ones * (np.cumsum(zeros) - zeros / 2)).sum() / (ones.sum() * zeros.sum()))


def _logical(cells: _Cells) -> tuple[float, float] | None:
    none = _Lines(0.0, 0.0, np.zeros(1), np.zeros(1))
    lower, other = (_least(c, iter([(0.0, lambda _: none)])) for c in (cells, cells.reversed()))
    if lower == np.inf:
        return None
    # An exact figure is reached by two sums, which may differ in their last bits.
    return (lower, 1 - other) if 1 - other - lower > 1e-12 else (lower, lower)


def _least(cells: _Cells, pieces: Iterator[_Piece]) -> float:
    """The least AUC that any piece allows, or +∞ if none allows both labels."""
    size, least = float(cells.cases.sum()), np.inf
    for rate, lines_for in pieces:
        ranks, offset = _ranks(cells, rate)
        lines = lines_for(ranks)
        least = min(least, _least_ratio(size, lines, *_other_lines(cells, ranks, offset)))
    return float(least if least == np.inf else np.clip(0.5 + least, 0.0, 1.0))


def _ranks(cells: _Cells, rate: float) -> tuple[Floats, float]:
    """A rank for each cell and an offset, whose sum over label 1 is at most U.

    A gap with g ones among n cases hides g(n − g) pairs, which is at most a line in g that is exact
    at any chosen k and k + 1. For a cell with sampled cases, k does not depend on any label.
    """
    n, size = cells.cases, cells.cases.sum()
    known = n - cells.unknown - cells.sampled
    usual = cells.ones.sum() / max(known.sum(), 1)
    likely = cells.ones + cells.unknown * (cells.ones + usual) / (known + 1)
    k = np.floor(np.where(cells.sampled > 0, rate * n, likely)).clip(0, np.maximum(n - 1, 0))
    middle = np.cumsum(n) - (n + size) / 2
    ranks = (middle - cells.is_gap * (n - 2 * k - 1) / 2) / size
    return ranks, -float((cells.is_gap * k * (k + 1)).sum() / (2 * size))


def _other_lines(cells: _Cells, ranks: Floats, offset: float) -> tuple[Floats, Floats, Floats]:
    """Edges for the unsampled cases' count of ones, and a line under their part of U in each."""
    ones, known = cells.ones.sum(), offset + (cells.ones * ranks).sum()
    free = np.flatnonzero(cells.unknown)
    if not len(free):
        return np.array([ones, ones]), np.array([known]), np.zeros(1)
    # The lowest ranks take the unknown ones first, so the sum is convex and tangents lie under it.
    counts = np.cumsum(cells.unknown[free])
    sums = np.cumsum(cells.unknown[free] * ranks[free])
    edges = counts[-1] * (1 - np.cos(np.linspace(0, np.pi, _PIECES + 1))) / 2
    at = np.searchsorted(counts, (edges[:-1] + edges[1:]) / 2)
    slope = ranks[free][at]
    return ones + edges, known + sums[at] - slope * (ones + counts[at]), slope


def _least_ratio(size: float, lines: _Lines, edges: Floats, base: Floats, slope: Floats) -> float:
    """Over each box and line. The axes are a corner, a piece of the other cases, and a line."""
    low, high = (
        np.maximum(edges[:-1] + lines.least, 1),
        np.minimum(edges[1:] + lines.most, size - 1),
    )
    kept = low <= high
    if not kept.any():
        return np.inf
    start, stop, low, high, base, slope = (
        each[kept, None] for each in (edges[:-1], edges[1:], low, high, base, slope)
    )
    ones = np.clip([low, start + lines.most, stop + lines.least, high], low, high)
    splits = np.maximum(lines.least, ones - stop), np.minimum(lines.most, ones - start)
    sums = np.minimum(*(lines.slope * part + slope * (ones - part) for part in splits))
    sums += lines.intercept + base
    # D is concave, so it lies between its chord and a tangent, and both make the ratio monotone.
    middle = (low + high) / 2
    tangent = ones - middle * (2 * ones - middle) / size
    chord = ones - (ones * (low + high) - low * high) / size
    least = np.minimum(sums / tangent, sums / chord).min(axis=0)
    if not lines.tied:
        return float(least.min())
    lowest, highest = _tied_range(lines.slope, 1 - 2 * high / size, 1 - 2 * low / size)
    least = np.maximum(least, lowest)
    return float(least[least <= highest + ROUNDING].min(initial=np.inf))


def _tied_range(slopes: Floats, least: Floats, most: Floats) -> tuple[Floats, Floats]:
    """Limits on AUC − ½ where its product with D′, which lies in [least, most], is near a slope."""
    reach = _SLOPE_STEP / 2 + ROUNDING
    signed = least * most > 0
    ends = np.where(signed, np.array([least, least, most, most]), 1.0)
    ratios = (slopes + np.array([-reach, reach, -reach, reach])[:, None, None]) / ends
    reachable = np.abs(slopes) - reach <= np.maximum(-least, most) / 2
    lowest = np.where(signed, ratios.min(axis=0), np.where(reachable, -0.5, np.inf))
    highest = np.where(signed, ratios.max(axis=0), 0.5)
    return np.maximum(lowest, -0.5), np.minimum(highest, 0.5)


def _by_bets(cases: Cases, count: tuple[float, float], miss: float) -> Iterator[_Piece]:
    """One bet for each slab of the count and each slope. The truth picks one: δ is not shared."""
    groups = np.flatnonzero(cases.sampled)
    size = float(cases.count[groups].sum())
    at_knots = betting.BettingSample.knots_for(cases, groups)

    def lines(centre: float, least: float, most: float, ranks: Floats) -> _Lines:
        sample = at_knots(ranks[cases.cell[groups]])
        centres = np.full(len(_SLOPES), centre)
        limits = betting.tuned_limit(sample, sample.each - _SLOPES[:, None], centres, miss)
        return _Lines(least, most, limits, _SLOPES, tied=True)

    for centre, least, most in count_slabs(size, count):
        yield centre, partial(lines, centre, least, most)


def count_slabs(size: float, count: tuple[float, float]) -> Iterator[tuple[float, float, float]]:
    """The centre and the ends of each slab of the sampled ones that their limits allow."""
    edges, centres = betting.slabs(size, _SLAB_STEP)
    starts = np.maximum(np.ceil(edges[:-1] * size - ROUNDING), count[0])
    stops = np.minimum(np.floor(edges[1:] * size + ROUNDING), count[1])
    for centre, least, most in zip(centres, starts, stops, strict=True):
        if least <= most:
            yield centre, least, most


def least_ranks(cases: Cases, rate: float) -> tuple[Floats, float]:
    """A rank for each group and an offset, whose sum over label 1 is at most U."""
    ranks, offset = _ranks(_Cells.of(cases, cases.sampled), rate)
    return ranks[cases.cell], offset


def _by_prefixes(sampled: Prefixes) -> Iterator[_Piece]:
    """Ranks rise, so their sum is a sum of the counts above each boundary."""

    def lines(least: float, most: float, ranks: Floats) -> _Lines:
        rises, above, below = np.diff(ranks), sampled.least_above[1:-1], sampled.most_below[1:-1]
        by_rest = (least + most) / 2 - below > above
        intercept = (rises * np.where(by_rest, -below, above)).sum()
        return _Lines(least, most, np.array([intercept]), np.array([ranks[0] + rises @ by_rest]))

    least = (sampled.least_below + sampled.least_above).max()
    most = (sampled.most_below + sampled.most_above).min()
    if least > most:
        return
    for start, stop in pairwise(np.linspace(least, most, _PIECES // 2 + 1)):
        rate = (start + stop) / 2 / sampled.cases[-1]
        yield rate, partial(lines, start, stop)
