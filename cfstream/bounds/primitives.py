"""The two building blocks of the certified bounds, for a sample of one's own."""

import numpy as np
from numpy.typing import ArrayLike

from cfstream.arrays import Floats
from cfstream.bounds.evidence import Cumulative
from cfstream.bounds.ranges import require_count, require_delta, score_array
from cfstream.bounds.results import Interval
from cfstream.errors import CfstreamError


def cdf_band(
    sample: ArrayLike, at: ArrayLike, delta: float = 0.05, *, single_look: bool = False
) -> tuple[Floats, Floats]:
    """Lower and upper limits on P(X ≤ x) at each x in `at`, from one IID sample.

    They hold for every x at once, and however often a growing sample is looked at, unless
    `single_look`. In the tails they are much narrower than DKW's.

    >>> lower, upper = cdf_band(range(1, 1001), at=[30, 500], single_look=True)
    >>> lower.round(3).tolist(), upper.round(3).tolist()
    ([0.014, 0.454], [0.053, 0.546])
    """
    require_delta(delta)
    scores = np.sort(score_array("sample", sample))
    counts = np.searchsorted(scores, score_array("at", at), side="right").astype(np.float64)
    return count_band(Cumulative.exact(counts), len(scores), delta, single_look)


def rate_interval(
    successes: float, trials: float, delta: float = 0.05, *, single_look: bool = False
) -> Interval:
    """Limits on the chance of success in IID trials.

    They hold at all times at once (the Jeffreys mixture confidence sequence), or with `single_look`
    for one reading (Clopper–Pearson).

    >>> interval = rate_interval(30, 1000)
    >>> round(interval.lower, 4), interval.estimate, round(interval.upper, 4)
    (0.0143, 0.03, 0.054)
    """
    from cfstream.bounds.certified import clopper_pearson, rate_limits

    require_delta(delta)
    require_count("trials", trials)
    if not 0 <= successes <= trials:
        raise CfstreamError(f"successes must lie between 0 and trials = {trials}, not {successes}")
    if trials == 0:
        return Interval(0.0, 1.0)
    lower, upper = (clopper_pearson if single_look else rate_limits)(successes, trials, delta)
    return Interval(float(lower), float(upper), successes / trials)


def count_band(
    counts: Cumulative, n: float, delta: float, single_look: bool
) -> tuple[Floats, Floats]:
    """The band where `counts` of n IID cases lie at or below each of some scores."""
    from cfstream.bounds.certified.band import sample_band

    known = Cumulative(np.append(counts.least, n), np.append(counts.most, n))
    lower, upper = sample_band(known, known.changed(np.zeros_like), delta, single_look)
    return lower[:-1], upper[:-1]
