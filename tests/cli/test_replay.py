import json
import os
import pty
import subprocess
import sys

import pytest
from click.testing import CliRunner

from cfstream.cli import main
from cfstream.cli.replay import command
from cfstream.monitor.setup.settings import Settings
from tests.support import applicants
from tests.support.running.daemon import json_lines

FLAGS = ("--threshold", "0.5", "--baseline", "baseline.csv")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    applicants.write_baseline(tmp_path)
    (tmp_path / "events.jsonl").write_bytes(json_lines(applicants.decisions(2000)))
    return tmp_path


def replay(*arguments, stdin=None):
    return CliRunner().invoke(main, ["replay", *arguments], stdin, catch_exceptions=False)


def snapshot(*arguments, stdin=None):
    result = replay(*arguments, "--json", stdin=stdin)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.slow
def test_the_report_leads_with_the_verdict_and_carries_the_planners_advice():
    result = replay("events.jsonl", *FLAGS, "--target-eta", "0.08")
    assert result.exit_code == 0 and "BLOCKED" in result.stdout.splitlines()[0]
    report = snapshot("events.jsonl", *FLAGS, "--target-eta", "0.08")["monitors"][0]
    assert report["recommendation"]["epsilon"] > 0


@pytest.mark.slow
@pytest.mark.parametrize(("target", "status"), [("0.08", 3), ("0.4", 0)])
def test_fail_on_blocked(target, status):
    result = replay("events.jsonl", *FLAGS, "--target-eta", target, "--fail-on", "blocked")
    assert result.exit_code == status and result.stdout


def test_bad_events_go_to_standard_error_and_cost_nothing(folder):
    lines = (folder / "events.jsonl").read_text().splitlines()
    lines[5:5] = ['{"score": "\\u001b[31m"}', *["{broken"] * 30]
    result = replay("-", *FLAGS, "--json", stdin="\n".join(lines))
    found = json.loads(result.stdout)
    assert "standard input line 6: score" in result.stderr and "\x1b" not in result.stderr
    assert "2% of the events were rejected" in result.stderr
    assert "11 more events were rejected" in result.stderr
    assert (found["events"]["read"], found["events"]["rejected"]) == (2031, 31)
    assert found["monitors"] == snapshot("events.jsonl", *FLAGS)["monitors"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no events"),
        ("score,label\n", "no events"),
        ('{"score": "n/a"}', "line 1"),
        ('{"id": 1, "label": 1}', "only outcomes"),
        ('{"score": 1, "eligible": false}', "ineligible"),
    ],
)
def test_input_with_no_usable_event_is_an_error(text, message):
    result = replay("-", *FLAGS, stdin=text)
    assert (result.exit_code, result.stdout) == (1, "") and message in result.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["absent.csv", *FLAGS], 1, "absent.csv"),
        (["*.none", *FLAGS], 1, "no data file matches"),
        (["events.jsonl", "--threshold", "0.5", "--baseline", "events.jsonl"], 1, "no label"),
        (["events.jsonl"], 2, "--threshold"),
        (["events.jsonl", *FLAGS, "--explore-limit", "0.2"], 2, "positive epsilon"),
        (["events.jsonl", *FLAGS, "--as-of", "yesterday"], 2, "not a date"),
        (["events.jsonl", *FLAGS, "--policy", "soon"], 2, "from="),
        (["events.jsonl", *FLAGS, "--tier", "a:b"], 2, "0.3:0.5"),
        (["events.jsonl", "--config", "c.toml", "--delta", "0.1"], 2, "set delta there"),
    ],
)
def test_a_mistake_gets_one_message_and_its_status(arguments, status, message):
    result = replay(*arguments)
    assert result.exit_code == status and message in result.stderr


def test_a_suspicious_baseline_is_warned_of(folder):
    (folder / "baseline.csv").write_text("score,label\n" + "0.6,1\n0.9,0\n" * 50)
    warnings = replay("events.jsonl", *FLAGS).stderr
    assert "censored itself" in warnings and "backwards" in warnings


def test_every_setting_is_a_flag():
    assert {option.name for option in command.params} >= set(Settings.__struct_fields__)


def test_flags_and_a_config_agree(folder):
    events = applicants.with_late_outcomes(applicants.decisions(1000))
    (folder / "timed.jsonl").write_bytes(json_lines(events))
    (folder / "c.toml").write_text(
        '[[monitor]]\nname = "a"\nbaseline = "baseline.csv"\nthreshold = 0.5\nmissing_label = 0\n'
        'maturity = "9d"\ntiers = [{limit = 0.4, epsilon = 0.5}, {epsilon = 0.1}]\n'
        "[[monitor.policy]]\nfrom = 2024-01-01\nepsilon = 0\n"
        '[[monitor]]\nname = "b"\nthreshold = 0.1\n'
    )
    flags = "--name a --missing-label 0 --maturity 9d --tier 0.4:0.5 --tier 0.1"
    flags += " --policy from=2024-01-01,epsilon=0"
    assert snapshot("timed.jsonl", *FLAGS, *flags.split()) == snapshot(
        "timed.jsonl", "--config", "c.toml", "--name", "a"
    )


@pytest.mark.slow
@pytest.mark.parametrize("retention", [[], ["--retention", "20d"]])
def test_outcomes_in_a_file_of_their_own_meet_their_decisions(folder, retention):
    events = applicants.with_late_outcomes(applicants.decisions(40_000), days=300)
    (folder / "all.jsonl").write_bytes(json_lines(events))
    (folder / "d.jsonl").write_bytes(json_lines(e for e in events if "score" in e))
    (folder / "o.jsonl").write_bytes(json_lines(e for e in events if "score" not in e))
    flags = (*FLAGS, "--maturity", "10d", *retention)
    expected = snapshot("all.jsonl", *flags)
    assert expected["monitors"][0]["outcomes"]["missing"] == 0
    assert snapshot("d.jsonl", "o.jsonl", *flags) == expected
    assert snapshot("o.jsonl", "d.jsonl", *flags) == expected


def test_as_of_sets_the_clock_but_not_past_the_present():
    events = json_lines({"score": 0.7, "label": 1, "time": f"2024-01-{d:02}"} for d in range(1, 31))
    flags = ("-", "--threshold", "0.5", "--maturity", "10d")
    early = snapshot(*flags, "--as-of", "2024-01-15", stdin=events)
    assert early["as_of"] == "2024-01-15T00:00:00Z"
    assert early["monitors"][0]["outcomes"]["labelled"] == 5
    assert snapshot(*flags, "--as-of", "2099-01-01", stdin=events)["as_of"] < "2099"


@pytest.mark.slow
def test_a_terminal_shows_progress_apart_from_the_result():
    ours, theirs = pty.openpty()
    arguments = [sys.executable, "-m", "cfstream", "replay", "events.jsonl", *FLAGS, "--json"]
    environment = os.environ | {"TERM": "xterm"}
    result = subprocess.run(
        arguments, stdout=subprocess.PIPE, stderr=theirs, env=environment, check=True
    )
    shown = os.read(ours, 1 << 16)
    os.close(ours)
    os.close(theirs)
    assert b"Reading" in shown
    assert json.loads(result.stdout)["events"]["read"] == 2000
