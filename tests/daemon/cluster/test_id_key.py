"""Workers with a key for ids, on a real broker."""

import threading
from contextlib import closing

import pytest

from cfstream.config import load_config
from cfstream.daemon import Daemon
from cfstream.daemon.cluster.topics import read_all
from cfstream.daemon.cluster.wire import CaseChunk
from cfstream.events.ids import digest_ids
from cfstream.stream.kafka.admin import Admin
from cfstream.stream.kafka.records import Partition
from tests.daemon.cluster.test_scale_out import failure_of, worker_source
from tests.daemon.standalone.test_losses import configure
from tests.support.applicants import counts_and_bounds, decisions, with_late_outcomes
from tests.support.running.daemon import Client
from tests.support.running.kafka import ONE_BROKER
from tests.support.running.kafka_daemons import settled

pytestmark = [pytest.mark.slow, ONE_BROKER]
KEY = 'id_key_env = "ID_KEY"'
# The digests decide which cases a sample keeps.
MONITOR = "threshold = 0.5\nepsilon = 0.2\nsample = 0.5"


def saved_digests(config, shards):
    [settings] = load_config(config).sources
    with closing(Admin(settings.brokers)) as admin:
        return {
            digest
            for number in range(shards)
            for entry in read_all(
                settings, admin, Partition(settings.state_topic, number), threading.Event()
            )
            if isinstance(entry, CaseChunk)
            for digest in entry.unpack()["digest"].tolist()
        }


def test_with_a_key_the_topics_give_no_id_away_and_the_figures_are_a_single_daemons(
    kafka, tmp_path, monkeypatch
):
    monkeypatch.setenv("ID_KEY", "k" * 32)
    events = with_late_outcomes(decisions(600, epsilon=0.2))
    with Daemon(configure(tmp_path / "single", KEY, monitor=MONITOR)) as single:
        Client(single.url).post(events)
        expected = Client(single.url).snapshot()

    topic = kafka.topic(2)
    parts = {"every": "0.2s", "monitor": MONITOR, "source": worker_source(kafka, topic)}
    kafka.send_by_id(topic, events[:500], 2)
    with Daemon(configure(tmp_path / "first", KEY, **parts)) as first:
        Client(first.url).wait_until_read(500)
    kafka.send_by_id(topic, events[500:], 2)
    assert "an id key that the config" in failure_of(configure(tmp_path / "keyless", **parts))
    with Daemon(config := configure(tmp_path / "second", KEY, **parts)) as second:
        snapshot = settled([Client(second.url)], len(events), expected["as_of"])
    assert snapshot["events"] == expected["events"]
    assert counts_and_bounds(snapshot) == counts_and_bounds(expected)

    saved = saved_digests(config, 2)
    assert len(saved) == snapshot["monitors"][0]["open_cases"] > 200
    assert saved.isdisjoint(digest_ids([event["id"] for event in events]).tolist())
