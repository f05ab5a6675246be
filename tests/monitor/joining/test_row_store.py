import numpy as np
import pytest

from cfstream import Monitor
from cfstream.monitor.joining.case_table import layout_with, names_of, pick, put
from cfstream.monitor.joining.row_columns import RowColumns
from cfstream.monitor.joining.row_store import RowStore


@pytest.mark.parametrize("seed", range(5))
def test_rows_come_back_bit_for_bit_as_columns_fill(seed):
    rng, layout = np.random.default_rng(seed), layout_with(["amount", "segment_0000000a"])
    store, expected = RowStore(layout, {"amount": np.nan}), np.zeros(4000, layout)
    expected["amount"] = np.nan
    noise = np.frombuffer(rng.bytes(900 * layout.itemsize), layout)
    for step, values in enumerate((0, 1, 3, 254, 255, 256, 900, 2), 1):
        store.resize(500 * step)
        places = rng.permutation(len(store))[:450]
        rows = pick(expected, places)
        for name in (name for name in names_of(layout) if name != "padding" and values):
            is_answer = name in ("explored", "accepted", "label")
            choices = np.arange(-1, 2) if is_answer else noise[name][:values]
            rows[name] = np.resize(rng.permutation(choices), len(rows))
        put(expected, places, rows)
        store.write(places, RowColumns.of(rows) if seed % 2 else rows)
        assert store.columns(places).packed().tobytes() == rows.tobytes()
        assert store.read(np.arange(len(store))).tobytes() == expected[: len(store)].tobytes()


@pytest.mark.parametrize("count", [49_152, 49_153, 70_000])
def test_an_open_case_without_an_amount_takes_at_most_48_bytes(count):
    monitor = Monitor(threshold=0.5, epsilon=0.1)
    monitor.update_many(
        {"id": at, "score": at / count, "time": 1.7e9 + at, "explored": False, "label": at % 2}
        for at in range(count)
    )
    assert monitor._engine._states["default"].cases.nbytes <= 48 * count
