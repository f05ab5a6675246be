"""Every outcome of a few coins, with its exact chance."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import hypergeom

from cfstream.bounds.cohort import betting
from cfstream.bounds.cohort.growing import growing_limits
from cfstream.bounds.cohort.hypergeometric import least_count
from cfstream.bounds.cohort.slab_bets import best_steps

COINS = 5
chances = st.lists(st.floats(0.01, 0.99), min_size=COINS, max_size=COINS).map(np.array)
values = st.lists(st.floats(-30, 30), min_size=COINS, max_size=COINS).map(np.array)
labels = st.lists(st.integers(0, 1), min_size=COINS, max_size=COINS).map(np.array)


def outcomes(chance):
    for coins in map(np.array, product((0, 1), repeat=len(chance))):
        yield coins, np.where(coins, chance, 1 - chance).prod()


def masses(coins, label, light=0.0, pending=False):
    rows = np.zeros((len(coins), betting.MASSES))
    rows[:, betting.CASES] = 1
    split = np.stack(np.broadcast_arrays(1 - light + 0 * coins, light), axis=1)
    late = np.broadcast_to(pending, len(coins))
    for columns, which in (
        (betting.ZEROS, ~late & (label == 0)),
        (betting.ONES, ~late & (label == 1)),
        (betting.PENDING, late),
    ):
        rows[:, columns] = split * (coins * which)[:, None]
    return rows


def wealth(rows, stakes, centre, heavy, light, label):
    return np.exp((rows * betting.terms(stakes, centre, heavy, light)).sum() - stakes @ label)


@given(chances, values, labels, st.floats(0.001, 1), st.floats(0, 1))
def test_a_bets_wealth_has_mean_one(chance, value, label, bet, centre):
    weight = 1 / chance
    mean = sum(
        odds * wealth(masses(coins, label), bet * value, centre, weight, weight, label)
        for coins, odds in outcomes(chance)
    )
    assert mean == pytest.approx(1, rel=1e-9)


@given(values, labels, st.floats(0.001, 1), st.floats(0, 1))
def test_the_mean_is_one_when_each_chance_follows_the_coins_before_it(value, label, bet, centre):
    mean = 0.0
    for coins in map(np.array, product((0, 1), repeat=COINS)):
        seen = np.concatenate([[0], np.cumsum(coins * label)[:-1]])
        chance = 0.7 / (1 + 3 * seen)
        odds, weight = np.where(coins, chance, 1 - chance).prod(), 1 / chance
        mean += odds * wealth(masses(coins, label), bet * value, centre, weight, weight, label)
    assert mean == pytest.approx(1, rel=1e-9)


@given(chances, values, labels, labels, st.floats(0.001, 1), st.floats(0, 1))
def test_split_chances_and_late_labels_only_lower_the_wealth(chance, value, label, late, bet, m):
    heavy, light = 1.4 / chance, np.maximum(0.8 / chance, 1)
    share = (heavy - 1 / chance) / (heavy - light)
    for coins, _ in outcomes(chance):
        # Both clip at the stratum's least chance, and the first takes each case's own weight.
        exact = wealth(masses(coins, label, 1.0), bet * value, m, heavy, 1 / chance, label)
        rows = masses(coins, label, share, late == 1)
        assert wealth(rows, bet * value, m, heavy, light, label) <= exact * (1 + 1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("ones", range(0, 11, 2))
def test_the_fixed_list_misses_no_more_than_it_may_at_any_look(ones):
    chance, miss = np.resize([0.3, 0.6], 10), 0.3
    label, missed = (np.arange(10) < ones).astype(int), 0.0
    for coins, odds in outcomes(chance):
        by_stratum = masses(coins, label)[:, None, :] * np.resize(np.eye(2), (10, 2))[:, :, None]
        weight = 1 / chance[:2]
        limits = betting.fixed_list_limit(
            betting.BettingSample(np.cumsum(by_stratum, axis=0), weight, weight), miss
        )
        missed += odds * (limits > np.cumsum(label)).any()
    assert missed <= miss


@given(chances, values, labels, st.floats(0.001, 1), st.floats(0, 1))
def test_the_best_shifts_keep_the_mean_at_one_and_grow_no_slower(chance, value, label, bet, m):
    weight, stakes = 1 / chance, bet * np.abs(value)
    best = betting.terms_of(best_steps(stakes, m, weight), weight, weight)
    plain = betting.terms(stakes, m, weight, weight)
    mean = sum(
        odds * np.exp((masses(coins, label) * best).sum() - stakes @ label)
        for coins, odds in outcomes(chance)
    )
    assert mean == pytest.approx(1, rel=1e-9)
    expected = m * masses(chance, np.ones(COINS)) + (1 - m) * masses(chance, np.zeros(COINS))
    assert ((expected * (best - plain)).sum(axis=1) >= -1e-9).all()


@given(st.floats(1e-10, 0.9999), st.floats(1e-9, 1 - 1e-9))
def test_both_best_steps_grow_with_the_stake(chance, centre):
    stakes = np.geomspace(1e-12, 1e6, 400)
    _, zero, one = best_steps(stakes, centre, 1 / chance)
    assert (zero <= 0).all() and (one >= 0).all() and (zero > np.log1p(-chance)).all()
    assert (np.diff(zero) <= 1e-7 * -zero[1:]).all()
    assert (np.diff(one) >= -1e-7 * stakes[1:]).all()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_growing_limits_miss_no_more_than_they_may_and_do_narrow(seed):
    rng, miss = np.random.default_rng(seed), 0.3
    chance, value = rng.uniform(0.3, 0.8, 9), rng.lognormal(0, 0.5, 9)
    label = (rng.random(9) < 0.1 + 0.16 * seed).astype(int)
    truths, missed, narrowed = [np.cumsum(value * y) for y in (label, 1 - label)], 0, 0
    for coins, odds in outcomes(chance):
        sets = np.tri(9)[:, :, None] * masses(coins, label)
        sets[..., betting.WEIGHT] = np.tri(9) / chance
        found = growing_limits(betting.BettingSample(sets, 1 / chance, 1 / chance, value), 2 * miss)
        missed += odds * (np.array(found) > np.array(truths) + 1e-9).any()
        narrowed += odds * (sum(found)[-1] > value @ coins)
    assert missed <= 2 * miss and narrowed > 0.2


@given(st.integers(1, 3000), st.data(), st.sampled_from([1e-6, 0.025, 0.3]))
def test_the_hypergeometric_limit_is_the_exact_one(cases, data, miss):
    drawn = data.draw(st.integers(0, cases))
    found = data.draw(st.integers(0, drawn))
    tails = hypergeom.sf(found - 1, cases, np.arange(cases + 1), drawn)
    allowed = [np.flatnonzero(tails > miss * slack)[0] for slack in (1 - 1e-9, 1 + 1e-9)]
    assert allowed[0] <= least_count(cases, drawn, found, miss) <= allowed[1]
