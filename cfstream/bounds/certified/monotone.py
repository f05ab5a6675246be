"""The error rate's upper limit without a baseline, if P(Y=1 | score) never falls with the score.

No censored case is then likelier to be good than the labelled cases just above the edge.
"""

import math
from functools import reduce
from operator import add

import numpy as np

from cfstream.arrays import Floats
from cfstream.bounds.certified.budget import STREAM_ONLY
from cfstream.bounds.certified.mean import STAKES, mean_limit
from cfstream.bounds.certified.pooling import by_cuts, pool_in_force
from cfstream.bounds.certified.region_counts import ERROR, RegionLabelCounts
from cfstream.bounds.evidence import Evidence, Guarantee, Period

_SLICES_SHARE = 0.8


def upper_if_monotone(evidence: Evidence, guarantee: Guarantee) -> float:
    """It ever fails with chance at most δ/2."""
    pool = pool_in_force(evidence.periods, by_cuts, STREAM_ONLY)
    if pool.edge == -math.inf:
        return 1.0
    delta, drift = pool.share * guarantee.delta / 2, guarantee.drift_tolerance
    good_rate = _least_good_rate(evidence.knots, pool.periods, _SLICES_SHARE * delta)
    tally = RegionLabelCounts.of(evidence, pool.periods)
    upper = tally.upper(ERROR._replace(censored=()), (1 - _SLICES_SHARE) * delta, good_rate)
    return upper + (3 + good_rate) * drift


def _least_good_rate(knots: Floats, periods: list[Period], delta: float) -> float:
    """The least upper limit among slices that start at the edge. Unknown labels count as good."""
    sample = reduce(add, (p.explored if p.explores else p.disclosed for p in periods))
    ends = _slice_ends(periods[0])
    # An end may lie between knots: count the good cases to the next, and the bad to the last.
    goods = (sample.by_label[1].most + sample.unknown.most)[knots.searchsorted(ends)]
    bads = np.append(0, sample.by_label[0].least)[knots.searchsorted(ends, side="right")]
    return min(
        mean_limit(-STAKES, good * np.log1p(-STAKES), good + bad, delta / len(ends))
        for good, bad in zip(goods.tolist(), bads.tolist(), strict=True)
    )


def _slice_ends(policy: Period) -> Floats:
    """They depend on the policy alone, and span every likely scale of score."""
    if policy.explores:
        return np.append(
            policy.edge + (policy.threshold - policy.edge) / 2.0 ** np.arange(1, 5), np.inf
        )
    scale = abs(policy.threshold) or 1.0
    return np.append(policy.threshold + scale * 2.0 ** np.arange(-8, 4), np.inf)
