"""Cohorts over HTTP, as metrics and as an alert."""

import dataclasses
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cfstream import Monitor
from cfstream.config import load_config
from cfstream.config.tables import HttpSourceSettings
from cfstream.daemon.ingest.streams import Streams
from cfstream.daemon.runtime.engine_lock import EngineLock
from cfstream.daemon.runtime.health import Health
from cfstream.daemon.standalone.engine_driver import EngineDriver
from cfstream.monitor.cohorts.analysis import CohortAnalysis
from cfstream.monitor.cohorts.reporter import CohortReporter, Selection
from cfstream.monitor.cohorts.shortening import shortened
from cfstream.monitor.engine import Engine, MonitorSpec
from cfstream.monitor.setup.settings import Settings
from cfstream.storage import read_engine
from cfstream.stream.decoding import JsonDecoder
from cfstream.stream.formats import InputFormat
from cfstream.stream.kafka.sink import COHORT_BYTES
from cfstream.stream.source import Delivery, StreamStatus
from cfstream.times import parse_moment
from tests.support.applicants import decisions
from tests.support.running.daemon import DEADLINE, json_lines, wait_for
from tests.support.running.served_cohorts import undisturbed

MONITOR = 'threshold = 0.5\nepsilon = 0.2\nmaturity = "40d"\nsegment_by = "region"'
SPECS = [MonitorSpec(Settings(name="loans", threshold=0.5, epsilon=0.2))]


def month(number, count=300, epsilon=0.2, seed=None):
    time = f"2024-{number:02}-15T00:00:00Z"
    return [one | {"time": time} for one in decisions(count, seed or number, epsilon)]


SPRING = [*month(1), *month(2), *month(3), *month(4)]


def names(report):
    return [cohort["name"] for cohort in report["monitors"][0]["cohorts"]]


@pytest.mark.slow
def test_the_route_gives_what_a_monitor_gives(serve, tmp_path):
    client = serve(MONITOR)
    assert names(client.cohorts()) == []
    client.post(SPRING)
    assert client.cohorts() == undisturbed(tmp_path, SPRING, MONITOR)
    limited = client.cohorts("from=2024-02&to=2024-Q1")
    assert client.request("/?from=2020&to=2021").status == 404
    assert b"Decisions from 2024-02 to 2024-03" in client.request("/?from=2024-02&to=2024-Q1").body
    assert limited == undisturbed(tmp_path, SPRING, MONITOR, first="2024-02", last="2024-Q1")
    assert names(limited) == ["2024-02", "2024-03"]
    for query, count in (("", 3), ("segments=false", 0)):
        assert len(client.cohorts(query)["monitors"][0]["overall"]["segments"]) == count


def test_one_monitor_can_be_asked_for(serve):
    client = serve('threshold = 0.5\n[[monitor]]\nname = "cards"\nthreshold = 0.5\ncohort = "none"')
    assert [one["name"] for one in client.cohorts("monitor=cards")["monitors"]] == ["cards"]
    assert client.request("/metrics").status == 200


def test_a_bad_parameter_gets_400_and_the_cause(serve):
    client = serve()
    for query, cause in {
        "from=May": '"May" is neither a period',
        "to=": "is neither a period",
        "to=2024-13": '"2024-13" is neither a period',
        "to=0000": "is neither a period",
        "from=2024-05-04T25:00:00Z": "2024-05-04T25",
        "from=2024-05&to=2024-04": "give the earlier first",
        "monitor=cards": "must be one of: loans",
        "segments=some": "segments=false",
        "since=2024": "from, to",
    }.items():
        reply = client.request(f"/api/v1/cohorts?{query}")
        assert reply.status == 400 and cause in reply.json()["error"], (query, reply.body)
    assert names(client.cohorts("from=0001&to=9999")) == []


