import json

import numpy as np
import pytest
from click.testing import CliRunner

from cfstream.bounds.cohort import totals
from cfstream.cli import main
from cfstream.simulation.cohort_truth import KnownCases
from tests.support.dated import MONTHS, POLICY, dated_cases, write

CASES = dated_cases(150)


@pytest.fixture
def simulate(tmp_path):
    def run(arguments="", cases=CASES):
        quick = [*POLICY, "--arrivals", "200", "--looks", "1", "--runs", "2"]
        words = ["simulate", write(tmp_path / "cases.csv", cases), *quick, *arguments.split()]
        return CliRunner().invoke(main, words, catch_exceptions=False)

    return run


def test_the_truth_of_four_cases():
    known = KnownCases(np.array([0.2, 0.4, 0.4, 0.8]), np.array([0, 1, 0, 1]) == 1, 0.5, 0)
    wanted = {"auc": 0.875, "ks": 0.5, "recall": 0.5, "bad_rate_declined": 2 / 3}
    wanted |= {"error_rate": 0.25, "calibration_gap": -0.05, "good_turned_away": 0.5}
    assert {name: known.figures[name] for name in wanted} == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("arguments", "names"),
    [
        ("", MONTHS),
        ("--accept below --cohort quarter", ["2024-Q1", "2024-Q2"]),
        ("--feedback self-selected --time-zone Asia/Tokyo", MONTHS),
    ],
)
def test_with_every_label_seen_each_figure_is_its_truth(simulate, arguments, names):
    result = json.loads(simulate(f"{arguments} --epsilon 1 --json").stdout)["cohorts"]
    assert [cohort["name"] for cohort in result["cohorts"]] == names
    for cohort in (*result["cohorts"], result["overall"]):
        for name, truth in cohort["truth"].items():
            limits = [cohort["figures"][name][end] for end in ("lower", "upper")]
            slack = 0.03 if name in ("auc", "gini", "ks") else 1e-6
            assert limits == pytest.approx([truth, truth], abs=slack), name
    assert not any(each["misses"] for each in result["coverage"].values())


@pytest.mark.slow
def test_misses_are_rare_until_the_bound_is_narrowed(simulate, monkeypatch):
    def coverage():
        return json.loads(simulate("--runs 8 --json").stdout)["cohorts"]["coverage"]["bad_rate"]

    sound = coverage()
    assert (sound["intervals"], sound["misses"] <= 3) == (32, True)
    real = totals.sampled_limits
    monkeypatch.setattr(totals, "sampled_limits", lambda *given: (sum(real(*given)) / 2,) * 2)
    assert coverage()["misses"] > 20


def test_the_report_leads_with_the_cohorts(simulate):
    text = simulate().stdout
    assert text.startswith("The file's own cases, censored by the policy, give 4 valid months of 4")
    assert text.isascii()
    assert text.index("2024-04") < text.index("Median half-width") < text.index("Drawing from")


def test_times_change_no_other_field_even_if_they_cannot_be_read(simulate):
    dated = json.loads(simulate("--json").stdout) | {"cohorts": None}
    assert json.loads(simulate("--json --cohort none").stdout) == dated
    spoilt = simulate("--json", [CASES[0] | {"time": "soon"}, *CASES[1:]])
    assert json.loads(spoilt.stdout) == dated
    assert "cohorts are left out" in spoilt.stderr
    undated = [case | {"time": None} for case in CASES]
    assert json.loads(simulate("--json", undated).stdout) == dated
    assert "whose rows have a time" in simulate("--cohort week", undated).stderr
