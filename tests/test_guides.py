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
