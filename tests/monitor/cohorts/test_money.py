"""Money, other cut-offs and a challenger."""

from dataclasses import replace
from functools import cache

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from cfstream import CfstreamError, Monitor
from cfstream.events.batch import Categories
from cfstream.monitor.counting.cohorts import tables
from cfstream.monitor.counting.cohorts.amounts import (
    GREATEST_AMOUNT,
    Amounts,
    greatest_ratios,
    limits_of,
)
from cfstream.monitor.engine import Engine
from tests.monitor.cohorts import test_coverage as coverage
from tests.support.cases import engine_of, restored, spec_of
from tests.support.cohort_money import PRICES, money_figures, money_misses, payments, with_money
from tests.support.cohorts import cohorts_of, lender

RUNS, DELTA = 30, 0.2
RIVAL = {"challenger_threshold": 0.45}


SCENARIOS = {
    "one chance": (with_money(), coverage.plain, RIVAL),
    "for each case": (with_money(), coverage.plain, RIVAL | {"per_amount": False}),
    "payments": (
        payments(),
        coverage.plain,
        {"accept": "below", "threshold": 0.1, "challenger_threshold": "same-rate"},
    ),
    "censored and lost": (
        with_money(lender(chance=lambda score: (score > 0.2) * score)),
        coverage.late_or_lost,
        RIVAL,
    ),
    "reactive": (with_money(), coverage.follows_outcomes, RIVAL | {"reactive": True}),
    "audits": (
        with_money(),
        coverage.audits,
        RIVAL | {"feedback": "self-selected", "epsilon": 0.2},
    ),
    "ten cases": (with_money(lender(10, 0.5, seed=3)), coverage.plain, RIVAL),
}
GROUPED = [pytest.param(name, marks=pytest.mark.xdist_group(f"money {name}")) for name in SCENARIOS]


@cache
def simulated(name):
    book, logged, settings = SCENARIOS[name]
    engine = engine_of(cohort="day", delta=DELTA, **PRICES, **settings)
    rng = np.random.default_rng(12)
    for day in range(RUNS):
        for batch in logged(book, rng, day):
            engine.ingest(batch)
    return engine, cohorts_of(engine, latest=RUNS).cohorts


