"""Gaps between groups, held against the labels of every case."""

import csv
import io
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from cfstream.bounds.cohort.gaps import GAPS
from cfstream.cli import main
from cfstream.events.batch import Categories
from cfstream.monitor.counting.segments import segment_code
from tests.support.cases import engine_of
from tests.support.cohorts import cohorts_of, lender, missed
from tests.support.groups import grouped, logged_days, segment_of, true_gaps

RUNS, DELTA = 50, 0.2


def values_of(book):
    """The group "a" has lower scores. Some cases have no group."""
    draw = np.random.default_rng(5).random(len(book.score))
    return np.where(draw < 0.8 * (1 - book.score), "a", np.where(draw < 0.9, "b", None))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("chance", "settings", "narrowed"),
    [
        (0.3, {}, 0.35),
        (lambda score: 0.15 + score, {"reference_group": {"group": "b"}}, 0.3),
        (0.3, {"reactive": True}, 0.15),
    ],
)
def test_gaps_cover_the_truth_and_narrower_ones_would_not(chance, settings, narrowed):
    book = lender(1500, chance)
    values = values_of(book)
    # With one segment, the other cases are those without the field.
    logged = values if "reference_group" in settings else np.where(values == "a", "a", None)
    days = logged_days(
        grouped(book, logged), RUNS, np.random.default_rng(0), delta=DELTA, **settings
    )
    other = values == "b" if "reference_group" in settings else values != "a"
    for name, truth in true_gaps(book, values == "a", other).items():
        gaps = [segment_of(day, "a").gaps[name] for day in days]
        assert np.mean([missed(gap, truth) for gap in gaps]) <= DELTA, name
        errors = [abs(g.lower + g.upper - 2 * truth) / (g.upper - g.lower) for g in gaps]
        assert np.mean(np.array(errors) > narrowed) > DELTA, name


@pytest.mark.parametrize("accept", ["above", "below"])
@pytest.mark.parametrize("reactive", [False, True])
def test_with_every_label_known_gaps_are_exact(accept, reactive):
    book = lender(300, 1.0, accept=accept)
    values = values_of(book)
    (day,) = logged_days(grouped(book, values), 1, np.random.default_rng(0), reactive=reactive)
    for value in "ab":
        gaps, own = segment_of(day, value).gaps, values == value
        for name, truth in true_gaps(book, own, ~own).items():
            assert (gaps[name].lower, gaps[name].upper) == pytest.approx((truth, truth))
        ratio = gaps["acceptance_ratio"]
        expected = book.accepted[own].mean() / book.accepted[~own].mean()
        assert ratio.lower == ratio.upper == pytest.approx(expected)


@pytest.mark.parametrize("label", [0, 1])
def test_gaps_hold_whatever_the_censored_and_the_pending_labels_are(label):
    book, rng = lender(2000, lambda score: np.where(score < 0.15, 0, 0.4)), np.random.default_rng(1)
    own, coins = values_of(book) == "a", book.toss(rng)
    hidden = (book.score < 0.15) | (~book.accepted & (rng.random(2000) < 0.2))
    book = replace(book, label=np.where(hidden, own ^ label, book.label).astype(np.int8))
    seen = np.where((book.accepted | coins) & ~hidden, book.label, -1).astype(np.int8)
    engine = engine_of(segment_by="group")
    engine.ingest(grouped(book, np.where(own, "a", "b")).logged(coins, label=seen))
    report = cohorts_of(engine)
    for cohort in (*report.cohorts, report.overall):
        gaps = segment_of(cohort, "a").gaps
        assert not any(missed(gaps[n], truth) for n, truth in true_gaps(book, own, ~own).items())
        assert gaps["bad_rate"].floor > 0


def test_a_segment_whose_coin_failed_is_not_trusted_among_the_others():
    book, rng = lender(12_000, 0.5), np.random.default_rng(2)
    values = rng.choice(["a", "b", "c"], 12_000, p=[0.9, 0.05, 0.05])
    # The two faults cancel in the whole: "b" explores almost no case, and "c" every one.
    coins = book.toss(rng)
    coins = np.where(values == "a", coins, ~book.accepted & (values == "c"))
    coins |= (values == "b") & ~book.accepted & (book.label == 0) & (rng.random(12_000) < 0.1)
    engine = engine_of(segment_by="group")
    engine.ingest(grouped(book, values).logged(coins))
    report, truth = cohorts_of(engine), true_gaps(book, values == "a", values != "a")
    unseen = (~book.accepted & ~coins)[values != "a"].mean()
    for cohort in (*report.cohorts, report.overall):
        assert [cohort.valid, *(each.valid for each in cohort.segments)] == [1, 1, 0, 0]
        gaps = segment_of(cohort, "a").gaps
        assert not any(missed(gaps[name], truth[name]) for name in GAPS)
        assert gaps["bad_rate"].upper - gaps["bad_rate"].lower > unseen


