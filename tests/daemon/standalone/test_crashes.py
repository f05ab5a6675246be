"""The daemon as a process: signals, crashes and a disk that takes no more."""

import http.client
import itertools
import random
import resource
import signal
import threading
import time

import pytest

from cfstream.daemon import Daemon
from cfstream.monitor.engine import Engine
from cfstream.storage.checkpoint import read_checkpoint
from tests.support.applicants import (
    counts_and_bounds,
    decisions,
    with_late_outcomes,
    write_baseline,
)
from tests.support.needs import unavailable
from tests.support.running.daemon import (
    DEADLINE,
    Client,
    RunningDaemon,
    json_lines,
    wait_for,
    write_config,
)
from tests.support.running.served_cohorts import caught_up, undisturbed

pytestmark = pytest.mark.slow

KILLS = 20
MONITOR = """\
threshold = 0.5
epsilon = 0.2
baseline = "baseline.csv"
segment_by = "region"
maturity = "7d"
retention = "20d"
window = "30d"
"""


@pytest.fixture
def crashing(tmp_path):
    """The folder of the daemon that is killed. `serve` runs the undisturbed one beside it."""
    folder = tmp_path / "crashing"
    folder.mkdir()
    write_baseline(tmp_path)
    write_baseline(folder)
    return folder


