"""A cohort, or several together: its coin is checked, and then its figures are made."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from cfstream.bounds.cohort.coin import Mismatch, coin_mismatch
from cfstream.bounds.cohort.gaps import Group, gaps
from cfstream.monitor.cohorts import notes
from cfstream.monitor.cohorts.assumed import assumed
from cfstream.monitor.cohorts.challenger import challenger
from cfstream.monitor.cohorts.cutoffs import best_cutoff, cutoffs
from cfstream.monitor.cohorts.figure_settings import FigureSettings
from cfstream.monitor.cohorts.figures import CohortFigures, findings
from cfstream.monitor.cohorts.groups import FieldGroups, follows_coin
from cfstream.monitor.cohorts.money import Money, amounts_follow_coin
from cfstream.monitor.cohorts.reading import CohortCases, ScoreCounts, TablesToRead, read, sum_of
from cfstream.monitor.cohorts.records import Cohort, CohortSegment
from cfstream.monitor.counting.cohorts import tables
from cfstream.monitor.counting.segments import WHOLE, segment_code

_POINTS = 40
_SEGMENT_POINTS = 10


@dataclass(frozen=True, slots=True)
class FieldChecks:
    follows_coin: str | None
    """A note, if having the field at all depends on the coin."""
    failed: Mapping[int, Mismatch]
    amounts_by_coin: tuple[tuple[int, bool], ...] = ()
    """The segments and sides whose amounts follow the coin."""

    def marked(self, part: TablesToRead, field: str) -> TablesToRead:
        codes = {WHOLE, *part.tables.segments(field)} if self.follows_coin else self.failed
        amounts = {(field, *each) for each in self.amounts_by_coin}
        return part._replace(
            failed_segments=part.failed_segments | {(field, code) for code in codes},
            segment_amounts_by_coin=part.segment_amounts_by_coin | amounts,
        )


@dataclass(frozen=True, slots=True)
class CohortAnalysis:
    parts: list[TablesToRead]
    question: FigureSettings
    false_alarm: float
    """For the whole's check, and again for each field's segments together."""

    def whole(self, reference: ScoreCounts | None) -> Cohort:
        """Its name, times and state are left for the caller."""
        settings = self.question
        parts = [part.whole() for part in self.parts]
        parts, cohort, failure = checked(parts, self.false_alarm)
        money = Money.of(parts, cohort, settings.prices, self.false_alarm)
        found = self._figures(cohort, money, reference, _POINTS)
        edges = np.array([band.start for band in found.bands[1:]], np.float64)
        rows = cutoffs(cohort, money.priced, edges, settings)
        supposed, remarks = assumed(cohort, money, edges, settings)
        rival, remarks = None, money.notes + remarks
        if settings.challenger_threshold is not None:
            rival, more = challenger(parts, found.cases.all, settings, self.false_alarm)
            remarks += more
        return Cohort(
            name="",
            start=None,
            end=None,
            state="open",
            valid=not failure,
            partial=False,
            amounts=money.counts,
            losses=money.losses.counts if money.losses else None,
            cutoffs=rows,
            best_cutoff=best_cutoff(rows),
            challenger=rival,
            assumed=supposed,
            exploration=money.spend(cohort, settings.bad_label, settings.prices),
            notes=failure + remarks,
            **found._asdict(),
        )

    def field_checks(self, field: str, most: int) -> FieldChecks:
        """The coins of a field's segments, of which there can be `most`."""
        if note := follows_coin(self.parts, field, self.false_alarm / 2):
            return FieldChecks(note, {})
        found = {
            code: coin_mismatch(read(self._parts_of(field, code)).cases, self._share(most))
            for code in self._codes(field)
        }
        failed = {code: each for code, each in found.items() if each}
        return FieldChecks(None, failed, tuple(self._amounts_by_coin(field, most)))

    def _amounts_by_coin(self, field: str, most: int) -> Iterator[tuple[int, bool]]:
        whole = [part.whole() for part in self.parts]
        priced = read(whole, tables.AMOUNTS).cases
        # Where all have an amount or none has, having one tells nothing of the coin.
        if round(priced.count[priced.size > 0].sum()) in (0, sum_of(whole, tables.CASES)):
            return
        for code in sorted(self._codes(field)):
            cases = read(self._parts_of(field, code), tables.AMOUNTS).cases
            sides = (s for s in (True, False) if amounts_follow_coin(cases, s, self._share(most)))
            yield from ((code, side) for side in sides)

    def segments(
        self,
        field: str,
        names: Mapping[int, str],
        most: int,
        reference: Callable[[int], ScoreCounts | None],
        *,
        checks: FieldChecks,
        compared_with: str | None,
    ) -> tuple[tuple[CohortSegment, ...], tuple[str, ...]]:
        """Those that have a case, by name, and any note on them all."""
        if checks.follows_coin:
            return (), (checks.follows_coin,)
        segments = {}
        for code in sorted(self._codes(field) & names.keys(), key=names.__getitem__):
            mismatch = checks.failed.get(code)
            remarks: tuple[str, ...] = (notes.coin_failed(mismatch),) if mismatch else ()
            parts = self._parts_of(field, code, trusted=mismatch is None)
            cohort = read(parts)
            money = Money.of(parts, cohort, self.question.prices, self._share(most))
            found = self._figures(cohort, money, reference(code), _SEGMENT_POINTS)
            if any((field, code) in part.failed_segments for part in self.parts):
                remarks = (*remarks, notes.SEGMENT_PARTLY_UNTRUSTED)
            segments[code] = CohortSegment(
                segment={field: names[code]},
                valid=not remarks and all(part.trusted for part in parts),
                amounts=money.counts,
                losses=money.losses.counts if money.losses else None,
                notes=remarks + money.notes,
                **found._asdict(),
            )
        groups = FieldGroups(self.parts, field, checks.failed)
        remarks = ()
        if segments and compared_with is not None and segment_code(compared_with) not in segments:
            remarks = (notes.no_reference_group(field, compared_with),)
        return tuple(self._with_gaps(segments, groups, compared_with)), remarks

    def _codes(self, field: str) -> set[int]:
        return set().union(*(part.tables.segments(field) for part in self.parts))

    def _parts_of(self, field: str, code: int, *, trusted: bool = True) -> list[TablesToRead]:
        return [part.segment(field, code, trusted=trusted) for part in self.parts]

    def _share(self, segments: int) -> float:
        return self.false_alarm / 2 / segments

    def _with_gaps(
        self, segments: dict[int, CohortSegment], groups: FieldGroups, compared_with: str | None
    ) -> Iterator[CohortSegment]:
        def group(code: int, *, others: bool = False) -> Group:
            settings, cases = self.question, groups.cases(code, others=others)
            return Group(cases, settings.method, settings.bad_label, settings.audits)

        named = None if compared_with is None else segment_code(compared_with)
        reference = None if named is None else group(named)
        for code, segment in segments.items():
            found = (
                {} if code == named else gaps(group(code), reference or group(code, others=True))
            )
            yield replace(segment, gaps=found, compared_with=compared_with)

    def _figures(
        self, cohort: CohortCases, money: Money, reference: ScoreCounts | None, points: int
    ) -> CohortFigures:
        settings = self.question
        found = findings(cohort, settings, reference, points)
        found.figures.update(
            money.figures(cohort, settings.method, settings.bad_label, settings.prices)
        )
        return found


def checked(
    parts: list[TablesToRead], false_alarm: float
) -> tuple[list[TablesToRead], CohortCases, tuple[str, ...]]:
    """If the coin fails, the parts lose their trust and there is a note."""
    cohort = read(parts)
    if (mismatch := coin_mismatch(cohort.cases, false_alarm)) is None:
        return parts, cohort, ()
    parts = [part._replace(trusted=False) for part in parts]
    return parts, read(parts), (notes.coin_failed(mismatch),)


def chosen_by_coin(part: TablesToRead, false_alarm: float) -> frozenset[tuple[str, bool]]:
    """Where one cohort's own report finds that its amounts or its challenger follow the coin."""
    whole, found = [part.whole()], set()
    if part.tables.names(tables.CASES, tables.AMOUNTS):
        cases = read(whole, tables.AMOUNTS).cases
        sides = (side for side in (True, False) if amounts_follow_coin(cases, side, false_alarm))
        found |= {(tables.AMOUNTS, side) for side in sides}
    if part.tables.names(tables.CASES, tables.CHALLENGER) and coin_mismatch(
        read(whole, tables.CHALLENGER).cases, false_alarm / 2
    ):
        found |= {(tables.CHALLENGER, side) for side in (True, False)}
    return frozenset(found)
