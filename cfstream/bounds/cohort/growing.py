"""Limits that hold together on growing sets of an ended cohort, such as those of its cut-offs."""

import math
from dataclasses import replace

import numpy as np

from cfstream.arrays import Floats
from cfstream.bounds.cohort import betting

_SLAB_STEP = 0.25
_MULTIPLES = np.array([1.0, 2.5, 6.0])
"""Of the bet that suits the largest set. The greater ones serve the smaller sets."""
_SHARES = np.array([0.8, 0.13, 0.07])
_ROUNDING = 1e-9


def growing_limits(sample: betting.BettingSample, miss: float) -> tuple[Floats, Floats]:
    """Lower limits on each set's total of label 1, and on that of label 0. The last is the largest.

    Each slab of the largest set's total has its own bets. The truth lies in one slab, so δ is not
    shared, and the limits are the least that any slab gives which its own bets do not reject.
    The two sides hold only together: some limit misses with chance 2 × `miss` at most.
    """
    whole = replace(sample, masses=sample.masses[-1])
    cases = whole.masses[:, betting.CASES]
    shares, centres = betting.slabs(float(cases.sum()), _SLAB_STEP)
    size, values = float(cases @ sample.each), np.tile(sample.each, (len(centres), 1))
    goal, scales = -math.log(miss * _SHARES.max()), betting.MONEY_BET_SCALES
    best = betting.best_bets(whole, values, centres[:, None], goal, scales, shifts=best_shifts)
    bets = best[:, None] * _MULTIPLES
    stakes = bets[..., None] * sample.each
    table = betting.terms(stakes, centres[:, None, None], sample.heavy, sample.light, best_shifts)

    def by_slab(masses: Floats) -> Floats:
        excess = np.einsum("sgk,cbgk->scb", masses, table) + np.log(_SHARES * miss)
        limits = betting.mixture_root(excess, bets)
        limits[-1] = np.maximum(limits[-1], shares[:-1] * size)
        return limits

    ones, zeros = by_slab(sample.masses), by_slab(betting.flipped(sample.masses))[:, ::-1]
    most = (shares[1:] + _ROUNDING) * size
    possible = (ones[-1] <= most) & (zeros[-1] <= most[::-1])
    if not possible.any():
        return np.zeros(len(ones)), np.zeros(len(ones))
    return ones[:, possible].min(axis=1), zeros[:, possible].min(axis=1)


def best_shifts(stakes: Floats, centres: Floats, heavy: Floats) -> Floats:
    """The μ under which ln M grows fastest if labels are 1 at the centre's rate, for stakes ≥ 0.

    With u = (1 − p)·exp(μ) it solves (1 − m)/(1 − u) + m/(1 − u·exp(−v)) = 1/p, a quadratic.
    """
    chance, fall = 1 / heavy, np.exp(-stakes)
    middle = 1 + fall - chance * ((1 - centres) * fall + centres)
    root = np.sqrt(np.maximum(middle**2 - 4 * fall * (1 - chance), 0))
    shifts: Floats = np.clip(np.log(2 / (middle + root)), 0, stakes)
    return shifts
