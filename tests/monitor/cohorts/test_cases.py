"""What each case counts as, and what the report says of a cohort."""

from dataclasses import replace

import numpy as np
import pytest

from cfstream import Monitor
from cfstream.events.batch import Categories
from cfstream.monitor.cohorts import analysis
from cfstream.monitor.cohorts.reporter import CohortReporter, Selection
from tests.support.cases import DAY, START, batch_of, engine_of, normal
from tests.support.cohorts import cohorts_of, lender


def only(*events, days=10_000, **settings):
    engine = engine_of(**settings)
    engine.ingest(batch_of(*({"id": "a", "time": 0} | event for event in events)))
    (cohort,) = cohorts_of(engine, days).cohorts
    return cohort


def limits(figure):
    return figure.lower, figure.upper


LOW, HIGH = {"score": 0.2}, {"score": 0.8}
COIN = {"epsilon": 0.5}
SILENCE = {"missing_label": 1, "maturity": "30d"}


@pytest.mark.parametrize(
    ("events", "settings", "counted", "bad", "floor"),
    [
        ([HIGH | {"label": 0}], {}, {"accepted"}, (1, 1), 0),
        ([HIGH], {}, {"accepted", "pending"}, (0, 1), 0),
        ([HIGH | {"id": None}], {}, {"accepted", "lost"}, (0, 1), 0.5),
        (
            [HIGH | {"accepted": 0}],
            SILENCE,
            {"accepted", "lost", "declined_by_person"},
            (0, 1),
            0.5,
        ),
        ([HIGH], {"retention": "90d"}, {"accepted", "lost"}, (0, 1), 0.5),
        ([HIGH], SILENCE, {"accepted"}, (0, 0), 0),
        ([HIGH], SILENCE | {"days": 20}, {"accepted", "pending"}, (0, 1), 0),
        ([HIGH | {"label": 1}], SILENCE | {"days": 20}, {"accepted", "pending"}, (0, 1), 0),
        ([HIGH | {"label": 0}], SILENCE | {"days": 20}, {"accepted"}, (1, 1), 0),
        ([LOW], SILENCE, {"censored"}, (0, 1), 0.5),
        ([LOW | {"accepted": 1, "label": 0}], {}, {"censored", "overrides"}, (1, 1), 0),
        ([LOW | {"accepted": 1}], SILENCE, {"censored", "overrides"}, (0, 0), 0),
        ([LOW | {"explored": 1, "label": 1}], COIN, {"explored"}, (0, 0), 0),
        ([LOW | {"explored": 1}], COIN, {"explored", "pending"}, (0, 1), 0),
        ([LOW | {"explored": 1}], COIN | SILENCE, {"explored"}, (0, 0), 0),
        (
            [LOW | {"explored": 1, "accepted": 0}],
            COIN | SILENCE,
            {"explored", "lost", "declined_by_person"},
            (0, 1),
            0.5,
        ),
        (
            [LOW | {"explored": 1, "accepted": 0, "label": 0}],
            COIN,
            {"explored", "declined_by_person"},
            (1, 1),
            0,
        ),
        ([LOW | {"explored": 0}], COIN | SILENCE, set(), (0, 1), 0),
        ([LOW | {"explored": 0, "accepted": 1, "label": 0}], COIN, {"overrides"}, (1, 1), 0),
        ([LOW | {"label": 0}], COIN, {"explored"}, (1, 1), 0),
        ([LOW], COIN, {"pending"}, (0, 1), 0),
        ([LOW], COIN | {"labels_complete": True}, set(), (0, 1), 0),
        ([LOW | {"explored": 1, "propensity": 0.1, "label": 1}], {}, {"explored"}, (0, 0), 0),
        ([LOW | {"explored": 0, "propensity": 0.0}], COIN, {"censored"}, (0, 1), 0.5),
        ([LOW | {"explored": 0}, LOW | {"explored": 1, "time": 1}], COIN, {"overrides"}, (0, 1), 0),
        ([LOW | {"explored": 0}, HIGH | {"time": 1}], COIN | SILENCE, {"overrides"}, (0, 0), 0),
    ],
)
def test_what_a_case_counts_as(events, settings, counted, bad, floor):
    cohort = only(*events, **settings)
    counts = {name: getattr(cohort.cases, name) for name in cohort.cases.__struct_fields__}
    assert {name for name, count in counts.items() if count} == counted | {"all"}
    assert (*limits(cohort.figures["bad_rate"]), cohort.figures["bad_rate"].floor) == (*bad, floor)


@pytest.mark.parametrize(("days", "state"), [(15.9, "open"), (16, "maturing"), (46, "final")])
def test_a_cohort_ends_and_then_matures(days, state):
    cohort = only(HIGH, days=days, maturity="30d")
    assert (cohort.name, cohort.end, cohort.state) == ("2023-11", "2023-12-01T00:00:00Z", state)


