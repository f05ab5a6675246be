"""Self-selected feedback from events to figures, alerts, metrics and the page."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from cfstream import Monitor
from cfstream.bounds import SelfSelectedCounts, self_selected_risk
from cfstream.cli import main
from tests.support.callers import BASE_RATE, call_chances, experiment, positive_chances, true_risk
from tests.support.running.daemon import RunningDaemon, json_lines, wait_for, write_config

T = 0.2
SETTINGS = {"threshold": 0.5, "feedback": "self-selected"}
CONFIG = 'threshold = 0.5\nfeedback = "self-selected"\ntarget_eta = 0.02\n'


def calls(size, epsilon=0.0, seed=0):
    """The paper's experiment: events scored by f^s."""
    rng = np.random.default_rng(seed)
    positive = rng.choice(positive_chances(), size)
    call, score = call_chances(positive, T)
    label, audited = rng.random(size) < positive, rng.random(size) < epsilon
    seen = audited | (rng.random(size) < np.where(label, call, BASE_RATE))
    rows = zip(*(column.tolist() for column in (score, label, seen, audited)), strict=True)
    return [{"score": x, "label": int(y) if s else None, "explored": a} for x, y, s, a in rows]


def report_on(events, **settings):
    monitor = Monitor(**SETTINGS, **settings)
    assert monitor.update_many(events) == []
    return monitor.report()


def repeated(count, score, label, explored=False, **fields):
    return [{"score": score, "label": label, "explored": explored, **fields}] * count


def alert_names(report):
    return {alert.name for alert in report.alerts} - {"ScoreDrift"}


def test_each_event_lands_in_its_own_count():
    kinds = [(x, y, a) for a in (False, True) for x in (0.2, 0.5) for y in (0, 1, None)]
    sizes = [300, 200, 2000, 200, 1000, 1300, 20, 9, 1, 10, 13, 2]
    events = [event for n, kind in zip(sizes, kinds, strict=True) for event in repeated(n, *kind)]
    report = report_on(np.random.default_rng(0).permutation(events), epsilon=0.01)
    risk = self_selected_risk(
        SelfSelectedCounts(
            volunteered=((300, 200), (200, 1000)),
            silent=(2000, 1300),
            audited=((20, 9), (10, 13)),
            unanswered=(1, 2),
        )
    )
    error, selection = report.error_rate, report.self_selection
    assert (error.lower, error.upper) == (risk.error_rate.lower, risk.error_rate.upper)
    assert error.labelled_only == pytest.approx(419 / 1752)
    assert (selection.volunteered, selection.audited, report.outcomes.missing) == (1700, 52, 3)
    assert selection.lemma_bound == risk.lemma_bound
    assert report.rates.recall.upper == risk.recall.upper


@pytest.mark.slow
def test_replay_of_the_papers_experiment_is_blocked_and_covers_the_truth(tmp_path):
    (tmp_path / "calls.jsonl").write_bytes(json_lines(calls(200_000)))
    flags = ["--threshold", "0.5", "--feedback", "self-selected", "--target-eta", "0.03"]

    def replay(*more):
        return CliRunner().invoke(main, ["replay", str(tmp_path / "calls.jsonl"), *flags, *more])

    (report,) = json.loads(replay("--json").stdout)["monitors"]
    error = report["error_rate"]
    assert 0.303 - 0.05 < error["lower"] < true_risk(experiment(T)) < error["upper"] < 0.582 + 0.05
    assert error["labelled_only"] == pytest.approx(0.256, abs=0.01)
    assert (report["status"], report["valid"]) == ("blocked", True)
    printed = replay("--fail-on", "blocked")
    assert printed.exit_code == 3
    assert "Audit a random sample" in " ".join(printed.stdout.split())


def test_audits_or_a_prevalence_unblock_the_target():
    assert report_on(calls(60_000), target_eta=0.025).status == "blocked"
    assert report_on(calls(90_000), target_eta=0.025, prevalence=0.5).status == "met"
    assert report_on(calls(60_000, 0.01), target_eta=0.025, epsilon=0.01).status == "pending"
    assert report_on(calls(60_000, 0.2), target_eta=0.025, epsilon=0.2).status == "met"


