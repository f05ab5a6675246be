"""From JSON documents to a table, through a msgspec struct that learns the stream's keys."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np

from cfstream.arrays import Ints
from cfstream.stream.decoding.paths import Path, Wanted, dig
from cfstream.stream.decoding.table import (
    MAX_LINE_BYTES,
    MAX_NESTING,
    TOO_LONG,
    BadValueError,
    Cells,
    Table,
    first_present,
    plain,
)

_MAX_LEARNED_KEYS = 64
_NUMBER_FIELDS = frozenset({"score", "propensity", "amount"})
# Like Any, but whole numbers come as floats, which keeps a scorecard on the quick path.
_ANY_NUMBER: Any = float | str | bool | list | dict | None
_STRING = rb'"(?:[^"\\]|\\.)*+"?'
_PYTHON_CONSTANT = re.compile(rb"(" + _STRING + rb")|(NaN|-?Infinity)", re.DOTALL)
_TOO_DEEP = f"the event is nested more than {MAX_NESTING} levels deep"
_BLANK = "the event is empty"
_KEYS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_BOM = b"\xef\xbb\xbf"
_FAULTS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


class JsonRows:
    """Not thread-safe.

    The struct has the keys seen so far and forbids others, so a new key stops the decoder and is
    looked at once. That is how "Label" is found without a cost to each event, and why fields that
    a stream never has cost nothing.
    """

    def __init__(self, names: Mapping[str, Sequence[str]]) -> None:
        self._wanted = Wanted(names)
        self._keys: list[str] = []
        self._learning = True
        self._rebuild()

    def of_lines(self, data: bytes, first_line: int) -> Table:
        if rows := self._decode_clean(data):
            return Table(self._columns(rows), np.arange(first_line, first_line + len(rows)))
        lines = bytes(data).split(b"\n")
        if not lines[-1]:
            lines.pop()
        return self.table(lines, np.arange(first_line, first_line + len(lines)), skip_blank=True)

    def table(self, documents: Sequence[bytes], place: Ints, skip_blank: bool) -> Table:
        causes: dict[int, str] = {}
        if documents and max(map(len, documents)) > 2 * MAX_NESTING:
            causes = _beyond_limits(documents)
            if causes:
                documents = [b"{}" if row in causes else text for row, text in enumerate(documents)]
        rows = None
        while rows is None:
            rows = self._decode_all(documents, causes)
        if causes:
            keep = np.ones(len(rows), np.bool_)
            keep[list(causes)] = False
            rows = list(compress(rows, keep.tolist()))
            unreadable = [
                (int(place[row]), cause)
                for row, cause in causes.items()
                if not (skip_blank and cause == _BLANK)
            ]
            return Table(self._columns(rows), place[keep], unreadable)
        return Table(self._columns(rows), place)

    def _decode_clean(self, data: bytes) -> list[Any] | None:
        """The rows in one call, if each line is short and is exactly one good document."""
        if not data.startswith(b"{") or not data.endswith(b"\n"):
            return None
        raw = np.frombuffer(data, np.uint8)
        ends = np.flatnonzero(raw == ord("\n"))
        lasts = raw[ends - 1 - data.endswith(b"\r\n")]
        # decode_lines takes a line end for any other space. But "}", a line end and "{" cannot
        # occur within a document, so none spans lines, and the count shows that none shares one.
        if (
            (lasts != ord("}")).any()
            or (data.endswith(b"\r\n") and (raw[ends - 1] != ord("\r")).any())
            or (raw[ends[:-1] + 1] != ord("{")).any()
            or np.diff(ends, prepend=-1).max() > 2 * MAX_NESTING
        ):
            return None
        try:
            rows: list[Any] = self._decoder.decode_lines(data)
        except _FAULTS:
            return None
        return rows if len(rows) == len(ends) else None

    def _decode_all(self, documents: Sequence[bytes], causes: dict[int, str]) -> list[Any] | None:
        """A row for each document, or None if one brought a field that earlier rows lack."""
        rows: list[Any] = []
        remaining = iter(documents)
        while True:
            try:
                # What was decoded before a fault stays in the list, and the iterator goes on.
                rows.extend(map(self._decoder.decode, remaining))
                return rows
            except _FAULTS:
                pass
            paths = self._paths
            try:
                rows.append(self._second_try(bytes(documents[len(rows)])))
            except BadValueError as fault:
                causes[len(rows)] = str(fault)
                rows.append(None)
            if self._paths != paths:
                return None

    def _second_try(self, document: bytes) -> Any:
        document = document.removeprefix(_BOM).strip()
        if not document:
            raise BadValueError(_BLANK)
        document = quote_constants(document)
        try:
            if self._learning:
                self._learn(_KEYS.decode(document))
            return self._decoder.decode(document)
        except _FAULTS as error:
            raise BadValueError(_cause(error, document)) from None

    def _learn(self, keys: Iterable[str]) -> None:
        new = [key for key in keys if key not in self._keys]
        if not new:
            return
        self._keys += new
        # msgspec cannot name a field with a quote, a backslash or a control character.
        if len(self._keys) > _MAX_LEARNED_KEYS or not all(map(_is_plain, new)):
            self._learning = False
            known = dict.fromkeys([*self._keys, *self._wanted.first_keys()])
            useful = [key for key in known if _is_plain(key) and self._wanted.under(key)]
            self._keys = useful
        self._rebuild()

    def _rebuild(self) -> None:
        self._paths = self._wanted.among(self._keys)
        ends = [(path, key) for key, paths in self._paths.items() for path in paths]
        used = {path[0] for path, _ in ends}
        ignored = [key for key in self._keys if key not in used]
        self._layout = _Layout(ends, ignored, closed=self._learning)
        self._decoder = msgspec.json.Decoder(self._layout.struct)

    def _columns(self, rows: list[Any]) -> dict[str, Cells]:
        return {
            key: first_present([self._layout.column(rows, path) for path in paths])
            for key, paths in self._paths.items()
        }


class _Layout:
    """A struct with a field for the first step of each path, and a struct within for the rest."""

    def __init__(
        self, ends: Sequence[tuple[Path, str]], ignored: Sequence[str] = (), closed: bool = False
    ) -> None:
        self._inner: dict[str, _Layout] = {}
        types: dict[str, Any] = {}
        for step in sorted({path[0] for path, _ in ends}):
            below = [(path[1:], key) for path, key in ends if path[0] == step]
            if all(rest and _is_plain(rest[0]) and not rest[0].isdigit() for rest, _ in below):
                self._inner[step] = _Layout(below)
                types[step] = self._inner[step].struct | None
            elif all(not rest and key in _NUMBER_FIELDS for rest, key in below):
                types[step] = _ANY_NUMBER
            else:
                types[step] = Any
        types |= dict.fromkeys(ignored, msgspec.Raw)
        self._attribute = {step: f"f{index}" for index, step in enumerate(types)}
        self.struct: Any = msgspec.defstruct(
            "Event",
            [(self._attribute[step], kind, None) for step, kind in types.items()],
            rename={attribute: step for step, attribute in self._attribute.items()},
            forbid_unknown_fields=closed,
            gc=False,
        )

    def column(self, rows: list[Any], path: Path) -> Cells:
        step, rest = path[0], path[1:]
        try:
            cells = list(map(attrgetter(self._attribute[step]), rows))
        except AttributeError:
            cells = [getattr(row, self._attribute[step], None) for row in rows]
        if step in self._inner:
            return self._inner[step].column(cells, rest)
        return [dig(cell, rest) for cell in cells] if rest else cells


def quote_constants(document: bytes) -> bytes:
    """Python's json module writes NaN and Infinity bare, which JSON does not allow."""
    if b"NaN" not in document and b"Infinity" not in document:
        return document
    return _PYTHON_CONSTANT.sub(lambda found: found[1] or b'"%b"' % found[2], document)


