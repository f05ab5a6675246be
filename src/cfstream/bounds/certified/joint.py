"""What the baseline says about P(X < cut, Y = y) and P(X ≥ cut, Y = y)."""

import numpy as np

from cfstream.bounds.certified.band import one_look_band
from cfstream.bounds.certified.binomial import clopper_pearson
from cfstream.bounds.evidence import BaselineCounts

Limits = tuple[float, float]


def good_below(baseline: BaselineCounts, cut: int, delta: float, fixed: bool) -> Limits:
    """P(X ≤ knot `cut`, Y = 1). Unless the cut is `fixed`, one δ covers every cut."""
    if cut < 0:
        return 0.0, 0.0
    bad, good = baseline.by_label
    n, scale = good[-1] + bad[-1], 1.0
    if baseline.stratified:
        assert baseline.prevalence is not None
        n, scale = good[-1], baseline.prevalence
    k = np.array([good[cut]])
    lower, upper = clopper_pearson(k, n, delta) if fixed else one_look_band(k, n, delta)
    return scale * float(lower[0]), scale * float(upper[0])
