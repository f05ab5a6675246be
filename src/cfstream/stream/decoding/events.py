"""From a table of raw cells to a batch of valid events, whatever the format."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from cfstream.monitor.batch import ABSENT, NO_ID, Batch, Categories, Rejection
from cfstream.monitor.fields import FIELDS, Kept, kept_as, read_as
from cfstream.stream.decoding.choices import DECLARED_UNKNOWN, Choice, read_names
from cfstream.stream.decoding.identifiers import read_ids
from cfstream.stream.decoding.numbers import read_numbers
from cfstream.stream.decoding.table import ATTRIBUTE, Cells, Faults, Table, plain, rows_of, shown
from cfstream.stream.decoding.times import TimeReader
from cfstream.stream.formats import InputFormat

log = logging.getLogger(__name__)

_TELLING_EVENTS = 1000


class Assembler:
    """Converts each column, and turns each bad row into a rejection."""

    def __init__(self, input_format: InputFormat, attributes: frozenset[str]) -> None:
        self._format = input_format
        self._attributes = attributes
        self._labels = Choice.of_labels(input_format)
        self._flags = Choice.of_flags(input_format)
        self._times = TimeReader(input_format)
        self._names_checked = False

    def batch(self, table: Table, origin: str, decimal: str | None = None) -> Batch:
        """`decimal` is the mark to go by if the format sets none."""
        self._check_names(table, origin)
        columns: dict[str, Any] = {}
        causes: Faults = {}
        for key, cells in table.columns.items():
            if key == "id":
                columns["digest"], faults = read_ids(cells, table.untyped)
                causes = faults | causes
                continue
            if key == "time":
                columns[key], faults, columns["dated"] = self._times.read_dated(cells)
            else:
                columns[key], faults = self._convert(key, cells, self._format.decimal or decimal)
            name = key.removeprefix(ATTRIBUTE)
            for row, fault in faults.items():
                causes.setdefault(row, f"{name} {shown(cells[row])} {fault}")

        batch, no_news = self._complete(columns, table, origin)
        causes = self._incomplete(batch, no_news, table) | causes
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

    def _check_names(self, table: Table, origin: str) -> None:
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
                where = origin.rpartition(" ")[0] or origin
                log.warning("%s: no field is named %s, so %s is absent", where, names, key)

    def _convert(self, key: str, cells: Cells, decimal: str | None) -> tuple[Any, Faults]:
        kind = FIELDS[key].read_as if key in FIELDS else None
        if kind in ("number", "chance"):
            values, faults = read_numbers(cells, decimal, strict=key == "score")
            if key in kept_as(Kept.OPTIONAL) and getattr(self._format.fields, key) is None:
                return values, {}  # No bound rests on it, and it may mean something else here.
            if kind == "chance":
                outside = rows_of((values < 0) | (values > 1))
                faults |= dict.fromkeys(outside, "is not a chance between 0 and 1")
            return values, faults
        if kind == "label":
            return self._labels.read(cells)
        return self._flags.read(cells) if kind == "flag" else read_names(cells)

    def _complete(self, columns: dict[str, Any], table: Table, origin: str) -> tuple[Batch, Any]:
        """All rows as a batch, and which of them only say that a case has no outcome yet."""
        count = len(table.place)
        score = columns.pop("score") if "score" in columns else np.full(count, np.nan)
        no_news = np.zeros(count, np.bool_)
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
        attributes = {
            name: columns.pop(ATTRIBUTE + name)
            if ATTRIBUTE + name in columns
            else Categories(np.full(count, ABSENT, np.int32), ())
            for name in self._attributes
        }
        batch = Batch.of(score, place=table.place, origin=origin, attributes=attributes, **columns)
        return batch, no_news

    def _incomplete(self, batch: Batch, no_news: Any, table: Table) -> Faults:
        """The rows that are neither a decision nor an outcome."""
        unscored = np.isnan(batch.score)
        if not unscored.any():
            return {}
        rows = rows_of(unscored & ~no_news & ((batch.label == ABSENT) | (batch.digest == NO_ID)))
        names = " or ".join(map(shown, self._format.fields.names("score")))
        missing = f"there is no score in {names or 'any field'}"
        if self._format.fields.names("id"):
            missing += ", and an outcome needs both an id and a label"
        cells = table.columns.get("score")
        return {
            row: f"score {shown(cells[row])} is not a number" if cells and cells[row] else missing
            for row in rows
        }


def _fields(table: Table, row: int) -> dict[str, str]:
    return {
        key.removeprefix(ATTRIBUTE): plain(cells[row])
        for key, cells in table.columns.items()
        if key != "id" and cells[row] is not None and cells[row] != ""
    }
