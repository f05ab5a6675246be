"""Each run is a day's cohort of the same cases with new coins, so that its truth is known."""

from dataclasses import replace
from functools import cache

import msgspec
import numpy as np
import pytest
from scipy.stats import binom

from cfstream.events.batch import Batch
from tests.support.cases import DAY, START, engine_of, restored, spec_of
from tests.support.cohorts import Book, cohorts_of, lender

RUNS = 60
DELTA = 0.2
"""Large, so that a bound that is too narrow shows in few runs."""


def plain(book, rng, day):
    return [book.logged(book.toss(rng), day)]


def late_or_lost(book, rng, day):
    """Most bad labels never come, and a person declines some of the explored good cases."""
    batch = book.logged(explored := book.toss(rng), day)
    lost = rng.random(len(batch)) < np.where(book.label == 0, 0.15, 0.0)
    declined = explored & (book.label == 1) & (rng.random(len(batch)) < 0.05)
    label = np.where(lost | declined, -1, batch.label).astype(np.int8)
    return [replace(batch, label=label, accepted=np.where(declined, 0, -1).astype(np.int8))]


def overrides(book, rng, day):
    """People let in a third of the good cases that the coin passed over."""
    batch = book.logged(explored := book.toss(rng), day)
    chosen = ~book.accepted & ~explored & (book.label == 1) & (rng.random(len(batch)) < 0.3)
    label = np.where(chosen, book.label, batch.label).astype(np.int8)
    return [replace(batch, label=label, accepted=np.where(chosen, 1, -1).astype(np.int8))]


def retries(book, rng, day):
    """Declined bad cases try three more times, with a new coin each."""
    batches, done = [first := book.logged(book.toss(rng), day)], first.label != -1
    for attempt in range(1, 4):
        again = book.logged(explored := book.toss(rng), day, time=first.time + attempt)
        batches.append(again[~done & (book.label == 0)])
        done = done | explored
    return batches[::-1]


def follows_outcomes(book, rng, day):
    """Exploration is cut back after each stretch in which it found many bad cases."""
    count, chance = len(book.score), 0.4
    explored, propensity = np.zeros(count, bool), np.ones(count)
    for rows in np.array_split(np.flatnonzero(~book.accepted), 15):
        propensity[rows], explored[rows] = chance, rng.random(len(rows)) < chance
        bad = (book.label[rows][explored[rows]] == 0).sum() / (chance * len(rows))
        chance = float(np.clip(chance * (0.6 if bad > 0.7 else 1.5), 0.05, 0.6))
    return [book.logged(explored, day, propensity=propensity)]


def coin_not_logged(book, rng, day):
    return [book.logged(book.toss(rng), day, explored=np.full(len(book.score), -1, np.int8))]


def audits(book, rng, day):
    """Bad cases call of their own accord, and a fifth of all cases are asked."""
    audited = rng.random(len(book.score)) < 0.2
    called = (book.label == 1) & (rng.random(len(book.score)) < 0.5)
    label = np.where(audited | called, book.label, -1).astype(np.int8)
    return [book.logged(audited, day, label=label, propensity=np.full(len(label), np.nan))]


def drifting():
    """The label rate climbs through the cohort, and the scores stop telling it."""
    book, rng = lender(), np.random.default_rng(5)
    return replace(book, label=(rng.random(1500) < np.linspace(0.03, 0.9, 1500)).astype(np.int8))


def tiered(score):
    return np.select([score < 0.2, score < 0.35], [0.1, 0.25], 0.45)


SCENARIOS = {
    "one chance": (lender(), plain, {}),
    "one odd chance": (lender(chance=1 / 3), plain, {}),
    "tiers": (lender(chance=tiered), plain, {}),
    "a chance for each score": (lender(chance=lambda score: 0.03 + score), plain, {}),
    "a censored region": (lender(chance=lambda score: 0.3 * (score > 0.12)), plain, {}),
    "drift": (drifting(), plain, {}),
    "chances that follow outcomes": (lender(), follows_outcomes, {"reactive": True}),
    "late and lost labels": (lender(), late_or_lost, {}),
    "overrides": (lender(), overrides, {}),
    "retries": (lender(), retries, {}),
    "ties": (lender(digits=1, chance=tiered), plain, {}),
    "rare label 1": (lender(3000, base=-5.0), plain, {}),
    "rare label 0": (lender(3000, tiered, base=5.0), plain, {}),
    "ten cases": (lender(10, 0.5, seed=3), plain, {}),
    "risk scores": (lender(chance=0.3, accept="below"), plain, {"accept": "below"}),
    "no coin logged": (lender(), coin_not_logged, {"labels_complete": True}),
    "audits": (lender(), audits, {"feedback": "self-selected", "epsilon": 0.2}),
}


@cache
def engine_for(name):
    book, logged, settings = SCENARIOS[name]
    engine, rng = engine_of(cohort="day", delta=DELTA, **settings), np.random.default_rng(11)
    for day in range(RUNS):
        for batch in logged(book, rng, day):
            engine.ingest(batch)
    return engine


@cache
def cohorts_in(name):
    return cohorts_of(engine_for(name), latest=RUNS)


def too_often_missed(book, cohorts):
    """The figures whose misses a rate of δ would give in under one test in a thousand."""
    runs = [book.misses(cohort) for cohort in cohorts]
    most = binom.ppf(0.999, len(runs), DELTA)
    return [name for name in runs[0] if sum(run[name] for run in runs) > most]


