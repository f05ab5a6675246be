import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

from cfstream.bounds import SelfSelectedCounts, audits_needed, self_selected_risk, self_selection
from cfstream.bounds.polytope import corners
from cfstream.errors import CfstreamError
from tests.support.callers import (
    as_counts,
    experiment,
    observed_chances,
    table,
    true_risk,
    watched,
)

DELTA = 0.05
LOOKS = np.geomspace(30, 200_000, 30).astype(int)
GOOD_CLASSIFIER = np.array([[0.7, 0.05], [0.05, 0.2]])


def covers(risk, truth):
    joint = truth.sum(axis=2)
    pairs = [
        (risk.error_rate, true_risk(truth)),
        (risk.precision, joint[1, 1] / joint[1].sum()),
        (risk.recall, joint[1, 1] / joint[:, 1].sum()),
        (risk.false_positive_rate, joint[1, 0] / joint[:, 0].sum()),
    ]
    return all(i.lower - 1e-9 <= value <= i.upper + 1e-9 for i, value in pairs)


def watched_risks(chances, runs, looks=LOOKS):
    rng = np.random.default_rng(7)
    streams = (watched(rng, chances, looks) for _ in range(runs))
    return [[self_selected_risk(c, DELTA) for c in stream] for stream in streams]


def miss_rate(runs, truth):
    return np.mean([not all(covers(risk, truth) for risk in run) for run in runs])


def without_sampling_error(truth, **observed):
    return self_selected_risk(as_counts(1e14 * observed_chances(truth, **observed)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("t", "lower", "upper"),
    [
        (0, 0.231, 0.613),
        (0.2, 0.303, 0.582),
        (0.4, 0.39, 0.449),
        (0.6, 0.333, 0.405),
        (0.8, 0.333, 0.4),
    ],
)
def test_the_papers_experiment_is_covered_throughout_and_ends_tight(t, lower, upper):
    truth = experiment(t)
    runs = watched_risks(observed_chances(truth), runs=100)
    assert miss_rate(runs, truth) <= DELTA
    assert min(run[-1].error_rate.lower for run in runs) >= lower - 0.05
    assert max(run[-1].error_rate.upper for run in runs) <= upper + 0.05

    lasting = without_sampling_error(truth).eta
    assert np.mean([max(risk.floor for risk in run) > lasting for run in runs]) <= DELTA
    assert np.median([run[-1].floor for run in runs]) > lasting / 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("call_if_negative", "call_if_positive", "epsilon", "unanswered"),
    [
        (0.1, [0.1, 0.1], 0, 0),
        (0.1, [1, 1], 0, 0),
        (0.02, [0.02, 0.9], 0.01, 0),
        (0.05, [0.3, 0.6], 0.05, [[0, 0.8], [0.8, 0]]),
    ],
    ids=["no bias", "every positive calls", "audits", "errors dodge the audit"],
)
def test_truths_on_the_edge_of_the_assumptions_are_covered_throughout(
    call_if_negative, call_if_positive, epsilon, unanswered
):
    truth = table(GOOD_CLASSIFIER, call_if_negative, call_if_positive)
    runs = watched_risks(observed_chances(truth, epsilon, unanswered), 200, LOOKS[1::4])
    assert miss_rate(runs, truth) <= DELTA


def test_limits_for_one_look_cover_at_one_look_and_are_narrower():
    truth = table(GOOD_CLASSIFIER, 0.1, [0.1, 0.1])
    draws = np.random.default_rng(3).multinomial(20_000, observed_chances(truth, 0.02), 300)
    once = [self_selected_risk(as_counts(flat), single_look=True) for flat in draws]
    assert miss_rate([[risk] for risk in once], truth) <= DELTA
    assert once[0].eta < 0.85 * self_selected_risk(as_counts(draws[0])).eta


@pytest.mark.slow
def test_the_coverage_test_fails_for_limits_narrowed_on_purpose(monkeypatch):
    limits = self_selection._limits

    def halved(*arguments):
        lower, upper = limits(*arguments)
        return lower + (upper - lower) / 4, upper - (upper - lower) / 4

    monkeypatch.setattr(self_selection, "_limits", halved)
    truth = experiment(0.8)
    assert miss_rate(watched_risks(observed_chances(truth), runs=30), truth) > 3 * DELTA


@given(
    st.lists(st.integers(1, 100), min_size=4, max_size=4),
    st.lists(st.integers(1, 100), min_size=3, max_size=3),
)
def test_with_exact_rates_the_interval_is_all_that_the_assumptions_allow(cells, calls):
    joint = np.reshape(cells, (2, 2)) / sum(cells)
    truth = table(joint, min(calls) / 100, np.array(calls[1:]) / 100)
    called, predicted = truth[:, :, 1], joint.sum(axis=1)
    # Each rate c at which negatives might call implies one joint table, and so one risk.
    least = max(called[:, 0] / (predicted - called[:, 1]))
    most = min(called.sum(axis=1) / predicted)
    ends = sorted(predicted[0] + (called[1, 0] - called[0, 0]) / c for c in (least, most))

    risk = without_sampling_error(truth)
    assert [risk.error_rate.lower, risk.error_rate.upper] == pytest.approx(ends, abs=1e-3)
    assert risk.floor == pytest.approx(risk.eta, abs=1e-3)
    penalty = joint[:, 0].sum() / (called[:, 0].sum() / called.sum())
    lemma = penalty * (called[0, 1] + called[1, 0]) / called.sum()
    assert risk.lemma_bound >= min(1, lemma) - 1e-9


