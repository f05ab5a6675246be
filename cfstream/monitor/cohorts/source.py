"""All that a monitor's cohort report is made from. Later events do not change it."""

from collections.abc import Mapping
from dataclasses import dataclass

from cfstream.monitor.counting.cohorts.tables import Tables
from cfstream.monitor.setup.calendar import Calendar, Span
from cfstream.monitor.setup.settings import Settings
from cfstream.monitor.spec import MonitorSpec
from cfstream.monitor.state.monitor_state import MonitorState


@dataclass(frozen=True, slots=True)
class KeptCohorts:
    calendar: Calendar
    tables: Mapping[int, Tables]
    whole_after: float
    has_undated: bool
    span: Span


@dataclass(frozen=True, slots=True)
class CohortSource:
    spec: MonitorSpec
    counts: KeptCohorts | None
    segment_names: Mapping[str, Mapping[int, str]]
    """By field and code."""
    as_of: float
    closed_until: float
    backlog_from: float
    """A source that is behind has brought decisions from this time on, and may bring more."""

    @classmethod
    def of(cls, state: MonitorState, backlog_from: float) -> "CohortSource":
        counts, marks = state.counts, state.marks
        kept = None
        if own := counts.cohorts:
            limits = own.whole_after, own.has_undated, own.span
            kept = KeptCohorts(own.layout.calendar, own.tables(), *limits)
        names = {each.field: dict(each.names) for each in counts.tracked if each.names}
        return cls(state.spec, kept, names, marks.as_of, marks.closed_until, backlog_from)

    @property
    def segment_count(self) -> int:
        """Of all fields together."""
        return sum(map(len, self.segment_names.values()))

    @property
    def settings(self) -> Settings:
        return self.spec.settings

    def awaits_decisions(self, end: float) -> bool:
        """Whether the cohort with this end is over, but a backlog may still add to it."""
        return self.backlog_from < end <= self.as_of
