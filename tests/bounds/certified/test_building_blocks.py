"""Worked values, and the identities that the proofs rest on, checked exactly."""

import math
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import comb

from cfstream.bounds.certified import (
    budget,
    clopper_pearson,
    rate_limits,
    rate_log_evalue,
    staircase,
    tuning,
)
from cfstream.bounds.certified.band import epoch, sample_band
from cfstream.bounds.certified.mean import STAKES, mean_limit
from cfstream.bounds.certified.pooling import Budget, by_policy, pools
from cfstream.bounds.certified.weighted import WeightedRegion, _lower, _upper, weighted_bands
from cfstream.bounds.evidence import Cumulative
from tests.support.populations import Policy, Population, Stream, batches, covers


def counts(*cumulative):
    return Cumulative.exact(np.array(cumulative, float))


def binomial(n, p):
    k = np.arange(n + 1)
    return k, comb(n, k) * p**k * (1 - p) ** (n - k)


@pytest.mark.parametrize(
    ("single_look", "lower", "upper"),
    [
        (True, [0.014032, 0.454230], [0.053382, 0.545770]),
        (False, [0.010180, 0.428631], [0.065471, 0.571369]),
    ],
)
def test_the_band_of_one_sample_has_its_worked_values(single_look, lower, upper):
    band = sample_band(counts(30, 500, 1000), counts(0, 0, 0), 0.05, single_look)
    assert band.lower[:2] == pytest.approx(lower, abs=1e-6)
    assert band.upper[:2] == pytest.approx(upper, abs=1e-6)


def test_under_32_cases_the_all_times_band_says_nothing():
    assert sample_band(counts(15, 31), counts(0, 0), 0.05, False).at(0) == (0, 1)
    assert sample_band(counts(0, 32), counts(0, 0), 0.05, False).upper[0] < 0.5


@given(st.data())
def test_unknown_cases_widen_the_band_past_that_of_any_sample_they_could_make(data):
    low, high = (data.draw(st.integers(1, 300)) for _ in range(2))
    extra_low, extra_high = (data.draw(st.integers(0, 400)) for _ in range(2))
    true_low = low + data.draw(st.integers(0, extra_low))
    true_high = high + data.draw(st.integers(0, extra_high))
    wide = sample_band(
        counts(low, low + high), counts(extra_low, extra_low + extra_high), 0.1, True
    )
    true = sample_band(counts(true_low, true_low + true_high), counts(0, 0), 0.1, True)
    assert wide.lower[0] <= true.lower[0] + 1e-12
    assert wide.upper[0] >= true.upper[0] - 1e-12


def test_the_jeffreys_sequence_has_its_worked_value():
    assert rate_limits(30, 1000, 0.05) == pytest.approx((0.014279, 0.054018), abs=1e-6)


@given(st.floats(0, 1), st.floats(1, 1e9), st.floats(1e-9, 0.9))
def test_the_jeffreys_limits_lie_where_the_evidence_reaches_one_over_delta(share, n, delta):
    k = share * n
    lower, upper = rate_limits(k, n, delta)
    assert 0 <= lower <= share <= upper <= 1
    for limit in (lower, upper):
        if 1e-7 < limit < 1 - 1e-7:
            excess = rate_log_evalue(k, n, limit) + math.log(delta)
            # At a sliver of a case the root is not reached, but only on the safe side.
            assert -1e-4 < excess < (1e-4 if min(k, n - k) > 0.1 else 1)


def test_the_jeffreys_evidence_has_mean_one():
    k, chance = binomial(40, 0.13)
    assert chance @ np.exp(rate_log_evalue(k, 40, 0.13)) == pytest.approx(1)


@pytest.mark.parametrize("limits", [rate_limits, clopper_pearson])
def test_limits_reach_the_ends_with_no_success_no_failure_or_no_trial(limits):
    lower, upper = limits([0, 9, 0], [9, 9, 0], 0.05)
    assert (lower[0], upper[1], lower[2], upper[2]) == (0, 1, 0, 1)
    assert 0.3 < upper[0] == pytest.approx(1 - lower[1])


def test_each_clopper_pearson_limit_leaves_half_of_delta_in_its_tail():
    lower, upper = clopper_pearson(7, 30, 0.1)
    assert binomial(30, lower)[1][7:].sum() == pytest.approx(0.05)
    assert binomial(30, upper)[1][:8].sum() == pytest.approx(0.05)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_limit_on_a_mean_ever_fails_with_chance_just_under_delta(sign):
    """Exactly, over every path of 250 trials."""
    p, delta, lam = 0.3, 0.3, sign * STAKES
    alive, failed = np.ones(1), 0.0
    for n in range(1, 251):
        alive = np.convolve(alive, [1 - p, p])
        for k in np.flatnonzero(alive > 1e-9)[::-sign]:
            if sign * (mean_limit(lam, k * np.log1p(lam), n, delta) - p) <= 0:
                break
            failed, alive[k] = failed + alive[k], 0
    assert delta / 5 < failed <= delta


@pytest.mark.parametrize(("n", "beta"), [(30, 0.5), (240, 0.02), (900, 0.3)])
def test_the_staircase_spends_no_more_than_delta_on_average(n, beta):
    k, chance = binomial(n, beta)
    steps = [staircase.beta_steps(count, n) for count in k]
    for holds in ([s.lower <= beta for s in steps], [s.upper >= beta for s in steps]):
        mean = chance @ np.exp(staircase.RELIEF)[np.argmax(holds, axis=1)[:, 0]]
        assert 0.3 < mean <= 1


