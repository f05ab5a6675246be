"""Cohorts from Parquet and from frames, beside DuckDB and pandas: `python benchmarks/tables.py`.

The peers join outcomes to decisions and count by month and band of score, on one thread. Each
program runs in a process of its own, start-up included. Times are CPU time, the best of the passes.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from cfstream import Monitor
from cfstream.stream.files import read_events
from cfstream.stream.formats import InputFormat

DUCKDB = """
import duckdb
duckdb.sql("set threads = 1; set TimeZone = 'UTC'; set enable_progress_bar = false")
rows = duckdb.sql('''
    select date_trunc('month', d.time::timestamp), floor(score * 20), explored,
        count(*), count(label), sum(label)
    from 'decisions.parquet' d left join 'outcomes.parquet' o using (id) group by all
''').fetchall()
print(sum(row[3] for row in rows))
"""
PANDAS = """
import pandas as pd, pyarrow
pyarrow.set_cpu_count(1)
outcomes = pd.read_parquet("outcomes.parquet", columns=["id", "label"])
both = pd.read_parquet("decisions.parquet").merge(outcomes, on="id", how="left")
month = pd.to_datetime(both.time, utc=True).dt.tz_localize(None).dt.to_period("M")
groups = both.groupby([month, (both.score * 20).astype(int), "explored"])
print(groups.label.agg(["size", "count", "sum"])["size"].sum())
"""
FILES = ("decisions.parquet", "outcomes.parquet")
COHORTS = ("-m", "cfstream", "cohorts", *FILES, "--threshold", "0.5", "--epsilon", "0.2", "--json")


def write_files(folder: Path, count: int, text_times: bool) -> None:
    """A year of decisions, of which 60% have an outcome."""
    random = np.random.default_rng(0)
    numbers = pc.utf8_lpad(pa.array(random.permutation(count)).cast(pa.string()), 9, "0")
    ids = pc.binary_join_element_wise("case-", numbers, "")
    scores = random.random(count).round(6)
    explored = (scores < 0.5) & (random.random(count) < 0.2)
    seconds = 1_735_689_600 + np.sort(random.integers(0, 365 * 86400, count))

    def times(seconds: np.ndarray) -> pa.Array:
        if text_times:
            return pa.array(np.datetime_as_string(seconds.astype("M8[s]"), timezone="UTC"))
        return pa.array(seconds * 10**6, pa.timestamp("us", "UTC"))

    decisions = {"id": ids, "time": times(seconds), "score": scores, "explored": explored}
    pq.write_table(pa.table(decisions), folder / FILES[0])
    seen = np.flatnonzero((scores >= 0.5) | explored)
    later = seconds[seen] + random.integers(0, 30 * 86400, len(seen))
    seen, later = seen[np.argsort(later)], np.sort(later)
    labels = (random.random(len(seen)) < scores[seen]).astype(np.int8)
    outcomes = {"id": ids.take(seen), "time": times(later), "label": labels}
    pq.write_table(pa.table(outcomes), folder / FILES[1])


def program(folder: Path, count: int, *arguments: str) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    output = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        check=True,
        stdout=subprocess.PIPE,
    ).stdout
    found = json.loads(output)
    cases = found if isinstance(found, int) else found["monitors"][0]["overall"]["cases"]["all"]
    if cases != count:
        raise SystemExit(f"{cases:,} of {count:,} cases were counted")
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def decoding(folder: Path) -> float:
    start = time.process_time()
    for name in FILES:
        sum(map(len, read_events(folder / name, InputFormat())))
    return time.process_time() - start


def updating(folder: Path, load: Callable[[Path], object]) -> float:
    monitor, sources = Monitor(threshold=0.5, epsilon=0.2), [load(folder / name) for name in FILES]
    start = time.process_time()
    for source in sources:
        if problems := monitor.update_many(source):
            raise SystemExit(problems[0])
    return time.process_time() - start


def compare(works: dict[str, Callable[[], float]], passes: int) -> None:
    """They take turns, so that a busy spell does not fall on one alone."""
    best = np.min([[work() for work in works.values()] for _ in range(passes)], axis=0)
    for name, seconds in zip(works, best, strict=True):
        print(f"{name:32}{seconds:6.2f} s {seconds / best[0]:6.2f} times the first")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--decisions", type=int, default=5_000_000)
    parser.add_argument("--passes", type=int, default=3)
    parser.add_argument("--text-times", action="store_true", help="RFC 3339, not timestamps")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, count = Path(name), options.decisions
        write_files(folder, count, options.text_times)
        programs = {
            "DuckDB": lambda: program(folder, count, "-c", DUCKDB),
            "pandas": lambda: program(folder, count, "-c", PANDAS),
            "cfstream cohorts": lambda: program(folder, count, *COHORTS),
            "  reading and decoding alone": lambda: decoding(folder),
        }
        compare(programs, options.passes)
        updates = {
            "update_many, Parquet": lambda: updating(folder, Path),
            "update_many, pandas": lambda: updating(folder, pd.read_parquet),
            "update_many, polars": lambda: updating(folder, pl.read_parquet),
            "update_many, Arrow": lambda: updating(folder, pq.read_table),
        }
        compare(updates, options.passes)


if __name__ == "__main__":
    main()
