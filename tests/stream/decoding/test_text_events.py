import csv
import io
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cfstream.stream.decoding import MAX_LINE_BYTES
from cfstream.stream.decoding.layout import Layout
from cfstream.stream.decoding.text_events import TextDecoder
from cfstream.stream.formats import FieldNames, InputFormat, LabelValues
from tests.support.reading import events_of, read_content, rejections_of


def decoder_for(data):
    layout = Layout.of(data, InputFormat(), ["note"], final=True)
    return TextDecoder("file", layout, InputFormat(), ["note"])


def in_pieces(data, cuts=(), restart=False):
    """With `restart`, a new decoder takes over from the saved offset at each cut."""
    decoder, batches = decoder_for(data), []
    at = decoder.offset
    for cut in sorted(cut for cut in cuts if at < cut < len(data)):
        batches += decoder.feed(data[at:cut])
        at = cut
        if restart:
            offset, line, decoder = decoder.offset, decoder.line, decoder_for(data)
            at = decoder.offset = offset
            decoder.line = line
    batches += decoder.feed(data[at:], final=True)
    assert decoder.offset == len(data)
    return events_of(batches, places=True), rejections_of(batches)


CSV_LINES = st.sampled_from(
    ["0.5,1,a", '"0.5","0","b"', '0.5,,"two\nlines"', '0.5,1,"open', 'shut"', "", "0.5", "x,1,ਊ"]
) | st.text('0.5,"\r ਊ', max_size=9)
JSON_LINES = st.sampled_from(['{"score":1}', '{"Score":2,"note":"ਊ"}', "{", "}", "", '{"label":1}'])
FILES = st.lists(CSV_LINES, max_size=12).map(lambda lines: ["score,label,note", *lines]) | st.lists(
    JSON_LINES, max_size=12
).map(lambda lines: ['{"score":0}', *lines])


@given(
    FILES,
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be"]),
    st.sets(st.integers(0, 200)),
    st.booleans(),
)
def test_neither_chunks_nor_restarts_change_the_result(lines, newline, encoding, cuts, restart):
    text = newline.join(lines)
    assert in_pieces(text.encode(encoding), cuts, restart) == in_pieces(text.encode())


@given(st.lists(CSV_LINES, max_size=4))
def test_no_line_costs_a_good_one_and_the_mix_of_lines_changes_nothing(lines):
    results = []
    for good in ("0.25,1,a", '0.25,1,"a,b"'):
        body = [*lines, *[good] * 200]
        events, rejections = in_pieces("\n".join(["score,label,note", *body]).encode())
        assert sum(event["score"] == 0.25 for event in events) == 200
        results.append((events[:-200], rejections))
    assert results[0] == results[1]


@given(
    st.lists(st.text('ab,;"\n é', max_size=8), min_size=1, max_size=6),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
    st.booleans(),
)
def test_what_the_csv_module_writes_is_read_back(notes, separator, quoting, note_first):
    text = io.StringIO()
    names = ["note", "score"] if note_first else ["score", "note"]
    writer = csv.DictWriter(text, names, delimiter=separator, quoting=quoting)
    writer.writeheader()
    writer.writerows({"score": score, "note": note} for score, note in enumerate(notes))
    events, rejections = in_pieces(text.getvalue().encode())
    assert not rejections
    assert [(e["score"], e.get("note", "")) for e in events] == list(
        enumerate(map(str.strip, notes))
    )


def test_two_stray_quotes_do_not_swallow_the_rows_between_them(tmp_path):
    content = 'score,label,note\n0.1,1,"oops\n0.2,0,fine\n0.3,1,5" nail\n0.4,0,"oops\n'
    events, rejections = read_content(tmp_path, content)
    assert [event["score"] for event in events] == [0.2, 0.3]
    assert rejections == [f"line {n}: a quote is opened and never closed" for n in (2, 5)]


@pytest.mark.parametrize("start", ['{"score":1}\n', "score\n1\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_an_over_long_line_is_one_rejection_however_it_arrives(start, encoding):
    good = start.splitlines()[-1]
    data = f"{start}{'x' * 2 * MAX_LINE_BYTES}\n{good}\n{'x' * 2 * MAX_LINE_BYTES}".encode(encoding)
    events, rejections = in_pieces(data)
    assert [event["score"] for event in events] == [1, 1]
    assert ["limit of 1 MiB" in text for text in rejections] == [True, True]
    assert in_pieces(data, range(0, len(data), 300_001)) == (events, rejections)


def test_a_line_of_exactly_the_limit_is_read():
    line = b'{"score":1}'.ljust(MAX_LINE_BYTES)
    events, rejections = in_pieces(line + b"\n" + line + b" \n" + line)
    assert ([event["place"] for event in events], len(rejections)) == ([1, 3], 1)


def test_short_lines_come_in_bounded_batches():
    data = b"score\n" + b"1\n" * 100_000
    decoder = decoder_for(data)
    sizes = [len(batch) for batch in decoder.feed(data[decoder.offset :], final=True)]
    assert sum(sizes) == 100_000
    assert max(sizes) <= 1 << 15


def test_accents_match_whether_they_are_one_character_or_two(tmp_path):
    text = unicodedata.normalize("NFD", "Güte,label,région,monitor\n0.7,Réglé,Süd,prêts\n")
    names = InputFormat(FieldNames(score="Güte"), LabelValues(one="Réglé", zero="Impayé"))
    events, rejections = read_content(tmp_path, text, names, ["région"])
    assert events == [{"score": 0.7, "label": 1, "région": "Süd", "monitor": "prêts"}]
    assert rejections == []
