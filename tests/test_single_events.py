"""`update` holds good events back. Nothing that a caller can see may show it."""

import pickle
import random
from datetime import UTC, date, datetime, timedelta, timezone
from uuid import UUID

import numpy as np
import pytest

from cfstream import CfstreamError, Monitor
from cfstream.monitor.engine import Engine

START = datetime(2024, 3, 1, tzinfo=UTC)
ODD = [
    *(None, "", " ", "n/a", "x" * 300, "\ud800", True, -1, 2, 0.5, 1e200, 10**400, 20240301),
    *(float("nan"), float("inf"), [1], {"a": 1}, b"a", np.float32(0.7), np.int64(1), np.True_),
    *("0.7", "2024-02-30", "2024-03-01T10:00:00", "2024-03-01T24:00:00Z", "0001-01-01"),
    *(datetime(2024, 3, 9), UUID(int=5), 202403011200, "2020-01-01T00:00:00Z", "other"),
]


def spelt(rng, moment):
    east = moment.astimezone(timezone(timedelta(hours=5.5)))
    seconds = moment.timestamp()
    ways = moment, east, east.isoformat(), seconds, int(seconds * 1000), moment.date()
    return rng.choice([*ways, f"{moment:%Y-%m-%d %H:%M:%S}Z", str(date(*moment.timetuple()[:3]))])


def drawn(rng, at):
    time = spelt(rng, START + timedelta(hours=3 * at + rng.uniform(-60, 60)))
    event = {"id": rng.choice([at, str(at - 3), at - 5, None]), "time": time}
    if rng.random() < 0.6:
        event |= {"score": rng.random(), "explored": rng.random() < 0.3, "propensity": 0.3}
        event |= {"shop": rng.choice(["a", 7, "b "]), "amount": rng.randrange(900)}
    if "score" not in event or rng.random() < 0.3:
        event |= {"Label": rng.choice([0, 1, "yes", False]), "monitor": "loans"}
    if rng.random() < 0.25:
        event[rng.choice([*event, "eligible", "accepted", "date"])] = rng.choice(ODD)
    return event


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:1 event was rejected")
@pytest.mark.parametrize(
    "settings",
    [{}, {"retention": "2d", "segment_by": "shop"}, {"time_zone": "Asia/Tokyo", "maturity": "1d"}],
)
def test_errors_and_figures_are_those_of_counting_each_event_at_once(settings):
    rng = random.Random(len(str(settings)))
    held, at_once = (Monitor(threshold=0.5, epsilon=0.3, **settings) for _ in range(2))
    rejected = 0
    for at in range(250):
        event = drawn(rng, at)
        if problems := at_once.update_many([event]):
            rejected += 1
            with pytest.raises(CfstreamError) as raised:
                held.update(event)
            assert [str(raised.value)] == problems
        else:
            held.update(event)
        if at % 100 == 99:
            assert held.report() == at_once.report()
    assert 20 < rejected < 150
    held = pickle.loads(pickle.dumps(held))
    assert held.snapshot() == at_once.snapshot()
    assert held.cohorts() == at_once.cohorts()


def test_good_events_are_counted_in_bulk_as_they_were_at_the_call(monkeypatch):
    sizes, ingest = [], Engine.ingest
    monkeypatch.setattr(
        Engine, "ingest", lambda self, batch: sizes.append(len(batch)) or ingest(self, batch)
    )
    monitor, event = Monitor(threshold=0.5, fields={"score": "model.p"}), {"model": {}}
    for at in range(4000):
        event["model"]["p"] = 0.9 if at < 1500 else 0.1
        monitor.update(event, id=at, time=START + timedelta(minutes=at))
    assert monitor.report().arrivals.disclosed == 1500
    # The event after each check is counted alone.
    assert sizes[:-4:2] == [100, 49, 74, 112, 168, 253, 380, 570, 856]
    assert set(sizes[1:-4:2]) == {1}
    assert sizes[-4:] == [960, 324, 1, 144]


def test_report_builds_the_whole_alone(monkeypatch):
    monitor = Monitor(threshold=0.5, segment_by="shop", window="9d")
    for at in range(20):
        monitor.update(score=at / 20, label=at % 2, shop=at % 3, time=START)
    whole = pickle.loads(pickle.dumps(monitor)).snapshot().monitors[0]
    for part in ("segments", "window"):
        monkeypatch.delattr(f"cfstream.monitor.reports.reporter.Reporter.{part}")
    monkeypatch.delattr("cfstream.monitor.counting.population_counts.PopulationCounts.segment")
    assert monitor.report() == whole
