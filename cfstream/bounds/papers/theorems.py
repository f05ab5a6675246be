"""The CDF error bounds of "Generalization Error Bounds for Learning under Censored Feedback".

Each is for one label, and bounds P(sup |F − F̂| ≥ η), where F̂ is the reassembled estimate.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from cfstream.arrays import Floats
from cfstream.bounds.ranges import require_count, require_delta, require_nonnegative, require_share
from cfstream.errors import CfstreamError

Numbers: TypeAlias = float | Floats


@dataclass(frozen=True, slots=True)
class RegionCounts:
    """One label's cases, by region. Without exploration l = m; under pure exploration l = 0.

    >>> counts = RegionCounts(n=50, l=7, m=27, k1=30, k2=100, epsilon=0.5)
    >>> round(counts.alpha_hat, 4), counts.beta_hat
    (0.4896, 0.14)
    """

    n: float
    """Baseline cases."""
    l: float  # noqa: E741 - the paper's symbol
    """Those below LB."""
    m: float
    """Those below θ."""
    k1: float = 0
    """Labelled stream cases in [LB, θ)."""
    k2: float = 0
    """Labelled stream cases at or above θ."""
    epsilon: float = 0.0

    def __post_init__(self) -> None:
        require_count("n", self.n, least=1)
        for name in ("m", "l", "k1", "k2"):
            require_count(name, getattr(self, name))
        require_share("epsilon", self.epsilon)
        if self.m > self.n:
            raise CfstreamError(f"m = {self.m} counts some of the n = {self.n}, so m ≤ n must hold")
        if self.l > self.m:
            raise CfstreamError(f"l = {self.l} counts some of the m = {self.m}, so l ≤ m must hold")
        if self.k1 and not self.epsilon:
            raise CfstreamError(f"k1 = {self.k1} cases were explored, so epsilon must be above 0")

    @property
    def alpha_hat(self) -> float:
        """The estimate of α = P(X < θ)."""
        return float(_alpha_hat(self, self.k1, self.k2))

    @property
    def beta_hat(self) -> float:
        """The estimate of β = P(X < LB)."""
        return self.l / self.n


class Terms(NamedTuple):
    """Each region's chance of an error of η or more.

    >>> Terms(censored=0.25, exploration=0.0, disclosed=0.125).probability
    0.375
    """

    censored: float
    exploration: float
    disclosed: float

    @property
    def probability(self) -> float:
        return min(1.0, sum(self))


class NominalBound(NamedTuple):
    eta: float
    floor: float
    terms: Terms


class TheoremRegion(NamedTuple):
    """DKW on its cases, shrunk to the region's mass and moved by the error in that mass."""

    cases: Numbers
    offset: Numbers
    scale: Numbers

    def term(self, eta: float, dimensions: int = 1) -> Floats:
        """2·exp(−2·cases·(η − offset)² / scale²), at most 1."""
        with np.errstate(all="ignore"):
            exponent = -2 * self.cases * np.square(np.divide(eta - self.offset, self.scale))
            chance = np.where(self.scale > 0, 2 * dimensions * np.exp(exponent), 0.0)
        # Squaring hides the sign: at or under its offset a region promises nothing.
        return np.where(eta > self.offset, np.minimum(chance, 1.0), 1.0)


def dkw(eta: float, n: float, *, dimensions: int = 1) -> float:
    """Theorem 1, for n IID cases: 2·exp(−2nη²). With `dimensions`, Theorem 5 as printed.

    >>> round(dkw(0.05, n=1000), 5), round(dkw(0.05, n=1000, dimensions=2), 5)
    (0.01348, 0.02695)
    """
    require_count("n", n, least=1)
    require_query(eta, dimensions)
    return float(TheoremRegion(n, offset=0.0, scale=1.0).term(eta, dimensions))


def dkw_eta(delta: float, n: float, *, dimensions: int = 1) -> float:
    """The η at which `dkw` equals δ.

    >>> round(dkw_eta(0.05, n=1000), 4)
    0.0429
    """
    require_delta(delta)
    require_count("n", n, least=1)
    require_count("dimensions", dimensions, least=1)
    return math.sqrt((math.log(2 * dimensions) - math.log(delta)) / (2 * n))


def theorem2(
    eta: float, *, n: float, m: float, k: float, alpha: float, dimensions: int = 1
) -> Terms:
    """Theorem 2: no exploration, and k stream cases above θ. With `dimensions`, Theorem 6.

    α must be the true P(X < θ).

    >>> terms = theorem2(0.15, n=50, m=24, k=100, alpha=0.5)
    >>> round(terms.censored, 5), round(terms.disclosed, 5)
    (0.05915, 1e-05)
    """
    RegionCounts(n, m, m, k2=k)
    require_share("alpha", alpha)
    require_query(eta, dimensions)
    error = abs(alpha - m / n)
    censored = TheoremRegion(m, offset=error, scale=min(alpha, m / n))
    disclosed = TheoremRegion(n - m + k, offset=2 * error, scale=min(1 - alpha, (n - m) / n))
    return Terms(float(censored.term(eta, dimensions)), 0.0, float(disclosed.term(eta, dimensions)))


def theorem3(
    eta: float, counts: RegionCounts, *, alpha: float, beta: float, dimensions: int = 1
) -> Terms:
    """Theorem 3: cases in [LB, θ) are explored with chance ε. With `dimensions`, Theorem 7.

    α and β must be the true P(X < θ) and P(X < LB).

    >>> counts = RegionCounts(n=50, l=7, m=27, k1=30, k2=100, epsilon=0.5)
    >>> [round(term, 5) for term in theorem3(0.12, counts, alpha=0.5, beta=0.16)]
    [0.00158, 0.0017, 0.00012]
    """
    require_masses(alpha, beta)
    require_query(eta, dimensions)
    regions = theorem3_regions(counts, counts.k1, counts.k2, alpha, beta)
    return Terms(*(float(region.term(eta, dimensions)) for region in regions))


