"""Which values of `segment_by` are monitored on their own."""

from collections.abc import Iterable

import numpy as np
import xxhash
from numpy.typing import NDArray

from cfstream.arrays import Ints
from cfstream.events.batch import Categories
from cfstream.monitor.setup.settings import LONGEST_NAME
from cfstream.monitor.spec import MonitorSpec

WHOLE = 0
"""The code of no segment."""


def segment_code(name: str) -> int:
    return xxhash.xxh32_intdigest(name.encode(errors="replace")) or 1


class TrackedSegments:
    """The first `max_segments` values: those commonest in the baseline, then by name.

    A value that ranks high enough in the end has done so all along, so these and their counts
    do not depend on the order of events, and those of several workers merge.
    """

    def __init__(self, spec: MonitorSpec, names: Iterable[str] = (), overflowed: bool = False):
        self._spec = spec
        self.names: dict[int, str] = {}
        self.overflowed = overflowed
        self.admit(names)

    @property
    def field(self) -> str:
        return self._spec.settings.segment_by or ""

    def under(self, spec: MonitorSpec) -> "TrackedSegments":
        """Those that follow these when the settings change."""
        if spec.settings.segment_by != self._spec.settings.segment_by:
            return TrackedSegments(spec)
        return TrackedSegments(spec, self.names.values(), self.overflowed)

    def admit(self, names: Iterable[str]) -> bool:
        """Whether a segment lost its place to these."""
        offered = {segment_code(name): name for name in names if len(name) <= LONGEST_NAME}
        before, self.names = self.names, offered | self.names
        if len(self.names) > self._spec.settings.max_segments:
            self.overflowed = True
            ranked = sorted(self.names.items(), key=lambda item: self._rank(item[1]))
            self.names = dict(ranked[: self._spec.settings.max_segments])
        self._sorted_codes = np.array([*sorted(self.names), 1 << 32])
        return not before.keys() <= self.names.keys()

    def codes(self, column: Categories) -> NDArray[np.uint32]:
        """Each event's segment, or WHOLE where its value is absent or not tracked."""
        codes = [segment_code(name) for name in column.names]
        listed = [c * (self.names.get(c) == n) for c, n in zip(codes, column.names, strict=True)]
        return np.array([*listed, WHOLE], np.uint32)[column.codes]

    def has(self, codes: NDArray[np.integer]) -> NDArray[np.bool_]:
        found: NDArray[np.bool_] = (
            self._sorted_codes[self._sorted_codes.searchsorted(codes)] == codes
        )
        return found

    def positions(self, codes: NDArray[np.integer]) -> tuple[Ints, Ints]:
        """Where each code would stand among the tracked, and those, rising, with one to spare."""
        return self._sorted_codes.searchsorted(codes), self._sorted_codes

    def _rank(self, name: str) -> tuple[int, str]:
        return -sum(map(len, self._spec.segment_scores.get(name, ()))), name
