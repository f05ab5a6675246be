import base64
import contextlib
import json
import ssl
import subprocess
import sys
from datetime import UTC, date, datetime
from decimal import Decimal
from types import SimpleNamespace
from uuid import UUID

import numpy as np
import pytest
import trustme
from hypothesis import given
from hypothesis import strategies as st

from cfstream.events.ids import digest_ids
from cfstream.stream.formats import InputFormat
from cfstream.stream.kafka import avro
from cfstream.stream.kafka.records import Partition, Records, UnavailableError
from cfstream.stream.kafka.settings import RegistrySettings, TlsSettings
from cfstream.stream.kafka.values import ValueDecoder
from tests.support.cases import engine_of, feed
from tests.support.running.kafka import ONE_BROKER, PATIENCE
from tests.support.running.schema_registry import MockRegistry, framed


def record_type(name, **fields):
    fields = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "fields": fields}


DECISION = record_type("Decision", id="string", score="double", label=["null", "int"])
LATER = record_type("Decision", region="string", score="float", id="long")
LATE_RECORD = {"region": "north", "score": 2, "id": 7}


@pytest.fixture
def registry():
    with contextlib.closing(MockRegistry()) as mock:
        mock.register(1, DECISION)
        mock.register(2, LATER)
        yield mock


def decision(score):
    return framed(1, DECISION, {"id": f"case {score}", "score": score, "label": None})


def decoder(url, **settings):
    return ValueDecoder(RegistrySettings(url=url, **settings), InputFormat(), frozenset())


def decode(values_decoder, values):
    records = Records(Partition("t", 0), np.arange(len(values)), values, len(values) + 1)
    return values_decoder.decode(records)


def test_schemas_evolve_and_mix_with_json_in_order(registry):
    later = framed(2, LATER, LATE_RECORD)
    pieces = decode(decoder(registry.url), [decision(1), later, b'{"score": 3}', decision(4)])
    assert [(batch.score.tolist(), resume) for batch, resume in pieces] == [
        ([1, 2], 2),
        ([3], 3),
        ([4], 5),
    ]
    assert registry.requests == ["/schemas/ids/1", "/schemas/ids/2"]


