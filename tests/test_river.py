import inspect
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from river import (
    base,
    checks,
    datasets,
    evaluate,
    linear_model,
    metrics,
    preprocessing,
    tree,
    utils,
)

import cfstream.river
from cfstream import CfstreamError, Monitor, Policy, Tier
from cfstream.river import ErrorBound, MonitoredClassifier

EXPLORING = Policy(0.5, epsilon=0.3)
POLICIES = [
    Policy(0.5),
    EXPLORING,
    Policy(0.5, epsilon=0.3, explore_limit=0.2),
    Policy(0.5, epsilon=0.3, explore_limit=0.8, accept="below"),
]


class Shifting(base.Classifier):
    """Its score is the feature plus a shift that lurches with every label that it is taught."""

    def __init__(self):
        self.taught = []
        self.shift = 0.0

    def predict_proba_one(self, x):
        return {False: 1 - x["x"] - self.shift, True: x["x"] + self.shift}

    def learn_one(self, x, y):
        self.taught.append(x["x"])
        self.shift = 0.999 * self.shift + (0.004 if y else -0.002)


def stream(seed, size):
    """P(Y=1 | x) = x, and x is uniform."""
    x, luck = np.random.default_rng(seed).random((2, size))
    return list(zip(({"x": value} for value in x.tolist()), (luck < x).tolist(), strict=True))


def risk_at(cut):
    cut = min(1, max(0, cut))
    return (cut**2 + (1 - cut) ** 2) / 2


def test_the_wrapper_passes_rivers_own_checks():
    model = MonitoredClassifier(linear_model.LogisticRegression(), EXPLORING)
    checks.check_estimator(model)


def test_the_average_error_of_a_learning_model_is_covered_throughout():
    misses = np.zeros(2)
    for seed in range(20):
        policy = Policy(0.5, epsilon=0.3, salt=str(seed))
        model, metric = MonitoredClassifier(Shifting(), policy), ErrorBound(policy)
        total_risk, missed = 0.0, np.zeros(2, bool)
        for seen, (x, y) in enumerate(stream(seed, 2000), 1):
            total_risk += risk_at(0.5 - model.classifier.shift)
            metric.update(y, model.predict_proba_one(x))
            model.learn_one(x, y)
            if seen % 250 == 0:
                limits = model.report().error_rate, metric.interval
                missed |= [not each.lower <= total_risk / seen <= each.upper for each in limits]
        misses += missed
        assert max(each.upper - each.lower for each in limits) < 0.15
        assert total_risk / seen > risk_at(0.5) + 0.1
    assert misses.max() <= 1


def test_a_trial_hides_declined_labels_from_the_model_too():
    model = MonitoredClassifier(Shifting(), Policy(0.5))
    model.learn_one({"x": 0.2}, True)
    model.learn_one({"x": 0.7}, True)
    report = model.report()
    assert model.classifier.taught == [0.7]
    assert (report.arrivals.total, report.outcomes.labelled) == (2, 1)


def test_a_late_outcome_joins_the_score_that_decided_its_case():
    model = MonitoredClassifier(Shifting(), Policy(0.5))
    assert model.decide_one({"x": 0.7}, id="a").accepted
    assert model.report().outcomes.missing == 1
    model.classifier.shift = -0.6
    assert model.predict_one({"x": 0.7}) is False
    model.learn_one({"x": 0.7}, False, id="a")
    report = model.report()
    assert (report.arrivals.total, report.outcomes.missing) == (1, 0)
    assert report.error_rate.labelled_only == 1


def test_a_frozen_model_takes_a_baseline_and_gets_bands():
    held_out = stream(1, 500)
    baseline = [x["x"] for x, _ in held_out], [y for _, y in held_out]
    model = MonitoredClassifier(Shifting(), Policy(0.5), retrained=False, baseline=baseline)
    for x, y in stream(2, 1500):
        model.learn_one(x, y)
    assert model.classifier.taught == []
    assert model.report().labels["1"].certified.eta < 0.15
    with pytest.raises(CfstreamError, match="takes no baseline"):
        MonitoredClassifier(Shifting(), Policy(0.5), baseline=baseline)


def test_both_work_in_progressive_validation_with_a_model_that_starts_silent():
    model = MonitoredClassifier(tree.HoeffdingTreeClassifier(), EXPLORING)
    both = metrics.Accuracy() + ErrorBound(EXPLORING)
    accuracy, bound = evaluate.progressive_val_score(
        datasets.Phishing(), model, both, delay=20
    ).get()
    assert 1 - accuracy < bound < 0.3
    assert model.report().arrivals.total == 1250
    assert "ErrorBound: " in repr(both)


