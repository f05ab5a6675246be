"""A msgspec struct made to measure for the paths that are wanted."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import msgspec

from cfstream.events.fields import read_as
from cfstream.stream.decoding.paths import Path, dig
from cfstream.stream.decoding.table import Cells

_NUMBER_FIELDS = frozenset(read_as("number", "chance"))
# Like Any, but whole numbers come as floats, which keeps a scorecard on the quick path.
_ANY_NUMBER: Any = float | str | bool | list | dict | None


class RowStruct:
    """A struct with a field for the first step of each path, and a struct within for the rest."""

    def __init__(
        self, ends: Sequence[tuple[Path, str]], ignored: Sequence[str] = (), closed: bool = False
    ) -> None:
        self._inner: dict[str, RowStruct] = {}
        types: dict[str, Any] = {}
        for step in sorted({path[0] for path, _ in ends}):
            below = [(path[1:], key) for path, key in ends if path[0] == step]
            if all(rest and is_plain_key(rest[0]) and not rest[0].isdigit() for rest, _ in below):
                self._inner[step] = RowStruct(below)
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
            cells = _gatherer(self._attribute[step])(rows)
        except AttributeError:
            cells = [getattr(row, self._attribute[step], None) for row in rows]
        if step in self._inner:
            return self._inner[step].column(cells, rest)
        return [dig(cell, rest) for cell in cells] if rest else cells


@cache
def _gatherer(attribute: str) -> Callable[[list[Any]], Cells]:
    """Twice as quick as `attrgetter`. The name is one of ours, f0, f1 and so on, never input."""
    gather: Callable[[list[Any]], Cells] = eval(f"lambda rows: [row.{attribute} for row in rows]")
    return gather


def is_plain_key(key: str) -> bool:
    """msgspec cannot name a field with a quote, a backslash or a control character."""
    return bool(key) and not re.search(r'["\\\x00-\x1f]', key)
