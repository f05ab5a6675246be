"""How much less often an ended cohort's bet errs than Markov's inequality says.

That inequality is tight only if ln M lands exactly on its goal whenever it gets there. The coins
spread ln M out, whatever the labels are, so it must mostly overshoot, and that is rarer.
"""

import math
from dataclasses import dataclass

import numpy as np

from cfstream.arrays import Floats
from cfstream.bounds.cohort.betting import CASES, BettingSample

_FREQUENCIES = np.sinh(np.r_[np.arange(0, 2, 0.05), np.arange(2, 6.1, 0.15)])
_BLURS = np.array([0.02, 0.05, 0.12, 0.3])
"""Standard deviations of the noise that smooths the overshoot. The best one is taken."""


@dataclass(frozen=True, slots=True)
class Rewards:
    """The lemma's h, with axes for the bet, the label and the row. Along a row it has one sign."""

    own: Floats
    """At the row's value and light weight."""
    below: Floats
    above: Floats
    """At the light weight, and the least and the greatest value that share a case with the row."""
    farthest: Floats
    """At that greatest value and the heavy weight."""


def spare_share(rewards: Rewards, sample: BettingSample, most: Floats) -> Floats:
    """For each bet a K ≤ 1, such that ln M ≥ c has chance at most K·exp(−c).

    That holds for any labels, if the second label of `rewards` has a total of `most` or less.
    """
    own, below, above, farthest = rewards.own, rewards.below, rewards.above, rewards.farthest
    # A coin that is tilted by exp(h) varies least at one end of its range of odds.
    least_odds = np.exp(np.minimum(below, farthest)) / (sample.heavy - 1)
    greatest_odds = np.exp(np.maximum(below, farthest)) / np.maximum(sample.light - 1, 1e-100)
    coin = np.minimum(*(odds / (1 + odds) / (1 + odds) for odds in (least_odds, greatest_odds)))
    variance = coin * own**2 * np.minimum(_kept_square(own, below), _kept_square(own, above))

    starts, ends = _FREQUENCIES[:-1], _FREQUENCIES[1:]
    felt = variance * np.maximum(1 - ends[:, None, None, None] ** 2 / 12 * farthest**2, 0)
    decay = _least_sum(felt[:, :, 0], felt[:, :, 1], sample, most).T * starts**2 / 2
    weights, rest = _QUADRATURE
    share: Floats = np.fmin((np.exp(-decay) @ weights + rest).min(axis=1), 1)
    return share


def _least_sum(first: Floats, second: Floats, sample: BettingSample, most: Floats) -> Floats:
    """Over the cases, where those that take `second` are worth `most` at most, and do most harm."""
    cases = sample.masses[:, CASES]
    harm = np.maximum(first - second, 0) / sample.each
    order = np.argsort(-harm)
    sizes = (cases * sample.each)[order]
    taken = (most[:, None] - (sizes.cumsum(axis=-1) - sizes)).clip(0, sizes)
    least: Floats = first @ cases - (np.take_along_axis(harm, order, -1) * taken).sum(axis=-1)
    return np.maximum(least, 0)


def _kept_square(one: Floats, other: Floats) -> Floats:
    """The least that a mean of the two can keep, when squared, of the mean of their squares."""
    kept: Floats = 4 * one * other / np.maximum((one + other) ** 2, 1e-300)
    return kept


def _quadrature() -> tuple[Floats, Floats]:
    """For each blur, an upper sum's weight on each step of frequency, and all beyond the last."""
    shifts = np.arange(0, 4, 0.05).tolist()
    kept = [
        max(math.exp(blur * (blur / 2 - z)) * math.erfc((blur - z) / 2**0.5) / 2 for z in shifts)
        for blur in _BLURS.tolist()
    ]
    scale, reach = 1 / (math.pi * np.array(kept)), _FREQUENCIES[:, None] * _BLURS
    steps, damping = np.diff(np.arcsinh(_FREQUENCIES))[:, None], np.exp(-(reach**2) / 2)
    return steps * damping[:-1] * scale, damping[-1] / reach[-1] ** 2 * scale


_QUADRATURE = _quadrature()
