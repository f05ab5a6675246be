"""The cases that one report is about: a whole monitor, one of its segments, or its window."""

from dataclasses import dataclass
from functools import cached_property

from cfstream.arrays import Floats
from cfstream.bounds.evidence import Evidence
from cfstream.monitor.counting.cell_counts import CellCounts
from cfstream.monitor.counting.segments import WHOLE
from cfstream.monitor.figures.evidence import evidence_of
from cfstream.monitor.spec import MonitorSpec, ScoresByLabel
from cfstream.monitor.state.view import StateView


@dataclass(frozen=True)
class Scope:
    spec: MonitorSpec
    periods: list[CellCounts]
    """In order of time; the last is in force."""
    baseline: ScoresByLabel | None
    segment: int = WHOLE
    is_window: bool = False
    has_crossed: bool = False
    """The limits of one of its figures cross."""

    @classmethod
    def of(cls, state: StateView, segment: int = WHOLE) -> "Scope":
        spec, periods = state.spec, state.cells(segment)
        if segment == WHOLE:
            return cls(spec, periods, spec.scores)
        field, value, _ = state.segments.name(segment)
        return cls(spec, periods, spec.segment_scores[field].get(value), segment)

    @classmethod
    def window_of(cls, state: StateView) -> "Scope":
        return cls(state.spec, state.window_cells(), state.spec.scores, is_window=True)

    @cached_property
    def evidence(self) -> Evidence:
        return evidence_of(self.spec, self.periods, self.baseline)

    @cached_property
    def totals(self) -> Floats:
        """The cases of all periods, by region and kind."""
        return sum((cells.totals for cells in self.periods[1:]), self.periods[0].totals)
