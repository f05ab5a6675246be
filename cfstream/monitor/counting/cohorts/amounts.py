"""Amounts as whole numbers: each is the start of a range, and an excess over that."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from typing import Final

import numpy as np

from cfstream.arrays import Bools, Floats, Ints
from cfstream.monitor.counting.cohorts import tables

GREATEST_AMOUNT: Final = 4e12
"""Its millionths fit in 62 bits."""
_HALVED = 64
"""A range below this is a doubling, by its number of bits. Then come their halves, in pairs."""
RANGES: Final = np.arange(3 * _HALVED)


@dataclass(frozen=True, slots=True)
class Amounts:
    usable: Bools
    unusable: Bools
    """Negative or too large. A missing one is neither."""
    ranges: Ints
    sums: dict[str, Ints]

    @classmethod
    def of(cls, amounts: Floats, light: Ints | None, *, halved: bool) -> "Amounts":
        (usable, units), is_given = _millionths(amounts), ~np.isnan(amounts)
        ranges = np.frexp(units)[1].astype(np.int64)
        ranges -= units < (1 << ranges) >> 1
        if halved:
            ranges = _HALVED + 2 * ranges + (units >> np.maximum(ranges - 2, 0) == 3)
        start, width = limits_of(ranges)
        excess = units - start
        sums = dict(zip(tables.EXCESS, halves(excess), strict=True))
        if light is not None:
            sums[tables.LIGHT_EXCESS] = np.rint(light * (excess / width)).astype(np.int64)
        return cls(usable, is_given & ~usable, ranges, sums)


def limits_of(ranges: Ints) -> tuple[Ints, Ints]:
    """The start and the width of each, in millionths."""
    starts, widths = _limits()
    return starts.take(ranges), widths.take(ranges)


def doublings_of(ranges: Ints) -> Ints:
    return np.where(ranges < _HALVED, ranges, (ranges - _HALVED) // 2)


def greatest_ratios(ranges: Ints) -> Floats:
    """Of the end to the start. A range of one millionth is left aside, since it has no excess."""
    return np.where(ranges < _HALVED, 2.0, 1.5)


@cache
def _limits() -> tuple[Ints, Ints]:
    starts = np.r_[0, 1 << np.arange(_HALVED - 1)][doublings_of(RANGES)]
    widths = np.maximum(starts >> (RANGES >= _HALVED), 1)
    return starts + widths * (RANGES >= _HALVED) * (RANGES % 2), widths


class LossCell(IntEnum):
    """What stands in the cell's place in the tables of losses."""

    WITHOUT_AMOUNT = 0
    WITH_AMOUNT = 1
    UNUSABLE = 2


def losses_of(losses: Floats, amounts: Floats) -> tuple[Ints, dict[str, Ints]]:
    """Each case's LossCell, and its sums."""
    (usable, lost), (has_amount, lent) = _millionths(losses), _millionths(amounts)
    sums = zip((*tables.LOST, *tables.LENT), (*halves(lost), *halves(lent * usable)), strict=True)
    return np.where(usable, has_amount, LossCell.UNUSABLE).astype(np.int64), dict(sums)


def _millionths(amounts: Floats) -> tuple[Bools, Ints]:
    """Which are usable, and their millionths or else 0."""
    usable = (amounts >= 0) & (amounts <= GREATEST_AMOUNT)
    amounts = np.where(usable, amounts, 0)
    # The whole part apart, so that a large amount keeps its cents.
    whole = np.floor(amounts)
    units = whole.astype(np.int64) * tables.MILLIONTHS
    units += np.rint((amounts - whole) * tables.MILLIONTHS).astype(np.int64)
    return usable, units


def halves(values: Ints) -> tuple[Ints, Ints]:
    """The low and the high bits, whose sums are safe from overflow."""
    return values & ((1 << tables.LOW_BITS) - 1), values >> tables.LOW_BITS
