"""Write the test fixtures of the state formats that the imported cfstream writes.

    python scripts/write_fixtures.py [--replace]

A fixture that exists is kept. Use --replace only for a format that has not been released.
"""

import argparse
import json
import pickle
import shutil
import sys
import tempfile
from pathlib import Path

import msgspec
import numpy as np
from river.dummy import PriorClassifier

from cfstream import Monitor, Policy, Tier
from cfstream.daemon.cluster import wire
from cfstream.daemon.cluster.checkpoint import COUNTS, MEMORY, CheckpointWriter, StatePartitions
from cfstream.monitor.engine import Engine, MonitorSpec
from cfstream.monitor.setup.settings import Settings
from cfstream.monitor.state import saved
from cfstream.planning import plan
from cfstream.river import ErrorBound, MonitoredClassifier
from cfstream.storage.checkpoint import FORMAT_VERSION
from cfstream.stream.decoding import JsonDecoder
from cfstream.stream.formats import InputFormat
from cfstream.stream.kafka.records import Partition

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT))

from tests.support.running.daemon import RunningDaemon  # noqa: E402

STATES = ROOT / "tests/storage/fixtures"
COMPATIBILITY = ROOT / "tests/compatibility"
POLICY = Policy(0.5, tiers=[Tier(limit=0.3, epsilon=0.5), Tier(epsilon=0.2)], salt="fixture")
COUNTED = ("segment", "window", "arrivals", "outcomes", "open_cases")


def decisions(ids):
    """Over three months. No outcome has come for any of them."""
    for id in ids:
        score, time = id * 37 % 100 / 100, f"2024-0{1 + id % 3}-{1 + id % 28:02}"
        case = {"id": id, "score": score, "time": time, "team": "ab"[id % 2]}
        yield case | POLICY.decide(id, score)


def write_state(target):
    """What a daemon leaves when it is killed with a post in its journal."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file in ("baseline.csv", "events.jsonl"):
            shutil.copy(STATES / "format-1" / file, folder)
        config = (STATES / "format-1/cfstream.toml").read_text().partition("\n")[2]
        (folder / "cfstream.toml").write_text(f"# The config of ./state.\n{config}")
        case = {"score": 0.9, "time": "2024-02-25", "region": "r0", "amount": 100}
        with RunningDaemon(folder / "cfstream.toml") as daemon:
            daemon.wait_until_read(len((folder / "events.jsonl").read_text().splitlines()))
            daemon.post([case | {"id": "in-checkpoint"}])
            daemon.reload()
            daemon.post([case | {"id": "in-journal"}, {"score": "none"}])
            snapshot = daemon.snapshot()
        counts = {key: snapshot[key] for key in ("as_of", "events")}
        counts["monitors"] = [{key: one[key] for key in COUNTED} for one in snapshot["monitors"]]
        (folder / "counts.json").write_text(json.dumps(counts, indent=1) + "\n")
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(
            folder, target, ignore=shutil.ignore_patterns("daemon-*", "lock", "dead-letters*")
        )


def write_topics(target):
    """Three checkpoints of a shard. The second rewrites the cases, and leaves tombstones."""
    settings = {"name": "loans", "threshold": 0.5, "epsilon": 0.2, "segment_by": "team"}
    specs = [MonitorSpec(msgspec.convert(settings, Settings))]
    engine, decoder = Engine(specs), JsonDecoder(InputFormat(), ["team"])
    places, log, head = (
        StatePartitions(Partition("g.summaries", 0), Partition("g.cases", 0)),
        [],
        None,
    )
    for step, ids in enumerate([range(30), range(30, 60), range(60, 90)]):
        engine.ingest(decoder.records(list(decisions(ids)), "event", ids))
        engine.advance()
        total = Engine.merged(specs, [engine.dump()])
        total.record_history()
        stream = wire.StreamState("kafka/loans/0", True, True, False, engine.as_of, 0, 0, None)
        progress = wire.Progress(engine.as_of, {stream.stream: {"offset": ids.stop}}, (stream,))
        if step == 1:
            long_ago = msgspec.structs.replace(head.cases, rewritten_at=0.0)
            head = msgspec.structs.replace(head, cases=long_ago)
        blobs = {COUNTS: engine.dump(), MEMORY: total.memory()}
        log += CheckpointWriter(places, 1, head).records(engine, progress, blobs)
        head = wire.decode(log[-1].value, "head")
    target.write_bytes(msgspec.msgpack.encode((settings, log)))


def write_monitor(target):
    monitor = Monitor(threshold=0.5, segment_by="team", baseline=([0.2, 0.6, 0.8], [0, 1, 1]))
    monitor.update(id="open", score=0.7, team="a")
    monitor.update(id="labelled", score=0.9, label=1, team="b")
    monitor.update(score=0.1, team="a")
    target.write_bytes(pickle.dumps(monitor, protocol=5))


def write_objects(target):
    """Each public class's pickle, and beside it what the object held, as plain values."""
    monitor = Monitor(POLICY, segment_by="team")
    monitor.update_many(decisions(range(90)))
    classifier, bound = MonitoredClassifier(PriorClassifier(), POLICY), ErrorBound(Policy(0.5))
    for id in range(90):
        classifier.decide_one({}, id)
        bound.update(id % 5 > 0, 0.4 + id / 200)
        if id == 59:
            classifier.report()  # The other thirty are then pickled while they wait in its buffer.
    small = Monitor(POLICY, target_eta=0.1, baseline=([0.2, 0.6, 0.8], [0, 1, 1]))
    small.update_many(decisions(range(5)))
    rng = np.random.default_rng(0)
    scores = rng.random(200)
    planned = plan(scores, rng.random(200) < scores, threshold=0.5, target_eta=0.1, arrivals=10**4)
    records = {"Snapshot": small.snapshot(), "Plan": planned, "Decision": POLICY.decide(1, 0.4)}
    objects = {"Monitor": monitor, "Policy": POLICY, "MonitoredClassifier": classifier} | records
    objects["ErrorBound"] = bound
    held = msgspec.to_builtins(records) | {
        "Policy": [dict(POLICY.decide(id, 0.4)) for id in range(20)],
        "Monitor": msgspec.to_builtins(monitor.report().arrivals),
        "ErrorBound": bound.get(),
    }
    pickles = {
        name: (pickle.dumps(one, protocol=5), held.get(name)) for name, one in objects.items()
    }
    target.write_bytes(pickle.dumps(pickles, protocol=5))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replace", action="store_true")
    replace = parser.parse_args().replace
    for target, write in (
        (STATES / f"format-{FORMAT_VERSION}", write_state),
        (COMPATIBILITY / f"topics-{wire.VERSION}.msgpack", write_topics),
        (COMPATIBILITY / f"monitor-{saved.VERSION}.pickle", write_monitor),
        (COMPATIBILITY / f"objects-{saved.VERSION}.pickle", write_objects),
    ):
        if replace or not target.exists():
            write(target)
            print(f"wrote {target.relative_to(ROOT)}")


if __name__ == "__main__":
    main()
