"""The chance that a case with label 1 outranks one with label 0, with ties at half.

AUC − ½ = U / D(G), where G counts label 1, D(G) = G(1 − G/N) and U sums the ranks of label 1,
scaled to (−½, ½). The sampled cases' part of U and the others' part each lie above some lines in
their part of G, and the limit is the least ratio over boxes that cover the two parts.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cfstream.arrays import Bools, Floats, Ints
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
_PIECE_EDGES = 1 - np.cos(np.linspace(0, np.pi, _PIECES + 1))
_NONE_SAMPLED = np.zeros((1, 3))
_GROUPS_AT_ONCE = 1500
"""Slabs are bet on together to save calls, but only while their arrays stay small."""


class _Cells(NamedTuple):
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
        return _Cells._make(each[::-1] for each in self)


class _Boxes(NamedTuple):
    """Each is a slab of the sampled cases' count of ones, by a piece of the other cases' count."""

    slab: Ints
    least: Floats
    most: Floats
    """The ends of the slab."""
    start: Floats
    stop: Floats
    """The ends of the piece, in which the others' part of U is base + slope·count or more."""
    base: Floats
    slope: Floats
    low: Floats
    high: Floats
    """Limits on G."""

    def ratios(self, size: float, intercept: Floats | float, line: Floats | float) -> Floats:
        """The least U / D in each, if g sampled ones' ranks sum to intercept + line·g or more."""
        _, least, most, start, stop, base, slope, low, high = self
        corners = np.array([low, start + most, stop + least, high])
        ones = np.minimum(np.maximum(corners, low), high)
        splits = np.maximum(least, ones - stop), np.minimum(most, ones - start)
        sums = np.minimum(*(line * part + slope * (ones - part) for part in splits))
        sums += intercept + base
        # D is concave, so it lies between its chord and a tangent. Both make the ratio monotone.
        middle = (low + high) / 2
        tangent = ones - middle * (2 * ones - middle) / size
        chord = ones - (ones * (low + high) - low * high) / size
        ratios: Floats = np.minimum(sums / tangent, sums / chord).min(axis=0)
        return ratios


def auc(cases: Cases, method: Method, sampled: Prefixes) -> Figure | None:
    """`sampled` serves unless the cohort has ended. None if the cases cannot have both labels."""
    if (limits := _logical(_Cells.of(cases, np.zeros_like(cases.sampled)))) is None:
        return None
    if (cases.sampled & cases.unlabelled).any():
        cells = _Cells.of(cases, cases.sampled)
        if method.ended:
            few = replace(method, delta=method.delta * COUNT_SHARE)
            count = sampled_limits(cases, cases.sampled, 1, few)
            miss = method.delta * (1 - COUNT_SHARE) / 2
            slabs = count_slabs(float(cases.count[cases.sampled].sum()), count)
            sides = (cells, cases.cell), (cells.reversed(), len(cases.first) - 1 - cases.cell)
            least = [_by_bets(cases, *side, slabs, miss) for side in sides]
        else:
            least = [_by_prefixes(cells, sampled)]
            least.append(_by_prefixes(cells.reversed(), sampled.reversed()))
        lower, upper = max(limits[0], least[0]), min(limits[1], 1 - least[1])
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
    lower, other = (
        _least(_boxes(side, _NONE_SAMPLED)[0].ratios(float(side.cases.sum()), 0.0, 0.0))
        for side in (cells, cells.reversed())
    )
    if lower == np.inf:
        return None
    # An exact figure is reached by two sums, which may differ in their last bits.
    return (lower, 1 - other) if 1 - other - lower > 1e-12 else (lower, lower)


def _least(ratios: Floats) -> float:
    """The least AUC that any box allows, or +∞ if none allows both labels."""
    least = float(ratios.min(initial=np.inf))
    return least if least == np.inf else min(max(0.5 + least, 0.0), 1.0)


def _boxes(cells: _Cells, slabs: Floats) -> tuple[_Boxes, Floats]:
    """Those that allow both labels, and each slab's ranks. `slabs` is as `count_slabs` gives."""
    rates, least, most = slabs.T
    ranks, offsets = _ranks(cells, rates)
    edges, base, slope = _other_lines(cells, ranks, offsets)
    low = np.maximum(edges[:-1] + least[:, None], 1)
    high = np.minimum(edges[1:] + most[:, None], cells.cases.sum() - 1)
    kept = slab, piece = (low <= high).nonzero()
    ends = least[slab], most[slab], edges[piece], edges[piece + 1]
    return _Boxes(slab, *ends, base[kept], slope[kept], low[kept], high[kept]), ranks


def _ranks(cells: _Cells, rates: Floats) -> tuple[Floats, Floats]:
    """For each guess at the sampled cases' rate of label 1, a rank for each cell and an offset,
    whose sum over label 1 is at most U.

    A gap with g ones among n cases hides g(n − g) pairs, which is at most a line in g that is exact
    at any chosen k and k + 1. For a cell with sampled cases, k does not depend on any label.
    """
    n, size = cells.cases, cells.cases.sum()
    known = n - cells.unknown - cells.sampled
    usual = cells.ones.sum() / max(known.sum(), 1)
    likely = cells.ones + cells.unknown * (cells.ones + usual) / (known + 1)
    k = np.floor(np.where(cells.sampled > 0, rates[:, None] * n, likely))
    k = np.maximum(np.minimum(k, n - 1), 0)
    middle = n.cumsum() - (n + size) / 2
    ranks = (middle - cells.is_gap * (n - 2 * k - 1) / 2) / size
    return ranks, -((cells.is_gap * k * (k + 1)).sum(axis=1) / (2 * size))


