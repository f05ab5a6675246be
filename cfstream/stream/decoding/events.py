"""From a table of raw cells to a batch of valid events, whatever the format."""

import logging
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from cfstream.arrays import Ints, as_written
from cfstream.events.batch import ABSENT, NO_ID, Batch, Categories, Rejection
from cfstream.events.fields import FIELDS, Kept, kept_as, read_as, segment_fields
from cfstream.interfaces import spelt
from cfstream.stream.decoding.choices import DECLARED_UNKNOWN, Choice, read_names
from cfstream.stream.decoding.column import Column, as_list
from cfstream.stream.decoding.identifiers import read_ids
from cfstream.stream.decoding.numbers import read_numbers
from cfstream.stream.decoding.small_times import SmallTimes
from cfstream.stream.decoding.summaries import LAST_ROWS, is_summary_word
from cfstream.stream.decoding.table import ATTRIBUTE, Cells, Faults, RawTable, plain, rows_of, shown
from cfstream.stream.decoding.times import TimeReader, no_zone, with_dates
from cfstream.stream.formats import InputFormat, listed

log = logging.getLogger(__name__)

_TELLING_EVENTS = 1000
_LAST_CLOCK = 240_000


class Assembler:
    """Converts each column, and turns each bad row into a rejection."""

    def __init__(
        self,
        input_format: InputFormat,
        attributes: frozenset[str],
        small_times: SmallTimes | None = None,
    ) -> None:
        self._format = input_format
        self._attributes = segment_fields(attributes)
        self._labels = Choice.of_labels(input_format)
        self._flags = Choice.of_flags(input_format)
        self._times = TimeReader(input_format)
        self._small_times = small_times or SmallTimes()
        self._joined_times: TimeReader | None = None
        self._names_checked = self._clock_checked = False

    def batch(
        self, table: RawTable, origin: str, decimal: str | None = None, whole: bool = False
    ) -> Batch:
        """`decimal` is the mark to go by if the format sets none.

        `whole` says that the table is from a file or a frame, which may be refused for its times.
        """
        table, times = self._with_dates(table, origin)
        self._check_names(table, origin)
        decimal = self._format.decimal or decimal
        columns: dict[str, Any] = {}
        causes: Faults = {}
        for key, cells in table.columns.items():
            if key == "id":
                columns["digest"], faults = read_ids(cells, table.untyped, decimal)
                causes = faults | causes
                continue
            if key == "time":
                columns[key], faults, columns["dated"] = times.read_dated(cells)
                if self._format.time_format is None:
                    faults |= self._small_times.judge(cells, columns[key], _input(origin), whole)
            else:
                columns[key], faults = self._convert(key, cells, decimal)
            name = key.removeprefix(ATTRIBUTE)
            for row, fault in faults.items():
                causes.setdefault(row, f"{name} {shown(cells[row])} {fault}")

        batch, no_news = self._complete(columns, table, origin)
        causes = self._incomplete(batch, no_news, table) | causes
        totals = _typed_summaries(table) if whole else []
        for row in totals:
            no_news[row] = True
            causes.pop(row, None)
        if places := [*table.summaries, *table.place[totals].tolist()]:
            others = f" ({len(places):,} rows in all)" if places[1:] else ""
            log.warning(
                "%s %d is passed over as a total or an average%s", origin, places[0], others
            )
        if not causes and not table.unreadable and not no_news.any():
            return batch
        keep = ~no_news
        keep[list(causes)] = False
        rejected: list[tuple[int, str, dict[str, str]]] = [
            (int(table.place[row]), cause, _fields(table, row))
            for row, cause in causes.items()
            if not table.is_filler(row)
        ]
        rejected += [(place, cause, {}) for place, cause in table.unreadable]
        rejected.sort(key=lambda rejection: rejection[0])
        rejections = [Rejection(f"{origin} {at}", cause, fields) for at, cause, fields in rejected]
        return replace(batch if keep.all() else batch[keep], rejections=rejections)

    def _with_dates(self, table: RawTable, origin: str) -> tuple[RawTable, TimeReader]:
        """The table with one column of times, and their reader."""
        if "date" not in table.columns:
            return table, self._times
        columns, reader = dict(table.columns), self._times
        dates = columns.pop("date")
        if "time" not in columns:
            columns |= {"time": dates} if self._format.fields.date else {}
        elif (joined := with_dates(columns["time"], dates)) is not columns["time"]:
            if self._joined_times is None:
                zone = self._format.time_zone or "UTC"
                self._joined_times = TimeReader(
                    msgspec.structs.replace(self._format, time_zone=zone)
                )
                if no_zone() in self._times.read(joined[:_TELLING_EVENTS])[1].values():
                    log.warning(
                        "%s: date and time are joined and read as UTC; for another zone, set %s",
                        _input(origin),
                        spelt("time_zone"),
                    )
            columns["time"], reader = joined, self._joined_times
        elif not self._clock_checked and len(table.place):
            self._clock_checked = True
            clocks = read_numbers(columns["time"][:_TELLING_EVENTS], None)[0]
            if self._format.time_format is None and np.fmax.reduce(clocks) < _LAST_CLOCK:
                log.warning(
                    "%s: the date is not read, since the time is a number. If that is a time of "
                    "day, write it as 13:05, or name the date as the time (%s)",
                    _input(origin),
                    spelt("field", "time"),
                )
        return replace(table, columns=columns), reader

    def _check_names(self, table: RawTable, origin: str) -> None:
        """A misspelt name would pass for a field that the events leave out, so say it once."""
        if self._names_checked or "score" not in table.columns:
            return
        self._names_checked = table.untyped or len(table.place) >= _TELLING_EVENTS
        # With ids, the labels may well be in another file.
        expected = [
            *read_as("flag", "chance"),
            "time",
            "id",
            *["label"] * ("id" not in table.columns),
        ]
        for key in expected if self._names_checked else ():
            if getattr(self._format.fields, key) and key not in table.columns:
                names = " or ".join(map(shown, self._format.fields.names(key)))
                log.warning("%s: no field is named %s, so %s is absent", _input(origin), names, key)

    def _convert(self, key: str, cells: Cells | Column, decimal: str | None) -> tuple[Any, Faults]:
        kind = FIELDS[key].read_as if key in FIELDS else None
        if kind in ("number", "chance"):
            values, faults = read_numbers(cells, decimal, strict=key == "score")
            values = values if key in ("amount", "net_loss") else as_written(values)
            if key in kept_as(Kept.WITH_LABEL):
                return values, {}  # The label still counts, and the report names the missing sum.
            if key in kept_as(Kept.OPTIONAL) and getattr(self._format.fields, key) is None:
                return values, {}  # No bound rests on it, and it may mean something else here.
            if kind == "chance":
                outside = rows_of((values < 0) | (values > 1))
                faults |= dict.fromkeys(outside, "is not a chance between 0 and 1")
            return values, faults
        if isinstance(cells, Column) and (distinct := cells.distinct()):
            return _for_each_row(*self._convert(key, distinct[0], decimal), distinct[1])
        cells = as_list(cells)
        if kind == "label":
            return self._labels.read(cells)
        return self._flags.read(cells) if kind == "flag" else read_names(cells)

    def _complete(self, columns: dict[str, Any], table: RawTable, origin: str) -> tuple[Batch, Any]:
        """All rows as a batch, and which of them only say that a case has no outcome yet."""
        count = len(table.place)
        score = columns.pop("score") if "score" in columns else np.full(count, np.nan)
        no_news = np.zeros(count, np.bool_)
        if (declared := self._format.file_label) is not None:
            own = columns.get("label", np.full(count, ABSENT, np.int8))
            columns["label"] = np.where(own == ABSENT, np.int8(declared), own)
        if "label" in columns:
            if "digest" in columns:
                no_news = columns["label"] == DECLARED_UNKNOWN
                no_news &= np.isnan(score) & (columns["digest"] != NO_ID)
            columns["label"] = np.maximum(columns["label"], ABSENT)
        if "eligible" in columns:
            columns["eligible"] = columns["eligible"] != 0
            # A hard rule may stop a case before it is ever scored.
            unscored = np.isnan(score) & ~columns["eligible"]
            if "label" in columns and "digest" in columns:
                unscored &= (columns["label"] == ABSENT) | (columns["digest"] == NO_ID)
            no_news |= unscored
        if codes := listed(self._format.no_score):
            columns["eligible"] = columns.get("eligible", True) & ~np.isin(score, codes)
        attributes = {
            name: columns.pop(ATTRIBUTE + name)
            if ATTRIBUTE + name in columns
            else Categories(np.full(count, ABSENT, np.int32), ())
            for name in self._attributes
        }
        batch = Batch.of(score, place=table.place, origin=origin, attributes=attributes, **columns)
        return batch, no_news

    def _incomplete(self, batch: Batch, no_news: Any, table: RawTable) -> Faults:
        """The rows that are neither a decision nor an outcome."""
        unscored = np.isnan(batch.score)
        if not unscored.any():
            return {}
        rows = rows_of(unscored & ~no_news & ((batch.label == ABSENT) | (batch.digest == NO_ID)))
        if self._format.file_label is not None:
            return dict.fromkeys(rows, "there is no id")
        names = " or ".join(map(shown, self._format.fields.names("score")))
        missing = f"there is no score in {names or 'any field'}"
        if self._format.fields.names("id"):
            missing += ", and an outcome needs both an id and a label"
        cells = table.columns.get("score")
        return {
            row: f"score {shown(cells[row])} is not a number" if cells and cells[row] else missing
            for row in rows
        }


def _for_each_row(values: Any, faults: Faults, which: Ints) -> tuple[Any, Faults]:
    """From a column's different cells to its rows."""
    bad = rows_of(np.isin(which, list(faults))) if faults else []
    taken = values[which] if isinstance(values, Categories) else values.take(which)
    return taken, {row: faults[which[row]] for row in bad}


def _input(origin: str) -> str:
    return origin.rpartition(" ")[0] or origin


def _typed_summaries(table: RawTable) -> list[int]:
    """A total that a frame or a Parquet file has at its end. CSV has lost its own already."""
    ids = [] if table.untyped else table.columns.get("id", [])
    last = enumerate(ids[-LAST_ROWS:], max(len(ids) - LAST_ROWS, 0))
    return [row for row, cell in last if is_summary_word(cell)]


def _fields(table: RawTable, row: int) -> dict[str, str]:
    return {
        key.removeprefix(ATTRIBUTE): plain(cells[row])
        for key, cells in table.columns.items()
        if key != "id" and cells[row] is not None and cells[row] != ""
    }