def theorem3_regions(
    counts: RegionCounts, k1: Numbers, k2: Numbers, alpha: float, beta: float
) -> tuple[TheoremRegion, TheoremRegion, TheoremRegion]:
    """The three summands of Theorem 3, for one pair k1, k2 or for arrays of them."""
    n, l, m = counts.n, counts.l, counts.m  # noqa: E741
    alpha_hat, beta_hat = _alpha_hat(counts, k1, k2), l / n
    shift = abs(beta - beta_hat)
    censored = TheoremRegion(l, offset=shift, scale=min(beta, beta_hat))
    exploration = TheoremRegion(
        m - l + k1,
        # A region that is empty by construction (LB = θ) has no supremum, so nothing to shift.
        offset=(shift if alpha > beta or m > l else 0)
        + np.abs(alpha - beta - (alpha_hat - beta_hat)),
        scale=np.minimum(alpha - beta, alpha_hat - beta_hat),
    )
    disclosed = TheoremRegion(
        n - m + k2, offset=2 * np.abs(alpha - alpha_hat), scale=np.minimum(1 - alpha, 1 - alpha_hat)
    )
    return censored, exploration, disclosed


def least_eta(probability: Callable[[float], float], delta: float) -> float:
    """The least η at which a bound, given as a falling function of η, is δ or less.

    With the censored term alone it is the floor, which no arrival lowers.

    >>> def terms(eta):
    ...     return theorem2(eta, n=50, m=24, k=100, alpha=0.5)
    >>> round(least_eta(lambda eta: terms(eta).probability, 0.05), 6)
    0.153068
    >>> round(least_eta(lambda eta: terms(eta).censored, 0.05), 6)
    0.153066
    """
    require_delta(delta)
    low, high = 0.0, 1.0
    if probability(math.ulp(0.0)) <= delta:
        return 0.0
    while probability(high) > delta:
        low, high = high, 2 * high
        if high > 2**20:
            raise CfstreamError(f"the bound stays above delta = {delta} for every eta")
    # Bisection, because a term jumps at its offset, and the answer must be on the safe side.
    while high - low > 1e-13 * high and low < (middle := (low + high) / 2):
        low, high = (middle, high) if probability(middle) > delta else (low, middle)
    return high


def nominal_bound(counts: RegionCounts, delta: float, target: float | None = None) -> NominalBound:
    """Theorem 3 with estimates in place of α and β: `(eta, floor, terms)`. **No guarantee.**

    The estimates set every offset to zero, so the bound fails far more often than δ, which is this
    one label's. The terms are taken at `target`, or at `eta` without one.

    >>> eta, floor, terms = nominal_bound(RegionCounts(n=250, l=100, m=100, k2=6000), 0.025)
    >>> round(eta, 4), round(floor, 4), round(terms.censored, 4)
    (0.0592, 0.0592, 0.025)
    """
    eta, floor, regions = _nominal(counts, delta)
    at = eta if target is None else target
    require_nonnegative("target", at)
    return NominalBound(eta, floor, Terms(*(float(region.term(at)) for region in regions)))


def nominal_eta(counts: RegionCounts, delta: float) -> float:
    """`nominal_bound(...).eta`, without the work of the terms."""
    return _nominal(counts, delta)[0]


def _nominal(counts: RegionCounts, delta: float) -> tuple[float, float, tuple[TheoremRegion, ...]]:
    require_delta(delta)
    regions = theorem3_regions(counts, counts.k1, counts.k2, counts.alpha_hat, counts.beta_hat)
    rates = [float(2 * r.cases / r.scale**2) if r.scale > 0 else math.inf for r in regions]
    log_level = math.log(2) - math.log(delta)
    floor = math.sqrt(log_level / rates[0])
    eta = math.sqrt(_solve_exponentials([rate for rate in rates if rate < math.inf], log_level))
    return eta, floor, regions


def require_query(eta: float, dimensions: int) -> None:
    require_nonnegative("eta", eta)
    require_count("dimensions", dimensions, least=1)


def require_masses(alpha: float, beta: float) -> None:
    require_share("alpha", alpha)
    require_share("beta", beta)
    if beta > alpha:
        raise CfstreamError(f"beta = {beta} is part of alpha = {alpha}, so beta ≤ alpha must hold")


def _alpha_hat(counts: RegionCounts, k1: Numbers, k2: Numbers) -> Numbers:
    n, l, m = counts.n, counts.l, counts.m  # noqa: E741
    if l == n:
        return 1.0
    explored_share = (m - l + k1) / (n - l + k1 + counts.epsilon * k2)
    return (l + (n - l) * explored_share) / n


def _solve_exponentials(rates: list[float], log_level: float) -> float:
    """The u at which Σ exp(−rate·u) = exp(−log_level)."""
    slowest = min(rates)
    u = log_level / slowest
    # The sum's logarithm is convex, so Newton's steps climb to the root without passing it.
    for _ in range(50):
        parts = [math.exp((slowest - rate) * u) for rate in rates]
        excess = math.log(sum(parts)) - slowest * u + log_level
        if excess < 1e-12:
            break
        u += excess * sum(parts) / sum(rate * part for rate, part in zip(rates, parts, strict=True))
    return u
