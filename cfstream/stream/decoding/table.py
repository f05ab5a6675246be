"""Raw cells on their way to a batch, and what every format has in common."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Final, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cfstream.arrays import Ints
from cfstream.events.fields import segment_fields, unwanted
from cfstream.stream.decoding.column import Column, as_list
from cfstream.stream.formats import FIELDS, InputFormat

MAX_LINE_BYTES: Final = 1 << 20
MAX_NESTING: Final = 256
TOO_LONG: Final = "the event is longer than the limit of 1 MiB"

NULLS: Final = frozenset({"", "null", "\\n", "(null)", "[null]", "<null>", "<na>", "#n/a"})
"""In lower case, the marks for "no value" that are never anything else."""
BLANKS: Final = NULLS | {"na", "n/a", "nan", "nat", "none", "nil", "-", "–", "—", "."}

ATTRIBUTE: Final = "attribute:"
"""Sets the key of a field that monitors segment by apart from the fields of an event."""

_SHOWN_CHARACTERS = 40

Cells: TypeAlias = list[Any]
Faults: TypeAlias = dict[int, str]
"""Why each bad row is bad."""


class BadValueError(Exception):
    """Its text follows the field's name and value: `score "abc"` "is not a number"."""


@dataclass(frozen=True, slots=True)
class RawTable:
    """A column of cells for each wanted field that the input has."""

    columns: Mapping[str, Cells | Column]
    place: Ints
    unreadable: Sequence[tuple[int, str]] = ()
    """The place and cause of each event that gave no row."""
    untyped: bool = False
    """Every cell is text, as in CSV, so padding and marks such as NULL mean nothing."""
    is_filler: Callable[[int], bool] = lambda row: False
    """Whether a row that is no event was never meant as one, such as a repeated header."""
    summaries: Sequence[int] = ()
    """The places of the totals and averages that were passed over."""

    @property
    def lists(self) -> dict[str, Cells]:
        return {key: as_list(cells) for key, cells in self.columns.items()}


def wanted_names(input_format: InputFormat, attributes: Collection[str]) -> dict[str, list[str]]:
    """For each column of a table, the names that the input may have for it."""
    wanted = {
        key: list(input_format.fields.names(key))
        for key in FIELDS
        if key not in unwanted(attributes)
    }
    if input_format.file_label is not None:
        return {key: wanted[key] for key in ("id", "label", "time", "date", "monitor")}
    return wanted | {ATTRIBUTE + name: [name] for name in segment_fields(attributes)}


def first_present(columns: Sequence[Cells]) -> Cells:
    """One column from those of a field's several names."""
    cells, *others = columns
    for other in others:
        cells = [b if a is None or a == "" else a for a, b in zip(cells, other, strict=True)]
    return cells


def is_blank(cell: object) -> bool:
    if isinstance(cell, str):
        return cell.strip().lower() in BLANKS
    return cell is None or (isinstance(cell, float) and cell != cell)


def rows_of(mask: NDArray[np.bool_]) -> list[int]:
    return np.flatnonzero(mask).tolist()


def count_lines(data: bytes) -> int:
    """Several times as quick as `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


def plain(cell: object) -> str:
    """A cell as short, printable text. What a list or an object holds is not ours to show."""
    if type(cell) is str:
        cell = cell.strip(" ")
        if len(cell) <= _SHOWN_CHARACTERS and cell.isprintable():
            return cell
    if isinstance(cell, Mapping):
        return "{…}"
    if isinstance(cell, list | tuple):
        return "[…]"
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, int) and abs(cell) >= 10**_SHOWN_CHARACTERS:
        return "…"
    text = str(cell)
    if len(text) > _SHOWN_CHARACTERS:
        text = text[:_SHOWN_CHARACTERS] + "…"
    return escaped(text)


def escaped(text: str) -> str:
    """With every character that cannot be seen spelt out."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def listing(names: Iterable[str], most: int = 20) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(map(shown, distinct[:most])) + ", …" * (len(distinct) > most)


def shown(cell: object) -> str:
    """A cell as a message quotes it."""
    return f'"{plain(cell)}"' if isinstance(cell, str) else plain(cell)
