"""A daemon with many open cases: its memory, its checkpoints and its restart after a crash.

    python benchmarks/restart.py [--cases 10000000]

Every case gets an outcome, which lengthens the log if a checkpoint came after its decision.
"""

import argparse
import tempfile
import time
from pathlib import Path

from daemon_setup import cpu_seconds, daemon_in, event_blocks, peak_megabytes, wait_for

LAST_CHECKPOINT = "cfstream_checkpoint_last_success_timestamp_seconds"


def show(what, value, unit):
    print(f"{what:40}{value:8.1f} {unit}", flush=True)


def fill(daemon, events):
    while daemon.metric("cfstream_events_read_total") < events:
        time.sleep(1)
    now = time.time()
    wait_for(lambda: daemon.metric(LAST_CHECKPOINT) > now + 5)
    show("peak memory while reading", peak_megabytes(daemon), "MB")
    show("state directory", daemon.metric("cfstream_state_bytes") / 1e6, "MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=10_000_000)
    cases = parser.parse_args().cases
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with (folder / "events.jsonl").open("w") as file:
            file.writelines(event_blocks(cases))
        with daemon_in(folder) as daemon:
            fill(daemon, 2 * cases)
            before = daemon.snapshot()["monitors"][0]
            daemon.kill()

            start = time.monotonic()
            daemon.start()
            show("restart after SIGKILL", time.monotonic() - start, "s")
            show("  of which CPU", cpu_seconds(daemon), "s")
            after = daemon.snapshot()["monitors"][0]
            assert after["open_cases"] == cases and after["labels"] == before["labels"]

            daemon.reload()
            show("compaction", daemon.metric("cfstream_checkpoint_duration_seconds"), "s")
            show("peak memory of restart and compaction", peak_megabytes(daemon), "MB")
            show("state directory, compacted", daemon.metric("cfstream_state_bytes") / 1e6, "MB")


if __name__ == "__main__":
    main()
