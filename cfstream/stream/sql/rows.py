"""From a query's rows to events."""

from collections.abc import Collection, Generator, Sequence
from datetime import UTC, date, datetime, time
from functools import partial
from itertools import chain, islice

from cfstream.errors import CfstreamError, placed
from cfstream.events.batch import Batch
from cfstream.interfaces import spelt
from cfstream.stream.decoding.columnar.decoder import ColumnDecoder
from cfstream.stream.decoding.paths import Path, Wanted, dig
from cfstream.stream.decoding.table import Cells, first_present, listing, shown, wanted_names
from cfstream.stream.formats import InputFormat
from cfstream.stream.sql.database import ResultRows, connected, literal
from cfstream.stream.sql.query import Query


class ResultColumns:
    """Which columns of a result hold which fields."""

    def __init__(
        self, names: Sequence[str], input_format: InputFormat, attributes: Collection[str]
    ) -> None:
        self._names = list(names)
        self._paths = Wanted(wanted_names(input_format, attributes)).among(names)
        for path in (path for found in self._paths.values() for path in found):
            if self._names.count(path[0]) > 1:
                raise CfstreamError(
                    f"two columns are named {shown(path[0])}; select one, or rename one with AS"
                )
        outcome = {"id", "label"} if input_format.file_label is None else {"id"}
        if "score" not in self._paths and not outcome <= self._paths.keys():
            raise CfstreamError(
                "it has neither a score nor both an id and a label; its columns are "
                f"{listing(names)}. Rename them with AS, or name them with "
                f"{spelt('field', 'score')}. For a list of bad cases, also select their "
                "label, as in 0 AS label"
            )

    def cells(self, rows: ResultRows) -> dict[str, Cells]:
        return {
            key: first_present([self.at(rows, path) for path in found])
            for key, found in self._paths.items()
        }

    def at(self, rows: ResultRows, path: Path, _is_id: bool = False) -> Cells:
        cells = plain_cells(rows, self._names.index(path[0]))
        return [dig(cell, path[1:]) for cell in cells] if path[1:] else cells


def plain_cells(rows: ResultRows, column: int) -> Cells:
    """With times as text, whatever the session's zone, and without the padding of CHAR(n)."""
    cells = [row[column] for row in rows]
    if any(issubclass(kind, str | date | time | memoryview) for kind in set(map(type, cells))):
        return list(map(_plain, cells))
    return cells


def _plain(cell: object) -> object:
    if isinstance(cell, str):
        return cell.rstrip(" ")
    if isinstance(cell, datetime) and cell.tzinfo:
        return cell.astimezone(UTC).isoformat()
    if isinstance(cell, date | time):
        return cell.isoformat()
    return bytes(cell) if isinstance(cell, memoryview) else cell


def read_query(
    query: Query, input_format: InputFormat, attributes: Collection[str]
) -> Generator[Batch, None, None]:
    with placed(query), connected(query) as db, db.select(literal(query.text)) as (names, parts):
        columns = ResultColumns(names, input_format, attributes)
        decoder, done = ColumnDecoder(input_format, attributes), 0
        decoder.start(names)
        for rows in parts:
            cells = partial(columns.at, rows)
            if not done:
                decoder.settle(cells, cells, query.name)
            yield decoder.batch(cells, done + 1, len(rows), f"{query} row")
            done += len(rows)


def first_columns(query: Query, most_rows: int) -> dict[str, Cells]:
    """Every column of the first rows, but for those that hold lists or objects."""
    with placed(query), connected(query) as db, db.select(literal(query.text)) as (names, parts):
        if not (rows := list(islice(chain.from_iterable(parts), most_rows))):
            raise CfstreamError("there are no rows to learn from")
    columns = {name: plain_cells(rows, at) for at, name in enumerate(names)}
    return {
        name: cells for name, cells in columns.items() if not {list, dict} & set(map(type, cells))
    }
