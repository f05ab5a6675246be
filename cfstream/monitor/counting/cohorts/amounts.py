"""Amounts as whole numbers: each is the start of a doubling, and an excess over that."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Final

import numpy as np

from cfstream.arrays import Bools, Floats, Ints
from cfstream.monitor.counting.cohorts import tables

GREATEST_AMOUNT: Final = 4e12
"""Its millionths fit in 62 bits."""


@dataclass(frozen=True, slots=True)
class Amounts:
    usable: Bools
    unusable: Bools
    """Negative or too large. A missing one is neither."""
    doubling: Ints
    """Its millionths' number of bits."""
    sums: dict[str, Ints]

    @classmethod
    def of(cls, amounts: Floats, light: Ints | None) -> "Amounts":
        (usable, units), is_given = _millionths(amounts), ~np.isnan(amounts)
        doubling = np.frexp(units)[1].astype(np.int64)
        doubling -= units < (1 << doubling) >> 1
        start = (1 << doubling) >> 1
        sums = dict(zip(tables.EXCESS, halves(units - start), strict=True))
        if light is not None:
            sums[tables.LIGHT_EXCESS] = np.rint(
                light * ((units - start) / np.maximum(start, 1))
            ).astype(np.int64)
        return cls(usable, is_given & ~usable, doubling, sums)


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
