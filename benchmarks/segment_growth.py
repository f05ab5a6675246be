"""CPU at ten times the segments, each with as many cases: python benchmarks/segment_growth.py

With --against, it compares the snapshot with another version's instead. The two take turns.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from workload import applicants

from cfstream import Monitor

HERE = Path(__file__).resolve().parent


def cases(rng, count, segments):
    scores, labels = applicants(rng, count * segments)
    return pd.DataFrame(
        {"score": scores, "label": labels, "branch": rng.integers(segments, size=len(scores))}
    )


def seconds(work, *arguments):
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def monitor_and_events(segments, each):
    rng = np.random.default_rng(0)
    baseline, events = cases(rng, 100, segments), cases(rng, each, segments)
    events["explored"] = (events.score < 0.5) & (rng.random(len(events)) < 0.1)
    events["label"] = events.label.where(events.explored | (events.score >= 0.5))
    with tempfile.TemporaryDirectory() as folder:
        baseline.to_csv(path := f"{folder}/baseline.csv", index=False)
        return Monitor(threshold=0.5, epsilon=0.1, segment_by="branch", baseline=path), events


def costs(segments, each):
    monitor, events = monitor_and_events(segments, each)
    found = {
        "ingest": seconds(monitor.update_many, events),
        "report": seconds(monitor.report),
        "snapshot, with the checks": seconds(monitor.snapshot),
    }
    return found | {"all three": sum(found.values())}


def snapshot_seconds(segments, each):
    for count in (2, segments):  # The first loads what is imported late.
        monitor, events = monitor_and_events(count, each)
        monitor.update_many(events)
        cost = seconds(monitor.snapshot)
    return cost


def compare(source, segments, each):
    code = f"import segment_growth as it; print(it.snapshot_seconds({segments}, {each}))"

    def cost(package):
        environment = os.environ | {"PYTHONPATH": str(package.resolve())}
        return float(
            subprocess.check_output([sys.executable, "-c", code], cwd=HERE, env=environment)
        )

    own, other = np.min([(cost(HERE.parent), cost(source)) for _ in range(2)], axis=0)
    print(f"{segments:,} segments: {own:.2f} s against {other:.2f} s, or {own / other:.2f} of it")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--segments", type=int, default=100, help="the smaller number")
    parser.add_argument("--each", type=int, default=5000, help="the cases of a segment")
    parser.add_argument("--against", type=Path, help="the folder of another version's package")
    options = parser.parse_args()
    if options.against:
        compare(options.against, 10 * options.segments, options.each)
        return
    costs(2, options.each)  # Loads what is imported late.
    segments, each = options.segments, options.each
    sizes = (segments, each), (10 * segments, each // 10), (10 * segments, each)
    rounds = [[costs(*size) for size in sizes] for _ in range(3)]
    print(
        "| Work | Seconds | Ten times the segments | And ten times the cases |\n|---|---|---|---|"
    )
    for name in rounds[0][0]:
        few, *many = np.min([[found[name] for found in one] for one in rounds], axis=0)
        cells = " | ".join(f"{cost:.2f} ({cost / few:.1f}×)" for cost in many)
        print(f"| {name} | {few:.2f} | {cells} |")


if __name__ == "__main__":
    main()
