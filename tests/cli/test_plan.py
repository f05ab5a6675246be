import json

import numpy as np
import pytest
from click.testing import CliRunner

from cfstream.cli import main
from cfstream.config import load_config
from tests.support.planning import lender
from tests.support.running.daemon import RunningDaemon, wait_for, write_config

pytestmark = pytest.mark.slow

FLAGS = ["--baseline", "baseline.csv", "--threshold", "0.5"]
MONITOR = 'baseline = "baseline.csv"\nthreshold = 0.5\ntarget_eta = 0.08'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    baseline = lender().baseline(np.random.default_rng(0))
    rows = "".join(f"{s},{y}\n" for s, y in zip(baseline.score, baseline.label, strict=True))
    (tmp_path / "baseline.csv").write_text("score,label\n" + rows)
    return tmp_path


def plan(*arguments):
    return CliRunner().invoke(main, ["plan", *map(str, arguments)], catch_exceptions=False)


def events(count, shift=0.0):
    """One every 100 seconds from the start of 2020."""
    batch = lender().events(None, 0.0, count, np.random.default_rng(1))
    return [
        {
            "score": score + shift,
            "label": None if label < 0 else label,
            "time": 1577836800 + 100 * i,
        }
        for i, (score, label) in enumerate(
            zip(batch.score.tolist(), batch.label.tolist(), strict=True)
        )
    ]


def test_json_has_the_fields_that_programs_rely_on():
    result = plan(*FLAGS, "--target-eta", 0.02, "--arrivals", 400_000, "--json")
    found = json.loads(result.stdout)
    assert (result.exit_code, found["feasible"], found["forecast"]) == (0, True, True)
    assert found["recommended"]["explore_limit"] is None
    assert found["recommended"].keys() >= {"epsilon", "expected_eta", "expected_cost"}


def test_the_report_gives_a_policy_a_cost_and_a_date_in_lines_that_load(folder):
    deadline = ["--days", 130, "--arrivals-per-day", 1000, "--maturity", "90d"]
    costs = ["--loss", 900, "--gain", 100]
    text = plan(*FLAGS, "--target-eta", 0.08, *deadline, *costs, "--start", "2030-01-01").stdout
    for expected in ("40,000 arrivals (130 days, by 2030-05-11)", "Cost (money)", "forecast"):
        assert expected in text
    lines = text.partition("Lines for the config")[2].partition("\n\n")[0]
    settings = load_config(write_config(folder, MONITOR + lines)).monitors[0].settings
    assert f"Exploring {settings.epsilon * 100:g}% of declined cases down to " in text
    assert f"explore_limit={settings.explore_limit}," in lines


def test_a_running_daemon_is_planned_for_and_takes_the_lines(folder):
    config = write_config(folder, f"{MONITOR}\n[monitor.plan]\narrivals = 100")
    with RunningDaemon(config) as daemon:
        daemon.post(events(3000))
        saved = folder / "state" / "checkpoint"
        before = saved.stat().st_mtime_ns
        daemon.post(events(3001)[-1:])
        wait_for(lambda: saved.stat().st_mtime_ns > before, "a checkpoint")
        found = json.loads(plan("--config", config, "--days", 50, "--json").stdout)
        assert found["deadline"]["arrivals"] == pytest.approx(50 * 864, rel=0.01)
        assert "[[monitor.policy]]" in found["config"]
        daemon.stop()
        write_config(folder, f"{MONITOR}\n{found['config']}")
        assert daemon.start().snapshot()["events"]["read"] == 3001


def test_event_files_stand_in_for_a_baseline(folder):
    (folder / "events.jsonl").write_text("\n".join(map(json.dumps, events(5000))))
    result = plan("events.jsonl", "--threshold", 0.5, "--budget", 5000, "--arrivals", 40_000)
    text = " ".join(result.stdout.split())
    assert "of all declined cases" in text and "Planned from 5,000 arrivals so far" in text
    assert "extrapolated" in text


def test_an_invalid_monitor_gets_no_plan(folder):
    (folder / "events.jsonl").write_text("\n".join(map(json.dumps, events(5000, shift=0.2))))
    result = plan("events.jsonl", *FLAGS, "--target-eta", 0.08)
    assert (result.exit_code, "while it is invalid" in result.stderr) == (1, True)


def test_a_config_without_state_is_a_new_monitor_whose_target_can_be_varied(folder):
    result = plan("--config", write_config(folder, MONITOR), "--target-eta", 0.3, "--json")
    found = json.loads(result.stdout)
    assert (found["target_eta"], found["recommended"]["epsilon"]) == (0.3, 0)
    assert "new monitor" in result.stderr
    assert "set target_eta = 0.3" in found["notes"][-1]


def test_one_of_several_monitors_must_be_named(folder):
    config = write_config(folder, f'{MONITOR}\n[[monitor]]\nname = "cards"\nthreshold = 0.2')
    result = plan("--config", config)
    assert (result.exit_code, "one of loans, cards" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (FLAGS, 2, "Give --target-eta, or --budget"),
        ([*FLAGS, "--budget", "nan"], 2, "budget must be"),
        ([*FLAGS, "--target-eta", 8], 2, "between 0 and 1"),
        ([*FLAGS, "--budget", 1, "--arrivals", -5], 2, "arrivals must"),
        ([*FLAGS, "--budget", 1, "--arrivals", 5, "--days", 5], 2, "one of them"),
        ([*FLAGS, "--budget", 1, "--start", "soon"], 2, "not a date"),
        ([*FLAGS, "--budget", 1, "--days", 30], 1, "needs arrivals_per_day"),
        (["--threshold", 0.5, "--budget", 1], 1, "give a baseline"),
        (["--baseline", "absent.csv", "--threshold", 0.5, "--budget", 1], 1, "absent.csv"),
    ],
)
def test_a_mistake_gets_a_message(arguments, status, message):
    result = plan(*arguments)
    assert (result.exit_code, result.stdout) == (status, "")
    assert message in result.stderr
