"""A cohort report as one long table, with a row for each figure. See docs/guides/cohorts.md."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Final, TypeAlias

import msgspec

from cfstream.bounds.cohort.figure import Figure
from cfstream.monitor.cohorts.records import CaseCounts, Cohort, CohortReport, CohortSegment, CutOff
from cfstream.monitor.setup.target import CHANGES
from cfstream.publish.cohorts.wording import is_guess
from cfstream.words import printable

COLUMNS: Final = (
    *("monitor", "cohort", "start", "end", "state", "valid", "partial"),
    *("segment_field", "segment", "table", "score_from", "score_to", "cases", "figure"),
    *("estimate", "lower", "upper", "floor", "labelled_only", "estimate_is_guess", "notes"),
    *("target", "status"),
    "compared_with",
    "age_days",
)

_Row: TypeAlias = dict[str, str | float | None]

# A spreadsheet that splits on semicolons starts a cell after each.
_BEFORE_FORMULA = re.compile(r'(?:^|(?<=;))(?=[\s"]*[=+\-@＝＋－＠])')


def render_csv(report: CohortReport) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS, lineterminator="\n")
    writer.writeheader()
    writer.writerows(
        {key: _cell(value) for key, value in row.items()} for row in report_rows(report)
    )
    return text.getvalue()


def report_rows(report: CohortReport) -> Iterator[_Row]:
    for monitor in report.monitors:
        for cohort in filter(None, (*monitor.cohorts, monitor.overall)):
            about: _Row = {"monitor": monitor.name, "cohort": cohort.name}
            about |= {key: getattr(cohort, key) for key in ("start", "end", "state", "partial")}
            subjects: tuple[Cohort | CohortSegment, ...] = (cohort, *cohort.segments)
            for subject in subjects:
                notes = dict.fromkeys((*monitor.notes, *cohort.notes, *subject.notes))
                own: _Row = about | {"valid": subject.valid, "notes": " ".join(notes)}
                if isinstance(subject, CohortSegment):
                    own["segment_field"] = ", ".join(subject.segment)
                    own["segment"] = ", ".join(subject.segment.values())
                yield from (own | {"table": table} | row for table, row in _rows(subject))


def _rows(subject: Cohort | CohortSegment) -> Iterator[tuple[str, _Row]]:
    """Each with the name of its table."""
    figure, cases = partial(_figure, cases=subject.cases), subject.cases
    for name, count in msgspec.structs.asdict(cases).items():
        yield "cases", {"cases": count, "figure": name}
    for name, each in subject.figures.items():
        yield "figures", {"cases": cases.all} | figure(name, each)
    for band in subject.bands:
        about: _Row = {"score_from": band.start, "score_to": band.end, "cases": band.cases}
        for name in ("bad_rate", "calibration_gap"):
            yield "bands", about | figure(name, getattr(band, name))
    if isinstance(subject, CohortSegment):
        about = {"cases": cases.all, "compared_with": subject.compared_with}
        yield from (("gaps", about | figure(name, gap)) for name, gap in subject.gaps.items())
    for name, count in msgspec.structs.asdict(subject.amounts).items() if subject.amounts else ():
        yield "amounts", {"cases": count, "figure": name}
    if isinstance(subject, Cohort):
        yield from _rows_of_a_whole(subject)
    if losses := subject.losses:
        yield "losses", {"cases": losses.known, "figure": "known", "labelled_only": losses.total}
        for name in ("missing", "unusable"):
            yield "losses", {"cases": getattr(losses, name), "figure": name}
    if isinstance(subject, Cohort) and (found := subject.assumed):
        # Each name is marked, so that a filter on a certified figure never picks one up.
        for name, each in found.figures.items():
            yield "assumed", {"cases": cases.all} | figure(f"assumed_{name}", each)
        yield from (("assumed", row) for row in _cutoffs(found.cutoffs, cases, "assumed_cutoff_"))


def _rows_of_a_whole(cohort: Cohort) -> Iterator[tuple[str, _Row]]:
    figure = partial(_figure, cases=cohort.cases)
    yield from (("cutoffs", row) for row in _cutoffs(cohort.cutoffs, cohort.cases))
    if rival := cohort.challenger:
        about: _Row = {"score_from": rival.threshold, "cases": rival.cases}
        for name in CHANGES:
            yield "challenger", about | figure(name, getattr(rival, name))
        for name, swapped in (("swap_in", rival.swap_in), ("swap_out", rival.swap_out)):
            about["cases"] = swapped.cases
            yield "challenger", about | figure(f"{name}_bad_rate", swapped.bad_rate)
    if (spend := cohort.exploration) and spend.cost:
        yield "exploration", {"cases": spend.cases} | figure("cost", spend.cost)
    for each in cohort.targets:
        about = {"cases": each.cases, "target": each.name, "status": each.status}
        yield "targets", about | figure(each.figure, each.value)
    if curve := cohort.vintage:
        for point in curve.points:
            rate = point.bad_rate
            guess = 2 * point.reached < curve.cases or 2 * rate.floor > rate.lower
            about = {"age_days": point.days, "cases": point.reached, "estimate_is_guess": guess}
            yield "vintage", figure("bad_rate", rate) | about


def _cutoffs(rows: Sequence[CutOff], cases: CaseCounts, mark: str = "") -> Iterator[_Row]:
    for row in rows:
        about: _Row = {"score_from": row.threshold, "cases": row.accepted}
        for name in ("bad_rate_accepted", "profit_change"):
            yield about | _figure(mark + name, getattr(row, name), cases)


def _figure(name: str, figure: Figure | None, cases: CaseCounts) -> _Row:
    if figure is None:
        return {"figure": name}
    numbers: _Row = msgspec.structs.asdict(figure)
    return numbers | {"figure": name, "estimate_is_guess": is_guess(figure, cases)}


def _cell(value: str | float | None) -> str | float | None:
    if isinstance(value, bool):
        return str(value).lower()
    return _BEFORE_FORMULA.sub("'", printable(value)) if isinstance(value, str) else value
