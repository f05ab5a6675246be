"""The publisher's rules, with summaries in place of a broker."""

import threading
from types import SimpleNamespace

import pytest

from cfstream.daemon.cluster import publisher as publishing
from cfstream.daemon.cluster import wire
from cfstream.daemon.cluster.checkpoint import COUNTS, MEMORY, ShardSummary
from cfstream.daemon.cluster.group import ConsumerGroup
from cfstream.daemon.runtime.engine_lock import EngineLock
from cfstream.monitor.engine import Engine, MonitorSpec
from cfstream.monitor.setup.settings import Settings
from cfstream.stream.kafka.settings import KafkaSourceSettings

SPECS = [MonitorSpec(Settings(name="loans", threshold=0.5))]
SETTINGS = KafkaSourceSettings(name="k", bootstrap_servers="127.0.0.1", topics=("t",), group_id="g")


def summary(as_of=None, topics=("t",), monitors=("loans",), id_key=""):
    counts = Engine(SPECS).dump()
    stream = wire.StreamState("k/t/0", True, True, True, latest=100.0, lag=0, lost=0, problem=None)
    progress = wire.Progress(as_of, {}, (stream,), topics, monitors, id_key=id_key)
    blobs = {COUNTS: wire.Blob(1, wire.checksum(counts))}
    return ShardSummary(wire.Head(2, 0.0, progress, blobs, wire.CaseRange()), {COUNTS: counts})


@pytest.fixture
def publisher_after(monkeypatch):
    """The publisher of two shards, once it has read these summaries."""

    def run(*summaries):
        stopping = threading.Event()

        def read(_):
            stopping.set()
            return dict(enumerate(summaries))

        feed = SimpleNamespace(read=read, close=lambda: None)
        monkeypatch.setattr(publishing, "SummaryFeed", lambda *_: feed)
        publisher = publishing.Publisher(ConsumerGroup(SETTINGS, SPECS, 2), EngineLock(), stopping)
        publisher.term = object()
        publisher.run()
        return publisher

    return run


def test_summaries_in_step_give_bounds_and_the_next_time(publisher_after):
    publisher = publisher_after(summary(), summary())
    assert publisher.engine is not None
    assert publisher.next_time == 100


@pytest.mark.parametrize(
    ("others", "disagreement"),
    [
        ([], None),
        ([{"as_of": 50.0}], None),
        ([{"topics": ("t", "more")}], "topic more"),
        ([{"topics": ()}], "topic t"),
        ([{"monitors": ()}], 'monitor "loans"'),
    ],
)
def test_anything_less_gives_neither(publisher_after, others, disagreement):
    publisher = publisher_after(summary(), *(summary(**other) for other in others))
    assert (publisher.engine, publisher.next_time) == (None, None)
    assert (publisher.disagreement or "").partition(" is not in")[0] == (disagreement or "")


def test_what_an_earlier_term_remembered_is_not_saved_in_the_next(publisher_after):
    publisher = publisher_after(summary(), summary())
    assert MEMORY in publisher.blobs
    publisher.term = object()
    assert (publisher.blobs, publisher.engine) == ({}, None)


def test_shards_that_began_under_different_keys_are_named(publisher_after):
    publisher = publisher_after(summary(), summary(id_key="another"))
    assert publisher.engine is None
    assert "partition 1 and the publisher differ in their id key" in publisher.disagreement