def _is_plain(key: str) -> bool:
    return bool(key) and not re.search(r'["\\\x00-\x1f]', key)


def _beyond_limits(documents: Sequence[bytes]) -> dict[int, str]:
    causes = {}
    for row, document in enumerate(documents):
        if len(document) > MAX_LINE_BYTES:
            causes[row] = TOO_LONG
        elif len(document) > 2 * MAX_NESTING and _is_too_deep(bytes(document)):
            causes[row] = _TOO_DEEP
    return causes


def _is_too_deep(document: bytes) -> bool:
    if document.count(b"[") + document.count(b"{") <= MAX_NESTING:
        return False
    marks = np.frombuffer(re.sub(_STRING, b"", document), np.uint8) | 0x20
    depths = np.cumsum((marks == ord("{")).astype(np.int32) - (marks == ord("}")))
    return bool(depths.max(initial=0) > MAX_NESTING)


def _cause(error: Exception, document: bytes) -> str:
    """In words that hold nothing of the document."""
    text = str(error)
    if isinstance(error, UnicodeDecodeError) or text.startswith("Invalid UTF-8"):
        return "the text is not valid UTF-8; set encoding (--encoding) if it is meant to be another"
    if isinstance(error, RecursionError):
        return _TOO_DEEP
    if not document.startswith(b"{"):
        return "the event is not a JSON object"
    if isinstance(error, msgspec.ValidationError):
        place = text.rpartition(" - at `$.")[2].rstrip("`") if " - at `$." in text else "a field"
        fault = "is not an object" if text.startswith("Expected") else "is out of range"
        return f"{plain(place)} {fault}"
    if "truncated" in text:
        return "the JSON is cut short; each event must be whole, on one line"
    if "trailing characters" in text:
        return "more follows the JSON object; each event must have a line of its own"
    return text
