"""The clock, maturity, retention and windows."""

import time

import numpy as np

from tests.support.cases import DAY, START, batch_of, engine_of, feed, normal, restored, served

YEAR_2099 = 27_500


def daily(days, **fields):
    return batch_of(*({"id": day, "score": 0.7, "time": day} | fields for day in days))


def test_a_case_enters_when_its_decision_is_old_enough_whenever_its_label_came():
    engine = engine_of(maturity="10d")
    declined = batch_of({"score": 0.1, "time": 15})
    report = feed(engine, daily(range(21), label=1), declined)
    assert (report.outcomes.labelled, report.outcomes.immature) == (11, 11)
    assert report.arrivals.total == 22
    engine.advance_to(START + 30 * DAY - 1)
    assert feed(engine).outcomes.immature == 1


def test_one_event_dated_2099_matures_nothing():
    engine = engine_of(maturity="10d", retention="20d")
    report = feed(engine, daily([0, 1, 2, YEAR_2099]))
    assert (engine.as_of, report.outcomes.immature, report.open_cases) == (START + 2 * DAY, 4, 4)


def test_a_lagging_stream_holds_the_clock_until_it_is_idle():
    engine = engine_of(maturity="10d")
    engine.ingest(daily([100]), "ahead")
    engine.advance(["ahead", "behind"])
    assert engine.as_of is None
    engine.ingest(daily([5]), "behind")
    engine.advance(["ahead", "behind"])
    assert engine.as_of == START + 5 * DAY
    engine.advance(["ahead"])
    engine.advance(["ahead", "behind"])
    assert engine.as_of == START + 100 * DAY


def test_the_clock_never_passes_the_present():
    engine = engine_of()
    engine.advance_to(START + YEAR_2099 * DAY)
    assert engine.as_of <= time.time()


def test_retention_closes_cases_and_keeps_their_counts():
    engine = engine_of(retention="10d")
    report = feed(engine, daily(range(30)), batch_of({"id": "stray", "label": 1, "time": 3}))
    assert (report.open_cases, report.outcomes.missing, report.outcomes.unmatched) == (10, 30, 1)

    engine = restored(engine)
    (rejection,) = engine.ingest(daily([19, 20])).rejections
    assert "retention has closed" in rejection.cause
    report = feed(engine, batch_of({"id": 19, "label": 1}, {"id": 20, "label": 1}))
    assert (report.outcomes.labelled, report.outcomes.unmatched) == (1, 2)
    assert feed(engine, daily([50])).open_cases == 12
    assert feed(engine, daily(range(46, 50))).open_cases == 5


def test_a_window_ends_at_maturity_and_takes_late_labels():
    engine = engine_of(window="30d", maturity="5d")
    feed(engine, daily(range(101)))
    feed(engine, batch_of(*({"id": day, "label": 1} for day in (65, 66, 95, 96))))
    for copy in (engine, restored(engine)):
        whole, window = copy.snapshot().monitors
        assert (window.window, window.single_look, whole.single_look) == ("30d", True, False)
        assert (window.arrivals.total, window.outcomes.labelled) == (30, 2)
        assert whole.outcomes.labelled == 3


def test_a_window_follows_a_change_that_the_whole_averages_away():
    rng, before = np.random.default_rng(0), normal()
    after = before.shifted(1)
    engine = engine_of(threshold=1.5, epsilon=0.5, window="10d")
    for population, first, days in ((before, 0, 50), (after, 50, 11)):
        times = START + DAY * np.linspace(first, first + days, 1000 * days)
        feed(engine, served(population, rng, len(times), 0.5, time=times))
    whole, window = engine.snapshot().monitors
    assert not after.band_misses(window) and not after.error_misses(window)
    assert after.band_misses(whole) and before.band_misses(window)


def test_a_full_window_that_is_too_short_is_stalled_and_raises_no_alert():
    rng, times = np.random.default_rng(0), START + DAY * np.linspace(0, 60, 30_000)
    engine = engine_of(threshold=1.5, epsilon=0.5, window="1d", target_eta=0.08)
    feed(engine, served(normal(), rng, len(times), 0.5, time=times))
    whole, window = engine.snapshot().monitors
    assert (whole.status, window.status, window.alerts) == ("met", "stalled", ())
    assert "a window as short as 1d" in window.verdict


def test_streams_that_are_given_one_seed_keep_their_cases_without_ids_apart():
    engine, waiting = engine_of(maturity="1d"), batch_of(*[{"score": 0.9, "time": 0}] * 10)
    engine.ingest(waiting, "web", seed=0)
    engine = restored(engine)
    engine.ingest(waiting, "branch", seed=0)
    engine.ingest(waiting, "web", seed=1)
    engine.advance_to(START + 2 * DAY)
    outcomes = engine.snapshot().monitors[0].outcomes
    assert (outcomes.immature, outcomes.missing) == (0, 30)
