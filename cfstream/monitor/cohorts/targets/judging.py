"""One monitor's targets against its cohorts."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import msgspec

from cfstream.bounds.cohort.cases import Method
from cfstream.bounds.cohort.coin import coin_mismatch
from cfstream.monitor.cohorts.analysis import checked
from cfstream.monitor.cohorts.builder import CohortBuilder, summed_parts
from cfstream.monitor.cohorts.figures import case_counts
from cfstream.monitor.cohorts.reading import TablesToRead, read, sum_of, versions_of
from cfstream.monitor.cohorts.records import TargetResult
from cfstream.monitor.cohorts.targets import wording
from cfstream.monitor.cohorts.targets.measuring import Measured, measure, measure_gap
from cfstream.monitor.cohorts.targets.status import status_of
from cfstream.monitor.counting.cohorts import tables
from cfstream.monitor.setup.target import CHANGES, GAPS, RATES_BY_AMOUNT, SUMS, Target

_ENOUGH_OF_A_COHORT = 0.25
"""An open cohort raises or clears an alert once it is this large beside the one before."""


class TargetJudge:
    """It reads through the report's builder, so that a target sees the figures that it shows."""

    def __init__(self, builder: CohortBuilder) -> None:
        self._cohorts, self._part = builder, builder.part
        self.source, self.counts, self.dated = builder.source, builder.counts, builder.dated

    def of_cohort(self, target: Target, number: int) -> TargetResult:
        place, delta = self.dated.index(number), self.source.settings.delta
        span = [n for n in self.dated[: place + 1][-target.over :] if n > number - target.over]
        if target.all_cohorts:
            # These shares sum to 1, however many cohorts come.
            delta /= (place + 1) * (place + 2)
        ended = self._cohorts.has_ended(number) and target.over == 1 and not target.all_cohorts
        result = self._judged(target, number, span, Method(delta, ended))
        return msgspec.structs.replace(result, provisional=self._is_early(target, result, place))

    def of_overall(self, numbers: Sequence[int]) -> tuple[TargetResult, ...]:
        """A sum, or a target with a span of its own, says nothing about the cohorts together."""
        method = Method(self.source.settings.delta, ended=False)
        return tuple(
            self._judged(target, "overall", numbers, method)
            for target in self.source.settings.target
            if not (self.dated and (target.figure in SUMS or target.over > 1 or target.all_cohorts))
        )

    def _is_early(self, target: Target, result: TargetResult, place: int) -> bool:
        """Whether the cases that are missing could well reverse the status."""
        calendar, number = self.counts.calendar, self.dated[place]
        end, first = calendar.start(number + 1), number - target.over + 1
        is_open = self.source.as_of < end
        if target.figure in SUMS:
            is_short = first < self.dated[0] or calendar.start(first) <= self.counts.whole_after
            if is_open or is_short:
                # A sum starts at 0, so only a move away from a target that 0 meets is news.
                kind, goal = target.goal
                return result.status == "met" or (goal > 0 if kind == "at_least" else goal < 0)
        if not is_open or place == 0:
            return False
        before, own = (sum_of([self._part(n)], tables.CASES) for n in self.dated[place - 1 :][:2])
        return own < _ENOUGH_OF_A_COHORT * before

    def _judged(
        self, target: Target, place: int | str, span: Sequence[int], method: Method
    ) -> TargetResult:
        settings, parts = self.source.settings, [self._part(number) for number in span]
        question = replace(self._cohorts.question(ended=False), method=method)
        segment = self._segment(target)

        compared_with, share = None, self._cohorts.false_alarm
        if segment:
            compared_with = (settings.reference_group or {}).get(segment[0])
            share /= 2 * len(settings.segment_fields) * settings.max_segments

        def compute() -> TargetResult:
            measured, counts = Measured(None), None
            if (everyone := self._checked_parts(target, place, span)) is not None:
                own = [
                    part.segment(*segment, trusted=True) if segment else part.whole()
                    for part in everyone
                ]
                own, cohort, _ = checked(own, share)
                counts = case_counts(cohort)
                if segment and target.figure in GAPS:
                    gap = GAPS[target.figure]
                    measured = measure_gap(gap, everyone, segment, compared_with, question)
                else:
                    reference = partial(self._cohorts.reference, segment)
                    measured = measure(target.figure, own, cohort, question, share, reference)
            figure = measured.figure
            status = status_of(target, figure, measured.filled, by_floor=measured.by_floor)
            return TargetResult(
                **msgspec.structs.asdict(target),
                name=wording.described(target),
                status=status,
                value=figure,
                cases=counts.all if counts else 0,
                delta=method.delta,
                next_step=wording.next_step(target.figure, status, figure, counts),
            )

        content = versions_of(parts)
        version = content, question, segment, compared_with, share, self._cohorts.first_whole[1]
        return self._cohorts.keep((settings.name, place, target), version, compute)

    def _segment(self, target: Target) -> tuple[str, int] | None:
        """Its field and its code. None for the whole, or for one that has not been seen."""
        if (named := self.source.settings.segment_of(target)) is None:
            return None
        field, value = named
        names = self.source.segment_names.get(field, {})
        return next(((field, code) for code, name in names.items() if name == value), None)

    def _checked_parts(
        self, target: Target, place: int | str, span: Sequence[int]
    ) -> list[TablesToRead] | None:
        """Each cohort's coin is checked alone too, since among others it could fail unnoticed.

        None if the target's segment has no figures.
        """
        parts = [self._part(n)._replace(trusted=self._is_trusted(n)) for n in span]
        if target.figure in (*SUMS, *RATES_BY_AMOUNT, *CHANGES):
            parts = [
                self._cohorts.with_findings(n, p.trusted) for n, p in zip(span, parts, strict=True)
            ]
        if (segment := self._segment(target)) is None:
            return summed_parts(parts) if target.segment is None else None
        field, code = segment
        if not any(code in part.tables.segments(field) for part in parts):
            return None
        each = [
            self._cohorts.field_checks(n, [part], field)
            for n, part in zip(span, parts, strict=True)
        ]
        parts = [checks.marked(p, field) for p, checks in zip(parts, each, strict=True)]
        checks = (
            each[0] if len(span) == 1 else self._cohorts.field_checks((place, target), parts, field)
        )
        if checks.follows_coin:
            return None
        return summed_parts([checks.marked(part, field) for part in parts])

    def _is_trusted(self, number: int) -> bool:
        part = self._part(number)
        return self._cohorts.keep(
            (self.source.settings.name, number, ("coin",)),
            (part.tables.digest, part.declared),
            lambda: coin_mismatch(read([part.whole()]).cases, self._cohorts.false_alarm) is None,
        )
