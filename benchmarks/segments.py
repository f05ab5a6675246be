"""A daemon with many segments: its memory and its scrapes. python benchmarks/segments.py

Before each scrape every segment gets new cases, so nothing that is cached is current.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from daemon_setup import daemon_in, peak_megabytes
from workload import BLOCK, applicants

SCRAPES = 5


def events(rng, count, segments):
    scores, labels = applicants(rng, count)
    explored = (scores < 0.5) & (rng.random(count) < 0.1)
    shown = np.where((scores >= 0.5) | explored, labels.astype(str), "null")
    columns = (scores, shown, explored.astype(int), rng.integers(segments, size=count))
    return "".join(
        f'{{"score":{score},"label":{label},"explored":{flag},"branch":"b{branch}"}}\n'
        for score, label, flag, branch in zip(*(each.tolist() for each in columns), strict=True)
    ).encode()


def timed(daemon, path):
    start = time.perf_counter()
    body = daemon.request(path).body
    return time.perf_counter() - start, body


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--segments", type=int, default=1000)
    parser.add_argument("--events", type=int, default=5_000_000)
    options = parser.parse_args()
    rng = np.random.default_rng(2)
    with tempfile.TemporaryDirectory() as name:
        daemon = daemon_in(Path(name), 'kind = "http"')
        config = daemon.config.read_text().replace(
            "[[source]]", 'segment_by = "branch"\n[[source]]'
        )
        daemon.config.write_text(config)
        rows = enumerate(zip(*applicants(rng, 100 * options.segments), strict=True))
        (Path(name) / "baseline.csv").write_text(
            "score,label,branch\n"
            + "".join(f"{s},{y},b{n % options.segments}\n" for n, (s, y) in rows)
        )
        with daemon:
            for _ in range(options.events // BLOCK):
                assert daemon.post(events(rng, BLOCK, options.segments)).status == 200
            for number in range(1, SCRAPES + 1):
                daemon.post(events(rng, 20 * options.segments, options.segments))
                seconds, body = timed(daemon, "/metrics")
                shown = body.count(b"\ncfstream_segment_cdf_error_floor{") // 4
                print(f"scrape {number}: {seconds:.2f} s, {shown:,} segments", flush=True)
                time.sleep(5)
            print(f"snapshot of every segment: {timed(daemon, '/api/v1/snapshot')[0]:.1f} s")
            print(f"peak memory: {peak_megabytes(daemon):.0f} MB")


if __name__ == "__main__":
    main()
