import threading

import pytest

from scripts.kafka.broker import free_ports
from tests.support.running.kafka import ONE_BROKER, PATIENCE, unique
from tests.support.running.kafka_reading import decisions

pytestmark = [pytest.mark.slow, ONE_BROKER]


def test_every_partition_of_every_topic_is_read_from_its_start(kafka, read):
    first, second = kafka.topic(2), kafka.topic(1)
    kafka.send(first, decisions([1, 2]), partition=0)
    kafka.send(first, decisions([3]), partition=1)
    kafka.send(second, decisions([4]))
    reading = read(first, second).caught_up(4)
    assert sorted(reading.scores) == [1, 2, 3, 4]
    offsets = {stream: position["offset"] for stream, position in reading.positions.items()}
    assert offsets == {f"k/{first}/0": 2, f"k/{first}/1": 1, f"k/{second}/0": 1}


def test_the_usual_codecs_are_read(kafka, read):
    topic = kafka.topic()
    codecs = ["none", "gzip", "snappy", "lz4", "zstd"]
    producers = [kafka.producer(compression_type=codec, linger_ms=1000) for codec in codecs]
    for score, producer in enumerate(producers):
        kafka.send(topic, decisions([score] * 200), producer=producer)
    assert read(topic).caught_up(1000).scores == sorted(list(range(5)) * 200)


def test_tombstones_are_skipped_and_a_bad_value_is_named_by_its_offset(kafka, read):
    topic = kafka.topic()
    kafka.send(topic, [{"score": 1}, None, b"{oops", {"score": 2}, None], key="a")
    reading = read(topic).caught_up(3)
    assert reading.scores == [1, 2]
    [rejection] = reading.rejections
    assert rejection.startswith(f"topic {topic} partition 0 offset 2: ")
    assert reading.positions[f"k/{topic}/0"]["offset"] == 5


def test_only_committed_transactions_are_read(kafka, read):
    topic = kafka.topic()
    producer = transactional(kafka)
    for scores, end in [([1], "commit"), ([2], "abort"), ([3], "commit")]:
        producer.begin_transaction()
        kafka.send(topic, decisions(scores), producer=producer)
        getattr(producer, f"{end}_transaction")(PATIENCE)
    producer.begin_transaction()
    kafka.send(topic, decisions([4]), producer=producer)
    reading = read(topic).caught_up(2)
    assert reading.scores == [1, 3]
    producer.commit_transaction(PATIENCE)
    assert reading.caught_up(3).scores == [1, 3, 4]


def test_lag_counts_the_records_not_yet_delivered(kafka, read):
    topic = kafka.topic()
    kafka.send(topic, decisions(range(50_000)))
    reading = read(topic)
    reading.until(lambda: reading.scores)
    [status] = reading.source.status()
    assert status.lag == 50_000 - len(reading.scores) > 0
    assert status.connected
    assert not status.caught_up
    assert reading.caught_up(50_000).scores == list(range(50_000))


def test_the_checkpoint_says_where_to_resume_whatever_the_group_holds(kafka, read):
    topic, group = kafka.topic(), unique("group")
    kafka.send(topic, decisions([1, 2]))
    first = read(topic, group_id=group).caught_up(2)
    checkpoint = dict(first.positions)
    kafka.send(topic, decisions([3]))
    first.caught_up(3)
    assert kafka.committed(group) == {}
    first.source.commit(first.positions | {"file": {"byte": 7}})
    first.until(lambda: kafka.committed(group) == {(topic, 0): 3})
    assert read(topic, group_id=group, positions=checkpoint).caught_up(1).scores == [3]
    assert read(topic, group_id=group).caught_up(3).scores == [1, 2, 3]


def test_reading_resumes_in_the_middle_of_a_compressed_batch(kafka, read):
    topic = kafka.topic()
    kafka.send(topic, decisions(range(100)), producer=kafka.producer(compression_type="zstd"))
    [(stream, position)] = read(topic).caught_up(100).positions.items()
    resumed = read(topic, positions={stream: position | {"offset": 97}})
    assert resumed.caught_up(3).scores == [97, 98, 99]


def test_two_sources_in_one_group_each_read_everything(kafka, read):
    topic, group = kafka.topic(2), unique("group")
    readings = [read(topic, group_id=group).caught_up() for _ in range(2)]
    for partition in range(2):
        kafka.send(topic, decisions([partition]), partition)
    assert [sorted(reading.caught_up(2).scores) for reading in readings] == [[0, 1], [0, 1]]


def test_a_group_that_has_members_keeps_its_offsets(kafka, read, caplog):
    topic, group = kafka.topic(), unique("group")
    kafka.send(topic, decisions([1]))
    with kafka.member(topic, group, client_id="other"):
        reading = read(topic, group_id=group).caught_up(1)
        reading.source.commit(reading.positions)
        assert kafka.committed(group) == {}
    assert "give cfstream a group_id of its own" in caplog.text


