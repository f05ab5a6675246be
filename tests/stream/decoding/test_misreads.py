"""Ordinary files that are easy to read wrongly."""

import gzip
import io
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cfstream import Monitor, Policy, Tier
from cfstream.arrays import as_written
from cfstream.cli.flags import FLAGS
from cfstream.errors import CfstreamError
from cfstream.events.ids import digest_ids
from cfstream.interfaces import using
from cfstream.stream.baseline import read_baseline
from cfstream.stream.decoding import JsonDecoder
from cfstream.stream.decoding.identifiers import read_ids
from cfstream.stream.formats import FieldNames, InputFormat
from tests.support.reading import read_content

seeded = settings(derandomize=True, max_examples=60, deadline=None)
days = st.dates(date(1991, 1, 1), date(2025, 12, 31))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("misreads")


def parquet(columns, **options):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file, **options)
    return file.getvalue()


def column(folder, content, name, input_format=None):
    events, rejections = read_content(folder, content, input_format)
    assert rejections == []
    return [event.get(name) for event in events]


def timed(*times):
    return "score,time\n" + "".join(f"0.5,{time}\n" for time in times)


def midnight(day):
    return datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp()


@seeded
@given(st.integers(0, 2**53 - 1))
def test_a_whole_number_is_one_id_however_it_is_written(id):
    texts = [f"{id}", f"{id}.0", f"{id}.00", f"{id},0000", f"{id:.18e}", repr(float(id))]
    typed = [id, float(id), np.uint64(id), Decimal(id).normalize(), Decimal(f"{id}.00"), b"%d" % id]
    for cells, untyped in ((texts, True), (typed, False)):
        digests, faults = read_ids(cells, untyped)
        assert (set(digests), faults) == (set(digest_ids([id])), {})


@seeded
@given(st.integers(10**6, 10**18), st.sampled_from(["%.5E", "%g", "%.2E"]))
def test_a_rounded_id_is_refused_unless_it_is_round(id, spelling):
    text = spelling % id
    digests, faults = read_ids([text], True)
    assert faults or digests == digest_ids([id]) or len(text.partition("e")[0]) < 6


def test_short_exponents_are_numbers_and_hashes_and_thousands_are_text():
    cells = ["1e+05", "1.2345678E7", "7e12", "1,000", "1.5"]
    expected = [100000, 12345678, "7e12", "1,000", "1.5"]
    assert read_ids(cells, True)[0].tolist() == digest_ids(expected).tolist()


@pytest.mark.parametrize(
    ("array", "text"),
    [
        (pa.array([Decimal(10**30 + 1)], pa.decimal128(38, 0)), str(10**30 + 1)),
        (pa.array([UUID(int=2**127 + 5).bytes], pa.binary(16)), str(UUID(int=2**127 + 5))),
        (pa.array([b"loan-7"]), "loan-7"),
        (pa.array([b"\xff\x01"]), "ff01"),
        (pa.array([77], pa.float32()), "77"),
    ],
)
def test_parquet_ids_equal_their_text(folder, array, text):
    assert column(folder, parquet({"id": array, "score": [0.5]}), "digest") == [*digest_ids([text])]


def test_a_float32_id_that_has_lost_digits_is_refused(folder):
    content = parquet({"id": pa.array([2.0**25], pa.float32()), "score": [0.5]})
    assert "lost digits" in read_content(folder, content)[1][0]


@seeded
@given(st.integers(-999_999, 999_999), st.integers(0, 12), st.floats(0, 1))
def test_a_short_number_survives_float32_and_others_hardly_move(digits, places, other):
    number = float(f"{digits}e-{places}")
    found = as_written(np.array([np.float32(number), other], float))
    assert found[0] == number
    assert np.float32(found[1]) == np.float32(other)


