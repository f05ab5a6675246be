import contextlib
from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st
from kafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder

from cfstream.stream.kafka.fetching import unpacking
from cfstream.stream.kafka.fetching.unpacking import DamagedBatchError, PackedBatch, unpack
from cfstream.stream.kafka.records import SCHEMA_HEADER, TOO_LARGE

SHORT = st.none() | st.binary(max_size=70)
HEADERS = st.lists(st.tuples(st.sampled_from(["a", "é", SCHEMA_HEADER]), SHORT), max_size=2)
RECORDS = st.lists(st.tuples(SHORT, SHORT | st.just(b"x" * 5000), HEADERS), min_size=1, max_size=9)
CODECS = st.integers(0, 4)


def packed(records, codec):
    builder = DefaultRecordBatchBuilder(2, codec, False, -1, -1, -1, 1 << 20)
    for number, (key, value, headers) in enumerate(records):
        builder.append(number * 100, number * 10**9, key, value, headers)
    whole = bytes(builder.build())
    batch = DefaultRecordBatch(whole)
    body = whole[batch.HEADER_STRUCT.size :]
    return PackedBatch(7, 7 + batch.last_offset, len(records), batch.compression_type, 0, body)


@given(RECORDS, CODECS, st.integers(32, 300))
def test_records_come_out_as_they_went_in_but_for_those_too_large(records, codec, piece):
    with patch.multiple(unpacking, PIECE_BYTES=piece, LARGEST_RECORD=500):
        found = [(at, value, head or None) for at, value, head in unpack(packed(records, codec))]
    assert found == [
        (7 + 100 * number, TOO_LARGE, None)
        if len(value or b"") > 500
        else (7 + 100 * number, value, dict(headers).get(SCHEMA_HEADER) or None)
        for number, (_, value, headers) in enumerate(records)
    ]


@given(RECORDS, CODECS, st.integers(0, 200), st.binary(max_size=12))
def test_damage_gives_every_record_or_one_kind_of_error(records, codec, at, noise):
    batch = packed(records, codec)
    damaged = batch._replace(body=batch.body[:at] + noise + batch.body[at + 3 :])
    with contextlib.suppress(DamagedBatchError):
        assert len(list(unpack(damaged))) == len(records)
