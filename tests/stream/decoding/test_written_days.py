"""A date without a time stays on its day, in whatever zone and format it is read."""

import json
from datetime import UTC, date, datetime

import numpy as np
import pytest

from cfstream.monitor.joining.case_table import written_days
from cfstream.storage.journal import Journal
from cfstream.stream.decoding import JsonDecoder
from cfstream.stream.decoding.layout import Layout
from cfstream.stream.decoding.text_events import TextDecoder
from cfstream.stream.files import read_events
from cfstream.stream.formats import InputFormat
from tests.support.cases import engine_of, restored

MARCH_1 = (date(2024, 3, 1) - date(1970, 1, 1)).days
# Kiritimati and Honolulu share their midnight, a day apart.
ZONES = [None, "UTC", "Pacific/Kiritimati", "Pacific/Honolulu", "Europe/Berlin", "-12:00"]


def days_of(*batches):
    engine = engine_of()
    for batch in batches:
        assert not engine.ingest(batch).rejections
    ((_, rows),) = restored(engine).cases(changed_only=False)
    return [None if np.isnan(day) else day for day in written_days(rows[np.argsort(rows["score"])])]


def decoded(times, **settings):
    events = [{"id": n, "score": n, "time": time} for n, time in enumerate(times)]
    return JsonDecoder(InputFormat(**settings)).records(events, "event", range(len(events)))


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize(
    ("cell", "settings"),
    [
        ("2024-03-01", {}),
        ("2024-03-01+13:00", {}),
        ("1 March 2024", {}),
        (date(2024, 3, 1), {}),
        (np.datetime64("2024-03-01"), {}),
        ("20240301", {"time_format": "%Y%m%d"}),
        ("2024-03-01", {"time_format": "%Y%m%d"}),
        (45352, {"time_format": "excel"}),
    ],
)
def test_a_bare_date_is_told_from_midnight_and_from_no_time(cell, settings, zone):
    cells = [cell, "2024-03-01T00:00:00Z", datetime(2024, 3, 1, tzinfo=UTC), None]
    assert days_of(decoded(cells, time_zone=zone, **settings)) == [MARCH_1, None, None, None]


@pytest.mark.parametrize(
    ("cell", "time_format"), [(MARCH_1 * 86_400, None), (45352.5, "excel"), ("2024 00", "%Y %H")]
)
def test_a_moment_has_no_written_day(cell, time_format):
    assert days_of(decoded([cell], time_format=time_format, time_zone="UTC")) == [None]


@pytest.mark.parametrize(
    "text",
    ["id,score,time\na,1,2024-03-01\n", json.dumps({"id": 1, "score": 1, "time": "2024-03-01"})],
)
def test_text_files_and_the_journal_keep_the_day(text, tmp_path):
    settings, data = InputFormat(time_zone="Asia/Tokyo"), text.encode()
    layout = Layout.of(data, settings, (), final=True)
    batches = list(
        TextDecoder("file", layout, settings, ()).feed(data[layout.offset :], final=True)
    )
    journal = Journal(tmp_path, 0)
    journal.append("http", 0, batches)
    journal.close()
    (entry,) = Journal(tmp_path, 0).uncounted()
    assert days_of(*entry.batches) == [MARCH_1]


def test_a_parquet_date_column_keeps_the_day(tmp_path):
    parquet, arrow = pytest.importorskip("pyarrow.parquet"), pytest.importorskip("pyarrow")
    table = arrow.table({"id": ["a"], "score": [0.7], "time": [date(2024, 3, 1)]})
    parquet.write_table(table, tmp_path / "file")
    (batch,) = read_events(tmp_path / "file", InputFormat(time_zone="Asia/Tokyo"))
    assert days_of(batch) == [MARCH_1]


@pytest.mark.parametrize("step", [1, -1])
def test_the_day_is_that_of_the_earliest_decision(step):
    outcome = {"id": 1, "label": 1, "time": "2024-03-09"}
    batches = [
        decoded(["2024-03-01", "2024-03-01T10:00:00Z"]),
        decoded(["2024-03-02T10:00:00Z", "2024-03-02"]),
        JsonDecoder(InputFormat()).records([outcome], "event", [1]),
    ]
    assert days_of(*batches[::step]) == [MARCH_1, None]