def _other_lines(cells: _Cells, ranks: Floats, offsets: Floats) -> tuple[Floats, Floats, Floats]:
    """Edges for the unsampled cases' count of ones, and a line under their part of U in each."""
    ones, known = cells.ones.sum(), (offsets + (cells.ones * ranks).sum(axis=1))[:, None]
    free = cells.unknown.nonzero()[0]
    if not len(free):
        return np.array([ones, ones]), known, np.zeros(known.shape)
    # The lowest ranks take the unknown ones first, so the sum is convex and tangents lie under it.
    counts = cells.unknown[free].cumsum()
    sums = (cells.unknown[free] * ranks[:, free]).cumsum(axis=1)
    edges = counts[-1] * _PIECE_EDGES / 2
    at = counts.searchsorted((edges[:-1] + edges[1:]) / 2)
    slope = ranks[:, free[at]]
    return ones + edges, known + sums[:, at] - slope * (ones + counts[at]), slope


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


def _by_bets(cases: Cases, cells: _Cells, cell: Ints, slabs: Floats, miss: float) -> float:
    """One bet for each slab of the count and each slope. The truth picks one: δ is not shared.

    A bet's line holds only if its slope is the one nearest (AUC − ½)·D′(G). In any one box most
    slopes cannot be, and their bets are not worked out.
    """
    (boxes, ranks), size = _boxes(cells, slabs), float(cells.cases.sum())
    least, most = (1 - 2 * ones[:, None] / size for ones in (boxes.high, boxes.low))
    lowest, highest = _tied_range(_SLOPES, least, most)
    tied = box, line = (lowest <= highest + ROUNDING).nonzero()
    if not len(box):
        return np.inf
    boxes = _Boxes._make(each[box] for each in boxes)
    wanted = np.zeros((len(slabs), len(_SLOPES)), np.bool_)
    wanted[boxes.slab, line] = True
    intercepts = np.full(wanted.shape, -np.inf)
    together = max(1, _GROUPS_AT_ONCE // int(cases.sampled.sum()))
    for start in range(0, len(slabs), together):
        some = slice(start, start + together)
        intercepts[some] = _intercepts(cases, ranks[some, cell], slabs[some, 0], wanted[some], miss)
    ratios = boxes.ratios(size, intercepts[boxes.slab, line], _SLOPES[line])
    ratios = np.maximum(ratios, lowest[tied])
    return _least(ratios[ratios <= highest[tied] + ROUNDING])


def _intercepts(cases: Cases, ranks: Floats, centres: Floats, wanted: Bools, miss: float) -> Floats:
    """By slab and slope, where `wanted`: a lower limit on the sampled ones' Σ(rank − slope)."""
    groups, found = cases.sampled.nonzero()[0], np.full(wanted.shape, -np.inf)
    for slabs, alike in betting.BettingSample.at_knots(cases, groups, ranks[:, groups]):
        row, line = wanted[slabs].nonzero()
        if len(row):
            sample, knots = replace(alike, masses=alike.masses[row]), alike.each[row]
            values, greatest = knots - _SLOPES[line, None], np.abs(knots).max(axis=1) + _SLOPES[-1]
            bets = betting.TunedBets.of(
                sample, values, centres[slabs[row]], miss, greatest=greatest
            )
            found[slabs[row], line] = bets.limits(sample)
    return found


def count_slabs(size: float, count: tuple[float, float]) -> Floats:
    """Rows of the centre and the ends of each slab of the sampled ones that their limits allow."""
    edges, centres = betting.slabs(size, _SLAB_STEP)
    starts = np.maximum(np.ceil(edges[:-1] * size - ROUNDING), count[0])
    stops = np.minimum(np.floor(edges[1:] * size + ROUNDING), count[1])
    slabs: Floats = np.array([centres, starts, stops]).T[starts <= stops]
    return slabs


def least_ranks(cases: Cases, rate: float) -> tuple[Floats, float]:
    """A rank for each group and an offset, whose sum over label 1 is at most U."""
    (ranks,), (offset,) = _ranks(_Cells.of(cases, cases.sampled), np.array([rate]))
    return ranks[cases.cell], float(offset)


def _by_prefixes(cells: _Cells, sampled: Prefixes) -> float:
    """Ranks rise, so their sum is a sum of the counts above each boundary."""
    least = (sampled.least_below + sampled.least_above).max()
    most = (sampled.most_below + sampled.most_above).min()
    if least > most:
        return np.inf
    ends = np.linspace(least, most, _PIECES // 2 + 1)
    middle = (ends[:-1] + ends[1:]) / 2
    boxes, ranks = _boxes(cells, np.array([middle / sampled.cases[-1], ends[:-1], ends[1:]]).T)
    rises, above, below = np.diff(ranks), sampled.least_above[1:-1], sampled.most_below[1:-1]
    by_rest = middle[:, None] - below > above
    intercepts = (rises * np.where(by_rest, -below, above)).sum(axis=1)
    slopes = ranks[:, 0] + np.array([*map(np.matmul, rises, by_rest)])
    size = float(cells.cases.sum())
    return _least(boxes.ratios(size, intercepts[boxes.slab], slopes[boxes.slab]))
