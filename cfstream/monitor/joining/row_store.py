"""Rows kept in as few bytes as their values allow, and given back whole, bit for bit."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from cfstream.arrays import Digests, Ints
from cfstream.monitor.joining.row_columns import AnyRows, RowColumns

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

    def write(self, places: Ints | slice, values: NDArray[Any], capacity: int) -> None:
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

    def digests_at(self, places: Ints) -> Digests:
        # Every fourth word is a digest, and `take` is far quicker on an array without gaps.
        return self.head.view(np.uint64).take(4 * places)

    def read(self, places: Ints) -> NDArray[np.void]:
        rows = np.zeros(len(places), self.layout)
        _head_of(rows)[:] = self.head.view(_OPAQUE_HEAD).take(places)
        rows["flags"] = self.flags.take(places)
        answers = self._answers.take(places)
        for name in _ANSWERS:
            rows[name] = _answer(answers, name)
        for name, column in self._columns.items():
            column.read(places, rows[name])
        return rows

    def columns(self, places: Ints) -> RowColumns:
        head = cache(lambda: self.head.view(_OPAQUE_HEAD).take(places).view(_HEAD))
        answers = self._answers.take(places)

        def fetch(name: str) -> NDArray[Any]:
            if name in _ANSWERS:
                return _answer(answers, name)
            if name not in self._columns:
                return self.flags.take(places) if name == "flags" else head()[name].copy()
            found = np.zeros(len(places), self.layout[name])
            self._columns[name].read(places, found)
            return found

        return RowColumns(self.layout, len(places), fetch)

    def write(self, places: Ints, rows: AnyRows) -> None:
        assert rows.dtype == self.layout
        where = _as_slice(places)
        if isinstance(rows, RowColumns):
            for name in _HEAD.names or ():
                self.head[name][where] = rows[name]
        else:
            self.head.view(_OPAQUE_HEAD)[where] = _head_of(rows)
        self._write_narrow(where, rows, self._columns)

    def write_labels(self, places: Ints, rows: RowColumns, further: Iterable[str]) -> None:
        """Only the flags, the answers, `label_time` and those further fields that rows have."""
        self.head.view(np.float64)[4 * places + 3] = rows["label_time"]
        self._write_narrow(places, rows, self._columns.keys() & further)

    def _write_narrow(self, where: Ints | slice, rows: AnyRows, names: Iterable[str]) -> None:
        self.flags[where] = rows["flags"]
        explored, accepted, label = (rows[name].view(np.uint8) & 3 for name in _ANSWERS)
        self._answers[where] = explored + accepted * 4 + label * 16
        for name in names:
            self._columns[name].write(where, rows[name], len(self))

    def _arrays(self) -> list[NDArray[Any]]:
        further = (each.kept for each in self._columns.values() if each.kept is not None)
        return [self.head, self.flags, self._answers, *further]


def _answer(answers: NDArray[np.uint8], name: str) -> NDArray[np.int8]:
    return answers.view(np.int8) * np.int8(1 << 6 - 2 * _ANSWERS.index(name)) >> 6


def _as_slice(places: Ints) -> Ints | slice:
    """Distinct places, as a slice if they follow one another, as those of new cases do."""
    is_run = len(places) and places[-1] - places[0] == len(places) - 1
    if is_run and (places[1:] > places[:-1]).all():
        return slice(places[0], places[-1] + 1)
    return places


def _head_of(rows: NDArray[np.void]) -> NDArray[np.void]:
    return rows.view(_with_opaque_head(rows.itemsize))["head"]


@cache
def _with_opaque_head(size: int) -> np.dtype[np.void]:
    return np.dtype({"names": ["head"], "formats": [_OPAQUE_HEAD], "itemsize": size})
