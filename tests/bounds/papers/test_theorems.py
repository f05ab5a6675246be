import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, multinomial

from cfstream import bounds
from cfstream.bounds import (
    RegionCounts,
    corollary1,
    dkw,
    dkw_eta,
    least_eta,
    nominal_bound,
    theorem2,
    theorem3,
    theorem3_a_priori,
)
from cfstream.bounds.papers import a_priori
from cfstream.errors import CfstreamError

EXPLORING = RegionCounts(n=50, l=7, m=27, k1=30, k2=100, epsilon=0.5)


def six_digits(expected):
    return pytest.approx(expected, rel=5e-6)


@st.composite
def region_counts(draw):
    n = draw(st.integers(1, 5000))
    m = draw(st.integers(0, n))
    epsilon = draw(st.sampled_from([0, 1e-6, 0.2, 1]))
    stream = st.integers(0, 10**9)
    k1 = draw(stream) if epsilon else 0
    return RegionCounts(n, draw(st.integers(0, m)), m, k1, draw(stream), epsilon)


def test_theorem_2_gives_the_worked_terms():
    terms = theorem2(0.15, n=50, m=24, k=100, alpha=0.5)
    assert tuple(terms) == six_digits((0.0591496, 0, 1.00932e-5))


def test_theorem_2_solves_to_the_worked_eta():
    eta = least_eta(lambda eta: theorem2(eta, n=50, m=24, k=100, alpha=0.5).probability, 0.05)
    assert eta == six_digits(0.153068)


def test_theorem_3_gives_the_worked_terms():
    terms = theorem3(0.12, EXPLORING, alpha=0.5, beta=0.16)
    assert tuple(terms) == six_digits((0.00158098, 0.00169985, 0.000124962))
    assert EXPLORING.alpha_hat == pytest.approx(0.4895935, abs=1e-7)


def test_corollary_1_gives_the_worked_terms():
    terms = corollary1(0.2, n=50, m=24, arrivals=20, alpha=0.5)
    assert tuple(terms) == six_digits((0.00234176, 0, 0.00139484))


def test_a_term_is_1_under_its_offset_though_the_square_is_large():
    assert tuple(theorem2(0.01, n=1000, m=500, k=0, alpha=0.55)) == (1, 0, 1)
    assert theorem2(0.01, n=1000, m=500, k=0, alpha=0.55).probability == 1


def test_a_region_without_mass_adds_nothing_beyond_its_offset():
    assert theorem2(0.11, n=50, m=0, k=0, alpha=0.1).censored == 0
    assert theorem2(0.09, n=50, m=0, k=0, alpha=0.1).censored == 1


def test_without_censoring_theorem_2_is_dkw():
    terms = theorem2(0.1, n=50, m=0, k=150, alpha=0)
    assert terms.probability == pytest.approx(dkw(0.1, 200)) == pytest.approx(2 * math.exp(-4))
    assert dkw(dkw_eta(0.05, 200, dimensions=3), 200, dimensions=3) == pytest.approx(0.05)


def test_theorems_6_and_7_double_each_term_in_two_dimensions():
    flat = theorem3(0.12, EXPLORING, alpha=0.5, beta=0.16, dimensions=2)
    assert tuple(flat) == six_digits((0.00316196, 0.0033997, 0.000249924))
    assert theorem2(0.15, n=50, m=24, k=100, alpha=0.5, dimensions=2).censored == six_digits(
        0.1182992
    )


def test_theorem_6_as_printed_fails_for_a_quadrant_that_meets_both_regions():
    # Four equal atoms, (0|1, 0|10), cut by x1 + x2 = 5. The quadrant under (0, 10) holds half of
    # each region, so with 50 cases in each its count is Binomial(100, 1/2).
    true_chance = 2 * binom.cdf(30, 100, 0.5)
    printed = theorem2(0.2, n=100, m=50, k=0, alpha=0.5, dimensions=2).probability
    assert true_chance > 80 * printed


@given(region_counts(), st.floats(0.001, 1), st.floats(0, 1))
def test_without_exploration_theorem_3_is_theorem_2(counts, eta, alpha):
    n, m, k = counts.n, counts.m, counts.k2
    three = theorem3(eta, RegionCounts(n, m, m, 0, k), alpha=alpha, beta=alpha)
    assert tuple(three) == pytest.approx(tuple(theorem2(eta, n=n, m=m, k=k, alpha=alpha)))


