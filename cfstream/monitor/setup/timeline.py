"""Which policy was in force when."""

import math
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from cfstream.arrays import Floats, Ints
from cfstream.monitor.setup.oriented_policy import OrientedPolicy
from cfstream.monitor.setup.settings import DatedPolicy


class Timeline:
    """Policy periods are numbered in order. From its start on, each replaces all before it."""

    def __init__(self, periods: Sequence[DatedPolicy]) -> None:
        self.periods = tuple(periods)
        self.rules = tuple(OrientedPolicy.of(period.policy) for period in periods)
        self._starts = np.minimum.accumulate([period.start for period in periods][::-1])[::-1]

    def periods_at(self, times: Floats) -> Ints:
        """A case without a time falls in the newest period."""
        return np.searchsorted(self._starts, times, "right") - 1

    def period_at(self, time: float) -> int:
        return int(np.searchsorted(self._starts, time, "right")) - 1

    def since(self, time: float) -> "Timeline":
        """Without the periods that had ended by then."""
        first, *later = self.periods[self.period_at(time) :]
        return Timeline([first._replace(start=-math.inf), *later])

    def then(self, later: "Timeline", start: float) -> "Timeline":
        """With the periods of another after these, the first of them from `start` on."""
        first, *others = later.periods
        first = first._replace(start=start if self.periods else -math.inf)
        return Timeline([*self.periods, first, *others])


def first_difference(old: Sequence[DatedPolicy], new: Sequence[DatedPolicy]) -> float:
    """The time from which two timelines disagree, or +∞."""
    for pair in zip_longest(old, new):
        if pair[0] != pair[1]:
            return float(min(period.start for period in pair if period is not None))
    return math.inf