@pytest.mark.parametrize(
    ("time_type", "time"),
    [
        ({"type": "long", "logicalType": "timestamp-millis"}, datetime(2024, 3, 1, tzinfo=UTC)),
        ({"type": "long", "logicalType": "timestamp-micros"}, datetime(2024, 3, 1, tzinfo=UTC)),
        ({"type": "int", "logicalType": "date"}, date(2024, 3, 1)),
    ],
)
def test_logical_types_read_like_their_json(registry, time_type, time):
    schema = record_type(
        "Typed",
        id={"type": "string", "logicalType": "uuid"},
        score={"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2},
        time=time_type,
    )
    registry.register(3, schema)
    case = UUID(int=5)
    value = framed(3, schema, {"id": case, "score": Decimal("0.25"), "time": time})
    [(batch, _)] = decode(decoder(registry.url), [value])
    assert not batch.rejections
    assert (batch.score[0], batch.time[0]) == (0.25, 1709251200)
    assert batch.digest[0] == digest_ids([str(case)])[0]


def test_a_schema_may_refer_to_another(registry):
    applicant = record_type("Applicant", age="int")
    registry.documents["/subjects/shared%2Fapplicant/versions/4"] = {
        "schema": json.dumps(applicant)
    }
    reference = {"name": "Applicant", "subject": "shared/applicant", "version": 4}
    registry.register(3, record_type("D", who="Applicant", score="double"), references=[reference])
    whole = record_type("D", who=applicant, score="double")
    value = framed(3, whole, {"who": {"age": 30}, "score": 0.5})
    [(batch, _)] = decode(decoder(registry.url), [value])
    assert batch.score.tolist() == [0.5]


def test_a_topic_may_hold_a_union_of_references(registry):
    outcome = record_type("Outcome", id="string", label="int") | {"namespace": "loans"}
    references = []
    for schema in (DECISION, outcome):
        name = schema["name"]
        registry.documents[f"/subjects/{name}/versions/1"] = {"schema": json.dumps(schema)}
        references.append({"name": name, "subject": name, "version": 1})
    registry.register(3, ["Decision", "loans.Outcome"], references=references)
    events = [{"id": "a", "score": 0.5, "label": None}, {"id": "a", "label": 1}]
    values = [framed(3, [DECISION, outcome], event) for event in events]
    [(batch, _)] = decode(decoder(registry.url), values)
    assert (batch.score[0], batch.label.tolist(), batch.rejections) == (0.5, [-1, 1], [])


@pytest.mark.parametrize(
    ("field", "written_as", "value"),
    [
        ({"type": "string", "default": None}, "string", "a"),
        ({"type": ["null", "int"], "default": "none"}, ["null", "int"], 1),
        ({"type": {"type": "long", "logicalType": "timestamp-millis"}}, "long", 2**63 - 1),
        ({"type": ["null", {"type": "int", "logicalType": "date"}]}, ["null", "int"], -(2**31)),
        ({"type": {"type": "int", "logicalType": "time-millis"}}, "int", -1),
        ({"type": {"type": "string", "logicalType": "uuid"}}, "string", ""),
        ({"type": {"type": "bytes", "logicalType": "decimal"}}, "bytes", b"\1"),
    ],
)
def test_a_field_that_is_not_read_cannot_cost_the_record(registry, field, written_as, value):
    schema = record_type("D", score="double")
    schema["fields"].append({"name": "other"} | field)
    registry.register(3, schema, references=None)
    written = framed(3, record_type("D", a="double", b=written_as), {"a": 0.5, "b": value})
    [(batch, _)] = decode(decoder(registry.url), [written])
    assert (batch.score.tolist(), batch.rejections) == ([0.5], [])


def test_a_time_out_of_range_is_rejected_and_not_taken_in_another_unit(registry):
    date_type = {"type": "int", "logicalType": "date"}
    registry.register(3, record_type("D", score="double", time=date_type))
    value = framed(3, record_type("D", a="double", b="int"), {"a": 0.5, "b": 1_700_000_000})
    [(batch, _)] = decode(decoder(registry.url), [value])
    assert len(batch) == 0
    assert "1700000000 as a date" in batch.rejections[0].cause


def test_a_float_of_0_7_meets_a_threshold_of_0_7(registry):
    value = framed(2, LATER, LATE_RECORD | {"score": 0.7})
    [(batch, _)] = decode(decoder(registry.url), [value])
    assert float(np.float32(0.7)) < 0.7
    assert feed(engine_of(threshold=0.7), batch).arrivals.disclosed == 1


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (b"\0\0", "too short for an Avro record"),
        (decision(1)[:-3], "not an Avro record of schema 1"),
        (decision(1) + b"more", "not an Avro record of schema 1"),
        (b"\0\0\0\0\x09", "the schema registry has no schema 9"),
        (b"\0\0\0\0\x03", "schema 3 is not an Avro schema"),
        (b"\0\0\0\0\x04", "schema 4 is not valid Avro"),
        (b"\0\0\0\0\x05", "schema 5 is not a record"),
    ],
)
def test_a_bad_value_is_rejected_alone(registry, value, cause):
    registry.register(3, "message D {}", schemaType="PROTOBUF")
    registry.register(4, {"type": "no such type"})
    registry.register(5, "string")
    [(batch, _)] = decode(decoder(registry.url), [decision(1), value, decision(2)])
    assert (batch.score.tolist(), batch.place.tolist()) == ([1, 2], [0, 2])
    assert [str(r) for r in batch.rejections] == [f"topic t partition 0 offset 1: {cause}"]


