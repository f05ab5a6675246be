"""How wide the cohort intervals are, and how often they miss: python benchmarks/cohort_tightness.py

The limit is the 95th percentile of the absolute error of the better of the Horvitz–Thompson and
Hájek estimates: an interval could be that narrow if it knew its estimate's distribution.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from scipy.stats import rankdata

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from tests.support.cases import engine_of
from tests.support.cohorts import Book, cohorts_of, lender, missed

LIMIT_RUNS = 4000


def tiers(book):
    """Three chances, which fall with the distance from the threshold."""
    thirds = np.quantile(book.score[~book.accepted], [1 / 3, 2 / 3])
    return np.array([0.1, 0.2, 0.4])[np.searchsorted(thirds, book.score)]


def books(options):
    if options.file is None:
        yield "lender, 5,000 cases", lender(5000)
        yield "lender, 50,000 cases", lender(50_000)
        yield "lender, 10% label 1", lender(5000, base=-2.6)
        return
    table = np.genfromtxt(options.file, delimiter=",", names=True, dtype=None, encoding="utf-8")
    months = table["time"].astype("U7")
    names, sizes = np.unique(months, return_counts=True)
    for name in sorted(names[np.argsort(-sizes)[:4]]):
        rows = table[months == name]
        yield name, Book(rows["score"], rows["label"].astype(np.int8), 0.2, options.threshold)


def limits(book, rng):
    """For the count of label 1 as a share of all cases, and for AUC."""
    size, declined = len(book.score), ~book.accepted
    rank = (rankdata(book.score) - (size + 1) / 2) / size
    y, p, u = book.label[declined], book.propensity[declined], rank[declined]
    known = book.label[~declined].sum(), (book.label * rank)[~declined].sum()
    true = book.label.mean(), book.truth()["auc"]
    errors = []
    for _ in range(LIMIT_RUNS):
        weight = (rng.random(len(p)) < p) / p
        for scaled in (weight, weight * len(p) / weight.sum()):
            ones, ranks = known[0] + scaled @ y, known[1] + scaled @ (y * u)
            errors.append(
                (ones / size - true[0], 0.5 + ranks / (ones * (1 - ones / size)) - true[1])
            )
    return np.quantile(np.abs(errors).reshape(LIMIT_RUNS, 2, 2), 0.95, axis=0).min(axis=0)


def measured(book, runs, rng, *, reactive):
    """Median half-widths and miss rates. With `reactive` the method is that of `overall`."""
    engine = engine_of(threshold=book.threshold, cohort="day", reactive=reactive)
    for day in range(runs):
        engine.ingest(book.logged(book.toss(rng), day, digest=np.zeros(len(book.score), "u8")))
    cohorts, truth = cohorts_of(engine, latest=runs).cohorts, book.truth()
    for name in ("bad_rate", "auc"):
        figures = [cohort.figures[name] for cohort in cohorts]
        width = np.median([(figure.upper - figure.lower) / 2 for figure in figures])
        yield width, np.mean([missed(figure, truth[name]) for figure in figures])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--file", type=Path, help="a CSV file with time, score and every label")
    parser.add_argument("--threshold", type=float, default=0.1, help="for the file")
    options, rng = parser.parse_args(), np.random.default_rng(1)
    print("| Cases | Chances | Count | AUC | Count in `overall` | AUC in `overall` |")
    print("|---|---|---|---|---|---|")
    for name, book in books(options):
        for chances, chance in (("one", 0.2), ("three", tiers(book))):
            book.chance = chance
            limit = np.tile(limits(book, rng), 2)
            found = [
                f for r in (False, True) for f in measured(book, options.runs, rng, reactive=r)
            ]
            cells = [f"{w / best:.2f} ({m:.0%})" for (w, m), best in zip(found, limit, strict=True)]
            print(f"| {name} | {chances} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
