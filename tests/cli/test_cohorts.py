import csv
import io
import json
import re

import pytest
from click.testing import CliRunner

from cfstream import Monitor
from cfstream.cli import main
from cfstream.monitor.cohorts.analysis import CohortAnalysis
from tests.support.dated import MONTHS, POLICY, censored, dated_cases, write
from tests.support.running.daemon import RunningDaemon, json_lines, wait_for, write_config

CASES = dated_cases()
EVENTS = list(censored(CASES))
ENOUGH_FOR_DRIFT = dated_cases(2500)
FILE = ["events.csv", *POLICY]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("events.csv", EVENTS)


def run(*arguments, command="cohorts", width=100):
    words, env = [command, *map(str, arguments)], {"COLUMNS": str(width)}
    return CliRunner().invoke(main, words, env=env, catch_exceptions=False)


def prose(result):
    return " ".join(result.output.split())


def monitor_of(*arguments):
    return json.loads(run(*arguments, "--json").stdout)["monitors"][0]


def bad_rate_accepted(month, cases=CASES):
    labels = [c["label"] for c in cases if c["time"].startswith(month) and c["score"] >= 0.5]
    return f"{1 - sum(labels) / len(labels):.1%}"


@pytest.mark.parametrize("width", [80, 100])
def test_the_report_leads_with_the_latest_final_cohort_and_fits(width):
    result = run(*FILE, "--segment-by", "shop", width=width)
    lines, text = result.stdout.splitlines(), prose(result)
    assert max(map(len, lines)) <= width
    assert lines[1].startswith("2024-03, the latest final month (400 cases)")
    was, now = map(bad_rate_accepted, MONTHS[1:3])
    assert f"bad rate among accepted fell from {was} to {now}" in text
    rows = re.findall(r"^  (\S+) +(final|open) +([\d,]+) .*% .*[\d%]$", result.stdout, re.M)
    assert rows[2:] == [
        ("2024-03", "final", "400"),
        ("2024-04", "open", "400"),
        ("overall", "open", "1,600"),
    ]
    for words in ("by score", "by shop", "miss somewhere", "no forecast"):
        assert words in text


def test_overlapping_intervals_are_no_change():
    text = prose(run(*FILE, "--show", "2024-02"))
    assert re.search(r"Against 2024-01 \(400 cases\): (?!bad rate (rose|fell))", text)


def test_the_json_is_the_librarys():
    monitor = Monitor(threshold=0.5, epsilon=0.3)
    monitor.update_many(EVENTS)
    assert run(*FILE, "--json").stdout == monitor.cohorts().to_json() + "\n"


def test_a_name_takes_its_whole_period_and_a_time_cuts_its_cohort():
    shown = monitor_of(*FILE, "--from", "2024-02-15T00:00:00Z", "--to", "2024-Q1")["cohorts"]
    later = sum("2024-02-15" <= case["time"] < "2024-03" for case in CASES)
    assert [(each["name"], each["partial"], each["cases"]["all"]) for each in shown] == [
        ("2024-02", True, later),
        ("2024-03", False, 400),
    ]


@pytest.mark.parametrize(("epsilon", "is_guess"), [(0, True), (0.3, False)])
def test_an_estimate_is_withheld_where_censored_cases_dominate(epsilon, is_guess):
    given = [write("own.csv", censored(CASES, epsilon)), "--threshold", 0.5, "--epsilon", epsilon]
    text = run(*given, "--show", "2024-03").stdout
    estimate = re.search(r"^  Bad rate  +\S+ to \S+ +(\S+)", text, re.M)[1]
    assert (estimate == "unknown", "had no chance" in text) == (is_guess, is_guess)
    rows = csv.DictReader(io.StringIO(run(*given, "--csv").stdout))
    row = next(row for row in rows if row["figure"] == "bad_rate")
    assert row["estimate_is_guess"] == str(is_guess).lower()


def test_a_failed_coin_is_marked_and_explained():
    text = prose(run("events.csv", "--threshold", 0.5, "--epsilon", 0.9))
    assert "2024-01 coin failed 400" in text
    assert "2024-01: Exploration does not match its chances" in text


@pytest.mark.slow
def test_the_csv_has_the_jsons_numbers_and_no_formula():
    names = {"a": "=1+1", "b": " @x;-y"}
    write("events.csv", (event | {"shop": names[event["shop"]]} for event in EVENTS))
    given = [*FILE, "--segment-by", "shop"]
    rows = list(csv.DictReader(io.StringIO(run(*given, "--csv").stdout)))
    assert {row["segment"].replace(" ", "") for row in rows} == {"", "'=1+1", "'@x;'-y"}
    keys = ("cohort", "segment", "table", "score_from", "figure")
    found = {tuple(row[key] for key in keys): row for row in rows}
    assert len(found) == len(rows)
    january = monitor_of(*given)["cohorts"][0]
    (segment,) = (each for each in january["segments"] if each["segment"] == {"shop": "=1+1"})
    for name, subject in (("", january), ("'=1+1", segment)):
        for figure, numbers in subject["figures"].items():
            row = found["2024-01", name, "figures", "", figure]
            if numbers is None:
                assert row["lower"] == row["upper"] == ""
            else:
                assert {key: float(row[key]) for key in numbers} == numbers