@pytest.mark.parametrize("cut", [0.7, 0.3])
def test_float32_meets_its_threshold_everywhere(folder, cut):
    narrow = np.float32(cut)
    for threshold in (cut, narrow, float(narrow)):
        for score in (cut, narrow, float(narrow)):
            assert Policy(threshold).decide("a", score).accepted
            assert Policy(0.9, tiers=[Tier(limit=threshold, epsilon=1)]).decide(1, score).explored
        monitor = Monitor(threshold=threshold)
        monitor.update_many(pd.DataFrame({"score": np.full(2, narrow)}))
        assert monitor.report().arrivals.disclosed == 2
    listed = parquet({"p": pa.array([[0, cut]], pa.list_(pa.float32()))})
    assert column(folder, listed, "score", InputFormat(FieldNames(score="p.1"))) == [cut]
    assert column(folder, f"score\n{float(narrow)}\n", "score") == [cut]


def test_a_float32_baseline_gives_the_same_report():
    rng = np.random.default_rng(0)
    scores = rng.integers(1, 10, 600) / 10
    labels = (rng.random(600) < scores).astype(int)
    reports = [
        Monitor(threshold=0.7, baseline=(scores.astype(kind), labels)).report()
        for kind in (np.float64, np.float32)
    ]
    assert reports[0] == reports[1]


@seeded
@given(days, st.sampled_from(["%Y%m", "%b-%Y", "%B %Y", "%Y-%m", "%m/%Y", "%b%Y"]))
def test_a_month_is_its_first_day(folder, day, pattern):
    expected = [midnight(day.replace(day=1))]
    assert column(folder, timed(day.strftime(pattern)), "time") == expected


@seeded
@given(days, st.integers(0, 86399), st.sampled_from(["%H:%M:%S", "%I:%M:%S %p"]))
def test_a_date_and_a_time_of_day_are_joined(folder, day, seconds, pattern):
    clock = (datetime(2000, 1, 1) + timedelta(0, seconds)).strftime(pattern)
    content = f"score,Date,Time\n0.5,{day},{clock}\n0.5,{day},\n"
    assert column(folder, content, "time") == [midnight(day) + seconds, midnight(day)]


@pytest.mark.slow
@seeded
@given(st.dates(date(2005, 1, 1), date(2025, 6, 1)), st.sampled_from(["csv", "json", "parquet"]))
def test_a_file_of_day_or_period_numbers_is_refused(folder, day, kind):
    months = (day.year - 1970) * 12 + day.month
    counts = [(day - date(year, 1, 1)).days for year in (1900, 1960, 1970)]
    for number in (*counts, months, day.year, int(day.strftime("%Y%j"))):
        content = {
            "csv": timed(number),
            "json": f'{{"score": 0.5, "time": {number}}}\n',
            "parquet": parquet({"score": [0.5], "time": [number]}),
        }[kind]
        with pytest.raises(CfstreamError, match="time_format"):
            read_content(folder, content)


@pytest.mark.parametrize("date", ["2025-03-04", 1741046400])
def test_a_small_number_among_dates_costs_its_row(folder, date):
    events, rejections = read_content(folder, timed(date, 45720, 0, date))
    assert [event["time"] for event in events] == [1741046400] * 2
    assert ["small number among dates" in text for text in rejections] == [True, True]


def test_a_count_from_zero_is_seconds_and_a_stream_of_day_numbers_warns_once(folder, caplog):
    assert column(folder, timed(0, 1, 45000), "time") == [0, 1, 45000]
    assert not caplog.messages
    decoder = JsonDecoder(InputFormat())
    for _ in range(2):
        assert decoder.lines(b'{"score": 1, "time": 45720}', "line").time.tolist() == [45720]
    assert ["spreadsheet" in message for message in caplog.messages] == [True]


def test_an_empty_date_saved_as_zero_does_not_make_day_numbers_a_count(folder):
    with pytest.raises(CfstreamError, match="spreadsheet"):
        read_content(folder, timed(45720, 0, 45731))


