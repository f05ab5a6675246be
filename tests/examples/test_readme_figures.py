"""The README quotes what its commands and the notebook print."""

import re
import shlex
import subprocess
import sys

import numpy as np
import pytest

from cfstream import Policy
from tests.support.needs import ROOT
from tests.support.running.examples import run_example

pytestmark = pytest.mark.slow

README = " ".join((ROOT / "README.md").read_text("utf-8").replace("\\\n", "").split())


def quoted(pattern):
    return re.search(pattern, README).groups()


def test_the_five_minutes(tmp_path):
    def printed(pattern):
        command = [sys.executable, "-m", *shlex.split(*quoted(pattern))]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
        return " ".join(done.stdout.split())

    subprocess.run([sys.executable, ROOT / "examples" / "export_data.py"], cwd=tmp_path, check=True)
    report = printed(r"(cfstream cohorts export.csv .*?) cfstream")
    january, may = quoted(r"rose from (\S+) in January to (\S+) in May")
    assert f"2025-01 (5,000 cases): bad rate among accepted rose from {january} to {may}" in report
    assert "good cases turned away {}".format(*quoted(r"anything from (\S+ to \S+%)")) in report

    plan = printed(r"(cfstream plan export.csv .*?) ```")
    share, cost = quoted(r"recommends exploring (\S+ of all declined cases), (at a cost .*? month)")
    assert plan.startswith(f"Exploring {share} is forecast to meet")
    assert cost in plan and "The cost is a guess" in plan and "A small first step" in plan
    policy = Policy.from_json((tmp_path / "policy.json").read_text())
    assert policy.epsilon == float(*quoted(r"epsilon = (\S+) # the share"))


def test_the_notebook():
    printed = run_example("frames.py")
    rows = np.array(re.findall(r"2025-\d\d +(\S+) +(\S+) +(\S+) +(\S+)", printed))
    plain, exploring = rows.reshape(2, 6, 4)[:, [0, -1]]
    for name, cells in {
        "The truth": plain[:, 3],
        "An ordinary monitor": plain[:, 0],
        "cfstream, with no exploration": map(" to ".join, plain[:, 1:3]),
        "cfstream, exploring 10% of the declined": map(" to ".join, exploring[:, 1:3]),
    }.items():
        assert f"| {name} | {' | '.join(cells)} |" in README

    _, lower, upper, truth = np.char.rstrip(rows, "%").astype(float).T
    assert np.flatnonzero((truth < lower) | (truth > upper)).tolist() == [6 + 3], "April alone"
    assert re.findall(r"\((\w+)\)$", printed, re.M) == ["unknown", "better"]
    assert (
        "by {} (better)".format(*quoted(r"would have earned (\S+ to \S+) more in June")) in printed
    )