@given(
    st.lists(st.sampled_from([0, 0, 1, 7, 300, 10**5, 10**12]), min_size=12, max_size=12),
    st.sampled_from([None, 0.3]),
    st.booleans(),
)
def test_any_counts_give_an_ordered_answer(flat, prevalence, single_look):
    risk = self_selected_risk(as_counts(flat), prevalence=prevalence, single_look=single_look)
    assert 0 <= risk.error_rate.lower <= risk.error_rate.upper <= risk.lemma_bound <= 1
    assert 0 <= min(risk.floor, risk.reachable) <= max(risk.floor, risk.reachable) <= risk.eta


@given(st.integers(0, 10**6))
def test_corners_give_the_optimum_of_a_linear_programme(seed):
    rng = np.random.default_rng(seed)
    box = np.column_stack([np.vstack([np.eye(3), -np.eye(3)]), np.ones(6)])
    forms, aim = np.vstack([box, rng.normal(size=(5, 4))]), rng.normal(size=3)
    solved = linprog(aim, A_ub=-forms[:, :3], b_ub=forms[:, 3], bounds=(None, None))
    values = corners(forms)[:, :3] @ aim
    assert values.min() == pytest.approx(solved.fun) if solved.success else len(values) == 0


def test_audits_or_a_known_prevalence_remove_the_floor():
    truth = experiment(0.2)
    assert without_sampling_error(truth).floor > 0.06
    assert without_sampling_error(truth, epsilon=0.01).eta < 1e-4
    counts = as_counts(1e14 * observed_chances(truth))
    known = self_selected_risk(counts, prevalence=truth[:, 1].sum())
    assert known.floor == 0 < known.eta < 1e-4
    assert known.error_rate.estimate == pytest.approx(true_risk(truth))


@pytest.mark.parametrize("t", [0, 0.2, 0.8])
@pytest.mark.parametrize("audits", [1, 300, 5000])
def test_after_audits_have_stopped_the_floor_is_what_waiting_leaves(t, audits):
    rng, truth = np.random.default_rng(4), experiment(t)
    for audited in rng.multinomial(audits, observed_chances(truth, 1), 5):
        sooner, later, at_last = (
            self_selected_risk(as_counts(audited + arrivals * observed_chances(truth)))
            for arrivals in (1e5, 1e7, 1e14)
        )
        assert sooner.floor <= later.floor <= at_last.eta
        assert at_last.floor == pytest.approx(at_last.eta, abs=1e-4)


def test_unanswered_audits_leave_a_width_that_waiting_does_not_remove():
    risk = without_sampling_error(experiment(0.2), epsilon=0.01, unanswered=0.2)
    assert risk.reachable == pytest.approx(risk.eta, abs=1e-4)
    assert risk.reachable > 0.02


def test_audits_expose_a_false_assumption_and_the_interval_then_does_without_it():
    truth = table(GOOD_CLASSIFIER, 0.3, [0.02, 0.02])
    risk = self_selected_risk(as_counts(500_000 * observed_chances(truth, 0.02)))
    assert not risk.consistent
    assert covers(risk, truth)


@pytest.mark.parametrize("t", [0, 0.4, 0.8])
def test_the_forecast_number_of_audits_meets_the_target_with_little_to_spare(t):
    truth, rng = experiment(t), np.random.default_rng(5)
    before = rng.multinomial(50_000, observed_chances(truth))
    forecast = audits_needed(as_counts(before), 0.025, arrivals=200_000)
    afters = before + rng.multinomial(200_000, observed_chances(truth, forecast.epsilon), 40)
    assert forecast.feasible
    assert 0.018 < np.median([self_selected_risk(as_counts(flat)).eta for flat in afters]) <= 0.025


def test_a_forecast_says_when_no_audit_is_needed_and_when_none_will_do():
    counts = as_counts(200_000 * observed_chances(experiment(0.4)))
    assert audits_needed(counts, 0.1, arrivals=1000).audits == 0
    assert not audits_needed(counts, 0.001, arrivals=1000).feasible
    assert audits_needed(as_counts([0] * 12), 0.05, arrivals=10**6).feasible


@pytest.mark.parametrize("silent", [(1,), (1, -2), (1, float("nan")), ("a", "b"), None])
def test_malformed_counts_are_refused_by_name(silent):
    with pytest.raises(CfstreamError, match="silent"):
        SelfSelectedCounts(volunteered=((1, 2), (3, 4)), silent=silent)
