import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner

from cfstream.cli import main


def run(folder, content, *arguments):
    (folder / "events.csv").write_text(content)
    arguments = (*arguments, "events.csv", "--threshold", "0.5")
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def guessed(folder, names, cells):
    rows = "".join(f"0.{digit},{digit % 2},{cells}\n" for digit in range(1, 10))
    run(folder, f"score,label,{names}\n{rows}", "init")
    return tomllib.loads(Path("cfstream.toml").read_text(encoding="utf-8"))["input"]


@pytest.mark.parametrize(
    "names",
    [
        "closed_date,app_date",
        "updated_at,origination_date",
        "report_date,open_dt",
        "account_created,transaction_date",
        "note,updated_at",
    ],
)
def test_the_time_is_the_decisions_and_not_the_first_date(tmp_path, names):
    found = guessed(tmp_path, names, "2025-09-01,2025-03-04")
    assert found["fields"]["time"] == names.split(",")[1]


def test_a_date_that_pandas_wrote_as_a_float(tmp_path):
    assert guessed(tmp_path, "time", "20250304.0")["time_format"] == "%Y%m%d"


def test_cohorts_say_that_some_decisions_are_in_none(tmp_path):
    result = run(tmp_path, "score,time\n0.7,2025-03-04\n0.2,\n0.6,\n", "cohorts")
    assert "2 of the 3 decisions have no time" in result.stderr
