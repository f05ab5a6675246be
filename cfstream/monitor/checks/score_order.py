"""Whether events come sorted by score. The start of such a file is no fair sample, and fails."""

import math
from typing import Final, TypeAlias

import numpy as np

from cfstream.arrays import Floats

ScoreRange: TypeAlias = tuple[float, float]
NO_SCORES: Final[ScoreRange] = math.inf, -math.inf
UNSORTED: Final[ScoreRange] = -math.inf, math.inf


def extended(so_far: ScoreRange, scores: Floats, *, one_by_one: bool) -> ScoreRange:
    """UNSORTED, unless each of these scores, or else all together, lie beyond the earlier ones."""
    if so_far == UNSORTED or not len(scores := scores[~np.isnan(scores)]):
        return so_far
    lows, highs = (scores, scores) if one_by_one else (scores.min(), scores.max())
    least = np.minimum.accumulate(np.r_[so_far[0], lows])
    most = np.maximum.accumulate(np.r_[so_far[1], highs])
    is_sorted = ((lows >= most[:-1]) | (highs <= least[:-1])).all()
    return (float(least[-1]), float(most[-1])) if is_sorted else UNSORTED
