"""Cases in, counts out: every way in which a monitor counts a case, and takes it back."""

import copy
import math
from collections.abc import Iterator
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from cfstream.arrays import Bools, Floats, Ints
from cfstream.monitor.counting import time_blocks
from cfstream.monitor.counting.accumulator import Accumulator, Counted
from cfstream.monitor.counting.cell_counts import CellCounts
from cfstream.monitor.counting.cohorts.counts import CohortCounts
from cfstream.monitor.counting.population_counts import PopulationCounts
from cfstream.monitor.counting.score_grid import Grid, baseline_cuts
from cfstream.monitor.counting.segments import WHOLE, TrackedSegments
from cfstream.monitor.counting.selection import DecidedWithin
from cfstream.monitor.counting.sparse_counts import SparseCounts
from cfstream.monitor.counting.time_blocks import TimeBlocks
from cfstream.monitor.joining.case_kinds import KIND_BITS, Kinds, regions
from cfstream.monitor.joining.case_table import DECIDED, NOT_COUNTED, has
from cfstream.monitor.joining.row_columns import AnyRows, RowColumns
from cfstream.monitor.setup.oriented_policy import OrientedPolicy
from cfstream.monitor.setup.timeline import Timeline
from cfstream.monitor.spec import MonitorSpec

EARLIER: Final = 0x8000
"""Policy periods from this one on are those of `earlier`. Their cases count in cohorts only."""

_PERIODS_WITH_BLOCKS = 4


