"""How wide the gaps between groups are, and how often they miss: python benchmarks/gap_tightness.py

The limit is that of cohort_tightness.py. The gap in recall is minus that in good cases turned away.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from benchmarks.cohort_tightness import LIMIT_RUNS, tiers
from tests.support.cohorts import Book, lender, missed
from tests.support.groups import grouped, logged_days, segment_of, true_gaps

NAMES = ("good_turned_away", "bad_rate")


def books(options):
    """Each with the cases of the group that is compared with all others."""
    if options.file is None:
        rng = np.random.default_rng(0)
        for name, book, share in (
            ("lender, a half of 5,000", lender(5000), 0.5),
            ("lender, a tenth of 5,000", lender(5000), 0.1),
            ("lender, 10% label 1", lender(5000, base=-2.6), 0.3),
        ):
            yield name, book, rng.random(5000) < 2 * share * (1 - book.score)
        return
    table = np.genfromtxt(options.file, delimiter=",", names=True, dtype=None, encoding="utf-8")
    months = table["time"].astype("U7")
    names, sizes = np.unique(months, return_counts=True)
    for name in sorted(names[np.argsort(-sizes)[:4]]):
        rows = table[months == name]
        book = Book(rows["score"], rows["label"].astype(np.int8), 0.2, options.threshold)
        yield name, book, rows[options.field] == options.value


def limits(book, own, rng):
    estimates = []
    for among in (own, ~own):
        declined, known = among & ~book.accepted, book.label[among & book.accepted].sum()
        y, p = book.label[declined], book.propensity[declined]
        weights = (rng.random((LIMIT_RUNS, len(p))) < p) / p
        plain = weights @ y
        ones = np.stack([plain, plain * len(p) / np.maximum(weights.sum(axis=1), 1)])
        estimates.append(np.stack([ones / (ones + known), 1 - (ones + known) / among.sum()]))
    truth = true_gaps(book, own, ~own)
    errors = estimates[0] - estimates[1] - np.array([truth[n] for n in NAMES])[:, None, None]
    return np.quantile(np.abs(errors), 0.95, axis=2).min(axis=1)


def measured(book, own, runs, rng, *, reactive):
    """Median half-widths and miss rates. With `reactive` the method is that of `overall`."""
    days = logged_days(grouped(book, np.where(own, "own", None)), runs, rng, reactive=reactive)
    truth = true_gaps(book, own, ~own)
    for name in NAMES:
        gaps = [segment_of(day, "own").gaps[name] for day in days]
        width = np.median([(gap.upper - gap.lower) / 2 for gap in gaps])
        yield width, np.mean([missed(gap, truth[name]) for gap in gaps])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--file", type=Path, help="a CSV file with time, score and every label")
    parser.add_argument("--threshold", type=float, default=0.1, help="for the file")
    parser.add_argument("--field", default="marital", help="for the file")
    parser.add_argument("--value", default="single", help="for the file")
    options, rng = parser.parse_args(), np.random.default_rng(1)
    print("| Cases | Chances | Recall | Bad rate | Recall in `overall` | Bad rate in `overall` |")
    print("|---|---|---|---|---|---|")
    for name, book, own in books(options):
        for chances, chance in (("one", 0.2), ("three", tiers(book))):
            book.chance = chance
            limit = np.tile(limits(book, own, rng), 2)
            found = [
                f for r in (False, True) for f in measured(book, own, options.runs, rng, reactive=r)
            ]
            cells = [f"{w / best:.2f} ({m:.0%})" for (w, m), best in zip(found, limit, strict=True)]
            print(f"| {name} | {chances} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
