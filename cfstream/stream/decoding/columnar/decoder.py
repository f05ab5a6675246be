"""From the columns of Parquet files or frames to batches."""

import logging
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Final, TypeAlias

import msgspec
import numpy as np

from cfstream.errors import CfstreamError
from cfstream.events.batch import Batch
from cfstream.events.fields import NUMBERS
from cfstream.interfaces import spelt
from cfstream.stream.decoding.column import Column, as_list
from cfstream.stream.decoding.conventions import settled
from cfstream.stream.decoding.csv_header import Header
from cfstream.stream.decoding.doubts import doubts, is_named_like_an_id
from cfstream.stream.decoding.events import Assembler
from cfstream.stream.decoding.paths import Path, Wanted
from cfstream.stream.decoding.small_times import SmallTimes
from cfstream.stream.decoding.table import (
    Cells,
    RawTable,
    first_present,
    listing,
    shown,
    wanted_names,
)
from cfstream.stream.formats import InputFormat

log = logging.getLogger(__name__)

BATCH_ROWS: Final = 1 << 16
SAMPLED_ROWS: Final = 1 << 12
_SPELT = (*NUMBERS, "time", "date")
_DOUBTED = ("score", "id")

Rows: TypeAlias = Callable[[Path, bool], Cells | Column]
"""Some rows of a table. It gives the cells at a path, and is told whether they are ids."""


class ColumnDecoder:
    """Keep one for the files of a folder or the frames of a monitor, so that it warns once."""

    def __init__(
        self,
        input_format: InputFormat,
        attributes: Collection[str],
        small_times: SmallTimes | None = None,
    ) -> None:
        self._format, self._attributes = input_format, frozenset(attributes)
        self._names = wanted_names(input_format, attributes)
        self._wanted = Wanted(self._names)
        self._small_times = small_times or SmallTimes()
        self._assemblers: dict[InputFormat, Assembler] = {}
        self._doubted: set[tuple[str, ...]] = set()
        self._paths: dict[str, list[Path]] = {}
        self._other_ids: list[str] = []

    def start(self, names: Iterable[str]) -> list[str]:
        """Begin a table that has these columns. Returns those that will be read."""
        names = list(names)
        Header.of(",", names, self._names)  # Refuses two columns of one name.
        self._paths = self._wanted.among(names)
        if "id" in self._paths or self._format.fields.id is not None:
            self._other_ids = []
        else:
            self._other_ids = [
                name for name in filter(is_named_like_an_id, names) if names.count(name) == 1
            ]
        read = {path[0] for found in self._paths.values() for path in found}
        return sorted(read.union(self._other_ids))

    def require_events(self, names: Iterable[str]) -> None:
        """One error that lists the columns helps more than a rejection of each row."""
        if self._format.file_label is not None:
            if "id" not in self._paths:
                raise CfstreamError(
                    f"a list needs ids; the columns are {listing(names)}. "
                    f"Name the id with {spelt('field', 'id')}"
                )
        elif "score" not in self._paths and not {"id", "label"} <= set(self._paths):
            raise CfstreamError(
                f"no column is named {' or '.join(map(shown, self._names['score']))}, and "
                f"outcomes need an id and a label; the columns are {listing(names)}. "
                f"Name yours with {spelt('field', 'score')}. For a list of bad cases, "
                f"{spelt('file_label')}"
            )

    def settle(self, spread: Rows, first: Rows, name: str) -> None:
        """Adopt the spellings that rows from all over a table prove, and doubt its first rows."""
        sample = {key: _written(key, cells) for key, cells in self._columns(spread, _SPELT).items()}
        found = settled(self._format, {key: cells for key, cells in sample.items() if cells})
        if self._small_times.counts_from_zero:
            found = msgspec.structs.replace(found, time_format=self._format.time_format)
        if found not in self._assemblers:
            self._assemblers[found] = Assembler(found, self._attributes, self._small_times)
        self._assembler = self._assemblers[found]
        if tuple(self._paths) not in self._doubted:
            self._doubted.add(tuple(self._paths))
            top = slice(SAMPLED_ROWS)
            ids = {other: first((other,), True)[top] for other in self._other_ids}
            columns = {key: cells[top] for key, cells in self._columns(first, _DOUBTED).items()}
            for doubt in doubts(columns, _single_values(ids), found):
                log.warning("%s: %s", name, doubt)

    def batch(self, rows: Rows, first: int, count: int, origin: str) -> Batch:
        """`first` is the number of the first row."""
        table = RawTable(self._columns(rows, self._paths), np.arange(first, first + count))
        return self._assembler.batch(table, origin, whole=True)

    def _columns(self, rows: Rows, keys: Collection[str]) -> dict[str, Cells | Column]:
        columns = {}
        for key in filter(self._paths.__contains__, keys):
            found = [rows(path, key == "id") for path in self._paths[key]]
            columns[key] = first_present(list(map(as_list, found))) if found[1:] else found[0]
        return columns


def _single_values(columns: Mapping[str, Cells]) -> dict[str, Cells]:
    return {name: cells for name, cells in columns.items() if all(c.__hash__ for c in cells)}


def _written(key: str, cells: Cells | Column) -> Cells:
    """Any row may be the one that shows the order of dates, but a type leaves nothing to show."""
    if key not in ("time", "date"):
        return cells[:SAMPLED_ROWS]
    return [] if isinstance(cells, Column) and cells.moments() else as_list(cells)
