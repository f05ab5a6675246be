"""Columns of numbers, however they are written."""

import math
import re
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any, Final

import msgspec
import numpy as np

from cfstream.arrays import Floats
from cfstream.interfaces import spelt
from cfstream.stream.decoding.column import Column, as_list
from cfstream.stream.decoding.table import NULLS, BadValueError, Cells, Faults, is_blank, rows_of

EITHER: Final = "either"
"""As a decimal mark: the point cannot be presumed, as in a file with semicolons."""

_PACKED_FLOAT = np.dtype([("tag", "u1"), ("value", ">f8")])
_FLOAT_TAG = 0xCB
_PACKED_WHOLE = np.dtype([("tag", "u1"), ("value", ">u4")])
_WHOLE_TAG = 0xCE
"""MessagePack's for 2¹⁶ up to 2³², which holds the seconds since 1970."""
_WHOLE_GAP = 2**32 - 1
_GAP_BITS = np.uint64(0x7FF8_C3A5_96E1_D2B4)
_GAP = float(_GAP_BITS.view(np.float64))
"""A NaN that no calculation gives."""
_GLANCE = 16

_DRESSED = re.compile(
    r"([+-]?)\s*[$€£¥₹]?\s*([+-]?)([0-9.,][0-9.,'’\s]*?)(?:e([+-]?[0-9]{1,4}))?\s*(%?)[$€£¥₹]?",
    re.IGNORECASE,
)
_WITH_MARK = {
    mark: re.compile(
        rf"([0-9]*|[1-9][0-9]{{0,2}}(?:[{group}'’\s][0-9]{{2,3}})*[{group}'’\s][0-9]{{3}})"
        rf"(?:[{mark}]([0-9]*))?"
    )
    for mark, group in (".,", ",.")
}
_THOUSANDS_OR_NOT = re.compile(r"(?<![0-9])[1-9][0-9]{0,2}\.[0-9]{3}(?![0-9])")
_NO_SCORE = NULLS - {"#n/a"} | {"na"}
_TO_ASCII = {ord("−"): "-"} | {code + 0xFEE0: chr(code) for code in range(ord("%"), ord("9") + 1)}
_NOT_FINITE = re.compile(r"[+-]?(nan|inf|infinity|∞)", re.IGNORECASE)


def read_numbers(
    cells: Cells | Column, decimal: str | None, strict: bool = False
) -> tuple[Floats, Faults]:
    """Finite numbers, with NaN where a cell is blank or bad.

    With `strict`, "NaN" and "n/a" are bad, not blank: a failed score must not pass for an outcome.
    """
    if isinstance(cells, Column) and (values := cells.numbers()) is not None:
        return values, {}
    cells = as_list(cells)
    values = None if _shows_gaps(cells) else _all_floats(cells)
    if values is None:
        values = numbers_or_gaps(cells)
        if values is not None:
            return values, {}
        values = _plain_numbers(cells, decimal)
    faults: Faults = {}
    doubtful = rows_of(~np.isfinite(values))
    if not doubtful:
        return values, faults
    for row in [row for row in doubtful if cells[row] is not None and cells[row] != ""]:
        try:
            values[row] = parse_number(cells[row], decimal, strict)
        except BadValueError as fault:
            values[row] = math.nan
            faults[row] = str(fault)
    return values, faults


def numbers_or_gaps(cells: Cells) -> Floats | None:
    """The cells as an array with NaN for None, if each of the others is a finite number."""
    if _is_all_gaps(cells):
        return np.full(len(cells), math.nan)
    kind = type(next((cell for cell in cells if cell is not None), 0.0))
    if kind is int and (values := _whole_or_gaps(cells)) is not None:
        return values
    if kind is float and (values := _floats_or_gaps(cells)) is not None:
        return values
    try:
        return _floats_or_gaps(msgspec.convert(cells, list[float | None]))
    except (ValueError, msgspec.ValidationError):
        return None


