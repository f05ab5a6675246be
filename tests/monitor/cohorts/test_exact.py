"""Every way that a small cohort's coins can fall is a day of its own, so miss rates are exact."""

from collections import Counter
from itertools import product

import numpy as np
import pytest

from tests.support.cases import engine_of
from tests.support.cohorts import Book, cohorts_of, lender

DELTA = 0.9
"""So large that six coins can reject something."""

# Two scores are tied, and two on each side share a cell that hides their order.
SCORES = np.array([0.1, 0.1, 0.2001, 0.2002, 0.3, 0.4, 0.45, 0.6001, 0.6002, 0.9])
LABELS = np.array([0, 1, 1, 0, 0, 1, 0, 1, 0, 1], np.int8)


def miss_rates(book, **settings):
    sampled = np.flatnonzero((book.propensity > 0) & (book.propensity < 1))
    engine, chances = engine_of(cohort="day", accept=book.accept, **settings), []
    for day, up in enumerate(product([False, True], repeat=len(sampled))):
        coins = np.zeros(len(book.score), bool)
        coins[sampled] = up
        engine.ingest(book.logged(coins, day))
        chances.append(np.where(coins, book.propensity, 1 - book.propensity)[sampled].prod())
    rates, cohorts = Counter(), cohorts_of(engine, latest=len(chances)).cohorts
    for chance, cohort in zip(chances, cohorts, strict=True):
        rates.update({name: chance * missed for name, missed in book.misses(cohort).items()})
    return rates


@pytest.mark.slow
@pytest.mark.parametrize(
    "book",
    [
        Book(SCORES, LABELS, np.where(SCORES == 0.45, 0.0, 0.5)),
        Book(1 - SCORES, LABELS, np.r_[0.3, 0.35, 0.4, 0.6, 0.65, np.zeros(5)], accept="below"),
    ],
    ids=["one chance", "several chances"],
)
def test_no_figure_misses_more_often_than_delta(book):
    rates = miss_rates(book, delta=DELTA, bands=[0.25, 0.75])
    assert rates["bad_rate"] > 0
    assert max(rates.values()) <= DELTA


def test_the_auc_is_the_same_whether_its_slabs_are_bet_on_together_or_apart(monkeypatch):
    book, engine = lender(300, lambda score: 0.1 + score), engine_of()
    engine.ingest(book.logged(book.toss(np.random.default_rng(0))))
    together = cohorts_of(engine).cohorts[0].figures["auc"]
    monkeypatch.setattr("cfstream.bounds.cohort.auc._GROUPS_AT_ONCE", 1)
    assert cohorts_of(engine).cohorts[0].figures["auc"] == together
