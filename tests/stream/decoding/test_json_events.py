import json
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from cfstream.events.ids import digest_ids
from cfstream.stream.decoding import MAX_LINE_BYTES, MAX_NESTING, JsonDecoder
from cfstream.stream.formats import FIELDS, FieldNames, InputFormat, LabelValues
from tests.support.reading import events_of, rejections_of

GOOD = b'{"score":0.25,"label":1}'
NOON = datetime(2026, 3, 4, 12, tzinfo=UTC)


def decode(*documents, attributes=(), **settings):
    lines = [one if isinstance(one, bytes) else json.dumps(one).encode() for one in documents]
    decoder = JsonDecoder(InputFormat(**settings), attributes)
    # A new decoder knows no keys yet, so only the second batch can take the quickest path.
    first, second = (decoder.lines(b"\n".join(lines) + b"\n", "line") for _ in range(2))
    assert (events_of([first]), first.rejections) == (events_of([second]), second.rejections)
    return second


def nested(depth):
    return b'{"score":0.5,"x":' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"


def test_every_field_is_read():
    flags = {"explored": True, "accepted": False, "eligible": False}
    plain = {"score": 0.5, "label": 0, "propensity": 0.2, "amount": 9, "monitor": "m", "sex": "F"}
    event = plain | flags | {"id": 7, "time": NOON.isoformat()}
    expected = plain | flags | {"digest": int(digest_ids(["7"])[0]), "time": NOON.timestamp()}
    assert events_of([decode(event, attributes=["sex"])]) == [expected]


BAD_LINES = {
    b'{"score":0.5}{"score":0.6}': "a line of its own",
    b'{"score":0.': "malformed|cut short",
    b'{"score":0.5': "cut short",
    b"[0.5]": "not a JSON object",
    b"\0\0\0\0\1": "schema_registry",
    b"null": "not a JSON object",
    b"\xff\xfe": "not a JSON object",
    b'{"score":0.5,"id":"\xff"}': "not valid UTF-8",
    b'{"score":true}': "score true is not a number",
    b'{"score":NaN,"id":1,"label":1}': "not a finite number",
    b'{"score":"n/a","id":1,"label":1}': 'score "n/a" is not a number',
    b'{"score":-Infinity}': "not a finite number",
    b'{"score":1e999}': "score is out of range",
    b'{"score":' + b"9" * 400 + b"}": "out of range|not a finite",
    b'{"score":[0.5]}': "is not a number",
    b'{"score":0.5,"label":2}': "label 2 is not a known label",
    b'{"score":0.5,"label":0.5}': "not a known label",
    b'{"score":0.5,"label":{"a":1}}': "not a known label",
    b'{"score":0.5,"explored":"maybe"}': "not true or false",
    b'{"score":0.5,"propensity":1.2}': "between 0 and 1",
    b'{"score":0.5,"id":true}': "id is neither",
    b'{"score":0.5,"time":"soon"}': "not a date or time",
    b'{"score":0.5,"time":true}': "not a date or time",
    b'{"score":0.5,"monitor":["a"]}': "not a single value",
    b'{"score":0.5,"monitor":"' + b"m" * 201 + b'"}': "at most 200",
    b'{"label":1}': "needs both an id and a label",
    b'{"id":1}': "needs both an id and a label",
    b"{}": "there is no score",
    nested(MAX_NESTING + 1): "levels deep",
    nested(100_000): "levels deep",
    b'{"score":0.5,"x":"' + b"x" * MAX_LINE_BYTES + b'"}': "longer than the limit",
}


@pytest.mark.parametrize("line", BAD_LINES, ids=lambda line: repr(line[:40]))
def test_a_bad_line_is_named_and_costs_no_neighbour(line):
    batch = decode(GOOD, line, GOOD)
    assert events_of([batch], places=True) == [
        {"score": 0.25, "label": 1, "place": place} for place in (1, 3)
    ]
    [rejection] = batch.rejections
    assert rejection.place == "line 2"
    assert any(words in rejection.cause for words in BAD_LINES[line].split("|"))


def test_a_split_document_and_a_doubled_line_do_not_cancel_out():
    batch = decode(GOOD, b'{"score":', b"0.5}", GOOD + GOOD)
    assert (len(batch), len(batch.rejections)) == (1, 3)


def test_nesting_up_to_the_limit_is_read_and_brackets_in_text_do_not_count():
    assert len(decode(nested(MAX_NESTING), {"score": 0.5, "note": "[{" * 999})) == 2


def test_a_rejection_holds_no_id_and_nothing_that_we_do_not_read():
    secret = {"id": "SECRET", "name": "SECRET"}
    batch = decode(
        secret | {"score": "x" * 999, "label": 1},
        secret | {"score": {"name": "SECRET"}},
        {"score": 0.5, "id": ["SECRET"]},
        b'{"name":"SECRET" "score":1}',
        {"score": "\x1b[31m\n"},
    )
    assert "SECRET" not in repr(batch.rejections)
    assert batch.rejections[0].fields == {"score": "x" * 40 + "…", "label": "1"}
    assert [rejection.cause.isprintable() for rejection in batch.rejections] == [True] * 5


