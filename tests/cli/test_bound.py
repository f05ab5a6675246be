import json

import pytest
from click.testing import CliRunner

from cfstream.cli import main

THEOREM_2 = "--n 50 --m 24 --k2 100"
THEOREM_3 = "--n 50 --l 7 --m 27 --k1 30 --k2 100 --epsilon .5"


def bound(arguments):
    return CliRunner().invoke(main, ["bound", *arguments.split()], catch_exceptions=False)


def answer(arguments):
    result = bound(f"{arguments} --json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.mark.parametrize(
    ("arguments", "terms"),
    [
        (f"{THEOREM_2} --alpha .5 --eta .15", [0.0591496, 0, 1.00932e-5]),
        (f"{THEOREM_2} --alpha .5 --eta .15 --dimensions 2", [0.1182992, 0, 2.01864e-5]),
        (f"{THEOREM_3} --alpha .5 --beta .16 --eta .12", [0.00158098, 0.00169985, 0.000124962]),
        ("--n 50 --m 24 --arrivals 20 --alpha .5 --eta .2", [0.00234176, 0, 0.00139484]),
        ("--n 1000 --m 500 --alpha .55 --eta .01", [1, 0, 1]),
    ],
)
def test_it_gives_the_worked_values(arguments, terms):
    result = answer(arguments)
    named = dict(zip(["censored", "exploration", "disclosed"], terms, strict=True))
    assert result["terms"] == pytest.approx(named, rel=5e-6)
    assert result["probability"] == pytest.approx(min(1, sum(terms)), rel=5e-6)
    assert result["nominal"] is False


def test_delta_is_for_one_label_so_it_is_not_halved():
    result = answer(f"{THEOREM_2} --alpha .5 --delta .05")
    assert result["eta"] == pytest.approx(0.153068, abs=1e-6)
    assert result["floor"] < result["eta"]
    assert 0.049999 < result["probability"] <= 0.05


@pytest.mark.parametrize("arguments", [THEOREM_2, THEOREM_3, f"{THEOREM_3} --alpha .5"])
def test_an_estimate_in_place_of_a_true_value_is_called_nominal(arguments):
    assert answer(f"{arguments} --eta .1")["nominal"] is True
    assert "no guarantee" in bound(f"{arguments} --eta .1").stdout


def test_epsilon_alone_is_pure_exploration():
    result = answer("--n 50 --m 24 --k1 20 --k2 100 --epsilon .2 --alpha .5 --delta .05")
    assert (result["terms"]["censored"], result["floor"], result["nominal"]) == (0, 0, False)


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        (THEOREM_2, "Theorem 2:"),
        (THEOREM_3, "Theorem 3:"),
        (f"{THEOREM_2} --arrivals 9", "Corollary 1, after 9"),
        (f"{THEOREM_3} --dimensions 3", "Theorem 7 in 3"),
    ],
)
def test_the_text_names_the_result(arguments, name):
    assert bound(f"{arguments} --delta .05").stdout.startswith(name)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (THEOREM_2, 2, "exactly one of --eta and --delta"),
        (f"{THEOREM_2} --eta .1 --delta .1", 2, "exactly one of --eta and --delta"),
        ("--n 5 --m 6 --eta .1", 1, "m ≤ n"),
        ("--n 5 --m -1 --eta .1", 1, "m must be a count"),
        (f"--n {10**400} --m 1 --eta .1", 1, "n must be a count"),
        (f"{THEOREM_2} --eta nan", 1, "eta must be"),
        (f"{THEOREM_2} --delta 5", 1, "delta must"),
        (f"{THEOREM_2} --alpha 2 --eta .1", 1, "alpha must"),
        (f"{THEOREM_2} --k1 3 --eta .1", 1, "epsilon must be above 0"),
        (f"{THEOREM_2} --beta .1 --eta .1", 1, "give --l"),
        (f"{THEOREM_2} --epsilon .1 --beta .1 --eta .1", 1, "give --l"),
        (f"{THEOREM_2} --arrivals -1 --eta .1", 1, "arrivals must"),
        (f"{THEOREM_2} --dimensions 0 --eta .1", 1, "dimensions must"),
        (f"{THEOREM_3} --alpha .1 --eta .1", 1, "give --beta"),
        (f"{THEOREM_3} --beta .9 --eta .1", 1, "give --alpha"),
        (f"{THEOREM_3} --alpha .1 --beta .2 --eta .1", 1, "beta ≤ alpha"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_mistake_gets_its_cause(arguments, status, cause):
    result = bound(arguments)
    assert (result.exit_code, result.stdout) == (status, "")
    assert cause in result.stderr