@pytest.mark.slow
@pytest.mark.parametrize("name", GROUPED)
def test_every_figure_covers_its_truth(name):
    book, _, settings = SCENARIOS[name]
    runs = [money_misses(book, cohort, PRICES | settings) for cohort in simulated(name)[1]]
    assert len(runs[0]) == 15
    assert max(sum(run[figure] for run in runs) for figure in runs[0]) <= binom.ppf(
        0.999, RUNS, DELTA
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", GROUPED)
def test_all_the_runs_together_cover_it_too(name):
    book, _, settings = SCENARIOS[name]
    spec = spec_of(cohort="day", delta=1e-4, **PRICES, **settings)
    overall = cohorts_of(restored(simulated(name)[0], [spec])).overall
    columns = {key: np.tile(column, RUNS) for key, column in book.columns.items()}
    book = replace(
        book, score=np.tile(book.score, RUNS), label=np.tile(book.label, RUNS), columns=columns
    )
    assert not any(money_misses(book, overall, PRICES | settings).values())


@pytest.mark.slow
@pytest.mark.xdist_group("money one chance")
@pytest.mark.parametrize(
    "name",
    [
        "bad_amount_declined",
        "cut-offs' profit_change",
        "cut-offs' bad_rate_accepted",
        "challenger's profit_change",
        "challenger's error_rate_change",
        "challenger's auc_change",
    ],
)
def test_narrower_bounds_would_fail(name):
    def missed(f, true):
        return (
            not 0.1 * (f.lower - f.estimate) - 1e-6
            <= true - f.estimate
            <= 0.1 * (f.upper - f.estimate) + 1e-6
        )

    book, cohorts = SCENARIOS["one chance"][0], simulated("one chance")[1]
    runs = [money_figures(book, cohort, PRICES)[name] for cohort in cohorts]
    assert sum(any(missed(*pair) for pair in run) for run in runs) > binom.ppf(0.999, RUNS, DELTA)


def one_cohort(book, change=lambda batch: batch, **settings):
    engine = engine_of(**PRICES | settings)
    engine.ingest(change(book.logged(book.toss(np.random.default_rng(0)))))
    found = cohorts_of(engine)
    return found, found.cohorts[0]


def test_with_every_label_each_figure_in_money_is_exact():
    book = with_money(lender(chance=1.0))
    found, cohort = one_cohort(book, **RIVAL)
    for name, pairs in money_figures(book, cohort, PRICES).items():
        for figure, true in pairs if "auc" not in name else ():
            assert figure.lower == figure.upper == pytest.approx(true, rel=1e-11, abs=1e-6), name
    assert (found.profit_per, found.break_even_bad_rate) == ("amount", 0.6 / 1.1)


def test_the_book_and_the_spend_are_of_what_was_really_lent():
    monitor = Monitor(threshold=0.5, epsilon=0.5, gain=0.1, loss=1)
    monitor.update_many(
        {"id": at, "time": "2024-01-05", **event}
        for at, event in enumerate(
            [
                {"score": 0.9, "amount": 1000, "label": 1},
                {"score": 0.9, "amount": 7000, "accepted": False},
                {"score": 0.2, "amount": 300, "explored": True, "label": 0},
                {"score": 0.2, "amount": 20, "explored": True},
                {"score": 0.2, "amount": 50, "explored": False, "accepted": True, "label": 1},
                {"score": 0.2, "amount": 9000, "explored": False},
            ]
        )
    )
    (cohort,) = monitor.cohorts().monitors[0].cohorts
    booked, cost = cohort.figures["booked_profit"], cohort.exploration.cost
    assert (booked.lower, booked.upper) == pytest.approx((-215, -193))
    assert (cohort.exploration.cases, cost.lower, cost.upper) == pytest.approx((2, 298, 320))


def test_stricter_cut_offs_are_exact_and_looser_ones_say_where_nothing_can_be_known():
    book = with_money(lender(20_000, lambda score: 0.3 * (score >= 0.3), base=0.8), sigma=0.5)
    _, cohort = one_cohort(book)
    rows = {row.threshold: row for row in cohort.cutoffs}
    assert rows[0.7].profit_change.lower == rows[0.7].profit_change.upper < 0
    assert [rows[at].verdict for at in (0.1, 0.4, 0.5, 0.7)] == ["unknown", "better", None, "worse"]
    assert rows[0.3].censored == rows[0.3].profit_change.floor == 0 < rows[0.2].profit_change.floor
    assert rows[0.2].censored == ((book.score >= 0.2) & (book.score < 0.3)).sum()
    assert cohort.best_cutoff in (0.3, 0.4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("book", "sign", "verdict", "words"),
    [
        (lender(30_000, 0.5), 1, "better", None),
        (lender(30_000, 0.5), -1, "worse", None),
        (lender(30_000, 0.0), 1, "unknown", "Explore among"),
        (lender(300, 0.2), 1, "unknown", "times as many cases"),
    ],
)
def test_a_challenger_is_named_better_only_when_that_is_shown(book, sign, verdict, words):
    book = with_money(book, sigma=0.5)
    book.columns["challenger"] = 0.5 + sign * (book.columns["challenger"] - 0.5)
    rival = one_cohort(book, challenger_threshold="same-rate")[1].challenger
    assert rival.verdict == verdict and rival.judged_by == "profit_change"
    assert rival.next_step is None if words is None else words in rival.next_step
    assert abs(rival.accepted - book.accepted.sum()) < 0.02 * len(book.score)


def test_gains_and_losses_that_cancel_give_no_verdict():
    monitor = Monitor(threshold=0.5, gain=0.1, loss=0.6, bands=[0.7], **RIVAL)
    monitor.update_many({"score": 0.6, "challenger": 0.1, "label": y} for y in (0, *[1] * 6))
    overall = monitor.cohorts().monitors[0].overall
    assert overall.cutoffs[-1].verdict == overall.challenger.verdict == "unknown"


def test_amounts_that_cannot_be_used_are_counted_and_named():
    monitor = Monitor(threshold=0.5)
    amounts = [10.01, 20.02, 0, 3e12 + 0.25, 5, -5, 1e13, None, "n/a"]
    assert not monitor.update_many({"score": 0.9, "label": 0, "amount": x} for x in amounts)
    overall = monitor.cohorts().monitors[0].overall
    assert msgspec.structs.astuple(overall.amounts) == (5, 2, 2)
    assert overall.figures["bad_amount_accepted"].lower == pytest.approx(3e12 + 35.28, abs=0.002)
    assert "2 missing or unreadable and 2 negative or too large" in overall.notes[0]
    assert overall.figures["profit"] is None


@pytest.mark.parametrize("otherwise", [np.nan, 0.0])
def test_an_amount_that_only_lent_cases_have_is_used_for_those_alone(otherwise):
    def granted(batch):
        return replace(batch, amount=np.where(batch.label == -1, otherwise, batch.amount))

    _, cohort = one_cohort(with_money(), granted, **RIVAL)
    assert cohort.valid and "no sums of money for the declined" in cohort.notes[-1]
    assert cohort.figures["bad_amount_declined"] is cohort.challenger.profit_change is None
    assert cohort.figures["profit"] and cohort.figures["booked_profit"] and cohort.exploration.cost
    assert [row.threshold for row in cohort.cutoffs if row.profit_change] == [
        0.5,
        0.6,
        0.7,
        0.8,
        0.9,
    ]


def test_a_challenger_that_only_lent_cases_have_is_left_out():
    def scored(batch):
        return replace(batch, challenger=np.where(batch.label == -1, np.nan, batch.challenger))

    _, cohort = one_cohort(with_money(), scored, **RIVAL)
    assert cohort.challenger is None and "Score every case" in cohort.notes[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("field", "otherwise", "figure"),
    [
        ("amount", np.nan, "bad_amount_declined"),
        ("amount", 0.0, "bad_amount_declined"),
        ("challenger", np.nan, "error_rate_change"),
    ],
)
def test_a_field_that_followed_the_coin_in_one_cohort_is_not_used_in_a_span_with_it(
    field, otherwise, figure
):
    targets = [{"figure": name, "at_most": 0.5, "over": 2} for name in (figure, "profit_change")]
    engine, rng = (
        engine_of(cohort="day", target=targets, **PRICES, **RIVAL),
        np.random.default_rng(0),
    )
    for day, count in enumerate((300, 8000, 300)):
        book = with_money(lender(count, 0.2))
        batch = book.logged(book.toss(rng), day)
        logged = np.where((batch.label == -1) & (day == 0), otherwise, getattr(batch, field))
        engine.ingest(replace(batch, **{field: logged}))
    found = cohorts_of(engine)
    assert [[each.value is None for each in c.targets] for c in found.cohorts] == [
        [True, True],
        [True, True],
        [False, False],
    ]
    assert found.overall.valid and found.overall.figures["profit"]
    assert (found.overall.figures["bad_amount_declined"] is None) == (field == "amount")
    assert (found.overall.challenger is None) == (field == "challenger")


def test_amounts_that_follow_the_coin_are_not_used_in_a_segment_too_small_to_show_it():
    def granted(batch):
        groups = Categories.of(["few"] * 30 + ["many"] * (len(batch) - 30))
        amount = np.where(batch.label == -1, 0.0, batch.amount)
        return replace(batch, amount=amount, attributes={"group": groups})

    target = {"figure": "bad_amount_declined", "at_most": 1, "segment": "few"}
    found, cohort = one_cohort(with_money(), granted, segment_by="group", target=[target])
    assert cohort.targets[0].value is None
    for few in (cohort.segments[0], found.overall.segments[0]):
        assert few.figures["bad_amount_declined"] is None and few.figures["bad_amount_accepted"]


@pytest.mark.slow
def test_amounts_that_followed_the_coin_in_one_segment_are_not_used_in_its_spans():
    target = {"figure": "bad_amount_declined", "at_most": 1, "segment": "few", "over": 2}
    engine = engine_of(cohort="day", segment_by="group", target=[target])
    for day, few in enumerate((300, 8000)):
        book, is_few = with_money(lender(16_000, 0.2)), np.arange(16_000) < few
        batch = book.logged(book.toss(np.random.default_rng(day)), day)
        amount = np.where((batch.label == -1) & is_few & (day == 0), np.nan, batch.amount)
        groups = Categories.of(np.where(is_few, "few", "many").tolist())
        engine.ingest(replace(batch, amount=amount, attributes={"group": groups}))
    found = cohorts_of(engine)
    assert [
        [segment.figures["bad_amount_declined"] is None for segment in each.segments]
        for each in (*found.cohorts, found.overall)
    ] == [[True, False], [False, False], [True, False]]
    assert found.cohorts[1].targets[0].value is None


def test_a_challenger_is_read_and_kept_only_if_it_is_asked_for():
    event = {"id": 1, "score": 0.9, "challenger": 0.2}
    plain, asking = Monitor(threshold=0.5), Monitor(threshold=0.5, **RIVAL)
    for monitor, fields in ((plain, set()), (asking, {"challenger"})):
        monitor.update(event)
        ((_, rows),) = monitor._engine.cases(changed_only=False)
        assert set(rows.dtype.names) & {"amount", "challenger"} == fields
    assert asking.cohorts().monitors[0].overall.challenger.swap_out.cases == 1


@pytest.mark.slow
def test_order_restarts_and_workers_change_no_bit_and_segments_add_up():
    book, rng = with_money(lender(3000, lambda score: 0.1 + score)), np.random.default_rng(0)
    groups = {"group": Categories.of(rng.choice(["a", "b"], 3000).tolist())}
    batch = book.logged(book.toss(rng), attributes=groups)
    batch.amount[:500] = np.nan
    spec = spec_of(segment_by="group", **PRICES, **RIVAL)
    whole, stepwise, shards = Engine([spec]), Engine([spec]), [Engine([spec]) for _ in range(3)]
    whole.ingest(batch)
    for rows in [np.arange(500), *np.array_split(rng.permutation(3000), 7)]:
        (stepwise := restored(stepwise)).ingest(batch[rows])
    for at, shard in enumerate(shards):
        shard.ingest(batch[at::3])
        cohorts_of(shard)
    expected = cohorts_of(whole)
    assert (
        cohorts_of(stepwise)
        == cohorts_of(Engine.merged([spec], [s.dump() for s in shards]))
        == expected
    )
    (cohort,) = expected.cohorts
    profits = [segment.figures["profit"].lower for segment in cohort.segments]
    assert sum(profits) == pytest.approx(cohort.figures["profit"].lower, rel=1e-12)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"gain": 1}, "gain needs loss"),
        ({"loss": -1}, "0 or more"),
        ({"challenger_threshold": "x"}, "same-rate"),
    ],
)
def test_settings_that_make_no_sense_are_refused(settings, words):
    with pytest.raises(CfstreamError, match=words):
        Monitor(threshold=0.5, **settings)


