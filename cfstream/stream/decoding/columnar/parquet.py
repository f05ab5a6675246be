"""Events from a Parquet file. Needs the `parquet` extra."""

from collections.abc import Iterator, Mapping
from functools import cache, partial
from itertools import islice
from typing import IO, Any

from cfstream.errors import CfstreamError
from cfstream.events.batch import Batch
from cfstream.stream.decoding.column import Column
from cfstream.stream.decoding.columnar.decoder import BATCH_ROWS, ColumnDecoder
from cfstream.stream.decoding.paths import Path
from cfstream.stream.decoding.table import Cells
from cfstream.stream.formats import name_key

_SAMPLED_CELLS = 2_000_000


def read_parquet(
    file: IO[bytes], name: str, decoder: ColumnDecoder, partitions: Mapping[str, str | None]
) -> Iterator[tuple[Batch, float]]:
    """Each batch, and the share of the file that has been read with it."""
    parquet = _Parquet(file)
    own = set(map(name_key, parquet.names))
    partitions = {key: value for key, value in partitions.items() if name_key(key) not in own}
    read = decoder.start([*parquet.names, *partitions])
    done = 0
    for rows in parquet.batches([column for column in read if column not in partitions]):
        cells = cache(partial(parquet.column, rows, partitions))
        if not done:
            decoder.require_events(parquet.names)
            decoder.settle(cells, cells, name)
        batch = decoder.batch(cells, done + 1, rows.num_rows, f"{name} row")
        done += rows.num_rows
        yield batch, done / max(parquet.count, done, 1)


def parquet_sample(file: IO[bytes], most_rows: int, most_columns: int) -> dict[str, Cells]:
    """The first rows of every column, with dots for nesting."""
    parquet = _Parquet(file)
    from cfstream.stream.decoding.columnar.arrow import leaves

    columns: dict[Path, Cells] = {}
    room = most_rows
    for rows in parquet.batches(None):
        if not columns:
            names = [name for name in parquet.names if parquet.names.count(name) == 1]
            paths = (path for name in names for path in leaves(rows.column(name), (name,)))
            columns = {path: [] for path in islice(paths, most_columns)}
            room = min(room, _SAMPLED_CELLS // max(len(columns), 1))
        for path, cells in columns.items():
            cells += parquet.column(rows[:room], {}, path, False).listed
        room -= rows.num_rows
        if room <= 0:
            break
    return {".".join(path): cells for path, cells in columns.items()}


class _Parquet:
    def __init__(self, file: IO[bytes]) -> None:
        try:
            import pyarrow.parquet
        except ImportError:
            raise CfstreamError("reading Parquet needs `pip install 'cfstream[parquet]'`") from None
        try:
            # Without a buffer, pyarrow reads each column of a row group whole.
            self._file = pyarrow.parquet.ParquetFile(
                file, buffer_size=1 << 20, pre_buffer=False, coerce_int96_timestamp_unit="us"
            )
            self.names: list[str] = self._file.schema_arrow.names
        except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
            raise CfstreamError(f"this Parquet file is damaged or cut short: {error}") from None
        self.count: int = self._file.metadata.num_rows
        self._ranges = self._named_ranges()
        self.names = [*self.names, *self._ranges]
        # Spark, Hive and Impala write times in this type, which names no zone and means UTC.
        self._int96 = {one.path for one in self._file.schema if one.physical_type == "INT96"}

    def _named_ranges(self) -> dict[str, range]:
        """pandas saves an index that counts evenly, such as ids from 1, in the metadata alone."""
        try:
            indexes = (self._file.schema_arrow.pandas_metadata or {}).get("index_columns", ())
            ranges = {
                one["name"]: range(one["start"], one["stop"], one["step"])
                for one in indexes
                if isinstance(one, dict) and isinstance(one["name"], str)
            }
            return {
                name: ids
                for name, ids in ranges.items()
                if len(ids) == self.count and name_key(name) not in map(name_key, self.names)
                if max(abs(ids.start), abs(ids.stop)) < 2**63
            }
        except (ValueError, KeyError, TypeError, AttributeError, OverflowError):
            return {}

    def batches(self, columns: list[str] | None) -> Iterator[Any]:
        import pyarrow

        stored = columns and [name for name in columns if name not in self._ranges]
        done = 0
        try:
            for rows in self._file.iter_batches(BATCH_ROWS, columns=stored, use_threads=False):
                start, done = done, done + rows.num_rows
                whole = rows
                for name, ids in self._ranges.items():
                    whole = whole.append_column(name, pyarrow.array(ids[start:done], "int64"))
                yield whole
        except (pyarrow.ArrowException, OSError) as error:
            raise CfstreamError(f"this Parquet file is damaged: {error}") from None

    def column(
        self, rows: Any, partitions: Mapping[str, str | None], path: Path, is_id: bool
    ) -> Column:
        from cfstream.stream.decoding.columnar.arrow import ArrowColumn

        if path[0] in partitions:
            return ArrowColumn.of_one(None if path[1:] else partitions[path[0]], rows.num_rows)
        return ArrowColumn(rows.column(path[0]), path[1:], is_id, ".".join(path) in self._int96)
