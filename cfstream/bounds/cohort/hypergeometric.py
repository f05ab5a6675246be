"""The exact limit on a count where every case had the same chance of being drawn."""

import math
from functools import lru_cache

import numpy as np

# The tail is summed this many standard deviations out, and what remains is bounded.
_REACH = 8
_SMOOTH_UP_TO = 10**7
"""With more cases, rounding may keep the computed tail from rising at every step."""


@lru_cache(maxsize=1 << 15)
def least_count(cases: int, drawn: int, found: int, miss: float) -> int:
    """The fewest ones among `cases` that give `found` or more in `drawn` with chance over `miss`.

    >>> least_count(100, 20, 5, 0.025)
    10
    """
    if found == 0:
        return 0
    # From `high` on the mean is at least `found`, and so the chance is no less than a half.
    low, high = found, min(-(-found * cases // drawn), cases - drawn + found)
    variance = found * (1 - found / drawn) * (1 - drawn / cases)
    guess = (found - math.sqrt(-1.5 * math.log(miss) * variance)) * cases / drawn
    while low < high:
        middle = (low + high) // 2
        if cases <= _SMOOTH_UP_TO:
            middle = int(min(max(guess, low), high - 1))
        log_first, times_first = _tail(cases, middle, drawn, found)
        if times_first * math.exp(log_first) > miss:
            high = middle
        else:
            low = middle + 1
        # Newton's step on the tail's log. The last one added found / middle of the first term.
        short = math.log(miss / times_first) - log_first
        guess = middle + short * times_first * middle / found
    return low


def _tail(cases: int, ones: int, drawn: int, found: int) -> tuple[float, float]:
    """The log of the chance of `found`, and how many times that is `found` or more, from above.

    The mean must be less than `found`.
    """
    first = _log_choose(ones, found) + _log_choose(cases - ones, drawn - found)
    spread = math.sqrt(min(found, drawn - found + 1))
    k = np.arange(found, min(ones, drawn, found + int(_REACH * spread) + 10) + 1, dtype=np.float64)
    ratios = (ones - k) * (drawn - k) / ((k + 1) * (cases - ones - drawn + k + 1))
    later = ratios.cumprod()
    # The ratios fall, so the terms left out are under a geometric series.
    total = 1 + later[:-1].sum() + later[-1] / (1 - ratios[-1])
    return first - _log_choose(cases, drawn), float(total)


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
