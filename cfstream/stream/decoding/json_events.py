"""Events that come as JSON, or as records that are already decoded."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from cfstream.arrays import Ints
from cfstream.events.batch import Batch
from cfstream.stream.decoding.events import Assembler
from cfstream.stream.decoding.json_rows import JsonRows
from cfstream.stream.decoding.paths import Wanted, dig
from cfstream.stream.decoding.small_times import SmallTimes
from cfstream.stream.decoding.table import RawTable, first_present, rows_of, wanted_names
from cfstream.stream.formats import InputFormat

_PLAINER: dict[str, Callable[[Any], Any]] = {
    "NAType": lambda _: None,
    "NaTType": lambda _: None,
    "ndarray": lambda array: array.tolist(),
    "Series": list,
}


class JsonDecoder:
    """Keep one for each stream and thread: it learns which keys the events have.

    A bad event becomes one of the batch's rejections, and never raises.
    """

    def __init__(
        self,
        input_format: InputFormat,
        attributes: Collection[str] = (),
        small_times: SmallTimes | None = None,
    ) -> None:
        names = wanted_names(input_format, attributes)
        self._wanted = Wanted(names)
        self._rows = JsonRows(names)
        self._assembler = Assembler(input_format, frozenset(attributes), small_times)

    def lines(self, data: bytes, origin: str, first_line: int = 1) -> Batch:
        """JSON Lines in UTF-8. Blank lines are skipped, and the last needs no line end."""
        return self._assembler.batch(self._rows.of_lines(data, first_line), origin)

    def values(self, values: Sequence[bytes], origin: str, places: Sequence[int] | Ints) -> Batch:
        """One JSON document each."""
        table = self._rows.of_documents(values, np.asarray(places, np.int64))
        return self._assembler.batch(table, origin)

    def records(
        self, records: Sequence[Mapping[str, Any]], origin: str, places: Sequence[int] | Ints
    ) -> Batch:
        """Mappings, whose times may also be dates and datetimes."""
        place = np.asarray(places, np.int64)
        unreadable = []
        if set(map(type, records)) != {dict}:
            fit = np.array([isinstance(record, Mapping) for record in records], np.bool_)
            unreadable = [(at, "the event is not a record") for at in place[~fit].tolist()]
            records, place = [records[row] for row in rows_of(fit)], place[fit]
        keys = (key for key in set().union(*records) if isinstance(key, str))
        columns = {
            key: first_present([_column(records, path[0], path[1:]) for path in paths])
            for key, paths in self._wanted.among(keys).items()
        }
        return self._assembler.batch(RawTable(columns, place, unreadable), origin)

    def columns(self, columns: Mapping[str, list[Any]], origin: str, places: Ints) -> Batch:
        """Cells that are under their fields' own names already."""
        return self._assembler.batch(RawTable(columns, places), origin)


def _column(records: Sequence[Mapping[str, Any]], outer: str, rest: tuple[str, ...]) -> list[Any]:
    cells = plain_cells([record.get(outer) for record in records])
    return [dig(cell, rest) for cell in cells] if rest else cells


def plain_cells(cells: list[Any]) -> list[Any]:
    """pandas's gaps and numpy's arrays cannot even be compared with empty text."""
    if any(kind.__name__ in _PLAINER for kind in set(map(type, cells))):
        return [_PLAINER.get(type(cell).__name__, lambda same: same)(cell) for cell in cells]
    return cells
