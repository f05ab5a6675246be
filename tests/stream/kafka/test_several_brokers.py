"""A cluster of its own: a node that holds the controller, and two brokers that may fail."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from confluent_kafka.admin import NewTopic
from kafka.errors import KafkaError

from cfstream.stream.kafka.admin import Admin
from cfstream.stream.kafka.records import UnavailableError
from cfstream.stream.kafka.settings import Brokers, KafkaSourceSettings
from cfstream.stream.kafka.writer import FencingWriter, Record, Writer
from scripts.kafka.broker import Broker, BrokerUnavailableError
from tests.support.needs import unavailable
from tests.support.running.daemon import wait_for
from tests.support.running.kafka import CLIENTS, PATIENCE, Kafka, unique
from tests.support.running.kafka_reading import Reading, decisions

pytestmark = [pytest.mark.xdist_group("several brokers"), pytest.mark.slow]


class Cluster(Kafka):
    def topic_on(self, *brokers):
        name, config = unique("topic"), {"unclean.leader.election.enable": "true"}
        nodes = [broker.node for broker in brokers]
        new = NewTopic(name, 1, replica_assignment=[nodes], config=config)
        self.admin.create_topics([new])[name].result(PATIENCE)
        self.wait_for_leader(name, brokers[0])
        return name

    def wait_for_leader(self, topic, broker, in_sync=None):
        def is_so():
            with closing(Admin(Brokers(bootstrap_servers=self.address))) as admin:
                [described] = admin._client.describe_topics([topic])
            return any(
                one["leader_id"] == (broker.node if broker else -1)
                and in_sync in (None, len(one["isr_nodes"]))
                for one in described["partitions"]
            )

        def ask():
            try:
                return is_so()
            except (UnavailableError, KafkaError):
                return False

        wait_for(ask, "the leader")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    def node(**options):
        quick = {"broker.session.timeout.ms": 3000}
        return Broker(tmp_path_factory.mktemp("kafka"), properties=quick, **options)

    try:
        first = node()
    except BrokerUnavailableError as error:
        unavailable(str(error))
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        further = [pool.submit(node, joins=first) for _ in range(2)]
        cluster = Cluster(stack.enter_context(first), None)
        # Kafka's own topics are made while only the node that never fails can hold them.
        cluster.committed("any")
        FencingWriter(Brokers(bootstrap_servers=cluster.address), "any").close()
        cluster.a, cluster.b = pool.map(stack.enter_context, [one.result() for one in further])
        yield cluster


@pytest.fixture
def reader(cluster):
    with ExitStack() as stack:

        def open_source(topic, client=CLIENTS[0], positions=None, servers=cluster.address):
            settings = KafkaSourceSettings(
                name="k", topics=(topic,), client=client, bootstrap_servers=servers, group_id="g"
            )
            reading = Reading(settings, positions)
            stack.callback(reading.source.close)
            return reading

        yield open_source


def test_a_frozen_bootstrap_broker_is_passed_over_or_else_named(cluster, reader, monkeypatch):
    topic, spare = cluster.topic_on(cluster.broker), cluster.topic_on(cluster.b)
    cluster.send(topic, decisions([1]))
    with cluster.b.frozen():
        cluster.wait_for_leader(spare, None)
        for client in CLIENTS * 3:
            reading = reader(topic, client, servers=(cluster.b.address(), cluster.address))
            reading.until(lambda r=reading: r.scores or r.source.status()[0].problem)
            assert reading.scores == [1], reading.source.status()
        monkeypatch.setattr("cfstream.stream.kafka.connection.CONNECT_SECONDS", 1)
        alone = reader(topic, servers=cluster.b.address())
        alone.until(lambda: alone.source.status()[0].problem)
        assert "it may be frozen" in alone.source.status()[0].problem
    cluster.wait_for_leader(spare, cluster.b)


def test_a_closed_writer_sends_nothing_more(cluster, reader, monkeypatch):
    topic, brokers = cluster.topic_on(cluster.b), Brokers(bootstrap_servers=cluster.address)
    before = set(threading.enumerate())
    with cluster.b.frozen(), monkeypatch.context() as patch:
        cluster.wait_for_leader(topic, None)
        writers = [Writer(brokers), FencingWriter(brokers, unique("writer"))]
        patch.setattr("cfstream.stream.kafka.writer.ANSWER_SECONDS", 0.5)
        for writer in writers:
            with pytest.raises(UnavailableError):
                writer.write([Record(topic, b"alert", b'{"score": 1}', 0)])
            writer.close()
        wait_for(lambda: set(threading.enumerate()) <= before, "the writers' threads to end", 10)
    cluster.wait_for_leader(topic, cluster.b)
    cluster.send(topic, decisions([2]))
    time.sleep(0.5)
    assert reader(topic).caught_up(1).scores == [2]


def test_an_unclean_election_is_a_loss_and_a_clean_one_is_none(cluster, reader):
    """It comes last, since it leaves a broker stopped."""
    a, b = cluster.a, cluster.b
    unclean, clean = cluster.topic_on(a, b), cluster.topic_on(b, cluster.broker)
    cluster.wait_for_leader(unclean, a, in_sync=2)
    for topic in (unclean, clean):
        cluster.send(topic, decisions(range(200)))
    unharmed = [reader(clean, client).caught_up(200) for client in CLIENTS]
    with b.frozen():
        cluster.wait_for_leader(unclean, a, in_sync=1)
        cluster.send(unclean, decisions(range(200, 300)))
        running = [reader(unclean, client).caught_up(300) for client in CLIENTS]
        saved = dict(running[0].positions)
        a.stop()
    cluster.wait_for_leader(unclean, b)
    # The new leader's log grows past the old position, so its end shows nothing.
    cluster.send(unclean, decisions(range(300, 500)), producer=cluster.producer())
    cluster.send(clean, decisions(range(200, 300)))
    for client in CLIENTS:
        restarted = reader(unclean, client, saved).caught_up(100)
        assert (restarted.scores, restarted.lost) == (list(range(300, 500)), 100)
    for reading in running:
        assert (reading.caught_up(500).scores, reading.lost) == (list(range(500)), 100)
    for reading in unharmed:
        assert (reading.caught_up(300).scores, reading.lost) == (list(range(300)), 0)
