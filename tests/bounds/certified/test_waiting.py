"""The floor must not clear by waiting, and `reachable` must say where η settles."""

import numpy as np
import pytest

from cfstream.bounds.certified import certify_cdf, certify_error_rate, estimate_cdf
from cfstream.bounds.evidence import Evidence, Guarantee, KnotCounts
from tests.support.populations import Population, batches, coarsened

POPULATION = Population.continuous(cells=400)
NONE, PARTIAL, PURE = (
    POPULATION.policy(0.7, c, e) for c, e in ((None, 0), (0.5, 0.2), (None, 0.2))
)


def start(policy, seed=0, baseline=1000):
    return POPULATION.stream(policy, baseline, np.random.default_rng(seed))


def bound(stream, label=1, **declared):
    return certify_cdf(stream.evidence(), label, Guarantee(**declared))


@pytest.mark.slow
@pytest.mark.parametrize("declared", [{}, {"fixed_cutoffs": True}, {"drift_tolerance": 0.03}])
@pytest.mark.parametrize("baseline", [1000, 0])
@pytest.mark.parametrize("policy", [NONE, PARTIAL, PURE])
def test_eta_never_falls_under_an_earlier_floor_and_ends_near_the_last(policy, baseline, declared):
    for seed, label in np.ndindex(4, 2):
        stream, floor = start(policy, seed, baseline), 0
        for size in (0, *batches(10**11, 12)):
            now = bound(stream.add(size), label, **declared)
            assert now.eta >= floor - 1e-12
            floor = max(floor, now.floor)
        # The knots' spacing alone is worth 0.005.
        assert now.eta == pytest.approx(now.reachable, abs=0.003)
        assert now.eta == pytest.approx(now.floor, abs=0.008)


def test_without_exploration_the_floor_is_known_before_the_first_arrival():
    stream = start(NONE)
    floors = [[bound(stream.add(size), y).floor for y in (0, 1)] for size in (0, 10, 10**6)]
    assert floors[0] == floors[1] == floors[2]
    assert min(floors[0]) > 0.05


@pytest.mark.parametrize("baseline", [1000, 0])
@pytest.mark.parametrize("policy", [NONE, PARTIAL, PURE])
@pytest.mark.parametrize("label", [0, 1])
def test_few_arrivals_are_not_taken_for_a_stall(label, policy, baseline):
    stream = start(policy, baseline=baseline)
    for size in (0, 3, 30, 300, 3000):
        now = bound(stream.add(size), label)
        assert now.reachable - now.floor < 0.005


def test_missing_labels_raise_what_is_reachable_and_not_the_floor():
    stream = start(PURE, baseline=0).add(20_000, (0.05, 0.05))
    early = bound(stream)
    assert early.floor == 0
    assert early.reachable == pytest.approx(bound(stream.add(10**9, (0.05, 0.05))).eta, abs=0.01)
    assert early.reachable > 0.04


def test_coarse_knots_raise_what_is_reachable():
    coarse = coarsened(start(PURE, baseline=0).add(10**7).evidence(), 6)
    result = certify_cdf(coarse, 1, Guarantee())
    assert result.floor == 0
    assert result.reachable == pytest.approx(result.eta, abs=0.01)


def test_starting_to_explore_lifts_the_floor_at_once():
    stream = start(NONE).add(10_000)
    stream.change_policy(PURE)
    assert bound(stream).floor == 0
    assert bound(stream.add(45_000)).eta < 0.05


def test_when_exploration_stops_what_it_left_becomes_the_floor():
    stream = start(PURE).add(20_000)
    explored = bound(stream)
    stream.change_policy(NONE)
    assert bound(stream).floor == 0, "explored cases may still be maturing"
    after = bound(stream.add(10**7))
    assert 0.8 * explored.eta < after.floor <= after.eta <= explored.eta


@pytest.mark.parametrize("seed", range(3))
def test_a_floor_does_not_clear_by_waiting_after_the_edge_has_risen(seed):
    """Later arrivals still narrow β at the old edge, and so the old policy's band."""
    stream = start(POPULATION.policy(0.7, 0.1, 0.2), seed, baseline=0).add(10_000)
    stream.change_policy(POPULATION.policy(0.3))
    floor = bound(stream.add(100_000)).floor
    eta = bound(stream.add(10**11)).eta
    assert 0.8 * eta < floor <= eta


def test_labels_that_a_past_policy_still_awaits_are_no_part_of_the_floor():
    floors = []
    for missing in (0, 0.5):
        stream = start(PURE).add(200_000, (missing, missing))
        stream.change_policy(NONE)
        floors.append(bound(stream.add(1000)).floor)
    assert floors[1] == pytest.approx(floors[0], rel=0.15)


def test_a_retrained_models_floor_is_half_the_censored_share_until_it_explores():
    stream, guarantee = start(NONE, baseline=0).add(50_000), Guarantee(retrained=True)
    assert certify_error_rate(stream.evidence(), guarantee).floor == pytest.approx(0.35, abs=0.01)
    stream.change_policy(POPULATION.policy(0.72))
    assert certify_error_rate(stream.evidence(), guarantee).floor > 0.34
    stream.change_policy(PURE)
    error = certify_error_rate(stream.add(10**7, (0.02, 0.02)).evidence(), guarantee)
    assert error.floor == 0
    assert error.reachable == pytest.approx(0.01, abs=0.001)
    assert error.interval.upper - error.interval.lower < 0.03


def test_the_estimate_gives_each_region_its_mass():
    """n=50, l=7, m=27, k1=30, k2=100 and ε=.5 give α̂ = .4895935."""
    baseline = np.repeat([0.1, 0.3, 0.7], [7, 20, 23]), np.ones(50, np.int8)
    score = np.repeat([0.4, 0.9], [30, 100])
    cases = KnotCounts(0.5, 0.2, 0.5, score, np.ones(130, np.int8), np.ones(130, bool))
    evidence = Evidence.of_cases([cases], baseline)
    estimate = dict(zip(evidence.knots, estimate_cdf(evidence, 1), strict=True))
    alpha = 0.4895935
    expected = [0.14, 0.14 + (alpha - 0.14) * 0.4, alpha, alpha + (1 - alpha) * 23 / 123, 1]
    assert [estimate[x] for x in (0.1, 0.3, 0.4, 0.7, 0.9)] == pytest.approx(expected)
    assert np.isnan(estimate_cdf(evidence, 0)).all()