class Counts:
    """Always the sum of what each counted case contributes under the present `horizon`."""

    def __init__(self, spec: MonitorSpec, timeline: Timeline, cuts: Floats | None = None) -> None:
        self.spec = spec
        self.timeline = timeline
        self.earlier = Timeline([])
        """The policies from before the restart."""
        scores = np.concatenate(spec.scores or [np.empty(0)])
        cuts = baseline_cuts(scores) if cuts is None else cuts
        self.grid = Grid(cuts, coarse=not spec.settings.kind.has_bands)
        self.summary = PopulationCounts(spec.settings.window_seconds)
        self.cohorts: CohortCounts | None = None
        self.tracked = TrackedSegments(spec)
        self.blocks_by_period: dict[int, TimeBlocks] = {}
        self.first_with_blocks = 0
        """No earlier policy period may start time blocks, which would lack counted cases."""
        self.horizon = math.inf if spec.settings.maturity is None else -math.inf
        """Cases decided later than this are immature."""
        self.within: DecidedWithin | None = None
        """Cases outside are joined with their repeats and outcomes, but are not counted."""
        self._bins_by_cell: dict[OrientedPolicy, NDArray[np.uint8]] = {}

    @property
    def accumulators(self) -> list[Accumulator[Any]]:
        kept = self.summary, self.summary.window, self.cohorts
        return [each for each in kept if each is not None]

    def emptied(self) -> "Counts":
        """The same accumulators, with nothing counted."""
        empty = copy.copy(self)
        empty.summary, empty.blocks_by_period = (
            PopulationCounts(self.spec.settings.window_seconds),
            {},
        )
        empty.cohorts = CohortCounts(self.cohorts.layout) if self.cohorts else None
        return empty

    def keep_segments(self, tracked: TrackedSegments) -> None:
        """Track these segments, and drop the counts of every other."""
        self.tracked = tracked
        self.summary.keep_segments(tracked)
        if self.cohorts is not None:
            self.cohorts.keep_segments(tracked)

    def bin_cuts(self) -> Floats:
        """The greatest score in each of the blocks' bins but the last: the baseline's quantiles."""
        if self.spec.scores is None:
            return np.empty(0)
        shares = np.arange(1, time_blocks.SCORE_BINS) / time_blocks.SCORE_BINS
        quantiles = np.quantile(np.concatenate(self.spec.scores), shares, method="lower")
        no_cuts = np.empty(0)
        return self.grid.spans(np.unique(self.grid.cells(quantiles, no_cuts)), no_cuts)[1]

    def forget_bins(self) -> None:
        """For a new baseline. Open cases need no bin: a label leaves a case's bin as it was."""
        self._bins_by_cell.clear()
        for blocks in self.blocks_by_period.values():
            blocks.scores[:] = 0

    def place(self, rows: AnyRows) -> None:
        """Give new cases their policy period, but for those that are not counted."""
        if len(self.timeline.periods) > 1:
            counted = rows["period"] < EARLIER
            rows["period"][counted] = self.timeline.periods_at(rows["time"][counted])
        if len(self.earlier.periods) > 1:
            early = rows["period"] == EARLIER
            rows["period"][early] = EARLIER + self.earlier.periods_at(rows["time"][early])

    def add(self, rows: AnyRows, sign: int = 1) -> None:
        accumulators = self.accumulators
        for cases in self.counted(rows):
            if cases.period < EARLIER:
                for accumulator in accumulators:
                    accumulator.add(cases, sign)
                self._add_to_time_blocks(cases, sign)
            elif self.cohorts is not None:
                self.cohorts.add(cases, sign)

    def recount(self, rows: AnyRows, before: float, horizon: float) -> None:
        """For cases that were counted under the horizon `before`."""
        self.horizon = before
        self.add(rows, -1)
        self.horizon = horizon
        self.add(rows)

    def label(self, rows: RowColumns) -> None:
        """For cases that were counted without a label, and differ only in what came with it."""
        accumulators = self.accumulators
        for cases in self.counted(rows):
            if cases.period < EARLIER:
                for accumulator in accumulators:
                    accumulator.label(cases)
                if blocks := self._time_blocks(cases.period):
                    blocks.move(_ticks(cases), _columns(cases.unlabelled), _columns(cases))
            elif self.cohorts is not None:
                self.cohorts.label(cases)

    def selects(self, rows: AnyRows) -> Bools | np.bool_:
        return np.True_ if self.within is None else self.within.holds(rows)

    def counted(self, rows: AnyRows) -> Iterator[Counted]:
        """The cases among these rows that count, by policy period."""
        rows = RowColumns.of(rows)
        rows = rows.only(has(rows, DECIDED) & self.selects(rows))
        audits = self.spec.settings.kind.is_self_selected
        for period, own in _by_period(rows):
            timeline, at = self.timeline if period < EARLIER else self.earlier, period % EARLIER
            policy, rule = timeline.periods[at].policy, timeline.rules[at]
            yield Counted(own, period, policy, rule, self.horizon, self.tracked, self.grid, audits)

    def cells(self, period: int, segment: int = WHOLE) -> CellCounts:
        if segment == WHOLE:
            return self._decoded(period, *self.summary.whole[period].items())
        field, _, code = self.tracked.name(segment)
        return self._decoded(period, *self.summary.segment(field, code, period))

    def window_cells(self, period: int) -> CellCounts:
        window = self.summary.window
        return self._decoded(
            period, *(window.by_period[period] if window else SparseCounts()).items()
        )

    def _add_to_time_blocks(self, cases: Counted, sign: int) -> None:
        if blocks := self._time_blocks(cases.period):
            bins = self._bins(cases.rule).take(cases.cells, mode="clip")
            blocks.add(_ticks(cases), bins, _columns(cases), sign)

    def _time_blocks(self, period: int) -> TimeBlocks | None:
        if period >= self.first_with_blocks and period not in self.blocks_by_period:
            self.blocks_by_period[period] = TimeBlocks()
            if len(self.blocks_by_period) > _PERIODS_WITH_BLOCKS:
                self.first_with_blocks = min(self.blocks_by_period) + 1
                del self.blocks_by_period[min(self.blocks_by_period)]
                self._bins_by_cell.clear()
        return self.blocks_by_period.get(period)

    def _bins(self, rule: OrientedPolicy) -> NDArray[np.uint8]:
        if rule not in self._bins_by_cell:
            ends = self.grid.cells(self.bin_cuts(), rule.cuts)
            cells = np.arange(ends.max(initial=0) + 2)
            self._bins_by_cell[rule] = np.searchsorted(ends, cells).astype(np.uint8)
        return self._bins_by_cell[rule]

    def _decoded(self, period: int, keys: Ints, counts: Ints) -> CellCounts:
        rule = self.timeline.rules[period]
        kinds: Kinds = (keys & ((1 << KIND_BITS) - 1)).astype(np.uint8)
        return CellCounts(rule, *self.grid.spans(keys >> KIND_BITS, rule.cuts), kinds, counts)


def _ticks(cases: Counted) -> Ints:
    return time_blocks.ticks(cases.rows["time"], cases.rows["run"])


def _columns(cases: Counted) -> Ints:
    return time_blocks.columns(regions(cases.scores, cases.rule), cases.kinds)


def _by_period(rows: RowColumns) -> Iterator[tuple[int, RowColumns]]:
    periods = rows["period"]
    if len(periods) and periods.min() == periods.max() != NOT_COUNTED:
        yield int(periods[0]), rows
        return
    for period in np.flatnonzero(np.bincount(periods[periods != NOT_COUNTED])):
        yield int(period), rows.only(periods == period)
