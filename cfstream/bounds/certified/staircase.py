"""With a fixed edge, β's error and the stream's share one δ, and seldom are both large.

Each step pairs a limit on β with a band on S. The further β's limit lies from the baseline's
estimate, the less likely it is to be needed, and the narrower its band may be.
"""

import math

import numpy as np

from cfstream.arrays import Floats
from cfstream.bounds.certified.band import CdfLimits
from cfstream.bounds.certified.binomial import clopper_pearson

_STEPS = 16
_FIRST, _RISE = 1.0, 0.55
_LEVELS = np.exp(-_FIRST - _RISE * np.arange(_STEPS - 1))
"""One-sided p-values at which the steps end. The last step has no end."""
_STARTS = np.concatenate([[1], _LEVELS])
_MEAN_FACTOR = float(np.sum(1 - np.append(_LEVELS, 0) / _STARTS))

RELIEF: Floats = -np.log(_STARTS) - math.log(_MEAN_FACTOR)
"""The log of the factor on δ at each step. As a function of β's p-value, the factor has mean 1."""


def beta_steps(under_edge: float, n: float) -> CdfLimits:
    """Each step's limits on β, as columns."""
    lower, upper = clopper_pearson(under_edge, n, 2 * _LEVELS)
    return CdfLimits(np.append(lower, 0)[:, None], np.append(upper, 1)[:, None])
