"""An ended cohort's bets on one total: each slab of that total has its own.

The truth lies in one slab, so δ is not shared among them. Every choice here is made from the
cases' numbers, scores, values and chances, and never from a coin or a label.
"""

import math
from dataclasses import dataclass
from typing import Final

import numpy as np

from cfstream.arrays import Floats, Ints
from cfstream.bounds.cohort import betting
from cfstream.bounds.cohort.betting import CASES, BettingSample
from cfstream.bounds.cohort.overshoot import Rewards, spare_share

ROUNDING: Final = 1e-9
"""As a share of all the cases."""

_SLAB_STEP = 0.3
_SCALES = 2 ** np.arange(-4.0, 4.1)
"""A few huge amounts swell the variance, but the clip makes them harmless to a larger bet."""
_CLIP = 0.99
_LEAST_SIDE = 0.2
_SLABS_AT_ONCE = 3


@dataclass(frozen=True, slots=True)
class SlabBets:
    """For a lower limit on the total of label 1. Each array has an entry for each slab."""

    sample: BettingSample
    edges: Floats
    """With one more entry. They are totals, and not shares."""
    bets: Floats
    centres: Floats
    """With a column for each row of the sample."""
    misses: Floats

    @classmethod
    def for_each_label(cls, sample: BettingSample, delta: float) -> tuple["SlabBets", "SlabBets"]:
        """The second is for label 0. The two misses of any one total add up to `delta`."""
        cases = sample.masses[:, CASES]
        shares, rates = betting.slabs(float(cases.sum()), _SLAB_STEP)
        size, goal = float(cases @ sample.each), math.log(2 / delta)
        scales, growth = _candidates(sample.pooled(), rates, goal)
        # A limit gains 1/λ from each unit of goal, so the side with the lesser bet gets more of δ.
        even, _ = _best(scales, growth - goal)
        misses = delta * (1 / (1 + (even / even[::-1]) ** 2)).clip(_LEAST_SIDE, 1 - _LEAST_SIDE)
        bets, expected = _best(scales, growth + np.log(misses)[:, None])
        # A slab's bet matters when the limit falls there, and then the true rate is higher.
        falls = np.maximum.accumulate(expected) / size
        bets, suited = (np.interp(rates, falls, each) for each in (bets, rates))
        ones, zeros = (
            cls(side, shares * size, bets, _leaning(side, suited), misses)
            for side in (sample, sample.flipped())
        )
        return ones, zeros

    def terms(self, multiples: Floats) -> Floats:
        """As `betting.terms` gives, for each slab and each multiple of its bet."""
        stakes = (self.bets[:, None] * multiples)[..., None] * self.sample.each
        steps = best_steps(stakes, self.centres[:, None], self.sample.heavy)
        return betting.terms_of(steps, self.sample.heavy, self.sample.light)

    def least(self) -> float:
        """The least total that its own slab's bet does not reject, or else one above all."""
        excess = np.einsum("gk,cgk->c", self.sample.masses, self.terms(np.ones(1))[:, 0])
        # Should a sum ever be no number, its slab stays possible.
        limits = np.fmax((excess + np.log(self.misses)) / self.bets, -np.inf)
        most = self.edges[1:] + ROUNDING * self.edges[-1]
        left = np.flatnonzero(limits <= most)
        for start in range(0, len(left), _SLABS_AT_ONCE):
            some = left[start : start + _SLABS_AT_ONCE]
            raised = limits[some] - np.log(self.spare_shares(some)) / self.bets[some]
            if (possible := raised <= most[some]).any():
                return float(np.maximum(raised, self.edges[some])[possible].min())
        return float(self.edges[-1]) + 1

    def spare_shares(self, slabs: Ints) -> Floats:
        sample, ratio = self.sample, self.sample.split_ratio
        stakes = np.multiply.outer(np.outer([1, 1 / ratio, ratio], self.bets[slabs]), sample.each)
        steps = np.stack(best_steps(stakes, self.centres[slabs], sample.heavy)[1:], axis=2)
        ones, zeros = self.edges[slabs + 1], self.edges[-1] - self.edges[slabs]
        # The rarer label comes second, since the limit on its total says more.
        steps = np.where((ones < zeros)[:, None, None], steps, steps[:, :, ::-1])
        own, below, above = betting.reward(steps, sample.light)
        rewards = Rewards(own, below, above, betting.reward(steps[2], sample.heavy))
        return spare_share(rewards, sample, np.minimum(ones, zeros) + ROUNDING * self.edges[-1])


def least_of_each(sample: BettingSample, delta: float) -> list[float]:
    """Lower limits on the totals of label 1 and of label 0, which hold together."""
    return [side.least() for side in SlabBets.for_each_label(sample, delta)]


def best_steps(stakes: Floats, centres: Floats, heavy: Floats) -> betting.Steps:
    """With the μ under which ln M grows fastest if labels are 1 at the centre's rate, for v ≥ 0.

    With u = (1 − p)·exp(μ) it solves (1 − m)/(1 − u) + m/(1 − u·exp(−v)) = 1/p, a quadratic.
    """
    chance, lost = 1 / heavy, -np.expm1(-stakes)
    # In r = 1 − exp(−μ), so that tiny stakes and chances keep their digits.
    middle = chance + lost * (1 - chance * (1 - centres))
    product = chance * centres * lost
    root = 2 * product / (middle + np.sqrt(np.maximum(middle**2 - 4 * product, 0)))
    shift = np.minimum(-np.log1p(-root), np.minimum(stakes, -_CLIP * np.log1p(-chance)))
    return shift, -shift, stakes - shift


def _candidates(sample: BettingSample, rates: Floats, goal: float) -> tuple[Floats, Floats]:
    """For each rate of label 1 some bets, and the ln M + λT to expect of each."""
    cases, weight, rate = sample.masses[:, CASES], sample.mean_weight, rates[:, None, None]
    variance = rates * (1 - rates) * (sample.each**2 @ (cases * (weight - 1)))
    least = 1e-6 * float(sample.each.max()) ** 2 + 1e-30
    bets = np.sqrt(2 * goal / np.maximum(variance, least))[:, None] * _SCALES
    steps = best_steps(bets[..., None] * sample.each, rate, sample.heavy)
    return bets, betting.growth(steps, rate, weight) @ cases


def _best(bets: Floats, excess: Floats) -> tuple[Floats, Floats]:
    """Each row's bet and limit, at the top of a parabola through its best and the two beside it."""
    limits = excess / bets
    each, at = np.arange(len(bets)), limits.argmax(axis=1).clip(1, len(_SCALES) - 2)
    before, best, after = (limits[each, at + step] for step in (-1, 0, 1))
    bend = np.maximum(4 * best - 2 * (before + after), np.abs(after - before) + 1e-300)
    move = (after - before) / bend
    return bets[each, at] * 2**move, best + move * (after - before) / 4


def _leaning(sample: BettingSample, rates: Floats) -> Floats:
    """A centre for each row, whose mean is near each rate and whose odds differ by `leans`."""
    if sample.leans is None:
        return rates[:, None]
    sizes = sample.masses[:, CASES] * sample.each
    odds = (rates / (1 - rates))[:, None] * np.exp(sample.leans)
    for _ in range(3):
        mean = (odds / (1 + odds)) @ sizes / sizes.sum()
        odds *= (rates * (1 - mean) / (mean * (1 - rates)))[:, None]
    centres: Floats = odds / (1 + odds)
    return centres
