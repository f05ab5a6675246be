"""Runs are watched throughout, and one miss at any look counts against the run."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from cfstream.bounds.certified import (
    certify_cdf,
    certify_error_rate,
    limits_cross,
    reconciled_rates,
)
from cfstream.bounds.evidence import Guarantee
from tests.support.populations import Policy, Population, Stream, batches, covers, error_rate, rates

pytestmark = pytest.mark.slow

CONTINUOUS = Population.continuous()
POPULATIONS = {
    "continuous": CONTINUOUS,
    "tied": Population.tied(),
    "rare": Population.continuous(prevalence=0.01),
}
POLICIES = {
    "none": {},
    "partial": {"censored": 0.35, "epsilon": 0.2},
    "pure": {"epsilon": 0.2},
}
PARTIAL, PURE = (CONTINUOUS.policy(**POLICIES[name]) for name in ("partial", "pure"))
LOOSE = Guarantee(delta=0.2)
"""A large δ shows a fault in fewer runs."""


def band_limits(stream, evidence, guarantee, truth):
    for label in (0, 1):
        bound = certify_cdf(evidence, label, guarantee)
        yield "band", bound.lower, truth.cdf(label), bound.upper


def error_limits(stream, evidence, guarantee, truth):
    interval = certify_error_rate(evidence, guarantee).interval
    yield (
        "error rate",
        interval.lower,
        error_rate(_regions(stream, guarantee, truth)),
        interval.upper,
    )


def rate_limits(stream, evidence, guarantee, truth):
    bounds = reconciled_rates(evidence, guarantee).rates
    for name, value in rates(_regions(stream, guarantee, truth)).items():
        if interval := getattr(bounds, name):
            yield name, interval.lower, value, interval.upper


def _regions(stream, guarantee, truth):
    if guarantee.retrained:
        return stream.expected / stream.expected.sum()
    return truth.regions(stream.policy)


def watch(story, guarantee, figures=(band_limits, error_limits), runs=40, truth=None, width=0.25):
    """`story(rng)` yields the stream at each look.

    Each figure must miss in at most δ of the runs, and in more once it is narrowed to `width`.
    """
    missed, missed_if_narrowed, seen = Counter(), Counter(), set()
    for seed in range(runs):
        misses, narrowed_misses = set(), set()
        for stream in story(np.random.default_rng(seed)):
            arguments = stream, stream.evidence(), guarantee, truth or stream.population
            for name, *limits in (each for figure in figures for each in figure(*arguments)):
                seen.add(name)
                if not covers(*limits):
                    misses.add(name)
                if not covers(*limits, width):
                    narrowed_misses.add(name)
        missed.update(misses)
        missed_if_narrowed.update(narrowed_misses)
    assert len(seen) >= len(figures)
    for name in seen:
        assert missed[name] <= guarantee.delta * runs, f"{name} missed in {missed[name]} of {runs}"
        assert missed_if_narrowed[name] > guarantee.delta * runs, f"{name} cannot be seen to fail"


def steady(population, policy, baseline=1000, looks=14, arrivals=200_000, missing=(0, 0)):
    def story(rng):
        stream = population.stream(policy, baseline, rng)
        for size in batches(arrivals, looks):
            yield stream.add(size, missing)

    return story


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("population", POPULATIONS)
def test_the_bounds_hold_at_every_look(population, policy):
    population = POPULATIONS[population]
    watch(steady(population, population.policy(**POLICIES[policy])), Guarantee(), runs=100)


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("population", POPULATIONS)
def test_the_same_test_fails_for_dkw_on_the_pooled_labelled_cases(population, policy):
    def pooled_dkw(stream, evidence, guarantee, truth):
        period = evidence.periods[-1]
        for y in (0, 1):
            streamed = period.explored.by_label[y] + period.disclosed.by_label[y]
            counts = evidence.baseline.by_label[y] + streamed.most
            n = max(counts[-1], 1)
            eta = np.sqrt(np.log(4 / guarantee.delta) / (2 * n))
            yield "band", counts / n - eta, truth.cdf(y), counts / n + eta

    population = POPULATIONS[population]
    story = steady(population, population.policy(**POLICIES[policy]))
    with pytest.raises(AssertionError, match="band missed in 10 of 10"):
        watch(story, Guarantee(), [pooled_dkw], runs=10)


@pytest.mark.parametrize("policy", ["none", "partial"])
@pytest.mark.parametrize("population", POPULATIONS)
def test_they_hold_with_fixed_cutoffs(population, policy):
    population = POPULATIONS[population]
    story = steady(population, population.policy(**POLICIES[policy]))
    watch(story, replace(LOOSE, fixed_cutoffs=True))


@pytest.mark.parametrize("missing", [(0, 0), (0.02, 0)])
@pytest.mark.parametrize("fixed", [False, True])
def test_one_look_bounds_hold_at_their_one_look(fixed, missing):
    def story(rng):
        yield CONTINUOUS.stream(PARTIAL, 1000, rng).add(20_000, missing)

    watch(story, replace(LOOSE, single_look=True, fixed_cutoffs=fixed), runs=200, width=0.1)


@pytest.mark.parametrize("policy", POLICIES)
def test_they_hold_without_a_baseline(policy):
    watch(steady(CONTINUOUS, CONTINUOUS.policy(**POLICIES[policy]), baseline=0), LOOSE)


@pytest.mark.parametrize("baseline", [1000, 0])
@pytest.mark.parametrize("missing", [(0.05, 0), (0, 0.05)])
def test_they_hold_when_the_missing_labels_are_all_of_one_class(missing, baseline):
    watch(steady(CONTINUOUS, PURE, baseline, arrivals=10**8, missing=missing), LOOSE)


def test_they_hold_when_only_the_lowest_good_cases_go_missing():
    missing = [np.zeros_like(CONTINUOUS.knots), CONTINUOUS.knots < 0.5]
    watch(steady(CONTINUOUS, PARTIAL, arrivals=10**8, missing=missing), LOOSE)


def test_they_hold_with_a_stratified_baseline():
    def story(rng):
        stream = Stream(CONTINUOUS, PARTIAL, CONTINUOUS.stratified_baseline(400, rng), rng)
        for size in batches(100_000, 8):
            yield stream.add(size)

    watch(story, LOOSE, (band_limits, error_limits, rate_limits), width=0.1)


def test_they_hold_at_the_threshold_where_the_baseline_errs_most():
    def story(rng):
        baseline = CONTINUOUS.baseline(300, rng)
        knot = np.abs(baseline.by_label[1] / 300 - np.cumsum(CONTINUOUS.mass[1]))[:100].argmax()
        edge = float(np.nextafter(CONTINUOUS.knots[knot], np.inf))
        stream = Stream(CONTINUOUS, Policy(edge, edge, 0.0), baseline, rng)
        for size in batches(10**6, 4):
            yield stream.add(size)

    watch(story, LOOSE, runs=150)


@pytest.mark.parametrize("baseline", [1000, 0])
def test_they_hold_through_changes_of_policy(baseline):
    changes = [
        CONTINUOUS.policy(0.7, 0.35, 0.2),
        CONTINUOUS.policy(0.7, 0.35, 0.05),
        CONTINUOUS.policy(0.6, 0.35, 0.05),
        CONTINUOUS.policy(0.7, None, 0.1),
        CONTINUOUS.policy(0.7),
    ]

    def story(rng):
        stream = CONTINUOUS.stream(CONTINUOUS.policy(0.7), baseline, rng)
        yield stream.add(5000)
        for policy in changes:
            stream.change_policy(policy)
            yield stream
            yield stream.add(30_000)

    watch(story, LOOSE, (band_limits, error_limits, rate_limits), runs=30, width=0.1)


@pytest.mark.parametrize("baseline", [1000, 0])
@pytest.mark.parametrize("policy", POLICIES)
def test_each_rate_holds_at_every_look(policy, baseline):
    story = steady(CONTINUOUS, CONTINUOUS.policy(**POLICIES[policy]), baseline, looks=10)
    watch(story, LOOSE, [rate_limits], width=0.1)


SHIFTED = Population.continuous(prevalence=0.32, shift=0.1)
TOLERANCE = CONTINUOUS.distance(SHIFTED)


def shifting(policy, baseline):
    """The shift comes so late that the stream is nearly all from before it."""

    def story(rng):
        stream = CONTINUOUS.stream(policy, baseline, rng).add(10**7)
        for size in batches(10**9, 5):
            yield stream.add(size, population=SHIFTED)

    return story


@pytest.mark.parametrize("baseline", [100_000, 0])
@pytest.mark.parametrize("policy", POLICIES)
def test_within_the_drift_tolerance_they_cover_the_shifted_truth(policy, baseline):
    story = shifting(CONTINUOUS.policy(**POLICIES[policy]), baseline)
    guarantee = replace(LOOSE, drift_tolerance=TOLERANCE)
    figures = band_limits, error_limits, rate_limits
    watch(story, guarantee, figures, runs=10, truth=SHIFTED, width=0.01)
    with pytest.raises(AssertionError, match="missed in 10 of 10"):
        watch(shifting(PURE, baseline), LOOSE, runs=10, truth=SHIFTED)


@pytest.mark.parametrize("censored", [None, 0.1])
def test_a_retrained_model_is_bounded_on_average_while_its_means_change(censored):
    models = [Population.continuous(p, cells=20, shift=s) for p, s in ((0.05, -1), (0.6, 0.5))]

    def story(rng):
        stream = Stream(models[0], models[0].policy(0.7, censored, 0.3), None, rng)
        for step, size in enumerate(batches(300_000, 20)):
            # The next model depends on the past, and ε falls far below its first value.
            model = models[int(stream.evidence().periods[-1].disclosed.by_label[0].total) % 2]
            stream.change_policy(model.policy(0.7, censored, (0.3, 0.1, 0.01)[step % 3]))
            yield stream.add(size, population=model)

    watch(story, replace(LOOSE, retrained=True), (error_limits, rate_limits), runs=30, width=0.05)


@pytest.mark.parametrize("policy", ["none", "partial"])
def test_the_monotone_limit_holds_where_it_is_sharp(policy):
    """The good rate is the same at every score, so no slack hides a fault."""
    scores = CONTINUOUS.mass.sum(axis=0)
    flat = Population(CONTINUOUS.knots, np.array([0.7 * scores, 0.3 * scores]))

    policy, guarantee = flat.policy(**POLICIES[policy]), replace(LOOSE, monotone=True)
    story, truth = (
        steady(flat, policy, baseline=0, arrivals=10**7),
        error_rate(flat.regions(policy)),
    )
    least = np.array(
        [
            min(
                certify_error_rate(stream.evidence(), guarantee).upper_if_monotone
                for stream in story(np.random.default_rng(seed))
            )
            for seed in range(60)
        ]
    )
    assert np.mean(least < truth) <= guarantee.delta
    assert np.mean(least - 0.004 < truth) > guarantee.delta, "a lower limit must be seen to fail"


@pytest.mark.parametrize("policy", POLICIES)
def test_limits_seldom_cross_while_the_assumptions_hold(policy):
    story = steady(CONTINUOUS, CONTINUOUS.policy(**POLICIES[policy]), looks=6, arrivals=10**8)
    alarms = sum(
        any(limits_cross(stream.evidence(), 0.2) for stream in story(np.random.default_rng(seed)))
        for seed in range(60)
    )
    assert 0 < alarms <= 0.2 * 60


@pytest.mark.parametrize("policy", POLICIES)
def test_a_shift_makes_limits_cross_unless_it_is_tolerated(policy):
    story = shifting(CONTINUOUS.policy(**POLICIES[policy]), 100_000)
    looks = [stream.evidence() for stream in story(np.random.default_rng(0))]
    assert limits_cross(looks[-1], 0.001)
    assert limits_cross(looks[-1], 0.001, TOLERANCE / 3)
    assert not any(limits_cross(evidence, 0.001, TOLERANCE) for evidence in looks)


def test_limits_cross_when_labels_change_and_scores_do_not():
    rng = np.random.default_rng(0)
    stream = Stream(CONTINUOUS, PURE, CONTINUOUS.baseline(2000, rng), rng)
    swapped = Population(CONTINUOUS.knots, CONTINUOUS.mass[::-1])
    assert limits_cross(stream.add(20_000, population=swapped).evidence(), 0.001)
