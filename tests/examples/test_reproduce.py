import re

import pytest

from tests.support.running.examples import run_example

pytestmark = pytest.mark.slow

PAPERS_TABLE = {
    "Hinge: bound as printed": [1.12, 1.07, 0.88, 0.80, 0.80],
    "Hinge: f*": [0.80] * 5,
    "Hinge: f^s": [0.95, 0.88, 0.80, 0.80, 0.80],
    "Hinge: f": [0.99, 0.99, 0.81, 0.80, 0.80],
    "Log: f*": [0.66] * 5,
    "Log: f^s": [0.82, 0.75, 0.68, 0.66, 0.66],
    "Log: f": [0.79, 0.73, 0.68, 0.66, 0.66],
}


def test_one_command_redraws_both_papers(tmp_path):
    printed = run_example("reproduce.py", "--out", tmp_path, "--seeds", 4)

    names = [f"figure{number}" for number in range(1, 8)] + ["callers-figure1"]
    assert all((tmp_path / f"{name}.png").read_bytes()[1:4] == b"PNG" for name in names)

    lines = (tmp_path / "callers-table1.md").read_text().splitlines()
    header, _, *rows = (line.strip("| ").split(" | ") for line in lines)
    for name, expected in PAPERS_TABLE.items():
        ours = [float(row[header.index(name)]) for row in rows]
        assert ours == pytest.approx(expected, abs=0.045), name

    figure6 = {k: float(v) for k, v in re.findall(r"after 50,000 arrivals, (.*): (.*)", printed)}
    error = figure6["error of the pooled estimate"]
    failing = {name for name, bound in figure6.items() if bound < error and "error" not in name}
    assert failing == {"Hoeffding + Azuma", "Glivenko–Cantelli", "VC + binomial"}
    assert printed.count("missed 0 times") == 4
    assert re.search(r"50,000 arrivals, Theorem 2.*missed in 0 of 4", printed)
    assert re.search(r"50,000 arrivals, VC.*missed in 4 of 4", printed)