def test_with_every_label_and_round_scores_every_figure_is_exact():
    book, engine = lender(chance=1.0, digits=2), engine_of()
    engine.ingest(book.logged(~book.accepted))
    (cohort,) = cohorts_of(engine).cohorts
    for name, truth in book.truth().items():
        figure = cohort.figures[name]
        assert figure.lower == figure.upper == pytest.approx(truth, abs=1e-12), name
        assert figure.labelled_only == pytest.approx(truth, abs=1e-12), name
    assert [band.start for band in cohort.bands] == [None, *(k / 10 for k in range(1, 10))]
    assert cohort.labels["0"].eta == 0


def test_a_band_that_holds_most_cases_is_cut_finer():
    book, engine = lender(chance=0.0), engine_of()
    book.score = book.score**6 / book.score.max() ** 6
    engine.ingest(book.logged(book.toss(np.random.default_rng(0))))
    edges = [band.start for band in cohorts_of(engine).cohorts[0].bands]
    assert edges[:7] == [None, 0.02, 0.04, 0.06, 0.08, 0.1, 0.2]


def test_the_book_holds_explored_and_overridden_cases_and_not_those_that_people_declined():
    cohort = only(
        HIGH | {"id": 1, "label": 1},
        HIGH | {"id": 2, "accepted": 0},
        HIGH | {"id": 3},
        LOW | {"id": 4, "explored": 1, "label": 0},
        LOW | {"id": 5, "explored": 0, "accepted": 1, "label": 1},
        LOW | {"id": 6, "explored": 0},
        **COIN,
    )
    assert limits(cohort.figures["booked_bad_rate"]) == (1 / 4, 2 / 4)


def test_a_date_stays_on_its_day_and_a_time_moves_with_the_zone():
    monitor = Monitor(threshold=0.5, cohort_zone="America/New_York")
    monitor.update(score=0.9, time="2024-06-01")
    monitor.update_many([{"score": 0.9, "time": "2024-06-01T00:00:00Z"}] * 2)
    cohorts = monitor.cohorts().monitors[0].cohorts
    assert [(c.name, c.cases.all) for c in cohorts] == [("2024-05", 2), ("2024-06", 1)]
    assert cohorts[1].start == "2024-06-01T04:00:00Z"


def test_cases_without_a_time_are_in_overall_alone():
    engine = engine_of()
    engine.ingest(batch_of(HIGH, HIGH | {"time": 0}))
    found = cohorts_of(engine)
    assert ([c.cases.all for c in found.cohorts], found.overall.cases.all) == ([1], 2)


def test_each_case_goes_by_the_threshold_of_its_time_and_the_table_has_both_edges():
    policy = [{"from": "2023-11-20", "threshold": 0.12345}]
    cohort = only(LOW, LOW | {"id": "b", "time": 9}, policy=policy, bands=[0.7])
    assert cohort.cases.accepted == 1
    assert [band.start for band in cohort.bands] == [None, 0.12345, 0.5, 0.7]


def test_psi_is_against_the_first_cohort_or_else_the_baseline():
    def psi(baseline):
        engine = engine_of(baseline, bands=[0.5])
        scores = [(0, 0.2), (0, 0.8), (20, 0.2), (20, 0.8), (20, 0.8), (20, 0.8)]
        engine.ingest(batch_of(*({"time": day, "score": score} for day, score in scores)))
        return [cohort.figures["psi"].lower for cohort in cohorts_of(engine).cohorts]

    assert psi(None) == pytest.approx([0, 0.25 * np.log(3)])
    baseline = normal().baseline(np.random.default_rng(0))
    low = np.mean(baseline.score < 0.5)
    assert psi(baseline)[0] == pytest.approx((0.5 - low) * np.log((1 - low) / low))


def days_with(*books, groups=None, **settings):
    """Each day's cases are logged with the first book's chances and tossed with their own."""
    engine, rng = engine_of(cohort="day", **settings), np.random.default_rng(3)
    for day, book in enumerate(books):
        coins = book.toss(rng)
        attributes = {} if groups is None else {"group": Categories.of(groups(book, coins))}
        engine.ingest(books[0].logged(coins, day, attributes=attributes))
    return engine


@pytest.mark.parametrize(
    ("chance", "words"),
    [
        (0.0, "0 of"),
        (0.4, "cases that could be explored were explored"),
        (lambda score: np.where(score < 0.35, 0.02, 0.42), "scores"),
    ],
)
def test_a_coin_that_fails_spoils_its_own_cohort_and_leaves_only_what_was_seen(chance, words):
    fair = lender(4000)
    found = cohorts_of(days_with(fair, lender(4000, chance), fair))
    assert [cohort.valid for cohort in found.cohorts] == [True, False, True]
    assert words in found.cohorts[1].notes[0]
    assert not any(fair.misses(found.cohorts[1]).values())
    assert not found.overall.valid and "2023-11-16" in found.overall.notes[0]


