"""Events from the bytes of a CSV or JSON Lines file, fed in pieces of any size."""

import logging
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import numpy as np

from cfstream.events.batch import Batch
from cfstream.stream.decoding.conventions import settled
from cfstream.stream.decoding.csv_rows import MAX_RECORD_LINES, CsvRows
from cfstream.stream.decoding.doubts import doubts, is_named_like_an_id
from cfstream.stream.decoding.events import Assembler
from cfstream.stream.decoding.json_rows import JsonRows
from cfstream.stream.decoding.layout import Layout
from cfstream.stream.decoding.lines import lenient_text
from cfstream.stream.decoding.numbers import EITHER
from cfstream.stream.decoding.paths import Wanted
from cfstream.stream.decoding.table import (
    MAX_LINE_BYTES,
    TOO_LONG,
    Cells,
    RawTable,
    count_lines,
    wanted_names,
)
from cfstream.stream.formats import InputFormat

log = logging.getLogger(__name__)

_MAX_BATCH_LINES = 1 << 15
_MAX_BATCH_CELLS = 1 << 21


class TextDecoder:
    """After each batch, `offset` and `line` are where a new decoder could take over."""

    def __init__(
        self,
        name: str,
        layout: Layout,
        input_format: InputFormat,
        attributes: Collection[str],
        unit: str = "line",
        partitions: Mapping[str, str | None] | None = None,
    ) -> None:
        """`unit` is what messages call a line. `partitions` are columns that the path gives."""
        self.offset, self.line = layout.offset, layout.line
        self._name, self._origin = name, f"{name} {unit}"
        found = Wanted(wanted_names(input_format, attributes)).among(partitions or ())
        self._partitions = {
            key: (partitions or {})[paths[0][0]] or "" for key, paths in found.items()
        }
        self._layout = layout
        self._format = input_format
        self._attributes = frozenset(attributes)
        self._assembler = Assembler(input_format, self._attributes)
        header = layout.header
        self._rows = CsvRows(header) if header else JsonRows(wanted_names(input_format, attributes))
        self._decimal = EITHER if header and header.separator == ";" else None
        width = len(header.names) if header else 1
        self._batch_lines = min(_MAX_BATCH_LINES, _MAX_BATCH_CELLS // width + MAX_RECORD_LINES)
        self._is_whole = False
        self._pending = b""
        self._dropped = 0
        """Bytes of an over-long line that were let go while waiting for its end."""

    def settle(self, head: bytes) -> None:
        """For a file that is read whole: adopt the spellings that its start proves."""
        sample = head[self._layout.offset :]
        end = self._batch_end(sample, len(sample) < MAX_LINE_BYTES)
        columns = self._table(sample[:end], final=True)[0].lists if end else {}
        self._is_whole = True
        found = settled(self._format, columns)
        self._assembler = Assembler(found, self._attributes)
        for doubt in doubts(columns, self._other_ids(sample[:end]), found):
            log.warning("%s: %s", self._name, doubt)

    def _other_ids(self, raw: bytes) -> Mapping[str, Cells]:
        header = self._layout.header
        if header is None or self._format.fields.id is not None:
            return {}
        places = {name: [at] for at, name in enumerate(header.names) if is_named_like_an_id(name)}
        if not places or not raw:
            return {}
        rows = CsvRows(replace(header, positions={**header.positions, **places}))
        table, _ = rows.table(lenient_text(self._layout.text.to_utf8(raw)), 1, final=True)
        return {name: table.lists[name] for name in places}

    def feed(self, data: bytes, final: bool = False) -> Iterator[Batch]:
        """The events that `data` completes. With `final`, nothing more is waited for."""
        self._pending += data
        text = self._layout.text
        while self._pending:
            end = 0 if self._dropped else self._batch_end(self._pending, final)
            if not end:
                if not self._dropped and len(self._pending) <= MAX_LINE_BYTES + len(text.newline):
                    return
                if not self._pass_long_line(final):
                    return
                yield self._too_long()
                continue
            # A record may not wait for its closing quote beyond what one batch can hold.
            stuck = len(self._pending) > MAX_LINE_BYTES + len(text.newline)
            table, lines, waiting = self._table(
                self._pending[:end], final and end == len(self._pending)
            )
            if not lines and (stuck or final):
                table, lines, waiting = self._table(self._pending[:end], final=True)
            if not lines:
                return
            for _ in range(waiting):
                end = text.last_end(self._pending, end - 1)
            self._pending = self._pending[end:]
            self.offset, self.line = self.offset + end, self.line + lines
            yield self._assembler.batch(table, self._origin, self._decimal, self._is_whole)
        if final and self._dropped:
            self._pass_long_line(final)
            yield self._too_long()

    def _batch_end(self, data: bytes, final: bool) -> int:
        """The end of the lines that fit in the limit, so that none of them can be too long."""
        text = self._layout.text
        stop = MAX_LINE_BYTES + len(text.newline)
        end = len(data) if final and len(data) <= MAX_LINE_BYTES else text.last_end(data, stop)
        ends = np.frombuffer(data, np.uint8, end) == text.newline.strip(b"\0")[0]
        if np.count_nonzero(ends) > self._batch_lines:
            cut = int(np.flatnonzero(ends)[self._batch_lines])
            end = text.last_end(data, cut) or text.first_end(data) or end
        return end

    def _table(self, raw: bytes, final: bool) -> tuple[RawTable, int, int]:
        """Whole lines as a table, with the number of lines used and of those left waiting."""
        data = self._layout.text.to_utf8(raw)
        lines = count_lines(data)
        if isinstance(self._rows, JsonRows):
            table, waiting = self._rows.of_lines(data, self.line), 0
        else:
            table, waiting = self._rows.table(lenient_text(data), self.line, final)
        if self._partitions:
            given = {key: [value] * len(table.place) for key, value in self._partitions.items()}
            table = replace(table, columns={**given, **table.columns})
        return table, lines - waiting, waiting

    def _pass_long_line(self, final: bool) -> bool:
        """Let go of an over-long line, and say whether its end has come."""
        text = self._layout.text
        end = text.first_end(self._pending)
        whole = len(self._pending) - (0 if final else len(self._pending) % len(text.newline))
        self._dropped += end or whole
        self._pending = self._pending[end or whole :]
        return bool(end) or final

    def _too_long(self) -> Batch:
        table = RawTable({}, np.empty(0, np.int64), [(self.line, TOO_LONG)])
        self.offset, self.line, self._dropped = self.offset + self._dropped, self.line + 1, 0
        return self._assembler.batch(table, self._origin)
