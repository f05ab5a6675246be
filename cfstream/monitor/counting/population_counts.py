"""A monitor's counts by segment, policy period, time bucket, score cell and kind."""

import math
from collections import Counter, defaultdict
from typing import TypeAlias, TypeVar

import numpy as np

from cfstream.arrays import Ints
from cfstream.monitor.counting.accumulator import Counted
from cfstream.monitor.counting.score_grid import CELL_BITS
from cfstream.monitor.counting.segments import TrackedSegments
from cfstream.monitor.counting.sparse_counts import SavedSparseCounts, SparseCounts
from cfstream.monitor.joining.case_kinds import IMMATURE, KIND_BITS

SavedWindow: TypeAlias = list[tuple[int, int, SavedSparseCounts]]
SavedByPeriod: TypeAlias = dict[int, SavedSparseCounts]
SavedPopulationCounts: TypeAlias = tuple[SavedByPeriod, dict[str, SavedByPeriod]]
_Key = TypeVar("_Key", int, tuple[int, int])

SEGMENT_SHIFT = CELL_BITS + KIND_BITS
_LEAST_BUCKETS = 48
# Each divides the next, so that buckets start at round times and dated events fill whole ones.
_BUCKET_WIDTHS = (1, 5, 10, 30, 60, 300, 600, 1800, 3600, 7200, 21_600, 43_200, 86_400, 604_800)


class Window:
    """Mature cases by time bucket. Bucket b holds the times in ((b − 1)·width, b·width]."""

    def __init__(self, length: float) -> None:
        self.length = length
        self.width = max((w for w in _BUCKET_WIDTHS if w * _LEAST_BUCKETS <= length), default=1)
        self.buckets: dict[tuple[int, int], SparseCounts] = defaultdict(SparseCounts)
        self.by_period: dict[int, SparseCounts] = defaultdict(SparseCounts)
        """The sum of the buckets that the window covers."""
        self.since = -math.inf
        """It holds only later cases, because it was set up when some earlier ones were gone."""
        self._first = self._last = -math.inf

    @property
    def start(self) -> float:
        """It covers the cases after this moment."""
        return max((self._first - 1) * self.width, self.since)

    def add(self, cases: Counted, sign: int) -> None:
        period, keys, times = cases.period, cases.keys, cases.rows["time"]
        buckets, mature = np.ceil(times / self.width), cases.kinds < IMMATURE
        wanted = np.flatnonzero(mature & (buckets >= self._first) & (times > self.since))
        wanted = wanted[np.argsort(buckets[wanted], kind="stable")]
        for members in np.split(wanted, np.flatnonzero(np.diff(buckets[wanted])) + 1):
            if len(members):
                bucket = int(buckets[members[0]])
                self.buckets[bucket, period].add(keys[members], sign)
                if bucket <= self._last:
                    self.by_period[period].add(keys[members], sign)

    def label(self, cases: Counted) -> None:
        self.add(cases.unlabelled, -1)
        self.add(cases, 1)

    def merge(self, other: "Window") -> None:
        for (bucket, period), tally in other.buckets.items():
            self._include(bucket, period, tally)

    def save(self) -> SavedWindow:
        return [(*key, saved) for key, saved in _saved(self.buckets).items()]

    def load(self, saved: SavedWindow) -> None:
        for bucket, period, sparse in saved:
            self._include(bucket, period, sparse.tally())

    def slide(self, end: float) -> None:
        """Cover the whole buckets in (end − length, end], and the one that `end` falls in."""
        if end == -math.inf:
            return
        last = math.ceil(end / self.width)
        first = min(math.ceil((end - self.length) / self.width) + 1, last)
        if (first, last) == (self._first, self._last):
            return
        for (bucket, period), tally in list(self.buckets.items()):
            change = (first <= bucket <= last) - (bucket <= self._last)
            if change:
                self.by_period[period].merge(tally, change)
            if bucket < first:
                del self.buckets[bucket, period]
        self._first, self._last = first, last

    def _include(self, bucket: int, period: int, tally: SparseCounts) -> None:
        if bucket >= self._first:
            self.buckets[bucket, period].merge(tally)
            if bucket <= self._last:
                self.by_period[period].merge(tally)


class PopulationCounts:
    """Keys are cell and kind, after the segment's code in `segments`."""

    def __init__(self, window: float | None) -> None:
        self.whole: dict[int, SparseCounts] = defaultdict(SparseCounts)
        self.segments: dict[str, dict[int, SparseCounts]] = defaultdict(
            lambda: defaultdict(SparseCounts)
        )
        """By field and period."""
        self.window = None if window is None else Window(window)
        self.segment_changes: Counter[int] = Counter()
        """By key. Rises whenever a segment's counts change."""

    @property
    def arrivals(self) -> int:
        return sum(int(tally.items()[1].sum()) for tally in self.whole.values())

    def add(self, cases: Counted, sign: int) -> None:
        self.whole[cases.period].add(cases.keys, sign)
        for tracked, codes in cases.tracked.of_rows(cases.rows):
            positions, known = tracked.positions(codes)
            keys = codes << SEGMENT_SHIFT | cases.keys
            if not (listed := known.take(positions) == codes).all():
                keys, positions = keys.compress(listed), positions.compress(listed)
            self.segments[tracked.field][cases.period].add(keys, sign)
            changed = known[np.flatnonzero(np.bincount(positions))]
            self.segment_changes.update((changed + tracked.key).tolist())

    def label(self, cases: Counted) -> None:
        self.add(cases.unlabelled, -1)
        self.add(cases, 1)

    def merge(self, other: "PopulationCounts") -> None:
        by_field = [(self.segments[field], theirs) for field, theirs in other.segments.items()]
        for own, theirs in [(self.whole, other.whole), *by_field]:
            for period, tally in theirs.items():
                own[period].merge(tally)

    def save(self) -> SavedPopulationCounts:
        by_field = ((field, _saved(self.segments[field])) for field in sorted(self.segments))
        return _saved(self.whole), {field: saved for field, saved in by_field if saved}

    def load(self, saved: SavedPopulationCounts) -> None:
        by_field = [(self.segments[field], kept) for field, kept in saved[1].items()]
        for own, kept in [(self.whole, saved[0]), *by_field]:
            own.update({period: sparse.tally() for period, sparse in kept.items()})

    def segment(self, field: str, code: int, period: int) -> tuple[Ints, Ints]:
        start = code << SEGMENT_SHIFT
        keys, counts = self.segments[field][period].items(start, start + (1 << SEGMENT_SHIFT))
        return keys - start, counts

    def keep_segments(self, tracked: TrackedSegments) -> None:
        for field in self.segments.keys() - tracked.fields.keys():
            del self.segments[field]
        for field, tallies in self.segments.items():
            for tally in tallies.values():
                tally.keep(tracked.fields[field].has(tally.items()[0] >> SEGMENT_SHIFT))
        changes = self.segment_changes
        self.segment_changes = Counter({key: changes[key] for key in tracked.segment_keys()})

    def drop_periods(self, first: int) -> None:
        by_period = [self.whole, *self.segments.values()]
        if self.window is not None:
            by_period.append(self.window.by_period)
            for key in [key for key in self.window.buckets if key[1] >= first]:
                del self.window.buckets[key]
        for tallies in by_period:
            for period in [period for period in tallies if period >= first]:
                del tallies[period]


def _saved(tallies: dict[_Key, SparseCounts]) -> dict[_Key, SavedSparseCounts]:
    filled = ((key, tallies[key].items()) for key in sorted(tallies))
    return {key: SavedSparseCounts.of(*items) for key, items in filled if len(items[0])}
