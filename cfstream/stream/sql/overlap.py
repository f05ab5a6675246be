"""Which rows of a growing table have been counted.

A row can commit after one with a higher value. So each pass starts at a floor below the highest
value, and knows the rows from there on by their digests.
"""

import base64
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import date, datetime
from decimal import Decimal
from itertools import pairwise
from typing import Any, Final

import numpy as np

from cfstream.errors import CfstreamError
from cfstream.stream.source import Position

MOST_TIES: Final = 1_000_000
_KINDS: Final[dict[str, Callable[[str], Any]]] = {
    "int": int,
    "float": float,
    "Decimal": Decimal,
    "str": str,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
}


class Overlap:
    def __init__(self, seconds: float, most_rows: int, saved: Position) -> None:
        self._seconds, self._most_rows = seconds, most_rows
        self.floor = _value(saved.get("floor", ""))
        """Rows below it are not looked at again. None at first."""
        self.taken = int(saved.get("taken", 0))
        self.below = int(saved.get("below", 0))
        """At least as many as the counted rows that are below the floor."""
        self._next_floor = _value(saved.get("next_floor", ""))
        self._seen_at = int(saved.get("seen_at", 0))
        """By then the next floor had been given out, and so had every lower value."""
        digests = np.frombuffer(base64.b64decode(str(saved.get("rows", ""))), "<u8")
        self._expected: Counter[int] = Counter(digests.tolist())
        """Counted rows that this pass has not met. Rows may be alike, so each has a number."""
        self._values: list[Any] = []
        self._digests: list[int] = []
        self._began = 0.0

    def position(self) -> dict[str, int | str]:
        digests = np.array([*self._digests, *self._expected.elements()], "<u8")
        return {
            "floor": _text(self.floor),
            "next_floor": _text(self._next_floor),
            "seen_at": self._seen_at,
            "taken": self.taken,
            "below": self.below,
            "rows": base64.b64encode(digests.tobytes()).decode(),
        }

    def begin(self, now: float) -> None:
        """Before each pass, also after one that broke off."""
        self._expected = +self._expected
        self._expected.update(self._digests)
        self._values, self._digests, self._began = [], [], now

    def new_among(self, values: Sequence[Any], digests: Sequence[int]) -> list[int]:
        """Of the pass's next rows, those that have not been counted. They count from here on."""
        _require_order([*self._values[-1:], *values])
        new, expected = [], self._expected
        for row, digest in enumerate(digests):
            if expected.get(digest):
                expected[digest] -= 1
            else:
                new.append(row)
        self.taken += len(new)
        self._values += values
        self._digests += digests
        if len(self._values) > self._most_rows:
            self._raise_floor(self._values[-self._most_rows])
        if len(self._values) > self._most_rows + MOST_TIES:
            raise CfstreamError(
                f"over {MOST_TIES:,} rows share one value of the rising column; choose a finer one"
            )
        return new

    def end(self, now: float) -> bool:
        """After a whole pass. True if the position has changed."""
        if self._next_floor is None:
            if not self._values or self._values[-1] == self.floor:
                return False
            self._next_floor, self._seen_at = self._values[-1], int(now) + 1
            return True
        if self._began < self._seen_at + self._seconds:
            return False
        self._raise_floor(self._next_floor)
        # What a whole pass did not meet has been changed or deleted.
        self.below += self._expected.total()
        self._expected.clear()
        self._next_floor = None
        self.end(now)
        return True

    def _raise_floor(self, value: Any) -> None:
        if self.floor is None or value > self.floor:
            passed = bisect_left(self._values, value)
            del self._values[:passed], self._digests[:passed]
            self.floor, self.below = value, self.below + passed


def _require_order(values: Sequence[Any]) -> None:
    try:
        kinds = {kind.__name__ for kind in set(map(type, values))}
        if kinds <= _KINDS.keys() and all(a <= b for a, b in pairwise(values)):
            return
    except (TypeError, ArithmeticError):
        pass
    raise CfstreamError("the rising column must hold only numbers or only times")


def _text(value: Any) -> str:
    return "" if value is None else f"{type(value).__name__} {value}"


def _value(text: int | str) -> Any:
    kind, _, value = str(text).partition(" ")
    return _KINDS[kind](value) if kind else None
