"""What a monitor in Python latches depends on its events, and never on who read it."""

import pickle

import numpy as np
import pandas as pd
import pytest
from river import linear_model

from cfstream import Monitor, Policy
from cfstream.monitor.state import saved
from cfstream.river import ErrorBound, MonitoredClassifier

START = 1_700_000_000


def latched(monitor):
    counts = pickle.loads(pickle.dumps(monitor)).__getstate__()["counts"]
    (kept,) = saved.decode(counts).monitors.values()
    return {part: kept.marks[part] for part in ("failures", "voided", "splits")}


def loans(size, broken=range(0), seed=0):
    """One an hour. Among the `broken`, the coin and the share of bad outcomes are both off."""
    rng, at = np.random.default_rng(seed), np.arange(size)
    score, is_broken = rng.random(size), np.isin(at, broken)
    explored = (score < 0.5) & (rng.random(size) < np.where(is_broken, 0.9, 0.2))
    label = (rng.random(size) < score) & ~is_broken
    columns = {"id": at, "time": START + 3600 * at, "score": score, "explored": explored}
    frame = pd.DataFrame(columns | {"shop": at % 2, "label": label.astype(int)})
    return frame.drop(columns="label"), frame.loc[explored | (score >= 0.5), ["id", "label"]]


def one_by_one(decisions, outcomes):
    labels = dict(outcomes.to_numpy().tolist())
    for decision in decisions.to_dict("records"):
        yield decision
        if decision["id"] in labels:
            yield {"id": decision["id"], "label": labels[decision["id"]]}


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"segment_by": "shop", "segment_alerts": True, "window": "20d"},
        {"maturity": "10d", "missing_label": 1, "segment_by": "shop"},
    ],
)
@pytest.mark.parametrize(
    ("broken", "is_latched"), [(range(600, 900), True), (range(1800, 2200), False)]
)
def test_a_monitor_that_is_read_often_ends_as_one_that_is_never_read(settings, broken, is_latched):
    read, unread = (Monitor(threshold=0.5, epsilon=0.2, **settings) for _ in range(2))
    for at, event in enumerate(one_by_one(*loans(2200, broken))):
        unread.update(event)
        read.update(event)
        if at % 97 == 0:
            (read.snapshot, read.report, read.cohorts)[at % 3]()
        if at == 1000:
            read = pickle.loads(pickle.dumps(read))
    assert latched(read) == latched(unread)
    assert bool(latched(read)["failures"]) == is_latched
    assert read.snapshot() == unread.snapshot()
    assert not read.report().valid
    assert latched(read) == latched(unread)


@pytest.mark.parametrize("read", [Monitor.snapshot, Monitor.report, Monitor.cohorts])
def test_a_failure_is_shown_at_once_and_latched_by_the_next_decision(read):
    monitor = Monitor(threshold=0.5, epsilon=0.2)
    monitor.update_many(loans(500, range(500))[0])
    read(monitor)
    monitor.update(id=0, label=1)
    assert not monitor.report().valid
    assert latched(monitor) == {"failures": {}, "voided": {}, "splits": {}}
    monitor.update(score=0.9, time=START)
    assert list(latched(monitor)["voided"]) == ["ExplorationRateMismatch"]


def test_the_events_of_one_call_may_be_in_any_order():
    monitor = Monitor(threshold=0.5, epsilon=0.2)
    monitor.update_many(loans(20_000)[0].sort_values("explored").to_dict("records"))
    monitor.update(score=0.9, time=START)
    assert monitor.report().valid


@pytest.mark.parametrize("settings", [{"missing_label": 1}, {"labels_complete": True}])
def test_decisions_may_all_come_before_their_outcomes(settings):
    decisions, outcomes = loans(3000)
    scores = np.random.default_rng(1).random((2, 2000))
    baseline = scores[0], scores[1] < scores[0]
    monitor = Monitor(threshold=0.5, epsilon=0.2, maturity="1d", baseline=baseline, **settings)
    for start in range(0, 3000, 500):
        monitor.update_many(decisions[start : start + 500].drop(columns="explored"))
    assert not monitor.report().valid
    monitor.update_many(outcomes)
    assert monitor.report().valid


def test_a_check_leaves_the_clock_and_the_counts_alone():
    decisions, outcomes = loans(1000)
    in_parts, whole = (Monitor(threshold=0.5, epsilon=0.2, maturity="5d") for _ in range(2))
    for part in (decisions[:500], outcomes, decisions[500:]):
        in_parts.update_many(part)
    whole.update_many(pd.concat([decisions, outcomes]))
    assert latched(in_parts)["splits"]
    assert in_parts.snapshot("2023-11-25") == whole.snapshot("2023-11-25")


@pytest.mark.slow
def test_reading_the_river_classes_changes_nothing():
    policy, rng = Policy(0.5, epsilon=0.3, salt="a"), np.random.default_rng(0)
    baseline = np.linspace(0, 1, 500), np.arange(500) >= 250
    read, unread = (
        MonitoredClassifier(linear_model.LogisticRegression(), policy, False, baseline=baseline)
        for _ in range(2)
    )
    metrics = ErrorBound(policy), ErrorBound(policy)
    for at, x in enumerate(rng.random(1000).tolist()):
        for model, metric in zip((read, unread), metrics, strict=True):
            model.learn_one({"x": x}, x > 0.5)
            metric.update(x > 0.5, x)
        if at % 37 == 0:
            read.report(), metrics[0].get()
    assert latched(read._monitor) == latched(unread._monitor)
    assert "BaselineStale" in latched(unread._monitor)["voided"]
    assert read.report() == unread.report()
    assert pickle.dumps(metrics[0]) == pickle.dumps(metrics[1])


@pytest.mark.parametrize("ascending", [True, False])
@pytest.mark.parametrize("size", [1, 300])
def test_a_file_that_is_sorted_by_score_may_come_in_parts(size, ascending):
    decisions, outcomes = loans(3000)
    events = decisions.merge(outcomes, how="left").drop(columns="time").round({"score": 2})
    rng = np.random.default_rng(1)
    baseline = (score := rng.random(2000).round(2), rng.random(2000) < score)
    in_parts, at_once = (Monitor(threshold=0.5, epsilon=0.2, baseline=baseline) for _ in range(2))
    events = events[events["score"] != 0.5].sort_values("score", ascending=ascending)
    at_once.update_many(events)
    for start in range(0, len(events), size):
        part = events[start : start + size]
        if size == 1:
            in_parts.update(part.iloc[0].dropna().to_dict())
        else:
            in_parts.update_many(part)
    assert not latched(in_parts)["failures"]
    assert in_parts.report().valid == at_once.report().valid
    assert in_parts.report().error_rate == at_once.report().error_rate
