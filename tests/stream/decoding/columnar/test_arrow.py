"""A column that stays in Arrow must give just what its cells would."""

from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cfstream.cli.guessing.sample import read_sample
from cfstream.events.fields import FIELDS
from cfstream.stream.decoding.columnar.arrow import ArrowColumn
from cfstream.stream.decoding.events import Assembler
from cfstream.stream.decoding.table import RawTable
from cfstream.stream.files import read_events
from cfstream.stream.formats import FieldNames, InputFormat

RANDOM = np.random.default_rng(0)
ROWS = 40


def drawn(values, kind=None):
    """With gaps, and not at the start of its buffers."""
    values = [*values, None]
    return pa.array([values[at] for at in RANDOM.integers(0, len(values), ROWS + 3)], kind)[3:]


def moments(unit, zone):
    per_second = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}[unit]
    ticks = RANDOM.integers(-(10**9) * per_second, 2 * 10**9 * per_second, ROWS)
    return drawn(ticks.tolist(), pa.timestamp(unit, zone))


WORDS = ["a", "", "NA", " yes", "0", "é" * 9, "x" * 300, "0.25", "1,5", "line\nbreak"]
ARRAYS = {
    "text": drawn(WORDS),
    "ASCII": drawn([word for word in WORDS if word.isascii()], pa.large_string()),
    "view": drawn(WORDS, pa.string_view()),
    "dictionary": drawn(WORDS).dictionary_encode(),
    "written times": drawn(["2026-03-04", "2026-03-04T10:00:00.25Z", "2026-13-01", "4 Mar 2026"]),
    "written epochs": drawn(["1772618400", "1772618400123"]),
    "binary": drawn([b"abc", b"\xff" * 16, b""]),
    "integers": drawn([0, 1, -7, 1772618400, 2**53 + 1, -(2**63)]),
    "unsigned": drawn([0, 1, 2**64 - 1], pa.uint64()),
    "whole floats": drawn([0.0, -0.0, 1.0, 42.0, 2.0**53 - 1]),
    "large floats": drawn([1.0, 2.0**53]),
    "floats": drawn([0.0, 0.7, 1.5, 1772618400.5]),
    "not finite": drawn([1.0, float("nan"), float("inf")]),
    "float32": drawn([0.7, 1.0, 0.12345678, 2.0**24], pa.float32()),
    "decimals": drawn([Decimal("0.3"), Decimal("1.00"), Decimal("1234567.891")]),
    "whole decimals": drawn([Decimal("1.00"), Decimal("420.00"), Decimal("0.00")]),
    "booleans": drawn([True, False]),
    "nulls": pa.nulls(ROWS),
    "lists": drawn([[1], []]),
    "dates": drawn([date(2026, 3, 29), date(1969, 1, 1), date(1, 1, 1)]),
    "recent dates": drawn([date(2026, 3, 29), date(2026, 10, 25)], pa.date64()),
    **{
        f"{unit} {zone}": moments(unit, zone)
        for unit in ("s", "ms", "us", "ns")
        for zone in (None, "Asia/Tokyo")
    },
}


@pytest.mark.slow
@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
@pytest.mark.parametrize("kind", ARRAYS)
def test_each_type_in_each_field_gives_what_its_cells_give(kind, zone):
    def batch(key, cells):
        table = RawTable({"score": [0.5] * ROWS, key: cells}, np.arange(ROWS))
        return Assembler(InputFormat(time_zone=zone), frozenset({"area"})).batch(table, "row")

    for key in ("id", "score", "time", "label", "explored", "amount", "attribute:area"):
        column = ArrowColumn(ARRAYS[kind], is_id=key == "id")
        quick, slow = batch(key, column), batch(key, column.cells(slice(None)))
        assert quick.rejections == slow.rejections, key
        for name in FIELDS:
            np.testing.assert_array_equal(getattr(quick, name), getattr(slow, name), key)
        quick, slow = (
            [[*found.names, None][code] for code in found.codes]
            for found in (quick.attributes["area"], slow.attributes["area"])
        )
        assert quick == slow


def test_maps_lists_and_structs_are_reached_with_dots(tmp_path):
    path, noon = tmp_path / "events.parquet", datetime(2026, 3, 4, 12, tzinfo=UTC)
    scores = pa.map_(pa.string(), pa.list_(pa.float32()))
    table = {
        "model": pa.array([{"proba": [0.3, 0.7]}, {"proba": [0.1]}, None, {"x": [1, 2]}], scores),
        "tags": pa.array([{"area": "north"}] * 4, pa.map_(pa.string(), pa.string())),
        "meta": [{"at": noon}] * 4,
    }
    pq.write_table(pa.table(table), path)
    spelling = InputFormat(FieldNames(score="model.proba.1", time="meta.at"))
    (batch,) = read_events(path, spelling, ["tags.area"])
    assert (batch.score.tolist(), batch.time.tolist()) == ([0.7], [noon.timestamp()])
    assert list(batch.attributes["tags.area"].names) == ["north"]
    assert [one.place for one in batch.rejections] == [f"{path} row {n}" for n in (2, 3, 4)]
    assert list(read_sample(path, InputFormat()).columns) == ["tags.area", "meta.at"]
