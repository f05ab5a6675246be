"""--from and --to, --file-label, --as-of and the progress line."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from cfstream.cli import main
from tests.support.dated import POLICY, censored, dated_cases, write

CASES = dated_cases(150)
EVENTS = [row | {"id": at} for at, row in enumerate(censored(CASES))]
DECISIONS = [{key: row[key] for key in ("id", "time", "score", "explored")} for row in EVENTS]
OUTCOMES = [{"id": row["id"], "label": row["label"]} for row in EVENTS if row["label"] is not None]
BAD = [row for row in OUTCOMES if row["label"] == 0]
RANGE = ["--from", "2024-02", "--to", "2024-Q1"]
LATER = ["--as-of", "2024-09-01"]
SILENCE = ["--missing-label", 1, "--maturity", "1d"]


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("d.csv", DECISIONS)
    write("o.csv", OUTCOMES)


def run(*arguments, **env):
    return CliRunner().invoke(main, list(map(str, arguments)), env=env, catch_exceptions=False)


def printed(*arguments):
    result = run(*arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def within(rows):
    return [row for row in rows if "2024-02" <= row["time"] < "2024-04"]


@pytest.mark.slow
@pytest.mark.parametrize("command", ["replay", "cohorts"])
@pytest.mark.parametrize(("zone", "order"), [("UTC", 1), ("America/New_York", -1)])
def test_a_range_gives_the_figures_of_its_cases_alone(command, zone, order):
    # A case goes by its earliest decision, whichever comes first in the files.
    moved = {"2024-01": "2024-02-10", "2024-03": "2024-04-10"}
    again = [
        row | {"time": moved[row["time"][:7]]} for row in DECISIONS if row["time"][:7] in moved
    ]
    files = ["d.csv", write("again.csv", again), "o.csv"][::order]
    ids = {row["id"] for row in within(DECISIONS)}
    alone = [
        write(f"own-{at}.csv", (row for row in rows if row["id"] in ids))
        for at, rows in enumerate((DECISIONS, again, OUTCOMES))
    ][::order]
    flags = [*POLICY, *LATER, "--cohort-zone", zone]
    found, expected = printed(command, *files, *flags, *RANGE), printed(command, *alone, *flags)
    for monitor in (*found["monitors"], *expected["monitors"]):
        monitor.pop("open_cases", None)
    assert found["monitors"] == expected["monitors"]


def test_simulate_draws_from_the_range():
    flags = [*POLICY, *("--runs", 2, "--arrivals", 200, "--looks", 1, "--cohort", "none")]
    found = printed("simulate", write("c.csv", CASES), *flags, *RANGE)
    assert found == printed("simulate", write("c.csv", within(CASES)), *flags)
    assert "need a FILE" in run("simulate", *flags, *RANGE).stderr


def test_a_range_says_what_it_cannot_take():
    assert "was decided from 2030" in run("replay", "d.csv", *POLICY, "--from", 2030).stderr
    untimed = write("u.csv", [{"score": 0.7}])
    assert (
        "1 decisions that have no time" in run("replay", "d.csv", untimed, *POLICY, *RANGE).stderr
    )
    for command in ("plan", "review"):
        assert "need event files" in run(command, *POLICY, "--target-eta", 0.1, *RANGE).stderr


def test_as_of_warns_only_if_events_follow_it():
    assert "hides nothing" in run("replay", "d.csv", *POLICY, "--as-of", "2024-03-01").stderr
    assert "hides nothing" not in run("replay", "d.csv", *POLICY, *LATER).stderr


@pytest.mark.parametrize(
    "text",
    [
        "id\n" + "".join(f"{row['id']}\n" for row in BAD),
        "score;id\n" + "".join(f"9;{row['id']}\n" for row in BAD),
        "".join(f'{{"id": {row["id"]}}}\n' for row in BAD),
    ],
    ids=["ids", "with a score", "json"],
)
def test_a_declared_label_is_as_good_as_a_column(text):
    Path("list").write_text(text)
    expected = printed("replay", "d.csv", write("bad.csv", BAD), *POLICY, *SILENCE)
    for named in ([], ["./list"]):
        flags = ["--file-label", "list=0", *POLICY, *SILENCE]
        assert printed("replay", "d.csv", *named, *flags) == expected


def test_a_parquet_file_can_be_a_list():
    pq.write_table(pa.table({"id": [row["id"] for row in BAD]}), "list.parquet")
    expected = printed("replay", "d.csv", write("bad.csv", BAD), *POLICY)
    assert printed("replay", "d.csv", "--file-label", "list.parquet=0", *POLICY) == expected


def test_init_advises_a_declared_label_and_writes_it_for_replay():
    files = ["d.csv", write("list.csv", ({"id": row["id"]} for row in BAD))]
    init = ["init", *files, *POLICY, "--accept", "above", *SILENCE, "--force"]
    assert "--file-label" in run(*init).stderr
    assert "--file-label" in run("replay", *files, *POLICY).stderr
    assert "If not, say 0" in " ".join(run(*init, "--file-label", "list.csv=1").stderr.split())
    assert run(*init, "--file-label", "list.csv=0").exit_code == 0
    found = printed("replay", *files, "--config", "cfstream.toml")
    expected = printed("replay", "d.csv", write("bad.csv", BAD), *POLICY, *SILENCE)
    assert found["monitors"][0]["labels"] == expected["monitors"][0]["labels"]


def test_progress_shows_only_on_a_terminal():
    with closing(sqlite3.connect("a.db")) as database:
        database.execute("CREATE TABLE t AS SELECT 0.7 AS score")
    terminal = {"TTY_COMPATIBLE": "1", "FORCE_COLOR": "1", "TERM": "xterm"}
    query = ["--sql", "sqlite:///a.db", "--query", "SELECT * FROM t"]
    assert "600 events" in run("replay", "d.csv", *POLICY, **terminal).stderr
    assert "601 events" in run("replay", "d.csv", *query, *POLICY, **terminal).stderr
    assert "Reading" not in run("replay", "d.csv", *POLICY).stderr
