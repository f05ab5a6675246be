"""What /metrics costs to render for 1,000 segments: PYTHONPATH=. python benchmarks/metrics.py"""

import time
import timeit

from cfstream.publish.metrics import render_metrics
from tests.support import snapshots

SEGMENTS = 1000


def main() -> None:
    segments = (snapshots.segment(f"segment {place}") for place in range(SEGMENTS))
    snapshot = snapshots.snapshot(snapshots.report(), *segments)
    text = render_metrics(snapshot)
    timer = timeit.Timer(lambda: render_metrics(snapshot), timer=time.process_time)
    series = sum(not line.startswith(b"#") for line in text.splitlines())
    print(f"{series:,} series, {len(text) / 1e6:.1f} MB, {min(timer.repeat(5, 1)):.2f} s of CPU")


if __name__ == "__main__":
    main()
