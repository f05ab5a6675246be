"""Kill daemons at random moments, and compare what they count with an undisturbed run.

    python -m scripts.soak [--kills 1000] [--seed 0] [--kinds http kafka-python]

Each round starts with no state, takes 25 kills, and then reads to the end. A round that fails
leaves its folder, with the state and the logs. The seed fixes the choices, but not the timing.
"""

import argparse
import itertools
import random
import shutil
import sys
import tempfile
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from scripts.kafka.broker import Broker
from scripts.soak.feeds import FEEDS
from scripts.soak.rounds import Round
from tests.support.running.kafka import Kafka

KILLS_IN_A_ROUND = 25


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kinds", nargs="+", choices=FEEDS, default=list(FEEDS))
    parser.add_argument("--at-once", type=int, default=4, help="rounds that run side by side")
    arguments = parser.parse_args()
    root = Path(tempfile.mkdtemp(prefix="cfstream-soak-"))
    total: Counter[str] = Counter()
    with (
        tempfile.TemporaryDirectory() as data,
        Broker(Path(data)) as broker,
        ThreadPoolExecutor(arguments.at_once) as pool,
    ):

        def play(number: int, kind: str, kills: int) -> Counter[str]:
            folder, tally = root / f"{number}-{kind}", Counter[str]()
            folder.mkdir()
            rng = random.Random(f"{arguments.seed} {number}")
            try:
                feed = FEEDS[kind](folder, rng, tally, Kafka(broker, folder))
                Round(feed, rng, tally).play(kills)
            except Exception:
                print(f"FAILED {folder}\n{traceback.format_exc()[-3000:]}", flush=True)
                return tally + Counter(["failed rounds"])
            shutil.rmtree(folder)
            return tally + Counter([f"equal rounds of {kind}"])

        starts = range(0, arguments.kills, KILLS_IN_A_ROUND)
        rounds = [
            pool.submit(play, number, kind, min(KILLS_IN_A_ROUND, arguments.kills - start))
            for number, (start, kind) in enumerate(zip(starts, itertools.cycle(arguments.kinds)))
        ]
        for done in as_completed(rounds):
            total += done.result()
            print(f"{total['kills']} kills, {total['failed rounds']} failed rounds", flush=True)
    for name, count in sorted(total.items()):
        print(f"{count:6} {name}")
    if total["failed rounds"]:
        sys.exit(1)
    root.rmdir()


if __name__ == "__main__":
    main()