@pytest.mark.parametrize("policy", POLICIES, ids=repr)
def test_the_metric_agrees_with_the_monitor(policy):
    metric, events = ErrorBound(policy), []
    for case, (x, y) in enumerate(stream(3, 1500)):
        decision = policy.decide(case, x["x"])
        label = y if decision.accepted and case % 10 else None
        metric.update(label, x["x"], explored=decision.explored)
        events.append({"score": x["x"], "label": label, **decision})
    monitor = Monitor(policy, retrained=True)
    assert monitor.update_many(events) == []
    error = monitor.report().error_rate
    assert (metric.interval.lower, metric.get()) == pytest.approx((error.lower, error.upper))


CASES = st.tuples(st.sampled_from([None, 0, 1]), st.sampled_from([0.1, 0.3, 0.5, 0.7, 0.9]))


@given(st.sampled_from(POLICIES), st.lists(CASES, min_size=20, max_size=60), st.randoms())
def test_revert_undoes_update_in_any_order(policy, cases, random):
    metric, fresh = ErrorBound(policy), ErrorBound(policy)
    for case in cases * 3:
        metric.update(*case)
    for case in random.sample(cases, len(cases)):
        metric.revert(*case)
    for case in cases * 2:
        fresh.update(*case)
    assert metric.interval == fresh.interval


def test_a_rolling_metric_forgets_the_past():
    if "kwargs" in inspect.signature(utils.Rolling).parameters:
        rolling = utils.Rolling(ErrorBound, window_size=500, policy=EXPLORING)
    else:
        rolling = utils.Rolling(ErrorBound(EXPLORING), window_size=500)
    learner = preprocessing.StandardScaler() | linear_model.LogisticRegression()
    assert rolling.works_with(learner)
    for y, score in itertools.chain([(0, 0.9)] * 500, [(1, 0.9)] * 500):
        rolling.update(y, score)
    assert rolling.get() < 0.06
    assert rolling.is_better_than(ErrorBound(EXPLORING))


def test_mistakes_are_refused_by_name():
    metric, model = ErrorBound(EXPLORING), MonitoredClassifier(Shifting(), EXPLORING)
    tiered = Policy(0.5, tiers=[Tier(limit=0.3, epsilon=0.5), Tier(epsilon=0.1)])
    model.decide_one({"x": 0.7}, id=1, time="last week")
    for call, cause in [
        (lambda: metric.update("spam", 0.7), "a label must be"),
        (lambda: metric.update(1, {"spam": 1.0}), "classes must be"),
        (lambda: metric.update(1, float("nan")), "finite"),
        (lambda: metric.update(1, 0.7, w=2), "no weights"),
        (lambda: metric.revert(1, 0.7), "no such case"),
        (lambda: ErrorBound(tiered), "no tiers"),
        (lambda: model.learn_one({"x": 0.7}, 2), "a label must be"),
        (model.report, "last week"),
    ]:
        with pytest.raises(CfstreamError, match=cause):
            call()


def test_every_public_name_has_an_example():
    assert all(">>>" in getattr(cfstream.river, name).__doc__ for name in cfstream.river.__all__)


def test_a_sum_without_the_bound_is_rivers_own():
    assert type(metrics.Accuracy() + metrics.F1() + metrics.Recall()) is metrics.base.Metrics


@pytest.mark.parametrize("place", range(3))
def test_a_sum_of_metrics_takes_the_coin_wherever_the_bound_stands(place):
    policy, parts = Policy(threshold=0.5, epsilon=0.5), [metrics.Accuracy(), metrics.F1()]
    parts.insert(place, ErrorBound(policy))
    alone, together = ErrorBound(policy), parts[0] + parts[1] + parts[2]
    cases = [(True, 0.9, False), (None, 0.2, False), (True, 0.3, True), (False, 0.1, True)] * 50
    for label, score, explored in cases:
        alone.update(label, score, explored=explored)
        together.update(label, score, explored=explored)
    together.update(None, 0.4, explored=True)
    together.revert(None, 0.4, explored=True)
    found = together.get()
    assert (found.pop(place), found) == (alone.get(), pytest.approx([2 / 3, 2 / 3]))
