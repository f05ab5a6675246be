"""What the benchmarks of the running daemon share. Linux only: they read /proc."""

import os
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.support.applicants import START, write_baseline
from tests.support.running.daemon import RunningDaemon, wait_for, write_config

__all__ = ["wait_for"]

MONITOR = 'threshold = 0.5\nepsilon = 0.1\nbaseline = "baseline.csv"\ntarget_eta = 0.05'
FILE_SOURCE = 'kind = "file"\npath = "events.jsonl"'
_BLOCK = 100_000


def daemon_in(folder, source=FILE_SOURCE, state=True):
    """With the default time between checkpoints."""
    write_baseline(folder, 5000)
    config = write_config(folder, MONITOR, source, state=state)
    config.write_text(config.read_text().replace('checkpoint_every = "0.2s"', ""))
    return RunningDaemon(config)


def event_blocks(cases, lag=None):
    """Decisions with ids and times. Each outcome follows `lag` cases later, or after them all."""
    rng = np.random.default_rng(1)
    waiting = []
    for start in range(0, cases, _BLOCK):
        ids = range(start, min(start + _BLOCK, cases))
        scores = np.round(rng.beta(2, 2, len(ids)), 6)
        explored = (scores < 0.5) & (rng.random(len(ids)) < 0.1)
        yield "".join(
            f'{{"id":"c{case}","score":{score},"explored":{flag},"time":{START + case // 10}}}\n'
            for case, score, flag in zip(
                ids, scores.tolist(), np.where(explored, "true", "false").tolist(), strict=True
            )
        )
        waiting.append((ids, (rng.random(len(ids)) < scores).astype(np.int8)))
        if lag is not None and len(waiting) * _BLOCK > lag:
            yield _outcomes(*waiting.pop(0))
    for block in waiting:
        yield _outcomes(*block)


def _outcomes(ids, labels):
    pairs = zip(ids, labels.tolist(), strict=True)
    return "".join(f'{{"id":"c{case}","label":{label}}}\n' for case, label in pairs)


def cpu_seconds(daemon):
    fields = Path(f"/proc/{daemon.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_megabytes(daemon):
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
