"""The fields of an event. Decoders, batches, the journal, rows and the join all go by this table.

A new field needs a line here, an attribute of `Batch`, and a name in `FieldNames`.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Final, Literal

import numpy as np

ABSENT: Final = -1
NO_ID: Final = 0

DATE_FLOOR: Final = 1
DATE_CEILING: Final = 3
"""A time was a bare date, which is its time in days rounded down, or up if east of Greenwich."""


class Kept(Enum):
    """How a case keeps a field."""

    NOT = auto()
    """It has no column of this name."""
    COLUMN = auto()
    """The join has a rule of its own for it."""
    DETAIL = auto()
    """From the earliest decision, or from repeats if that left it out."""
    OPTIONAL = auto()
    """A detail that takes room only in the case tables that ask for it."""
    WITH_LABEL = auto()
    """From the event whose label stands. It takes room as an optional detail does."""


@dataclass(frozen=True, slots=True)
class Field:
    name: str
    absent: Any
    """Its type is the column's."""
    kept: Kept
    read_as: Literal["number", "chance", "flag", "label", "time"] | None = None
    """None if no input has a column of this name."""
    on_request: bool = False
    """Decoders read it only if their attributes hold its `request`."""

    @property
    def request(self) -> str:
        """No field to segment by can have this name."""
        return f"\0{self.name}"


_NO_NUMBER = np.float64(math.nan)

FIELDS: Final = {
    field.name: field
    for field in (
        Field("score", _NO_NUMBER, Kept.COLUMN, "number"),
        Field("label", np.int8(ABSENT), Kept.COLUMN, "label"),
        Field("digest", np.uint64(NO_ID), Kept.COLUMN),
        Field("time", _NO_NUMBER, Kept.COLUMN, "time"),
        Field("dated", np.uint8(0), Kept.NOT),
        Field("explored", np.int8(ABSENT), Kept.COLUMN, "flag"),
        Field("accepted", np.int8(ABSENT), Kept.COLUMN, "flag"),
        Field("eligible", np.True_, Kept.NOT, "flag"),
        Field("propensity", _NO_NUMBER, Kept.DETAIL, "chance"),
        Field("amount", _NO_NUMBER, Kept.OPTIONAL, "number"),
        Field("net_loss", _NO_NUMBER, Kept.WITH_LABEL, "number"),
        Field("challenger", _NO_NUMBER, Kept.OPTIONAL, "number", on_request=True),
    )
}


def read_as(*kinds: str) -> tuple[str, ...]:
    return tuple(name for name, field in FIELDS.items() if field.read_as in kinds)


NUMBERS: Final = read_as("number", "chance")
"""The fields that share a file's decimal mark."""


def kept_as(*ways: Kept) -> tuple[str, ...]:
    return tuple(name for name, field in FIELDS.items() if field.kept in ways)


def segment_fields(attributes: Collection[str]) -> list[str]:
    """Those that are no request for a field of the table."""
    return sorted(set(attributes) - {field.request for field in FIELDS.values()})


def unwanted(attributes: Collection[str]) -> set[str]:
    return {name for name, f in FIELDS.items() if f.on_request and f.request not in attributes}