def test_a_missing_reference_rejects_its_records_alone(registry):
    reference = {"name": "Gone", "subject": "gone", "version": 1}
    registry.register(3, record_type("D", who="Gone"), references=[reference])
    [(batch, _)] = decode(decoder(registry.url), [b"\0\0\0\0\3", decision(1)])
    assert batch.score.tolist() == [1]
    assert "refers to one that is missing" in batch.rejections[0].cause
    assert "/subjects/gone/versions/1" in batch.rejections[0].cause


def test_a_schema_that_the_registry_lacked_is_asked_for_again(registry, monkeypatch):
    wall = SimpleNamespace(monotonic=lambda: 0.0)
    monkeypatch.setattr(avro, "time", wall)
    values_decoder, value = decoder(registry.url), framed(9, LATER, LATE_RECORD)
    [(batch, _)] = decode(values_decoder, [value] * 3)
    assert (len(batch.rejections), registry.requests) == (3, ["/schemas/ids/9"])
    registry.register(9, LATER)
    wall.monotonic = lambda: avro.UNKNOWN_FOR_SECONDS
    assert decode(values_decoder, [value])[0][0].score.tolist() == [2]


def test_avro_without_a_registry_says_what_is_missing():
    [(batch, resume)] = decode(ValueDecoder(None, InputFormat(), frozenset()), [decision(1)])
    assert "has no schema_registry" in batch.rejections[0].cause
    assert (len(batch), resume) == (0, 2)


def test_any_bytes_are_one_event_or_one_rejection(registry):
    values_decoder = decoder(registry.url)

    @given(st.lists(st.binary(max_size=30), min_size=1, max_size=5))
    def check(bodies):
        [(batch, _)] = decode(values_decoder, [b"\0\0\0\0\x01" + body for body in bodies])
        assert len(batch) + len(batch.rejections) == len(bodies)

    check()


@pytest.mark.parametrize("outage", [(503, ""), (404, "<h1>No route</h1>"), (200, "<h1>Hi</h1>")])
def test_only_the_registrys_own_word_condemns_a_record(registry, outage):
    values_decoder = decoder(registry.url)
    registry.outage = outage
    with pytest.raises(UnavailableError, match="the schema registry at"):
        decode(values_decoder, [decision(1)])
    registry.outage = None
    assert decode(values_decoder, [decision(1)])[0][0].score.tolist() == [1]


def test_a_registry_that_is_down_is_named(registry):
    registry.close()
    with pytest.raises(UnavailableError, match="cannot reach the schema registry"):
        decode(decoder(registry.url), [decision(1)])


