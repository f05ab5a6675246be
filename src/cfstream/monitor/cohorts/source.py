"""All that a monitor's cohort report is made from. Later events do not change it."""

from collections.abc import Mapping
from dataclasses import dataclass

from cfstream.monitor.cohorts.calendar import Calendar, Span
from cfstream.monitor.cohorts.counts import CohortCounts
from cfstream.monitor.cohorts.tables import Tables
from cfstream.monitor.ledger import Ledger
from cfstream.monitor.settings import Settings
from cfstream.monitor.spec import MonitorSpec


@dataclass(frozen=True, slots=True)
class KeptCohorts:
    calendar: Calendar
    tables: Mapping[int, Tables]
    whole_after: float
    has_undated: bool
    span: Span

    @classmethod
    def of(cls, counts: CohortCounts) -> "KeptCohorts":
        marks = counts.whole_after, counts.has_undated, counts.span
        return cls(counts.layout.calendar, counts.tables(), *marks)


@dataclass(frozen=True, slots=True)
class CohortSource:
    spec: MonitorSpec
    counts: KeptCohorts | None
    segment_names: Mapping[int, str]
    as_of: float
    closed_until: float
    caught_up: bool
    """Every decision up to `as_of` has been read."""

    @classmethod
    def of(cls, ledger: Ledger, *, caught_up: bool) -> "CohortSource":
        counts, marks = ledger.counts, ledger.marks
        kept = KeptCohorts.of(counts.cohorts) if counts.cohorts else None
        names = dict(counts.roster.names)
        return cls(ledger.spec, kept, names, marks.as_of, marks.closed_until, caught_up)

    @property
    def settings(self) -> Settings:
        return self.spec.settings
