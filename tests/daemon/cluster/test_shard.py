"""Saving and taking over one shard, on a real broker."""

import threading
from contextlib import ExitStack, closing
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from cfstream.daemon.cluster.checkpoint import saved_cases
from cfstream.daemon.cluster.group import ConsumerGroup
from cfstream.daemon.cluster.shard import Shard, UnsoundShardError
from cfstream.daemon.cluster.topics import prepare_topics
from cfstream.daemon.ingest.set_aside import SetAside
from cfstream.errors import CfstreamError
from cfstream.events.batch import Batch
from cfstream.events.ids import digest_ids
from cfstream.monitor.engine import Engine, MonitorSpec
from cfstream.monitor.setup.settings import Settings
from cfstream.storage.id_key import IdKey
from cfstream.stream.kafka.records import KafkaRefusedError
from cfstream.stream.kafka.settings import KafkaSourceSettings, SaslSettings
from cfstream.stream.kafka.writer import FencedError
from cfstream.stream.source import Delivery, StreamStatus
from tests.support.running.kafka import ONE_BROKER, PASSWORD, USER, unique

pytestmark = [pytest.mark.slow, ONE_BROKER]
SPECS = [MonitorSpec(Settings(name="loans", threshold=0.5))]


def new_group(kafka, **more):
    given = {"bootstrap_servers": kafka.address, "group_id": unique("group")} | more
    settings = KafkaSourceSettings(name="k", scale_out=True, **{"topics": (kafka.topic(),)} | given)
    return ConsumerGroup(settings, SPECS, prepare_topics(settings))


@pytest.fixture
def take_over():
    with ExitStack() as stack:
        stopping, set_aside = threading.Event(), SetAside()
        yield lambda group: stack.enter_context(closing(Shard(group, 0, stopping, set_aside)))


def feed(shard, ids, time=np.nan):
    columns = {"digest": digest_ids(list(ids)), "time": np.full(len(ids), time, float)}
    batch = Batch.of(np.random.default_rng(0).random(len(ids)), **columns)
    return shard.take(Delivery("k/t/0", batch, {"offset": ids[-1] + 1}))


def test_an_owner_that_lost_its_shard_cannot_overwrite_its_successor(kafka, take_over):
    group = new_group(kafka)
    zombie = take_over(group)
    feed(zombie, range(10))
    zombie.save({})

    successor = take_over(group)
    feed(successor, range(10, 30))
    successor.save({})
    feed(zombie, range(1000, 1005))
    with pytest.raises(FencedError):
        zombie.save({})

    third = take_over(group)
    assert (third.engine.open_cases, third.positions) == (30, {"k/t/0": {"offset": 30}})


def test_a_save_that_is_under_way_at_the_takeover_leaves_no_trace(kafka, take_over, monkeypatch):
    group, successors = new_group(kafka), []
    zombie = take_over(group)
    feed(zombie, range(10))
    zombie.save({})
    feed(zombie, range(10, 20))
    # Every record is on the broker, and only the commit is missing.
    monkeypatch.setattr(
        "cfstream.stream.kafka.writer._in_time",
        lambda commit: (successors.append(take_over(group)), commit()),
    )
    with pytest.raises(FencedError):
        zombie.save({})
    assert [shard.engine.open_cases for shard in (*successors, take_over(group))] == [10, 10]


@pytest.mark.parametrize("client", ["kafka-python", "confluent-kafka"])
def test_state_far_over_the_limit_on_a_record_moves_whole(kafka, take_over, client):
    group = new_group(kafka, client=client)
    first = take_over(group)
    feed(first, range(200_000))
    first.save({"noise": np.random.default_rng(0).bytes(3 << 20)})
    second = take_over(group)
    assert second.engine.open_cases == 200_000
    assert feed(second, range(199_990, 200_010)).duplicates == 10


@pytest.mark.parametrize(
    ("emptied", "message"),
    [("state_topic", "lacks the record cases/0"), ("summary_topic", "does not know")],
)
def test_a_state_topic_that_was_emptied_is_refused(kafka, take_over, emptied, message):
    group = new_group(kafka)
    shard = take_over(group)
    feed(shard, range(10))
    shard.save({})
    shard.close()
    kafka.delete_topic(getattr(group.settings, emptied))
    kafka.topic(name=getattr(group.settings, emptied), cleanup_policy="compact")
    with pytest.raises(CfstreamError, match=f"state is damaged: .*{message}"):
        take_over(group)


def test_a_takeover_during_a_restore_is_not_mistaken_for_damage(kafka, take_over, monkeypatch):
    group = new_group(kafka)
    first = take_over(group)
    feed(first, range(10))
    first.save({})

    def overtaken(entries, log, place):
        monkeypatch.undo()
        later = take_over(group)
        feed(later, range(10, 20))
        later.save({})
        return saved_cases(entries, log, place)

    monkeypatch.setattr("cfstream.daemon.cluster.shard.saved_cases", overtaken)
    with pytest.raises(FencedError):
        take_over(group)


