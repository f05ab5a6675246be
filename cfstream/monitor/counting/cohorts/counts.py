"""Cases in, each cohort's tables out."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

import msgspec
import numpy as np

from cfstream.arrays import Bools, Ints
from cfstream.monitor.counting.accumulator import Counted
from cfstream.monitor.counting.cohorts import tables
from cfstream.monitor.counting.cohorts.placing import CohortLayout, Placed
from cfstream.monitor.counting.cohorts.tables import SavedTable, Sums, Tables
from cfstream.monitor.counting.segments import TrackedSegments
from cfstream.monitor.joining.case_table import DATE_FLAGS, Layout, has, written_days
from cfstream.monitor.joining.row_columns import RowColumns
from cfstream.monitor.setup.calendar import UNDATED, Span

__all__ = ["CohortCounts", "CohortLayout", "SavedCohorts"]

_LABELLING = 0
"""In place of a sign: the cases stay, and gain a label."""
_BACKLOG = 1 << 14
_MOST_UNMERGED = 1 << 21
"""Entries that may wait in the tables of all cohorts together."""


class SavedCohorts(msgspec.Struct):
    layout: CohortLayout
    whole_after: float
    has_undated: bool
    cohorts: dict[int, list[SavedTable]]


@dataclass(slots=True)
class _Waiting:
    """Small batches under one policy, which cost less when they are counted together."""

    first: Counted
    columns: dict[str, bytearray] = field(default_factory=lambda: defaultdict(bytearray))
    immature: bytearray = field(default_factory=bytearray)

    def append(self, rows: RowColumns, immature: Bools) -> None:
        for name in rows.names:
            self.columns[name] += rows[name].tobytes()
        self.immature += immature.tobytes()

    def rows(self) -> RowColumns:
        layout = self.first.rows.dtype
        return RowColumns(
            layout, len(self.immature), lambda name: np.frombuffer(self.columns[name], layout[name])
        )


class CohortCounts:
    def __init__(
        self, layout: CohortLayout, whole_after: float = -math.inf, *, has_undated: bool = True
    ) -> None:
        self.layout = layout
        self.whole_after = whole_after
        """Earlier cases are left out, since some of them were closed before cohorts were kept."""
        self.has_undated = has_undated
        """False if the same holds for cases without a time."""
        self.span = Span()
        """Only the cases within it have been added."""
        self._cohorts: dict[int, Sums] = defaultdict(Sums)
        self._waiting: dict[tuple[int, Layout, int], _Waiting] = {}
        self._waiting_cases = self._unmerged = 0

    def add(self, cases: Counted, sign: int) -> None:
        rows, immature = cases.rows, cases.rows["time"] > cases.horizon
        if len(rows) >= _BACKLOG:
            self._count(cases, rows, immature, sign)
            return
        key = id(cases.policy), rows.dtype, sign
        waiting = self._waiting.get(key) or self._waiting.setdefault(key, _Waiting(cases))
        waiting.append(rows, immature)
        self._waiting_cases += len(rows)
        if self._waiting_cases >= 2 * _BACKLOG:
            self.settle()

    def label(self, cases: Counted) -> None:
        self.add(cases, _LABELLING)

    def merge(self, other: "CohortCounts") -> None:
        self.whole_after = max(self.whole_after, other.whole_after)
        self.has_undated &= other.has_undated
        for number, kept in other.tables().items():
            self._cohorts[number].include(kept.by_name.items())

    def save(self) -> SavedCohorts:
        cohorts = {number: kept.saved for number, kept in self.tables().items()}
        return SavedCohorts(self.layout, self.whole_after, self.has_undated, cohorts)

    def load(self, saved: SavedCohorts) -> None:
        self.whole_after, self.has_undated = saved.whole_after, saved.has_undated
        for number, kept in saved.cohorts.items():
            self._cohorts[number].include((each.name, each.table()) for each in kept)

    def tables(self) -> dict[int, Tables]:
        """Those of each cohort that has a case, oldest first."""
        self.settle()
        found = {number: self._cohorts[number].tables() for number in sorted(self._cohorts)}
        return {number: kept for number, kept in found.items() if kept.by_name}

    def keep_segments(self, tracked: TrackedSegments) -> None:
        self.settle()
        for sums in self._cohorts.values():
            for name in (name for name in sums.names() if name.field):
                codes = sums[name].items()[0] >> tables.SEGMENT_SHIFT
                own = tracked.fields.get(name.field)
                sums[name].keep(own.has(codes) if own else np.zeros(len(codes), np.bool_))

    def settle(self) -> None:
        """Count what waits, as must be done before the layout or the segments are replaced."""
        for (_, _, sign), waiting in self._waiting.items():
            immature = np.frombuffer(waiting.immature, np.bool_)
            self._count(waiting.first, waiting.rows(), immature, sign)
        self._waiting, self._waiting_cases = {}, 0

    def _count(self, cases: Counted, rows: RowColumns, immature: Bools, sign: int) -> None:
        days = written_days(rows) if has(rows, DATE_FLAGS).any() else None
        numbers = self.layout.calendar.numbers(rows["time"], days)
        if (kept := self._kept(rows, numbers)) is not None:
            rows, numbers, immature = rows.only(kept), numbers[kept], immature[kept]
        if not len(rows):
            return
        placed = Placed.of(rows, numbers, immature, cases.policy, self.layout)
        entries = placed.label_entries if sign == _LABELLING else placed.entries
        for number, name, keys, sums in entries(cases.tracked):
            self._cohorts[number][name].add_sums(keys, -sums if sign < 0 else sums)
            self._unmerged += len(keys)
        if self._unmerged > _MOST_UNMERGED:
            self._unmerged = 0
            for cohort in self._cohorts.values():
                cohort.tables()

    def _kept(self, rows: RowColumns, numbers: Ints) -> Bools | None:
        """None for all."""
        if self.whole_after == -math.inf and self.has_undated:
            return None
        times = rows["time"]
        out = (times <= self.whole_after) | ((numbers == UNDATED) & (not self.has_undated))
        kept: Bools = ~out
        return kept