def test_a_registry_behind_tls_and_a_password(tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("REGISTRY_PASSWORD", "sésame")
    login = {"username": "ann", "password_env": "REGISTRY_PASSWORD"}
    with contextlib.closing(MockRegistry(context)) as registry:
        registry.register(1, DECISION)
        registry.authorization = f"Basic {base64.b64encode('ann:sésame'.encode()).decode()}"
        tls = TlsSettings(ca_file=tmp_path / "ca.pem")
        [(batch, _)] = decode(decoder(registry.url, tls=tls, **login), [decision(1)])
        assert batch.score.tolist() == [1]
        with pytest.raises(UnavailableError, match="answered 401"):
            decode(decoder(registry.url, tls=tls), [decision(1)])
        with pytest.raises(UnavailableError, match="CERTIFICATE_VERIFY_FAILED"):
            decode(decoder(registry.url, **login), [decision(1)])


@ONE_BROKER
@pytest.mark.slow
def test_records_wait_for_the_registry_and_none_is_dropped(kafka, read, registry):
    topic = kafka.topic()
    kafka.send(topic, [b'{"score": 0}', decision(1), None, decision(2)], key="a")
    registry.outage = (503, "")
    reading = read(topic, schema_registry=RegistrySettings(url=registry.url))
    reading.troubled("answered 503").until(lambda: len(registry.requests) > 1)
    [status] = reading.source.status()
    assert not status.connected
    assert not status.caught_up
    registry.outage = None
    assert (reading.caught_up(3).scores, reading.rejections) == ([0, 1, 2], [])


@ONE_BROKER
@pytest.mark.slow
def test_the_schema_id_may_come_in_a_header(kafka, read, registry):
    topic, guid = kafka.topic(), UUID(int=7)
    registry.documents[f"/schemas/guids/{guid}"] = {"schema": json.dumps(DECISION)}
    registry.register(3, {"type": "object"}, schemaType="JSON")
    for value, schema_id, name in [
        (decision(1)[5:], b"\1" + guid.bytes, "trace"),
        (b'{"score": 2}', b"\0\0\0\0\3", "trace"),
        (decision(3)[5:], b"\0\0\0\0\1", "trace"),
    ]:
        kafka.send(topic, [value], headers=[(name, None), ("__value_schema_id", schema_id)])
    reading = read(topic, schema_registry=RegistrySettings(url=registry.url)).caught_up(3)
    header = ("__value_schema_id", b"\0\0\0\0\1")
    kafka.send_with_a_header_not_in_utf_8(topic, decision(4)[5:], header)
    assert (reading.caught_up(4).scores, reading.rejections) == ([1, 2, 3, 4], [])


FETCH_GOOD_THEN_BAD = """
import sys
from cfstream.stream.kafka.fetching.confluent_fetcher import ConfluentFetcher
from cfstream.stream.kafka.records import CannotUnpackError, Partition
from cfstream.stream.kafka.settings import Brokers

for topic in sys.argv[2:]:
    brokers = Brokers(bootstrap_servers=sys.argv[1])
    fetcher = ConfluentFetcher(brokers, "any", {Partition(topic, 0): 0}, reads_headers=True)
    sys._clear_type_cache()
    try:
        while not any(records.next_offset == 200 for records in fetcher.fetch(0.1)):
            pass
    except CannotUnpackError as error:
        print(error)
    fetcher.close()
"""


@ONE_BROKER
@pytest.mark.slow
def test_a_header_name_that_is_not_utf_8_is_survived_after_many_others(kafka):
    """The good records make Python specialise the call, which then overlooks the client's error.

    A miss in the type cache clears that error, and using the client's broken list is a crash.
    """
    good, bad, header = kafka.topic(), kafka.topic(), ("__value_schema_id", b"\0\0\0\0\1")
    kafka.send(good, [decision(1)[5:]] * 200, headers=[header])
    kafka.send_with_a_header_not_in_utf_8(bad, decision(2)[5:], header)
    command = [sys.executable, "-c", FETCH_GOOD_THEN_BAD, kafka.address, good, bad]
    child = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert (child.returncode, child.stdout) == (0, "a header's name is not UTF-8\n"), child.stderr


@ONE_BROKER
@pytest.mark.slow
def test_what_a_registry_accepts_is_read_from_a_topic(kafka, read, registry):
    registry.documents["/subjects/d/versions/1"] = {"schema": json.dumps(DECISION)}
    registry.register(3, ["Decision"], references=[{"subject": "d", "version": 1}])
    loose = record_type("D", score="double", seen={"type": "int", "logicalType": "date"})
    registry.register(4, loose)
    loose["fields"][1] = {"name": "note", "type": "int", "default": None}
    registry.register(5, loose)
    registry.register(6, DECISION, references=None)
    registry.register(7, "Gone", references=[{"subject": "gone", "version": 1}])
    plain, topic = record_type("D", a="double", b="int"), kafka.topic()
    values = [
        framed(3, [DECISION], {"id": "a", "score": 3, "label": None}),
        framed(4, plain, {"a": 4, "b": 2**31 - 1}),
        framed(5, plain, {"a": 5, "b": 0}),
        b"\0\0\0\0\7",
        framed(6, DECISION, {"id": "b", "score": 6, "label": None}),
    ]
    kafka.send(topic, values)
    reading = read(topic, schema_registry=RegistrySettings(url=registry.url))
    reading.until(lambda: 6 in reading.scores or reading.source.status()[0].problem)
    assert reading.scores == [3, 4, 5, 6], reading.source.status()
    assert ["refers to one that is missing" in cause for cause in reading.rejections] == [True]
