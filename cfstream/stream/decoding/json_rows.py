"""From JSON documents to a table, through a msgspec struct that learns the stream's keys."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import msgspec
import numpy as np

from cfstream.arrays import Ints
from cfstream.interfaces import spelt
from cfstream.stream.decoding.json_struct import RowStruct, is_plain_key
from cfstream.stream.decoding.paths import Wanted
from cfstream.stream.decoding.table import (
    MAX_LINE_BYTES,
    MAX_NESTING,
    TOO_LONG,
    BadValueError,
    Cells,
    RawTable,
    first_present,
    plain,
)

_MAX_LEARNED_KEYS = 64
_SHORT = 2 * MAX_NESTING
"""A document of up to this many bytes is within every limit."""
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

    def of_lines(self, data: bytes, first_line: int) -> RawTable:
        data = bytes(data if not data or data.endswith(b"\n") else data + b"\n")
        ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
        place = np.arange(first_line, first_line + len(ends))
        longest = int(np.diff(ends, prepend=-1).max(initial=0))
        if longest <= _SHORT and (rows := self._decode_clean(data, ends)):
            return RawTable(self._columns(rows), place)
        lines = data.split(b"\n")
        lines.pop()
        table = self._table(lines, place, longest)
        return replace(table, unreadable=[one for one in table.unreadable if one[1] != _BLANK])

    def of_documents(self, documents: Sequence[bytes], place: Ints) -> RawTable:
        return self._table(documents, place, max(map(len, documents), default=0))

    def _table(self, documents: Sequence[bytes], place: Ints, longest: int) -> RawTable:
        causes = _beyond_limits(documents) if longest > _SHORT else {}
        if causes:
            documents = [b"{}" if row in causes else text for row, text in enumerate(documents)]
        rows = None
        while rows is None:
            rows = self._decode_all(documents, causes)
        if causes:
            keep = np.ones(len(rows), np.bool_)
            keep[list(causes)] = False
            rows = list(compress(rows, keep.tolist()))
            unreadable = [(int(place[row]), cause) for row, cause in causes.items()]
            return RawTable(self._columns(rows), place[keep], unreadable)
        return RawTable(self._columns(rows), place)

    def _decode_clean(self, data: bytes, ends: Ints) -> list[Any] | None:
        """The rows in one call, if each line is exactly one good document."""
        if not data.startswith(b"{"):
            return None
        raw = np.frombuffer(data, np.uint8)
        lasts = raw[ends - 1 - data.endswith(b"\r\n")]
        # decode_lines takes a line end for any other space. But "}", a line end and "{" cannot
        # occur within a document, so none spans lines, and the count shows that none shares one.
        if (
            (lasts != ord("}")).any()
            or (data.endswith(b"\r\n") and (raw[ends - 1] != ord("\r")).any())
            or (raw[ends[:-1] + 1] != ord("{")).any()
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
        if len(self._keys) > _MAX_LEARNED_KEYS or not all(map(is_plain_key, new)):
            self._learning = False
            known = dict.fromkeys([*self._keys, *self._wanted.first_keys()])
            useful = [key for key in known if is_plain_key(key) and self._wanted.under(key)]
            self._keys = useful
        self._rebuild()

    def _rebuild(self) -> None:
        self._paths = self._wanted.among(self._keys)
        ends = [(path, key) for key, paths in self._paths.items() for path in paths]
        used = {path[0] for path, _ in ends}
        ignored = [key for key in self._keys if key not in used]
        self._struct = RowStruct(ends, ignored, closed=self._learning)
        self._decoder = msgspec.json.Decoder(self._struct.struct)

    def _columns(self, rows: list[Any]) -> dict[str, Cells]:
        return {
            key: first_present([self._struct.column(rows, path) for path in paths])
            for key, paths in self._paths.items()
        }


def quote_constants(document: bytes) -> bytes:
    """Python's json module writes NaN and Infinity bare, which JSON does not allow."""
    if b"NaN" not in document and b"Infinity" not in document:
        return document
    return _PYTHON_CONSTANT.sub(lambda found: found[1] or b'"%b"' % found[2], document)


def _beyond_limits(documents: Sequence[bytes]) -> dict[int, str]:
    causes = {}
    for row, document in enumerate(documents):
        if len(document) > MAX_LINE_BYTES:
            causes[row] = TOO_LONG
        elif len(document) > _SHORT and _is_too_deep(bytes(document)):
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
        return f"the text is not valid UTF-8; set {spelt('encoding')} if it is meant to be another"
    if isinstance(error, RecursionError):
        return _TOO_DEEP
    if document.startswith(b"\0"):
        return "the event is not JSON; if it is Avro from Kafka, add [source.schema_registry]"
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
