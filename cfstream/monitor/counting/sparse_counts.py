"""Counts by integer key, kept in order: they add, subtract, merge and serialise."""

import msgspec
import numpy as np

from cfstream.arrays import Bools, Ints

_LEAST_BACKLOG = 1 << 18
# What a waiting array costs beyond its keys, so that a trickle of tiny batches is merged too.
_ARRAY_OVERHEAD = 64


class SparseCounts:
    """Changes wait in a backlog and are merged in bulk, so that each costs one share of a sort."""

    def __init__(
        self, keys: Ints | None = None, counts: Ints | None = None, *, backlog: int = _LEAST_BACKLOG
    ) -> None:
        self._keys = np.empty(0, np.int64) if keys is None else keys
        self._counts = np.empty(0, np.int64) if counts is None else counts
        self._backlog: dict[int, list[Ints]] = {1: [], -1: []}
        self._sums: list[tuple[Ints, Ints]] = []
        self._waiting, self._least_backlog = 0, backlog

    def add(self, keys: Ints, sign: int = 1) -> None:
        self._backlog[sign].append(keys)
        self._wait(len(keys))

    def add_sums(self, keys: Ints, amounts: Ints) -> None:
        """Keys may repeat, and come in any order."""
        if len(keys):
            self._sums.append((keys, amounts))
            self._wait(len(keys))

    def merge(self, other: "SparseCounts", sign: int = 1) -> None:
        keys, counts = other.items()
        self._absorb(keys, sign * counts)

    def items(self, start: int = 0, stop: int = np.iinfo(np.int64).max) -> tuple[Ints, Ints]:
        """The keys in [start, stop) whose count is not zero, rising, and their counts."""
        self._settle()
        first, last = np.searchsorted(self._keys, (start, stop))
        return self._keys[first:last], self._counts[first:last]

    def keep(self, kept: Bools) -> None:
        """Drop keys by a mask over all the items."""
        self._settle()
        self._keys, self._counts = self._keys[kept], self._counts[kept]

    def _wait(self, keys: int) -> None:
        self._waiting += keys + _ARRAY_OVERHEAD
        if self._waiting > max(self._least_backlog, len(self._keys)):
            self._settle()

    def _settle(self) -> None:
        if not self._waiting:
            return
        for sign, backlog in self._backlog.items():
            if backlog:
                keys, counts = _tallied(backlog)
                self._absorb(keys, sign * counts)
                backlog.clear()
        if self._sums:
            self._absorb(*_summed(self._sums))
            self._sums.clear()
        self._waiting = 0

    def _absorb(self, keys: Ints, counts: Ints) -> None:
        if not len(self._keys):
            self._keys, totals = keys, counts
        else:
            places = np.searchsorted(self._keys, keys)
            is_new = self._keys.take(places, mode="clip") != keys
            known, new = np.flatnonzero(~is_new), np.flatnonzero(is_new)
            # A copy, since readers may still hold the old counts.
            totals = self._counts.copy()
            totals[places.take(known)] += counts.take(known)
            if len(new):
                places = places.take(new) + np.arange(len(new))
                is_old = np.ones(len(totals) + len(new), np.bool_)
                is_old[places] = False
                old = np.flatnonzero(is_old)
                self._keys = _woven(self._keys, old, keys.take(new), places)
                totals = _woven(totals, old, counts.take(new), places)
        if not totals.all():
            self._keys, totals = self._keys.compress(totals != 0), totals.compress(totals != 0)
        self._counts = totals


def _woven(first: Ints, first_places: Ints, second: Ints, second_places: Ints) -> Ints:
    both = np.empty(len(first) + len(second), np.int64)
    both[first_places], both[second_places] = first, second
    return both


def _summed(parts: list[tuple[Ints, Ints]]) -> tuple[Ints, Ints]:
    keys, amounts = map(np.concatenate, zip(*parts, strict=True))
    # They mostly come as sorted runs, which a stable sort merges quickly.
    order = np.argsort(keys, kind="stable")
    keys = keys.take(order)
    ends = _run_ends(keys)
    # A running sum may wrap around, but its steps are right all the same.
    return keys.take(ends), _steps(amounts.take(order).cumsum().take(ends))


def _tallied(parts: list[Ints]) -> tuple[Ints, Ints]:
    keys = np.concatenate(parts)
    if keys.max(initial=0) <= np.iinfo(np.int32).max:  # They sort in half the time.
        keys = keys.astype(np.int32)
    keys.sort()
    ends = _run_ends(keys)
    return keys.take(ends).astype(np.int64, copy=False), _steps(ends + 1)


def _run_ends(keys: Ints) -> Ints:
    is_last = np.ones(len(keys), np.bool_)
    np.not_equal(keys[:-1], keys[1:], out=is_last[:-1])
    return np.flatnonzero(is_last)


def _steps(running: Ints) -> Ints:
    steps = running.copy()
    steps[1:] -= running[:-1]
    return steps


class SavedSparseCounts(msgspec.Struct, array_like=True):
    """Little-endian 64-bit keys, rising, and the count of each."""

    keys: bytes
    counts: bytes

    @classmethod
    def of(cls, keys: Ints, counts: Ints) -> "SavedSparseCounts":
        return cls(keys.astype("<i8").tobytes(), counts.astype("<i8").tobytes())

    @classmethod
    def of_table(cls, table: Ints) -> "SavedSparseCounts":
        keys = np.flatnonzero(table)
        return cls.of(keys, table.reshape(-1)[keys])

    def tally(self) -> SparseCounts:
        return SparseCounts(np.frombuffer(self.keys, "<i8"), np.frombuffer(self.counts, "<i8"))

    def table(self, rows: int, columns: int) -> Ints:
        table, (keys, counts) = np.zeros(rows * columns, np.int64), self.tally().items()
        table[keys] = counts
        return table.reshape(rows, columns)
