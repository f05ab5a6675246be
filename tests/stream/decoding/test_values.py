"""Numbers and times, one spelling at a time and against the standard library."""

from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cfstream.stream.decoding.numbers import EITHER, read_numbers
from cfstream.stream.decoding.times import TimeReader
from cfstream.stream.formats import InputFormat

NOON = datetime(2026, 3, 4, 12, tzinfo=UTC).timestamp()
MIDNIGHT = NOON - 43200
IN_UTC = {"time_zone": "UTC"}


@pytest.mark.parametrize(
    ("text", "decimal", "expected"),
    [
        (" 0.5 ", None, 0.5),
        (".5", None, 0.5),
        ("+5e-1", None, 0.5),
        ("0,5", None, 0.5),
        ("0,125", None, 0.125),
        ("5,0E-01", ",", 0.5),
        ("−0.5", None, -0.5),
        ("(0.5)", None, -0.5),
        ("０．５", None, 0.5),
        ("7.3%", None, 0.073),
        ("$1,234.50", None, 1234.5),
        ("1.234,50 €", None, 1234.5),
        ("1\u202f234,5", None, 1234.5),
        ("1'234.5", None, 1234.5),
        ("12,34,567", None, 1234567),
        ("1.234", None, 1.234),
        ("1.234", ",", 1234),
        ("1,234", ",", 1.234),
        ("1,234", ".", 1234),
        ("1,234", None, "set decimal"),
        ("1.234", EITHER, "set decimal"),
        ("1,234", EITHER, "set decimal"),
        ("0.234", EITHER, 0.234),
        ("0.5", ",", 'where decimal is ","'),
        ("0,5", ".", 'where decimal is "."'),
        ("1_000", None, "not a number"),
        ("1 2", None, "not a number"),
        ("0x10", None, "not a number"),
        ("#DIV/0!", None, "not a number"),
        ("1e999", None, "not a finite"),
        ("-inf", None, "not a finite"),
    ],
)
def test_a_number_is_read_or_its_fault_is_named(text, decimal, expected):
    for neighbour in ("1", "", None):
        values, faults = read_numbers([text, neighbour], decimal)
        if isinstance(expected, str):
            assert expected in faults[0]
            assert np.isnan(values[0])
        else:
            assert (values[0], faults) == (expected, {})


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False)))
def test_floats_come_back_exactly_from_text(floats):
    texts = list(map(repr, floats))
    assert read_numbers(texts, None)[0].tolist() == floats
    assert read_numbers([text.replace(".", ",") for text in texts], ",")[0].tolist() == floats


@given(st.text("01.,-+e_ %٣", max_size=7), st.sampled_from([None, ".", ",", EITHER]))
def test_a_number_is_read_alike_whatever_path_its_neighbours_force(text, decimal):
    found = [read_numbers([text, other], decimal) for other in ("1", "?", None)]
    assert len({(repr(values[0] + 0), faults.get(0)) for values, faults in found}) == 1


