"""Event time."""

import math
import time
from collections.abc import Collection, Iterable
from itertools import chain
from typing import Final, TypeAlias

import msgspec
import numpy as np

from cfstream.arrays import Digests, Floats
from cfstream.events.fields import NO_ID

LEAP: Final = 7 * 86_400.0
"""A step of the clock that a few events cannot bring about by themselves."""

_SKEW = 300.0
_MOST_STRAYS = 4
_CROWD = 20
"""How many events must lie close together before one that is far ahead of them counts as stray."""
_KEPT = _MOST_STRAYS + _CROWD

_Stamp: TypeAlias = tuple[float, int]
"""An event's time and the digest of its id."""


def credible_until() -> float:
    return time.time() + _SKEW


def latest_of(times: Floats) -> float:
    """A time further ahead than a fast clock explains is a mistake, and must not move ours."""
    credible = credible_until()
    latest = float(np.fmax.reduce(times, initial=-np.inf))
    return latest if latest <= credible else float(times[times <= credible].max(initial=-np.inf))


class Clock(msgspec.Struct):
    """It never passes the present and never goes back. −∞ stands for no time yet."""

    as_of: float = -math.inf
    latest: dict[str, float] = {}
    newest: dict[str, list[_Stamp]] = {}
    """Each stream's latest events, the latest first, in whatever order they came."""

    def observe(self, stream: str, times: Floats, digests: Digests) -> None:
        if (latest := latest_of(times)) > self.latest.get(stream, -math.inf):
            self.latest[stream] = latest
        kept = self.newest.get(stream, [])
        if latest > (kept[-1][0] if len(kept) == _KEPT else -math.inf):
            self.newest[stream] = _newest(chain(kept, _newest_of(times, digests)))

    def reading(self, active: Collection[str], leap: float = LEAP) -> float:
        """The time that the slowest active stream has reached, or the latest if none is active."""

        def reached(stream: str) -> float:
            limit = _before_strays(self.newest.get(stream, []), leap)
            return min(self.latest.get(stream, -math.inf), limit)

        if active:
            moment = min(map(reached, active))
        else:
            moment = max(self.latest.values(), default=-math.inf)
        return min(moment, _before_strays(_newest(chain(*self.newest.values())), leap))

    def move_to(self, moment: float) -> bool:
        before, self.as_of = self.as_of, max(self.as_of, min(moment, time.time()))
        return self.as_of > before


def _newest(stamps: Iterable[_Stamp]) -> list[_Stamp]:
    """An event that is sent again does not vouch for itself."""
    kept: list[_Stamp] = []
    for stamp in sorted(stamps, reverse=True):
        if stamp[1] == NO_ID or not kept or stamp != kept[-1]:
            kept.append(stamp)
            if len(kept) == _KEPT:
                break
    return kept


def _newest_of(times: Floats, digests: Digests) -> list[_Stamp]:
    at = np.flatnonzero(times <= credible_until())
    count = 2 * _KEPT
    while True:
        top = at if count >= len(at) else at[np.argpartition(times[at], -count)[-count:]]
        stamps = _newest(zip(times[top].tolist(), digests[top].tolist(), strict=True))
        if len(stamps) == _KEPT or count >= len(at):
            return stamps
        count *= 8


def _before_strays(newest: list[_Stamp], leap: float) -> float:
    """Where the crowd ends, if a few events lie further ahead than a leap and than it is long."""
    for strays in range(min(_MOST_STRAYS, len(newest) - _CROWD), 0, -1):
        end, start = newest[strays][0], newest[strays + _CROWD - 1][0]
        if newest[strays - 1][0] - end > max(leap, end - start):
            return end
    return math.inf
