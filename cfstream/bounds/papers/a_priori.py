"""The bounds to expect after a number of arrivals, before anyone knows where those will fall."""

from functools import lru_cache

import numpy as np

from cfstream.arrays import Floats
from cfstream.bounds.papers.theorems import (
    RegionCounts,
    Terms,
    require_masses,
    require_query,
    theorem3_regions,
)
from cfstream.bounds.ranges import require_count

_SPREADS = 12
_MOST_POINTS = 400


def corollary1(
    eta: float, *, n: float, m: float, arrivals: int, alpha: float, dimensions: int = 1
) -> Terms:
    """Corollary 1: Theorem 2 averaged over k ~ Binomial(T, 1 − α), for T arrivals of this label.

    >>> terms = corollary1(0.2, n=50, m=24, arrivals=20, alpha=0.5)
    >>> round(terms.censored, 6), round(terms.disclosed, 6)
    (0.002342, 0.001395)
    """
    counts = RegionCounts(n, m, m)
    return theorem3_a_priori(
        eta, counts, arrivals=arrivals, alpha=alpha, beta=alpha, dimensions=dimensions
    )


def theorem3_a_priori(
    eta: float,
    counts: RegionCounts,
    *,
    arrivals: int,
    alpha: float,
    beta: float,
    dimensions: int = 1,
) -> Terms:
    """Theorem 3 averaged over where T further arrivals of this label will fall.

    Each adds to k1 with chance ε·(α − β), and to k2 with chance 1 − α. The sum leaves out outcomes
    with a total chance below 1e-15. Beyond about 1,000 arrivals it runs over an even sample of the
    outcomes, and is good to about four digits.

    >>> counts = RegionCounts(n=50, l=7, m=27, epsilon=0.5)
    >>> terms = theorem3_a_priori(0.12, counts, arrivals=2000, alpha=0.5, beta=0.16)
    >>> round(terms.probability, 4)
    0.0019
    """
    require_masses(alpha, beta)
    require_query(eta, dimensions)
    require_count("arrivals", arrivals)
    k1, k2, chance = _outcomes(int(arrivals), counts.epsilon * (alpha - beta), 1 - alpha)
    regions = theorem3_regions(counts, counts.k1 + k1, counts.k2 + k2, alpha, beta)
    means = (float(np.sum(chance * region.term(eta, dimensions))) for region in regions)
    return Terms(*(min(1.0, mean) for mean in means))


@lru_cache(maxsize=1)  # solving for η asks for the same outcomes many times
def _outcomes(arrivals: int, p1: float, p2: float) -> tuple[Floats, Floats, Floats]:
    """The values of (k1, k2) that matter, and their chances."""
    from scipy.stats import binom

    k1, k2 = _likely_counts(arrivals, p1)[:, None], _likely_counts(arrivals, p2)[None, :]
    p1_of_the_rest = min(1.0, p1 / (1 - p2)) if p2 < 1 else 0.0
    chance = binom.pmf(k2, arrivals, p2) * binom.pmf(k1, arrivals - k2, p1_of_the_rest)
    return k1, k2, chance / chance.sum()


def _likely_counts(arrivals: int, p: float) -> Floats:
    if p in (0, 1):
        return np.array([float(arrivals * p)])
    reach = _SPREADS * (np.sqrt(arrivals * p * (1 - p)) + 2)
    first, last = max(0, int(arrivals * p - reach)), min(arrivals, int(arrivals * p + reach))
    return np.arange(first, last + 1, 1 + (last - first) // _MOST_POINTS).astype(np.float64)
