"""Coarse counts in blocks of time, so that a late change shows after a long past."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from cfstream.arrays import Floats, Ints
from cfstream.monitor.joining.case_kinds import KIND_BITS, Kinds, Region

MOST_BLOCKS = 256
MOST_LEVELS = 64
SCORE_BINS = 16
COLUMNS = len(Region) << KIND_BITS

_RUN_BITS = 7
_BEFORE_ALL_TIME = -(1 << 60)


class TimeBlocks:
    """One policy period. A block is an aligned span of 2^level ticks that holds a case.

    A tick is a millisecond or, for cases without a time, a run of 128 arrivals. The level rises
    until there are few enough blocks, so they depend on the set of ticks alone.
    """

    def __init__(self) -> None:
        self.level = 0
        self.blocks = np.empty(0, np.int64)
        self.scores = np.zeros((0, SCORE_BINS), np.int64)
        self.kinds = np.zeros((0, COLUMNS), np.int64)
        """By region, then kind."""

    def add(self, ticks: Ints, bins: NDArray[np.uint8], columns: Ints, sign: int) -> None:
        rows = self._rows(ticks)
        np.add.at(self.scores.reshape(-1), rows * SCORE_BINS + bins, sign)
        np.add.at(self.kinds.reshape(-1), rows * COLUMNS + columns, sign)

    def move(self, ticks: Ints, before: Ints, after: Ints) -> None:
        """Counted cases change their columns."""
        firsts = self._rows(ticks) * COLUMNS
        np.add.at(self.kinds.reshape(-1), firsts + before, -1)
        np.add.at(self.kinds.reshape(-1), firsts + after, 1)

    def first(self, count: int) -> "TimeBlocks":
        """Its earliest blocks, to read only."""
        part = TimeBlocks()
        part.level, part.blocks = self.level, self.blocks[:count]
        part.scores, part.kinds = self.scores[:count], self.kinds[:count]
        return part

    def span(self, index: int) -> tuple[float, float] | None:
        """A block's start and end in seconds, unless its cases have no time."""
        start = int(self.blocks[index]) << self.level
        if start < _BEFORE_ALL_TIME // 2:
            return None
        return start / 1000, (start + (1 << self.level)) / 1000

    def groups(self, by_block: Ints) -> Floats:
        """Sums over the blocks of this level and of each higher one. The last is the sum of all."""
        return np.concatenate(list(self._levels(by_block)), dtype=np.float64)

    def _levels(self, counts: Ints) -> Iterator[Ints]:
        blocks = self.blocks - (_BEFORE_ALL_TIME >> self.level)
        yield counts
        while len(blocks) > 1:
            blocks, starts = np.unique(blocks >> 1, return_index=True)
            if len(blocks) < len(counts):
                yield (counts := np.add.reduceat(counts, starts))

    def _rows(self, ticks: Ints) -> Ints:
        """Each tick's block, which is made if need be."""
        level, spans = self.level, ticks >> self.level
        least, most = int(spans.min()), int(spans.max())
        if most - least < len(spans):  # Few spans, as is usual, so each is looked up once.
            spans -= least
            listed = np.arange(least, most + 1)
            self._make_room(listed[np.bincount(spans) > 0])
        else:
            listed, spans = np.unique(spans, return_inverse=True)
            self._make_room(listed)
        return np.searchsorted(self.blocks, listed >> (self.level - level)).take(spans)

    def _make_room(self, wanted: Ints) -> None:
        blocks = np.unique(np.concatenate([self.blocks, wanted]), return_counts=True)[0]
        if len(blocks) == len(self.blocks):
            return
        rise = 0
        while len(blocks) > MOST_BLOCKS:
            blocks, rise = blocks >> 1, rise + 1
            blocks = blocks[np.diff(blocks, prepend=blocks[0] - 1) != 0]
        rows, starts = np.unique(np.searchsorted(blocks, self.blocks >> rise), return_index=True)

        def moved(counts: Ints) -> Ints:
            grown = np.zeros((len(blocks), counts.shape[1]), np.int64)
            grown[rows] = np.add.reduceat(counts, starts) if rise and len(rows) else counts
            return grown

        self.scores, self.kinds = moved(self.scores), moved(self.kinds)
        self.blocks, self.level = blocks, self.level + rise


def runs(first: int, count: int) -> Ints:
    """For cases without a time, which keep theirs so that a late label finds the same block."""
    return np.arange(first, first + count) >> _RUN_BITS


def ticks(times: Floats, runs: NDArray[np.uint32]) -> Ints:
    untimed = np.isnan(times)
    if not untimed.any():
        return (times * 1000).astype(np.int64)
    by_order = runs.astype(np.int64) + _BEFORE_ALL_TIME
    if untimed.all():
        return by_order
    return np.where(untimed, by_order, (np.where(untimed, 0, times) * 1000).astype(np.int64))


def columns(regions: NDArray[np.int8], kinds: Kinds) -> Ints:
    return regions.astype(np.int64) << KIND_BITS | kinds
