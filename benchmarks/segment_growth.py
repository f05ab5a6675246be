"""CPU at ten times the segments, each with as many cases: python benchmarks/segment_growth.py"""

import argparse
import time

import numpy as np
import pandas as pd
from workload import applicants

from cfstream import Monitor


def cases(rng, count, segments):
    scores, labels = applicants(rng, count * segments)
    return pd.DataFrame(
        {"score": scores, "label": labels, "branch": rng.integers(segments, size=len(scores))}
    )


def seconds(work, *arguments):
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def costs(segments, each):
    rng = np.random.default_rng(0)
    baseline, events = cases(rng, 100, segments), cases(rng, each, segments)
    events["explored"] = (events.score < 0.5) & (rng.random(len(events)) < 0.1)
    events["label"] = events.label.where(events.explored | (events.score >= 0.5))
    monitor = Monitor(threshold=0.5, epsilon=0.1, segment_by="branch", baseline=baseline)
    return {
        "ingest": seconds(monitor.update_many, events),
        "report": seconds(monitor.report),
        "snapshot, with the checks that latch": seconds(monitor.snapshot),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--segments", type=int, default=100, help="the smaller number")
    parser.add_argument("--each", type=int, default=5000, help="the cases of a segment")
    options = parser.parse_args()
    costs(2, options.each)  # Loads what is imported late.
    few, many = (costs(times * options.segments, options.each) for times in (1, 10))
    print("| Work | Seconds | At ten times | Multiple |\n|---|---|---|---|")
    for name, cost in few.items():
        print(f"| {name} | {cost:.2f} | {many[name]:.2f} | {many[name] / cost:.1f} |")


if __name__ == "__main__":
    main()
