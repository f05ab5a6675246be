"""Limits that contradict each other widen a figure, and never narrow it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cfstream.bounds.certified import (
    certified_eta,
    certify_cdf,
    certify_error_rate,
    forecast_eta,
    reconciled_rates,
)
from cfstream.bounds.evidence import Guarantee
from cfstream.bounds.overlap import CROSSED, reconcile
from cfstream.bounds.self_selection import SelfSelectedCounts, audits_overlap, self_selected_risk
from cfstream.bounds.threshold import _mass
from cfstream.monitor.figures.agreement import BARELY
from tests.support.populations import Population, batches, covers, error_rate

BEFORE, AFTER = Population.continuous(), Population.continuous(shift=0.6)
NONE, PARTIAL, PURE = (BEFORE.policy(0.7, c, e) for c, e in ((None, 0), (0.5, 0.2), (None, 0.2)))
SHARES = st.integers(0, 20).map(lambda twentieths: twentieths / 20)


def drifted(seed, policy=PURE, after=AFTER):
    stream = BEFORE.stream(policy, 5000, np.random.default_rng(seed))
    return stream.add(20_000, population=after).evidence()


@given(st.lists(st.tuples(SHARES, SHARES).map(sorted), min_size=1, max_size=5))
def test_intervals_give_their_common_part_or_else_their_hull(intervals):
    lower, upper, overlap = reconcile(intervals)
    points = [n / 20 for n in range(21)]
    common = [x for x in points if all(low <= x <= high for low, high in intervals)]
    kept = common or [end for interval in intervals for end in interval]
    assert (lower, upper) == (min(kept), max(kept))
    assert 0 <= overlap <= 1 if common else overlap == CROSSED


def test_an_interval_whose_own_ends_cross_says_nothing():
    assert reconcile([(0.3, 0.2)]) == (0, 1, CROSSED)


@pytest.mark.parametrize("declared", [{}, {"fixed_cutoffs": True}, {"drift_tolerance": 0.001}])
@pytest.mark.parametrize("seed", range(3))
def test_crossed_limits_cover_the_baselines_truth_and_the_streams(seed, declared):
    evidence, guarantee = drifted(seed), Guarantee(**declared)
    bound = certify_error_rate(evidence, guarantee)
    assert bound.overlap == CROSSED
    for population in (BEFORE, AFTER):
        assert bound.interval.lower < error_rate(population.regions(PURE)) < bound.interval.upper
        for label in (0, 1):
            band = certify_cdf(evidence, label, guarantee)
            assert band.overlap == CROSSED
            assert covers(band.lower, population.cdf(label), band.upper)
            assert (np.diff([band.lower, band.upper]) >= 0).all()
            assert band.floor <= band.reachable <= band.eta
            assert band.eta == certified_eta(evidence, label, guarantee)


@pytest.mark.parametrize("baseline", [1000, 0])
@pytest.mark.parametrize("policy", [NONE, PARTIAL, PURE])
def test_a_hull_contains_the_common_part(policy, baseline):
    stream = BEFORE.stream(policy, baseline, np.random.default_rng(0)).add(3000)
    stream.change_policy(PARTIAL)
    for size in (0, 30, 3000):
        evidence = stream.add(size).evidence()
        for label in (0, 1):
            inner, outer = (certify_cdf(evidence, label, Guarantee(hull=h)) for h in (False, True))
            assert covers(outer.lower, np.array([inner.lower, inner.upper]), outer.upper)


@pytest.mark.parametrize("policy", [PARTIAL, PURE])
def test_a_steady_stream_seldom_crosses_or_barely_overlaps(policy):
    doubted = 0
    for seed in range(30):
        stream, overlaps = BEFORE.stream(policy, 1000, np.random.default_rng(seed)), []
        for size in batches(10**6, 4):
            evidence = stream.add(size).evidence()
            overlaps += [certify_cdf(evidence, y, Guarantee()).overlap for y in (0, 1)]
            overlaps += [certify_error_rate(evidence, Guarantee()).overlap]
        doubted += min(overlaps) < BARELY
    assert doubted <= 1


def test_more_good_declined_cases_than_declined_ones_leave_the_rate_unknown():
    evidence = drifted(0, NONE, Population.continuous(shift=3))
    found = reconciled_rates(evidence, Guarantee())
    rate = found.rates.bad_among_declined
    assert (rate.lower, rate.upper, found.overlap) == (0, 1, CROSSED)


def test_a_monotone_limit_under_the_lower_one_gives_way():
    mass = BEFORE.mass.copy()
    low = BEFORE.knots < PARTIAL.edge
    mass[:, low] = mass[::-1, low]
    stream = Population(BEFORE.knots, mass).stream(PURE, 0, np.random.default_rng(0)).add(20_000)
    stream.change_policy(PARTIAL)
    bound = certify_error_rate(stream.add(20_000).evidence(), Guarantee(monotone=True))
    assert (bound.upper_if_monotone, bound.overlap) == (bound.interval.upper, CROSSED)


def test_the_mass_that_a_threshold_would_move_takes_the_hull():
    after = Population.continuous(prevalence=0.8)
    evidence = drifted(0, after=after)
    cut = evidence.under(PURE.threshold)
    mass = _mass(evidence, 1, cut + 30, 0.05, single_look=True)
    for population in (BEFORE, after):
        assert mass.lower < population.mass[1, cut + 1 : cut + 31].sum() < mass.upper


def test_audits_that_contradict_the_volunteers_give_the_hull_of_both():
    volunteers = {"volunteered": ((600, 400), (400, 2000)), "silent": (4000, 2600)}
    alone = self_selected_risk(SelfSelectedCounts(**volunteers)).error_rate
    counts = SelfSelectedCounts(**volunteers, audited=((950, 50), (50, 950)))
    risk = self_selected_risk(counts)
    assert not risk.consistent
    assert risk.error_rate.lower < 0.05
    assert risk.error_rate.upper == pytest.approx(alone.upper, abs=0.01)
    assert audits_overlap(counts, 0.05, None, single_look=False) == CROSSED


def test_a_forecast_does_not_take_magnified_noise_for_a_contradiction():
    future = BEFORE.stream(PURE, 5000, np.random.default_rng(0)).add(100).evidence().scaled(4096)
    assert certify_cdf(future, 1, Guarantee()).overlap == CROSSED
    assert forecast_eta(future, 1, Guarantee()) < certified_eta(future, 1, Guarantee())
