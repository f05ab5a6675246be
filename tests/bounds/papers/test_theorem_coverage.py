"""The censored-feedback results against a known truth: scores that are uniform on [0, 1]."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cfstream.bounds import (
    ReassembledCdf,
    RegionCounts,
    cdf_band,
    comparison_bounds,
    dkw_eta,
    exploration_cost,
    nominal_bound,
    proposition1,
    proposition2,
    rate_interval,
    reassembly_errors,
    theorem3,
    theorem4,
)
from cfstream.bounds.papers.generalization import nominal_error_rate
from cfstream.errors import CfstreamError

DELTA = 0.05


def censored_run(rng, threshold, edge, epsilon, n=300, arrivals=3000):
    baseline, stream = rng.random(n), rng.random(arrivals)
    stream = stream[(stream >= threshold) | ((stream >= edge) & (rng.random(arrivals) < epsilon))]
    estimate = ReassembledCdf(
        baseline, stream, threshold=threshold, explore_limit=edge, epsilon=epsilon
    )
    return estimate, np.sort(np.concatenate([baseline, stream]))


def errors_at_steps(cdf, scores):
    """|F − F̂| is greatest at a step or just under it."""
    return np.maximum(abs(cdf(scores) - scores), abs(cdf(np.nextafter(scores, -1)) - scores))


def empirical_error(scores):
    scores = np.sort(scores)
    return errors_at_steps(lambda x: scores.searchsorted(x, "right") / len(scores), scores).max()


@pytest.mark.parametrize(("edge", "epsilon"), [(0.5, 0.0), (0.25, 0.3)])
def test_estimates_in_place_of_alpha_and_beta_break_the_bound(edge, epsilon):
    rng = np.random.default_rng(1)
    misses = []
    for _ in range(500):
        estimate, scores = censored_run(rng, 0.5, edge, epsilon)
        error = errors_at_steps(estimate, scores).max()
        misses.append(
            [
                theorem3(error, estimate.counts, alpha=0.5, beta=edge).probability <= DELTA,
                error >= nominal_bound(estimate.counts, DELTA).eta,
                empirical_error(scores) >= dkw_eta(DELTA, len(scores)),
            ]
        )
    with_true_values, nominal, pooled_dkw = np.mean(misses, axis=0)
    assert with_true_values <= DELTA
    assert nominal > 2.5 * DELTA
    assert pooled_dkw == 1


def test_the_lemmas_limit_the_error_in_each_region():
    rng = np.random.default_rng(2)
    closest = np.zeros(3)
    for _ in range(100):
        estimate, scores = censored_run(rng, 0.6, 0.2, 0.5, n=100, arrivals=200)
        regions = np.split(scores, scores.searchsorted([0.2, 0.6]))
        own = [
            empirical_error((part - start) / width)
            for part, start, width in zip(regions, (0, 0.2, 0.6), (0.2, 0.4, 0.4), strict=True)
        ]
        limits = reassembly_errors(estimate.counts, own, alpha=0.6, beta=0.2)
        errors = [errors_at_steps(estimate, part).max() for part in regions]
        closest = np.maximum(closest, np.divide(errors, limits))
    assert np.all((closest > 0.9) & (closest <= 1 + 1e-9))


def test_a_tie_at_a_cut_belongs_to_the_region_above_it():
    estimate = ReassembledCdf([1, 2, 3, 3], [2, 3], threshold=3, explore_limit=2, epsilon=0.5)
    assert estimate.counts == RegionCounts(n=4, l=1, m=2, k1=1, k2=1, epsilon=0.5)
    assert estimate([0, 1, 2, 3]) == pytest.approx([0, 0.25, 0.25 + 0.75 * 2 / 4.5, 1])
    with pytest.raises(CfstreamError, match="never labels"):
        ReassembledCdf([1, 2], [1], threshold=2)


@given(
    st.tuples(st.integers(0, 500), st.integers(1, 500)),
    st.floats(0, 1),
    st.lists(st.floats(0, 1), min_size=4, max_size=4),
)
def test_theorem_4_covers_any_gap_that_those_cdf_errors_allow(sizes, p0, cdfs):
    (n0, n1), (true0, true1, seen0, seen1) = sizes, cdfs
    risk = (1 - p0) * true1 + p0 * (1 - true0)
    empirical = (n1 * seen1 + n0 * (1 - seen0)) / (n0 + n1)
    errors = {"n0": n0, "n1": n1, "eta0": abs(true0 - seen0), "eta1": abs(true1 - seen1)}
    known = theorem4(**errors, p0=p0)
    assert abs(risk - empirical) <= known + 1e-12
    assert known <= theorem4(**errors, p0=(p0 / 2, (1 + p0) / 2)) + 1e-12


def test_the_nominal_error_rate_is_the_empirical_risk_plus_theorem_4():
    label0, label1 = RegionCounts(760, 700, 700, 0, 2000), RegionCounts(240, 100, 100, 0, 6000)
    interval = nominal_error_rate(label0, label1, 0.06)
    eta0, eta1 = (math.sqrt(m * math.log(100) / 2) / n for m, n in ((700, 760), (100, 240)))
    p0 = rate_interval(760, 1000, 0.02, single_look=True).lower
    assert interval.estimate == pytest.approx(0.16)
    assert interval.upper == pytest.approx(0.16 + 3 * (0.76 - p0) + p0 * eta0 + 0.24 * eta1)
    stratified = nominal_error_rate(label0, label1, 0.06, prevalence=0.5)
    assert stratified.estimate == pytest.approx((60 / 760 + 100 / 240) / 2)


@given(st.floats(0, 20), st.floats(0, 1), st.floats(0, 1), st.floats(1, 9))
def test_proposition_1_holds_under_the_stated_conditions(growth, a, b, n_eta_squared):
    least = 1 / (2 + growth)
    low, high = (
        proposition1(math.sqrt(n_eta_squared / 1000), n=1000, alpha=alpha, growth=growth)
        for alpha in sorted(least + (1 - least) * share for share in (a, b))
    )
    assert low <= high * (1 + 1e-9)


def test_proposition_1_fails_for_a_low_threshold():
    low, high = (proposition1(0.04, n=1000, alpha=alpha, growth=1) for alpha in (0.05, 0.25))
    assert low > 5 * high


@given(st.lists(st.floats(0, 1), min_size=4, max_size=4))
def test_proposition_2_holds_at_the_expected_counts(shares):
    (beta, alpha), epsilons = sorted(shares[:2]), sorted(shares[2:])
    rare, often = (
        proposition2(0.04, n=1000, arrivals=5000, alpha=alpha, beta=beta, epsilon=epsilon)
        for epsilon in epsilons
    )
    assert often <= rare * (1 + 1e-9)


def test_the_cost_of_exploration_is_the_integral_over_each_tier():
    uniform = np.linspace(0, 1, 200_001)
    cost = exploration_cost(uniform, threshold=0.5, tiers=[(0.4, 0.5), (-math.inf, 0.1)], c=2)
    near, far = 2 * (math.exp(0.05) - 1), 2 * (math.exp(0.25) - math.exp(0.05))
    assert cost == pytest.approx(0.5 * near + 0.1 * far, rel=1e-4)
    with pytest.raises(CfstreamError, match="limits must fall"):
        exploration_cost(uniform, threshold=0.5, tiers=[(0.1, 0.5), (0.2, 0.1)], c=2)


def test_each_comparison_bound_solves_its_formula():
    n = 5000
    hoeffding, glivenko, binomial, polynomial = comparison_bounds(0.05, n)
    chances = [
        2 * math.exp(-2 * n * hoeffding**2),
        8 * (n + 1) * math.exp(-n * glivenko**2 / 32),
        4 * (1 + 2 * n) * math.exp(-n * binomial**2 / 8),
        8 * (n + 1) ** 2 * math.exp(-n * polynomial**2 / 32),
    ]
    assert chances == pytest.approx([0.05] * 4)


def test_the_public_primitives_give_the_worked_values():
    band = np.array(cdf_band(range(1, 1001), [500, 30]))
    assert band.T.ravel() == pytest.approx([0.428631, 0.571369, 0.010180, 0.065471], abs=1e-6)
    assert np.array(cdf_band([], [1.0])).ravel().tolist() == [0, 1]
    assert rate_interval(0, 20, single_look=True).upper == pytest.approx(1 - 0.025 ** (1 / 20))
