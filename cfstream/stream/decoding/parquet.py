"""Events from a Parquet file. Needs the `parquet` extra."""

from collections.abc import Collection, Iterator
from typing import IO, Any

import numpy as np

from cfstream.errors import CfstreamError
from cfstream.events.batch import Batch
from cfstream.stream.decoding.conventions import settled
from cfstream.stream.decoding.events import Assembler
from cfstream.stream.decoding.paths import Path, Wanted, dig
from cfstream.stream.decoding.table import Cells, RawTable, first_present, wanted_names
from cfstream.stream.formats import InputFormat

_BATCH_ROWS = 1 << 15


def read_parquet(
    file: IO[bytes], name: str, input_format: InputFormat, attributes: Collection[str]
) -> Iterator[tuple[Batch, float]]:
    """Each batch, and the share of the file that has been read with it."""
    parquet = open_parquet(file)
    paths = Wanted(wanted_names(input_format, attributes)).among(parquet.schema_arrow.names)
    outer = sorted({path[0] for found in paths.values() for path in found})
    assembler, done = None, 0
    for rows in parquet_batches(parquet, outer):
        columns = {
            key: first_present([parquet_cells(parquet, rows, path, key == "id") for path in found])
            for key, found in paths.items()
        }
        assembler = assembler or Assembler(settled(input_format, columns), frozenset(attributes))
        table = RawTable(columns, np.arange(done + 1, done + rows.num_rows + 1))
        done += rows.num_rows
        yield assembler.batch(table, f"{name} row", whole=True), done / parquet.metadata.num_rows


def open_parquet(file: IO[bytes]) -> Any:
    try:
        import pyarrow.parquet
    except ImportError:
        raise CfstreamError("reading Parquet needs `pip install 'cfstream[parquet]'`") from None
    try:
        # Without a buffer, pyarrow reads each column of a row group whole.
        return pyarrow.parquet.ParquetFile(
            file, buffer_size=1 << 20, pre_buffer=False, coerce_int96_timestamp_unit="us"
        )
    except (pyarrow.ArrowException, OSError) as error:
        raise CfstreamError(f"this Parquet file is damaged or cut short: {error}") from None


def parquet_batches(parquet: Any, columns: list[str] | None) -> Iterator[Any]:
    import pyarrow

    try:
        yield from parquet.iter_batches(_BATCH_ROWS, columns=columns, use_threads=False)
    except (pyarrow.ArrowException, OSError) as error:
        raise CfstreamError(f"this Parquet file is damaged: {error}") from None


def parquet_cells(parquet: Any, rows: Any, path: Path, is_id: bool = False) -> Cells:
    """The cells at a path within these rows of the file, with times as text."""
    import pyarrow

    array, rest = rows.column(path[0]), path[1:]
    while rest and pyarrow.types.is_struct(array.type) and rest[0] in array.type.names:
        array, rest = array.flatten()[array.type.get_field_index(rest[0])], rest[1:]
    if pyarrow.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pyarrow.types.is_timestamp(array.type) and (array.type.tz or _is_int96(parquet, path)):
        array = array.cast(pyarrow.timestamp(array.type.unit, "UTC"))
    if pyarrow.types.is_timestamp(array.type) or pyarrow.types.is_date(array.type):
        array = array.cast(pyarrow.string())
    elif pyarrow.types.is_float32(array.type):
        if is_id:
            return list(array.to_numpy(zero_copy_only=False))  # The type tells of lost digits.
        # Through text, so that it equals the same column saved as CSV.
        array = array.cast(pyarrow.string()).cast(pyarrow.float64())
    cells: Cells = array.to_pylist()
    return [dig(cell, rest) for cell in cells] if rest else cells


def _is_int96(parquet: Any, path: Path) -> bool:
    """Spark, Hive and Impala write times in this type, which names no zone and means UTC."""
    name = ".".join(path)
    return any(one.physical_type == "INT96" and one.path == name for one in parquet.schema)