@given(region_counts(), st.sampled_from([1e-12, 0.025, 0.9]))
def test_the_nominal_bound_is_theorem_3_solved_at_the_estimates(counts, delta):
    def terms(eta):
        return theorem3(eta, counts, alpha=counts.alpha_hat, beta=counts.beta_hat)

    eta, floor, at_target = nominal_bound(counts, delta, 0.08)
    assert eta == pytest.approx(least_eta(lambda eta: terms(eta).probability, delta), rel=1e-9)
    assert floor == pytest.approx(least_eta(lambda eta: terms(eta).censored, delta), rel=1e-9)
    assert at_target == terms(0.08)
    assert nominal_bound(counts, delta).terms.probability == pytest.approx(delta)


def test_waiting_leaves_the_floor_and_pure_exploration_has_none():
    eta, floor, _ = nominal_bound(RegionCounts(1000, 400, 400, 0, 10**12), 0.025)
    assert eta == pytest.approx(floor) == pytest.approx(0.4 * math.sqrt(math.log(80) / 800))
    eta, floor, _ = nominal_bound(RegionCounts(1000, 0, 400, 10**10, 10**11, 0.2), 0.025)
    assert floor == 0 < eta < 1e-4


def test_the_least_eta_is_on_the_safe_side_of_a_jump():
    def censored(eta):
        return theorem2(eta, n=50, m=0, k=0, alpha=0.1).censored

    assert least_eta(censored, 0.05) == pytest.approx(0.1)
    assert censored(least_eta(censored, 0.05)) == 0
    with pytest.raises(CfstreamError, match="stays above"):
        least_eta(lambda eta: 1.0, 0.05)


def test_the_a_priori_form_is_the_mean_of_theorem_3_over_every_outcome():
    counts, arrivals, chances = RegionCounts(50, 7, 27, 3, 4, 0.5), 30, [0.17, 0.5, 0.33]
    mean = np.zeros(3)
    for k1 in range(arrivals + 1):
        for k2 in range(arrivals + 1 - k1):
            after = RegionCounts(50, 7, 27, 3 + k1, 4 + k2, 0.5)
            chance = multinomial.pmf([k1, k2, arrivals - k1 - k2], arrivals, chances)
            mean += chance * np.array(theorem3(0.15, after, alpha=0.5, beta=0.16))
    terms = theorem3_a_priori(0.15, counts, arrivals=arrivals, alpha=0.5, beta=0.16)
    assert tuple(terms) == pytest.approx(tuple(mean), rel=1e-9)


def test_sampling_the_outcomes_of_many_arrivals_keeps_four_digits(monkeypatch):
    def terms():
        a_priori._outcomes.cache_clear()
        counts = RegionCounts(8000, 2960, 5040, epsilon=0.1)
        return tuple(theorem3_a_priori(0.012, counts, arrivals=20_000, alpha=0.63, beta=0.37))

    sampled = terms()
    monkeypatch.setattr(a_priori, "_MOST_POINTS", 10**6)
    assert sampled == pytest.approx(terms(), rel=5e-4)
    assert min(sampled) > 1e-4


@pytest.mark.parametrize("alpha", [0, 0.5, 1])
def test_no_arrivals_leave_theorem_2(alpha):
    before = theorem2(0.6, n=50, m=24, k=0, alpha=alpha)
    assert tuple(corollary1(0.6, n=50, m=24, arrivals=0, alpha=alpha)) == pytest.approx(before)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: RegionCounts(0, 0, 0), "n must be"),
        (lambda: RegionCounts(5, 0, 6), "m ≤ n"),
        (lambda: RegionCounts(5, 4, 3), "l ≤ m"),
        (lambda: RegionCounts(5, 1, 3, k1=2), "epsilon must be above 0"),
        (lambda: theorem3(0.1, EXPLORING, alpha=0.1, beta=0.2), "beta ≤ alpha"),
        (lambda: theorem2(math.nan, n=5, m=2, k=0, alpha=0.5), "eta must be"),
        (lambda: nominal_bound(EXPLORING, 0), "delta must"),
        (lambda: nominal_bound(EXPLORING, 0.05, -1), "target must"),
    ],
)
def test_impossible_arguments_are_refused_by_name(call, cause):
    with pytest.raises(CfstreamError, match=cause):
        call()


def test_every_public_name_has_an_example():
    assert [name for name in bounds.__all__ if ">>>" not in getattr(bounds, name).__doc__] == []


def test_importing_the_bounds_loads_no_heavy_library():
    check = "import sys, cfstream.bounds; print({'scipy', 'river', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"