def test_a_stratum_fails_although_the_others_make_up_for_it():
    odd = np.arange(6000) % 2 == 1
    logged, real = lender(6000, np.where(odd, 0.1, 0.5)), lender(6000, np.where(odd, 0.02, 0.58))
    assert "like chance" in cohorts_of(days_with(logged, real)).cohorts[1].notes[0]


def test_segments_have_their_own_truths():
    book = lender(3000)
    names = np.where(book.label + np.arange(3000) % 3 > 1, "x", "y")
    (cohort,) = cohorts_of(days_with(book, groups=lambda *_: names, segment_by="group")).cohorts
    assert [segment.segment for segment in cohort.segments] == [{"group": "x"}, {"group": "y"}]
    for segment, name in zip(cohort.segments, "xy", strict=True):
        own = replace(book, score=book.score[names == name], label=book.label[names == name])
        assert segment.cases.all == len(own.score) and not any(own.misses(segment).values())


def test_a_field_that_only_lent_cases_have_gives_no_segments():
    def groups(book, coins):
        return np.where(book.accepted | coins, "x", None)

    (cohort,) = cohorts_of(days_with(lender(), groups=groups, segment_by="group")).cohorts
    assert cohort.valid and cohort.segments == ()
    assert "depends on whether it was explored" in cohort.notes[0]


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["coin", "field"])
def test_a_segment_that_fails_in_one_cohort_is_not_trusted_there_by_overall(fault):
    book, rng = lender(3000), np.random.default_rng(1)
    engine, names = engine_of(cohort="day", segment_by="group"), np.tile([*"xyyyy"], 600)
    for day in range(6):
        coins, logged = book.toss(rng), names
        if day == 0 and fault == "coin":
            favoured = coins | (~book.accepted & (book.label == 1))
            coins = np.where(names == "x", favoured, coins & (rng.random(3000) < 0.8))
        elif day == 0:
            logged = np.where(book.accepted | coins | (rng.random(3000) < 0.4), names, None)
        engine.ingest(book.logged(coins, day, attributes={"group": Categories.of(logged)}))
    overall = cohorts_of(engine).overall
    x, y = overall.segments
    assert (overall.valid, x.valid, y.valid) == (True, False, fault == "coin")
    assert "Some cohorts failed" in x.notes[0]
    lower, upper = limits(x.figures["bad_rate"])
    assert lower <= 1 - book.label[names == "x"].mean() <= upper


def test_a_chance_a_hair_under_one_gives_sound_figures():
    book, engine = lender(300, np.nextafter(1, 0)), engine_of()
    late = np.where(np.arange(300) % 10, book.label, -1).astype(np.int8)
    engine.ingest(book.logged(~book.accepted, label=late))
    with np.errstate(divide="raise", invalid="raise"):
        (cohort,) = cohorts_of(engine).cohorts
    assert not any(book.misses(cohort).values())


def test_the_narrow_method_needs_an_ended_cohort_whose_decisions_are_all_in():
    def width(days=5, caught_up=True, **settings):
        engine = days_with(lender(), **settings)
        engine.advance_to(START + days * DAY)
        engine.check(latch=caught_up)
        report = CohortReporter().report(engine.cohort_sources(), Selection())
        return np.ptp(limits(report.monitors[0].cohorts[0].figures["bad_rate"]))

    assert width(days=0.9) == width(caught_up=False) == width(reactive=True) > 1.5 * width()


def test_a_cohort_is_computed_again_only_when_it_changes(monkeypatch):
    computed, findings = [], analysis.findings
    monkeypatch.setattr(analysis, "findings", lambda *given: computed.append(1) or findings(*given))
    engine, reporter = days_with(*[lender(200)] * 4), CohortReporter()
    engine.advance_to(START + 9 * DAY)
    for expected, events in ((5, []), (0, []), (2, [HIGH | {"time": 2}])):
        computed.clear()
        engine.ingest(batch_of(*events))
        reporter.report(engine.cohort_sources(), Selection())
        assert len(computed) == expected


def test_a_time_cuts_a_cohort_if_it_was_known_before_the_cases_came():
    span = {"first": "2023-11-16T12:00:00Z", "last": "2023-12"}
    events = batch_of(*(HIGH | {"time": day} for day in (-20, 0, 1.5, 20, 50)))
    for known, cases, words in ((True, 1, "only the cases within"), (False, 2, "holds all its")):
        engine = engine_of()
        if known:
            engine.limit_cases(**span)
        engine.ingest(events)
        november, december = (found := cohorts_of(engine, **span)).cohorts
        assert (november.cases.all, found.overall.cases.all) == (cases, cases + 1)
        assert november.partial and words in november.notes[0] and not december.partial


def test_a_sample_says_so():
    assert "sample of 50%" in cohorts_of(days_with(lender(), sample=0.5)).notes[0]