@pytest.mark.slow
def test_slow_requests_hold_up_nothing_else(serve, monkeypatch):
    entered, release, segments = threading.Event(), threading.Event(), CohortAnalysis.segments

    def slowly(*given, **named):
        entered.set()
        assert release.wait(DEADLINE)
        return segments(*given, **named)

    monkeypatch.setattr(CohortAnalysis, "segments", slowly)
    client = serve(MONITOR)
    client.post(month(1))
    with ThreadPoolExecutor(40) as pool:
        waiting = [pool.submit(client.cohorts) for _ in range(40)]
        try:
            assert entered.wait(DEADLINE)
            assert client.post(month(2, 7)).status == client.request("/-/healthy").status == 200
            assert client.metric("cfstream_cohort_cases", cohort="open", kind="all") == 7
            assert names(client.cohorts("segments=false")) == ["2024-01", "2024-02"]
            assert not any(one.done() for one in waiting)
        finally:
            release.set()
        assert all(one.result()["monitors"] for one in waiting)


def cohort_series(client):
    lines = client.request("/metrics").body.decode().splitlines()
    return {line.split()[0] for line in lines if line.startswith("cfstream_cohort_")}


@pytest.mark.slow
def test_metrics_follow_the_latest_cohorts_and_months_add_no_series(serve):
    client = serve(MONITOR)
    client.post(SPRING)
    cohorts = client.cohorts("from=2024-02")["monitors"][0]["cohorts"]
    for role, cohort in zip(("final", "ended", "open"), cohorts, strict=True):
        recall = cohort["figures"]["recall"]
        for name, labels, value in [
            ("start_timestamp_seconds", {}, parse_moment(cohort["start"])),
            ("state", {"state": "maturing" if role == "ended" else role}, 1),
            ("valid", {}, 1),
            ("cdf_error_bound", {"label": "1"}, cohort["labels"]["1"]["eta"]),
            *((end, {"figure": "recall"}, recall[end]) for end in ("lower", "upper", "floor")),
        ]:
            assert client.metric(f"cfstream_cohort_{name}", cohort=role, **labels) == value
    before = cohort_series(client)
    client.post([*month(5), *month(6)])
    assert cohort_series(client) == before
    assert before and "segment" not in str(before) and "2024" not in str(before)


@pytest.mark.slow
def test_a_coin_that_fails_raises_an_alert_until_two_cohorts_have_followed(serve, logged):
    client = serve(MONITOR)

    def alert():
        client.request("/metrics")
        alerts = client.snapshot()["monitors"][0]["alerts"]
        return next((one["message"] for one in alerts if one["name"] == "CohortInvalid"), None)

    client.post([*month(1), *month(2, epsilon=0.9)])
    wait_for(lambda: "CohortInvalid: " in str(logged("state_changed")))
    assert "in 2024-02." in alert() and "were due" in alert()
    assert client.metric("cfstream_alert", alert="CohortInvalid") == 1
    assert [client.metric("cfstream_cohort_valid", cohort=c) for c in ("ended", "open")] == [1, 0]
    client.post(month(3))
    assert "in 2024-02." in alert()
    client.post(month(4))
    assert alert() is None


class Feed:
    """A driver with one stream, whose state the test dictates."""

    def __init__(self, engine):
        self.driver = EngineDriver(
            engine, Streams([HttpSourceSettings(name="a")]), EngineLock(), Health()
        )

    def take(self, events, caught_up):
        batch = JsonDecoder(InputFormat()).lines(json_lines(events), "a")
        self.driver.take_delivery(Delivery("a", batch, {}), 0)
        self.driver.streams.update("a", [StreamStatus("a", True, caught_up)])
        self.driver.advance()
        return self.driver.engine


