"""The guides' own commands give intervals that hold the truth behind their simulated data."""

import json
import re
import runpy
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from cfstream.cli import main
from tests.support.needs import ROOT

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("guide", "status"), [("lender", "blocked"), ("fraud", None)])
def test_the_report_holds_the_truth(guide, status, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(ROOT / "examples" / f"{guide}_data.py")["main"](Path(guide))
    error_rate, *rates = re.findall(r"([\d.]+)%", capsys.readouterr().out)
    page = (ROOT / "docs" / "guides" / f"{guide}.md").read_text("utf-8").replace("\\\n", "")
    init, replay = map(shlex.split, re.findall(r"(?m)^cfstream ((?:init|replay) .*)", page)[:2])

    assert CliRunner().invoke(main, init).exit_code == 0
    snapshot = json.loads(CliRunner().invoke(main, [*replay, "--json"]).stdout)
    [monitor] = snapshot["monitors"]
    assert (monitor["status"], monitor["valid"], snapshot["events"]["rejected"]) == (
        status,
        True,
        0,
    )
    assert f"{error_rate}%" in page
    found = monitor["error_rate"]
    assert found["labelled_only"] < found["lower"] < float(error_rate) / 100 < found["upper"]
    for name, truth in zip(("precision", "recall"), rates, strict=False):
        assert (
            monitor["rates"][name]["lower"] < float(truth) / 100 < monitor["rates"][name]["upper"]
        )


@pytest.mark.parametrize(("guide", "cutoff"), [("lender", 650), ("fraud", 0.1)])
def test_the_guide_ends_with_a_decision_whose_worth_is_the_truth(
    guide, cutoff, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(ROOT / "examples" / f"{guide}_data.py")["main"](Path(guide))
    (earned,) = re.findall(r"earned ([\d,]+)", capsys.readouterr().out)
    page = (ROOT / "docs" / "guides" / f"{guide}.md").read_text("utf-8").replace("\\\n", "")
    init, cohorts = map(shlex.split, re.findall(r"(?m)^cfstream (.*)", page)[-2:])

    assert CliRunner().invoke(main, init).exit_code == 0
    overall = json.loads(CliRunner().invoke(main, [*cohorts, "--json"]).stdout)["monitors"][0][
        "overall"
    ]
    (change,) = (row["profit_change"] for row in overall["cutoffs"] if row["threshold"] == cutoff)
    assert overall["best_cutoff"] == cutoff and earned in page
    assert f"{change['lower']:,.0f}" == f"{change['upper']:,.0f}" == earned
