"""cfstream beside its rivals, on the same events in one run: python benchmarks/throughput.py

Rates are events for each second of CPU time, the best of several rounds. cfstream's are for the
whole command, with its start-up and its final snapshot; the rivals' leave their imports out.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from daemon_setup import cpu_seconds, daemon_in, event_blocks
from workload import measure, replay, write_inline

from tests.support.applicants import write_baseline

HERE = Path(__file__).resolve().parent
PEERS = HERE.parent / ".cache" / "peers"
# Neither imports with its declared dependencies alone.
PEER_PACKAGES = {"evidently": ("evidently", "pandas<3"), "nannyml": ("nannyml", "statsmodels")}
OUTCOME_LAG = 1_000_000


def rival(name, folder, events, python=sys.executable):
    usage = measure(python, HERE / "rivals.py", name, events, folder / "baseline.csv")
    return float(usage.output.split()[-1])


def peer(name, folder, events):
    """Installed apart, since each pins libraries that cfstream needs newer."""
    python = PEERS / name / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", PEERS / name], check=True)
    if subprocess.run([python, "-m", "pip", "install", "--quiet", *PEER_PACKAGES[name]]).returncode:
        return None
    return rival(name, folder, events, python)


def replayed(folder, events):
    usage = replay(folder, events)
    return json.loads(usage.output)["events"]["read"] / usage.cpu_seconds


def without_start_up(folder, few, many):
    usages = [replay(folder, events) for events in (few, many)]
    least, most = (json.loads(usage.output)["events"]["read"] for usage in usages)
    return (most - least) / (usages[1].cpu_seconds - usages[0].cpu_seconds)


def joined(folder, cases):
    """The daemon on a file of decisions and later outcomes, up to a checkpoint of them all."""
    with tempfile.TemporaryDirectory(dir=folder) as name:
        with (Path(name) / "events.jsonl").open("w") as file:
            file.writelines(event_blocks(cases, OUTCOME_LAG))
        with daemon_in(Path(name)) as daemon:
            while daemon.metric("cfstream_events_read_total") < 2 * cases:
                time.sleep(1)
            daemon.reload()
            return 2 * cases / cpu_seconds(daemon)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=10_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--no-peers", action="store_true", help="skip Evidently and NannyML")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_baseline(folder, 5000)
        clean = write_inline(folder / "clean.jsonl", options.events)
        dirty = write_inline(folder / "dirty.jsonl", options.events, bad_share=0.01)
        few = write_inline(folder / "few.jsonl", options.events // 10)
        jobs = {
            "per-event river loop": lambda: rival("river", folder, clean),
            "bare msgspec decoding": lambda: rival("msgspec", folder, clean),
            "cfstream replay": lambda: replayed(folder, clean),
            "cfstream replay, each further event": lambda: without_start_up(folder, few, clean),
            "cfstream replay, 1% bad lines": lambda: replayed(folder, dirty),
            "cfstream run, join with checkpoints": lambda: joined(folder, options.events // 2),
        }
        rounds = [{name: job() for name, job in jobs.items()} for _ in range(options.rounds)]
        rates = {name: max(each[name] for each in rounds) for name in jobs}
        if not options.no_peers:
            rates |= {name: peer(name, folder, clean) for name in PEER_PACKAGES}

    print(f"{'':36}{'events/s':>12}{'× loop':>9}")
    for name, rate in rates.items():
        loop = rates["per-event river loop"]
        print(f"{name:36}" + (f"{rate:12,.0f}{rate / loop:9.1f}" if rate else "  does not install"))
    helps = [measure(Path(sys.executable).with_name("cfstream"), "--help") for _ in range(5)]
    print(f"cfstream --help: {min(usage.seconds for usage in helps):.2f} s")


if __name__ == "__main__":
    main()
