"""What a lender who does not explore is shown: exact figures, and assumed ones beside them."""

import io

import msgspec
import numpy as np
import pytest
from rich.console import Console

from cfstream.monitor.cohorts.records import CohortReport
from cfstream.publish.cohorts.csv_rows import render_csv
from cfstream.publish.cohorts.terminal import print_cohorts
from tests.support.cases import engine_of
from tests.support.cohorts import Book, cohorts_of, lender, missed


def monitor_of(book, seed=0, **settings):
    engine = engine_of(accept=book.accept, gain=0.2, loss=0.5, **settings)
    engine.ingest(book.logged(book.toss(np.random.default_rng(seed))))
    return cohorts_of(engine, latest=1)


@pytest.mark.parametrize("accept", ["above", "below"])
def test_the_ranking_of_the_accepted_is_exact(accept):
    book = lender(1500, 0.0, digits=2, accept=accept)
    truth = Book(book.score[book.accepted], book.label[book.accepted], 0.0).truth()
    figures = monitor_of(book).cohorts[0].figures
    for name in ("auc", "gini", "ks"):
        found = figures[f"{name}_accepted"]
        assert (found.lower, found.upper) == pytest.approx((truth[name],) * 2)


@pytest.mark.parametrize("accept", ["above", "below"])
def test_assumed_figures_follow_the_odds_and_leave_the_certified_alone(accept):
    amount = np.random.default_rng(1).integers(1, 900, 1500).astype(float)
    book = lender(1500, 0.0, accept=accept, columns={"amount": amount})
    monitor = monitor_of(book, censored_odds=[1, 4], bands=[0.3, 0.4, 0.6, 0.7])
    cohort, plain = monitor.cohorts[0], monitor_of(book, bands=[0.3, 0.4, 0.6, 0.7]).cohorts[0]
    assert msgspec.structs.replace(cohort, assumed=None) == plain

    bad, away = book.label == (accept == "below"), np.abs(book.score - 0.5)
    near = bad[book.accepted & (away < 0.1)].mean()
    shares = np.array([near, 4 * near / (1 + 3 * near)])
    added = amount[~book.accepted & (away < 0.2)].sum()
    looser = next(
        r for r in cohort.assumed.cutoffs if r.threshold == (0.7 if accept == "below" else 0.3)
    )
    for figure, expected in (
        (cohort.assumed.figures["bad_rate_declined"], shares),
        (cohort.assumed.figures["bad_amount_declined"], shares * amount[~book.accepted].sum()),
        (looser.profit_change, added * (0.2 - 0.7 * shares[::-1])),
    ):
        assert [figure.lower, figure.upper] == pytest.approx(expected)

    report, console = CohortReport(as_of=None, monitors=(monitor,)), Console(file=io.StringIO())
    print_cohorts(report, console)
    assert "The assumed column has no guarantee" in console.file.getvalue()
    assert ",assumed_cutoff_profit_change," in render_csv(report)


@pytest.mark.slow
def test_a_true_assumption_about_an_explored_band_covers():
    book = lender(1500, lambda score: 0.3 * (score >= 0.3))
    near, beyond = (book.score >= 0.3) & (book.score < 0.5), book.score < 0.3
    odds = [(book.label[each] == 0).sum() / book.label[each].sum() for each in (beyond, near)]
    settings = {"censored_odds": [float(odds[0] / odds[1])] * 2, "bands": [0.3]}
    runs = [monitor_of(book, seed, **settings).cohorts[0].assumed for seed in range(25)]
    for name in ("bad_rate", "good_turned_away", "error_rate"):
        assert sum(missed(run.figures[name], book.truth()[name]) for run in runs) <= 2