def narrow_months(engine):
    """Those whose interval is narrower than a reactive monitor's, and whether a note explains."""
    [source] = engine.cohort_sources()
    reactive = MonitorSpec(msgspec.structs.replace(source.settings, reactive=True))
    own, wide = (
        CohortReporter().report([one], Selection(latest=12)).monitors[0]
        for one in (source, dataclasses.replace(source, spec=reactive))
    )
    pairs = zip(own.cohorts, wide.cohorts, strict=True)
    narrow = [int(a.name[-2:]) for a, b in pairs if a.figures["recall"] != b.figures["recall"]]
    return narrow, "is behind" in str(own.notes)


@pytest.mark.slow
def test_only_the_cohorts_that_a_backlog_reaches_are_wide():
    feed = Feed(Engine(SPECS))
    assert narrow_months(feed.take(SPRING, caught_up=False)) == ([], True)
    assert narrow_months(feed.take([], caught_up=True)) == ([1, 2, 3], False)

    late_outcome = {"id": SPRING[0]["id"], "label": 1, "time": "2024-01-20T00:00:00Z"}
    busy = feed.take([*month(4, seed=40), late_outcome], caught_up=False)
    busy.check(latch=False)
    assert narrow_months(busy) == ([1, 2, 3], False)

    feed = Feed(Engine.restore(SPECS, busy.dump(), busy.cases(False)))
    assert narrow_months(feed.take([], caught_up=False)) == ([1, 2, 3], False)
    assert narrow_months(feed.take(month(2, seed=20), caught_up=False)) == ([1], True)
    saved = feed.driver.engine.dump()
    assert narrow_months(Engine.restore(SPECS, saved, None)) == ([1], True)
    assert narrow_months(feed.take([], caught_up=True)) == ([1, 2, 3], False)

    for shards in ([saved, busy.dump()], [busy.dump(), saved]):
        assert narrow_months(Engine.merged(SPECS, shards)) == ([1], True)


@pytest.mark.slow
@pytest.mark.parametrize("source", ["http", "backfill"])
def test_the_saved_state_gives_what_the_daemon_gave(serve, tmp_path, source):
    (tmp_path / "history.jsonl").write_bytes(json_lines(SPRING))
    if source == "http":
        client = serve(MONITOR)
        client.post(SPRING)
    else:
        client = serve(MONITOR, 'kind = "file"\npath = "history.jsonl"\nbackfill = true')
        wait_for(lambda: client.snapshot()["as_of"])
    client.daemon.stop()
    engine = read_engine(tmp_path / "state", load_config(tmp_path / "cfstream.toml").specs())
    saved = CohortReporter().report(engine.cohort_sources(), Selection())
    assert json.loads(saved.to_json()) == undisturbed(tmp_path, SPRING, MONITOR)


@pytest.fixture(scope="module")
def segmented():
    monitor = Monitor(threshold=0.5, epsilon=0.2, segment_by="region")
    monitor.update_many(one | {"region": f"r{int(one['score'] * 8)}"} for one in month(1))
    return monitor.cohorts().monitors[0].cohorts[0]


@settings(max_examples=50)
@given(room=st.integers(0, 40_000))
def test_a_shortened_cohort_fits_and_keeps_its_largest_segments(segmented, room):
    short = shortened(segmented, room)
    assert len(msgspec.json.encode(short)) <= room or not short.segments
    assert (short.figures, short.bands) == (segmented.figures, segmented.bands)
    sizes = [
        sorted((one.cases.all for one in c.segments), reverse=True) for c in (short, segmented)
    ]
    assert sizes[0] == sizes[1][: len(sizes[0])]
    if short != segmented:
        assert f"the {len(sizes[1]) - len(sizes[0])} smallest" in short.notes[-1]


def test_a_cohort_of_ten_times_a_records_size_is_shortened_to_fit(segmented):
    copies = 10 * COHORT_BYTES // len(msgspec.json.encode(segmented.segments)) + 1
    huge = msgspec.structs.replace(segmented, segments=segmented.segments * copies)
    assert 0.99 * COHORT_BYTES < len(msgspec.json.encode(shortened(huge, COHORT_BYTES))) <= 10**6
