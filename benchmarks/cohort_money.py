"""The intervals in money, beside two common ones: python benchmarks/cohort_money.py

The limit is as in cohort_tightness.py, and for the cut-off curve it is that of the greatest error
over all cut-offs. The rivals are a weighted bootstrap and, after `pip install vw-estimators`, that
library's Cressie–Read interval. With --file it also gives every new figure's misses in all months.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

import numpy as np
from estimators.bandits import cressieread

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from tests.support.cases import engine_of
from tests.support.cohort_money import (
    PRICES,
    accepts,
    earnings,
    money_figures,
    money_misses,
    payments,
    with_money,
)
from tests.support.cohorts import Book, cohorts_of, lender

LIMIT_RUNS = 20_000
RESAMPLES = 400
CURVE = "cut-offs' profit_change"


def months(path, threshold):
    table = np.genfromtxt(path, delimiter=",", names=True, dtype=None, encoding="utf-8")
    names = table["time"].astype("U7")
    for name in np.unique(names):
        rows = table[names == name]
        columns = {key: rows[key].astype(float) for key in ("amount", "challenger")}
        yield (
            name,
            Book(rows["score"], rows["label"].astype(np.int8), 0.2, threshold, columns=columns),
        )


def simulated(book, runs, rng, **settings):
    """Each run's coins and its cohort."""
    engine = engine_of(
        threshold=book.threshold, accept=book.accept, cohort="day", **PRICES, **settings
    )
    coins = [book.toss(rng) for _ in range(runs)]
    for day, each in enumerate(coins):
        engine.ingest(book.logged(each, day, digest=np.zeros(len(each), "u8")))
    return coins, cohorts_of(engine, latest=runs).cohorts


def limit(book, values, rng):
    """`values` has a row for each total, and a column for each declined case."""
    chance, errors = book.propensity[~book.accepted], []
    sizes = book.columns["amount"][~book.accepted]
    among = (values != 0) if len(values) > 1 else np.ones_like(values, bool)
    for _ in range(LIMIT_RUNS):
        weight = (rng.random(len(chance)) < chance) / chance
        plain = values @ weight
        ratio = plain * (among @ sizes) / np.maximum(among @ (sizes * weight), 1e-9)
        errors.append([np.abs(each - values.sum(axis=1)).max() for each in (plain, ratio)])
    return np.quantile(errors, 0.95, axis=0).min()


def bootstrap_misses(book, values, coins, rng):
    """A percentile interval for each row, from Poisson weights on the explored cases."""
    explored = coins[~book.accepted]
    terms = values[:, explored] / book.propensity[~book.accepted][explored]
    low, high = np.quantile(
        terms @ rng.poisson(1, (explored.sum(), RESAMPLES)), [0.025, 0.975], axis=1
    )
    return ((values.sum(axis=1) < low) | (values.sum(axis=1) > high)).any()


def vw_misses(book, values, coins):
    chance, explored = book.propensity[~book.accepted], coins[~book.accepted]
    for row in values:
        bounds = {"rmin": min(row.min(), 0), "rmax": max(row.max(), 1e-9)}
        interval = cressieread.Interval(wmax=1 / chance.min(), **bounds)
        for p, up, value in zip(chance.tolist(), explored.tolist(), row.tolist(), strict=True):
            interval.add_example(p if up else 1 - p, value * up, float(up))
        low, high = interval.get(0.05)
        if not low - 1e-9 <= row.mean() <= high + 1e-9:
            return True
    return False


def compared(name, book, runs, rng):
    declined, (bad, earned) = ~book.accepted, earnings(book, PRICES)
    edges = np.unique(
        [float(f"{x:.2g}") for x in np.quantile(book.score[declined], np.arange(1, 13) / 13)]
    )
    coins, cohorts = simulated(book, runs, rng, bands=edges.tolist())
    curve = np.array([earned * accepts(book, book.score, edge) for edge in edges])[:, declined]
    amounts = (book.columns["amount"] * bad)[None, declined]
    for title, figure, values in (
        ("bad amount declined", "bad_amount_declined", amounts),
        ("cut-off curve", CURVE, curve),
    ):
        found = [money_figures(book, cohort, PRICES)[figure] for cohort in cohorts]
        width = np.median([max(f.upper - f.lower for f, _ in pairs) / 2 for pairs in found])
        misses = (
            np.mean([money_misses(book, cohort, PRICES)[figure] for cohort in cohorts]),
            np.mean([bootstrap_misses(book, values, each, rng) for each in coins]),
            np.mean([vw_misses(book, values, each) for each in coins]),
        )
        cells = [
            name,
            title,
            f"{width / limit(book, values, rng):.2f}",
            *(f"{m:.0%}" for m in misses),
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


def coverage(books, runs, rng):
    missed = Counter()
    for book in books:
        for cohort in simulated(book, runs, rng, challenger_threshold="same-rate")[1]:
            missed.update({name: int(m) for name, m in money_misses(book, cohort, PRICES).items()})
    print("\n| Figure | Missed |\n|---|---|")
    for name, count in missed.items():
        print(f"| {name} | {count / runs / len(books):.1%} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--file", type=Path, help="time, score, challenger, amount and every label")
    parser.add_argument("--threshold", type=float, default=0.1, help="for the file")
    options, rng = parser.parse_args(), np.random.default_rng(1)
    books = {"lender": with_money(lender(5000)), "payments": payments(40_000)}
    dated = dict(months(options.file, options.threshold)) if options.file else {}
    books |= {name: dated[name] for name in sorted(dated, key=lambda n: -len(dated[n].score))[:3]}
    if dated:
        every = dated.values()
        joined = (np.concatenate([getattr(b, key) for b in every]) for key in ("score", "label"))
        columns = {"amount": np.concatenate([book.columns["amount"] for book in every])}
        books["all months as one"] = Book(*joined, 0.2, options.threshold, columns=columns)
    print("| Cases | Figure | Half-width over the limit | Missed | Bootstrap | `vw-estimators` |")
    print("|---|---|---|---|---|---|")
    for name, book in books.items():
        compared(name, book, options.runs, rng)
    if dated:
        coverage(list(dated.values()), options.runs // 8, rng)


if __name__ == "__main__":
    main()