@pytest.mark.parametrize(
    ("cell", "settings", "expected"),
    [
        ("2026-03-04T12:00:00Z", {}, NOON),
        ("2026-03-04t12:00:00.250000000z", {}, NOON + 0.25),
        ("2026-03-04 13:00:00+01", {}, NOON),
        ("2026-03-04 06:30:00.000 -0530", {}, NOON),
        ("2026-03-04 12:00:00 UTC", {}, NOON),
        ("2026-03-04T13:00+01:00[Europe/Paris]", {}, NOON),
        ("Wed, 04 Mar 2026 12:00:00 GMT", {}, NOON),
        ("20260304T120000Z", {}, NOON),
        ("2026-03-04", {}, MIDNIGHT),
        (" 2026/3/4 ", {}, MIDNIGHT),
        ("04-MAR-26", {}, MIDNIGHT),
        ("March 4, 2026", {}, MIDNIGHT),
        ("Mar-2026", {}, MIDNIGHT - 3 * 86400),
        ("2026-03-04", {"time_zone": "+02:00"}, MIDNIGHT - 7200),
        ("2026-03-04 07:00", {"time_zone": "America/New_York"}, NOON),
        ("04.03.2026", {"date_order": "dmy"}, MIDNIGHT),
        ("3/4/26 12:00\u202fAM", {"date_order": "mdy"} | IN_UTC, MIDNIGHT),
        ("3/4/2026 12:00:00 PM", {"date_order": "mdy"} | IN_UTC, NOON),
        ("26/03/04", {"date_order": "ymd"}, MIDNIGHT),
        (NOON, {}, NOON),
        (int(NOON) * 1000, {}, NOON),
        (str(int(NOON) * 10**6), {}, NOON),
        (int(NOON) * 10**9, {}, NOON),
        (0, {}, 0),
        (20260304, {"time_format": "%Y%m%d"}, MIDNIGHT),
        ("2026-03-04T12:00:00Z", {"time_format": "%Y%m%d"}, NOON),
        (20260304, {"time_format": "seconds"}, 20260304),
        ("46085,5", {"time_format": "excel"} | IN_UTC, NOON),
        ("03/04/2026", {}, "date_order"),
        (20260304, {}, "time_format"),
        ("202603041200", {}, "time_format"),
        (20260304120000, {}, "time_format"),
        ("2026-03-04 12:00:00", {}, "time_zone"),
        ("46085.5", {"time_format": "excel"}, "time_zone"),
        ("2026-03-04 12:00 CST", {}, "not a date or time"),
        ("2026-02-29", {}, "not on the calendar"),
        ("0000-00-00", {}, "not on the calendar"),
        ("2026-03-04T25:00:00Z", {}, "not on the calendar"),
        ("13/13/2026", {"date_order": "dmy"}, "not on the calendar"),
        (1e300, {"time_format": "seconds"}, "out of range"),
        ("x", {"time_format": "%Y%m%d"}, "does not fit"),
    ],
)
def test_a_time_is_read_or_the_deciding_setting_is_named(cell, settings, expected):
    reader = TimeReader(InputFormat(**settings))
    for neighbour in (cell, None, "NULL"):
        seconds, faults = reader.read([cell, neighbour])
        if isinstance(expected, str):
            assert expected in faults[0]
        else:
            assert (seconds[0], faults) == (expected, {})


OFFSETS = st.integers(-1439, 1439).map(lambda minutes: timezone(timedelta(minutes=minutes)))


@given(st.lists(st.datetimes(datetime(2, 1, 1), datetime(9998, 1, 1), timezones=OFFSETS)))
def test_rfc_3339_agrees_with_the_standard_library(moments):
    seconds, faults = TimeReader(InputFormat()).read([moment.isoformat() for moment in moments])
    assert not faults
    assert seconds.tolist() == pytest.approx([m.timestamp() for m in moments], rel=1e-15, abs=1e-6)


def test_local_times_follow_the_clock_changes():
    moments = [datetime(2026, 1, 1) + timedelta(minutes=50 * step) for step in range(10_600)]
    reader = TimeReader(InputFormat(time_zone="Europe/Berlin"))
    expected = [moment.replace(tzinfo=ZoneInfo("Europe/Berlin")).timestamp() for moment in moments]
    assert reader.read(moments)[0].tolist() == expected


@given(
    st.lists(st.text("0129-/:.TZ+ \n", max_size=22) | st.floats() | st.integers(), max_size=4),
    st.sampled_from([None, "excel", "nanoseconds", "%Y%m%d"]),
)
def test_any_cell_gives_a_time_within_the_calendar_or_none(cells, time_format):
    settings = InputFormat(time_format=time_format, date_order="ymd", time_zone="Asia/Tokyo")
    seconds, faults = TimeReader(settings).read(cells)
    assert np.isnan(seconds[list(faults)]).all()
    for value in seconds[np.isfinite(seconds)]:
        datetime.fromtimestamp(value, UTC)
