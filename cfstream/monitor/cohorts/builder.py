"""One monitor's cohorts, put together from figures that are kept while their content stays."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import cached_property, partial
from typing import Protocol, TypeVar

import numpy as np
from msgspec.structs import replace

from cfstream.monitor.cohorts import bands, notes, spend
from cfstream.monitor.cohorts.analysis import CohortAnalysis, FieldChecks, chosen_by_coin
from cfstream.monitor.cohorts.figure_settings import FigureSettings, prices_of
from cfstream.monitor.cohorts.reading import (
    ScoreCounts,
    TablesToRead,
    has_accepted_coins,
    read,
    versions_of,
)
from cfstream.monitor.cohorts.records import (
    Cohort,
    CohortSegment,
    CohortState,
    ExplorationSpend,
    Vintage,
)
from cfstream.monitor.cohorts.source import CohortSource, KeptCohorts
from cfstream.monitor.cohorts.vintage import ages_to_show, vintage
from cfstream.monitor.counting.cohorts import tables
from cfstream.monitor.counting.cohorts.kinds import Declared
from cfstream.monitor.counting.cohorts.tables import Tables, has_amounts
from cfstream.monitor.setup.calendar import UNDATED, Span
from cfstream.monitor.setup.oriented_policy import facing_label, facing_scores
from cfstream.times import format_moment
from cfstream.words import some_of

_Kept = TypeVar("_Kept")

_FALSE_ALARM = 0.001
_YEARS = 100
_CHECKS_PER_COHORT = 4
"""A cohort, and the span that starts with it, each as a whole and by segment."""


class Keep(Protocol):
    """It computes anew only if what it holds at this place is of another version."""

    def __call__(
        self, place: Hashable, version: Hashable, compute: Callable[[], _Kept], /
    ) -> _Kept: ...


class CohortBuilder:
    """One monitor's cohorts, for one report."""

    def __init__(
        self,
        keep: Keep,
        source: CohortSource,
        counts: KeptCohorts,
        span: Span,
        *,
        segments: bool | frozenset[str],
    ) -> None:
        self.keep, self.source, self.counts, self._span = keep, source, counts, span
        self._settings, self._calendar = source.settings, counts.calendar
        self._segments = segments if source.segment_names else False
        self.dated = [number for number in counts.tables if number != UNDATED]
        self.prices = prices_of(self._settings, has_amounts=has_amounts(counts.tables.values()))
        self._has_losses = any(t.names(tables.CASES, tables.LOSSES) for t in counts.tables.values())
        self._has_bypass = any(
            keep(
                (self._settings.name, number, False), kept.digest, partial(has_accepted_coins, kept)
            )
            for number, kept in counts.tables.items()
        )
        self._ages = ages_to_show(counts.tables.values(), self._settings.retention_seconds)
        self._edges = self._settings.bands or bands.round_edges(
            [self._scores(number) for number in counts.tables]
        )

    def numbers(self, latest: int | None) -> list[int]:
        """Those of the cohorts to show."""
        shown = [number for number in self.dated if self._span.meets(*self._times(number))]
        if latest is None:
            return shown
        return [n for n in shown if self._calendar.start(n) <= self.source.as_of][-latest:]

    def cohort(self, number: int) -> Cohort:
        source, (start, end) = self.source, self._times(number)
        cohort = self._computed(number, [self.part(number)], ended=self.has_ended(number))
        remarks = [notes.STARTS_MIDWAY] if start <= self.counts.whole_after else []
        if self._span.cuts(start, end):
            remarks.append(notes.CUT if self.counts.span == self._span else notes.NOT_CUT)
        state: CohortState = "final"
        if source.as_of < end + (self._settings.maturity_seconds or 0):
            state = "open" if source.as_of < end else "maturing"
        return replace(
            cohort,
            name=self._calendar.name(number),
            start=format_moment(start),
            end=format_moment(end),
            state=state,
            partial=bool(remarks),
            vintage=self._vintage([self.part(number)]),
            exploration=self._spend(number, cohort.exploration),
            notes=(*remarks, *cohort.notes),
        )

    def _spend(self, number: int, so_far: ExplorationSpend | None) -> ExplorationSpend | None:
        source, settings, (start, end) = self.source, self._settings, self._times(number)
        if so_far is None or settings.cohort_budget is None:
            return so_far
        wait = settings.maturity_seconds
        known = [n for n in self.dated if not wait or self._times(n)[1] + wait <= source.as_of]
        part = self.part(number)
        mature = [self.part(n) for n in known if n <= number][-spend.PRIOR_COHORTS :]

        def compute() -> tuple[ExplorationSpend, float]:
            rates = spend.bad_rates_of(source.spec, [one.whole() for one in mature])
            return spend.against_budget(so_far, part, source.spec, self.prices, rates)

        content = tuple((one.tables.digest, one.declared) for one in (part, *mature))
        version = content, so_far, settings, source.spec.fingerprint
        found = self.keep((settings.name, number, "spend"), version, compute)
        return spend.projected(*found, (source.as_of - start) / (end - start))

    def overall(self, numbers: list[int], cohorts: list[Cohort]) -> Cohort | None:
        """All those shown, together, and any cases without a time."""
        parts = [self._as_checked(n, c.valid) for n, c in zip(numbers, cohorts, strict=True)]
        states = {cohort.state for cohort in cohorts}
        if UNDATED in self.counts.tables:
            parts.append(self.part(UNDATED))
            states.add("open")
        if not parts:
            return None
        overall = self._computed("overall", parts, ended=False)
        if failed := [cohort.name for cohort in cohorts if not cohort.valid]:
            note = notes.PARTLY_UNTRUSTED.format(some_of(failed))
            overall = replace(overall, valid=False, notes=(note, *overall.notes))
        return replace(
            overall,
            name="overall",
            start=cohorts[0].start if cohorts else None,
            end=cohorts[-1].end if cohorts else None,
            state=next(state for state in ("open", "maturing", "final") if state in states),
            partial=any(cohort.partial for cohort in cohorts),
            vintage=self._vintage(parts),
        )

    def question(self, *, ended: bool) -> FigureSettings:
        question = FigureSettings.of(self._settings, self._edges, self.prices, ended=ended)
        return dataclasses.replace(question, audits=question.audits or self._has_bypass)

    def _vintage(self, parts: list[TablesToRead]) -> Vintage | None:
        """It is not kept, since it moves with the clock."""
        as_of = min(self.source.as_of, self.source.backlog_from)
        return vintage(parts, self._ages, facing_label(0, self._settings.accept), as_of)

    def has_ended(self, number: int) -> bool:
        known_until = min(self.source.as_of, self.source.backlog_from)
        return self._times(number)[1] <= known_until and not self._settings.reactive

    @property
    def false_alarm(self) -> float:
        return _FALSE_ALARM / (_CHECKS_PER_COHORT * _YEARS * self._calendar.per_year)

    @cached_property
    def first_whole(self) -> tuple[int | None, Hashable]:
        """The cohort that PSI compares with, and what changes when PSI's reference does."""
        # A partial cohort may lack the very cases that make it what it is.
        whole = (n for n in self.dated if self._calendar.start(n) > self.counts.whole_after)
        first = next(whole, None)
        return first, (
            self._has_baseline and self.source.spec.fingerprint,
            first is not None and self.counts.tables[first].digest,
        )

    def _computed(self, place: int | str, parts: list[TablesToRead], *, ended: bool) -> Cohort:
        settings, false_alarm = self._settings, self.false_alarm
        question = self.question(ended=ended)
        version = versions_of(parts), question, false_alarm, self.first_whole[1]

        def subject() -> CohortAnalysis:
            return CohortAnalysis(summed_parts(parts), question, false_alarm)

        cohort = self.keep(
            (settings.name, place), version, lambda: subject().whole(self.reference())
        )
        if not self._with_segments(place if isinstance(place, str) else self._calendar.name(place)):
            return cohort
        parts = [part._replace(trusted=part.trusted and cohort.valid) for part in parts]
        if isinstance(place, int):
            parts = [self.with_findings(place, cohort.valid)]

        def by(field: str) -> tuple[tuple[CohortSegment, ...], tuple[str, ...]]:
            names, share = self.source.segment_names[field], len(settings.segment_fields)
            compared_with = (settings.reference_group or {}).get(field)
            return self.keep(
                (settings.name, place, field),
                (
                    version,
                    tuple(sorted(names.items())),
                    settings.max_segments,
                    share,
                    compared_with,
                ),
                lambda: CohortAnalysis(summed_parts(parts), question, false_alarm / share).segments(
                    field,
                    names,
                    settings.max_segments,
                    lambda code: self.reference((field, code)),
                    checks=self.field_checks(place, parts, field),
                    compared_with=compared_with,
                ),
            )

        segments, remarks = zip(*map(by, self.source.segment_names), strict=True)
        return replace(cohort, segments=sum(segments, ()), notes=sum(remarks, cohort.notes))

    def _with_segments(self, name: str) -> bool:
        return self._segments if isinstance(self._segments, bool) else name in self._segments

    def field_checks(self, place: Hashable, parts: list[TablesToRead], field: str) -> FieldChecks:
        settings = self._settings
        question = self.question(ended=False)
        share, most = self.false_alarm / len(settings.segment_fields), settings.max_segments
        return self.keep(
            (settings.name, place, "checks", field),
            (versions_of(parts), share, most),
            lambda: CohortAnalysis(summed_parts(parts), question, share).field_checks(field, most),
        )

    @property
    def _has_baseline(self) -> bool:
        return self.source.spec.baseline is not None and not self._settings.stratified_baseline

    def reference(self, segment: tuple[str, int] | None = None) -> ScoreCounts | None:
        """What PSI compares with."""
        spec, first = self.source.spec, self.first_whole[0]
        if self._has_baseline:
            by_label = spec.scores
            if segment is not None:
                field, code = segment
                by_label = spec.segment_scores[field].get(self.source.segment_names[field][code])
            if by_label:
                scores = np.sort(facing_scores(np.concatenate(by_label), self._settings.accept))
                return ScoreCounts(scores, scores, np.ones(len(scores)))
        if first is None:
            return None
        if segment is None:
            return self._scores(first)
        part = self.part(first)

        def own_scores() -> ScoreCounts | None:
            own = part.tables.segment(*segment)
            return read([part._replace(tables=own)]).scores if own.by_name else None

        return self.keep((self._settings.name, "psi", segment), part.tables.digest, own_scores)

    def _scores(self, number: int) -> ScoreCounts:
        part = self.part(number)
        return self.keep(
            (self._settings.name, number, None),
            part.tables.digest,
            lambda: read([part.whole()]).scores,
        )

    def part(self, number: int) -> TablesToRead:
        settings = self._settings
        closed = number != UNDATED and self._times(number)[1] <= self.source.closed_until
        audits = settings.kind.is_self_selected
        declared = Declared(
            settings.missing_label,
            settings.labels_complete,
            audits,
            closed,
            settings.verdict_labels,
            facing_label(0, settings.accept),
            self._has_losses,
            settings.audit_price is not None,
        )
        return TablesToRead(self.counts.tables[number], declared)

    def with_findings(self, number: int, trusted: bool) -> TablesToRead:
        """A check that this cohort fails could pass unnoticed in a span, or in a small segment."""
        part = self.part(number)._replace(trusted=trusted)
        found = self.keep(
            (self._settings.name, number, ("chosen by coin",)),
            versions_of([part]),
            partial(chosen_by_coin, part, self.false_alarm),
        )
        return part._replace(chosen_by_coin=found)

    def _as_checked(self, number: int, trusted: bool) -> TablesToRead:
        """The same with its segments' checks."""
        part = self.with_findings(number, trusted)
        if not (trusted and self._with_segments("overall")):
            return part
        marked = part
        for field in self.source.segment_names:
            marked = self.field_checks(number, [part], field).marked(marked, field)
        return marked

    def _times(self, number: int) -> tuple[float, float]:
        return self._calendar.start(number), self._calendar.start(number + 1)


def summed_parts(parts: list[TablesToRead]) -> list[TablesToRead]:
    """One part for each way of reading."""
    if len(parts) == 1:
        return parts
    alike: dict[Hashable, list[TablesToRead]] = defaultdict(list)
    for part in parts:
        alike[part[1:]].append(part)
    return [
        same[0]._replace(tables=Tables.total(p.tables for p in same)) for same in alike.values()
    ]
