"""Rows kept in as few bytes as their values allow, and given back whole, bit for bit."""

from collections.abc import Mapping
from functools import cache
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from cfstream.arrays import Ints

_HEAD: Final = np.dtype(
    [("digest", "<u8"), ("score", "<f8"), ("time", "<f8"), ("label_time", "<f8")]
)
"""Every layout starts with these, and every case needs them."""
_OPAQUE_HEAD: Final = np.dtype((np.void, _HEAD.itemsize))
_ANSWERS: Final = ("explored", "accepted", "label")
"""Each is −1, 0 or 1, so they share a byte."""
_MOST_VALUES = 256
_STEP = 1 << 16


class _Column:
    """No bytes while every row has the usual value, then one while they have few values."""

    def __init__(self, kind: np.dtype[Any], usual: Any) -> None:
        self._kind, self._bits = kind, np.dtype(f"<u{kind.itemsize}")
        self.usual = np.array([usual], kind).view(self._bits)[0]
        self._values: NDArray[Any] | None = np.array([self.usual])
        """What each code stands for. None once `kept` holds the bits that differ from the usual."""
        self.kept: NDArray[Any] | None = None

    def read(self, places: Ints, out: NDArray[Any]) -> None:
        """`out` is zero."""
        if self.kept is not None:
            found = self.kept.take(places)
            bits = found ^ self.usual if self._values is None else self._values.take(found)
            out[:] = bits.view(self._kind)
        elif self.usual:
            out.view(self._bits)[:] = self.usual

    def write(self, places: Ints, values: NDArray[Any], capacity: int) -> None:
        bits = values.view(self._bits)
        if self.kept is None:
            if not (bits != self.usual).any():
                return
            self.kept = np.zeros(capacity, np.uint8)
            if self._bits.itemsize == 1:
                self._values = None
        codes = self._codes(bits)
        self.kept[places] = bits ^ self.usual if codes is None else codes

    def _codes(self, bits: NDArray[Any]) -> Ints | None:
        while (values := self._values) is not None:
            order = np.argsort(values)
            codes = order.take(values[order].searchsorted(bits), mode="clip")
            new = values.take(codes) != bits
            if not new.any():
                return codes
            self._values = np.concatenate([values, np.unique(bits[new])])
            if len(self._values) > _MOST_VALUES:
                self._spell_out(values ^ self.usual)
        return None

    def _spell_out(self, by_code: NDArray[Any]) -> None:
        assert self.kept is not None
        codes, self.kept, self._values = self.kept, np.empty(len(self.kept), self._bits), None
        for start in range(0, len(codes), _STEP):
            self.kept[start : start + _STEP] = by_code.take(codes[start : start + _STEP])


class RowStore:
    """A row that was never written has the usual values. The arrays grow in place, so no view of
    `head` or `flags` may outlive a `resize`."""

    def __init__(self, layout: np.dtype[np.void], usual: Mapping[str, Any]) -> None:
        """`usual` is zero for the fields that it lacks."""
        self.head = np.zeros(0, _HEAD)
        self.flags = np.zeros(0, np.uint16)
        self._answers = np.zeros(0, np.uint8)
        self._usual = usual
        self._columns: dict[str, _Column] = {}
        self.widen(layout)

    def __len__(self) -> int:
        return len(self.flags)

    @property
    def nbytes(self) -> int:
        return sum(each.nbytes for each in self._arrays())

    def widen(self, layout: np.dtype[np.void]) -> None:
        self.layout = layout
        for name in layout.names or ():
            if name not in (*(_HEAD.names or ()), *_ANSWERS, "flags", "padding", *self._columns):
                self._columns[name] = _Column(layout[name], self._usual.get(name, 0))

    def resize(self, capacity: int) -> None:
        for each in self._arrays():
            each.resize(capacity, refcheck=False)

    def clear(self, stretch: slice) -> None:
        for each in self._arrays():
            each[stretch].view(np.uint8)[:] = 0

    def read(self, places: Ints) -> NDArray[np.void]:
        rows = np.zeros(len(places), self.layout)
        _head_of(rows)[:] = self.head.view(_OPAQUE_HEAD).take(places)
        rows["flags"] = self.flags.take(places)
        answers = self._answers.take(places).view(np.int8)
        for at, name in enumerate(_ANSWERS):
            rows[name] = answers * np.int8(1 << 6 - 2 * at) >> 6
        for name, column in self._columns.items():
            column.read(places, rows[name])
        return rows

    def write(self, places: Ints, rows: NDArray[np.void]) -> None:
        assert rows.dtype == self.layout
        self.head.view(_OPAQUE_HEAD)[places] = _head_of(rows)
        self.flags[places] = rows["flags"]
        explored, accepted, label = (rows[name].view(np.uint8) & 3 for name in _ANSWERS)
        self._answers[places] = explored + accepted * 4 + label * 16
        for name, column in self._columns.items():
            column.write(places, rows[name], len(self))

    def _arrays(self) -> list[NDArray[Any]]:
        further = (each.kept for each in self._columns.values() if each.kept is not None)
        return [self.head, self.flags, self._answers, *further]


def _head_of(rows: NDArray[np.void]) -> NDArray[np.void]:
    return rows.view(_with_opaque_head(rows.itemsize))["head"]


@cache
def _with_opaque_head(size: int) -> np.dtype[np.void]:
    return np.dtype({"names": ["head"], "formats": [_OPAQUE_HEAD], "itemsize": size})
