import os
import re
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner

from cfstream.cli import main
from cfstream.cli.options import Setup
from cfstream.cli.replaying import replay_files
from cfstream.config import load_config
from tests.support import applicants
from tests.support.lender import Lender
from tests.support.running.daemon import RunningDaemon, json_lines, wait_for, write_config

EVENTS = ["events.jsonl", "--threshold", "0.5"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lender = Lender()
    lender.write_baseline(tmp_path / "baseline.csv")
    lender.write_events(tmp_path / "events.jsonl", 2000)


def review(*arguments):
    return CliRunner().invoke(main, ["review", *map(str, arguments)], catch_exceptions=False)


def found(tag, page):
    return re.findall(f"<{tag}>(.*?)</{tag}>", page.partition("</main>")[0])


@pytest.mark.slow
def test_event_files_become_a_page_with_history_and_a_plan(tmp_path):
    result = review(*EVENTS, "--baseline", "baseline.csv", "--target-eta", 0.08, "-o", "page.html")
    assert (result.exit_code, result.stdout, result.stderr) == (0, "", "Wrote page.html\n")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert found("h2", page)[0].startswith("Waiting will not make") and "is blocked" in page
    assert [title.partition(":")[0] for title in found("figcaption", page)[-3:]] == [
        "η over time",
        "Error rate over time",
        "What each cost buys",
    ]


@pytest.mark.slow
def test_standard_output_is_utf8_whatever_the_locale():
    command = [sys.executable, "-m", "cfstream", "review", *EVENTS]
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    page = subprocess.run(command, env=environment, capture_output=True, check=True).stdout.decode()
    assert page.startswith("<!doctype html>")
    assert "η over time" in page


@pytest.mark.slow
def test_a_running_daemons_saved_state_can_be_reviewed_one_monitor_at_a_time(tmp_path):
    config = write_config(tmp_path, 'threshold = 0.5\n[[monitor]]\nname = "cards"\nthreshold = 0.7')
    assert "holds no saved state yet" in review("--config", config).stderr
    with RunningDaemon(config) as daemon:
        daemon.post([{"monitor": "loans", "score": 0.9, "label": 1}] * 7)

        def shows_the_events():
            result = review("--config", config)
            assert result.exit_code == 0 or "no saved state yet" in result.stderr, result.stderr
            return "7 events read" in result.stdout

        wait_for(shows_the_events, "a checkpoint")
        assert len(found("h2", review("--config", config).stdout)) == 2
        assert found("bdi", review("--config", config, "--name", "cards").stdout)[0] == "cards"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--threshold", "0.5"], 2, "Give event files, or --config"),
        (["--config", "cfstream.toml"], 1, "has no [state] to review"),
        (["--config", "cfstream.toml", "--as-of", "2025-01-01"], 2, "--as-of needs event files"),
        ([*EVENTS, "-o", "absent/page.html"], 1, "there is no folder absent"),
        ([*EVENTS, "-o", "./events.jsonl"], 1, "is one of the inputs"),
        ([".", "--threshold", "0.5", "-o", "events.jsonl"], 1, "is one of the inputs"),
        ([*EVENTS, "-o", "pack.pdf"], 1, "print it from a browser"),
        (["absent.csv", "--threshold", "0.5"], 1, "absent.csv"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(tmp_path, arguments, status, message):
    write_config(tmp_path, state=False)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = review(*arguments)
    assert (result.exit_code, result.stdout) == (status, "")
    assert message in result.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.fixture
def two_files(tmp_path):
    events = applicants.with_late_outcomes(applicants.decisions(4000))
    for name, decides in (("decisions.jsonl", True), ("outcomes.jsonl", False)):
        (tmp_path / name).write_bytes(json_lines(e for e in events if ("score" in e) == decides))
    return ["decisions.jsonl", "outcomes.jsonl"]


def test_the_history_of_two_files_has_labels_all_along(two_files, tmp_path):
    (tmp_path / "c.toml").write_text('[[monitor]]\nthreshold = 0.5\nmaturity = "6d"\n')
    config = load_config("c.toml")
    setup = Setup(config.monitors, config.input, None, files=two_files)
    engine = replay_files(setup, with_history=True)
    points = engine.history()["default"]
    assert len({point.time for point in points}) > 10
    assert all(point.labelled_only is not None for point in points[2:])
    assert engine.snapshot() == replay_files(setup).snapshot()


@pytest.mark.slow
def test_a_plan_from_old_files_starts_in_the_future(two_files):
    page = review(*two_files, "--threshold", 0.5, "--target-eta", 0.1).stdout
    (start,) = re.findall(r"from = \S*?(\d{4}-\d\d-\d\d)", page)
    assert start >= f"{datetime.now(UTC):%Y-%m-%d}"


def test_the_page_gives_the_inputs_own_words_for_the_labels():
    page = review(*EVENTS, "--label-value", "1=Paid", "--label-value", "0=<b>Lost").stdout
    assert "Bad means “&lt;b&gt;Lost”, and good means “Paid”." in page


@pytest.mark.slow
def test_a_blocked_target_leads_with_its_plan_and_what_that_costs(tmp_path):
    rows = (
        f"2024-0{1 + n % 3}-09,{n % 97 / 97},{int(n % 5 > 0) if n % 97 > 48 else ''}"
        for n in range(6000)
    )
    (events := tmp_path / "dated.csv").write_text("\n".join(["time,score,label", *rows]))
    flags = ["--threshold", "0.5", "--gain", "1", "--loss", "3", "--currency", "EUR"]
    page = review(events, *flags, "--target", "figure=bad_rate,within=0.05").stdout
    assert found("h2", page)[0].startswith("Waiting will not pin down the bad rate")
    assert re.search(
        r"cases a month should meet the target\. They are forecast .* EUR if all", page
    )
    assert "A plan" in page and re.search(r"<pre [^>]*>[^<]*epsilon", page)


@pytest.mark.parametrize(
    "command",
    [["review", "--output"], ["plan", "--write-policy"], ["init", "--force", "--output"]],
    ids=lambda command: command[0],
)
@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("own.csv", ["own.csv"]),
        ("own.xlsx", ["own.xlsx#Decisions"]),
        ("own.db", ["--sql", "sqlite:///own.db", "--query", "select 1"]),
    ],
)
def test_no_command_writes_over_what_it_reads(tmp_path, command, name, given):
    (tmp_path / name).write_text("kept")
    result = CliRunner().invoke(main, [*command, name, *given, "--threshold", "0.5"])
    assert result.exit_code and f"{name} is one of the" in result.stderr
    assert (tmp_path / name).read_text() == "kept"
