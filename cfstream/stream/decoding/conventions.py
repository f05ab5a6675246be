"""What a sample of a file proves about its decimal mark and its dates. Nothing here is a guess."""

import re
import time
from collections.abc import Mapping
from itertools import chain
from typing import Literal

import msgspec

from cfstream.events.fields import NUMBERS
from cfstream.stream.decoding.numbers import readings
from cfstream.stream.decoding.table import Cells, is_blank
from cfstream.stream.decoding.times import with_dates
from cfstream.stream.formats import InputFormat

_DAY_AND_MONTH = re.compile(r"\n *([0-9]{1,2})[-/.]([0-9]{1,2})[-/.]([0-9]{4}|[0-9]{2})(?![0-9])")
_YEAR_AND_MONTH = re.compile(r"\s*(199[0-9]|20[0-9]{2})(0[1-9]|1[0-2])\s*")
_ORDERS: tuple[Literal["dmy", "mdy", "ymd"], ...] = ("dmy", "mdy", "ymd")
_NUMBERS_SAMPLED = 1000
_ONES = str.maketrans("23456789", "1" * 8)


def settled(input_format: InputFormat, columns: Mapping[str, Cells]) -> InputFormat:
    """The format, with whatever it leaves open and these cells leave in no doubt."""
    numbers = [
        cell
        for key in NUMBERS
        for cell in columns.get(key, [])[:_NUMBERS_SAMPLED]
        if isinstance(cell, str)
    ]
    cells = (
        with_dates(columns["time"], columns["date"]) if {"time", "date"} <= set(columns) else None
    )
    cells = cells or columns.get("time") or columns.get("date", [])
    times = [cell for cell in cells if type(cell) is str]
    return msgspec.structs.replace(
        input_format,
        decimal=input_format.decimal or _decimal(numbers),
        date_order=input_format.date_order or _date_order(times),
        time_format=input_format.time_format or _year_and_month(cells),
    )


def _year_and_month(times: Cells) -> str | None:
    given = (str(cell).removesuffix(".0") for cell in times if not is_blank(cell))
    return "%Y%m" if all(map(_YEAR_AND_MONTH.fullmatch, chain([next(given, "")], given))) else None


def _decimal(cells: list[str]) -> Literal[".", ","] | None:
    # Which digit it is, if not 0, has no bearing on the mark.
    marks = {
        next(iter(found))
        for cell in {cell.translate(_ONES) for cell in cells}
        if ("," in cell or "." in cell) and len(found := readings(cell.strip())) == 1
    }
    return "," if marks == {","} else "." if marks == {"."} else None


def _date_order(cells: list[str]) -> Literal["dmy", "mdy", "ymd"] | None:
    dates = set(_DAY_AND_MONTH.findall("\n".join(["", *cells])))
    proved = {orders[0] for date in dates if len(orders := _possible_orders(*date)) == 1}
    return proved.pop() if len(proved) == 1 else None


def _possible_orders(*parts: str) -> list[Literal["dmy", "mdy", "ymd"]]:
    def is_possible(day: str, month: str, year: str) -> bool:
        # No case was decided years from now.
        is_year = len(year) == 4 or (len(year) == 2 and not next_year < 2000 + int(year) < 2069)
        return is_year and 1 <= int(month) <= 12 and 1 <= int(day) <= 31

    next_year = time.gmtime().tm_year + 1
    return [
        order for order in _ORDERS if is_possible(*(parts[order.index(part)] for part in "dmy"))
    ]
