"""One pass over the newest rows of a query."""

import logging
import time
from collections.abc import Collection, Iterator

import numpy as np
import xxhash

from cfstream.errors import CfstreamError
from cfstream.events.batch import Batch
from cfstream.stream.decoding.events import Assembler
from cfstream.stream.decoding.table import RawTable, shown
from cfstream.stream.formats import name_key
from cfstream.stream.source import Delivery, Position
from cfstream.stream.sql.database import Database, literal
from cfstream.stream.sql.overlap import Overlap
from cfstream.stream.sql.rows import ResultColumns, plain_cells
from cfstream.stream.sql.settings import SqlSourceSettings
from cfstream.times import parse_duration

log = logging.getLogger(__name__)


class Poller:
    def __init__(
        self, settings: SqlSourceSettings, attributes: Collection[str], saved: Position
    ) -> None:
        if saved and saved.get("rising") != settings.rising:
            raise CfstreamError(
                "rising or kind has changed since the state was saved; change it back, or rename "
                "the source to read the table from its start"
            )
        self._settings, self._attributes = settings, attributes
        self._seconds = parse_duration(settings.overlap)
        self._overlap = Overlap(self._seconds, settings.overlap_rows, saved)
        self._assembler = Assembler(settings.input, frozenset(attributes))
        # On lines of its own, in case it ends in a comment.
        self._from = f"FROM (\n{literal(settings.as_query().text)}\n) events"
        self._audit_due = 0.0
        self._unnumbered = 0
        self.lost = int(saved.get("lost", 0))
        """At least so many rows came too late to be read."""

    def read(self, database: Database) -> Iterator[Delivery]:
        """The rows that have not been counted, in the order of the rising column."""
        overlap, input_format = self._overlap, self._settings.input
        name = self._rising(database)
        column = database.quoted(name)
        overlap.begin(time.time())
        test = "IS NOT NULL" if overlap.floor is None else ">= :floor"
        statement = f"SELECT * {self._from} WHERE {column} {test} ORDER BY {column}"
        with database.select(statement, {"floor": overlap.floor}) as (names, parts):
            columns = ResultColumns(names, input_format, self._attributes)
            # Without the segments, so that a new segment_by does not make the rows look new.
            telling, at = ResultColumns(names, input_format, ()), names.index(name)
            for rows in parts:
                cells = [cells for _, cells in sorted(telling.cells(rows).items())]
                digests = [
                    xxhash.xxh3_64_intdigest(ascii(row).encode())
                    for row in zip(plain_cells(rows, at), *cells, strict=True)
                ]
                if new := overlap.new_among([row[at] for row in rows], digests):
                    places = np.arange(overlap.taken - len(new), overlap.taken) + 1
                    table = RawTable(columns.cells([rows[row] for row in new]), places)
                    yield self._delivery(self._assembler.batch(table, f"{self._settings.name} row"))
        if overlap.end(time.time()):
            yield self._delivery(Batch.of(np.empty(0)))
        lost = self.lost
        if time.monotonic() >= self._audit_due:
            self._audit(database, column)
            self._audit_due = time.monotonic() + self._seconds
        if self.lost > lost:
            yield self._delivery(Batch.of(np.empty(0)))
        database.end_transaction()

    def _delivery(self, batch: Batch) -> Delivery:
        position = self._overlap.position()
        position.update(rising=self._settings.rising, lost=self.lost)
        return Delivery(self._settings.name, batch, position)

    def _rising(self, database: Database) -> str:
        """As the database spells it."""
        wanted = self._settings.rising
        with database.select(f"SELECT * {self._from} WHERE 1 = 0") as (names, _):
            found = [name for name in names if name_key(name) == name_key(wanted)]
        if not found:
            raise CfstreamError(
                f"rising: the query has no column {shown(wanted)}; "
                f"it has {', '.join(map(shown, names[:20]))}"
            )
        return wanted if wanted in found else found[0]

    def _audit(self, database: Database, column: str) -> None:
        """Say so if the table has rows that no pass will read."""

        def count(test: str) -> int:
            statement = f"SELECT count(*) {self._from} WHERE {column} {test}"
            with database.select(statement, {"floor": self._overlap.floor}) as (_, parts):
                return int(next(parts)[0][0])

        name, rising = self._settings.name, shown(self._settings.rising)
        missed = 0 if self._overlap.floor is None else count("< :floor") - self._overlap.below
        if missed > self.lost:
            self.lost = missed
            log.warning(
                "%s: %d rows came too late for their %s, and the figures leave them out. Raise "
                "overlap and overlap_rows, and rename the source to read it from its start",
                *(name, missed, rising),
            )
        if not self._unnumbered and (unnumbered := count("IS NULL")):
            self._unnumbered = unnumbered
            log.warning("%s: %d rows are not read while they have no %s", name, unnumbered, rising)
