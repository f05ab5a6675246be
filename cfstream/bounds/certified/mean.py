"""Limits, valid at all times, on the mean of a variable Z ≥ 0 that takes a few known values.

For a fixed λ, Π (1 + λ·Z) / (1 + λ·E Z) is a martingale. By Jensen's inequality the limits also
hold for the average of means that change from case to case.
"""

import math

import numpy as np

from cfstream.arrays import Floats

STAKES = 0.9 * 0.5 ** np.arange(14)
"""The sizes of λ, in units of the greatest that is allowed."""
_WEIGHTS = np.array([7, 10, 15, 18, 16, 11, 8, 5, 3, 2, 2, 1, 1, 1]) / 100
_NEWTON_STEPS = 3


def mean_limit(lam: Floats, log_wealth: Floats, n: float, delta: float) -> float:
    """The limit on one side, which ever fails with chance at most δ.

    `lam` is a multiple of `STAKES`: positive for the lower limit, negative for the upper.
    `log_wealth` is Σ ln(1 + λ·Z) over the n cases, for each λ.
    """
    if n < 1:
        return 0.0 if lam[0] > 0 else 1.0
    excess = log_wealth + np.log(_WEIGHTS * delta)
    alone = np.expm1(excess / n) / lam
    mean = float(alone.max() if lam[0] > 0 else alone.min())
    # The mixture is log-convex in the mean, so Newton's method never passes its root.
    for _ in range(_NEWTON_STEPS):
        if not 0 < mean < 1:
            break
        wealth = np.exp(excess - n * np.log1p(lam * mean))
        total = float(wealth.sum())
        mean += math.log(total) * total / float(wealth @ (n * lam / (1 + lam * mean)))
    return min(max(mean, 0.0), 1.0)
