"""What keeping cohorts adds to ingest: python benchmarks/cohort_cost.py

Each figure is CPU time with cohorts over CPU time with `cohort = "none"`, the best of some rounds.
"""

import argparse
import json
import time

import msgspec
import numpy as np
from workload import applicants

from cfstream.monitor.engine import Engine, MonitorSpec
from cfstream.monitor.setup.settings import Settings
from cfstream.stream.decoding import JsonDecoder
from cfstream.stream.formats import InputFormat

YEAR = 365 * 86_400
START = 1_700_000_000


def events(count, *, joined, propensities):
    """A year of decisions, with their labels inline or in outcomes a month later."""
    rng = np.random.default_rng(0)
    scores, labels = applicants(rng, count)
    chances = np.where(scores >= 0.5, 1, (0.05 + scores / 2).round(4) if propensities else 0.1)
    lent = rng.random(count) < chances
    found = []
    columns = scores.tolist(), labels.tolist(), chances.tolist(), lent.tolist()
    for at, (score, label, chance, is_lent) in enumerate(zip(*columns, strict=True)):
        moment = START + at * YEAR // count
        event = {"score": score, "time": moment, "explored": is_lent and score < 0.5}
        event |= {"group": f"g{at % 20}"} | ({"propensity": chance} if propensities else {})
        if not joined:
            found.append(event | ({"label": label} if is_lent else {}))
            continue
        found.append(event | {"id": f"case-{at}"})
        if is_lent:
            found.append({"id": f"case-{at}", "label": label, "time": moment + YEAR // 12})
    return [json.dumps(event).encode() for event in sorted(found, key=lambda e: e["time"])]


def seconds(lines, size, settings):
    """For counting alone, and with the decoding of JSON."""
    given = {"threshold": 0.5, "epsilon": 0.05} | settings
    engine = Engine([MonitorSpec(msgspec.convert(given, Settings))])
    decoder, counting = JsonDecoder(InputFormat(), engine.attributes), 0.0
    start = time.process_time()
    for first in range(0, len(lines), size):
        values = lines[first : first + size]
        batch = decoder.values(values, "line", np.arange(first, first + len(values)))
        before = time.process_time()
        engine.ingest(batch)
        engine.advance()
        counting += time.process_time() - before
    before = time.process_time()
    engine.dump()
    return np.array([counting + time.process_time() - before, time.process_time() - start])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    inline = events(options.cases, joined=False, propensities=False)
    joined = events(options.cases, joined=True, propensities=False)
    logged = events(options.cases, joined=True, propensities=True)
    jobs = {
        "labels inline": (inline, 16_384, {}),
        "outcomes joined": (joined, 16_384, {}),
        "the same, with a propensity for each score": (logged, 16_384, {}),
        "the same, with 20 segments": (logged, 16_384, {"segment_by": "group"}),
        "outcomes joined, ten events at a time": (joined[:20_000], 10, {}),
    }
    print("| Events | Decoding and counting | Counting alone |\n|---|---|---|")
    for name, (lines, size, settings) in jobs.items():
        rounds = [
            [seconds(lines, size, settings | {"cohort": cohort}) for cohort in ("month", "none")]
            for _ in range(options.rounds)
        ]
        with_cohorts, without = np.min(rounds, axis=0)
        counting, whole = with_cohorts / without
        print(f"| {name} | {whole:.2f} | {counting:.2f} |", flush=True)


if __name__ == "__main__":
    main()
