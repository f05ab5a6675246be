"""A look inside an .xlsx file for what calamine does not tell: its size, and cells with errors.

Calamine holds a sheet as one rectangle, so a lone cell in a far corner could take all memory.
"""

import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Final
from xml.etree import ElementTree

from cfstream.errors import CfstreamError
from cfstream.stream.decoding.table import shown

MAX_UNPACKED_BYTES: Final = 2 << 30
MAX_CELLS: Final = 50_000_000

_BOOK, _LINKS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
_MAX_INDEX_BYTES = 1 << 24
_PIECE = 1 << 22
_PLACE = rb"""\sr=["']([A-Za-z]{1,7})([0-9]{1,10})["']"""
# Cells that are only formatted close themselves, and take no room.
_FILLED = re.compile(_PLACE + rb"[^<>/]*>")
_VALUE = re.compile(rb"<(?:\w+:)?(?:v|is)[ >]")
_ERROR = re.compile(
    rb'<(?:\w+:)?c(\s[^<>]*?\bt="e"[^<>/]*)>(?:.{0,9000}?[<:]v>(#[^<]*))?', re.DOTALL
)
_DAMAGED = "this zip archive or Excel workbook is damaged or cut short; save the sheet as CSV"


class Package:
    """Refuses what is no workbook, or unpacks to too much."""

    def __init__(self, file: IO[bytes]) -> None:
        with _reading():
            self._zip = zipfile.ZipFile(file)
            sizes = {one.filename: one.file_size for one in self._zip.infolist()}
            if _BOOK not in sizes:
                raise CfstreamError(
                    "this file is a zip archive, or a workbook that is not .xlsx; unpack it, or "
                    "save the sheet as CSV or .xlsx"
                )
            unpacked = sum(one.file_size for one in self._zip.infolist())
            if unpacked > MAX_UNPACKED_BYTES or max(sizes[_BOOK], sizes[_LINKS]) > _MAX_INDEX_BYTES:
                raise CfstreamError(
                    f"this workbook unpacks to {unpacked / 2**30:.1f} GiB, and the limit is "
                    f"{MAX_UNPACKED_BYTES >> 30} GiB; save the sheet as CSV"
                )
            self._parts = self._sheet_parts()
            # Python checks that a part is no larger than it says, and calamine does not.
            for one in self._zip.infolist():
                if one.filename not in self._parts.values():
                    all(self._pieces(one.filename))

    def has_cells(self, sheet: str) -> bool:
        with _reading():
            return any(map(_VALUE.search, self._pieces(self._parts[sheet])))

    def checked_errors(self, sheet: str) -> dict[int, dict[int, str]]:
        """The text of each error by its row and column, from 0. Refuses too large a sheet."""
        errors: dict[int, dict[int, str]] = {}
        width = height = 0
        with _reading():
            for piece in self._pieces(self._parts[sheet]):
                if places := _FILLED.findall(piece):
                    letters, rows = map(set, zip(*places, strict=True))
                    width = max(width, *map(_column, letters))
                    height = max(height, *map(int, rows))
                if width * height > MAX_CELLS:
                    raise CfstreamError(
                        f"sheet {shown(sheet)} spans {height:,} rows of {width:,} columns, and the "
                        f"limit is {MAX_CELLS:,} cells; delete stray cells, or save it as CSV"
                    )
                for attributes, text in _ERROR.findall(piece) if b't="e"' in piece else ():
                    if place := re.search(_PLACE, attributes):
                        row = errors.setdefault(int(place[2]) - 1, {})
                        row[_column(place[1]) - 1] = text.decode(errors="replace") or "#VALUE!"
        return errors

    def _sheet_parts(self) -> dict[str, str]:
        book, links = (ElementTree.fromstring(self._zip.read(name)) for name in (_BOOK, _LINKS))
        targets = {link.get("Id"): link.get("Target", "") for link in links}
        return {
            sheet.get("name", ""): "xl/" + targets[link].removeprefix("/").removeprefix("xl/")
            for sheet in book.iterfind(".//{*}sheet")
            for key, link in sheet.items()
            if key.endswith("}id") and link in targets
        }

    def _pieces(self, part: str) -> Iterator[bytes]:
        """Cut between rows, where there are any."""
        rest = b""
        with self._zip.open(part) as source:
            while piece := source.read(_PIECE):
                cut = piece.rfind(b"row>") + 1 or len(piece)
                yield rest + piece[:cut]
                rest = piece[cut:]
        yield rest


@contextmanager
def _reading() -> Iterator[None]:
    faults = (zipfile.BadZipFile, zlib.error, ElementTree.ParseError, EOFError, LookupError)
    try:
        yield
    except (*faults, RuntimeError, UnicodeError):
        raise CfstreamError(_DAMAGED) from None


def _column(letters: bytes) -> int:
    """Counting from 1."""
    number = 0
    for letter in letters.upper():
        number = number * 26 + letter - ord("A") + 1
    return number
