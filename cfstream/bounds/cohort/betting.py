"""The lemma behind every cohort figure: a bet on the coins gives a lower limit on a total.

Groups of sampled cases are rows of "masses": how many cases there are, and how many of them were
explored with label 0, with label 1 and with a label to come, at the heavy and at the light weight.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Final, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from cfstream.arrays import Floats, Ints, Ternary
from cfstream.bounds.cohort.cases import UNKNOWN, Cases, numbered

Steps: TypeAlias = tuple[Floats, Floats, Floats]
"""The lemma's μ, t(0) and t(1)."""

CASES: Final = 0
WEIGHT: Final = 1
"""The sum of 1/p over all the cases. Like their number, it does not depend on the coins."""
ZEROS, ONES, PENDING = slice(2, 8, 3), slice(3, 8, 3), slice(4, 8, 3)
MASSES: Final = 8

_HEAVY_COLUMN, _TO_LIGHT = np.array([ZEROS.start, ONES.start, PENDING.start]), 3
"""By label, where the last entry serves for UNKNOWN."""
_FLIPPED = np.array([0, 1, 3, 2, 4, 6, 5, 7])
_CLIP = 0.9
# h rises with t, so a cap on t only weakens a bet, and it keeps exp finite.
_GREATEST_STEP = 50.0
_CENTRES = np.array([0.005, 0.05, 0.2, 0.5, 0.8, 0.95, 0.995])
_COUNT_BETS: Floats = np.ldexp(1.0, np.arange(-17, 3))
_MONEY_BETS: Floats = np.ldexp(1.0, np.arange(-50, 11))
_KNOTS = 9
_NEWTON_STEPS = 4
_BET_SCALES = np.array([1.4, 1.0, 0.75, 0.55, 0.4, 0.25, 0.12, 0.04])
_LEAN_SLOPE, _LEAN_STEP, _LEAN_STEPS = 0.55, 0.75, 2
"""Centres follow the scores' log-odds only in part and only so far, since scores may be wrong."""


