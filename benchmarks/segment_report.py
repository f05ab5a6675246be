"""The cohort report of five years with 100 segments: python benchmarks/segment_report.py

Each time is CPU, and is also given as a multiple of the report without segments.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from cfstream.events.batch import Categories
from tests.support.cases import engine_of
from tests.support.cohorts import cohorts_of, lender

CASES, SEGMENTS = 20_000, 100


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--months", type=int, default=60)
    parser.add_argument("--skip-all", action="store_true", help="leave out the slowest row")
    options, rng, book = parser.parse_args(), np.random.default_rng(0), lender(CASES)
    engine = engine_of(segment_by="group", gain=0.1, loss=0.6, challenger_threshold=0.5)
    for month in range(options.months):
        columns = {
            "attributes": {"group": Categories.of(map(str, rng.integers(SEGMENTS, size=CASES)))},
            "amount": rng.lognormal(5, 1, CASES).round(2),
            "challenger": (book.score + rng.normal(0, 0.1, CASES)).clip(0, 1),
        }
        engine.ingest(book.logged(book.toss(rng), round(30.44 * month), **columns))
    asked = {
        "no segments": False,
        "the latest month's": frozenset(
            [cohorts_of(engine, latest=1, segments=False).cohorts[0].name]
        ),
        "those of overall": frozenset(["overall"]),
    } | ({} if options.skip_all else {"all": True})
    print("| Segments | Seconds | Multiple |\n|---|---|---|")
    times = []
    for name, segments in asked.items():
        start = time.process_time()
        cohorts_of(engine, segments=segments)
        times.append(time.process_time() - start)
        print(f"| {name} | {times[-1]:.1f} | {times[-1] / times[0]:.1f} |", flush=True)


if __name__ == "__main__":
    main()
