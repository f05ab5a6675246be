import csv
import json
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from cfstream.cli import main


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def written(path="cfstream.toml"):
    return tomllib.loads(Path(path).read_text(encoding="utf-8"))


def cases(count=1500, seed=0):
    """Scores, and labels of which 1 is likelier at higher scores."""
    random = np.random.default_rng(seed)
    scores = random.random(count).round(3)
    return scores, (random.random(count) < scores).astype(int)


def save(name, columns, **options):
    pd.DataFrame(columns).to_csv(name, index=False, **options)


def censored(labels, seen):
    return np.where(seen, np.asarray(labels, object), None)


def init(columns, *flags):
    save("events.csv", columns)
    return run("init", "events.csv", *flags)


def report(*arguments):
    result = run("replay", "--json", *arguments)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.slow
@pytest.mark.parametrize("accept", ["above", "below"])
def test_init_then_replay_of_a_spreadsheet_export_gives_the_clean_files_report(accept):
    (scores, labels), (pilot_scores, pilot_labels) = cases(), cases(seed=1)
    accepted = (scores >= 0.4) == (accept == "above")
    days = pd.Timestamp("2025-01-01") + pd.to_timedelta(np.arange(len(scores)) // 10, "D")
    ids = [f"K-{number}" for number in range(len(scores))]
    save(
        "clean.csv", {"id": ids, "time": days, "score": scores, "label": censored(labels, accepted)}
    )
    save("clean-pilot.csv", {"score": pilot_scores, "label": pilot_labels})

    words = np.array(["Charged Off", "Fully Paid"][:: 1 if accept == "above" else -1])
    export = pd.DataFrame(
        {
            "Customer No": np.arange(len(scores)) // 3,
            "Application No": ids,
            "Date of birth": "05.06.1990",
            "Application date": days.strftime("%d.%m.%Y"),
            "Marital status": "single",
            "Income": 1000.5 + np.arange(len(scores)),
            "Modell-Score": scores,
            "Decision": np.where(accepted, "Approved", "Declined"),
            "Loan status": np.where(accepted, words[labels], "NULL"),
        }
    )
    text = export.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n")
    Path("export.csv").write_text("Applications 2025;;\r\n\r\n" + text, "utf-16", newline="")
    save("pilot.csv", {"PD": pilot_scores, "Outcome": words[pilot_labels]})

    result = run("init", "export.csv", "--baseline", "pilot.csv", "--target-eta", "0.1")
    assert result.exit_code == 0, result.stderr
    for said in (
        "threshold = 0.4",
        f'accept = "{accept}"',
        f'1 = ["{words[1]}"]',
        "Application No",
    ):
        assert said in result.stderr
    clean = ("clean.csv", "--baseline", "clean-pilot.csv", "--threshold", "0.4", "--accept", accept)
    found = report("--config", "cfstream.toml", "export.csv")
    assert found == report(*clean, "--target-eta", "0.1")
    rate = found["monitors"][0]["error_rate"]
    assert rate["lower"] < np.mean((scores >= 0.4) != labels) < rate["upper"]
    assert run("check", "--config", "cfstream.toml").exit_code == 0


SCORES, LABELS = cases()
ABOVE = SCORES >= 0.5
PLAIN = {"score": SCORES, "label": censored(LABELS, ABOVE)}
COIN = np.random.default_rng(2).random(len(SCORES)) < 0.2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("columns", "flags"),
    [
        ({"score": SCORES, "label": LABELS}, ["--threshold", "--accept"]),
        ({"score": SCORES, "label": censored(LABELS, ABOVE | COIN)}, ["--threshold"]),
        ({"score v1": SCORES, "score v2": SCORES, "label": LABELS}, ["--field score"]),
        ({"x": SCORES, "z": LABELS}, ["--field score", "--field label"]),
        (PLAIN | {"label": censored(np.where(COIN, "A", "B"), ABOVE)}, ["--label-value"]),
        (PLAIN | {"label": censored(np.where(COIN, "Late", LABELS), ABOVE)}, ["--label-value"]),
        (PLAIN | {"time": "03/04/2026"}, ["--date-order"]),
        (PLAIN | {"id": np.arange(len(SCORES)) // 5}, ["--field id"]),
        (PLAIN | {"explored": COIN & ~ABOVE}, ["--epsilon"]),
        (PLAIN | {"explored": COIN & ~ABOVE & (SCORES > 0.3)}, ["--epsilon", "--explore-limit"]),
        (
            PLAIN | {"accepted": np.where(ABOVE, "yes", np.where(COIN, "refer", "no"))},
            ["--true-value"],
        ),
    ],
)
def test_what_the_samples_leave_in_doubt_is_asked_and_the_config_cannot_run(columns, flags):
    result = init(columns)
    assert result.exit_code == 1
    questions = " ".join(result.stderr.partition("For you to decide:")[2].split())
    assert [flag for flag in flags if flag not in questions] == []
    replay = run("replay", "--config", "cfstream.toml", "events.csv")
    assert (replay.exit_code, replay.stdout) == (1, "")


def test_answers_given_as_flags_finish_the_config():
    words = np.where(COIN, "Late", np.where(LABELS, "A", "B"))
    result = init(
        {"x": SCORES, "z": words},
        *("--field", "score=x", "--field", "label=z", "--threshold", "0.5", "--accept", "above"),
        *("--label-value", "1=A", "--label-value", "0=B", "--label-value", "0=Late"),
        *("--epsilon", "1"),
    )
    assert result.exit_code == 0, result.stderr
    assert written()["input"]["labels"] == {"1": ["A"], "0": ["B", "Late"]}


def test_a_default_flag_beside_a_credit_score_is_turned_round_and_said_so():
    result = init({"Credit score": SCORES, "Default": censored(1 - LABELS, ABOVE)})
    assert written()["input"]["labels"] == {"1": ["0"], "0": ["1"]}
    assert "goes with higher scores" in result.stderr


def test_an_offer_not_taken_up_gets_the_harmless_label_and_an_open_loan_none():
    words = np.where(COIN, "Not taken up", np.where(LABELS, "Fully Paid", "Charged Off"))
    words = np.where(np.arange(len(words)) % 9, words, "Current")
    result = init({"score": SCORES, "status": censored(words, ABOVE)})
    assert "harmless label" in result.stderr
    expected = {"1": ["Fully Paid", "Not taken up"], "0": ["Charged Off"], "unknown": ["Current"]}
    assert written()["input"]["labels"] == expected


def test_a_baseline_may_have_its_own_words():
    save("pilot.csv", {"score": SCORES, "bad": 1 - LABELS})
    words = np.where(LABELS, "good", "bad")
    assert init(PLAIN | {"label": censored(words, ABOVE)}, "--baseline", "pilot.csv").exit_code == 0
    assert written()["monitor"][0]["baseline_input"]["labels"] == {"1": ["0"], "0": ["1"]}
    assert written()["input"]["labels"] == {"1": ["good"], "0": ["bad"]}


@pytest.mark.parametrize(
    ("cell", "settings"),
    [
        ("2026-03-04 12:00", {"time_zone": "UTC"}),
        ("20260304", {"time_format": "%Y%m%d"}),
        ("46085", {"time_format": "excel"}),
    ],
)
def test_a_guess_about_times_is_written_and_said(cell, settings):
    result = init(PLAIN | {"Decided": cell})
    assert result.exit_code == 0
    assert settings.items() <= written()["input"].items()
    assert all(key in result.stderr for key in settings)


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [".jsonl", ".jsonl.gz", ".parquet"])
def test_nested_decisions_and_separate_outcomes_are_joined(suffix):
    ids = np.arange(len(SCORES))
    taken = ~ABOVE | COIN
    decisions = pd.DataFrame(
        {
            "txn_id": ids,
            "model": [{"risk": score} for score in SCORES],
            "holdout": ABOVE & COIN,
            "propensity": np.where(ABOVE, 0.2, 1),
        }
    )
    if suffix == ".parquet":
        decisions.to_parquet(f"decisions{suffix}")
    else:
        decisions.to_json(f"decisions{suffix}", orient="records", lines=True)
    save("outcomes.csv", {"ref": ids[taken], "result": np.where(LABELS, "fraud", "legit")[taken]})
    assert run("init", f"decisions{suffix}", "outcomes.csv").exit_code == 0
    assert written()["monitor"] == [{"threshold": 0.5, "accept": "below", "epsilon": 0.2}]
    assert written()["source"][0].get("backfill", False) == (suffix != ".jsonl")
    found = report("--config", "cfstream.toml", f"decisions{suffix}", "outcomes.csv")
    assert found["monitors"][0]["outcomes"]["labelled"] == taken.sum()


def test_only_the_named_monitors_decisions_set_its_threshold():
    cards = np.arange(len(SCORES)) % 3 == 0
    seen = np.where(cards, SCORES >= 0.8, ABOVE)
    columns = {"score": SCORES, "label": censored(LABELS, seen)}
    result = init(columns | {"monitor": np.where(cards, "cards", "loans")}, "--name", "cards")
    assert written()["monitor"][0]["threshold"] == 0.8
    assert '"loans"' in result.stderr


def test_odd_names_stay_text_in_the_config_and_on_the_terminal():
    name = 'score "x"\\ \x1b[31m\x7f # [state]'
    save("events.csv", {name: SCORES, "label": PLAIN["label"]}, quoting=csv.QUOTE_ALL)
    Path("etc").mkdir()
    result = run("init", "events.csv", "-o", "etc/cfstream.toml")
    assert (result.exit_code, "\x7f" in result.output) == (0, False)
    assert written("etc/cfstream.toml")["input"]["fields"]["score"] == name
    assert written("etc/cfstream.toml")["source"][0]["path"] == "../events.csv"


def test_nothing_is_overwritten_unasked():
    Path("cfstream.toml").write_text("mine")
    assert "--force" in init(PLAIN).stderr
    assert "one of the samples" in init(PLAIN, "--force", "-o", "events.csv").stderr
    assert "no sample has a column" in init(PLAIN, "--force", "--field", "id=nope").stderr
    assert "target_eta" in init(PLAIN, "--force", "--target-eta", "8").stderr
    assert Path("cfstream.toml").read_text() == "mine"
    assert init(PLAIN, "--force").exit_code == 0


@pytest.mark.parametrize(
    ("content", "message"),
    [("", "no rows"), ("a,b\n", "no rows"), ("0.5,1\n", "no header"), ("[\n{}]", "no rows")],
)
def test_a_useless_sample_is_refused_by_name(content, message):
    Path("sample").write_text(content)
    result = run("init", "sample")
    assert result.exit_code == 1
    assert message in result.stderr


def test_with_a_maturity_it_asks_which_column_is_the_time():
    scores, labels = cases()
    columns = {"score": scores, "label": censored(labels, scores >= 0.5), "Seen": "2026-03-04"}
    result = init(columns, "--maturity", "90d")
    assert result.exit_code == 1 and 'Which column is it: "Seen"?' in result.stderr
    assert init(columns, "--maturity", "90d", "--field", "time=Seen", "--force").exit_code == 0
