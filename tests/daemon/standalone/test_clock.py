import threading

import numpy as np
import pytest

from cfstream.config import load_config
from cfstream.config.tables import HttpSourceSettings
from cfstream.daemon.http import posting
from cfstream.daemon.ingest import streams as module
from cfstream.daemon.ingest.streams import Streams
from cfstream.events.batch import Batch
from cfstream.storage import read_engine
from cfstream.stream.follow import FileSource
from cfstream.stream.source import StreamStatus
from cfstream.times import format_moment
from tests.support.applicants import DAY, START
from tests.support.running.daemon import json_lines, wait_for

TIMED = Batch.of(np.array([0.5]), time=np.array([1.0]))
UNTIMED = Batch.of(np.array([0.5]))


@pytest.fixture
def wall(wall_of):
    return wall_of(module)


@pytest.fixture
def streams(wall):
    return Streams([HttpSourceSettings(name="a")])


def test_a_source_holds_the_clock_until_it_is_known_to_be_caught_up(streams, wall):
    wall.now = 1e6
    assert (streams.active({}), streams.caught_up) == (["a"], False)
    streams.update("a", [StreamStatus("a/0", True, False), StreamStatus("a/1", True, True)])
    assert streams.active({}) == ["a/0"]
    streams.update("a", [StreamStatus("a/0", True, False, finished=True)])
    assert (streams.active({}), streams.caught_up) == ([], True)


def test_a_stream_goes_idle_some_time_after_its_last_timed_event(streams, wall):
    streams.update("a", [StreamStatus("a", True, True)])
    wall.now = 100
    streams.saw("a", TIMED)
    wall.now = 109
    streams.saw("a", UNTIMED)
    streams.saw("a", TIMED[:0])
    assert streams.active({"a"}) == ["a"]
    wall.now = 110
    assert streams.active({"a"}) == []


def test_a_restart_gives_a_stream_its_idle_time_afresh(streams):
    streams.update("a", [StreamStatus("a", True, True)])
    assert streams.active({"a"}) == ["a"]


def test_a_lasting_outage_and_lost_records_raise_alerts(streams, wall):
    streams.update("a", [StreamStatus("a", False, False, lost=7, problem="no such topic")])
    assert [alert.name for alert in streams.alerts()] == ["RecordsLost"]
    wall.now = module.DOWN_AFTER + 1
    down, lost = streams.alerts()
    assert (down.name, "no such topic" in down.message) == ("SourceDown", True)
    assert "Up to 7 records" in lost.message
    streams.update("a", [StreamStatus("a", True, True)])
    assert streams.alerts() == ()


def test_a_lone_source_moves_the_clock_at_once(serve):
    client = serve()
    for time in (START, START + DAY):
        client.post([{"score": 0.7, "time": time}])
        assert client.snapshot()["as_of"] == format_moment(time)


def test_an_unreadable_source_holds_the_clock_until_it_goes_idle(serve, tmp_path, logged):
    client = serve(
        source='kind = "http"\n[[source]]\nkind = "file"\npath = "late.jsonl"\nidle_after = "0.1s"'
    )
    client.post([{"score": 0.7, "time": START + DAY}])
    assert "late.jsonl" in wait_for(lambda: logged("stream_down"))[0]
    assert client.snapshot()["as_of"] is None
    (tmp_path / "late.jsonl").write_bytes(json_lines([{"score": 0.7, "time": START}]))
    wait_for(lambda: client.snapshot()["as_of"] == format_moment(START + DAY))


def test_backfill_holds_the_clock_and_the_live_sources(serve, tmp_path, monkeypatch):
    """Retention would drop the decision if the clock moved before its outcome was read."""
    history = [{"id": 1, "score": 0.7, "time": START}, {"score": 0.1, "time": START + 90 * DAY}]
    (tmp_path / "decisions.jsonl").write_bytes(json_lines(history))
    (tmp_path / "outcomes.csv").write_text(f"id,label,time\n1,1,{START + DAY}\n")
    go_on, open_source = threading.Event(), FileSource.open

    def open_slowly(source, positions):
        assert not positions or go_on.wait(60)
        open_source(source, positions)

    monkeypatch.setattr(FileSource, "open", open_slowly)
    monkeypatch.setattr(posting, "_OPENING_SECONDS", 0.1)
    backfill = '\n[[source]]\nkind = "file"\nbackfill = true\npath = '
    sources = f'kind = "http"{backfill}"decisions.jsonl"{backfill}"outcomes.csv"'
    client = serve('threshold = 0.5\nretention = "10d"', sources)
    held, refused = client.wait_until_read(2), client.post(history[1:])
    go_on.set()
    assert (held["as_of"], refused.status) == (None, 503)
    wait_for(lambda: client.post(history[1:]).status == 200)
    snapshot = client.snapshot()
    assert snapshot["as_of"] == format_moment(START + 90 * DAY)
    assert snapshot["monitors"][0]["outcomes"]["labelled"] == 1

    client.daemon.stop()
    again = serve('threshold = 0.5\nretention = "10d"', sources)
    wait_for(lambda: again.post(history[1:]).status == 200)
    assert again.snapshot()["events"]["read"] == 5


@pytest.mark.slow
def test_history_is_recorded_and_can_be_read_while_the_daemon_runs(serve, tmp_path):
    client = serve()
    config = load_config(tmp_path / "cfstream.toml")

    def saved_arrivals():
        history = read_engine(config.state.directory, config.specs()).history()
        return [point.arrivals for point in history.get("loans", ())]

    for count in (1, 2):
        client.post([{"score": 0.7}])
        wait_for(lambda count=count: count in saved_arrivals())
    assert saved_arrivals()[-2:] == [1, 2]
