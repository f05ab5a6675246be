import json
import pickle
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta

import msgspec
import numpy as np
import pandas as pd
import pytest

import cfstream
from cfstream import CfstreamError, Monitor, Policy, Tier
from tests.support.cases import normal


def test_a_policy_and_a_monitor_work_together_on_numpy_values():
    population, rng = normal(), np.random.default_rng(0)
    policy = Policy(1.5, tiers=[Tier(limit=0.5, epsilon=0.5), Tier(epsilon=0.25)], salt="s")
    monitor = Monitor(policy, baseline=population.draw(rng, 1000), target_eta=np.float64(0.08))
    events = []
    for id, (score, label) in enumerate(zip(*population.draw(rng, 20_000), strict=True)):
        decision = policy.decide(id, score)
        events.append({"id": np.int64(id), "score": score, **decision})
        events += [{"id": id, "label": label}] if decision.accepted else []
    assert monitor.update_many(iter(events)) == []
    report = monitor.report()
    assert (report.status, report.outcomes.missing, report.outcomes.overrides) == ("met", 0, 0)
    assert not population.band_misses(report) and not population.error_misses(report)


def test_one_event_at_a_time_gives_the_same_snapshot_as_many():
    events = [{"score": n % 10 / 10, "label": n % 3 % 2, "team": "ab"[n % 2]} for n in range(300)]
    one, many = (Monitor(threshold=0.5, epsilon=1, segment_by="team") for _ in range(2))
    for event in events:
        one.update(event)
    many.update_many(events)
    assert one.snapshot() == many.snapshot()
    assert len(json.loads(one.snapshot().to_json())["monitors"]) == 3
    assert one.report().valid


def test_one_event_at_a_time_finds_the_same_failure_sooner():
    events = [{"score": n % 10 / 10, "label": n % 3 % 2} for n in range(300)]
    one, many = (Monitor(threshold=0.5, epsilon=0.5) for _ in range(2))
    for event in events:
        one.update(event)
    many.update_many(events)
    sooner, later = one.report(), many.report()
    assert (sooner.voided.arrivals, later.voided.arrivals) == (100, 128)
    dated = {name: getattr(later, name) for name in ("voided", "verdict", "alerts")}
    assert msgspec.structs.replace(sooner, **dated) == later


def test_a_bad_event_is_counted_and_named_and_costs_no_neighbour():
    monitor = Monitor(threshold=0.5)
    with pytest.warns(UserWarning, match="1 event was rejected"):
        (problem,) = monitor.update_many([{"score": 0.7}, {"score": "high"}, {"score": 0.1}])
    assert problem.startswith("event 2: score")
    with pytest.raises(CfstreamError, match="event 4: label"):
        monitor.update(score=0.7, label=3)
    monitor.update(score=0.9)
    snapshot = monitor.snapshot()
    assert (snapshot.events.read, snapshot.events.rejected) == (5, 2)
    assert snapshot.monitors[0].arrivals.total == 3


def test_dates_and_the_clock():
    change = {"from": date(2024, 2, 1), "threshold": 0.6}
    monitor = Monitor(threshold=0.5, maturity="30d", policy=[change])
    monitor.update(score=0.55, label=1, time=datetime(2024, 1, 1, tzinfo=UTC))
    assert monitor.report().outcomes.immature == 1
    report = monitor.report(as_of=datetime(2024, 3, 1, tzinfo=UTC))
    assert (report.outcomes.labelled, report.policy.threshold) == (1, 0.6)


def test_a_pickled_monitor_carries_on(tmp_path):
    (tmp_path / "b.csv").write_text("score,label,team\n0.1,0,a\n0.4,1,b\n0.9,1,a\n")
    monitor = Monitor(threshold=0.5, baseline=tmp_path / "b.csv", segment_by="team")
    monitor.update(id=1, score=0.7, team="a")
    copy = pickle.loads(pickle.dumps(monitor))
    for each in (monitor, copy):
        each.update(id=1, label=1)
    assert copy.snapshot() == monitor.snapshot()
    assert copy.report().outcomes.labelled == 1


def test_a_baseline_may_be_a_file(tmp_path):
    (tmp_path / "b.csv").write_text("score,label\n0.1,0\n0.4,1\n0.9,1\n")
    assert Monitor(threshold=0.5, baseline=tmp_path / "b.csv").report().labels["1"].m == 1


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        ((), {}, "threshold"),
        ((0.5,), {}, "threshold="),
        ((Policy(0.5),), {"epsilon": 0.1}, "by the policy already"),
        ((), {"threshold": 0.5, "target": 0.1}, "target_eta"),
        ((), {"threshold": 0.5, "method": "dkw"}, "certified"),
        ((), {"threshold": 0.5, "baseline": ([0.1, 0.2], [0, 0.5])}, "0 or 1"),
        ((), {"threshold": 0.5, "baseline": ([0.1, np.nan], [0, 1])}, "finite"),
        ((), {"threshold": 0.5, "baseline": ([0.1, 0.2], [0])}, "a label for each score"),
        ((), {"threshold": 0.5, "baseline": [0.1, 0.2, 0.3]}, "a pair"),
        ((), {"threshold": 0.5, "baseline": "absent.csv"}, "absent.csv"),
    ],
)
def test_a_mistake_is_named(arguments, settings, message):
    with pytest.raises(CfstreamError, match=message):
        Monitor(*arguments, **settings)


def test_every_public_name_exists():
    assert [getattr(cfstream, name).__name__ for name in dir(cfstream)] == cfstream.__all__


@pytest.mark.parametrize(
    ("program", "heavy"),
    [
        ("from cfstream import Policy", "{'scipy', 'river', 'aiohttp', 'kafka'}"),
        ("from cfstream.cli import main; main(['-h'], standalone_mode=False)", "{'numpy', 'rich'}"),
    ],
)
def test_the_serving_side_and_the_help_stay_light(program, heavy):
    check = f"{program}; import sys; assert not {heavy} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", check], check=True, capture_output=True)


def test_a_dataframe_and_its_rows_are_events_gaps_and_all():
    labels = pd.array([1, None, None], "Int64")
    frame = pd.DataFrame({"id": ["a", "b", "c"], "score": [0.7, 0.8, 0.2], "label": labels})
    whole, by_row = Monitor(threshold=0.5), Monitor(threshold=0.5)
    assert whole.update_many(frame) == []
    for _, row in frame.iterrows():
        by_row.update(row, time=pd.NaT)
    assert by_row.report() == whole.report()
    assert (whole.report().outcomes.labelled, whole.report().outcomes.missing) == (1, 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda monitor: monitor.update(score=np.array([0.3, 0.7])), "is not a number"),
        (lambda monitor: monitor.update(0.7), "must be a mapping, not float"),
        (lambda monitor: monitor.update(score=0.7, time=datetime(2026, 3, 4)), "tzinfo"),
        (lambda _: Policy(0.5).decide(1, None), "score must be one number"),
    ],
)
def test_a_value_of_the_wrong_kind_is_named(call, message):
    with pytest.raises(CfstreamError, match=message):
        call(Monitor(threshold=0.5))


def test_a_timedelta_is_a_duration():
    monitor = Monitor(threshold=0.5, window=timedelta(days=90), maturity=timedelta(hours=1))
    assert monitor.snapshot().monitors[-1].window == "90d"