def narrowed(cohort, factor):
    def shrunk(figure):
        if figure is None:
            return None
        lower, upper = (
            figure.estimate + factor * (x - figure.estimate) for x in (figure.lower, figure.upper)
        )
        return msgspec.structs.replace(figure, lower=lower, upper=upper)

    figures = {name: shrunk(figure) for name, figure in cohort.figures.items()}
    return msgspec.structs.replace(cohort, figures=figures)


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=pytest.mark.xdist_group(n)) for n in SCENARIOS]
)
class TestEachScenario:
    @pytest.mark.slow
    def test_every_figure_covers_its_truth(self, name):
        found = cohorts_in(name)
        assert len(found.cohorts) == RUNS and all(cohort.valid for cohort in found.cohorts)
        assert too_often_missed(SCENARIOS[name][0], found.cohorts) == []

    @pytest.mark.slow
    def test_all_the_runs_together_cover_it_too(self, name):
        """There is one look at each of some 400 figures, so δ is small enough for all to hold."""
        book, _, settings = SCENARIOS[name]
        engine = restored(engine_for(name), [spec_of(cohort="day", delta=1e-4, **settings)])
        overall = cohorts_of(engine).overall
        together = replace(book, score=np.tile(book.score, RUNS), label=np.tile(book.label, RUNS))
        assert not any(together.misses(overall).values())

    @pytest.mark.slow
    def test_narrower_bounds_would_fail(self, name):
        cohorts = [narrowed(cohort, 0.12) for cohort in cohorts_in(name).cohorts]
        failing = too_often_missed(SCENARIOS[name][0], cohorts)
        assert {"bad_rate", "error_rate", "recall"} & set(failing)


@pytest.mark.xdist_group("one chance")
@pytest.mark.parametrize(("figure", "factor"), [("bad_rate", 0.45), ("auc", 0.2), ("ks", 0.08)])
def test_each_method_has_little_to_spare(figure, factor):
    cohorts = [narrowed(cohort, factor) for cohort in cohorts_in("one chance").cohorts]
    assert figure in too_often_missed(SCENARIOS["one chance"][0], cohorts)


@pytest.mark.slow
def test_an_open_cohort_may_be_watched_as_its_cases_come():
    book, rng, runs = lender(600, tiered), np.random.default_rng(2), 25
    ever = []
    for _ in range(runs):
        engine, batch, looks = engine_of(delta=DELTA), book.logged(book.toss(rng)), []
        for start in range(0, 600, 100):
            engine.ingest(batch[start : start + 100])
            (cohort,) = cohorts_of(engine, days=1, latest=1).cohorts
            so_far = Book(book.score[: start + 100], book.label[: start + 100], 0.0)
            assert cohort.state == "open"
            looks.append(so_far.misses(cohort))
        ever.append({name: any(look[name] for look in looks) for name in so_far.truth()})
    assert max(sum(run[name] for run in ever) for name in ever[0]) <= DELTA * runs


def test_an_ended_cohorts_limits_only_narrow_as_its_labels_come():
    """So a reader who looks while they arrive risks no more than one who waits."""
    for chance in (0.2, tiered):
        book, engine = lender(chance=chance), engine_of()
        batch = book.logged(book.toss(np.random.default_rng(4)))
        engine.ingest(replace(batch, label=np.full(len(batch), -1, np.int8)))
        outcomes = Batch.of(
            np.full(len(batch), np.nan),
            digest=batch.digest,
            label=batch.label,
            time=batch.time + DAY,
        )
        before = cohorts_of(engine).cohorts[0].figures
        for label in (0, 1):
            engine.ingest(outcomes[batch.label == label])
            after = cohorts_of(engine).cohorts[0].figures
            for name in ("bad_rate", "recall", "error_rate", "auc", "ks"):
                assert before[name].lower <= after[name].lower + 1e-3
                assert before[name].upper >= after[name].upper - 1e-3
            before = after
        assert after["bad_rate"].upper - after["bad_rate"].lower < 0.1


@pytest.mark.parametrize("seed", range(12))
def test_with_no_coin_the_limits_are_those_of_every_way_to_fill_in_the_labels(seed):
    rng = np.random.default_rng(seed)
    score = rng.choice([0.1, 0.2001, 0.2002, 0.2003, 0.35, 0.6, 0.6001, 0.6002, 0.9], 9)
    book = Book(score, rng.integers(0, 2, 9).astype(np.int8), 0.0)
    engine = engine_of()
    engine.ingest(book.logged(np.zeros(9, bool), time=np.full(9, float(START))))
    (cohort,) = cohorts_of(engine).cohorts
    unknown, truths = np.flatnonzero(~book.accepted), []
    for bits in range(1 << len(unknown)):
        book.label[unknown] = bits >> np.arange(len(unknown)) & 1
        assert not any(book.misses(cohort).values())
        truths.append(book.truth())
    for name in ("bad_rate", "error_rate", "recall", "false_positive_rate"):
        values, figure = [truth[name] for truth in truths], cohort.figures[name]
        assert (figure.lower, figure.upper) == pytest.approx((np.nanmin(values), np.nanmax(values)))
        assert figure.floor == pytest.approx((figure.upper - figure.lower) / 2)
