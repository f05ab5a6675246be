"""One daemon's life: kills and reloads while its events arrive, and then the comparison."""

import json
import signal
import threading
import time
import tomllib

from cfstream import Monitor
from scripts.soak.feeds import STEPS
from scripts.soak.forked import ForkedDaemon
from tests.support.applicants import write_baseline
from tests.support.running.daemon import DEADLINE, wait_for, write_config
from tests.support.running.served_cohorts import caught_up


class Round:
    def __init__(self, feed, rng, tally):
        self._feed, self._rng, self._tally = feed, rng, tally
        write_baseline(feed.folder)
        self._daemon = ForkedDaemon(write_config(feed.folder, feed.monitor, feed.source))
        self._start_seconds = 0.2

    def play(self, kills):
        daemon = self._daemon
        try:
            for _ in range(kills):
                self._feed.step(daemon)
                self._live(steps=STEPS // kills)
                assert daemon.process.wait(DEADLINE) == -signal.SIGKILL, daemon.stderr
                assert not daemon.logs("bug") + daemon.logs("reload_failed"), daemon.stderr
                self._tally["kills"] += 1
                self._tally["kills before ready"] += not daemon.logs("ready")
                self._tally["reloads"] += len(daemon.logs("reloaded"))
            daemon.start()
            while self._feed.pieces:
                self._feed.step(daemon)
            self._compare()
        finally:
            daemon.kill()

    def _live(self, steps):
        daemon, rng = self._daemon, self._rng
        began = time.monotonic()
        if rng.random() < 0.25:
            daemon.launch()
            time.sleep(rng.uniform(0, self._start_seconds))
            daemon.kill()
            return
        daemon.start()
        self._start_seconds = time.monotonic() - began
        self._feed.has_started = True
        if rng.random() < 0.4:
            # So that even on a slow machine the kills fall all along the stream.
            daemon.wait_until_read(self._feed.surely_sent)
        span = rng.uniform(0, 0.6)
        killer = threading.Timer(span, daemon.process.send_signal, [signal.SIGKILL])
        killer.start()
        for _ in range(steps - 1):
            if rng.random() < 0.1:
                daemon.process.send_signal(signal.SIGHUP)
            self._feed.step(daemon)
            time.sleep(span / steps)
        killer.join()

    def _compare(self):
        feed, daemon = self._feed, self._daemon
        settings = tomllib.loads(feed.monitor) | {"baseline": feed.folder / "baseline.csv"}
        calm = Monitor(name="loans", **settings)
        assert calm.update_many(feed.events) == []
        expected = json.loads(calm.snapshot().to_json())

        def settled():
            found = daemon.snapshot()
            is_whole = feed.read_once(found["events"]) >= len(feed.events)
            return found if is_whole and found["as_of"] == expected["as_of"] else None

        snapshot = wait_for(settled, "every event")
        assert feed.read_once(snapshot["events"]) == len(feed.events), snapshot["events"]
        assert not any(stream["lost"] for stream in snapshot["streams"]), snapshot["streams"]
        assert _counts(snapshot) == _counts(expected), "the counts differ"
        assert caught_up(daemon) == json.loads(calm.cohorts().to_json()), "the cohorts differ"


def _counts(snapshot):
    keys = ("segment", "window", "arrivals", "outcomes")
    return [[report[key] for key in keys] for report in snapshot["monitors"]]
