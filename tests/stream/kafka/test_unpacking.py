"""Our unpacking of batches that kafka-python builds."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kafka.errors import CorruptRecordError
from kafka.record import MemoryRecords
from kafka.record.default_records import DefaultRecordBatchBuilder
from kafka.record.legacy_records import LegacyRecordBatchBuilder
from kafka.structs import TopicPartition

from cfstream.stream.kafka.unpacking import pairs_of, unpack_quickly

# Around the sizes at which a varint gains a byte.
SIZES = st.sampled_from([0, 1, 55, 63, 64, 8180, 8191, 8192, 70_000])
FIELD = st.none() | st.builds(lambda byte, n: bytes([byte]) * n, st.integers(0, 255), SIZES)
RECORD = st.tuples(
    SIZES, st.integers(0, 2**45), FIELD, FIELD, st.lists(st.tuples(st.text(), FIELD), max_size=2)
)


def batch_of(records, codec=0):
    builder = DefaultRecordBatchBuilder(2, codec, False, -1, -1, -1, batch_size=1 << 30)
    for record in records:
        builder.append(*record)
    return builder.build()


def unpacked(data, start=0):
    consumer = SimpleNamespace(_fetcher=SimpleNamespace())
    unpack_quickly(consumer)
    part = consumer._fetcher.PartitionRecords(start, TopicPartition("t", 0), MemoryRecords(data))
    return part.take(1000), part.next_fetch_offset


@given(st.lists(RECORD, min_size=1, max_size=5), st.integers(0, 4), st.integers(0, 4))
def test_offsets_and_values_are_those_that_were_written(records, codec, skipped):
    written, offset = [], -1
    for gap, *fields in records:
        offset += gap + 1
        written.append((offset, *fields))
    wanted = [(record[0], record[3]) for record in written[min(skipped, len(written) - 1) :]]
    assert unpacked(batch_of(written, codec), start=wanted[0][0]) == (wanted, offset + 1)


def test_the_format_before_kafka_0_11_is_still_read():
    builder = LegacyRecordBatchBuilder(1, 0, 1 << 20)
    for offset, value in enumerate([b"a", None, b"c"]):
        builder.append(offset, 0, b"key", value)
    assert unpacked(builder.build(), start=1) == ([(1, None), (2, b"c")], 3)


def test_a_flipped_bit_is_still_caught():
    data = batch_of([(0, 0, None, b"0.25", [])])
    data[-2] ^= 1
    with pytest.raises(CorruptRecordError):
        unpacked(data)


@pytest.mark.parametrize("count", [1, 3])
def test_a_batch_that_miscounts_its_records_is_refused(count):
    records = bytes(batch_of([(0, 0, None, b"a", []), (1, 0, None, b"b", [])]))[61:]
    assert pairs_of(records, 2, 10) == [(10, b"a"), (11, b"b")]
    with pytest.raises(IndexError):
        pairs_of(records, count, 10)