def kill_repeatedly(daemon, step, steps):
    """Share `steps` calls of `step` among runs that each end in SIGKILL at a random moment.

    One kill in five comes during the start. Every other run first lives to see a checkpoint, so
    that even on a slow machine the kills fall all along the stream.
    """
    rng = random.Random(0)

    def progress():
        saved = read_checkpoint(daemon.config.parent / "state")
        return saved.journal, [position["offset"] for position in saved.positions.values()]

    try:
        for kill in range(KILLS):
            daemon.launch()
            if kill % 5 == 4:
                daemon.wait_for_log("listening")
                time.sleep(rng.uniform(0, 0.02))
            else:
                daemon.url = daemon.wait_for_log("ready")["url"]
                if kill % 2 == 0:
                    before = progress()
                    step()
                    wait_for(lambda before=before: progress() != before)
                threading.Timer(rng.uniform(0, 0.3), daemon.process.kill).start()
                for _ in range(steps // KILLS):
                    if daemon.process.poll() is None:
                        step()
                        time.sleep(0.01)
                daemon.process.wait(DEADLINE)
            assert daemon.stop(signal.SIGKILL) == -signal.SIGKILL, daemon.stderr
    finally:
        daemon.kill()


def test_a_followed_file_survives_twenty_kills(crashing, serve):
    events = with_late_outcomes(decisions(30_000, epsilon=0.2))
    # Nothing but the position keeps these from counting twice.
    for index in range(0, len(events), 10):
        moment = events[index]["time"]
        events[index] = {"score": 0.5 + index % 97 / 200, "label": index % 3 % 2, "time": moment}
    content, log = json_lines(events), crashing / "events.jsonl"
    pieces = (content[at : at + 9973] for at in range(0, len(content), 9973))
    daemon = RunningDaemon(write_config(crashing, MONITOR, 'kind = "file"\npath = "events.jsonl"'))
    with log.open("ab", buffering=0) as file:
        kill_repeatedly(daemon, lambda: file.write(next(pieces)), len(content) // 9973)
        file.writelines(pieces)
    with daemon:
        disturbed = daemon.wait_until_read(len(events))
        assert caught_up(daemon) == undisturbed(crashing, events, MONITOR)
    calm = serve(MONITOR, f"kind = 'file'\npath = '{log}'").wait_until_read(len(events))
    assert disturbed["events"] == calm["events"]
    assert counts_and_bounds(disturbed) == counts_and_bounds(calm)


def test_acknowledged_posts_survive_twenty_kills(crashing, serve):
    events = with_late_outcomes(decisions(12_000, epsilon=0.2))
    bodies = [json_lines(events[at : at + 40]) for at in range(0, len(events), 40)]
    unanswered = bodies[::-1]
    daemon = RunningDaemon(write_config(crashing, MONITOR))

    def post_next():
        try:
            if daemon.post(unanswered[-1]).status == 200:
                return unanswered.pop()
        except (OSError, http.client.HTTPException):
            return None

    kill_repeatedly(daemon, post_next, len(bodies))
    with daemon:
        while unanswered:
            assert post_next()
        disturbed = daemon.snapshot()
        assert daemon.cohorts() == undisturbed(crashing, events, MONITOR)
    calm = serve(MONITOR)
    calm.post(events)
    assert counts_and_bounds(disturbed) == counts_and_bounds(calm.snapshot())
    assert disturbed["events"]["read"] - disturbed["events"]["duplicates"] == len(events)


def test_acknowledged_events_without_ids_count_once_after_a_kill_or_a_signal(tmp_path):
    config = write_config(tmp_path)
    config.write_text(config.read_text().replace("0.2s", "1h"))
    ends = [(signal.SIGKILL, -signal.SIGKILL), (signal.SIGTERM, 0), (signal.SIGINT, 0)]
    for count, (number, status) in enumerate(ends, start=1):
        with RunningDaemon(config) as daemon:
            daemon.post([{"score": 0.7}, {"score": "x"}])
            events = daemon.snapshot()["events"]
            assert (events["read"], events["rejected"]) == (2 * count, count)
            assert daemon.stop(number) == status
        assert any((tmp_path / "state").glob("journal-*")) == bool(status)
    assert len(daemon.logs()) == len(daemon.stderr.splitlines())
    assert daemon.logs()[-1]["event"] == "stopped"


def test_a_disk_that_takes_no_more_refuses_posts_and_loses_nothing(tmp_path):
    if not hasattr(resource, "prlimit"):
        unavailable("prlimit is needed to make writes fail")
    with RunningDaemon(write_config(tmp_path)) as daemon:

        def limit_files_to(size):
            limits = (size, resource.RLIM_INFINITY)
            resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, limits)

        def alerts():
            return [alert["name"] for alert in daemon.snapshot()["alerts"]]

        limit_files_to(300_000)
        refused = daemon.post(decisions(30_000, seed=0))
        assert (refused.status, refused.headers["Retry-After"]) == (503, "1")
        assert "journal cannot be written" in refused.json()["error"]
        taken = 0
        for seed in itertools.count(1):
            taken += daemon.post(decisions(500, seed)).json().get("taken", 0)
            if taken >= 8000:
                break
        wait_for(lambda: "CheckpointFailing" in alerts())
        assert daemon.metric("cfstream_checkpoint_failures_total") >= 1

        limit_files_to(resource.RLIM_INFINITY)
        wait_for(lambda: not alerts())
        limit_files_to(300_000)
        taken += daemon.post(decisions(500, seed=999)).json()["taken"]
        assert daemon.stop() == 1
        assert "Error: State cannot be saved" in daemon.stderr
        assert "Traceback" not in daemon.stderr

        snapshot = daemon.start().snapshot()
        assert snapshot["events"]["read"] == snapshot["monitors"][0]["open_cases"] == taken


def test_a_source_that_cannot_be_mended_ends_the_daemon_with_its_name(tmp_path):
    source = 'kind = "file"\npath = "history.csv"\nbackfill = true'
    daemon = RunningDaemon(write_config(tmp_path, source=source)).launch()
    try:
        assert daemon.process.wait(DEADLINE) == 1
    finally:
        daemon.kill()
    assert daemon.stderr.splitlines()[-1].startswith('Error: [[source]] "file-history.csv"')
    assert "Traceback" not in daemon.stderr


def test_state_that_a_bug_left_half_changed_is_not_saved(serve, tmp_path, monkeypatch):
    ingest = Engine.ingest

    def count_twice_and_fail(*given):
        ingest(*given), ingest(*given)
        raise ZeroDivisionError

    with (
        monkeypatch.context() as buggy,
        pytest.raises(ZeroDivisionError),
        Daemon(write_config(tmp_path)) as daemon,
    ):
        buggy.setattr(Engine, "ingest", count_twice_and_fail)
        assert Client(daemon.url).post([{"score": 0.7}]).status == 503
        wait_for(lambda: daemon.has_failed)
    assert serve().snapshot()["events"]["read"] == 1


def test_a_bug_in_reporting_does_not_stop_the_counting(serve, monkeypatch, logged):
    monkeypatch.setattr(Engine, "snapshot", lambda *_: 1 / 0)
    client = serve()
    wait_for(lambda: logged("bug"))
    assert (client.post([{"score": 0.7}]).status, client.daemon.has_failed) == (200, False)