def test_a_field_that_a_few_explored_cases_lack_gives_no_gaps():
    book, rng = lender(6000, 0.2), np.random.default_rng(3)
    coins = book.toss(rng)
    values = np.where(coins & (rng.random(6000) < 0.08), None, rng.choice(["a", "b"], 6000))
    engine = engine_of(segment_by="group")
    engine.ingest(book.logged(coins, attributes={"group": Categories.of(values)}))
    (cohort,) = cohorts_of(engine).cohorts
    assert cohort.valid
    assert not cohort.segments
    assert "among those without it" in cohort.notes[0]


def test_a_gap_needs_cases_to_compare_with():
    book, rng = grouped(lender(100), ["a"] * 100), np.random.default_rng(0)
    (alone,) = logged_days(book, 1, rng)
    (misspelt,) = logged_days(book, 1, rng, reference_group={"group": "A"})
    for day in (alone, misspelt):
        assert segment_of(day, "a").gaps == dict.fromkeys([*GAPS, "acceptance_ratio"])
    assert 'value "A"' in misspelt.notes[0]


def test_the_report_and_the_csv_show_gaps(tmp_path):
    rows = ["0.9,1,x"] * 9 + ["0.1,1,x"] + ["0.9,1,y"] * 6 + ["0.1,1,y"] * 4
    (tmp_path / "a.csv").write_text("score,label,shop,explored\n" + ",1\n".join([*rows, ""]))
    flags = ["cohorts", str(tmp_path / "a.csv"), "--threshold=0.5", "--epsilon=1"]
    flags += ["--segment-by=shop", "--reference-group", "shop=x"]
    text = " ".join(CliRunner().invoke(main, flags).output.split())
    assert (
        "For shop = y, the share of good cases turned away is 30.0 points higher than for shop = x."
    ) in text
    assert "y 0.67× 30.0 n/a 30.0 0.0" in text
    assert "no legal finding" in text
    table = csv.DictReader(io.StringIO(CliRunner().invoke(main, [*flags, "--csv"]).stdout))
    gaps = {row["figure"]: row for row in table if row["table"] == "gaps"}
    assert {(row["segment"], row["compared_with"]) for row in gaps.values()} == {("y", "x")}
    assert float(gaps["good_turned_away"]["lower"]) == pytest.approx(0.3)
    assert "like marital=married" in CliRunner().invoke(main, [*flags[:-1], "x"]).output


@pytest.mark.parametrize("name", ["2023-11-16", "overall"])
def test_one_cohort_can_get_its_segments_alone(name):
    book, rng = lender(2000, 0.5), np.random.default_rng(4)
    values = rng.choice(["a", "b"], 2000, p=[0.9, 0.1])
    engine = engine_of(segment_by="group", cohort="day")
    for day in range(2):
        coins = book.toss(rng) & ((values == "a") | bool(day))
        engine.ingest(grouped(book, values).logged(coins, day))
    full, part = (cohorts_of(engine, segments=asked) for asked in (True, frozenset([name])))
    assert [each.valid for each in full.overall.segments] == [True, False]
    for own, whole in zip(
        (*part.cohorts, part.overall), (*full.cohorts, full.overall), strict=True
    ):
        assert own.segments == (whole.segments if own.name == name else ())


@pytest.mark.parametrize("reactive", [False, True])
def test_a_group_with_no_declined_case_leaves_the_gap_to_the_other(reactive):
    book = lender(3000, 0.3)
    own = book.accepted & (np.arange(3000) % 2 == 0)
    values, rng = np.where(own, "a", "b"), np.random.default_rng(6)
    (day,) = logged_days(grouped(book, values), 1, rng, reactive=reactive)
    other = segment_of(day, "b")
    gap, alone = segment_of(day, "a").gaps["bad_rate"], other.figures["bad_rate"]
    assert not missed(gap, true_gaps(book, own, ~own)["bad_rate"])
    assert 0.99 < (gap.upper - gap.lower) / (alone.upper - alone.lower) < 1.1


def test_the_reference_group_is_found_however_its_accent_was_saved():
    book, rng = grouped(lender(200), ["caf\u00e9", "bar"] * 100), np.random.default_rng(0)
    (day,) = logged_days(book, 1, rng, reference_group={"group": "cafe\u0301"})
    assert segment_of(day, "bar").gaps["bad_rate"] is not None


def test_a_target_never_compares_a_group_with_itself():
    first, second = "v85494", "v134500"
    assert segment_code(first) == segment_code(second)
    book, rng = grouped(lender(200), [first, second] * 100), np.random.default_rng(0)
    target = [{"figure": "bad_rate_gap", "at_most": 0.1, "segment": second}]
    (day,) = logged_days(book, 1, rng, reference_group={"group": first}, target=target)
    assert day.targets[0].value is None
