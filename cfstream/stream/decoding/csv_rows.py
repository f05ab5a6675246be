"""From CSV text to a table. A stray quote costs its own line and no other."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress, repeat
from typing import Final

import numpy as np

from cfstream.stream.decoding.csv_header import Header
from cfstream.stream.decoding.numbers import readings
from cfstream.stream.decoding.summaries import is_footer, summary_rows
from cfstream.stream.decoding.table import Cells, RawTable, first_present, rows_of

MAX_RECORD_LINES: Final = 100

_RARELY = 16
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
        self._names = [name.strip("# ") for name in header.names]
        self._closes_a_cell = re.compile(
            rf'(?:[^"]|"")*+" *(?:{re.escape(header.separator)}|$)'
        ).match

    def table(self, text: str, first_line: int, final: bool) -> tuple[RawTable, int]:
        """Whole lines as a table, and how many at the end must wait for a quote to close."""
        causes: dict[int, str] = {}
        cells, waiting = self._cells(text, causes, final)
        summaries = summary_rows(cells, self._width, self._header.positions, text)
        causes |= dict.fromkeys(summaries, "")
        keep = np.ones(len(cells) // self._width, np.bool_)
        keep[list(causes)] = False
        chosen, kept = keep.tolist() if causes else None, np.flatnonzero(keep)

        def column(at: int) -> Cells:
            every = cells[at :: self._width]
            return every if chosen is None else list(compress(every, chosen))

        def is_filler(row: int) -> bool:
            start = int(kept[row]) * self._width
            return self._is_filler(cells[start : start + self._width])

        columns = {
            key: first_present([column(at) for at in found])
            for key, found in self._header.positions.items()
        }
        unreadable = [(first_line + row, cause) for row, cause in causes.items() if cause]
        totals = [first_line + row for row in summaries]
        return RawTable(columns, kept + first_line, unreadable, True, is_filler, totals), waiting

    def _cells(self, text: str, causes: dict[int, str], final: bool) -> tuple[list[str], int]:
        """A header's width of cells for each line. One with a cause holds its place with blanks."""
        mark = self._separator
        if "\r" in text:
            text = text.replace("\r\n", "\n")
        unusual = "\r" in text or mark == " " or not mark.isascii()
        if not unusual and (simple := _simplified(text, mark, self._width)):
            cells = simple.replace("\n", mark).split(mark)
            cells.pop()
            return cells, 0
        lines = text.split("\n")[:-1]
        quoted = [row for row, line in enumerate(lines) if '"' in line]
        if unusual or len(quoted) * _RARELY > len(lines):
            cells = self._cut_all_quoted(lines, causes, final)
        else:
            cells = self._cut_mostly_plain(lines, quoted, causes, final)
        return cells, len(lines) - len(cells) // self._width

    def _cut_mostly_plain(
        self, lines: list[str], quoted: list[int], causes: dict[int, str], final: bool
    ) -> list[str]:
        mark, width = self._separator, self._width
        apart: dict[int, _Row] = {}
        for row in quoted:
            if row not in apart:
                record = self._record(lines, row, final)
                if not record:
                    lines = lines[:row]
                    break
                apart.update(enumerate(record, row))
        marks = np.fromiter(map(str.count, lines, repeat(mark)), np.int64, len(lines))
        for row in rows_of(marks != width - 1):
            apart.setdefault(row, lines[row].split(mark))
        lines = lines.copy()
        for row in apart:
            lines[row] = mark * (width - 1)
        cells = mark.join(lines).split(mark) if lines else []
        for row, found in apart.items():
            cells[row * width : (row + 1) * width] = self._fitted(found, row, causes)
        return cells

    def _cut_all_quoted(self, lines: list[str], causes: dict[int, str], final: bool) -> list[str]:
        rows, width = self._quoted_rows(lines, final), self._width
        for row, cells in enumerate(rows):
            if len(cells) != width or type(cells) is str:
                rows[row] = self._fitted(cells, row, causes)
        return list(chain.from_iterable(rows))

    def _fitted(self, cells: _Row, row: int, causes: dict[int, str]) -> list[str]:
        """Exactly as many cells as the header has; if that would be a guess, note the cause."""
        if isinstance(cells, str):
            causes[row] = cells
        elif _NO_CONTENT.fullmatch("".join(cells)):
            causes[row] = ""
        elif len(cells) >= self._named_width and not "".join(cells[self._width :]).strip():
            return (cells + [""] * self._width)[: self._width]
        elif len(cells) < self._width and is_footer(cells):
            causes[row] = ""
        else:
            causes[row] = f"the header has {self._width} cells, but this row has {len(cells)}"
            if self._separator == "," and len(cells) > self._width:
                causes[row] += "; a value with a comma in it needs quotes"
        return [""] * self._width

    def _is_filler(self, cells: list[str]) -> bool:
        """An empty row, a rule, a footer, or the header again, as where exports were joined."""
        names = [cell.strip('\ufeff" \t#') for cell in cells]
        return (
            bool(_NO_CONTENT.fullmatch("".join(cells)))
            or names == self._names
            or (not "".join(cells[1:]).strip() and is_footer(cells))
        )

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
            line = lines[stop]
            if self._is_like_an_event(line):
                break
            if '"' not in line.replace('""', ""):
                continue
            cells, is_closed = self._one_record(lines[start : stop + 1])
            if not self._closes_a_cell(line) or not 0 < len(cells) <= self._width:
                break
            if is_closed:
                return (
                    [cells, *repeat([], stop - start)]
                    if len(cells) >= self._named_width
                    else [_UNCLOSED]
                )
        return [_UNCLOSED]

    def _one_record(self, lines: Sequence[str]) -> tuple[list[str], bool]:
        """The cells so far, and whether the last of them is closed."""
        try:
            rows = list(self._reader(["\n".join(lines), ""]))
        except csv.Error:
            return [], False
        return rows[0], len(rows) > 1

    def _is_like_an_event(self, line: str) -> bool:
        """Whether a line that an open quote would swallow is a row in its own right."""
        rows = self._one_row_each([line])
        if not rows or len(rows[0]) != self._width:
            return False
        if line.count('"') % 2 and self._closes_a_cell(line):
            return False
        score, label = (
            "".join(rows[0][at] for at in self._header.positions.get(key, ())[:1]).strip()
            for key in ("score", "label")
        )
        return bool(readings(score) if score else label)

    def _reader(self, lines: Iterable[str]) -> Iterator[list[str]]:
        return csv.reader(lines, delimiter=self._separator, skipinitialspace=True)


def _simplified(text: str, mark: str, width: int) -> str | None:
    """The text without quotes, if each line has `width` cells and no quote makes a difference."""
    data, edges = text.encode(), (mark + "\n").encode()
    skeleton = data.translate(None, bytes(set(range(256)) - set(edges + b'"')))
    line = (mark * (width - 1) + "\n").encode()
    bare = skeleton.replace(b'""', b"")
    if bare != line * (len(bare) // width):
        return None
    if len(bare) == len(skeleton):
        return text
    raw = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(raw == ord('"'))
    # The text ends with a line end, which index −1 finds for a quote at the very start.
    outside = raw[np.concatenate([quotes[::2] - 1, quotes[1::2] + 1])]
    if ((outside != edges[0]) & (outside != edges[1])).any():
        return None
    return data.translate(None, b'"').decode()
