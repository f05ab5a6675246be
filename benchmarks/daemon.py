"""What the daemon adds to the engine's own work, and how long a scrape takes under full ingest.

python benchmarks/daemon.py [--cases 5000000] [--scrapes 300]
"""

import argparse
import http.client
import importlib
import random
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from daemon_setup import FILE_SOURCE, cpu_seconds, daemon_in, event_blocks

from cfstream.config import load_config
from cfstream.monitor.engine import Engine
from cfstream.stream.files import read_events

POSTED_LINES = 10_000
CLIENTS = 4
WARM_UP_EVENTS = 100_000
"""A process imports river during its first events, which holds it up once."""


def bare_loop(folder):
    """CPU seconds to decode and count the file on one thread, with nothing else running."""
    config = load_config(daemon_in(folder).config)
    engine, start = Engine(config.specs()), time.process_time()
    for batch in read_events(folder / "events.jsonl", config.input, ()):
        engine.ingest(batch)
        engine.advance([])
    return time.process_time() - start


def scrape(daemon):
    """Seconds for a scrape on a new connection, and the events that it covers."""
    start = time.perf_counter()
    connection = http.client.HTTPConnection(daemon.url.removeprefix("http://"))
    connection.request("GET", "/metrics")
    text = connection.getresponse().read().decode()
    seconds = time.perf_counter() - start
    connection.close()
    return seconds, float(text.partition("\ncfstream_events_read_total ")[2].split()[0])


def watch(daemon, events, gap):
    """Scrape at random moments, `gap` seconds apart on average, until all is read."""
    durations, read, rng = [], 0, random.Random(0)
    while read < events:
        time.sleep(rng.uniform(0.5 * gap, 1.5 * gap))
        seconds, read = scrape(daemon)
        durations.append(seconds)
    return durations


def measure(folder, events, gap, source=FILE_SOURCE, state=True, bodies=()):
    """The daemon's CPU seconds, with the checkpoint that a reload forces, and the scrapes'."""
    shutil.rmtree(folder / "state", ignore_errors=True)
    with daemon_in(folder, source, state) as daemon, ThreadPoolExecutor(CLIENTS) as pool:
        replies = pool.map(daemon.post, bodies)
        watch(daemon, WARM_UP_EVENTS, 0.05)
        read, start = scrape(daemon)[1], cpu_seconds(daemon)
        durations = watch(daemon, events, gap)
        assert all(reply.status == 200 for reply in replies)
        daemon.reload()
        return (cpu_seconds(daemon) - start) * events / (events - read), durations


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=5_000_000)
    parser.add_argument("--scrapes", type=int, default=300)
    arguments = parser.parse_args()
    events = 2 * arguments.cases
    with tempfile.TemporaryDirectory() as name:
        folder, bodies = Path(name), []
        with (folder / "events.jsonl").open("w") as file:
            for block in event_blocks(events // 2, lag=500_000):
                file.write(block)
                lines = block.encode().splitlines(keepends=True)
                starts = range(0, len(lines), POSTED_LINES)
                bodies += [b"".join(lines[at : at + POSTED_LINES]) for at in starts]
        posted = {"source": 'kind = "http"', "bodies": bodies}

        importlib.import_module("river.drift")
        bare = bare_loop(folder)
        print(f"{events:,} events. Events per CPU second, and their share of the bare loop's:")
        for title, seconds in (
            ("bare loop", bare),
            ("file source, no state", measure(folder, events, 1, state=False)[0]),
            ("file source, checkpoints", measure(folder, events, 1)[0]),
            ("HTTP source, journal", measure(folder, events, 1, **posted)[0]),
        ):
            print(f"  {title:26}{events / seconds:12,.0f}{bare / seconds:7.0%}")

        print("Scrapes under full ingest, in ms: count, median, 99th percentile, longest")
        for title, how in (("file source", {}), ("HTTP source", posted)):
            durations = []
            while len(durations) < arguments.scrapes:
                durations += measure(folder, events, 0.15, **how)[1]
            quantiles = 1000 * np.quantile(durations, [0.5, 0.99, 1])
            print(f"  {title:26}{len(durations):6}" + "".join(f"{ms:7.0f}" for ms in quantiles))


if __name__ == "__main__":
    main()
