"""From CSV text to a table. A stray quote costs its own line and no other."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress, repeat
from typing import Final

import numpy as np

from cfstream.stream.decoding.csv_header import Header
from cfstream.stream.decoding.numbers import readings
from cfstream.stream.decoding.table import Cells, Table, first_present, rows_of

MAX_RECORD_LINES: Final = 100

_UNCLOSED = "a quote is opened and never closed"
_UNSPLIT = "the line has a stray carriage return, or a cell longer than 131,072 characters"
# Empty rows, and the rules that SQL clients draw under a header.
_NO_CONTENT = re.compile(r"[\s\x1a]*|[-=+|:\s]*")

_Row = list[str] | str
"""A line's cells, or why it has none."""


class CsvRows:
    def __init__(self, header: Header) -> None:
        self._header = header
        self._separator = header.separator
        self._width = len(header.names)
        self._named_width = max(at for at, name in enumerate(header.names, 1) if name)
        self._key = (header.positions.get("score") or header.positions["label"])[0]

    def table(self, text: str, first_line: int, final: bool) -> tuple[Table, int]:
        """Whole lines as a table, and how many at the end must wait for a quote to close."""
        if "\r" in text:
            text = text.replace("\r\n", "\n")
        lines = text.split("\n")[:-1]
        # Each line of the right width gives its cells. The others hold their places with blanks.
        causes: dict[int, str] = {}
        if '"' in text or "\r" in text or self._separator == " ":
            cells = self._cut_quoted(lines, causes, final)
        else:
            cells = self._cut_plain(lines, causes)
        count = len(cells) // self._width

        keep = np.ones(count, np.bool_)
        keep[[*causes, *self._filler_rows(cells)]] = False
        chosen = None if keep.all() else keep.tolist()

        def column(at: int) -> Cells:
            every = cells[at :: self._width]
            return every if chosen is None else list(compress(every, chosen))

        columns = {
            key: first_present([column(at) for at in found])
            for key, found in self._header.positions.items()
        }
        unreadable = [(first_line + row, cause) for row, cause in causes.items() if cause]
        place = np.flatnonzero(keep) + first_line
        return Table(columns, place, unreadable, untyped=True), len(lines) - count

    def _cut_plain(self, lines: list[str], causes: dict[int, str]) -> list[str]:
        mark = self._separator
        marks = np.fromiter(map(str.count, lines, repeat(mark)), np.int64, len(lines))
        for row in rows_of(marks != self._width - 1):
            lines[row] = mark.join(self._fitted(lines[row].split(mark), row, causes))
        return mark.join(lines).split(mark) if lines else []

    def _cut_quoted(self, lines: list[str], causes: dict[int, str], final: bool) -> list[str]:
        rows = self._quoted_rows(lines, final)
        widths = np.fromiter(map(len, rows), np.int64, len(rows))
        for row in rows_of(widths != self._width):
            rows[row] = self._fitted(rows[row], row, causes)
        for row in [row for row, cells in enumerate(rows) if type(cells) is str]:
            rows[row] = self._fitted(rows[row], row, causes)
        return list(chain.from_iterable(rows))

    def _fitted(self, cells: _Row, row: int, causes: dict[int, str]) -> list[str]:
        """Exactly as many cells as the header has; if that would be a guess, note the cause."""
        if isinstance(cells, str):
            causes[row] = cells
        elif _NO_CONTENT.fullmatch("".join(cells)):
            causes[row] = ""
        elif len(cells) >= self._named_width and not "".join(cells[self._width :]).strip():
            return (cells + [""] * self._width)[: self._width]
        else:
            causes[row] = f"the row has {len(cells)} cells, but the header has {self._width}"
            if self._separator == "," and len(cells) > self._width:
                causes[row] += "; a value with a comma in it needs quotes"
        return [""] * self._width

    def _filler_rows(self, cells: list[str]) -> Iterator[int]:
        """Rows of the right width that are no events: empty ones, rules, and the header again."""
        keys = cells[self._key :: self._width]
        name = self._header.names[self._key]
        joined = "\n" + "\n".join(keys) + "\n"
        if not any(sign in joined for sign in ("\n\n", " \n", "\t\n", "-\n", "=\n", name)):
            return
        for row in [row for row, key in enumerate(keys) if not key[-1:].isdigit()]:
            whole = cells[row * self._width : (row + 1) * self._width]
            if _NO_CONTENT.fullmatch("".join(whole)) or (
                name in keys[row]
                and [cell.strip('\ufeff" ') for cell in whole] == list(self._header.names)
            ):
                yield row

    def _quoted_rows(self, lines: list[str], final: bool) -> list[_Row]:
        """A row for each line that is settled. A record's further lines give empty rows."""
        quotes = np.fromiter(map(str.count, lines, repeat('"')), np.int64, len(lines))
        rows: list[_Row] = []
        for stop in [*rows_of(quotes % 2 == 1), len(lines)]:
            if len(rows) < stop:
                rows += self._one_row_each(lines[len(rows) : stop]) or ()
            while len(rows) <= min(stop, len(lines) - 1):
                record = self._record(lines, len(rows), final)
                if not record:
                    return rows
                rows += record
        return rows

    def _one_row_each(self, lines: Sequence[str]) -> list[list[str]] | None:
        try:
            rows = list(self._reader([*lines, ""]))
        except csv.Error:
            return None
        return rows[:-1] if len(rows) == len(lines) + 1 else None

    def _record(self, lines: list[str], start: int, final: bool) -> list[_Row]:
        """The rows for the record that starts here, or none if more lines must come first."""
        if alone := self._one_row_each(lines[start : start + 1]):
            return [alone[0]]
        if '"' not in lines[start]:
            return [_UNSPLIT]
        for stop in range(start + 1, start + MAX_RECORD_LINES):
            if stop == len(lines):
                return [_UNCLOSED] if final else []
            if self._is_like_an_event(lines[stop]):
                break
            if '"' in lines[stop] and (
                whole := self._one_row_each(["\n".join(lines[start : stop + 1])])
            ):
                if self._named_width <= len(whole[0]) <= self._width:
                    return [whole[0], *repeat([], stop - start)]
                break
        return [_UNCLOSED]

    def _is_like_an_event(self, line: str) -> bool:
        """Whether a line that an open quote would swallow is a row in its own right."""
        rows = self._one_row_each([line])
        if not rows or len(rows[0]) != self._width:
            return False
        if self._key == 0 or line.count('"') % 2 == 0:
            key = rows[0][self._key].strip()
            return "score" not in self._header.positions or not key or bool(readings(key))
        return False

    def _reader(self, lines: Iterable[str]) -> Iterator[list[str]]:
        return csv.reader(lines, delimiter=self._separator, skipinitialspace=True)