def test_records_removed_unread_are_counted_and_the_count_survives_a_restart(kafka, read):
    topic = kafka.topic()
    kafka.send(topic, decisions([0, 1]))
    before = read(topic).caught_up(2)
    kafka.send(topic, decisions(range(2, 10)))
    kafka.remove_before(topic, 7)
    after = read(topic, positions=before.positions).caught_up(3)
    assert (after.scores, after.lost) == ([7, 8, 9], 5)
    assert read(topic, positions=after.positions).caught_up().lost == 5


def test_records_removed_under_a_running_source_are_counted(kafka, read):
    topic = kafka.topic()
    reading = read(topic).caught_up()
    # An open transaction keeps the source from what follows it until that has been removed.
    producer = transactional(kafka)
    producer.begin_transaction()
    kafka.send(topic, decisions([0]), producer=producer)
    kafka.send(topic, decisions([1, 2, 3]))
    kafka.remove_before(topic, 3)
    producer.commit_transaction(PATIENCE)
    assert (reading.caught_up(1).scores, reading.lost) == ([3], 3)


def test_what_was_removed_before_the_first_start_is_no_loss(kafka, read):
    topic = kafka.topic()
    kafka.send(topic, decisions(range(5)))
    kafka.remove_before(topic, 3)
    reading = read(topic).caught_up(2)
    assert (reading.scores, reading.lost) == ([3, 4], 0)


def test_removed_markers_and_aborted_records_are_no_loss(kafka, read):
    topic = kafka.topic()
    producer = transactional(kafka)
    for end in (producer.commit_transaction, producer.abort_transaction):
        producer.begin_transaction()
        kafka.send(topic, decisions([1]), producer=producer)
        end(PATIENCE)
    before = read(topic).caught_up(1)
    before.until(lambda: before.positions[f"k/{topic}/0"]["offset"] == 4)
    kafka.remove_before(topic, 4)
    assert read(topic, positions=before.positions).caught_up().lost == 0


def test_the_gaps_that_compaction_leaves_are_no_loss(kafka, read):
    topic = kafka.topic(cleanup_policy="compact", segment_ms=1, min_cleanable_dirty_ratio=0)
    before = read(topic).caught_up()
    before.source.close()
    kafka.send(topic, decisions(range(1, 6)), key="same")
    for _ in range(PATIENCE * 3):
        kafka.send(topic, [None], key="rolls the segment")
        after = read(topic, positions=before.positions).caught_up(1)
        after.source.close()
        if after.scores == [5]:
            break
    assert (after.scores, after.lost) == ([5], 0)


@pytest.mark.parametrize("running", [True, False])
def test_a_recreated_topic_is_read_once_from_its_start(kafka, read, running):
    topic = kafka.topic()
    kafka.send(topic, decisions([1, 2]))
    reading = read(topic).caught_up(2)
    kafka.delete_topic(topic)
    kafka.topic(name=topic)
    # The old offset is a valid one in the new topic too.
    kafka.send(topic, decisions([3, 4, 5]))
    if running:
        assert reading.caught_up(5).scores == [1, 2, 3, 4, 5]
    else:
        assert read(topic, positions=reading.positions).caught_up(3).scores == [3, 4, 5]


def test_a_topic_recreated_with_fewer_partitions_keeps_its_loss(kafka, read):
    topic = kafka.topic(2)
    before = read(topic).caught_up()
    before.source.close()
    kafka.send(topic, decisions(range(5)), partition=1)
    kafka.remove_before(topic, 3, partition=1)
    reading = read(topic, positions=before.positions).caught_up(2)
    kafka.delete_topic(topic)
    kafka.topic(1, name=topic)
    kafka.send(topic, decisions([5]))
    assert (reading.caught_up(3).scores, reading.lost) == ([3, 4, 5], 3)
    assert read(topic, positions=reading.positions).caught_up().lost == 3


def test_a_new_partition_is_picked_up(kafka, read):
    topic = kafka.topic()
    reading = read(topic).caught_up()
    kafka.grow_topic(topic, 2)
    reading.until(lambda: len(reading.source.status()) == 2)
    kafka.send(topic, decisions([1]), partition=1)
    assert reading.caught_up(1).scores == [1]


def test_nothing_is_read_until_every_topic_exists(kafka, read):
    present, absent = kafka.topic(), unique("topic")
    kafka.send(present, decisions([1]))
    reading = read(present, absent).troubled(f"topic {absent} does not exist")
    assert not reading.scores
    assert not reading.source.status()[0].connected
    kafka.topic(name=absent)
    assert reading.caught_up(1).source.status()[0].problem is None


def test_an_unreachable_broker_is_retried_without_leaking_threads(read):
    [port] = free_ports(1)
    threads = threading.active_count()
    reading = read("loans", bootstrap_servers=f"127.0.0.1:{port}")
    reading.troubled(f"cannot reach 127.0.0.1:{port}: Connection refused")
    assert threading.active_count() <= threads


def transactional(kafka):
    producer = kafka.producer(transactional_id=unique("writer"))
    producer.init_transactions(PATIENCE)
    return producer
