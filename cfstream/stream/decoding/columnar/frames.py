"""Events from a frame: pandas, polars, or anything that gives an Arrow stream.

Without pyarrow, the columns of pandas and polars are read as lists, which is slower.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from importlib.util import find_spec
from typing import Any, TypeAlias

import numpy as np

from cfstream.errors import CfstreamError
from cfstream.events.batch import Batch
from cfstream.stream.decoding.column import Column
from cfstream.stream.decoding.columnar.decoder import BATCH_ROWS, SAMPLED_ROWS, ColumnDecoder
from cfstream.stream.decoding.json_events import plain_cells
from cfstream.stream.decoding.paths import Path, dig
from cfstream.stream.decoding.table import Cells

_Columns: TypeAlias = dict[str, Any]
"""Each is a list or an Arrow array."""


def is_frame(events: Any) -> bool:
    if _is(events, "pandas", "Series"):
        # One of dicts is a list of events. Any other is a column, beside its index.
        return not any(isinstance(value, Mapping) for value in events.iloc[:1])
    return _is(events, "pandas", "DataFrame") or (
        _is(events, "polars", "LazyFrame") or hasattr(type(events), "__arrow_c_stream__")
    )


def read_frame(
    frame: Any, decoder: ColumnDecoder, origin: str, first: int = 1
) -> Iterator[tuple[Batch, int]]:
    """Each batch and the count of its rows, which are numbered from `first`."""
    names, tables = _opened(frame)
    read = decoder.start(names)
    is_settled = False
    for columns, count in tables(read):
        if count and not is_settled:
            spread = slice(None, None, -(-count // BATCH_ROWS))
            decoder.settle(
                _rows(columns, spread),
                _rows(columns, slice(SAMPLED_ROWS)),
                origin.removesuffix(" row"),
            )
            is_settled = True
        for start in range(0, count, BATCH_ROWS):
            size = min(BATCH_ROWS, count - start)
            yield (
                decoder.batch(_rows(columns, slice(start, start + size)), first, size, origin),
                size,
            )
            first += size


def _is(thing: object, package: str, name: str) -> bool:
    kinds = type(thing).__mro__
    return any(k.__name__ == name and k.__module__.partition(".")[0] == package for k in kinds)


@cache
def _has_arrow() -> bool:
    return find_spec("pyarrow") is not None


def _opened(frame: Any) -> tuple[list[str], Callable[[list[str]], Iterator[tuple[_Columns, int]]]]:
    """The names, and a way to get the chosen columns, in one piece or several."""
    if _is(frame, "pandas", "Series"):
        frame = frame.to_frame()
    if _is(frame, "pandas", "DataFrame"):
        names = list(map(str, frame.columns))
        index = [name for name in frame.index.names if isinstance(name, str) and name not in names]
        return names + index, partial(_from_pandas, frame, names)
    if _is(frame, "polars", "DataFrame") or _is(frame, "polars", "LazyFrame"):
        return frame.collect_schema().names(), partial(_from_polars, frame)
    if not _has_arrow():
        raise CfstreamError("reading an Arrow stream needs `pip install 'cfstream[parquet]'`")
    import pyarrow

    try:
        is_whole = isinstance(frame, pyarrow.Table | pyarrow.RecordBatch)
        source = frame if is_whole else pyarrow.RecordBatchReader.from_stream(frame)
    except pyarrow.ArrowException:
        raise CfstreamError(f"a {type(frame).__name__} is not a table of events") from None
    return source.schema.names, partial(_from_arrow, [source] if is_whole else source)


def _from_arrow(pieces: Any, read: list[str]) -> Iterator[tuple[_Columns, int]]:
    for piece in pieces:
        yield {name: piece.column(name) for name in read}, piece.num_rows


def _from_polars(frame: Any, read: list[str]) -> Iterator[tuple[_Columns, int]]:
    if _is(frame, "polars", "LazyFrame"):
        frame = frame.drop(set(frame.collect_schema()).difference(read) if read else ()).collect()
    columns = {}
    for name in read:
        series = frame.get_column(name)
        if _has_arrow() and str(series.dtype) not in ("Object", "Int128", "UInt128"):
            columns[name] = series.to_arrow()
        elif str(series.dtype) == "Float32":
            columns[name] = _float32_cells(series.to_numpy(), series.is_null().to_numpy())
        else:
            columns[name] = series.to_list()
    yield columns, len(frame)


def _from_pandas(frame: Any, names: list[str], read: list[str]) -> Iterator[tuple[_Columns, int]]:
    def series(name: str) -> Any:
        if name in names:
            return frame.iloc[:, names.index(name)]
        return frame.index.get_level_values(name).to_series()

    yield {name: _pandas_column(series(name)) for name in read}, len(frame)


def _pandas_column(series: Any) -> Any:
    """NaN is how pandas marks an empty cell."""
    import pandas  # type: ignore[import-untyped]

    if isinstance(series.dtype, pandas.CategoricalDtype) and not _is_plain(series.cat.categories):
        series = series.astype(object)
    if isinstance(series.dtype, pandas.PeriodDtype):
        series = series.dt.start_time.dt.date
    if _has_arrow() and _is_plain(series):
        import pyarrow

        try:
            return pyarrow.array(series, from_pandas=True)
        except (pyarrow.ArrowException, OverflowError, TypeError, ValueError):
            pass
    gaps = series.isna().to_numpy()
    if str(series.dtype).lower() == "float32":
        return _float32_cells(series.to_numpy("float32", na_value=np.nan), gaps)
    return [None if gap else cell for cell, gap in zip(series.tolist(), gaps.tolist(), strict=True)]


def _is_plain(values: Any) -> bool:
    """Arrow would make a mix of kinds alike, such as times with and without a zone."""
    from pandas.api.types import infer_dtype  # type: ignore[import-untyped]

    if values.dtype == object:
        return infer_dtype(values, skipna=True) in ("string", "boolean", "integer")
    return not str(values.dtype).startswith(("period", "interval"))


class _Float32Cells(list[Any]):
    """Numpy's own scalars, whose type tells of an id's lost digits."""


def _float32_cells(values: Any, gaps: Any) -> _Float32Cells:
    return _Float32Cells(None if gap else value for value, gap in zip(values, gaps, strict=True))


def _rows(columns: Mapping[str, Any], rows: slice) -> Callable[[Path, bool], Cells | Column]:
    def cells(path: Path, is_id: bool) -> Cells | Column:
        column = columns[path[0]]
        if not isinstance(column, list):
            from cfstream.stream.decoding.columnar.arrow import ArrowColumn

            return ArrowColumn(column, path[1:], is_id, rows=rows)
        if isinstance(column, _Float32Cells) and not is_id:
            return [None if cell is None else float(str(cell)) for cell in column[rows]]
        found = plain_cells(column[rows])
        return [dig(cell, path[1:]) for cell in found] if path[1:] else found

    return cells
