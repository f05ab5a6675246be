"""Gaps that hold at all times, against every pair of counts and every outcome of a few coins."""

from itertools import product

import numpy as np
import pytest

from cfstream.bounds.cohort import betting
from cfstream.bounds.cohort.cases import UNKNOWN, Cases, Method, Strata
from cfstream.bounds.cohort.gaps import Group, gaps

CHANCES = np.array([0.3, 0.6])
BETS = np.repeat(2.0 ** np.arange(-17, 3), 7)[:, None]
CENTRES = np.tile([0.005, 0.05, 0.2, 0.5, 0.8, 0.95, 0.995], 20)[:, None]


def declined(stratum, coins, label):
    size, weight = len(coins), 1 / CHANCES
    no = np.zeros(size, bool)
    return Cases(
        first=np.zeros(1),
        last=np.zeros(1),
        strata=Strata(weight, weight, weight),
        cell=np.zeros(size, int),
        count=np.ones(size),
        accepted=no,
        stratum=stratum,
        light=np.zeros(size),
        explored=coins,
        unsure=no,
        label=np.where(coins, label, UNKNOWN).astype(np.int8),
        unknowable=no,
    )


def bad_rate_gap(own, other, delta):
    groups = (
        Group(each, Method(delta, ended=False), bad=1, audited=False) for each in (own, other)
    )
    return gaps(*groups)["bad_rate"]


def mixtures(cases, label):
    """Each rate of this label that the labels seen allow, and the proof's P if it is true."""
    weight, seen = 1 / CHANCES[cases.stratum], cases.label == label
    shift = np.minimum(BETS * CENTRES, betting.greatest_loss(weight))
    excess = (shift + cases.explored * betting.reward(BETS * seen - shift, weight)).sum(axis=1)
    counts = seen.sum() + np.arange((~cases.explored).sum() + 1)
    mean = np.exp(np.minimum(excess[:, None] - BETS * counts, 300)).mean(axis=0)
    return counts / len(seen), 0.1 + 0.9 * mean


def least_by_search(own, other, goal):
    (ones, first), (zeros, second) = mixtures(own, 1), mixtures(other, 0)
    return (ones[:, None] + zeros - 1)[first[:, None] * second < goal].min()


@pytest.mark.parametrize("seed", range(12))
def test_the_limits_keep_every_pair_of_counts_that_the_product_allows_and_few_more(seed):
    rng, groups = np.random.default_rng(seed), []
    for size in rng.choice([3, 40, 600], 2):
        stratum, label = rng.integers(2, size=size), rng.random(size) < rng.choice([0.02, 0.4])
        groups.append(declined(stratum, rng.random(size) < CHANCES[stratum], label))
    gap = bad_rate_gap(*groups, delta=0.05)
    for least, pair in ((gap.lower, groups), (-gap.upper, groups[::-1])):
        assert least_by_search(*pair, 60) - 1e-9 <= least <= least_by_search(*pair, 40) + 1e-9


@pytest.mark.slow
def test_a_gap_misses_no_more_than_it_may_at_any_look():
    stratum, label = np.array([0, 0, 1, 0, 0, 1, 0, 0]), np.array([1, 0, 0, 1, 1, 0, 0, 1])
    own, delta, missed = np.arange(8) % 2 == 0, 0.9, 0.0
    for coins in map(np.array, product((False, True), repeat=8)):
        for look in range(2, 9):
            sides = [np.flatnonzero(among[:look]) for among in (own, ~own)]
            gap = bad_rate_gap(*(declined(stratum[s], coins[s], label[s]) for s in sides), delta)
            truth = label[sides[0]].mean() - label[sides[1]].mean()
            if not gap.lower - 1e-9 <= truth <= gap.upper + 1e-9:
                missed += np.where(coins, CHANCES[stratum], 1 - CHANCES[stratum]).prod()
                break
    assert 0 < missed <= delta
