"""Replay's time and memory at ten times the events: python benchmarks/growth.py"""

import argparse
import json
import tempfile
from pathlib import Path

from daemon_setup import event_blocks
from workload import replay, write_inline

from tests.support.applicants import write_baseline


def with_ids(path, count):
    """Ten decisions a second, each with an outcome 100,000 cases later."""
    with path.open("w") as file:
        file.writelines(event_blocks(count // 2, lag=100_000))
    return path


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=2_000_000, help="the smaller size")
    least = parser.parse_args().events
    print(f"{'':24}{'events':>12}{'open cases':>12}{'CPU s':>8}{'peak MB':>9}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_baseline(folder, 5000)
        for title, write, flags in (
            ("no ids", write_inline, ()),
            ("ids, retention of 12h", with_ids, ("--retention", "12h")),
            ("the same, sample of 0.1", with_ids, ("--retention", "12h", "--sample", "0.1")),
        ):
            for count in (least, 10 * least):
                usage = replay(folder, write(folder / "events.jsonl", count), *flags)
                held = json.loads(usage.output)["monitors"][0]["open_cases"]
                print(
                    f"{title:24}{count:12,}{held:12,}{usage.cpu_seconds:8.1f}{usage.megabytes:9.0f}"
                )


if __name__ == "__main__":
    main()
