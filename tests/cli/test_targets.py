"""Targets in `replay` and `cohorts`."""

import csv
import io
import json

import pytest
from click.testing import CliRunner

from cfstream.cli import main
from tests.support.running.daemon import json_lines
from tests.support.targets import month

TARGET = ("--target", "figure=bad_rate_accepted,at_most=0.1")


@pytest.fixture
def run(tmp_path):
    path = tmp_path / "events.jsonl"
    months = (month(n, bad, region="a, b") for n, bad in ((1, 5), (2, 20), (3, 5)))
    path.write_bytes(json_lines([event for events in months for event in events]))
    return lambda command, *flags: CliRunner().invoke(
        main, [command, str(path), "--threshold", "0.5", *flags]
    )


def test_the_report_the_json_and_the_csv_give_each_status(run):
    statuses = ["met", "breached", "met"]
    cohorts = json.loads(run("cohorts", *TARGET, "--json").stdout)["monitors"][0]["cohorts"]
    assert [each["targets"][0]["status"] for each in cohorts] == statuses
    rows = csv.DictReader(io.StringIO(run("cohorts", *TARGET, "--csv").stdout))
    assert [row["status"] for row in rows if row["table"] == "targets"] == [*statuses, "met"]
    text = " ".join(run("cohorts", *TARGET).stdout.split())
    assert "Target: bad_rate_accepted at most 10%" in text
    assert "2024-02 breached 20%" in text and "2 met, 1 breached" in text


def test_cohorts_fails_on_any_that_it_shows_and_replay_on_an_alert_that_stands(run):
    gate = ("--fail-on", "breached")
    assert run("cohorts", *TARGET, *gate).exit_code == 3
    assert run("cohorts", *TARGET, *gate, "--from", "2024-03").exit_code == 0
    assert run("cohorts", *TARGET, "--fail-on", "blocked").exit_code == 0
    assert run("replay", *TARGET, *gate).exit_code == 0
    strict = ("--target", "figure=bad_rate,segment=region=a, b,at-most=0.01,all_cohorts=true")
    failed = run("replay", *strict, *gate, "--segment-by", "region", "--json")
    assert failed.exit_code == 3
    assert "2024-03" in json.loads(failed.stdout)["monitors"][0]["alerts"][-1]["message"]


@pytest.mark.parametrize("command", ["replay", "cohorts"])
@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--target", "figure=loss_rate,at_most=1"], '"loss_rate"'),
        (["--target", "figure=bad_amount_accepted,at_most=1"], "bad_amount_accepted needs amounts"),
        (["--target", "recall"], "write it like"),
        (["--target", "figure=recall,at_most=1,figure=auc"], "repeated"),
        (["--target", "figure=recall,atmost=1"], "at_most"),
        (["--fail-on", "breached"], "needs a target"),
    ],
)
def test_mistakes_are_named(run, command, flags, words):
    result = run(command, *flags)
    assert result.exit_code in (1, 2) and words in result.stderr
