from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cfstream import CfstreamError
from cfstream.monitor.counting.cohorts import axes
from cfstream.monitor.counting.score_grid import Points
from cfstream.monitor.setup.calendar import UNDATED, Calendar, Span

LENGTHS = ["day", "week", "month", "quarter", "year"]
ZONES = ["UTC", "America/New_York", "Pacific/Kiritimati", "Asia/Kathmandu", "America/Sao_Paulo"]


def name_by_datetime(length, moment):
    return {
        "day": f"{moment:%Y-%m-%d}",
        "week": f"{moment:%G-W%V}",
        "month": f"{moment:%Y-%m}",
        "quarter": f"{moment.year}-Q{(moment.month - 1) // 3 + 1}",
        "year": f"{moment:%Y}",
    }[length]


@given(
    st.sampled_from(LENGTHS),
    st.sampled_from(ZONES),
    st.lists(st.integers(-(10**9) // 900, 4 * 10**9 // 900), min_size=1, max_size=20),
)
def test_a_time_lies_in_the_period_that_its_local_date_names(length, zone, quarters):
    calendar, times = Calendar(length, zone), 900.0 * np.array(quarters)
    for time, number in zip(times, calendar.numbers(times).tolist(), strict=True):
        name = calendar.name(number)
        assert name == name_by_datetime(length, datetime.fromtimestamp(time, ZoneInfo(zone)))
        assert calendar.start(number) <= time < calendar.start(number + 1)
        assert calendar.span(name) == (calendar.start(number), calendar.start(number + 1))


@pytest.mark.parametrize("zone", ZONES)
def test_many_times_close_together_get_the_periods_that_each_gets_alone(zone):
    calendar, times = Calendar("day", zone), 1_541_250_000 + 600.0 * np.arange(400)
    assert calendar.numbers(times).tolist() == [calendar.number(time) for time in times]


@pytest.mark.parametrize("length", LENGTHS)
def test_any_time_at_all_has_a_period_with_a_name_and_an_end(length):
    calendar = Calendar(length, "Pacific/Kiritimati")
    first, undated, last = calendar.numbers(np.array([-1e18, np.nan, 1e18])).tolist()
    assert undated == UNDATED
    assert calendar.name(first).startswith("000") and calendar.name(last).startswith("999")
    assert calendar.start(first) < calendar.start(last + 1)


def test_a_name_of_any_length_means_all_of_its_period_and_a_time_means_itself():
    span = Span.of(Calendar("month"), "2009-Q2", "2009-12-31")
    assert (span.start, span.end) == tuple(
        datetime(*day, tzinfo=UTC).timestamp() for day in ((2009, 4, 1), (2010, 1, 1))
    )
    assert Span.of(Calendar("month"), None, "1970-01-01T01:00:00Z").end == 3600


@pytest.mark.parametrize(
    "text", ["May", "2009-13", "2009-W54", "2009-02-30", "0000", "20090504", ""]
)
def test_what_names_no_period_is_refused(text):
    with pytest.raises(CfstreamError, match="neither a period"):
        Calendar("month").span(text)


def test_limits_in_the_wrong_order_are_refused():
    with pytest.raises(CfstreamError, match="give the earlier first"):
        Span.of(Calendar("month"), "2010", "2009")


finite = st.floats(allow_nan=False, allow_infinity=False)


@given(st.lists(finite, min_size=1, max_size=30), st.lists(finite, max_size=30))
def test_the_table_finds_the_cell_that_a_search_finds(points, values):
    points = np.unique(points)
    near = [np.nextafter(points, end * np.finfo(float).max) for end in (-1, 1)]
    values = np.resize(np.concatenate([values, points, *near]), 600)
    cells = Points(points).cells(values)
    assert (
        cells == np.searchsorted(points, values) + np.searchsorted(points, values, "right")
    ).all()


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30).map(np.array))
def test_a_chances_stratum_and_share_keep_its_inverse_to_nine_digits(chances):
    strata, light = axes.strata_of(chances)
    shares = light / axes.UNIT
    assert ((strata == axes.NO_CHANCE) == (chances < 1e-9)).all()
    assert ((strata == axes.CERTAIN) == (chances == 1)).all()
    coin = (chances >= 1e-9) & (chances < 1)
    at, share = strata[coin] - 1, shares[coin]
    kept = axes.HEAVY[at] * (1 - share) + axes.LIGHT[at] * share
    assert kept * chances[coin] == pytest.approx(1, abs=1e-9)
