"""What `init` asks and `replay` warns of, where a file is not what it seems."""

import numpy as np
import pytest

from tests.cli.test_init import cases, censored, init, run, save, written

SCORES, GOOD = cases(900)
TAKEN = SCORES >= 0.4
IDS = np.arange(900) + 1
CUT = ("--threshold", "0.4", "--accept", "above")


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def said(result):
    return " ".join(result.output.split())


def replay(columns, *flags):
    save("events.csv", columns)
    return said(run("replay", "events.csv", *CUT, *flags))


@pytest.mark.parametrize("name", ["default", "y"])
@pytest.mark.parametrize("logged", [True, False])
def test_zeros_on_declined_rows_do_not_turn_the_labels_round(name, logged):
    columns = {"score": SCORES, name: (1 - GOOD) * TAKEN} | ({"approved": TAKEN} if logged else {})
    assert init(columns, *(() if logged else (*CUT, "--epsilon", "0"))).exit_code == 0
    assert written()["input"]["labels"] == {"1": ["0"], "0": ["1"]}


def test_filled_in_labels_are_asked_about_where_the_cut_off_is_unknown():
    result = init({"score": SCORES, "y": (1 - GOOD) * (SCORES >= 0.7)})
    assert "as if it had been filled in" in said(result)


@pytest.mark.parametrize(
    ("name", "labels"), [("is_fraud", GOOD), ("no_default", 1 - GOOD), ("target", IDS % 2)]
)
def test_contrary_or_weak_evidence_is_a_question(name, labels):
    result = init({"score": SCORES, name: censored(labels, TAKEN)}, *CUT)
    assert (result.exit_code, "HIGHER score" in said(result)) == (1, True)


def test_a_list_of_defaults_alone_is_the_bad_label():
    save("decisions.csv", {"id": IDS, "score": SCORES, "time": "2025-01-01"})
    save("bad.csv", {"id": IDS[TAKEN & (GOOD == 0)], "defaulted": 1})
    files = ("decisions.csv", "bad.csv")
    assert "Label 0 is" in said(run("init", *files, *CUT, "--missing-label", "0"))
    assert run("init", *files, *CUT, "--missing-label", "1", "--force").exit_code == 0
    assert written()["input"]["labels"]["0"] == ["1"]
    save("bad.csv", {"id": IDS[TAKEN & (GOOD == 0)], "label": 0})
    assert "list only bad cases" in said(run("replay", *files, *CUT))


def test_a_bare_list_of_chargebacks_is_told_to_add_a_label():
    save("decisions.csv", {"id": IDS, "score": SCORES, "month": 202501 + IDS % 12})
    save("bad.csv", {"id": IDS[:5], "amount": 10})
    assert "lists only bad cases" in said(run("init", "decisions.csv", "bad.csv", *CUT))
    assert written()["input"]["time_format"] == "%Y%m"


def test_a_label_that_is_the_decision_is_doubted():
    columns = {"score": SCORES, "label": TAKEN * 1}
    assert "equals the decision" in said(init(columns, *CUT))
    assert written()["input"]["fields"]["label"] == "TO DECIDE"
    assert "labels equal the decisions" in replay(columns)
    assert "labels equal" not in replay({"score": SCORES, "label": GOOD})


def test_an_id_that_repeats_is_not_dropped_in_silence(caplog):
    columns = {"account_id": IDS, "score": SCORES, "label": censored(GOOD, TAKEN)}
    columns = {name: np.repeat(cells, 2) for name, cells in columns.items()}
    assert '"account_id" repeats: 1,800 rows have 900 values' in said(init(columns))
    replay(columns)
    assert "900 rows repeat" in caplog.text


@pytest.mark.parametrize("key", ["id", "loan_id"])
def test_outcomes_are_not_joined_on_their_own_row_number(key, caplog):
    save("a.csv", {"id": IDS, key: IDS, "score": SCORES})
    save("b.csv", {"id": IDS[: TAKEN.sum()], "loan_id": IDS[TAKEN], "label": GOOD[TAKEN]})
    assert run("init", "a.csv", "b.csv").exit_code == 0
    assert written()["input"]["fields"]["id"] == ("loan_id" if key != "id" else ["loan_id", "id"])
    assert written()["monitor"][0]["threshold"] == 0.4
    run("replay", "a.csv", "b.csv", *CUT)
    assert "looks like the row number" in caplog.text


def test_codes_for_no_score_are_found_and_left_out(caplog):
    points = np.select([IDS % 50 == 0, IDS % 50 == 1], [9999, -1], 300 + (SCORES * 500).round())
    assert init({"score": points, "label": censored(GOOD, points >= 500)}).exit_code == 0
    assert written()["input"]["no_score"] == [-1, 9999]
    assert "36 skipped" in said(run("replay", "events.csv", "--config", "cfstream.toml"))
    assert "far from all others" not in caplog.text
    run("replay", "events.csv", *CUT)
    assert "far from all others" in caplog.text


def test_init_pairs_a_date_with_its_time_of_day():
    columns = {"score": SCORES, "label": censored(GOOD, TAKEN)}
    init(columns | {"decision_date": "2025-03-04", "decision_time": "09:30"})
    assert written()["input"]["fields"] == {"date": "decision_date", "time": "decision_time"}


def test_init_counts_explored_cases_among_the_accepted():
    explored = ~TAKEN & (IDS % 5 == 0)
    columns = {"score": SCORES, "label": censored(GOOD, TAKEN | explored), "explored": explored}
    assert f"{explored[~TAKEN].mean():.1%} of those below" in said(init(columns))


def test_a_threshold_may_be_a_percentage_and_one_beyond_every_score_is_doubted():
    columns = {"score": SCORES, "label": censored(GOOD, TAKEN)}
    assert replay(columns, "--threshold", "40%") == replay(columns)
    assert "beyond every score" in replay(columns, "--threshold", "40")


def test_a_file_sorted_by_outcome_is_named_as_a_cause():
    order = np.argsort(GOOD, kind="stable")
    assert "sorted by outcome" in replay(
        {"score": SCORES[order], "label": censored(GOOD, TAKEN)[order]}
    )


def test_segments_that_differ_in_case_are_noted():
    columns = {"score": [0.1, 0.9], "area": ["West", "WEST"]}
    assert '"WEST", "West" differ only' in replay(columns, "--segment-by", "area")
