"""The booked loss, and the profit that is made from it."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from click.testing import CliRunner

from cfstream.cli import main
from tests.support.cases import batch_of, engine_of, restored
from tests.support.cohorts import cohorts_of


def engine_with(*events, **settings):
    engine = engine_of(epsilon=0.5, **settings)
    for event in events:
        money = {n: np.array([event.get(n, np.nan)], float) for n in ("amount", "net_loss")}
        engine.ingest(replace(batch_of(event), **money))
    return engine


def loan(id, amount, score=0.9, **more):
    return {"id": id, "score": score, "time": 0, "amount": amount, "group": "x"} | more


def limits(figure):
    return pytest.approx((figure.lower, figure.upper))


BOOK = (
    *(loan("good", 1000, label=1), loan("bad", 500), loan("explored", 200, 0.2, explored=1)),
    {"id": "bad", "label": 0, "time": 9, "net_loss": 120.25},
    {"id": "explored", "label": 0, "time": 9, "net_loss": 30},
)


@pytest.mark.parametrize(("per_amount", "earned"), [(True, 100), (False, 0.1)])
def test_reported_losses_replace_the_price_in_the_book_alone(per_amount, earned):
    engine = engine_with(*BOOK, gain=0.1, loss=0.6, per_amount=per_amount, segment_by="group")
    cohort = cohorts_of(restored(engine)).cohorts[0]
    for subject in (cohort, *cohort.segments):
        assert limits(subject.figures["booked_loss"]) == (150.25, 150.25)
        assert limits(subject.figures["booked_profit"]) == (earned - 150.25,) * 2
    assert limits(cohort.exploration.cost) == (30, 30)
    assert cohort.figures["profit"].lower == pytest.approx(-200 if per_amount else -0.5)


def test_a_case_without_a_usable_loss_is_named_and_may_lose_its_whole_amount():
    more = loan("none", 10, label=0), loan("negative", 20, label=0, net_loss=-1), loan("open", 40)
    cohort = cohorts_of(engine_with(*BOOK, *more, gain=0.1, loss=0.6)).cohorts[0]
    assert (cohort.losses.known, cohort.losses.missing, cohort.losses.unusable) == (2, 1, 1)
    assert limits(cohort.figures["booked_loss"]) == (150.25, 220.25)
    assert limits(cohort.figures["booked_profit"]) == (100 - 220.25, 104 - 150.25)
    assert "1 missing or unreadable and 1 negative or too large" in " ".join(cohort.notes)


def test_an_open_case_without_an_amount_leaves_only_the_sum_so_far():
    cohort = cohorts_of(engine_with(*BOOK, loan("open", np.nan))).cohorts[0]
    assert (cohort.figures["booked_loss"], cohort.losses.total) == (None, 150.25)


def test_open_cases_with_and_without_an_amount_may_each_lose_all_that_limits_them():
    more = loan("large", 1000), loan("unknown", np.nan)
    cohort = cohorts_of(engine_with(*BOOK, *more, loss=500, per_amount=False)).cohorts[0]
    assert limits(cohort.figures["booked_profit"]) == (-150.25 - 1000 - 500, -150.25)


@pytest.mark.parametrize(("net_loss", "most"), [(np.nan, 60), (25, 25)])
def test_a_loan_that_the_coin_may_not_have_made_is_no_certain_cost_of_exploration(net_loss, most):
    approved = loan("approved", 100, 0.45, accepted=1, label=0, net_loss=net_loss)
    cohort = cohorts_of(engine_with(approved, loss=0.6, review_band=(0.4, 0.5))).cohorts[0]
    assert limits(cohort.exploration.cost) == (0, most)
    assert limits(cohort.figures["booked_profit"]) == (-most, -most)


@pytest.mark.parametrize(
    ("outcomes", "expected"),
    [
        ([(5, 0, 90), (9, 0, 40), (9, 0, np.nan)], 40),
        ([(np.nan, 0, 7), (np.nan, 0, 8)], 8),
        ([(np.nan, 0, 7), (5, 0, 3), (5, 0, 2)], 3),
        ([(-3, 0, 5), (np.nan, 0, 6)], np.nan),
        ([(5, 0, 90), (9, 1, np.nan)], np.nan),
    ],
)
def test_the_loss_travels_with_the_label_that_wins_in_any_order(outcomes, expected):
    events = [{"id": "a", "time": t, "label": y, "net_loss": lost} for t, y, lost in outcomes]
    for order in permutations([loan("a", 100, label=0, net_loss=99), *events]):
        ((_, rows),) = engine_with(*order).cases(changed_only=False)
        np.testing.assert_array_equal(rows["net_loss"], [expected])


def test_rows_have_no_room_for_a_loss_until_one_comes():
    engine = engine_with(loan("a", np.nan, label=0))
    assert next(engine.cases(changed_only=False))[1].itemsize == 64
    assert cohorts_of(engine).cohorts[0].losses is None


def test_an_unreadable_loss_keeps_its_label(tmp_path):
    rows = [
        "id,score,time,amount,label,lost",
        "a,0.9,2025-01-05,100,0,12.5",
        "b,0.9,2025-01-05,50,0,tbc",
    ]
    (path := tmp_path / "loans.csv").write_text("\n".join(rows))
    flags = "--threshold", "0.5", "--field", "net_loss=lost", "--csv"
    output = CliRunner().invoke(main, ["cohorts", str(path), *flags]).output
    assert "booked_loss,18.75,12.5,62.5" in output
    assert ",losses,,,1,missing" in output
