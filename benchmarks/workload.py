"""The events that the benchmarks of `replay` share, and a way to run and measure a command."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tests.support import applicants as drawn

BLOCK = 100_000
SETTINGS = ("--threshold", "0.5", "--epsilon", "0.1", "--target-eta", "0.05")
BAD_LINES = ('{"score": "n/a"}\n', '{"score": 0.\n', "not json\n", '{"score": 0.5, "label": 7}\n')


class Usage(NamedTuple):
    output: bytes
    seconds: float
    cpu_seconds: float
    megabytes: float


def measure(*command) -> Usage:
    """One whole process, start-up included."""
    start = time.perf_counter()
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    process = subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment
    )
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    cpu = usage.ru_utime + usage.ru_stime
    return Usage(output, time.perf_counter() - start, cpu, usage.ru_maxrss / 1000)


def replay(folder: Path, events: Path, *flags) -> Usage:
    baseline = ("--baseline", folder / "baseline.csv")
    return measure(
        sys.executable, "-m", "cfstream", "replay", events, *baseline, *SETTINGS, "--json", *flags
    )


def applicants(rng, count):
    return drawn.applicants(rng, count, digits=6)


def write_inline(path: Path, count: int, bad_share=0.0) -> Path:
    """Decisions without ids, labelled where they were accepted or explored."""
    rng = np.random.default_rng(1)
    with path.open("w") as file:
        for start in range(0, count, BLOCK):
            scores, labels = applicants(rng, min(BLOCK, count - start))
            explored = (scores < 0.5) & (rng.random(len(scores)) < 0.1)
            shown = np.where((scores >= 0.5) | explored, labels.astype(str), "null").tolist()
            flags = np.where(explored, "true", "false").tolist()
            lines = [
                f'{{"score": {score}, "label": {label}, "explored": {flag}}}\n'
                for score, label, flag in zip(scores.tolist(), shown, flags, strict=True)
            ]
            for row in np.flatnonzero(rng.random(len(lines)) < bad_share):
                lines[row] = BAD_LINES[row % len(BAD_LINES)]
            file.writelines(lines)
    return path
