"""The cells that scores are counted in.

A set of points splits the floats into cells: each point alone, and each gap between two. The cells
are the fixed grid's, cut again at baseline scores and at a policy's edges, so that counts are exact
at all of those. The fixed grid is part of the state's format: changing it needs a migration.
"""

from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from cfstream.arrays import Floats, Ints

CELL_BITS = 23
MOST_BASELINE_CUTS = 65_536
_COARSE_STRIDE = 64
_LEAST_OCTAVE, _OCTAVES = -14, 28
_WORTH_A_TABLE = 512
_STEPS = 3


@cache
def _fixed_points() -> Floats:
    """Decimals, so that scorecards and rounded probabilities are points and not inside gaps."""

    def decimals(digits: int, decades: range) -> list[Floats]:
        significands = np.arange(10 ** (digits - 1), 10**digits, dtype=np.float64)
        shifts = [decade - digits + 1 for decade in decades]
        return [significands * 10**s if s >= 0 else significands / 10**-s for s in shifts]

    # Confident classifiers crowd against 1 as they do against 0.
    near_one = [(10**places - np.arange(100, 1000)) / 10**places for places in range(5, 16)]
    powers_of_two = np.ldexp(1.0, np.arange(-1022, 1024))
    positive = np.concatenate(
        [*decimals(4, range(-2, 4)), *decimals(3, range(-9, 10)), *near_one, powers_of_two]
    )
    return np.unique(np.concatenate([-positive, [0.0], positive]))


def baseline_cuts(scores: Floats) -> Floats:
    """The distinct scores, or evenly spaced order statistics where there are too many."""
    ordered = np.sort(scores) + 0.0
    distinct = np.unique(ordered)
    if len(distinct) <= MOST_BASELINE_CUTS:
        return distinct
    return np.unique(ordered[:: len(ordered) // MOST_BASELINE_CUTS + 1])


class Grid:
    """One monitor's points. Cells are numbered in order of score."""

    def __init__(self, baseline_cuts: Floats, *, coarse: bool = False) -> None:
        """A monitor without bands needs little but its cuts, and may have hundreds of policies."""
        self.baseline_cuts = baseline_cuts
        fixed = _fixed_points()[:: _COARSE_STRIDE if coarse else 1]
        points = np.union1d(fixed, baseline_cuts) if len(baseline_cuts) else fixed
        self._points = Points(points, bits=10 if coarse else 14)

    def forget_points(self) -> None:
        """Before any case is counted: leave only a policy's cuts, which tell the regions apart."""
        self._points = Points(np.empty(0))

    def cells(self, scores: Floats, cuts: Floats) -> Ints:
        # Both numberings rise with the score, so their sum numbers the cells that they share.
        cells = self._points.cells(scores)
        for cut in cuts.tolist():
            cells += (scores >= cut).view(np.int8) + (scores > cut).view(np.int8)
        return cells

    def spans(self, cells: Ints, cuts: Floats) -> tuple[Floats, Floats]:
        """The least and the greatest float in each cell."""
        at_cuts = self.cells(cuts, cuts)
        among_cuts = np.searchsorted(at_cuts, cells, "left")
        among_cuts += np.searchsorted(at_cuts, cells, "right")
        first, last = self._points.spans(cells - among_cuts)
        first_by_cuts, last_by_cuts = _span(_fenced(cuts), among_cuts)
        return np.maximum(first, first_by_cuts), np.minimum(last, last_by_cuts)


class Points:
    """Sorted points, among which a table on a value's leading `bits` finds it without a search."""

    def __init__(self, points: Floats, bits: int = 10) -> None:
        self._fenced, self._bits = _fenced(points), bits

    def cells(self, values: Floats) -> Ints:
        """Even numbers are gaps, and odd numbers are points."""
        if self._fenced[1] == np.inf:
            return np.zeros(len(values), np.int64)
        if len(values) < _WORTH_A_TABLE:
            above = np.searchsorted(self._fenced, values)
        else:
            above = self._first_above.take(self._buckets(values)).astype(np.int64)
            above += self._fenced.take(above) < values
        nearest = self._fenced.take(above)
        if len(crowded := np.flatnonzero(nearest < values)):
            above[crowded] = further = self._walk(above.take(crowded), values.take(crowded))
            nearest[crowded] = self._fenced.take(further)
        cells: Ints = 2 * above - 2 + (nearest == values)
        return cells

    def spans(self, cells: Ints) -> tuple[Floats, Floats]:
        """The least and the greatest float in each cell."""
        return _span(self._fenced, cells)

    def _walk(self, above: Ints, values: Floats) -> Ints:
        """A bucket seldom holds many points, so a few steps spare most values a search."""
        above += 1
        for _ in range(_STEPS):
            above += self._fenced.take(above) < values
        far = np.flatnonzero(self._fenced.take(above) < values)
        above[far] = np.searchsorted(self._fenced, values.take(far))
        return above

    @cached_property
    def _first_above(self) -> NDArray[np.int32]:
        """For each bucket, the first point that does not lie in a lower one."""
        size, buckets = _OCTAVES << self._bits, self._buckets(self._fenced[1:-1])
        rising = np.where(buckets < size, buckets + size, 2 * size - 1 - buckets)
        points = np.arange(1, len(self._fenced), dtype=np.int32)
        first = points.repeat(np.diff(rising, prepend=-1, append=2 * size - 1))
        return np.concatenate([first[size:], first[size - 1 :: -1]])

    def _buckets(self, values: Floats) -> Ints:
        """They rise with the magnitude, and those of negative values come after the others."""
        size = _OCTAVES << self._bits
        buckets = np.abs(values).view(np.int64)
        buckets >>= 52 - self._bits
        buckets -= (1023 + _LEAST_OCTAVE) << self._bits
        np.clip(buckets, 0, size - 1, out=buckets)
        if (negative := values < 0).any():
            buckets += negative * size
        return buckets


def _fenced(points: Floats) -> Floats:
    return np.concatenate([[-np.inf], points, [np.inf]])


def _span(fenced: Floats, cells: Ints) -> tuple[Floats, Floats]:
    is_point = (cells & 1).astype(np.bool_)
    below, above = fenced[cells >> 1], fenced[(cells >> 1) + 1]
    with np.errstate(over="ignore"):
        first, last = np.nextafter(below, np.inf), np.nextafter(above, -np.inf)
    return np.where(is_point, above, first), np.where(is_point, above, last)
