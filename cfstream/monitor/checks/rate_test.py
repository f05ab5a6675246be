"""Counts of successes, as the checks test them."""

import math
from dataclasses import dataclass

import numpy as np

from cfstream.arrays import Bools, Floats
from cfstream.bounds.certified import rate_limits, rate_log_evalue
from cfstream.monitor.counting.time_blocks import MOST_BLOCKS, MOST_LEVELS


@dataclass(frozen=True, slots=True)
class RateTest:
    """Between `least` and `most` successes in `n` trials, for each of some groups of cases."""

    least: Floats
    most: Floats
    n: Floats

    @classmethod
    def of(cls, totals: Floats, among: Bools, sure: Bools, unsure: Bools) -> "RateTest":
        """`totals` has a row for each group, or is one group; the masks choose its columns."""
        totals = np.atleast_2d(totals)
        least = totals @ (among & sure)
        return cls(least, least + totals @ (among & unsure), totals @ among)

    def limits(self, delta: float) -> tuple[float, float]:
        """The last group's confidence sequence."""
        low, high = rate_limits([self.least[-1], self.most[-1]], self.n[-1], delta)
        return float(low[0]), float(high[1])

    def contradiction(
        self, low: Floats | float, high: Floats | float, delta: float
    ) -> float | None:
        """The observed rate that lies most surely outside [low, high], if any does."""
        low, high = np.maximum(low, 0.0), np.minimum(high, 1.0)
        too_many = self.least > self.n * high
        outside = too_many | (self.most < self.n * low)
        if not outside.any():
            return None
        k = np.where(too_many, self.least, self.most)[outside]
        n = (self.n * outside)[outside]
        evidence = rate_log_evalue(k, n, np.where(too_many, high, low)[outside])
        worst = int(evidence.argmax())
        return float(k[worst] / n[worst]) if evidence[worst] >= -math.log(delta) else None


def in_any_block(delta: float) -> float:
    """One block's share. No level is ever tested once it has more than MOST_BLOCKS."""
    return delta / (MOST_BLOCKS * MOST_LEVELS)
