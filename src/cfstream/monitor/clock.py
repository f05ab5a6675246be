"""Event time."""

import math
import time
from collections.abc import Collection

import msgspec
import numpy as np

from cfstream.arrays import Floats

_SKEW = 300.0


def latest_of(times: Floats) -> float:
    """A time further ahead than a fast clock explains is a mistake, and must not move ours."""
    credible = time.time() + _SKEW
    latest = float(np.fmax.reduce(times, initial=-np.inf))
    return latest if latest <= credible else float(times[times <= credible].max(initial=-np.inf))


class Clock(msgspec.Struct):
    """It never passes the present and never goes back. −∞ stands for no time yet."""

    as_of: float = -math.inf
    latest: dict[str, float] = {}

    def observe(self, stream: str, times: Floats) -> None:
        if (latest := latest_of(times)) > self.latest.get(stream, -math.inf):
            self.latest[stream] = latest

    def reading(self, active: Collection[str]) -> float:
        """The time that the slowest active stream has reached, or the latest if none is active."""
        if active:
            return min(self.latest.get(stream, -math.inf) for stream in active)
        return max(self.latest.values(), default=-math.inf)

    def move_to(self, moment: float) -> bool:
        before, self.as_of = self.as_of, max(self.as_of, min(moment, time.time()))
        return self.as_of > before
