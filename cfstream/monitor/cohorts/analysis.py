"""A cohort, or several together: its coin is checked, and then its figures are made."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from cfstream.bounds.cohort.coin import coin_mismatch
from cfstream.monitor.cohorts import notes
from cfstream.monitor.cohorts.figures import CohortFigures, FigureSettings, findings
from cfstream.monitor.cohorts.reading import ScoreCounts, TablesToRead, read
from cfstream.monitor.cohorts.records import Cohort, CohortSegment

_POINTS = 40
_SEGMENT_POINTS = 10


@dataclass(frozen=True, slots=True)
class CohortAnalysis:
    parts: list[TablesToRead]
    question: FigureSettings
    false_alarm: float
    """For the whole's check, and again for all the segments' together."""

    def whole(self, reference: ScoreCounts | None) -> Cohort:
        """Its name, times and state are left for the caller."""
        parts = [part._replace(tables=part.tables.whole()) for part in self.parts]
        found, remarks = self._checked(parts, self.false_alarm, reference, _POINTS)
        return Cohort(
            name="",
            start=None,
            end=None,
            state="open",
            valid=not remarks,
            partial=False,
            notes=remarks,
            **found._asdict(),
        )

    def segments(
        self,
        field: str,
        names: Mapping[int, str],
        most: int,
        reference: Callable[[int], ScoreCounts | None],
        *,
        trusted: bool,
    ) -> tuple[tuple[CohortSegment, ...], tuple[str, ...]]:
        """Those that have a case, by name, and any note on them all."""

        def parts_of(code: int | None) -> list[TablesToRead]:
            return [part.segment(field, code, trusted=trusted) for part in self.parts]

        if mismatch := coin_mismatch(read(parts_of(None)).cases, self.false_alarm / 2):
            return (), (notes.field_follows_coin(field, mismatch),)
        present = set().union(*(part.tables.segments(field) for part in self.parts))
        segments = []
        for code in sorted(present & names.keys(), key=names.__getitem__):
            parts, share = parts_of(code), self.false_alarm / 2 / most
            found, remarks = self._checked(parts, share, reference(code), _SEGMENT_POINTS)
            if any(code in part.failed_segments for part in self.parts):
                remarks = (*remarks, notes.SEGMENT_PARTLY_UNTRUSTED)
            valid = not remarks and all(part.trusted for part in parts)
            segment = {field: names[code]}
            segments.append(
                CohortSegment(segment=segment, valid=valid, notes=remarks, **found._asdict())
            )
        return tuple(segments), ()

    def _checked(
        self,
        parts: list[TablesToRead],
        false_alarm: float,
        reference: ScoreCounts | None,
        points: int,
    ) -> tuple[CohortFigures, tuple[str, ...]]:
        """With a note if the coin fails."""
        cohort = read(parts)
        if (mismatch := coin_mismatch(cohort.cases, false_alarm)) is None:
            return findings(cohort, self.question, reference, points), ()
        cohort = read([part._replace(trusted=False) for part in parts])
        return findings(cohort, self.question, reference, points), (notes.coin_failed(mismatch),)
