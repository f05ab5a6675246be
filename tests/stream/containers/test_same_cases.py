"""The same cases give the same JSON, however they are held."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from click.testing import CliRunner

import cfstream
from cfstream.cli import main

FLAGS = [
    *("--threshold", "0.7", "--epsilon", "0.3", "--segment-by", "area", "--cohort", "quarter"),
    *("--field", "id=Loan no", "--label-value", "1=Paid", "--label-value", "0=Lost"),
    *("--time-zone", "Europe/Berlin"),
]
SETTINGS = {"threshold": 0.7, "epsilon": 0.3, "segment_by": "area", "cohort": "quarter"}
SETTINGS |= {"fields": {"id": "Loan no"}, "labels": {1: "Paid", 0: "Lost"}}
SETTINGS |= {"time_zone": "Europe/Berlin"}


@pytest.fixture(scope="module")
def tables():
    random, count = np.random.default_rng(0), 300
    score = random.random(count).round(2)
    seconds = np.sort(random.integers(0, 170 * 86400, count))
    decisions = pd.DataFrame(
        {
            "Loan no": np.arange(count) * 997,
            "time": pd.Timestamp("2025-01-01 12:00") + pd.to_timedelta(seconds, "s"),
            "score": score,
            "explored": (score < 0.7) & (random.random(count) < 0.3),
            "area": random.choice(["north", "south / east"], count),
        }
    )
    labelled = decisions.assign(label=np.where(random.random(count) < score, "Paid", "Lost"))
    outcomes = labelled.loc[decisions.explored | (score >= 0.7), ["Loan no", "label"]]
    baseline = labelled[["score", "label", "area"]]
    return {"decisions": decisions, "outcomes": outcomes, "baseline": baseline}


@pytest.fixture(scope="module")
def paths(tables, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    with pd.ExcelWriter(folder / "book.xlsx", engine="xlsxwriter") as book:
        for name, table in tables.items():
            table.to_excel(book, sheet_name=name, index=False, startrow=2, startcol=1)
            table.to_csv(folder / f"{name}.csv", index=False)
            table.to_json(folder / f"{name}.json", orient="records", date_format="iso", indent=1)
            narrow = table.astype({"score": "float32"} if "score" in table else {})
            narrow.to_parquet(folder / name, partition_cols=table.columns[-1:].tolist())
            (folder / name / "_SUCCESS").write_text("{}")
    forms = {"csv": "{}.csv", "array": "{}.json", "workbook": "book.xlsx#{}"}
    forms |= {"folder": "{}", "pattern": "{}/**/*.parquet"}
    return {kind: [str(folder / form.format(n)) for n in tables] for kind, form in forms.items()}


def run(*arguments):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def reports(decisions, outcomes, baseline):
    given = (decisions, outcomes, "--baseline", baseline, *FLAGS, "--json")
    return [json.loads(run(command, *given)) for command in ("cohorts", "replay")]


@pytest.fixture(scope="module")
def from_csv(paths):
    found = reports(*paths["csv"])
    assert found[0]["monitors"][0]["overall"]["cases"]["all"] == 300
    return found


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["array", "workbook", "folder", "pattern"])
def test_files(kind, paths, from_csv):
    assert reports(*paths[kind]) == from_csv


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
def test_frames(convert, tables, from_csv):
    decisions, outcomes, baseline = map(convert, tables.values())
    table = cfstream.cohorts(decisions, outcomes, baseline=baseline, **SETTINGS)
    assert json.loads(table.to_json()) == from_csv[0]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["array", "workbook", "folder", "pattern"])
def test_init_writes_a_config_for_the_other_commands(kind, paths, from_csv, tmp_path):
    *events, baseline = paths[kind]
    config, page = str(tmp_path / "cfstream.toml"), tmp_path / "review.html"
    flags = [flag for flag in FLAGS if flag not in ("--cohort", "quarter")]
    run("init", *events, "--baseline", baseline, *flags, "--target-eta", "0.2", "-o", config)
    assert (tmp_path / "cfstream.toml").read_text().count("backfill = true") == 2
    found = json.loads(run("cohorts", *events, "--config", config, "--json"))
    own, expected = (each["monitors"][0]["overall"]["cases"] for each in (found, from_csv[0]))
    assert own == expected
    if kind == "workbook":
        run("review", *events, "--config", config, "-o", str(page))
        assert "south / east" in page.read_text()
        assert json.loads(run("plan", "--config", config, "--arrivals", "1000", "--json"))
