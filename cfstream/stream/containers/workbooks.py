"""A sheet of an Excel workbook, as the text that it would be saved as. Needs the `excel` extra.

Titles, totals and repeated headers are then passed over just as in CSV.
"""

import csv
import io
import logging
import re
from collections.abc import Iterable, Iterator
from datetime import date, time
from itertools import islice
from pathlib import Path
from typing import IO, Any, Final

from cfstream.errors import CfstreamError
from cfstream.stream.containers.sheet_xml import Package
from cfstream.stream.decoding.csv_header import Header
from cfstream.stream.decoding.layout import MAX_TITLE_LINES
from cfstream.stream.decoding.table import listing, plain, shown, wanted_names
from cfstream.stream.formats import InputFormat, name_key

log = logging.getLogger(__name__)

ZIP: Final = b"PK\x03\x04"
OLD_EXCEL: Final = b"\xd0\xcf\x11\xe0"
SEPARATOR: Final = "\t"

_MAX_OLD_BYTES = 1 << 29
_ROWS_AT_ONCE = 2048
_LIKE_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")
_ONE_LINE = str.maketrans("\r\n", "  ")


def sheet_lines(
    file: IO[bytes], name: str, sheet: str | None, input_format: InputFormat
) -> Iterator[bytes]:
    """A row to a line, in UTF-8, with the sheet's own numbering."""
    file.seek(0)
    package = Package(file) if file.read(len(ZIP)) == ZIP else None
    if package is None and file.seek(0, io.SEEK_END) > _MAX_OLD_BYTES:
        raise CfstreamError("this workbook is larger than the limit of 512 MiB; save it as CSV")
    try:
        import python_calamine
    except ImportError:
        raise CfstreamError(
            "reading a workbook needs `pip install 'cfstream[excel]'`; or save the sheet as CSV"
        ) from None
    try:
        file.seek(0)
        book = python_calamine.CalamineWorkbook.from_filelike(file)
        if sheet is None:
            sheet = _only_sheet(book, package, input_format, name)
        rows = _rows(book, package, _named(book, sheet))
        while some := list(islice(rows, _ROWS_AT_ONCE)):
            yield _lines(some, input_format.decimal or ".")
    except python_calamine.PasswordError:
        raise CfstreamError("this workbook has a password; save a copy without one") from None
    except BaseException as error:
        # Rust's panics are no Exception.
        is_panic = type(error).__name__ == "PanicException"
        if not is_panic and not isinstance(error, python_calamine.CalamineError | OverflowError):
            raise
        raise CfstreamError(
            "this is no Excel workbook, or it is damaged; save the sheet as CSV"
        ) from None


def _named(book: Any, sheet: str) -> str:
    names: list[str] = book.sheet_names
    found = [name for name in names if name_key(name) == name_key(sheet)]
    if sheet not in names and len(found) != 1:
        raise CfstreamError(f"there is no sheet {shown(sheet)}; the sheets are {listing(names)}")
    return sheet if sheet in names else found[0]


def _only_sheet(book: Any, package: Package | None, input_format: InputFormat, file: str) -> str:
    """The one with anything in it, or else the one that has the columns of events."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    def has_header(name: str) -> bool:
        rows = filter(any, _rows(book, package, name))
        lines = _lines(islice(rows, MAX_TITLE_LINES), ".").decode().split("\n")
        return any(Header.find(line, wanted_names(input_format, ()), SEPARATOR) for line in lines)

    names: list[str] = [
        one.name
        for one in book.sheets_metadata
        if one.typ == SheetTypeEnum.WorkSheet and one.visible == SheetVisibleEnum.Visible
        if (package.has_cells(one.name) if package else book.get_sheet_by_name(one.name).height)
    ]
    if not names:
        raise CfstreamError("this workbook has no visible sheet with anything in it")
    if len(names) == 1:
        return names[0]
    fitting = list(islice(filter(has_header, names), 2))
    if len(fitting) != 1:
        raise CfstreamError(
            f"this workbook has the sheets {listing(names)}; choose one by writing it after the "
            f'file\'s name, as in "{Path(file).name}#{plain((fitting or names)[0])}"'
        )
    log.warning("%s: of the sheets %s, only %s is read", file, listing(names), shown(fitting[0]))
    return fitting[0]


def _rows(book: Any, package: Package | None, sheet: str) -> Iterator[list[Any]]:
    """Calamine gives #DIV/0! as an empty cell, and a failed score must not pass for none."""
    errors = package.checked_errors(sheet) if package else {}
    cells = book.get_sheet_by_name(sheet)
    if not cells.height:
        return
    left = cells.start[1]
    for number, row in enumerate(cells.iter_rows()):
        for column, text in errors[number].items() if number in errors else ():
            if 0 <= (at := column - left) < len(row):
                row[at] = text
        yield row


def _lines(rows: Iterable[list[Any]], decimal: str) -> bytes:
    def text(cell: Any) -> str:
        if type(cell) is str:
            return cell if cell.isprintable() else cell.translate(_ONE_LINE)
        if type(cell) is float:
            return _number(cell).replace(".", decimal)
        return cell.isoformat() if isinstance(cell, date | time) else str(cell)

    lines = io.StringIO()
    csv.writer(lines, delimiter=SEPARATOR, lineterminator="\n").writerows(
        map(text, row) for row in rows
    )
    return lines.getvalue().encode(errors="replace")


def _number(value: float) -> str:
    if value.is_integer():
        # Excel keeps 15 digits, so a longer id has lost some, and is written so as to show it.
        return str(int(value)) if abs(value) < 1e15 else f"{value:.14E}"
    written = repr(value)
    return written + "0" if _LIKE_THOUSANDS.fullmatch(written) else written
