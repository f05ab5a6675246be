"""Coarse counts in consecutive blocks of cases, so that a late change shows after a long past."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from cfstream.arrays import Floats, Ints
from cfstream.monitor.clock import latest_of
from cfstream.monitor.routing import KIND_BITS, Kinds, Region

FIRST_BLOCK_SIZE = 1024
MOST_BLOCKS = 256
MOST_LEVELS = 32
SCORE_BINS = 16
COLUMNS = len(Region) << KIND_BITS


class Trail:
    """One policy period, cut by time or, for cases without one, by order of arrival.

    When there are too many blocks, neighbours merge and `level` rises. A case keeps its block's
    number at level 0, so that a label that comes months later finds the same block.
    """

    def __init__(self) -> None:
        self.level = 0
        self.filled = 0
        """Cases that have arrived since the newest block began."""
        self.latest = -math.inf
        """The greatest credible time so far. A new block starts after it."""
        self.boundaries: list[float] = []
        """Each block but the first holds the times after its boundary."""
        self.scores = np.zeros((MOST_BLOCKS, SCORE_BINS), np.int64)
        self.kinds = np.zeros((MOST_BLOCKS, COLUMNS), np.int64)
        """By region, then kind."""

    def assign(self, times: Floats) -> Ints:
        """The blocks of new cases."""
        blocks = np.empty(len(times), np.int64)
        done = 0
        while done < len(times):
            room = (FIRST_BLOCK_SIZE << self.level) - self.filled
            if room <= 0:
                room = self._begin_block(times[done])
            part = slice(done, done + room)
            in_order = not self.boundaries or not (times[part] <= self.boundaries[-1]).any()
            index = (
                len(self.boundaries) if in_order else np.searchsorted(self.boundaries, times[part])
            )
            blocks[part] = index << self.level
            self.latest = max(self.latest, latest_of(times[part]))
            self.filled += len(blocks[part])
            done += room
        return blocks

    def add(self, blocks: Ints, bins: NDArray[np.uint8], columns: Ints, sign: int) -> None:
        rows = blocks >> self.level
        np.add.at(self.scores.reshape(-1), rows * SCORE_BINS + bins, sign)
        np.add.at(self.kinds.reshape(-1), rows * COLUMNS + columns, sign)

    def groups(self, by_block: Floats) -> Floats:
        """Sums over every aligned run of 1, 2, 4, … blocks. The last row is the sum of all."""
        return np.concatenate(list(_levels(by_block[: len(self.boundaries) + 1])))

    def _begin_block(self, time: float) -> int:
        """Begin one unless time has stood still. Returns how many cases to place before asking."""
        previous = self.boundaries[-1] if self.boundaries else -math.inf
        if math.isnan(time) or self.latest > previous:
            self.boundaries.append(self.latest)
            self.filled = 0
            if len(self.boundaries) == MOST_BLOCKS:
                self._merge_neighbours()
        return FIRST_BLOCK_SIZE << self.level

    def _merge_neighbours(self) -> None:
        self.level += 1
        self.boundaries = self.boundaries[1::2]
        for counts in (self.scores, self.kinds):
            counts[: MOST_BLOCKS // 2] = counts[0::2] + counts[1::2]
            counts[MOST_BLOCKS // 2 :] = 0


def columns(regions: NDArray[np.int8], kinds: Kinds) -> Ints:
    return regions.astype(np.int64) << KIND_BITS | kinds


def _levels(counts: Floats) -> Iterator[Floats]:
    yield counts
    while len(counts) > 1:
        counts = np.add.reduceat(counts, np.arange(0, len(counts), 2))
        yield counts
