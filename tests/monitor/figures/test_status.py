"""Statuses, and the words that go with them."""

from dataclasses import replace

import msgspec
import numpy as np
import pytest

from cfstream.monitor.state.history import MOST_POINTS, record
from cfstream.snapshot import HistoryPoint
from tests.support.cases import DAY, START, engine_of, feed, normal, restored, served

POPULATION = normal()


def run(arrivals, epsilon=0.0, baseline=1000, **settings):
    rng = np.random.default_rng(0)
    sample = POPULATION.baseline(rng, baseline) if baseline else None
    engine = engine_of(sample, threshold=1.5, epsilon=epsilon, **settings)
    return engine, feed(engine, served(POPULATION, rng, arrivals, epsilon))


def test_the_blocked_alert_gives_the_target_the_floor_the_reason_and_the_remedy():
    _, report = run(20_000, target_eta=0.05)
    (alert,) = report.alerts
    floor = np.ceil(1000 * report.labels["1"].certified.floor) / 1000
    assert (report.status, alert.name, report.labels["1"].blocked) == (
        "blocked",
        "TargetBlocked",
        True,
    )
    for words in ("0.05", f"{floor:.3f}", "Waiting won't help", "below 1.5", "explore", "baseline"):
        assert words in alert.message


def test_the_baseline_that_the_alert_asks_for_is_about_enough():
    message = run(20_000, target_eta=0.05)[1].alerts[0].message
    needed = int(message.split("roughly ")[1].split()[0].replace(",", ""))
    assert run(20_000, target_eta=0.05, baseline=needed)[1].status != "blocked"
    assert run(20_000, target_eta=0.05, baseline=needed // 2)[1].status == "blocked"


def test_without_a_baseline_the_alert_does_not_ask_to_enlarge_one():
    _, report = run(5000, baseline=0, target_eta=0.1)
    assert "there is no baseline" in report.alerts[0].message
    assert "enlarge" not in report.alerts[0].message
    assert report.labels["1"].theorem is None and report.error_rate.theorem is None


def test_where_only_the_tolerance_blocks_the_alert_says_so():
    _, report = run(5000, 0.2, target_eta=0.02, drift_tolerance=0.1)
    assert "lower drift_tolerance" in report.alerts[0].message


def test_the_method_decides_the_status_and_both_are_published():
    _, certified = run(20_000, target_eta=0.07)
    _, theorem = run(20_000, target_eta=0.07, method="theorem")
    assert (certified.status, theorem.status) == ("blocked", "met")
    assert theorem.labels["1"].certified == certified.labels["1"].certified
    assert theorem.labels["1"].theorem.nominal and "no guarantee" in theorem.verdict


def test_pending_says_about_how_long():
    _, report = run(10_000, 0.2, target_eta=0.04)
    assert (report.status, report.alerts) == ("pending", ())
    assert f"about {report.arrivals_to_target:,} more arrivals" in report.verdict
    assert (
        run(10_000 + int(1.4 * report.arrivals_to_target), 0.2, target_eta=0.04)[1].status == "met"
    )
    assert run(10_000 + report.arrivals_to_target // 2, 0.2, target_eta=0.04)[1].status == "pending"


def test_pending_gives_a_time_where_events_have_one():
    rng = np.random.default_rng(0)
    batch = served(POPULATION, rng, 10_000, 0.2, time=START + DAY * np.linspace(0, 10, 10_000))
    report = feed(engine_of(threshold=1.5, epsilon=0.2, target_eta=0.05), batch)
    assert f"in about {round(report.arrivals_to_target / 1000)} days" in report.verdict


def test_missing_labels_stall_the_target_unless_silence_has_a_meaning():
    rng = np.random.default_rng(0)
    batch = served(POPULATION, rng, 60_000, 0.5)
    lost = (batch.label == 1) & (rng.random(len(batch)) < 0.3)
    batch = replace(batch, label=np.where(lost, -1, batch.label).astype(np.int8))
    settings = {"threshold": 1.5, "epsilon": 0.5, "target_eta": 0.05}
    report = feed(engine_of(**settings), batch)
    (alert,) = report.alerts
    assert (report.status, alert.name) == ("stalled", "OutcomesMissing")
    assert f"{lost.sum():,} cases" in alert.message and "missing labels" in report.verdict
    assert feed(engine_of(**settings, missing_label=1), batch).status == "met"


def test_a_retrained_monitor_has_no_bands_and_aims_at_the_error_rate():
    _, blocked = run(20_000, baseline=0, retrained=True, target_eta=0.05)
    _, met = run(20_000, 0.2, baseline=0, retrained=True, target_eta=0.05)
    assert (blocked.status, met.status, met.labels["1"].certified) == ("blocked", "met", None)
    assert met.error_rate.certified.eta == (met.error_rate.upper - met.error_rate.lower) / 2


@pytest.mark.parametrize(
    "settings",
    [{}, {"epsilon": 1.0}, {"retrained": True}, {"feedback": "self-selected"}, {"accept": "below"}],
)
def test_an_empty_monitor_has_nulls_and_no_nan(settings):
    engine = engine_of(target_eta=0.1, window="1d", **settings)
    engine.check()
    snapshot = engine.snapshot()
    assert snapshot.as_of is None and snapshot.monitors[0].error_rate.labelled_only is None
    assert "nan" not in repr(snapshot) and "inf" not in repr(snapshot)
    assert msgspec.json.decode(snapshot.to_json(), type=type(snapshot)) == snapshot


def test_history_is_saved_with_the_state():
    engine, report = run(5000, 0.2, target_eta=0.04)
    engine.record_history()
    engine.record_history()
    (point,) = restored(engine).history()["default"]
    assert (point.arrivals, point.status) == (5000, "pending")
    assert point.eta[1] == report.labels["1"].certified.eta


def test_history_stays_bounded_even_and_keeps_each_change_of_status():
    points = []
    for n in range(3000):
        record(points, HistoryPoint(None, n, "met" if n > 1234 else "pending", *[None] * 5))
    arrivals = [point.arrivals for point in points]
    assert len(points) == MOST_POINTS and {0, 1234, 1235, 2999} <= set(arrivals)
    assert np.diff(arrivals).max() < 3 * 3000 / MOST_POINTS


def test_a_wrong_epsilon_is_named_before_the_checks_that_it_upsets():
    rng = np.random.default_rng(0)
    engine = engine_of(POPULATION.baseline(rng, 5000), threshold=1.5, epsilon=0.3)
    first, *others = feed(engine, served(POPULATION, rng, 20_000, 0.0)).alerts
    assert first.name == "ExplorationRateMismatch"
    assert others and all("mend that first" in alert.message for alert in others)


@pytest.mark.parametrize(
    ("baseline", "words"), [(1000, "no case is mature yet"), (0, "may yet block it")]
)
def test_before_any_case_is_mature_the_verdict_promises_nothing(baseline, words):
    rng = np.random.default_rng(0)
    sample = POPULATION.baseline(rng, baseline) if baseline else None
    engine = engine_of(
        sample, threshold=1.5, target_eta=0.09, maturity="90d", epsilon=0.2, explore_limit=-1.0
    )
    report = feed(engine, served(POPULATION, rng, 500, 0.2, time=np.full(500, float(START))))
    assert report.status == "pending" and words in report.verdict
