"""What figures, checks and reports may ask of a monitor's state."""

import math
from collections.abc import Sequence

from cfstream.arrays import Floats
from cfstream.monitor.counting.cell_counts import CellCounts
from cfstream.monitor.counting.counts import Counts
from cfstream.monitor.counting.score_drift import ScoreDrift
from cfstream.monitor.counting.segments import WHOLE, TrackedSegments, field_key
from cfstream.monitor.counting.time_blocks import TimeBlocks
from cfstream.monitor.setup.settings import DatedPolicy
from cfstream.monitor.spec import MonitorSpec
from cfstream.monitor.state.marks import JoinProblems, Latched, TimeMarks
from cfstream.times import UNITS


class StateView:
    """`counts` is for this package alone, as is every change but the checks' to `latched`."""

    counts: Counts
    marks: TimeMarks
    drift: ScoreDrift
    problems: JoinProblems
    latched: Latched
    revision = 0
    """Rises whenever a report could change."""

    @property
    def spec(self) -> MonitorSpec:
        return self.counts.spec

    @property
    def policies(self) -> Sequence[DatedPolicy]:
        return self.counts.timeline.periods

    @property
    def policy_period(self) -> int:
        """The one in force."""
        return self.counts.timeline.period_at(max(self.marks.as_of, self.marks.latest))

    @property
    def mature_until(self) -> float:
        return self.marks.as_of - (self.spec.settings.maturity_seconds or 0.0)

    @property
    def arrivals(self) -> int:
        return self.counts.summary.arrivals

    @property
    def arrivals_per_day(self) -> float | None:
        """The mean rate of the counted decisions, once they span an hour."""
        span = self.marks.latest - self.marks.earliest
        return self.arrivals * UNITS["d"] / span if span >= UNITS["h"] else None

    @property
    def segments(self) -> TrackedSegments:
        return self.counts.tracked

    @property
    def window_is_full(self) -> bool:
        return max(self.marks.earliest, self.marks.window_since) <= self._window_start()

    def segment_changes(self, segment: int) -> int:
        return self.counts.summary.segment_changes[segment]

    def cells(self, segment: int) -> list[CellCounts]:
        return [self.counts.cells(period, segment) for period in range(self.policy_period + 1)]

    def window_cells(self) -> list[CellCounts]:
        """Policy periods that ended before the window began take no share of its δ."""
        last = self.policy_period
        first = min(self.counts.timeline.period_at(self._window_start()), last)
        return [self.counts.window_cells(period) for period in range(first, last + 1)]

    def time_blocks(self, period: int) -> TimeBlocks | None:
        return self.counts.blocks_by_period.get(period)

    def bin_cuts(self) -> Floats:
        return self.counts.bin_cuts()

    def counted_from(self, segment: int, *, in_window: bool) -> float:
        """Where the counted cases begin. Those without a time may be older than any with one."""
        marks, window = self.marks, self.counts.summary.window
        start = marks.since if marks.has_untimed or marks.earliest == math.inf else marks.earliest
        if in_window and window is not None:
            return max(start, window.start)
        if segment == WHOLE:
            return start
        late, field = marks.segments_since, self.segments.name(segment).field
        return max(start, late.get(segment, late.get(field_key(field), start)))

    def _window_start(self) -> float:
        return self.mature_until - (self.spec.settings.window_seconds or 0.0)
