"""The cohort report. A cohort's figures are computed again only when it changes."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from msgspec.structs import replace

from cfstream.monitor.cohorts import notes
from cfstream.monitor.cohorts.builder import CohortBuilder
from cfstream.monitor.cohorts.records import (
    CohortReport,
    MonitorCohorts,
)
from cfstream.monitor.cohorts.source import CohortSource
from cfstream.monitor.cohorts.targets.judging import TargetJudge
from cfstream.monitor.cohorts.targets.standing import Standing, standing_of
from cfstream.monitor.setup.calendar import UNDATED, Span
from cfstream.monitor.setup.oriented_policy import facing_label
from cfstream.times import format_moment

_Kept = TypeVar("_Kept")


@dataclass(frozen=True, slots=True)
class Selection:
    """Which cohorts to report, and how much of them."""

    first: str | None = None
    last: str | None = None
    """Each is a period's name or a time."""
    latest: int | None = None
    """Only this many of those that have begun, and no `overall`."""
    segments: bool | frozenset[str] = True
    """Or the names of the only cohorts that get them."""
    targets: bool = True


class CohortReporter:
    """It keeps figures by their cohort's content, so any engine may feed it, on any thread."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, tuple[Hashable, Any]] = {}

    def report(self, sources: Sequence[CohortSource], selection: Selection) -> CohortReport:
        as_of = max((source.as_of for source in sources), default=-math.inf)
        return CohortReport(
            as_of=format_moment(as_of) if as_of > -math.inf else None,
            monitors=tuple(self._monitor(source, selection) for source in sources),
        )

    def standings(self, source: CohortSource) -> list[Standing]:
        """Of each target. It computes no other figure, and no cohort that it does not need."""
        if source.counts is None or not source.settings.target:
            return []
        judge = TargetJudge(CohortBuilder(self.keep, source, source.counts, Span(), segments=False))
        return [standing_of(judge, target) for target in source.settings.target]

    def keep(self, place: Hashable, version: Hashable, compute: Callable[[], _Kept]) -> _Kept:
        """Two threads may compute one thing twice, so that neither waits for the other."""
        kept = self._kept.get(place)
        if kept is None or kept[0] != version:
            kept = self._kept[place] = version, compute()
        return kept[1]

    def _monitor(self, source: CohortSource, selection: Selection) -> MonitorCohorts:
        settings, counts = source.settings, source.counts
        cohorts, overall, whole_since, prices = [], None, None, None
        if counts is not None:
            span = Span.of(counts.calendar, selection.first, selection.last)
            builder = CohortBuilder(self.keep, source, counts, span, segments=selection.segments)
            numbers, prices = builder.numbers(selection.latest), builder.prices
            cohorts = [builder.cohort(number) for number in numbers]
            if selection.latest is None:
                overall = builder.overall(numbers, cohorts)
            if selection.targets and settings.target:
                judge = TargetJudge(builder)
                cohorts = [
                    replace(cohort, targets=tuple(judge.of_cohort(t, n) for t in settings.target))
                    for n, cohort in zip(numbers, cohorts, strict=True)
                ]
                everyone = numbers + [UNDATED] * (UNDATED in counts.tables)
                overall = overall and replace(overall, targets=judge.of_overall(everyone))
            if counts.whole_after > -math.inf:
                whole_since = counts.calendar.name(counts.calendar.number(counts.whole_after) + 1)
        return MonitorCohorts(
            name=settings.name,
            cohort=settings.cohort,
            zone=settings.cohort_zone,
            delta=settings.delta,
            bad_label=facing_label(0, settings.accept),
            profit_per=None if prices is None else "amount" if prices.per_amount else "case",
            break_even_bad_rate=None if prices is None else prices.break_even,
            whole_since=whole_since,
            cohorts=tuple(cohorts),
            overall=overall,
            notes=tuple(notes.monitor_notes(source, whole_since)),
        )