def _is_all_gaps(cells: Cells) -> bool:
    """As a decision's fields are in a stretch of outcomes."""
    glance = cells[:: len(cells) // _GLANCE + 1]
    return all(cell is None for cell in glance) and cells.count(None) == len(cells)


def _shows_gaps(cells: Cells) -> bool:
    return any(cell is None for cell in cells[:: len(cells) // _GLANCE + 1])


def _floats_or_gaps(cells: Cells) -> Floats | None:
    gap = _GAP
    values = _all_floats([gap if cell is None else cell for cell in cells])
    if values is None:
        return None
    gaps = values.view(np.uint64) == _GAP_BITS
    return np.where(gaps, math.nan, values) if (np.isfinite(values) | gaps).all() else None


def _whole_or_gaps(cells: Cells) -> Floats | None:
    """If each number is of the size that `_WHOLE_TAG` stands for."""
    filled, gap = cells, _WHOLE_GAP
    if _shows_gaps(cells):
        filled = [gap if cell is None else cell for cell in cells]
    packed = pack(filled)
    if packed is None or len(packed) != _PACKED_WHOLE.itemsize * len(cells):
        return None
    whole = np.frombuffer(packed, _PACKED_WHOLE)
    if (whole["tag"] != _WHOLE_TAG).any():
        return None
    values = whole["value"].astype(np.float64)
    if (gaps := values == gap).any():
        # Each gap is four bytes shorter than a number, so the length tells if one was a number.
        if len(packed) - len(pack(cells) or b"") != 4 * np.count_nonzero(gaps):
            return None
        values[gaps] = math.nan
    return values


def _all_floats(cells: Cells) -> Floats | None:
    """The cells as an array, if each one is a float."""
    if not cells or type(cells[0]) is not float:
        return None
    # MessagePack writes a float as a tag and 8 bytes, so one pass in C both checks and copies.
    packed = pack(cells)
    if packed is None or len(packed) != _PACKED_FLOAT.itemsize * len(cells):
        return None
    floats = np.frombuffer(packed, _PACKED_FLOAT)
    return floats["value"].astype(np.float64) if (floats["tag"] == _FLOAT_TAG).all() else None


def pack(cells: Cells) -> memoryview | None:
    """The cells in MessagePack, one after another, if they can be written in it."""
    try:
        packed = msgspec.msgpack.encode(cells)
    except (TypeError, ValueError, OverflowError, RecursionError):
        return None
    header = 1 if len(cells) < 1 << 4 else 3 if len(cells) < 1 << 16 else 5
    return memoryview(packed)[header:]


def _plain_numbers(cells: Cells, decimal: str | None) -> Floats:
    """Whatever needs no second look, and NaN for the rest."""
    try:
        msgspec.convert(cells, list[str])
    except msgspec.ValidationError:
        return _plain_typed(cells)
    if decimal == ",":
        text = "\n".join(cells).replace(".", "?").replace(",", ".")
    elif decimal == EITHER:
        text = _THOUSANDS_OR_NOT.sub("?", "\n".join(cells))
    else:
        return _plain_texts(cells)
    rewritten = text.split("\n")
    return _plain_texts(rewritten) if len(rewritten) == len(cells) else np.full(len(cells), np.nan)


def _plain_typed(cells: Cells) -> Floats:
    nan = math.nan
    floats = [cell if type(cell) is float else nan for cell in cells]
    return np.fromiter(floats, np.float64, len(floats))


def _plain_texts(cells: Cells) -> Floats:
    with suppress(ValueError, msgspec.ValidationError):
        floats = msgspec.convert(cells, list[float], strict=False)
        return np.fromiter(floats, np.float64, len(floats))
    values: list[float] = []
    remaining = iter(
        [cell if cell and cell.isascii() and "_" not in cell else "nan" for cell in cells]
    )
    while True:
        try:
            values.extend(map(float, remaining))
            return np.array(values, np.float64)
        except ValueError:
            values.append(math.nan)


def parse_number(cell: Any, decimal: str | None, strict: bool) -> float:
    """One cell as a finite number, or NaN if it is blank."""
    if is_blank(cell) and (not strict or str(cell).strip().lower() in _NO_SCORE):
        return math.nan
    if isinstance(cell, str):
        value = _parse_text(cell.strip(), decimal)
    elif isinstance(cell, Real | Decimal) and not isinstance(cell, bool):
        try:
            value = float(cell)
        except (OverflowError, ValueError):
            value = math.inf
    else:
        raise BadValueError("is not a number")
    if not math.isfinite(value):
        raise BadValueError("is not a finite number")
    return value


def _parse_text(text: str, decimal: str | None) -> float:
    if _NOT_FINITE.fullmatch(text):
        return math.inf
    found = readings(text)
    if not found:
        raise BadValueError("is not a number")
    if decimal in _WITH_MARK:
        if decimal not in found:
            raise BadValueError(f'is not a number where decimal is "{decimal}"')
        return found[decimal]
    if len(set(found.values())) > 1 and (decimal == EITHER or "," in text):
        raise BadValueError(
            f'may be {found["."]:g} or {found[","]:g}; set {spelt("decimal")} to "." or ","'
        )
    return next(iter(found.values()))


def readings(text: str) -> dict[str, float]:
    """The text's value under each decimal mark that makes it a number, the point first."""
    if len(text) > 100:
        return {}
    text = text.translate(_TO_ASCII)
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    dressed = _DRESSED.fullmatch(text)
    if not dressed or (dressed[1] and dressed[2]):
        return {}
    sign = dressed[1] or dressed[2]
    exponent = int(dressed[4] or 0) - (2 if dressed[5] else 0)
    found = {}
    for mark, pattern in _WITH_MARK.items():
        parts = pattern.fullmatch(dressed[3])
        if parts and (parts[1] or parts[2]):
            whole = re.sub(r"\D", "", parts[1])
            found[mark] = float(f"{sign}0{whole}.{parts[2] or 0}e{exponent}")
    return found