def weighted_misses(population, policy, single_look, sizes, runs, delta):
    cut = int(np.searchsorted(population.knots, policy.threshold)) - 1
    guess = tuning.Guess(policy.epsilon, population.cdf(1)[cut], 0.0, False)
    missed = 0
    for seed in range(runs):
        stream = Stream(population, policy, None, np.random.default_rng(seed))
        for size in sizes:
            period = stream.add(size).evidence().periods[0]
            low = WeightedRegion.explored(period.explored, 1, cut)
            high = WeightedRegion.disclosed(period.disclosed, 1, cut, policy.epsilon)
            band = weighted_bands(low, high, guess, delta, single_look, np.zeros(1))
            if not covers(band.lower[0], population.cdf(1), band.upper[0]):
                missed += 1
                break
    return missed / runs


@pytest.mark.slow
@pytest.mark.parametrize(("declined", "epsilon"), [(0.5, 0.2), (0.8, 0.02), (0.97, 0.5), (0.8, 1)])
def test_the_weighted_band_uses_much_of_its_delta_and_no_more(declined, epsilon):
    population = Population.continuous(cells=400)
    policy = population.policy(declined, None, epsilon)
    assert 0.08 < weighted_misses(population, policy, True, [20_000], 600, 0.3) <= 0.3


@pytest.mark.slow
def test_the_weighted_band_holds_when_watched_closely_and_its_one_look_form_does_not():
    population, sizes = Population.continuous(cells=100), batches(10**6, 100, first=500)
    policy = population.policy(0.8, None, 0.2)
    assert weighted_misses(population, policy, False, sizes, 40, 0.3) <= 0.3
    assert weighted_misses(population, policy, True, sizes, 40, 0.3) > 0.6


@pytest.mark.parametrize("single_look", [False, True])
@pytest.mark.parametrize(("sign", "limit_of"), [(1, _lower), (-1, _upper)])
def test_a_weighted_limit_is_where_the_least_martingale_of_any_completion_rejects(
    sign, limit_of, single_look
):
    rng, checked = np.random.default_rng(0), 0
    for _ in range(300):
        size, other_size = rng.integers(20, 400, 2)
        counted = rng.integers(1, size)
        unknown_counted, unknown_rest, unknown_other = rng.integers(0, 20, 3)
        weight, other_weight = rng.permutation([1, 0.2])
        lam, n = rng.choice([0.9, 0.3, 0.05]), size + other_size
        per_case = np.array([[rng.uniform(1, 9) / n]])
        per_unknown = 0 * per_case if single_look else per_case
        unknown = unknown_counted + unknown_rest
        own = WeightedRegion(counts(counted), counts(unknown_counted), size, unknown, weight)
        other = WeightedRegion(counts(0), counts(0), other_size, unknown_other, other_weight)
        limit = limit_of(own, other, np.array([[lam]]), n * per_case, per_unknown).item()
        if not 1e-6 < limit < 1 or 1 + sign * lam * weight * (1 / limit - 1) < 1e-6:
            continue
        terms = np.log1p(sign * lam * np.array([weight * (1 / limit - 1), -weight, -other_weight]))
        known = terms @ [counted, size - counted, other_size] - n * per_case.item()
        completions = product((0, unknown_counted), (0, unknown_rest), (0, unknown_other))
        least = min(known + (terms - per_unknown.item()) @ added for added in completions)
        assert least == pytest.approx(0, abs=1e-6)
        checked += 1
    assert checked > 100


def test_epochs_share_delta_and_pay_doobs_factor():
    sizes = np.unique(np.geomspace(1, 1e15, 4000).round())
    for method in (epoch, tuning.Guess(0.2, 0.4, 0.0, False).epoch):
        found = [(n, *method(n, 1.0)) for n in sizes]
        assert all(n0 <= n for n, n0, _ in found)
        assert 0.85 < math.e * sum(delta for n0, delta in {f[1:] for f in found} if n0) <= 1


def test_every_budget_sums_to_one():
    for each in (budget.BANDS, budget.BANDS_WITHOUT_BASELINE):
        parts = each.baseline, *each.policies, *each.edges, *each.complements
        assert sum(parts) == pytest.approx(1)
    for each in (budget.CHANCE, budget.CHANCE_AT_FIXED_CUTOFFS):
        assert each.baseline + sum(each.cuts) + sum(each.thresholds) == pytest.approx(1)
    assert sum(budget.STREAM_ONLY) == pytest.approx(1)


@given(st.lists(st.tuples(st.integers(0, 5), st.sampled_from([0, 0.1, 0.2])), min_size=2))
def test_pools_keep_their_shares_as_others_begin_and_never_overspend(choices):
    policies = [Policy(cut, cut - (epsilon > 0), epsilon) for cut, epsilon in choices]
    population = Population.tied()
    periods = [Stream(population, p, None, None).evidence().periods[0] for p in policies]
    before, after = (
        [pool.share for pool in pools(each, by_policy, Budget(0.5, 0.3, 0.2))]
        for each in (periods[:-1], periods)
    )
    assert after[: len(before)] == before
    assert sum(after) <= 1
