"""How often the checks catch each fault, and void a steady stream: python benchmarks/checks.py

With a folder as its argument it also uses the Adult scores in that folder's scored.csv.
"""

import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from cfstream.monitor.engine import ReportDetail
from tests.support.cases import adult, engine_of, normal, served

EPSILON = 0.2
RUNS = 200


def streams(population):
    """Each takes a generator and a count."""
    threshold = population.threshold
    middle = np.median(population.score[population.score < threshold])

    def explored(chance, among=population):
        return lambda rng, count: served(among, rng, count, chance)

    def flipped(rng, count):
        batch = served(population, rng, count, EPSILON)
        flip = (batch.score >= threshold) & (rng.random(count) < 0.5)
        return replace(batch, label=np.where(flip, 0, batch.label).astype(np.int8))

    return {
        "none": explored(EPSILON),
        "a shift of half a standard deviation": explored(EPSILON, population.shifted(0.5)),
        "exploration at half its rate": explored(EPSILON / 2),
        "exploration at 0.3 near, 0.1 far": explored(lambda x: 0.1 + 0.2 * (x > middle)),
        "half the disclosed positives flipped": flipped,
    }


def is_voided(population, seed, *parts):
    rng = np.random.default_rng(seed)
    engine = engine_of(population.baseline(rng), threshold=population.threshold, epsilon=EPSILON)
    for stream, count in parts:
        engine.ingest(stream(rng, count))
        engine.check()
    return not engine.snapshot(ReportDetail.METRICS).monitors[0].valid


def main():
    populations = {"normal": normal()}
    if len(sys.argv) > 1:
        os.environ["CFSTREAM_ADULT"] = sys.argv[1]
        populations["Adult"] = adult()
    print(f"Runs voided out of {RUNS}: within 2,000 arrivals, and within 30,000 after 45,000")
    for name, population in populations.items():
        faults = streams(population)
        for fault, stream in faults.items():
            plans = [(stream, 2000)], [(faults["none"], 45_000), (stream, 30_000)]
            voided = [sum(is_voided(population, s, *plan) for s in range(RUNS)) for plan in plans]
            print(f"{name:8}{fault:40}{voided[0]:5}{voided[1]:5}", flush=True)


if __name__ == "__main__":
    main()
