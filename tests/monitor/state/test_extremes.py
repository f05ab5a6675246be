"""No event can stop the engine, and no stray one can carry its clock away."""

import time

import msgspec
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from cfstream.events.batch import Batch, Categories
from cfstream.monitor.engine import Engine, MonitorSpec
from cfstream.monitor.setup.settings import Settings
from cfstream.publish.metrics import render_metrics
from cfstream.publish.page import render_page
from cfstream.stream.decoding import JsonDecoder
from cfstream.stream.formats import InputFormat
from cfstream.times import format_moment, parse_moment
from tests.support.running.daemon import json_lines

DAY = 86_400
START = parse_moment("2020-01-01")


def engine_with(**given):
    return Engine([MonitorSpec(Settings(name="loans", threshold=0.5, **given))])


def feed(engine, events, stream="log"):
    ingested = engine.ingest(
        JsonDecoder(InputFormat(), ()).lines(json_lines(events), "line"), stream
    )
    engine.advance()
    return ingested


def history(count=50):
    return [{"id": n, "score": 0.7, "time": START + 3600 * n} for n in range(count)]


TIMES = ["0001-01-01T00:00:00Z", "0001-01-01T00:00:00+01:00", "1000-01-01", "1601-01-01"]
TIMES += ["1970-01-01", "2020-01-01", "2099-01-01", "8999-12-31", "9999-12-31T23:59:59-12:00"]
NUMBERS = st.sampled_from([0.4, 0.7, 0, 5e-324, 1e39, 1e100, -1e100, 1.7e308, -1.7e308])
EVENTS = st.fixed_dictionaries(
    {"id": st.integers(0, 5), "time": st.sampled_from(TIMES)},
    optional={
        "score": NUMBERS,
        "amount": NUMBERS,
        "label": st.integers(0, 1),
        "explored": st.booleans(),
        "propensity": st.sampled_from([5e-324, 0.1, 1]),
    },
)
SETTINGS = [{}, {"retention": "1y"}, {"retention": "100y", "maturity": "99y", "window": "100y"}]
SETTINGS += [{"cohort": "month", "maturity": "30d"}]


@pytest.mark.slow
@settings(max_examples=40, deadline=None)
@example([{"score": 0.7, "time": TIMES[0]}, {"score": 0.7, "time": TIMES[5]}], SETTINGS[1])
@example([{"score": 0.7, "time": TIMES[1]}], SETTINGS[0])
@given(st.lists(EVENTS, max_size=8), st.sampled_from(SETTINGS))
def test_no_extreme_value_stops_counting_publishing_or_restoring(events, given):
    engine = engine_with(epsilon=0.1, **given)
    for event in events:
        feed(engine, [event])
    engine.check()
    engine.record_history()
    snapshot = engine.snapshot()
    assert snapshot.events.read == len(events)
    assert render_metrics(snapshot) and render_page(snapshot, engine.history(), {})
    restored = Engine.restore(engine.specs, engine.dump(), engine.cases(changed_only=False))
    assert msgspec.json.encode(restored.snapshot()) == msgspec.json.encode(snapshot)


def test_an_unset_time_is_rejected_and_a_saved_one_can_still_be_written():
    (rejection,) = feed(engine_with(), [{"score": 0.7, "time": TIMES[0]}]).rejections
    assert "years 1000 to 8999" in rejection.cause
    assert format_moment(-1e12) == "0001-01-01T00:00:00Z"


def test_unknown_monitors_are_refused_in_one_pass(monkeypatch):
    copies, pick = [], Batch.__getitem__
    monkeypatch.setattr(Batch, "__getitem__", lambda *given: copies.append(1) or pick(*given))
    names = ["loans", *map(str, range(500))]
    ingested = engine_with().ingest(Batch.of(np.zeros(501), monitor=Categories.of(names)))
    assert (ingested.taken, len(copies)) == (1, 1)
    assert str(ingested.rejections[-1]).startswith("event 501: there is no monitor '499'")


@pytest.mark.parametrize("stream", ["log", "another"])
def test_a_stray_outcome_closes_no_case_however_often_it_is_sent(stream):
    engine = engine_with(retention="1y")
    feed(engine, history())
    for _ in range(9):
        feed(engine, [{"id": 1, "label": 1, "time": time.time() // DAY * DAY}], stream)
    assert (engine.as_of, engine.open_cases) == (START + 3600 * 49, 50)
    assert feed(engine, history(60)[50:]).taken == 10


def test_the_clock_leaps_once_five_events_agree():
    engine, later = engine_with(), START + 400 * DAY
    feed(engine, history() + [{"score": 0.7, "time": later}] * 4)
    engine = Engine.restore(engine.specs, engine.dump(), ())
    assert engine.as_of < START + 3 * DAY
    feed(engine, [{"score": 0.7, "time": later}])
    assert engine.as_of == later


def test_a_stray_does_not_let_its_stream_pass_a_faster_one():
    engine = engine_with()
    ahead = Batch.of(np.zeros(30), time=np.full(30, START + 500 * DAY))
    engine.ingest(ahead, "fast")
    engine.ingest(Batch.of(np.zeros(30), time=np.append([START] * 29, START + 900 * DAY)), "slow")
    assert engine.clock_reading(["fast", "slow"]) == START


@given(st.permutations(range(70)), st.integers(1, 70))
@settings(max_examples=20, deadline=None)
def test_the_reading_is_the_same_for_any_order_and_batching(order, size):
    times = np.append(START + np.arange(10).repeat(3), [START + 99 * DAY] * 40)[order]
    digests = np.append(np.arange(1, 31), [99] * 40).astype(np.uint64)[order]
    engine = engine_with()
    for at in range(0, 70, size):
        engine.ingest(Batch.of(np.zeros(70), time=times, digest=digests)[at : at + size])
    assert engine.clock_reading(()) == START + 9


def test_an_unmatched_outcome_dated_in_the_future_does_not_outlive_retention():
    engine = engine_with(retention="1d")
    feed(engine, history(1))
    feed(engine, [{"id": "nobody", "label": 1, "time": "2099-01-01"}])
    assert engine.open_cases == 2
    engine.advance_to(START + 2 * DAY)
    assert engine.open_cases == 0
