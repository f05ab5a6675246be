"""The memory of `cfstream cohorts` on files: python benchmarks/open_cases.py"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv
from workload import applicants, measure

START, YEAR, BLOCK = 1_700_000_000, 365 * 86_400, 100_000


def write(folder, cases, amounts):
    """Every decision comes before any outcome, so all cases are open at once."""
    rng, paths = np.random.default_rng(0), [folder / "decisions.csv", folder / "outcomes.csv"]
    with paths[0].open("wb") as decisions, paths[1].open("wb") as outcomes:
        for first in range(0, cases, BLOCK):
            ids = np.arange(first, min(first + BLOCK, cases))
            scores, labels = applicants(rng, len(ids))
            explored = (scores < 0.5) & (rng.random(len(ids)) < 0.1)
            columns = {"id": ids, "score": scores, "time": START + ids * YEAR // cases}
            columns |= {"explored": explored, "propensity": np.where(scores < 0.5, 0.1, 1)}
            columns |= {"amount": rng.lognormal(5, 1, len(ids)).round(2)} if amounts else {}
            lent, header = explored | (scores >= 0.5), csv.WriteOptions(include_header=not first)
            csv.write_csv(pa.table(columns), decisions, header)
            csv.write_csv(pa.table({"id": ids[lent], "label": labels[lent] * 1}), outcomes, header)
    return paths


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=20_000_000)
    parser.add_argument("--amounts", action="store_true")
    options, usages = parser.parse_args(), []
    for cases in (options.cases // 10, options.cases):
        with tempfile.TemporaryDirectory() as name:
            paths = write(Path(name), cases, options.amounts)
            policy = "--threshold", "0.5", "--epsilon", "0.1"
            usages.append(
                usage := measure(sys.executable, "-m", "cfstream", "cohorts", *paths, *policy)
            )
        print(f"{cases:,} cases: {usage.cpu_seconds:.1f} s, {usage.megabytes:.0f} MB", flush=True)
    few, many = usages
    each = (many.megabytes - few.megabytes) * 1.024e6 / (0.9 * options.cases)
    print(f"{many.cpu_seconds / few.cpu_seconds:.1f} times the CPU, {each:.0f} bytes a case")


if __name__ == "__main__":
    main()
