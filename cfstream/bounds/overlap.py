"""Several intervals for one figure: their common part, or their hull if they have none.

An *overlap* is the common part's width as a share of the narrowest interval's. It is 1 where that
interval lies within the others, and falls to 0 as disagreement narrows the result.
"""

from collections.abc import Iterable
from typing import Final, NamedTuple

CROSSED: Final = -1.0
"""The overlap of intervals that have nothing in common."""
ROUNDING: Final = 1e-12


class Reconciled(NamedTuple):
    lower: float
    upper: float
    overlap: float


def reconcile(intervals: Iterable[tuple[float, float]], hull: bool = False) -> Reconciled:
    """For a figure in [0, 1]. The hull, which `hull` forces, holds if any one interval does.

    >>> reconcile([(0.25, 0.5), (0.375, 0.75)])
    Reconciled(lower=0.375, upper=0.5, overlap=0.5)
    >>> reconcile([(0.25, 0.5), (0.625, 0.75)])
    Reconciled(lower=0.25, upper=0.75, overlap=-1.0)
    """
    clipped = [(_clip(lower), _clip(upper)) for lower, upper in intervals]
    lowers, uppers = zip(*clipped, strict=True)
    lower, upper = max(lowers), min(uppers)
    narrowest = min(high - low for low, high in clipped)
    if narrowest < -ROUNDING:
        # Its own ends cross, and the hull of two one-sided limits is everything.
        return Reconciled(0.0, 1.0, CROSSED)
    if hull or lower > upper + ROUNDING:
        return Reconciled(min(lowers), max(uppers), CROSSED)
    lower = min(lower, upper)
    return Reconciled(lower, upper, (upper - lower) / narrowest if narrowest > ROUNDING else 1.0)


def _clip(limit: float) -> float:
    return min(max(float(limit), 0.0), 1.0)
