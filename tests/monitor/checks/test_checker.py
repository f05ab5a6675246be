"""Checks are a step of ingest: what is saved does not depend on who read it."""

import re
from pathlib import Path

import numpy as np
import pytest

import cfstream
from cfstream.config.tables import HttpSourceSettings
from cfstream.daemon.ingest.streams import Streams
from cfstream.daemon.runtime.engine_lock import EngineLock
from cfstream.daemon.runtime.health import Health
from cfstream.daemon.standalone.engine_driver import EngineDriver
from cfstream.monitor.engine import Engine, ReportDetail
from cfstream.monitor.setup.settings import PolicyChange
from cfstream.monitor.state import saved
from cfstream.stream.decoding import JsonDecoder
from cfstream.stream.formats import InputFormat
from cfstream.stream.source import Delivery, StreamStatus
from tests.support.cases import spec_of


def decisions(seed, rate, size=400, day="2024-01-05"):
    """Declined cases, explored at this rate where the policy says 0.2."""
    rng = np.random.default_rng(seed)
    records = [
        {"score": score, "explored": bool(coin < rate), "time": day, "shop": "ab"[n % 2]}
        for n, (score, coin) in enumerate((rng.random((size, 2)) * [0.5, 1]).tolist())
    ]
    return JsonDecoder(InputFormat(), {"shop"}).records(records, "a", np.arange(size))


def driven(rates, *, read, **settings):
    """The dump after each batch, and after the one check at the end."""
    engine = Engine([spec_of(threshold=0.5, epsilon=0.2, segment_by="shop", **settings)])
    driver = EngineDriver(engine, Streams([HttpSourceSettings(name="a")]), EngineLock(), Health())
    driver.streams.update("a", [StreamStatus("a", True, caught_up=True)])
    dumps, shown = [], []
    for seed, rate in enumerate(rates):
        driver.take_delivery(Delivery("a", decisions(seed, rate), {}), 0)
        driver.advance()
        if read:
            driver._snapshots.clear()
            shown.append([driver.snapshot(detail) for detail in ReportDetail][-1].monitors[0].valid)
            engine.cohort_sources()
        dumps.append(engine.dump())
    driver.check()
    return [*dumps, engine.dump()], shown


@pytest.mark.parametrize("segment_alerts", [False, True])
def test_what_is_saved_is_the_same_with_and_without_reads(segment_alerts):
    settings = {"segment_alerts": segment_alerts, "window": "30d"}
    unread, _ = driven([0.2, 0.9, 0.2], read=False, **settings)
    read, shown = driven([0.2, 0.9, 0.2], read=True, **settings)
    assert read == unread
    assert shown == [True, False, False]
    before, after = (saved.decode(dump).monitors["default"].marks for dump in read[-2:])
    assert not before["failures"]
    assert not before["splits"]
    assert len(after["failures"]) == 3
    assert after["splits"]


def test_a_sum_of_shards_drops_advice_when_the_policy_changes():
    change = PolicyChange(start="2024-02-01", threshold=0.6)
    specs = [spec_of(threshold=0.5, target_eta=0.01, policy=(change,))]
    shard = Engine(specs)
    shard.ingest(decisions(0, 0))

    def next_sum(before):
        total = Engine.merged(specs, [shard.dump()])
        total.succeed(before)
        return total

    first = Engine.merged(specs, [shard.dump()])
    first.advise("default", None, "Explore a tenth.")
    assert "Explore a tenth." in str(next_sum(first).report("default").alerts)
    shard.ingest(decisions(1, 0, day="2024-02-05"))
    later = next_sum(first).report("default")
    assert later.status == "blocked"
    assert "Explore a tenth." not in str(later.alerts)


def test_only_the_state_and_the_cohorts_source_touch_the_counts():
    root = Path(cfstream.__file__).parent
    reaching = {
        str(file.relative_to(root))
        for file in root.rglob("*.py")
        if file.parent.name != "state" and re.search(r"state\.counts\b", file.read_text())
    }
    assert reaching <= {"monitor/cohorts/source.py"}


@pytest.mark.parametrize("alerts", [False, True])
def test_a_look_shows_what_a_check_would_latch(alerts):
    spec = spec_of(threshold=0.5, epsilon=0.2, segment_by="shop", segment_alerts=alerts)
    checked, looked = Engine([spec]), Engine([spec])
    for seed, rate in enumerate([0.2, 0.9]):
        for engine in (checked, looked):
            engine.ingest(decisions(seed, rate))
        checked.check()
        looked.look(redate=True)
        assert (snapshot := looked.snapshot()) == checked.snapshot()
    assert [report.valid for report in snapshot.monitors] == [False] * 3
    assert [bool(report.alerts) for report in snapshot.monitors] == [True, alerts, alerts]
    assert not saved.decode(looked.dump()).monitors["default"].marks["failures"]