def test_blank_lines_are_skipped_but_counted_and_an_empty_message_is_rejected():
    decoder = JsonDecoder(InputFormat())
    batch = decoder.lines(b"\n \r\n" + GOOD, "line", first_line=10)
    assert (batch.place.tolist(), rejections_of([batch])) == ([12], [])
    batch = decoder.values([b"", b'{\n "score": 1\n}'], "offset", [7, 9])
    assert (batch.place.tolist(), rejections_of([batch])) == ([9], ["offset 7: the event is empty"])


def test_names_may_be_mapped_nested_or_several():
    fields = FieldNames(score="model.p.1", label=("paid", "result.paid"), id="Case ID")
    batch = decode(
        {"model": {"p": [0.3, 0.7]}, "paid": True, "user": {"area": "N"}, "score": "ignored"},
        {"model.p.1": 0.2, "result": {"paid": False}, "user": None},
        {"case_id": 4, "result": {"paid": 1}},
        {"model": 3},
        fields=fields,
        attributes=["user.area"],
    )
    assert events_of([batch]) == [
        {"score": 0.7, "label": 1, "user.area": "N"},
        {"score": 0.2, "label": 0},
        {"label": 1, "digest": int(digest_ids([4])[0])},
    ]
    assert rejections_of([batch]) == ["line 4: model is not an object"]


def test_a_field_whose_name_another_has_taken_is_not_read():
    batch = decode({"score": 1, "accepted": 0}, fields=FieldNames(label="accepted"))
    assert events_of([batch]) == [{"score": 1, "label": 0}]


def test_events_with_many_or_odd_keys_are_read():
    wide = {f"feature {number}": number for number in range(300)}
    for extra in (wide, {'a"b': 1, "": 2}):
        batch = decode({"Score": 0.1} | extra, {"score": 0.2, "label": 1, "new": 0})
        assert events_of([batch]) == [{"score": 0.1}, {"score": 0.2, "label": 1}]


def test_flipping_1_and_0_flips_true_and_false_and_refuses_other_words():
    labels = LabelValues(one="0", zero="1")
    batch = decode(*({"score": 1, "label": x} for x in (0, "1.0", True, "yes")), labels=labels)
    assert (batch.label.tolist(), len(batch.rejections)) == ([1, 0, 0], 1)


def test_rows_that_say_nothing_yet_are_skipped():
    labels = LabelValues(unknown="Current")
    batch = decode({"id": 1, "label": "current"}, {"id": 2, "eligible": False}, labels=labels)
    assert (len(batch), batch.rejections) == (0, [])


def test_an_unreadable_amount_rejects_an_event_only_where_it_was_asked_for():
    event = {"score": 1, "amount": {"value": 5, "currency": "EUR"}}
    assert events_of([decode(event)]) == [{"score": 1}]
    assert len(decode(event, fields=FieldNames(amount="amount")).rejections) == 1


def test_records_may_hold_python_and_numpy_values():
    records = [
        {"score": Decimal("0.5"), "label": np.True_, "time": NOON},
        {"score": np.float64(0.5), "label": np.int64(1), "time": date(2026, 3, 4)},
        {"score": 0.5, "label": float("nan"), "time": NOON.replace(tzinfo=None)},
        "junk",
    ]
    batch = JsonDecoder(InputFormat()).records(records, "record", range(4))
    assert events_of([batch]) == [
        {"score": 0.5, "label": 1, "time": NOON.timestamp() - early} for early in (0, 43200)
    ]
    assert ["time_zone" in one.cause for one in batch.rejections] == [True, False]


SCALARS = (
    st.none()
    | st.booleans()
    | st.integers(-2, 2)
    | st.integers()
    | st.floats()
    | st.floats(0, 1)
    | st.text(max_size=4)
    | st.sampled_from(["1", "0.5", "1,5", "NA", "yes", "2026-03-04", "2026-03-04T01:02:03Z"])
)
VALUES = SCALARS | st.lists(SCALARS, max_size=2) | st.dictionaries(st.just("a"), SCALARS)
EVENTS = st.builds(
    dict.__or__,
    st.fixed_dictionaries({"score": st.floats(0, 1)}),
    st.dictionaries(st.sampled_from([*FIELDS, "Label", "other"]), VALUES, max_size=3),
)


@example([{"score": 0.0}, {"score": 0.0, "label": ""}])
@given(st.lists(EVENTS, max_size=8))
def test_an_event_is_read_alike_in_any_company_and_by_any_route(events):
    documents = [json.dumps(event).encode() for event in events]
    places = range(1, len(events) + 1)

    def outcome(batches):
        rejected = [one.place for batch in batches for one in batch.rejections]
        return events_of(batches, places=True), rejected

    def fresh():
        return JsonDecoder(InputFormat(), ["other"])

    alone = outcome(
        [fresh().values([one], "at", [at]) for one, at in zip(documents, places, strict=True)]
    )
    assert len(alone[0]) + len(alone[1]) <= len(events)
    assert outcome([fresh().lines(b"\n".join(documents), "at")]) == alone
    assert outcome([fresh().records(events, "at", places)]) == alone


@given(
    st.lists(st.binary(max_size=12) | st.sampled_from([b"{", b"}", GOOD, b'"score":']), max_size=4)
)
def test_no_bytes_raise_or_cost_a_neighbour(pieces):
    batch = decode(GOOD, b"".join(pieces).replace(b"\n", b""), GOOD)
    assert {1, 3} <= set(batch.place.tolist())
