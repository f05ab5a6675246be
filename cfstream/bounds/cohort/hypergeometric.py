"""The exact limit on a count where every case had the same chance of being drawn."""

import math
from functools import lru_cache

import numpy as np

# The tail is summed this many standard deviations out, and what remains is bounded.
_REACH = 8


@lru_cache(maxsize=4096)
def least_count(cases: int, drawn: int, found: int, miss: float) -> int:
    """The fewest ones among `cases` that give `found` or more in `drawn` with chance over `miss`.

    >>> least_count(100, 20, 5, 0.025)
    10
    """
    if found == 0:
        return 0
    # From `high` on the mean is at least `found`, and so the chance is no less than a half.
    low, high = found, min(-(-found * cases // drawn), cases - drawn + found)
    while low < high:
        middle = (low + high) // 2
        if _tail(cases, middle, drawn, found) > miss:
            high = middle
        else:
            low = middle + 1
    return low


def _tail(cases: int, ones: int, drawn: int, found: int) -> float:
    """The chance of `found` or more, from above. The mean must be less than `found`."""
    first = _log_choose(ones, found) + _log_choose(cases - ones, drawn - found)
    spread = math.sqrt(min(found, drawn - found + 1))
    k = np.arange(found, min(ones, drawn, found + int(_REACH * spread) + 10) + 1, dtype=np.float64)
    ratios = (ones - k) * (drawn - k) / ((k + 1) * (cases - ones - drawn + k + 1))
    later = np.cumprod(ratios)
    # The ratios fall, so the terms left out are under a geometric series.
    total = 1 + later[:-1].sum() + later[-1] / (1 - ratios[-1])
    return float(total * math.exp(first - _log_choose(cases, drawn)))


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
