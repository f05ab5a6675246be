"""Records and batches that a client cannot take as they come."""

import re
import tomllib
import tracemalloc

import pytest
from kafka.record import MemoryRecords

from cfstream.stream.kafka.settings import SkippedOffsets
from tests.support.running.daemon import wait_for
from tests.support.running.kafka import ONE_BROKER, PATIENCE, unique
from tests.support.running.kafka_reading import decisions

pytestmark = [ONE_BROKER, pytest.mark.slow]


def segments(kafka, topic):
    return sorted((kafka.folder / "data" / f"{topic}-0").glob("*.log"))


def peak_memory(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def packer(kafka):
    """A producer that puts all of one `send` in one batch."""
    limits = {"message_max_bytes": 10**9, "batch_size": 10**9, "linger_ms": 10_000}
    return kafka.producer(compression_type="zstd", **limits)


def test_a_value_that_unpacks_to_200_mb_is_rejected_alone_in_little_memory(kafka, read):
    topic = kafka.topic()
    kafka.send(topic, [{"score": 1}, b" " * 200_000_000, {"score": 2}], producer=packer(kafka))
    kafka.send(topic, decisions([3]))
    reading = read(topic)
    assert peak_memory(lambda: reading.caught_up(4)) < 20_000_000
    assert reading.scores == [1, 2, 3]
    assert reading.rejections == [
        f"topic {topic} partition 0 offset 1: the record is larger than 16 MiB"
    ]


@pytest.mark.parametrize("client", ["kafka-python"])
def test_a_batch_of_many_large_values_is_read_in_parts(kafka, read, monkeypatch):
    monkeypatch.setattr("cfstream.stream.kafka.fetching.python_fetcher.FETCH_BYTES", 1 << 20)
    topic = kafka.topic()
    values = [b'{"score": %d%s}' % (score, b" " * 200_000) for score in range(250)]
    kafka.send(topic, values, producer=packer(kafka))
    reading = read(topic)
    assert peak_memory(lambda: reading.caught_up(250)) < 20_000_000
    assert reading.scores == list(range(250))


def test_a_header_whose_name_is_not_utf_8_does_no_harm(kafka, read):
    topic = kafka.topic()
    kafka.send_with_a_header_not_in_utf_8(topic, b'{"score": 1}')
    kafka.send(topic, decisions([2]))
    assert b"\xff\xfe\x02x" in segments(kafka, topic)[0].read_bytes()
    reading = read(topic)
    reading.until(lambda: len(reading.scores) == 2 or reading.source.status()[0].problem)
    assert reading.scores == [1, 2]


def test_a_transaction_marker_that_compaction_has_emptied_is_passed(kafka, read):
    quick = {"segment_ms": 1, "min_cleanable_dirty_ratio": 0, "delete_retention_ms": 0}
    topic = kafka.topic(cleanup_policy="compact", **quick)
    writer = unique("writer")
    producer = kafka.producer(transactional_id=writer)
    producer.init_transactions(PATIENCE)
    producer.begin_transaction()
    kafka.send(topic, decisions([1]), key="same", producer=producer)
    # The marker that ends it is all that the broker must remember of this writer.
    kafka.producer(transactional_id=writer).init_transactions(PATIENCE)
    kafka.send(topic, decisions([2]), key="same")

    def has_empty_marker():
        kafka.send(topic, [None], key="rolls the segment")
        try:
            batches = MemoryRecords(segments(kafka, topic)[0].read_bytes())
        except FileNotFoundError:
            return False
        return any(batch.is_control_batch and not batch.records_count for batch in batches)

    wait_for(has_empty_marker, "compaction")
    reading = read(topic).caught_up(1)
    assert (reading.scores, reading.lost) == ([2], 0)


def test_a_damaged_batch_names_the_setting_that_skips_it(kafka, read):
    topic = kafka.topic()
    for scores in ([0], [1111, 2], [3]):
        kafka.send(topic, decisions(scores), producer=kafka.producer(linger_ms=10_000))
    [segment] = segments(kafka, topic)
    with segment.open("r+b") as file:
        file.seek(segment.read_bytes().index(b"1111"))
        file.write(b"9")
    stuck = read(topic).troubled("holds a damaged batch")
    assert stuck.scores == [0]
    [setting] = re.findall("skip = .*", stuck.source.status()[0].problem)
    skip = [SkippedOffsets(**one) for one in tomllib.loads(setting)["skip"]]
    after = read(topic, positions=stuck.positions, skip=skip).caught_up(1)
    assert (after.scores, after.lost) == ([3], 2)
    assert read(topic, positions=after.positions, skip=skip).caught_up().lost == 2


def test_offsets_ahead_can_be_skipped_too(kafka, read):
    topic = kafka.topic()
    kafka.send(topic, decisions(range(5)))
    reading = read(topic, skip=[SkippedOffsets(topic=topic, partition=0, first=1, last=2)])
    assert (reading.caught_up(3).scores, reading.lost) == ([0, 3, 4], 2)