def test_a_shard_with_a_backlog_reads_on_before_it_follows_the_clock(kafka, take_over):
    shard = take_over(new_group(kafka))
    feed(shard, range(1), time=100)
    shard.update([StreamStatus("k/t/0", connected=True, caught_up=False)])
    assert not shard.follow(200)
    feed(shard, range(1, 2), time=200)
    assert shard.follow(200)
    shard.update([StreamStatus("k/t/0", connected=True, caught_up=True)])
    assert shard.follow(300)
    assert shard.engine.as_of == 300


def test_cases_without_ids_on_two_topics_all_mature(kafka, take_over):
    specs = [MonitorSpec(Settings(name="loans", threshold=0.5, maturity="1d"))]
    shard = take_over(replace(new_group(kafka), specs=specs))
    for stream in ("k/web/0", "k/branch/0"):
        shard.take(Delivery(stream, Batch.of(np.full(10, 0.9), time=np.zeros(10)), {"offset": 10}))
    shard.engine.advance_to(2 * 86_400)
    outcomes = shard.engine.snapshot().monitors[0].outcomes
    assert (outcomes.immature, outcomes.missing) == (0, 20)


def test_a_config_that_contradicts_a_shard_is_refused_unless_a_reload_made_it(kafka, take_over):
    group = new_group(kafka)
    first = take_over(group)
    feed(first, range(10))
    first.save({})

    renamed = msgspec.structs.replace(group.settings, name="other")
    with pytest.raises(CfstreamError, match='saved by a source named "k"'):
        take_over(replace(group, settings=renamed))
    others = [MonitorSpec(Settings(name="cards", threshold=0.5))]
    with pytest.raises(CfstreamError, match="remove a monitor by reloading every worker"):
        take_over(replace(group, specs=others))
    engine = take_over(group.reloaded(group.settings, others)).engine
    assert ([one.name for one in engine.snapshot().monitors], engine.open_cases) == (["cards"], 10)


def test_the_acls_in_the_docs_are_enough(kafka, take_over, monkeypatch):
    monkeypatch.setenv("KAFKA_PASSWORD", PASSWORD)
    topic, name = kafka.topic(), unique("group")
    kafka.allow("TOPIC", topic, "READ")
    kafka.allow("GROUP", name, "READ")
    kafka.allow("TOPIC", f"{name}.", "CREATE", "DESCRIBE_CONFIGS", "READ", "WRITE")
    group = new_group(
        kafka,
        topics=(topic,),
        group_id=name,
        bootstrap_servers=kafka.broker.address("SASL_PLAINTEXT"),
        sasl=SaslSettings(mechanism="PLAIN", username=USER, password_env="KAFKA_PASSWORD"),
    )
    with pytest.raises(KafkaRefusedError, match="ACLs"):
        take_over(group)
    kafka.allow("TRANSACTIONAL_ID", f"{name}.", "WRITE")
    shard = take_over(group)
    feed(shard, range(10))
    shard.save({})
    assert take_over(group).engine.open_cases == 10


@pytest.mark.parametrize(
    ("saved_with", "complaints"),
    [
        ("k" * 32, {None: "an id key that the config", "x" * 32: "an id key that the config"}),
        (None, {"k" * 32: "only new state .* a new group_id"}),
    ],
    ids=["with a key", "without"],
)
def test_a_shard_opens_only_under_the_key_that_saved_it(kafka, take_over, saved_with, complaints):
    group = replace(new_group(kafka), id_key=IdKey(saved_with))
    first = take_over(group)
    feed(first, range(10))
    first.save({})
    for secret, complaint in complaints.items():
        with pytest.raises(CfstreamError, match=complaint):
            take_over(replace(group, id_key=IdKey(secret)))
    assert feed(take_over(group.reloaded(group.settings, SPECS)), range(20)).duplicates == 10


def test_an_event_on_which_the_clock_fails_is_set_aside_unless_it_is_saved(
    kafka, take_over, monkeypatch
):
    advance_to = Engine.advance_to

    def fragile(engine, moment):
        if 13 in engine.latest.values():
            raise OverflowError
        advance_to(engine, moment)

    monkeypatch.setattr(Engine, "advance_to", fragile)
    shard = take_over(group := new_group(kafka))
    shard.update([StreamStatus("k/t/0", connected=True, caught_up=True)])
    feed(shard, range(1), time=13)
    with pytest.raises(UnsoundShardError):
        shard.follow(13)
    shard = take_over(group)
    assert "set aside" in feed(shard, range(1), time=13).rejections[0].cause

    shard.update([StreamStatus("k/t/0", connected=True, caught_up=True)])
    feed(shard, range(1, 2), time=13)
    shard.save({})
    with pytest.raises(OverflowError):
        shard.follow(13)
