"""`Monitor.update` beside the per-event river loop: python benchmarks/single_events.py

Both parse each line with `json.loads`. Times are CPU, at the best of some rounds.
"""

import argparse
import json
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from rivals import river_loop
from workload import write_inline

from cfstream import Monitor


def updating(events, _baseline):
    monitor = Monitor(threshold=0.5, epsilon=0.1)
    with events.open() as lines:
        for line in lines:
            monitor.update(json.loads(line))
    return monitor.report().arrivals.total


def with_ids_and_times(source, path):
    with source.open() as lines, path.open("w") as file:
        for at, line in enumerate(lines):
            moment = datetime.fromtimestamp(1_700_000_000 + 60 * at, UTC).isoformat()
            print(json.dumps(json.loads(line) | {"id": f"case-{at}", "time": moment}), file=file)
    return path


def cost(job, events):
    start = time.process_time()
    count = job(events, None)
    return 1e6 * (time.process_time() - start) / count


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=50_000)
    parser.add_argument("--rounds", type=int, default=3)
    options, jobs = parser.parse_args(), (river_loop(), updating)
    print("| Events | The loop, µs | `update`, µs | Multiple |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        plain = write_inline(Path(name) / "plain.jsonl", options.events)
        full = with_ids_and_times(plain, Path(name) / "full.jsonl")
        for title, events in (("a score and a label", plain), ("with an id and a time", full)):
            rounds = [[cost(job, events) for job in jobs] for _ in range(options.rounds)]
            loop, own = map(min, zip(*rounds, strict=True))
            print(f"| {title} | {loop:.1f} | {own:.1f} | {own / loop:.1f} |", flush=True)


if __name__ == "__main__":
    main()
