"""What a sample of a file proves about its decimal mark and its dates. Nothing here is a guess."""

import re
from collections.abc import Mapping
from itertools import chain
from typing import Literal

import msgspec

from cfstream.errors import CfstreamError
from cfstream.stream.decoding.numbers import readings
from cfstream.stream.decoding.table import Cells, is_blank, shown
from cfstream.stream.formats import InputFormat

_DAY_AND_MONTH = re.compile(r"\n *([0-9]{1,2})[-/.]([0-9]{1,2})[-/.]([0-9]{4})\b")
_SERIAL_DAY = re.compile(r"\s*[345][0-9]{4}([.,][0-9]*)?\s*")
_NUMBERS_SAMPLED = 1000


def settled(input_format: InputFormat, columns: Mapping[str, Cells]) -> InputFormat:
    """The format, with whatever it leaves open and these cells leave in no doubt."""
    numbers = [
        cell
        for key in ("score", "propensity", "amount")
        for cell in columns.get(key, [])[:_NUMBERS_SAMPLED]
        if isinstance(cell, str)
    ]
    times = [cell for cell in columns.get("time", ()) if type(cell) is str]
    return msgspec.structs.replace(
        input_format,
        decimal=input_format.decimal or _decimal(numbers),
        date_order=input_format.date_order or _date_order(times),
    )


def refuse_serial_days(input_format: InputFormat, times: Cells) -> None:
    """A spreadsheet's day numbers would pass for seconds, all on 1 January 1970."""
    given = (cell for cell in times if not is_blank(cell))
    first = next(given, "")
    if input_format.time_format is None and all(map(_SERIAL_DAY.fullmatch, chain([first], given))):
        raise CfstreamError(
            f"time {shown(first)} may be a spreadsheet's day number or seconds since 1970; "
            'set time_format (--time-format) to "excel" or "seconds"'
        )


def _decimal(cells: list[str]) -> Literal[".", ","] | None:
    marks = {
        next(iter(found))
        for cell in set(cells)
        if ("," in cell or "." in cell) and len(found := readings(cell.strip())) == 1
    }
    return "," if marks == {","} else "." if marks == {"."} else None


def _date_order(cells: list[str]) -> Literal["dmy", "mdy"] | None:
    pairs = {(int(a), int(b)) for a, b, _ in set(_DAY_AND_MONTH.findall("\n".join(["", *cells])))}
    day_first = any(second <= 12 < first <= 31 for first, second in pairs)
    month_first = any(first <= 12 < second <= 31 for first, second in pairs)
    return None if day_first == month_first else "dmy" if day_first else "mdy"
