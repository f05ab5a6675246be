"""A scrape while nothing changes: python benchmarks/idle_scrape.py

The daemon holds five years of months with 100 segments, amounts and a challenger.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from daemon_setup import FILE_SOURCE, wait_for
from workload import applicants

from cfstream.daemon.service import Daemon
from cfstream.monitor.engine import ReportDetail
from tests.support.running.daemon import write_config

MONITOR = """threshold = 0.5
epsilon = 0.1
segment_by = "group"
gain = 0.1
loss = 0.6
challenger_threshold = 0.5"""


def write_events(path, count):
    rng = np.random.default_rng(0)
    scores, labels = applicants(rng, count)
    explored = (scores < 0.5) & (rng.random(count) < 0.1)
    columns = {
        "score": scores,
        "explored": explored,
        "label": np.where(explored | (scores >= 0.5), labels, np.nan),
        "time": np.linspace(1.58e9, 1.58e9 + 5 * 365 * 86_400, count).round(),
        "group": rng.integers(100, size=count),
        "amount": rng.lognormal(5, 1, count).round(2),
        "challenger": (scores + rng.normal(0, 0.1, count)).clip(0, 1),
    }
    pd.DataFrame(columns).to_json(path, orient="records", lines=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=300_000)
    cases = parser.parse_args().cases
    with tempfile.TemporaryDirectory() as name:
        write_events(Path(name) / "events.jsonl", cases)
        with Daemon(write_config(Path(name), MONITOR, FILE_SOURCE, state=False)) as daemon:
            wait_for(
                lambda: daemon.snapshot(ReportDetail.METRICS).events.read == cases, deadline=300
            )
            costs = []
            for _ in range(9):
                time.sleep(1)
                start = time.thread_time()
                lines = daemon._views.metrics().count(b"\n")
                costs.append(1000 * (time.thread_time() - start))
    print(f"{lines:,} lines: the median scrape takes {statistics.median(costs):.0f} ms of CPU")


if __name__ == "__main__":
    main()
