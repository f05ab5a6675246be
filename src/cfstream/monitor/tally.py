"""Counts by integer key, kept in order: they add, subtract, merge and serialise."""

import numpy as np

from cfstream.arrays import Bools, Ints

_LEAST_BACKLOG = 1 << 18
# What a waiting array costs beyond its keys, so that a trickle of tiny batches is merged too.
_ARRAY_OVERHEAD = 64


class Tally:
    """Changes wait in a backlog and are merged in bulk, so that each costs one share of a sort."""

    def __init__(self, keys: Ints | None = None, counts: Ints | None = None) -> None:
        self._keys = np.empty(0, np.int64) if keys is None else keys
        self._counts = np.empty(0, np.int64) if counts is None else counts
        self._backlog: dict[int, list[Ints]] = {1: [], -1: []}
        self._waiting = 0

    def add(self, keys: Ints, sign: int = 1) -> None:
        self._backlog[sign].append(keys)
        self._waiting += len(keys) + _ARRAY_OVERHEAD
        if self._waiting > max(_LEAST_BACKLOG, len(self._keys) // 4):
            self._settle()

    def merge(self, other: "Tally", sign: int = 1) -> None:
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

    def _settle(self) -> None:
        if not self._waiting:
            return
        for sign, backlog in self._backlog.items():
            if backlog:
                keys, counts = np.unique(np.concatenate(backlog), return_counts=True)
                self._absorb(keys, sign * counts)
                backlog.clear()
        self._waiting = 0

    def _absorb(self, keys: Ints, counts: Ints) -> None:
        places = np.searchsorted(self._keys, keys)
        known = places < len(self._keys)
        known[known] = self._keys[places[known]] == keys[known]
        # A copy, since readers may still hold the old counts.
        totals = self._counts.copy()
        totals[places[known]] += counts[known]
        if not known.all():
            self._keys = np.insert(self._keys, places[~known], keys[~known])
            totals = np.insert(totals, places[~known], counts[~known])
        if not totals.all():
            self._keys, totals = self._keys[totals != 0], totals[totals != 0]
        self._counts = totals
