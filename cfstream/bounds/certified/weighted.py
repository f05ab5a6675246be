"""A band on S from one exploring policy that weighs disclosed cases instead of thinning them.

A case has weight w = 1 if explored and ε if disclosed. Let T be the mass from the far end of a
region to x: S(x) under the threshold, 1 − S(x) above it. Then Π (1 + λ·w·(1{counted}/T − 1)) is a
martingale as x moves away from the threshold.
"""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np

from cfstream.arrays import Floats, Ints
from cfstream.bounds.certified.band import TINY, CdfLimits
from cfstream.bounds.certified.tuning import Guess, rounded_sizes
from cfstream.bounds.evidence import Cumulative, Sample

_WEIGHTS = np.array([0.02, 0.02, 0.04, 0.86, 0.04, 0.02])[:, None]
_SPREAD = 3.0 ** np.arange(-3, 3)[:, None]
_GREATEST_BET = 0.9
_GREATEST_EXPONENT = 700.0
_LARGE_ARRAY = 2000


class WeightedRegion(NamedTuple):
    """One label's cases on one side of the threshold, counted from the far end."""

    known: Cumulative
    unknown: Cumulative
    size: float
    unknown_size: float
    weight: float

    @classmethod
    def explored(cls, sample: Sample, label: int, cut: int) -> "WeightedRegion":
        """At the knots up to `cut`, the last one under the threshold."""
        known, unknown = sample.by_label[label], sample.unknown

        def counted(counts: Cumulative) -> Cumulative:
            return counts.changed(lambda each: each[: cut + 1])

        return cls(counted(known), counted(unknown), known.total, unknown.total, 1.0)

    @classmethod
    def disclosed(cls, sample: Sample, label: int, cut: int, epsilon: float) -> "WeightedRegion":
        """At the other knots."""
        known, unknown = sample.by_label[label], sample.unknown

        def counted(counts: Cumulative) -> Cumulative:
            total = counts.total
            beyond = counts.changed(lambda each: total - each[cut + 1 :])
            return Cumulative(beyond.most, beyond.least)

        return cls(counted(known), counted(unknown), known.total, unknown.total, epsilon)

    def distinct(self) -> tuple["WeightedRegion", Ints]:
        """The region at only the knots where a count changes, and which of them each knot has."""
        changes = np.zeros(len(self.known.most), np.bool_)
        changes[:1] = True
        for counts in (self.known, self.unknown):
            for each in (counts.most,) if counts.is_exact else (counts.least, counts.most):
                changes[1:] |= each[1:] != each[:-1]
        kept = changes.nonzero()[0]
        known, unknown = (each.changed(lambda c: c[kept]) for each in (self.known, self.unknown))
        return self._replace(known=known, unknown=unknown), changes.cumsum() - 1


def weighted_bands(
    low: WeightedRegion,
    high: WeightedRegion,
    guess: Guess,
    delta: float,
    single_look: bool,
    relief: Floats,
) -> CdfLimits:
    """Limits on S, with a row for each relief. A row fails with chance at most δ·exp(relief)."""
    n = low.size + high.size
    if single_look:
        n0, sizes = n, rounded_sizes(n, n + low.unknown_size + high.unknown_size)
    else:
        n0, delta = guess.epoch(n, delta)
        sizes = [n0]
    if n0 < 1 or not sizes:
        shape = len(relief), len(low.known.most) + len(high.known.most)
        return CdfLimits(np.zeros(shape), np.ones(shape))

    def limits(
        own: WeightedRegion, other: WeightedRegion, centre: float, share: float
    ) -> CdfLimits:
        nats = np.log(2 / (delta * share * _WEIGHTS)) - relief[:, None, None]
        per_case = np.maximum(nats, 1) / n0
        per_unknown = 0 * per_case if single_look else per_case
        lam = np.minimum(centre * _SPREAD, _GREATEST_BET)
        knots = None
        if nats.size * len(own.known.most) > _LARGE_ARRAY:
            own, knots = own.distinct()
        lower = np.minimum(_lower(own, other, lam, n * per_case, per_unknown).max(1), 1)
        upper = np.minimum(_upper(own, other, lam, n * per_case, per_unknown).min(1), 1)
        if knots is None:
            return CdfLimits(lower, upper)
        return CdfLimits(lower.take(knots, axis=1), upper.take(knots, axis=1))

    def tuned_to(size: float) -> CdfLimits:
        bets = guess.bets(size, math.log(4 / delta))
        below = limits(low, high, bets.lam[0], bets.share[0])
        above = limits(high, low, bets.lam[1], bets.share[1])
        lower = np.concatenate([below.lower, 1 - above.upper], axis=1)
        return CdfLimits(lower, np.concatenate([below.upper, 1 - above.lower], axis=1))

    # With unknown labels the sample's true size is unknown, and so is which band holds.
    return reduce(CdfLimits.hull, map(tuned_to, sizes))


def _lower(
    own: WeightedRegion, other: WeightedRegion, lam: Floats, cost: Floats, each_unknown: Floats
) -> Floats:
    """Unknown cases belong to the sample unless they would be counted."""
    stake = lam * own.weight
    own_loss, other_loss = -np.log1p(-stake), -np.log1p(-lam * other.weight)
    needed = cost + own.size * own_loss + other.size * other_loss
    needed = needed + other.unknown_size * (other_loss + each_unknown)
    if own.unknown_size:
        needed = needed + (own.unknown_size - own.unknown.least) * (own_loss + each_unknown)
    rate = needed * (1 / np.maximum(own.known.least, TINY))
    return _in_place(stake / (1 - stake), np.minimum(rate, _GREATEST_EXPONENT, out=rate))


def _upper(
    own: WeightedRegion, other: WeightedRegion, lam: Floats, cost: Floats, each_unknown: Floats
) -> Floats:
    """Unknown cases belong to the sample wherever that lowers the martingale."""
    stake = lam * own.weight
    own_gain, other_gain = np.log1p(stake), np.log1p(lam * other.weight)
    gained = own.size * own_gain + other.size * other_gain - cost
    gained = gained + other.unknown_size * np.minimum(other_gain - each_unknown, 0)
    counted = own.known.most
    if own.unknown_size:
        net = own_gain - each_unknown
        gained = (
            gained + own.unknown.most * np.maximum(net, 0) + own.unknown_size * np.minimum(net, 0)
        )
        counted = counted + own.unknown.most
    rate = np.maximum(gained, TINY * TINY) * (-1 / np.maximum(counted, TINY))
    return _in_place(-stake / (1 + stake), rate)


def _in_place(numerator: Floats, exponent: Floats) -> Floats:
    """numerator / (exp(exponent) − 1). With a staircase the array is large, so it is reused."""
    return np.divide(numerator, np.expm1(exponent, out=exponent), out=exponent)
