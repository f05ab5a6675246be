"""Widths on the Adult data: baseline 1,000, 45,000 arrivals, θ = .5, δ = .05."""

import numpy as np
import pytest

from cfstream.bounds.certified import certified_eta, certify_cdf, certify_error_rate
from cfstream.bounds.evidence import Guarantee
from tests.support.needs import adult_folder
from tests.support.populations import Policy, ScoredFile

pytestmark = pytest.mark.slow

NONE, LB_2, LB_05 = Policy(0.5, 0.5, 0), Policy(0.5, 0.2, 0.2), Policy(0.5, 0.05, 0.2)
PURE = Policy(0.5, -np.inf, 0.2)
ROUNDING = 0.0005


@pytest.fixture(scope="module")
def adult():
    return ScoredFile(adult_folder() / "scored.csv")


def runs(adult, policy, count=101, baseline=1000, arrivals=45_000):
    for seed in range(count):
        yield adult.stream(policy, baseline, np.random.default_rng(seed)).add(arrivals).evidence()


def assert_medians_at_most(rows, most):
    """The promise is for the median of all runs, and these are few: allow two standard errors."""
    np.testing.assert_array_less(np.quantile(rows, 0.5 - len(rows) ** -0.5, axis=0), most)


@pytest.mark.parametrize(
    ("policy", "fixed", "most"),
    [
        (NONE, False, [0.059, 0.059, 0.059, 0.104, 0.104, 0.104, 0.039]),
        (LB_2, False, [0.059, 0.059, 0.059, 0.102, 0.096, 0.080, 0.037]),
        (LB_05, False, [0.059, 0.059, 0.059, 0.081, 0.066, 0.038, 0.028]),
        (PURE, False, [0.030, 0.021, 0, 0.057, 0.038, 0, 0.019]),
        (NONE, True, [0.059, 0.059, 0.059, 0.104, 0.104, 0.104, 0.026]),
        (LB_2, True, [0.059, 0.059, 0.059, 0.102, 0.090, 0.080, 0.037]),
        (LB_05, True, [0.059, 0.059, 0.059, 0.062, 0.051, 0.038, 0.028]),
        (PURE, True, [0.030, 0.021, 0, 0.047, 0.038, 0, 0.012]),
    ],
)
def test_median_widths_are_no_greater_than_promised(adult, policy, fixed, most):
    """For each label η at all times, η at one look and the floor; then the error rate's ±."""
    guarantee = Guarantee(fixed_cutoffs=fixed)
    one_look = Guarantee(fixed_cutoffs=fixed, single_look=True)
    rows = []
    for evidence in runs(adult, policy):
        row = []
        for y in (0, 1):
            bound = certify_cdf(evidence, y, guarantee)
            row += [bound.eta, certified_eta(evidence, y, one_look), bound.floor]
        interval = certify_error_rate(evidence, guarantee).interval
        rows.append([*row, (interval.upper - interval.lower) / 2])
    assert_medians_at_most(rows, np.add(most, ROUNDING))


def test_the_arrivals_scores_keep_narrowing_the_common_label(adult):
    etas = [certified_eta(each, 0, Guarantee()) for each in runs(adult, LB_05, 21, 1000, 450_000)]
    assert np.median(etas) < 0.035


@pytest.mark.parametrize(
    ("policy", "lower", "upper", "monotone", "etas"),
    [
        (NONE, 0.049, 0.862, 0.527, (0.475, 0.435)),
        (LB_2, 0.111, 0.740, 0.332, (0.405, 0.395)),
        (LB_05, 0.133, 0.561, 0.201, (0.285, 0.345)),
        (PURE, 0.137, 0.160, 0.160, (0.0285, 0.0535)),
    ],
)
def test_median_limits_without_a_baseline(adult, policy, lower, upper, monotone, etas):
    guarantee, rows = Guarantee(monotone=True), []
    for evidence in runs(adult, policy, baseline=0):
        error = certify_error_rate(evidence, guarantee)
        limits = -error.interval.lower, error.interval.upper, error.upper_if_monotone
        rows.append([*limits, *(certified_eta(evidence, y, guarantee) for y in (0, 1))])
    most = [*np.add([-lower, upper, monotone], ROUNDING), *etas]
    assert_medians_at_most(rows, most)


@pytest.mark.parametrize("fixed", [False, True])
def test_a_target_of_8_percent_is_blocked_until_exploration_meets_it(adult, fixed):
    def bounds(policy, arrivals):
        for evidence in runs(adult, policy, 10, arrivals=arrivals):
            yield [certify_cdf(evidence, y, Guarantee(fixed_cutoffs=fixed)) for y in (0, 1)]

    for arrivals in (0, 1000, 10**7):
        assert all(good.floor > 0.08 for _, good in bounds(NONE, arrivals))
    assert all(good.reachable < 0.08 < good.eta for _, good in bounds(PURE, 2000))
    assert all(max(bad.eta, good.eta) <= 0.08 for bad, good in bounds(PURE, 45_000))
