"""A band for the CDF of one IID sample, valid at every score at once."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cfstream.arrays import Floats
from cfstream.bounds.evidence import Cumulative

_WEIGHTS = np.array([0.05, 0.07, 0.08, 0.6, 0.08, 0.07, 0.05])[:, None]
_SPREAD = 3.0 ** np.arange(-3, 4)[:, None]
_FIRST_EPOCH = 32
_EPOCH_GROWTH = 1.25
_SMALL_SAMPLE = 1024
TINY = 1e-12

Limits = tuple[float, float]


class CdfLimits(NamedTuple):
    """Limits at each knot."""

    lower: Floats
    upper: Floats

    @classmethod
    def vacuous(cls, size: int) -> "CdfLimits":
        return cls(np.zeros(size), np.ones(size))

    def at(self, index: int) -> Limits:
        """The limits at one knot. Index −1 stands for −∞."""
        return (float(self.lower[index]), float(self.upper[index])) if index >= 0 else (0.0, 0.0)

    def widened(self, by: float) -> "CdfLimits":
        return (
            CdfLimits(np.maximum(self.lower - by, 0), np.minimum(self.upper + by, 1))
            if by
            else self
        )

    def meet(self, other: "CdfLimits") -> "CdfLimits":
        return CdfLimits(np.maximum(self.lower, other.lower), np.minimum(self.upper, other.upper))

    def hull(self, other: "CdfLimits") -> "CdfLimits":
        return CdfLimits(np.minimum(self.lower, other.lower), np.maximum(self.upper, other.upper))

    def monotone(self) -> "CdfLimits":
        # Most limits rise already, and that is ten times as quick to see as to bring about.
        lower, upper = self
        return CdfLimits(
            lower if _rises(lower) else np.maximum.accumulate(lower),
            upper if _rises(upper) else np.minimum.accumulate(upper[::-1])[::-1],
        )

    def holds(self, cdf: Floats) -> bool:
        return bool((self.lower <= cdf).all() and (cdf <= self.upper).all())

    def misses(self, other: "CdfLimits") -> bool:
        """No CDF fits in both."""
        both = self.meet(other).monotone()
        return bool(np.any(both.lower > both.upper + TINY))


def epoch(n: float, delta: float) -> tuple[float, float]:
    """The size n0 ≤ n, and the δ, at which a one-look band holds at all times. n0 may be 0."""
    if n < _FIRST_EPOCH:
        return 0.0, delta
    j = math.floor(math.log(n / _FIRST_EPOCH) / math.log(_EPOCH_GROWTH))
    n0 = min(n, math.ceil(_FIRST_EPOCH * _EPOCH_GROWTH**j))
    return n0, delta * 16 / ((j + 16) * (j + 17)) / math.e


def one_look_band(counts: Floats, n: float, delta: float) -> CdfLimits:
    """From exact cumulative counts out of n."""
    if n < 1:
        return CdfLimits.vacuous(len(counts))
    if n <= _SMALL_SAMPLE and n % 1 == 0 and ((whole := counts.astype(np.int64)) == counts).all():
        lower, upper = _at_every_count(n, delta)
        return CdfLimits(lower.take(whole), upper.take(whole))
    return _around(CdfLimits(counts / n, counts / n), n, n, delta)


@lru_cache(maxsize=512)
def _at_every_count(n: float, delta: float) -> CdfLimits:
    """A small sample has fewer counts than knots, and many segments share a size."""
    share = np.arange(n + 1) / n
    return _around(CdfLimits(share, share), n, n, delta)


def arrivals_band(arrivals: Cumulative, delta: float, single_look: bool) -> CdfLimits:
    return sample_band(arrivals, arrivals.changed(np.zeros_like), delta, single_look)


def sample_band(
    known: Cumulative, unknown: Cumulative, delta: float, single_look: bool
) -> CdfLimits:
    """From a sample that any of the `unknown` cases may also belong to."""
    n = known.total
    n0, delta = (n, delta) if single_look else epoch(n, delta)
    if n0 < 1:
        return CdfLimits.vacuous(len(known.most))
    return _around(shares(known, unknown), n0, n + unknown.total if single_look else n0, delta)


def shares(known: Cumulative, unknown: Cumulative) -> CdfLimits:
    """The least and the greatest that the sample's own CDF can be."""
    n = known.total
    if n <= 0:
        return CdfLimits.vacuous(len(known.most))
    return CdfLimits(
        known.least / (n + unknown.total - unknown.least),
        (known.most + unknown.most) / (n + unknown.most),
    )


def _rises(limits: Floats) -> bool:
    return bool((limits[1:] >= limits[:-1]).all())


def _around(share: CdfLimits, n0: float, greatest_n0: float, delta: float) -> CdfLimits:
    """The band holds with its λ tuned to some size between `n0` and `greatest_n0`."""
    s = np.log(2 / (delta * _WEIGHTS)) / n0
    f = np.concatenate([share.lower, 1 - share.upper])
    limits = _lower_limits(f, s, _bets(n0, delta))
    if greatest_n0 > n0:
        # Each limit is quasi-concave in λ, so it is least at an end of λ's range.
        limits = np.minimum(limits, _lower_limits(f, s, _bets(greatest_n0, delta)))
    lower, mirrored = limits.max(axis=0).reshape(2, -1)
    return CdfLimits(lower, 1 - mirrored)


def _bets(n0: float, delta: float) -> Floats:
    s = math.log(2 / (delta * _WEIGHTS[3, 0])) / n0
    return math.sqrt(2 * s) * (1 + math.sqrt(s / 2)) * _SPREAD


def _lower_limits(f: Floats, s: Floats, lam: Floats) -> Floats:
    with np.errstate(over="ignore"):
        limits: Floats = lam / np.expm1((s + np.log1p(lam)) * (1 / np.maximum(f, TINY)))
    return limits