def test_state_that_has_whole_doublings_opens_and_is_counted_again_by_halves():
    book, settings = with_money(), PRICES | {"cohort": "day"}
    batch = book.logged(book.toss(np.random.default_rng(0)))
    engine, fresh = engine_of(**settings), engine_of(**settings)
    (state,) = engine._states.values()
    counts = state.counts.cohorts
    counts.layout = msgspec.structs.replace(counts.layout, halved=False)
    engine.ingest(batch)
    fresh.ingest(batch)
    rough, fine = (cohorts_of(e).cohorts[0].figures["bad_amount_declined"] for e in (engine, fresh))
    assert rough.estimate == pytest.approx(fine.estimate, rel=1e-9)
    assert rough.upper - rough.lower > fine.upper - fine.lower
    assert cohorts_of(restored(engine)) == cohorts_of(fresh)


@given(st.lists(st.floats(0, GREATEST_AMOUNT) | st.floats(0, 1e-4), min_size=1), st.booleans())
def test_an_amount_is_its_ranges_start_and_an_excess_within_the_width(values, halved):
    found = Amounts.of(np.array(values), None, halved=halved)
    (start, width), (low, high) = limits_of(found.ranges), map(found.sums.get, tables.EXCESS)
    excess = low + (high << tables.LOW_BITS)
    assert (start + excess) / 1e6 == pytest.approx(values, abs=6e-7, rel=1e-15)
    assert ((excess >= 0) & (excess < width)).all()
    assert (start + width <= start * greatest_ratios(found.ranges))[excess > 0].all()


@pytest.mark.slow
def test_scores_narrow_a_sum_where_they_tell_the_label_and_cost_little_where_they_do_not():
    book = with_money(lender(6000, threshold=1), sigma=0.5)

    def width(score):
        own, rng = replace(book, score=score, threshold=1000), np.random.default_rng(0)
        engine = engine_of(cohort="day", threshold=1000)
        for day in range(10):
            engine.ingest(own.logged(own.toss(rng), day))
        figures = [each.figures["bad_amount_declined"] for each in cohorts_of(engine).cohorts]
        return np.mean([figure.upper - figure.lower for figure in figures])

    points = width(book.score * 1000)
    assert width(book.score) < 0.95 * points
    assert width(np.random.default_rng(1).permutation(book.score)) < 1.1 * points
