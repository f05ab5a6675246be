import pickle
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import cfstream
from cfstream import CfstreamError, Monitor
from cfstream.stream.decoding.columnar import frames

KINDS = {
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "lazy": pl.LazyFrame,
    "arrow": pa.table,
    "stream": lambda columns: pa.table(columns).to_reader(2),
}


@pytest.fixture(params=[*KINDS, "pandas without pyarrow", "polars without pyarrow"])
def frame(request, monkeypatch):
    if "without" in request.param:
        monkeypatch.setattr(frames, "_has_arrow", lambda: False)
    return lambda **columns: KINDS[request.param.split()[0]](columns)


def months(monitor):
    return {one.name: one.cases.all for one in monitor.cohorts().monitors[0].cohorts}


def test_a_monitor_takes_the_input_settings_and_keeps_them_in_a_pickle(frame):
    monitor = Monitor(
        threshold=0.7,
        fields={"score": "Risk", "id": ["loan", "ref"], "label": "status"},
        labels={1: "Paid", 0: "Lost"},
        time_zone="Europe/Berlin",
        baseline=frame(risk=[0.1, 0.9], status=["Lost", "Paid"]),
    )
    times = [datetime(2026, 4, 1, 1), datetime(2026, 4, 1, 3)]
    monitor.update_many(frame(loan=[1, 2], risk=np.float32([0.7, 0.8]), time=times))
    monitor = pickle.loads(pickle.dumps(monitor))
    monitor.update_many(frame(ref=["1", "2"], status=["Paid", "Lost"]))
    assert months(monitor) == {"2026-03": 1, "2026-04": 1}
    assert monitor.report().outcomes.labelled == 2


def test_rejected_rows_raise_a_warning_that_advises_keywords(frame):
    monitor = Monitor(threshold=0.5)
    monitor.update(score=0.2)
    with pytest.warns(UserWarning, match="2 events were rejected.*event 3") as caught:
        problems = monitor.update_many(frame(score=[0.6] * 3, label=["1", "Paid", "Lost"]))
    assert caught[0].filename == __file__
    assert problems[1].startswith('event 4: label "Lost"') and "labels={" in problems[1]
    assert "--" not in problems[1]


def test_every_frame_is_judged_whole(frame):
    monitor = Monitor(threshold=0.5)
    monitor.update(score=0.2)
    with pytest.raises(CfstreamError, match=r"spreadsheet's day number.* set time_format to"):
        monitor.update_many(frame(score=[0.6, 0.7], time=[46085, 46086]))
    monitor.update_many(frame(score=[0.6, 0.7], time=[202501, 202502]))
    monitor.update_many(frame(score=[0.6, 0.7], time=["01/03/2025", "21/03/2025"]))
    assert months(monitor) == {"2025-01": 1, "2025-02": 1, "2025-03": 2}


def test_a_count_from_zero_goes_on_in_later_frames():
    monitor = Monitor(threshold=0.5)
    monitor.update_many(pd.DataFrame({"score": 0.6, "time": [0, 1]}))
    monitor = pickle.loads(pickle.dumps(monitor))
    for seconds in (46085, 202501):
        assert monitor.update_many(pd.DataFrame({"score": 0.6, "time": [seconds]})) == []
    assert months(monitor) == {"1970-01": 4}


def test_the_order_of_dates_may_show_only_at_the_end_of_a_long_frame():
    monitor = Monitor(threshold=0.5)
    times = ["01/02/2026"] * 70_000 + ["13/02/2026"] * 100
    monitor.update_many(pl.DataFrame({"score": 0.6, "time": times}))
    assert months(monitor) == {"2026-02": 70_100}


def test_pandas_gives_its_named_index_and_its_own_types():
    loans = pd.DataFrame(
        {
            "id": ["a", 2, 3.0],
            "time": pd.to_datetime(["2026-03-04", "2026-04-01", "2026-04-30"]),
            "score": [0.6, 0.7, 0.8],
            0: object(),
        }
    )
    paid = pd.DataFrame({"id": ["a", "2", "3"], "label": pd.Categorical(["yes", "no", "no"])})
    by_period = loans.assign(time=loans.time.dt.to_period("M"))
    for frames_given in (
        [loans.set_index(["id", "time"]), paid.set_index("id")],
        [pd.concat([by_period, paid])],
    ):
        monitor = Monitor(threshold=0.5)
        assert [monitor.update_many(each) for each in frames_given][-1] == []
        assert months(monitor) == {"2026-03": 1, "2026-04": 2}
        assert monitor.report().outcomes.labelled == 3


def test_python_objects_in_pandas_are_read_as_they_are():
    monitor = Monitor(threshold=0.7, fields={"score": "model.proba.1"})
    model = {"proba": np.float32([0.3, 0.7])}
    monitor.update_many(pd.DataFrame({"id": [2**70, 1], "model": [model] * 2}))
    monitor.update(id=str(2**70), label=1)
    assert (monitor.report().outcomes.labelled, monitor.report().outcomes.missing) == (1, 1)


def test_times_with_and_without_a_zone_are_not_made_alike():
    times = pd.Series([datetime(2026, 3, 4, 5, tzinfo=UTC), datetime(2026, 3, 4, 5)], dtype=object)
    with pytest.warns(UserWarning, match='event 2: .*no zone; set time_zone="UTC"'):
        Monitor(threshold=0.5).update_many(pd.DataFrame({"score": 0.6, "time": times}))


@pytest.mark.parametrize(
    ("decisions", "settings", "message"),
    [
        (pd.DataFrame({"risk": [0.6]}), {}, 'decisions row 1: there is no score in "score"'),
        (pd.DataFrame([[0.6, 0.7]], columns=["score"] * 2), {}, 'both named "score"'),
        (pl.Series([0.6]), {}, "a Series is not a table"),
        (7, {}, "a frame, a path or mappings, not int"),
        ([], {"timezone": "UTC"}, 'did you mean "time_zone"'),
        ([], {"baseline": pl.DataFrame({"score": [0.6]})}, 'with fields={"label": NAME}'),
    ],
)
def test_a_mistake_is_named(decisions, settings, message):
    with pytest.raises(CfstreamError, match=message):
        cfstream.cohorts(decisions, threshold=0.5, **settings)


def test_the_table_becomes_a_frame_and_shows_itself():
    loans = {"id": [1, 2, 3], "score": [0.6] * 3, "time": ["2026-03-04"] * 2 + ["2026-04-04"]}
    table = cfstream.cohorts(
        pl.DataFrame(loans | {"area": ["<b>north</b>"] * 3}),
        pd.DataFrame({"id": [1, 2, 3], "label": [0, 1, 1]}),
        threshold=0.5,
        segment_by="area",
    )
    rows = table.to_pandas()
    bad = rows[(rows.figure == "bad_rate_accepted") & rows.segment.isna()]
    assert bad.upper.round(6).tolist() == [0.5, 0, 0.333333]
    assert pl.from_pandas(rows).equals(table.to_polars())
    assert set(table.to_pandas("bands").table) == {"bands"} < set(table.to_polars(None)["table"])
    page = table._repr_html_()
    assert "2026-03" in page and "&lt;b&gt;north" in page and "--csv" not in page


def test_a_series_is_a_column_beside_its_index_unless_it_holds_records():
    monitor = Monitor(threshold=0.5)
    assert not monitor.update_many(pd.Series([{"id": "a", "score": 0.9}]))
    assert not monitor.update_many(pd.Series([0], pd.Index(["a"], name="id"), name="label"))
    assert monitor.cohorts().monitors[0].overall.figures["bad_rate"].lower == 1