@dataclass(frozen=True, slots=True)
class BettingSample:
    """Sampled cases in rows of one stratum and one value. `masses` may have leading axes."""

    masses: Floats
    heavy: Floats
    light: Floats
    values: Floats | None = None
    """None for a count."""
    leans: Floats | None = None
    """How much greater the scores suggest that each row's log-odds of label 1 are than usual."""
    split_ratio: float = 1.0

    @classmethod
    def of(
        cls,
        cases: Cases,
        groups: Ints,
        labels: Ternary,
        *,
        ended: bool,
        sets: Ints | None = None,
        wanted: Ternary | None = None,
    ) -> "BettingSample":
        """With `sets`, a leading axis has the groups that it numbers 0, then 0 or 1, and so on.

        `wanted` is each group's own label that `labels` calls 1, so that scores can guide bets.
        """
        strata, into = numbered(cases.stratum[groups])
        values = leans = None
        if cases.value is not None:
            levels, level = np.unique(cases.value[groups], return_inverse=True)
            keys, into = numbered(into * len(levels) + level)
            strata, values = strata[keys // len(levels)], levels[keys % len(levels)]
        if ended and wanted is not None and (steps := _leans(cases, groups, wanted)).any():
            keys, into = numbered(into * (2 * _LEAN_STEPS + 1) + steps + _LEAN_STEPS)
            rows, step = np.divmod(keys, 2 * _LEAN_STEPS + 1)
            strata, values = strata[rows], None if values is None else values[rows]
            leans = (step - _LEAN_STEPS) * _LEAN_STEP
        masses = masses_of(cases, groups, labels)
        if sets is None:
            masses = summed(masses, into, len(strata))
        else:
            masses = summed(masses, sets * len(strata) + into, (sets.max() + 1) * len(strata))
            masses = masses.reshape(-1, len(strata), MASSES).cumsum(axis=0)
        heavy, light = weights_of(cases, strata, ended=ended)
        return cls(masses, heavy, light, values, leans, cases.split_ratio)

    @classmethod
    def at_knots(
        cls, cases: Cases, groups: Ints, values: Floats
    ) -> Iterator[tuple[Ints, "BettingSample"]]:
        """Of an ended cohort. Each case is split between the two knots around its value.

        `values` has a row for each sample. Those that use the same knots come together, along a
        leading axis and with their rows' numbers.
        """
        strata, stratum = numbered(cases.stratum[groups])
        heavy, light = weights_of(cases, strata, ended=True)
        least = values.min(axis=1, keepdims=True)
        step = np.maximum(values.max(axis=1, keepdims=True) - least, 1e-6) / (_KNOTS - 1)
        place = (values - least) / step
        below = np.minimum(place.astype(np.int64), _KNOTS - 2)
        upper = (place - below).clip(0, 1)[..., None]
        own, size = masses_of(cases, groups, cases.label[groups]), len(strata) * _KNOTS
        into = (size * np.arange(len(values))[:, None] + stratum * _KNOTS + below).ravel()
        masses = summed(own * (1 - upper), into, len(values) * size)
        masses += summed(own * upper, into + 1, len(values) * size)
        masses = masses.reshape(len(values), size, MASSES)
        is_used, left = masses[..., CASES] > 0, np.arange(len(values))
        while len(left):
            alike = (is_used[left] == is_used[left[0]]).all(axis=1)
            rows, used, left = left[alike], is_used[left[0]].nonzero()[0], left[~alike]
            knots, of = least[rows] + step[rows] * (used % _KNOTS), used // _KNOTS
            yield rows, cls(masses[rows[:, None], used], heavy[of], light[of], knots)

    @property
    def each(self) -> Floats:
        """What one case of each row adds."""
        return np.ones(len(self.heavy)) if self.values is None else self.values

    @property
    def mean_weight(self) -> Floats:
        mean = self.masses[..., WEIGHT] / self.masses[..., CASES]
        return np.minimum(np.maximum(mean, self.light), self.heavy)

    def flipped(self) -> "BettingSample":
        leans = None if self.leans is None else -self.leans
        return replace(self, masses=flipped(self.masses), leans=leans)

    def pooled(self) -> "BettingSample":
        """With the rows that differ only in their lean, which are neighbours, as one."""
        if self.leans is None:
            return self
        keys = np.array([self.heavy, self.light, self.each])
        starts = np.flatnonzero(np.r_[True, (keys[:, 1:] != keys[:, :-1]).any(axis=0)])
        heavy, light, values = keys[:, starts]
        masses = np.add.reduceat(self.masses, starts)
        return BettingSample(masses, heavy, light, None if self.values is None else values)


def _leans(cases: Cases, groups: Ints, wanted: Ternary) -> Ints:
    """In whole steps. Scores that are no probabilities say too little of how far to lean."""
    cells = cases.cell[groups]
    first, last = cases.first[cells], cases.last[cells]
    if first.min() < 0 or last.max() > 1:
        return np.zeros(len(groups), np.int64)
    rates = np.where(wanted == 1, first + last, 2 - first - last).clip(2e-4, 2 - 2e-4) / 2
    usual = np.average(rates, weights=cases.size[groups])
    leans = np.log(rates * (1 - usual) / (usual * (1 - rates))) * _LEAN_SLOPE / _LEAN_STEP
    steps: Ints = np.rint(leans).clip(-_LEAN_STEPS, _LEAN_STEPS).astype(np.int64)
    return steps


def masses_of(cases: Cases, groups: Ints, labels: Ternary) -> Floats:
    """A row of masses for each of these groups, whose labels are given in the same order."""
    count, light, explored = cases.count[groups], cases.light[groups], cases.explored[groups]
    owes = explored | cases.unsure[groups]
    # An unsure coin is as bad as a label to come, whose term is never above zero.
    column = _HEAVY_COLUMN[np.where(explored, labels, UNKNOWN)]
    masses, rows = np.zeros((len(groups), MASSES)), np.arange(len(groups))
    masses[:, CASES], masses[:, WEIGHT] = count, cases.weight[groups]
    masses[rows, column], masses[rows, column + _TO_LIGHT] = (count - light) * owes, light * owes
    return masses


def summed(masses: Floats, into: Ints, size: int) -> Floats:
    places = (into[:, None] * MASSES + np.arange(MASSES)).ravel()
    sums = np.bincount(places, masses.ravel(), size * MASSES)
    return sums.astype(np.float64, copy=False).reshape(size, MASSES)


def flipped(masses: Floats) -> Floats:
    """With the labels exchanged, so that a lower limit serves as an upper one."""
    return masses[..., _FLIPPED]


def weights_of(cases: Cases, strata: Ints, *, ended: bool) -> tuple[Floats, Floats]:
    """The heavy and the light weight. Only an ended cohort knows that a stratum has one chance."""
    heavy, light = cases.strata.heavy[strata], cases.strata.light[strata]
    if not ended:
        return heavy, light
    shared = cases.strata.shared[strata]
    # A chance a hair under 1 is kept as 1, which would leave no clip. NaN fails this too.
    known = shared > 1 + 1e-9
    return np.where(known, shared, heavy), np.where(known, shared, light)


def reward(step: Floats, weight: Floats) -> Floats:
    """The lemma's h(t), for 1/p = `weight`."""
    found: Floats = np.log1p(np.expm1(np.minimum(step, _GREATEST_STEP)) * weight)
    return found


def greatest_loss(heavy: Floats) -> Floats:
    """No step goes below minus this, which keeps h finite."""
    loss: Floats = -_CLIP * np.log1p(-1 / heavy)
    return loss


def terms(stakes: Floats, centres: ArrayLike, heavy: Floats, light: Floats) -> Floats:
    """What one case of each mass adds to ln M + λT, along a new last axis. A stake is λa."""
    return terms_of(_steps(stakes, centres, heavy), heavy, light)


def terms_of(steps: Steps, heavy: Floats, light: Floats) -> Floats:
    shift, zero, one = steps
    found = np.zeros((*shift.shape, MASSES))
    found[..., CASES] = shift
    for column, weight in ((ZEROS.start, heavy), (ZEROS.start + _TO_LIGHT, light)):
        found[..., column] = if_zero = reward(zero, weight)
        found[..., column + 1] = if_one = reward(one, weight)
        found[..., column + 2] = np.minimum(if_zero, if_one)
    return found


def fixed_list_limit(sample: BettingSample, miss: float | Floats) -> Floats:
    """A lower limit on the total of label 1, for each leading index, at all times at once.

    It is where the mixture is 1/`miss`. A column of misses gives a limit for each.
    """
    if sample.values is None:
        return _count_mixture(sample.heavy.tobytes(), sample.light.tobytes()).limit(sample, miss)
    return _Mixture.of(sample, _MONEY_BETS).limit(sample, miss)


@dataclass(frozen=True, slots=True)
class _Mixture:
    """Every bet with every centre, all of one weight."""

    bets: Floats
    table: Floats

    @classmethod
    def of(cls, sample: BettingSample, listed: Floats) -> "_Mixture":
        bets, centres = np.tile(listed, len(_CENTRES)), np.repeat(_CENTRES, len(listed))
        table = terms(bets[:, None] * sample.each, centres[:, None], sample.heavy, sample.light)
        return cls(bets, table)

    def limit(self, sample: BettingSample, miss: float | Floats) -> Floats:
        excess = np.einsum("...gk,bgk->...b", sample.masses, self.table)
        share = 1 / (len(self.bets) // len(_CENTRES))
        return mixture_root(excess + np.log(share * miss / len(_CENTRES)), self.bets)


def mixture_root(excess: Floats, bets: Floats) -> Floats:
    """From below, the T at which the sum of exp(excess − bet × T) over the last axis is 1."""
    limit: Floats = (excess / bets).max(axis=-1)
    # The log of the mixture is convex and falls, so Newton's method never passes its root.
    for _ in range(_NEWTON_STEPS):
        wealth = excess - bets * limit[..., None]
        np.exp(np.minimum(wealth, 0, out=wealth), out=wealth)
        total = np.maximum(wealth.sum(axis=-1), 1)
        limit = limit + np.log(total) * total / np.maximum((wealth * bets).sum(axis=-1), 1e-300)
    return limit


@lru_cache(maxsize=32)
def _count_mixture(heavy: bytes, light: bytes) -> _Mixture:
    """It depends on the strata alone, which most segments share."""
    sample = BettingSample(np.empty(0), np.frombuffer(heavy), np.frombuffer(light))
    return _Mixture.of(sample, _COUNT_BETS)


@dataclass(frozen=True, slots=True)
class TunedBets:
    """One for each row of some values. They depend on no label, so they serve for either."""

    bets: Floats
    table: Floats
    goal: float

    @classmethod
    def of(
        cls,
        sample: BettingSample,
        values: Floats,
        centres: Floats,
        miss: float,
        greatest: Floats | None = None,
    ) -> "TunedBets":
        """A row of `values` holds each group's a. It has a centre, or one for each group.

        The sample may have masses for each row. `greatest` is then the largest |a| among all
        the bets on those masses, so that leaving some out changes none of the others.
        """
        goal, centres = -math.log(miss), centres.reshape(len(values), -1)
        bets = _best_bets(sample, values, centres, goal, greatest)
        return cls(bets, terms(bets[:, None] * values, centres, sample.heavy, sample.light), goal)

    def limits(self, sample: BettingSample) -> Floats:
        """A lower limit on Σay for each row."""
        limits: Floats = np.einsum("...gk,...gk->...", sample.masses, self.table)
        return (limits - self.goal) / self.bets


def _best_bets(
    sample: BettingSample, values: Floats, centres: Floats, goal: float, greatest: Floats | None
) -> Floats:
    """Those that would do best if labels were 1 at each centre's rate.

    They are chosen from the cases' number, values and chances alone.
    """
    cases, weight = sample.masses[..., CASES], sample.mean_weight
    variance = (centres * (1 - centres) * values**2 * (cases * (weight - 1))).sum(axis=-1)
    least = 1e-6 * np.float_power(np.abs(values).max() if greatest is None else greatest, 2) + 1e-30
    bets = np.sqrt(2 * goal / np.maximum(variance, least))[:, None] * _BET_SCALES

    rate, cases, weight = (each[..., None, :] for each in (centres, cases, weight))
    gain = growth(_steps(bets[:, :, None] * values[:, None, :], rate, sample.heavy), rate, weight)
    best = (((gain * cases).sum(axis=-1) - goal) / bets).argmax(axis=1)
    chosen: Floats = bets[np.arange(len(bets)), best]
    return chosen


def growth(steps: Steps, rate: Floats, weight: Floats) -> Floats:
    """What a case is expected to add to ln M + λT, if its label is 1 at this rate."""
    shift, zero, one = steps
    return shift + ((1 - rate) * reward(zero, weight) + rate * reward(one, weight)) / weight


@lru_cache(maxsize=1024)
def slabs(cases: float, step: float) -> tuple[Floats, Floats]:
    """Edges from 0 to 1, about `step` apart in their logit, and a centre between each two."""
    reach = math.log(2 * cases + 1)
    logits = np.linspace(-reach, reach, 2 * math.ceil(2 * reach / step) + 1)
    shares = 1 / (1 + np.exp(-logits))
    shares[0], shares[-1] = 0.0, 1.0
    shares.flags.writeable = False
    return shares[::2], shares[1::2]


def _steps(stakes: Floats, centres: ArrayLike, heavy: Floats) -> Steps:
    shift = np.minimum(stakes * np.asarray(centres), np.minimum(stakes, 0) + greatest_loss(heavy))
    return shift, -shift, stakes - shift
