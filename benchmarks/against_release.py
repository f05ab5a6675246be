"""Ingest with cohorts over another version's: python benchmarks/against_release.py SOURCE

SOURCE is the folder that holds the other version's package. The two take turns on the same lines,
and each figure is the ratio of their CPU times for decoding, counting and saving. Each batch counts
at the best of the rounds, which is steady even on a busy machine.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from cohort_cost import events

HERE = Path(__file__).resolve().parent
JOBS = {
    "labels inline": ({"joined": False, "propensities": False}, {}),
    "outcomes joined": ({"joined": True, "propensities": False}, {}),
    "with a propensity for each score": ({"joined": True, "propensities": True}, {}),
    "and with 20 segments": ({"joined": True, "propensities": True}, {"segment_by": "group"}),
}


def timer(source):
    return subprocess.Popen(
        [sys.executable, HERE / "ingest_timer.py"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": str(source)},
        text=True,
    )


def seconds(process, job):
    print(json.dumps(job), file=process.stdin, flush=True)
    return json.loads(process.stdout.readline())


def with_amounts(lines):
    return [
        line.replace(b'{"score"', b'{"amount": %.2f, "score"' % (at * 7919 % 500_000 / 100))
        for at, line in enumerate(lines)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--cases", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    print("| Events | Without amounts | With amounts |\n|---|---|---|")
    with (
        timer(HERE.parent) as own,
        timer(options.source) as other,
        tempfile.TemporaryDirectory() as folder,
    ):
        path = Path(folder) / "events.jsonl"
        for name, (kind, settings) in JOBS.items():
            lines, job, found = events(options.cases, **kind), (str(path), 16_384, settings), []
            for each in (lines, with_amounts(lines)):
                path.write_bytes(b"\n".join(each) + b"\n")
                rounds = [[seconds(own, job), seconds(other, job)] for _ in range(options.rounds)]
                ours, theirs = np.min(rounds, axis=0).sum(axis=1)
                found.append(f"{ours / theirs:.2f}")
            print(f"| {name} | {' | '.join(found)} |", flush=True)


if __name__ == "__main__":
    main()
