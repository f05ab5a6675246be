"""A band that people review, its bypass, and verdicts as labels."""

import numpy as np
import pytest

from tests.support.cases import batch_of, engine_of, feed
from tests.support.cohorts import cohorts_of, lender


def reviewed(book, band, bypass, rng):
    """Reviewers decline most of the band's bad cases, and a few of its good ones."""
    inside = (book.score >= band[0]) & (book.score < band[1])
    chance = np.where(inside, bypass, book.propensity)
    coins = (rng.random(len(inside)) < chance) & (chance < 1)
    approved = rng.random(len(inside)) < np.where(book.label == 1, 0.8, 0.2)
    taken = coins | np.where(inside, approved, book.accepted)
    label = np.where(taken, book.label, -1).astype(np.int8)
    return book.logged(coins, label=label, accepted=taken.astype(np.int8), propensity=chance)


def cohort_of(batch, **settings):
    engine = engine_of(**settings)
    engine.ingest(batch)
    return cohorts_of(engine, latest=1).cohorts[0]


@pytest.mark.slow
@pytest.mark.parametrize("band", [(0.4, 0.7), (0.3, 0.5)])
def test_a_bypass_is_exploration_and_its_figures_cover(band):
    book, rng = lender(1200, 0.3), np.random.default_rng(0)
    runs = [
        cohort_of(reviewed(book, band, 0.3, rng), review_band=band, bands=[0.5]) for _ in range(30)
    ]
    misses = [book.misses(cohort) for cohort in runs]
    assert all(cohort.valid and not cohort.figures["bad_rate"].floor for cohort in runs)
    assert max(sum(each[name] for each in misses) for name in misses[0]) <= 4


def test_a_declared_bypass_narrows_what_reviewers_hide():
    batch = reviewed(lender(6000, 0.3), (0.5, 0.7), 0.3, np.random.default_rng(0))
    plain, declared = (cohort_of(batch, review_band=band) for band in (None, (0.5, 0.7)))
    wide, narrow = (each.figures["bad_rate_accepted"] for each in (plain, declared))
    assert narrow.floor == 0 < wide.floor
    assert narrow.upper - narrow.lower < (wide.upper - wide.lower) / 3
    assert declared.cases.overrides == 0


def test_a_reviewers_approval_is_never_taken_for_the_coin():
    approved = {"id": 1, "score": 0.45, "time": 0, "accepted": 1, "label": 1}
    assert cohort_of(batch_of(approved), epsilon=0.5, review_band=(0.4, 0.5)).cases.explored == 0


@pytest.mark.parametrize(
    ("verdicts", "bad_rate", "labelled"),
    [("none", (0, 2 / 3), 1), ("sent", (0, 1 / 3), 2), ("declines", (1 / 3, 1 / 3), 3)],
)
def test_a_verdict_stands_only_if_declared_and_silence_never_does(verdicts, bad_rate, labelled):
    said = {}, {"accepted": 0}, {"accepted": 0, "label": 1}
    batch = batch_of(*({"id": n, "score": 0.6, "time": 0} | each for n, each in enumerate(said)))
    engine = engine_of(missing_label=1, maturity="1d", verdict_labels=verdicts)
    engine.ingest(batch)
    cohort = cohorts_of(engine).cohorts[0]
    figure = cohort.figures["bad_rate"]
    assert (figure.lower, figure.upper) == pytest.approx(bad_rate)
    assert figure.floor == pytest.approx((figure.upper - figure.lower) / 2)
    assert cohort.cases.declined_by_person == 2
    assert engine.snapshot().monitors[0].outcomes.labelled == labelled


@pytest.mark.parametrize("retrained", [False, True])
@pytest.mark.parametrize("stated", [True, False])
def test_people_block_a_target_where_lost_outcomes_stall_it(stated, retrained):
    book, rng = lender(4000, 0.5), np.random.default_rng(0)
    coins, hidden = book.toss(rng), (book.score >= 0.5) & (book.score < 0.7)
    label = np.where((book.accepted | coins) & ~hidden, book.label, -1).astype(np.int8)
    label[np.flatnonzero(book.score > 0.9)[:3]] = -1
    accepted = np.where(hidden & stated, 0, -1).astype(np.int8)
    engine = engine_of(epsilon=0.5, target_eta=0.05, retrained=retrained)
    report = feed(engine, book.logged(coins, label=label, accepted=accepted))
    (alert,) = report.alerts
    assert alert.name == ("TargetBlocked" if stated else "OutcomesMissing")
    assert (f"people declined {hidden.sum():,}" in alert.message) == stated
