"""How the censored-feedback bounds move with the policy, and what exploration costs."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from cfstream.bounds.papers.theorems import RegionCounts, require_masses, theorem2, theorem3
from cfstream.bounds.ranges import require_count, require_nonnegative, require_share, score_array
from cfstream.errors import CfstreamError


def proposition1(eta: float, *, n: float, alpha: float, growth: float) -> float:
    """Proposition 1: B(θ), which is Theorem 2 at α = F(θ), m = α·n and k = growth·(n − m).

    It rises with θ where α ≥ 1/(2 + growth) and n·η² ≥ 1. At lower thresholds it can fall.

    >>> [round(proposition1(0.04, n=1000, alpha=alpha, growth=5), 4) for alpha in (0.4, 0.6, 0.8)]
    [0.0007, 0.0097, 0.0366]
    """
    require_share("alpha", alpha)
    require_nonnegative("growth", growth)
    return theorem2(eta, n=n, m=alpha * n, k=growth * (1 - alpha) * n, alpha=alpha).probability


def proposition2(
    eta: float, *, n: float, arrivals: float, alpha: float, beta: float, epsilon: float
) -> float:
    """Proposition 2: Bᵉ(LB, θ, ε), which is Theorem 3 with every count at its expected value.

    It never rises with ε. On one drawn sample it can, because α̂ moves as well.

    >>> def bound(epsilon):
    ...     return proposition2(0.03, n=1000, arrivals=5000, alpha=0.6, beta=0.1, epsilon=epsilon)
    >>> [round(bound(epsilon), 4) for epsilon in (0, 0.1, 0.2)]
    [0.0546, 0.009, 0.0015]
    """
    require_masses(alpha, beta)
    require_share("epsilon", epsilon)
    require_count("arrivals", arrivals)
    k1, k2 = epsilon * (alpha - beta) * arrivals, (1 - alpha) * arrivals
    counts = RegionCounts(n, beta * n, alpha * n, k1, k2, epsilon)
    return theorem3(eta, counts, alpha=alpha, beta=beta).probability


def exploration_cost(
    scores: ArrayLike, *, threshold: float, tiers: Sequence[tuple[float, float]], c: float
) -> float:
    """Equations 2 and 3: Σ ε_i · ∫ exp((θ − x)/c) · f⁰(x) dx, over each tier [LB_i, LB_{i−1}).

    `scores` is a sample of label 0's scores, which stands for f⁰. `tiers` holds pairs (LB_i, ε_i),
    from the threshold down. Equation 1 weighs this against what Theorem 3 gains over Theorem 2.

    >>> round(exploration_cost([5, 6, 7, 9], threshold=8, tiers=[(6, 0.1)], c=5), 4)
    0.0678
    """
    sample = score_array("scores", scores, least=1)
    if not c > 0:
        raise CfstreamError(f"c must be above 0, not {c}")
    cost, top = 0.0, threshold
    for limit, epsilon in tiers:
        require_share("epsilon", epsilon)
        if not limit < top < math.inf:
            raise CfstreamError(f"limits must fall from the threshold down, and {limit} does not")
        if epsilon:
            with np.errstate(over="ignore"):
                each = np.exp((threshold - sample[(sample >= limit) & (sample < top)]) / c)
            cost += epsilon * float(each.sum()) / len(sample)
        top = limit
    return cost
