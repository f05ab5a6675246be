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
    return written()


def written():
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


@pytest.mark.parametrize("names", ["birthdate,APPDATE", "fecha_nacimiento,fecha_solicitud"])
def test_a_date_of_birth_is_not_the_time(tmp_path, names):
    assert (
        guessed(tmp_path, names, "1995-09-01,2025-03-04")["fields"]["time"] == names.split(",")[1]
    )


def test_the_outcomes_date_does_not_date_the_decisions_when_it_comes_first(tmp_path):
    (tmp_path / "outcomes.csv").write_text("id,label,updated_at\n1,0,2025-09-01\n")
    rows = "".join(f"{id},0.{id},2025-09-01,2025-03-04\n" for id in range(1, 10))
    run(tmp_path, f"id,score,updated_at,app_date\n{rows}", "init", "outcomes.csv")
    assert written()["fields"]["time"] == ["app_date", "updated_at"]


@pytest.mark.parametrize("name", ["prior_chargeback", "default_on_file", "fraud_alert"])
def test_what_was_known_before_the_decision_is_not_the_label(tmp_path, name):
    rows = "".join(f"0.{digit},{digit % 2},{digit % 3 % 2}\n" for digit in range(1, 10))
    run(tmp_path, f"score,{name},status\n{rows}", "init")
    assert written()["fields"]["label"] == "status"


@pytest.mark.parametrize("name", ["LOANID", "account", "Vertragsnummer"])
def test_a_row_a_month_is_noticed_under_a_faint_name(tmp_path, name):
    rows = "".join(f"{id},0.{id},{id % 2},{month}\n" for id in range(10, 99) for month in (1, 2))
    assert f'"{name}" repeats' in run(tmp_path, f"{name},score,label,mob\n{rows}", "init").output


def test_a_decision_of_one_may_mean_declined(tmp_path):
    rows = "".join(f"0.{n},{int(n < 50)},{int(n >= 50 and n % 3 == 0)}\n" for n in range(10, 99))
    content = f"score,decision,default\n{rows}"
    run(tmp_path, content, "init")
    assert written()["TO DECIDE"] == ["0", "1"]
    answered = run(tmp_path, content, "init", "--force", "--true-value=0", "--false-value=1")
    assert "TO DECIDE" not in written()
    assert 'accept = "above"' in Path("cfstream.toml").read_text(encoding="utf-8"), answered.output
