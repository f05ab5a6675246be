"""No event keeps a group of workers from counting the others, on a real broker."""

import json

import pytest

from cfstream.daemon import Daemon
from cfstream.daemon.runtime import periodic_task
from cfstream.monitor.engine import Engine
from tests.daemon.cluster.test_scale_out import worker_source
from tests.support.running.daemon import wait_for, write_config
from tests.support.running.kafka import ONE_BROKER, unique

pytestmark = [pytest.mark.slow, ONE_BROKER]
EVENTS = [{"id": n, "score": n / 100} for n in range(40)]


def break_ingest(monkeypatch, fails):
    """The engine counts the batch and then fails, so that saving it would count it twice."""
    ingest = Engine.ingest

    def fragile(engine, batch, *rest):
        ingested = ingest(engine, batch, *rest)
        if fails(batch):
            raise OverflowError
        return ingested

    monkeypatch.setattr(Engine, "ingest", fragile)


def test_only_the_events_that_make_a_shard_fail_are_set_aside(
    kafka, serve, monkeypatch, tmp_path, logged
):
    break_ingest(monkeypatch, lambda batch: 0.03 in batch.score or 0.33 in batch.score)
    topic, group = kafka.topic(2), unique("group")
    source = worker_source(kafka, topic, group_id=group)
    # One comes before its shard has ever been saved, and the other after.
    kafka.send_by_id(topic, EVENTS[:20], 2)
    worker = serve(source=source)
    worker.wait_until_read(20)
    kafka.send_by_id(topic, EVENTS[20:], 2)
    worker.wait_until_read(40)
    worker.daemon.stop()
    letters = map(json.loads, (tmp_path / "state" / "dead-letters.jsonl").read_text().splitlines())
    causes = {letter["fields"]["score"]: "set aside" in letter["cause"] for letter in letters}
    assert causes == {"0.03": True, "0.33": True}

    kafka.send(topic, [{"score": 0.7}])
    snapshot = serve(source=source).wait_until_read(41)
    events = snapshot["events"]
    assert (events["read"], events["rejected"], events["duplicates"]) == (41, 2, 0)
    assert snapshot["monitors"][0]["arrivals"]["censored"] == 38
    assert len(logged("set_aside")) == len(logged("bug")) == 2


def test_a_fault_that_no_event_repeats_stops_the_worker_and_costs_nothing(
    kafka, serve, monkeypatch, tmp_path
):
    faults = [True]
    break_ingest(monkeypatch, lambda batch: len(batch) and faults and faults.pop())
    kafka.send(topic := kafka.topic(), EVENTS)
    source = worker_source(kafka, topic)
    with pytest.raises(OverflowError), Daemon(write_config(tmp_path, source=source)) as daemon:
        wait_for(lambda: daemon.has_failed)
    events = serve(source=source).wait_until_read(40)["events"]
    assert (events["read"], events["rejected"], events["duplicates"]) == (40, 0, 0)


def test_a_fault_in_the_checks_takes_the_bounds_away_and_counting_goes_on(
    kafka, serve, monkeypatch
):
    monkeypatch.setattr(periodic_task, "_SECONDS_AFTER_A_BUG", 0.5)
    topic, group = kafka.topic(), unique("group")
    kafka.send(topic, EVENTS[:20])
    worker = serve(source=worker_source(kafka, topic, group_id=group))
    worker.wait_until_read(20)
    with monkeypatch.context() as patch:
        patch.setattr(Engine, "check", lambda *_, **__: 1 / 0)
        kafka.send(topic, EVENTS[20:])
        wait_for(lambda: worker.daemon.has_failed or kafka.committed(group) == {(topic, 0): 40})
        assert not worker.daemon.has_failed
        wait_for(lambda: not worker.snapshot()["monitors"])
    assert worker.wait_until_read(40)["monitors"][0]["open_cases"] == 40
