"""--sql and --query."""

import json
import shlex
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner

from cfstream.cli import main
from cfstream.stream.files import read_events
from cfstream.stream.formats import InputFormat
from cfstream.stream.sql.query import Query, QuerySettings
from tests.support.dated import POLICY, censored, dated_cases, write
from tests.support.running.databases import PASSWORD

CASES = dated_cases(150)
EVENTS = [row | {"id": 2**53 + at} for at, row in enumerate(censored(CASES))]
DECISIONS = [
    {"id": row["id"], "score": row["score"], "explored": bool(row["explored"]), "shop": row["shop"]}
    | {"time": f"{row['time']}T23:30:00Z", "amount": 10.25}
    for row in EVENTS
]
OUTCOMES = [
    {"id": row["id"], "label": row["label"], "time": "2024-06-01"}
    for row in EVENTS
    if row["label"] is not None
]
BASELINE = [{"score": row["score"], "label": row["label"]} for row in CASES]
QUERIES = ["--query", "SELECT * FROM decisions;", "--query", "SELECT * FROM outcomes -- all"]


def run(*arguments, **env):
    return CliRunner().invoke(main, list(map(str, arguments)), env=env, catch_exceptions=False)


def fill(database):
    columns = "id bigint, score real, explored boolean, shop char(4), time timestamptz"
    database.create("decisions", columns + ", amount numeric(9, 2)", DECISIONS)
    database.create("outcomes", "id numeric(20), label smallint, time date", OUTCOMES)
    database.create("baseline", "score numeric(4, 3), label integer", BASELINE)


@pytest.mark.slow
@pytest.mark.parametrize("command", ["replay", "cohorts"])
def test_the_same_cases_give_the_same_json_as_from_csv(database, command):
    fill(database)
    flags = [*POLICY, "--json", "--segment-by", "shop", "--gain", 1, "--loss", 2]
    files = [write("d.csv", DECISIONS), write("o.csv", OUTCOMES)]
    expected = run(command, *files, "--baseline", write("b.csv", BASELINE), *flags)
    queries = [*QUERIES, "--baseline-query", "SELECT * FROM baseline"]
    found = run(command, "--sql", database.url, *queries, *flags)
    assert (found.exit_code, found.stdout) == (0, expected.stdout)
    assert json.loads(found.stdout)["monitors"]


@pytest.mark.slow
def test_review_and_plan_read_queries_beside_files(sqlite):
    fill(sqlite)
    inputs = [write("o.csv", OUTCOMES), *QUERIES[:2], *POLICY]
    assert run("review", *inputs, "-o", "page.html", CFSTREAM_SQL=sqlite.url).exit_code == 0
    assert "2024-04" in Path("page.html").read_text()
    plan = ["plan", "--target-eta", 0.9, "--arrivals", 1000, "--json"]
    expected = run(*plan, "o.csv", write("d.csv", DECISIONS), *POLICY)
    assert json.loads(run(*plan, *inputs, "--sql", sqlite.url).stdout) == json.loads(
        expected.stdout
    )


def test_init_writes_a_config_that_works_and_holds_no_password(database):
    fill(database)
    Path("etc").mkdir()
    url = database.url.replace(f"{Path.cwd()}/", "")
    queries = [*QUERIES, "--baseline-query", "SELECT * FROM baseline"]
    result = run("init", "--sql", url, *queries, *POLICY, "--accept", "above", "-o", "etc/c.toml")
    text = Path("etc/c.toml").read_text()
    assert result.exit_code == 0, result.output
    assert PASSWORD not in result.output + text
    assert tomllib.loads(text)["monitor"][0]["baseline_sql"]["query"] == "SELECT * FROM baseline"
    advised = shlex.split(result.stdout.splitlines()[-1])[1:]
    snapshot = json.loads(run(*advised, "--json", CFSTREAM_SQL=url).stdout)
    assert snapshot["events"]["read"] == len(DECISIONS) + len(OUTCOMES)


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("SELECT * FROM absent", "absent"),
        ("SELECT 1 AS risk", 'its columns are "risk"'),
        ("SELECT 1 AS score, 2 AS score", 'two columns are named "score"'),
        ("SELECT 'high' AS score", 'query 1 row 1: score "high" is not a number'),
        ("DELETE FROM kept RETURNING score", "query 1: "),
    ],
)
def test_a_bad_query_is_named_and_changes_nothing(database, query, cause):
    database.create("kept", "score real", [{"score": 0.7}])
    result = run("replay", "--sql", database.url, "--query", query, *POLICY)
    assert (result.exit_code, cause in result.stderr) == (1, True), result.stderr
    assert len(next(batches(database, "SELECT * FROM kept"))) == 1


def batches(database, text, attributes=()):
    query = Query("query", QuerySettings(url=database.url, query=text))
    return read_events(query, InputFormat(), attributes)


def test_colons_and_percent_signs_are_the_users_own(database):
    (batch,) = batches(database, "SELECT 1 AS score, 'a :b c::d 5% %s?' AS shop", ["shop"])
    assert list(batch.attributes["shop"].names) == ["a :b c::d 5% %s?"]


def test_a_query_is_doubted_as_a_file_is(sqlite, caplog):
    sqlite.create(
        "t", "score", [*({"score": at / 500} for at in range(500)), *[{"score": 9999}] * 9]
    )
    list(batches(sqlite, "SELECT * FROM t"))
    assert "no_score" in caplog.text


def test_rows_come_before_the_query_has_ended(database):
    endless = "WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t) "
    events = batches(database, endless + "SELECT n AS score FROM t")
    assert next(events).score[:2].tolist() == [1, 2]
    events.close()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        (PASSWORD, PASSWORD + "x", "password authentication failed"),
        (PASSWORD, "x@" + PASSWORD, "URL cannot be read"),
        ("://", ":/", "URL cannot be read"),
        ("postgresql", "nosuch", 'no driver for "nosuch"'),
        ("/postgres", f"/{PASSWORD}", '"***" does not exist'),
    ],
)
def test_no_error_shows_the_password(postgres, right, wrong, cause):
    result = run("replay", "--sql", postgres.url.replace(right, wrong), *QUERIES, *POLICY)
    assert cause in result.stderr
    assert PASSWORD not in result.output


def test_a_missing_sqlite_file_is_not_created():
    result = run("replay", "--sql", "sqlite:///typo.db", *QUERIES, *POLICY)
    assert "there is no SQLite file typo.db" in result.stderr
    assert not Path("typo.db").exists()


def test_each_of_the_two_flags_needs_the_other():
    assert "needs --sql" in run("replay", *QUERIES, *POLICY).stderr
    assert "needs --query" in run("replay", "--sql", "sqlite:///a.db", *POLICY).stderr