def test_a_frame_of_day_numbers_is_refused():
    with pytest.raises(CfstreamError, match="spreadsheet"):
        Monitor(threshold=0.5).update_many(pd.DataFrame({"score": [0.6], "time": [45720]}))


def test_a_two_digit_year_settles_the_order_only_where_one_is_possible(folder):
    assert column(folder, timed("1/2/24", "7/19/24"), "time")[0] == midnight(date(2024, 1, 2))
    assert len(read_content(folder, timed("01/02/24", "19/07/24"))[1]) == 2


@using(FLAGS)
def test_a_time_of_day_alone_asks_for_the_date(folder):
    for input_format in (None, InputFormat(time_format="%H:%M")):
        assert "--field date=" in read_content(folder, timed("09:30"), input_format)[1][0]


def test_int96_is_utc(folder):
    columns = {"score": [0.5], "time": [datetime(2025, 3, 4, 1)]}
    content = parquet(columns, use_deprecated_int96_timestamps=True, store_schema=False)
    assert column(folder, content, "time", InputFormat(time_zone="Asia/Tokyo")) == [1741050000]


@pytest.mark.parametrize(
    "ending",
    [
        "Grand Total,2.1,2",
        "Mean,0.7,\nSum:,2.1,2",
        "\n(3 rows affected)\n\nCompletion time: 2025-03-04T10:00:00",
        "(3 rows)",
        "3 rows selected.,,",
        "Total,2.1",
    ],
)
@pytest.mark.parametrize("first", ["id", "applicant"])
def test_totals_and_footers_are_no_cases(folder, ending, first):
    content = f"{first},score,label\n7,0.9,1\n8,0.5,0\n9,0.7,1\n{ending}\n"
    assert column(folder, content, "score") == [0.9, 0.5, 0.7]
    assert len(read_baseline(folder / "events", InputFormat()).score) == 3


def test_subtotals_are_passed_over_but_a_grade_named_average_is_a_case(folder):
    rows = "".join(f"East,{id},1\n" for id in range(20))
    content = f"area,id,score\n{rows}East Total,,20\n{rows}Total,99,1\n"
    assert column(folder, content, "score") == [1] * 41
    assert column(folder, "id,score\n1,5\n2,6\n3,7\n,18\n", "score") == [5, 6, 7]
    assert column(folder, "id,score\nann,5\nbo,6\nmax,7\nzoe,8\n", "score") == [5, 6, 7, 8]
    grades = "grade,score\nGood,1\nAverage,2\nPoor,3\nAverage,4\n"
    assert column(folder, grades, "score") == [1, 2, 3, 4]
    assert column(folder, parquet({"id": ["a", "Total"], "score": [1, 2]}), "score") == [1]


@pytest.mark.parametrize(
    "content",
    [
        '"score","label"\n"1",0.25,1\n"2",0.75,NA\n',
        "score\tlabel\n1\t0.25\t1\n2\t0.75\tNA\n",
        '"Amount\n(net)",score\n5,0.25\n6,0.75\n',
        gzip.compress(parquet({"score": [0.25, 0.75]})),
    ],
    ids=["write.table", "unquoted", "line break", "parquet.gz"],
)
def test_unusual_layouts(folder, content):
    assert column(folder, content, "score") == [0.25, 0.75]


def test_decimal_commas_are_not_taken_for_row_numbers(folder):
    assert read_content(folder, '"id","score"\n"1",0,25\n"2",0,75\n')[0] == []


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table"])
def test_a_table_in_one_json_object_is_named(folder, orient):
    content = pd.DataFrame({"score": [0.1, 0.9], "label": [0, 1]}).to_json(orient=orient)
    with pytest.raises(CfstreamError, match='orient="records", lines=True'):
        read_content(folder, content)


def test_a_bare_list_of_ids_is_told_what_it_lacks(folder):
    with pytest.raises(CfstreamError, match="only bad cases"):
        read_content(folder, "id,reason\n4,stolen\n")
