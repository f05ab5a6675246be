"""How old a case was when it went bad. The ages and their slots are part of the state's format."""

from typing import Final

import numpy as np

from cfstream.arrays import Floats, Ints
from cfstream.monitor.joining.conflicts import first_reported_bad, minutes
from cfstream.monitor.joining.row_columns import RowColumns

AGES: Final = np.array(
    [
        *(1, 2, 3, 5, 7, 14, 21, 30, 45),
        *range(60, 331, 30),
        *(365, 455, 545, 640, 730, 912),
        *(1095, 1460, 1825, 2555, 3650),
    ]
)
"""In days. Slot s holds the ages over entry s − 2, up to entry s − 1."""
NO_AGE: Final = 0
"""The slot of a case that is not bad, or whose label has no time of its own."""

_DAY_MINUTES = 24 * 60


def days_of(times: Floats) -> Ints:
    """In UTC, and counted so that none is negative."""
    return minutes(np.floor(times / 60) * 60) // _DAY_MINUTES


def age_slots(rows: RowColumns, bad: int) -> Ints:
    slots, at = np.zeros(len(rows), np.int64), np.flatnonzero(rows["label"] == bad)
    if len(at):
        reported = first_reported_bad(rows, bad, at)
        age = reported - minutes(rows["time"][at])
        # An outcome with a bare date can precede its decision by a day, and no more.
        credible = (reported > 0) & (age > -_DAY_MINUTES)
        slots[at] = (np.searchsorted(AGES * _DAY_MINUTES, age) + 1) * credible
    return slots