def test_money_cut_offs_and_a_challenger_are_in_the_report_and_the_csv():
    rows = [(0.2, 0, 0.1), (0.4, 1, 0.6), (0.6, 1, 0.7), (0.8, 0, 0.3)] * 100
    write(
        "events.csv",
        (
            {"time": "2024-01-05", "score": s, "label": y, "challenger": c, "amount": 10}
            for s, y, c in rows
        ),
    )
    given = ["events.csv", "--threshold", "0.5", "--epsilon", "1", "--gain", "1", "--loss", "2"]
    given += ["--bands", "0.3,0.7", "--challenger-threshold", "0.5"]
    text = prose(run(*given))
    assert "profit -1,000." in text
    assert "A cut-off of 0.3 would have earned 1,000 more, and accepted 75.0%" in text
    assert "Accepting pays where the bad rate by amount is under 33.3%" in text
    assert "The challenger, cut at 0.5, is better: the change in profit is 3,000." in text
    found = {
        (row["table"], row["score_from"]): float(row["lower"])
        for row in csv.DictReader(io.StringIO(run(*given, "--csv").stdout))
        if row["figure"] == "profit_change"
    }
    assert (found["cutoffs", "0.7"], found["challenger", "0.5"]) == (-1000, 3000)


def test_an_undated_file_gets_overall_and_a_hint():
    write("events.csv", (event | {"time": None} for event in EVENTS))
    text = prose(run(*FILE))
    assert "All cases together (1,600 cases)" in text
    assert "--field time=NAME" in text
    assert "--field time=NAME" in run(*FILE, "--csv").stderr
    assert monitor_of(*FILE)["overall"]["cases"]["all"] == 1600
    assert "No case there has a time" in run(*FILE, "--from", "2024").stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--cohort none", 'no cohorts are kept, since --cohort is "none"'),
        ("--from 2025", "was decided from 2025. The latest event is from 2024-04-28"),
        ("--from 2024-03 --to 2024-01", "give the earlier first"),
        ("--from 2024-13", "'--from': \"2024-13\" is neither a period"),
        ("--show March", "The cohorts run from 2024-01 to 2024-04"),
        ("--json --csv", "only one of"),
    ],
)
def test_a_mistake_is_named(arguments, cause):
    result = run(*FILE, *arguments.split())
    assert result.exit_code != 0
    assert cause in result.stderr


@pytest.mark.slow
def test_a_daemons_saved_state_gives_what_its_events_do(tmp_path):
    config = write_config(tmp_path, "threshold = 0.5\nepsilon = 0.3")
    with RunningDaemon(config) as daemon:
        daemon.post(json_lines(EVENTS))
        wait_for(lambda: (daemon.snapshot()["as_of"] or "").startswith("2024-04"))
        daemon.stop()
    assert monitor_of("--config", config) == monitor_of("--config", config, "events.csv")


def test_after_drift_replay_and_the_alert_go_on_to_the_latest_cohorts():
    write("events.csv", censored(ENOUGH_FOR_DRIFT))
    report = json.loads(run(*FILE, "--json", command="replay").stdout)["monitors"][0]
    assert (report["status"], report["valid"]) == ("invalid", False)
    (message,) = (each["detail"] for each in report["alerts"] if each["name"] == "OutcomeDrift")
    latest, final = message.split("The latest ")[1:]
    for text, month, state in ((latest, "2024-04", "open"), (final, "2024-03", "final")):
        assert f"{month} ({state}, 2,500 cases)" in text
        assert f"bad rate among accepted {bad_rate_accepted(month, ENOUGH_FOR_DRIFT)}" in text
    top = prose(run(*FILE, command="replay")).partition("Error rate since")[0]
    assert re.search("2024-03 final 2,500 .* 2024-04 open 2,500 .* `cfstream cohorts`", top)


def test_without_drift_or_cohorts_replay_names_none():
    write("events.csv", EVENTS[:800])
    assert "The latest" not in prose(run(*FILE, command="replay"))
    write("events.csv", censored(ENOUGH_FOR_DRIFT))
    text = prose(run(*FILE, "--cohort", "none", command="replay"))
    assert ("OutcomeDrift:" in text, "The latest" in text) == (True, False)


def test_a_snapshot_computes_only_the_latest_cohorts_and_only_once(monkeypatch):
    calls, whole = [], CohortAnalysis.whole
    monkeypatch.setattr(CohortAnalysis, "whole", lambda *given: calls.append(1) or whole(*given))
    monitor = Monitor(threshold=0.5, epsilon=0.3)
    monitor.update_many(censored(ENOUGH_FOR_DRIFT))
    assert monitor.snapshot() == monitor.snapshot()
    assert len(calls) == 2


@pytest.mark.parametrize("form", [[], ["--csv"]])
def test_a_misspelt_segment_and_percentages_for_prices_are_pointed_out(tmp_path, form):
    (tmp_path / "own.csv").write_text("time,score,label,amount\n2024-01-05,0.9,1,800\n")
    flags = "own.csv", "--threshold=0.5", *form
    said = " ".join(run(*flags, "--segment-by=region", "--gain=20", "--loss=50").output.split())
    assert 'No decision has had a "region" field' in said and "50 means 5,000% of it" in said
    assert "Check gain" not in run(*flags, "--gain=20", "--loss=50", "--per-case").output


@pytest.mark.slow
@pytest.mark.parametrize("command", ["cohorts", "review"])
@pytest.mark.parametrize(("label", "unknown"), [("", "2 cases"), ("1", "1 case"), ("0", "1 case")])
def test_a_declined_case_whose_label_came_is_not_called_unknown(tmp_path, command, label, unknown):
    rows = f"2024-01-05,0.9,1\n2024-01-06,0.1,{label}\n2024-01-07,0.2,\n"
    (tmp_path / "own.csv").write_text(f"time,score,label\n{rows}")
    assert f"{unknown} (" in prose(run("own.csv", "--threshold=0.5", command=command))
