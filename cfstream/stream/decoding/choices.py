"""Columns with few distinct values: labels, flags and names."""

from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import cached_property, lru_cache
from numbers import Real
from typing import Any, Final

import msgspec
import numpy as np

from cfstream.arrays import Ternary
from cfstream.events.batch import ABSENT, Categories
from cfstream.interfaces import spelt
from cfstream.stream.decoding.numbers import pack
from cfstream.stream.decoding.table import NULLS, Cells, Faults, is_blank, rows_of
from cfstream.stream.formats import InputFormat, Values, listed, value_key
from cfstream.words import composed

DECLARED_UNKNOWN: Final = -2
"""A label that the user's settings call unknown, such as "Current"."""
_BAD = -3

MAX_NAME_CHARACTERS: Final = 200

# Spreadsheets save a boolean in the language of their menus.
_TRUE = ("1", "true", "t", "yes", "y", "wahr", "vrai", "verdadero", "vero", "verdadeiro", "waar")
_FALSE = ("0", "false", "f", "no", "n", "falsch", "faux", "falso", "onwaar")
USUAL: Final = dict.fromkeys(_TRUE, 1) | dict.fromkeys(_FALSE, 0)

_ONE_BYTE_CELLS = {
    msgspec.msgpack.encode(cell)[0]: cell for cell in (None, False, True, "", *range(-32, 128))
}


class _Memo(dict[Any, int]):
    def __init__(self, meaning: Callable[[Any], int]) -> None:
        self._meaning = meaning

    def __missing__(self, cell: Any) -> int:
        self[cell] = code = self._meaning(cell)
        return code


class Choice:
    """Reads a column as 0, 1 or absent."""

    def __init__(self, given: Mapping[int, Values], complaint: str) -> None:
        words = {value_key(word): code for code, words in given.items() for word in listed(words)}
        # Someone who says that "1" means label 0 does not want "true" to mean label 1.
        overturned = any(
            code >= 0 and USUAL.get(word, code) != code for word, code in words.items()
        )
        self._words = words if overturned else USUAL | words
        for truth, number in (("true", "1"), ("false", "0")):
            # True == 1 in Python, so the two must mean the same for a cache to be sound.
            for word, twin in ((truth, number), (number, truth)):
                if word in words:
                    self._words[twin] = words.get(twin, words[word])
        self._complaint = complaint

    @cached_property
    def _by_byte(self) -> Ternary:
        codes = np.full(256, _BAD, np.int8)
        codes[list(_ONE_BYTE_CELLS)] = [self._meaning(cell) for cell in _ONE_BYTE_CELLS.values()]
        return codes

    @classmethod
    def of_labels(cls, input_format: InputFormat) -> "Choice":
        labels = input_format.labels
        return cls(
            {1: labels.one, 0: labels.zero, DECLARED_UNKNOWN: labels.unknown},
            f"is not a known label; list it as 1, 0 or unknown in {spelt('labels')}",
        )

    @classmethod
    def of_flags(cls, input_format: InputFormat) -> "Choice":
        return cls(
            {1: input_format.true_values, 0: input_format.false_values},
            f"is not true or false; list it in {spelt('true_values')} or {spelt('false_values')}",
        )

    def read(self, cells: Cells) -> tuple[Ternary, Faults]:
        # MessagePack writes null, a boolean, "" or a small whole number as one byte.
        packed = None if not cells or isinstance(cells[0], str) else pack(cells)
        if packed is not None and len(packed) == len(cells):
            codes = self._by_byte.take(np.frombuffer(packed, np.uint8))
        else:
            codes = self._look_up(cells)
        return codes, dict.fromkeys(rows_of(codes == _BAD), self._complaint)

    def _look_up(self, cells: Cells) -> Ternary:
        memo = _Memo(lambda cell: self._meaning(cell) & 0xFF)
        try:
            codes = bytearray(map(memo.__getitem__, cells))
        except TypeError:
            codes = bytearray(memo[() if cell.__hash__ is None else cell] for cell in cells)
        return np.frombuffer(codes, np.int8)

    def _meaning(self, cell: object) -> int:
        if cell is None:
            return ABSENT
        if not isinstance(cell, str | Real | Decimal | np.bool_):
            return _BAD
        if not isinstance(cell, str) and cell in (0, 1):
            cell = int(cell == 1)
        return self._words.get(value_key(cell), ABSENT if is_blank(cell) else _BAD)


def read_names(cells: Cells) -> tuple[Categories, Faults]:
    """A monitor's or a segment's name. "NA" stays a name: it is also a region and a country."""
    faults: Faults = {}
    if not set(map(type, cells)) <= {str, int, type(None)}:
        for row, cell in enumerate(cells):
            if isinstance(cell, Mapping | list | tuple):
                faults[row] = "is not a single value"
        cells = [None if row in faults else _as_text(cell) for row, cell in enumerate(cells)]
    raw = Categories.of(cells)
    texts = [
        _tidied(text) if len(text) > MAX_NAME_CHARACTERS else _tidied_once(text)
        for text in map(str, raw.names)
    ]
    unfit = [code for code, text in enumerate(texts) if text is None]
    complaint = f"is not valid text of at most {MAX_NAME_CHARACTERS} characters"
    if unfit:
        faults |= dict.fromkeys(rows_of(np.isin(raw.codes, unfit)), complaint)
    tidy = Categories.of(text or None for text in texts)
    return Categories(np.append(tidy.codes, np.int32(ABSENT)).take(raw.codes), tidy.names), faults


def _tidied(name: str) -> str | None:
    """Empty if it stands for no value, and None if it is unfit."""
    text = composed(name).rstrip("\0").strip()
    if len(text) > MAX_NAME_CHARACTERS or text.encode(errors="replace").decode() != text:
        return None
    return "" if text.lower() in NULLS else text


_tidied_once = lru_cache(maxsize=1 << 13)(_tidied)
"""Each batch brings the same names again."""


def _as_text(cell: object) -> str | None:
    if cell is None or cell != cell:
        return None
    if isinstance(cell, bool | np.bool_):
        return str(cell).lower()
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
