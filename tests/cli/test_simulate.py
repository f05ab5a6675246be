import json
from dataclasses import replace

import pytest
from click.testing import CliRunner

from cfstream.cli import main
from cfstream.monitor.figures import entries

QUICK = "--threshold 0.5 --arrivals 6000 --looks 3 --runs 4"


def simulate(arguments, *more):
    words = ["simulate", *QUICK.split(), *arguments.split(), *map(str, more)]
    return CliRunner().invoke(main, words, catch_exceptions=False)


def result_of(arguments, *more):
    result = simulate(f"{arguments} --json", *more)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.fixture
def labelled(tmp_path):
    path = tmp_path / "labelled.csv"
    path.write_text("risk;bad\n" + "0,2;0\n" * 6 + "0,2;1\n" + "0,5;0\n" + "0,5;1\n" * 2)
    return "--field", "score=risk", "--field", "label=bad", path


def test_the_truth_is_the_files_own_and_the_monitor_sees_only_what_is_accepted(labelled):
    result = result_of("", *labelled)
    truth = {"error_rate": 0.2, "precision": 2 / 3, "recall": 2 / 3, "false_positive_rate": 1 / 7}
    assert result["truth"] == pytest.approx(truth)
    assert [look["arrivals"] for look in result["looks"]] == [60, 600, 6000]
    assert result["monitor"]["outcomes"]["labelled"] == result["monitor"]["arrivals"]["disclosed"]
    assert result["monitor"]["outcomes"]["unused"] == 0
    assert result["looks"][-1]["error_rate"]["labelled_only"] == pytest.approx(1 / 3, abs=0.04)
    assert (result["misses"]["labelled_only"], result["misses"]["error_rate"]) == (4, 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [
        "--population scorecard --accept below --epsilon 0.3 --explore-limit 0.8",
        "--population rare --epsilon 0.2 --baseline-size 0",
        "--epsilon 0.2 --lost-labels 0.3",
        "--single-look --fixed-cutoffs",
        "--feedback self-selected --epsilon 0.05 --volunteer-rates 0.2 0.9",
    ],
)
def test_certified_figures_hold_under_each_kind_of_policy(arguments):
    result = result_of(arguments)
    for name in result["misses"].keys() - {"labelled_only", "theorem"}:
        assert result["misses"][name] <= 1, name
    assert result["invalid"] == 0
    assert all(
        label["true_error"] <= label["eta"] for label in result["looks"][-1]["labels"].values()
    )
    assert bool(result["monitor"]["outcomes"]["missing"]) == ("--lost-labels" in arguments)
    assert len(result["looks"]) == (1 if "--single-look" in arguments else 3)


def test_a_band_that_is_too_narrow_is_exposed(monkeypatch):
    certify = entries.certify_cdf

    def narrowed(*arguments):
        bound = certify(*arguments)
        spare = 0.45 * (bound.upper - bound.lower)
        return replace(bound, lower=bound.lower + spare, upper=bound.upper - spare)

    monkeypatch.setattr(entries, "certify_cdf", narrowed)
    assert result_of("")["misses"]["bands"] == 4
    assert "broken promise" in " ".join(simulate("").stdout.split())


def test_the_seed_alone_decides_the_result():
    first, again, other = (simulate(f"--runs 1 --seed {seed}").stdout for seed in (1, 1, 2))
    assert first == again != other


def test_the_report_sets_the_figures_side_by_side(labelled):
    printed = simulate("--target-eta 0.01", *labelled).stdout
    assert printed.isascii()
    header, last = (
        line.split() for line in printed.splitlines() if line[2:7] in ("Arriv", "6,000")
    )
    assert header == ["Arrivals", "Labelled", "only", "Truth", "Certified", "Status"]
    assert (last[2], last[-1]) == ("20.0%", "blocked")


def test_a_population_with_one_label_is_an_ordinary_case(tmp_path):
    (tmp_path / "one.csv").write_text("score,label\n0.1,0\n")
    assert result_of("", tmp_path / "one.csv")["truth"]["recall"] is None
    assert simulate("", tmp_path / "one.csv").exit_code == 0


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("--runs 0", 1, "--runs must lie between"),
        ("--arrivals 100000000000", 1, "--arrivals must lie between"),
        ("--seed -1", 1, "--seed must lie between"),
        ("--lost-labels nan", 1, "between 0 and 1"),
        ("--explore-limit 0.1", 1, "positive epsilon"),
        ("--volunteer-rates 0.1 0.2", 2, "goes with --feedback"),
        ("--feedback self-selected --baseline-size 10", 1, "takes no baseline"),
        ("absent.csv", 1, "absent.csv"),
        ("absent.csv --population rare", 2, "not both"),
    ],
)
def test_a_mistake_gets_its_cause(arguments, status, cause):
    result = simulate(arguments)
    assert (result.exit_code, result.stdout) == (status, "")
    assert cause in result.stderr


def test_a_file_with_a_missing_label_is_refused_by_line(tmp_path):
    (tmp_path / "gaps.csv").write_text("score,label\n0.1,0\n0.2,\n")
    result = simulate("", tmp_path / "gaps.csv")
    assert result.exit_code == 1
    assert "gaps.csv line 3" in result.stderr
    assert "baseline" not in result.stderr