def test_a_pending_target_is_met_after_about_the_forecast_wait():
    monitor = Monitor(**SETTINGS, target_eta=0.04, epsilon=0.05)
    monitor.update_many(calls(10_000, 0.05))
    wait = monitor.report().arrivals_to_target
    monitor.update_many(calls(int(0.7 * wait), 0.05, seed=1))
    assert monitor.report().status == "pending"
    monitor.update_many(calls(int(0.6 * wait), 0.05, seed=2))
    assert monitor.report().status == "met"


def test_unanswered_audits_stall_the_target():
    events = calls(40_000, 0.2)
    for event in events[::3]:
        event["label"] = None if event["explored"] else event["label"]
    report = report_on(events, target_eta=0.02, epsilon=0.2)
    assert (report.status, alert_names(report)) == ("stalled", {"OutcomesMissing"})


def test_a_false_assumption_voids_the_guarantee():
    flipped = [
        event | {"label": None if event["label"] is None else 1 - event["label"]}
        for event in calls(40_000, 0.1)
    ]
    report = report_on(flipped, epsilon=0.1)
    assert (report.valid, alert_names(report)) == (False, {"SelfSelectionMismatch"})
    (alert,) = report_on(calls(40_000), prevalence=0.9).alerts
    assert "declared prevalence of 0.9" in alert.message


def test_audits_that_favour_one_prediction_void_the_guarantee():
    events = calls(20_000)
    below = np.mean([event["score"] < 0.5 for event in events])
    one_sided = [
        audited if event["score"] < 0.5 else event
        for event, audited in zip(events, calls(20_000, 0.05 / below), strict=True)
    ]
    assert "ExplorationRateMismatch" in alert_names(report_on(one_sided, epsilon=0.05))


def test_segments_and_windows_have_their_own_intervals_and_young_cases_wait():
    events = [
        event | {"time": f"2020-01-{1 + i % 30:02}", "town": "ab"[i // 30 % 2]}
        for i, event in enumerate(calls(30_000))
    ]
    monitor = Monitor(**SETTINGS, segment_by="town", window="10d", maturity="5d", prevalence=0.5)
    monitor.update_many(events)
    whole, *segments, window = monitor.snapshot().monitors
    assert whole.outcomes.immature == 5000
    mature = report_on([e for e in events if e["time"] <= "2020-01-25"], prevalence=0.5)
    assert whole.error_rate == mature.error_rate
    assert window.single_look
    # The prevalence is the whole population's, so it must not narrow a segment.
    assert all(each.error_rate.certified.eta > 0.08 for each in segments)
    assert window.error_rate.certified.eta < 0.05


@pytest.mark.slow
def test_the_daemon_is_blocked_until_a_reload_starts_audits(tmp_path):
    def timed(events, day):
        return [event | {"time": f"2020-01-{day:02}"} for event in events]

    with RunningDaemon(write_config(tmp_path, CONFIG)) as daemon:
        daemon.post(timed(calls(50_000), 1))
        (report,) = daemon.wait_until_read(50_000)["monitors"]
        assert "TargetBlocked" in [alert["name"] for alert in report["alerts"]]
        published = {
            "cfstream_error_rate_upper": report["error_rate"]["upper"],
            "cfstream_error_rate_floor": report["error_rate"]["certified"]["floor"],
            "cfstream_self_selection_lemma_bound": report["self_selection"]["lemma_bound"],
        }
        assert {name: daemon.metric(name) for name in published} == published
        assert daemon.metric("cfstream_target_blocked", monitor="loans") == 1
        assert b"Audit a random sample" in daemon.request("/").body

        audits = '[[monitor.policy]]\nfrom = "2020-01-02"\nepsilon = 0.4\n'
        write_config(tmp_path, CONFIG + audits)
        assert daemon.reload()["event"] == "reloaded"
        daemon.post(timed(calls(50_000, 0.4, seed=1), 3))
        wait_for(lambda: daemon.snapshot()["monitors"][0]["status"] == "met")
        assert daemon.metric("cfstream_target_blocked", monitor="loans") == 0

        write_config(tmp_path, CONFIG.replace("0.5", "0.6") + audits)
        assert daemon.reload()["event"] == "reload_failed"
