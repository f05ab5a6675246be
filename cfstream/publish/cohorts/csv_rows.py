"""A cohort report as one long table, with a row for each figure. See docs/guides/cohorts.md."""

import csv
import io
import re
from collections.abc import Iterator
from typing import Final, TypeAlias

import msgspec

from cfstream.bounds.cohort.figure import Figure
from cfstream.monitor.cohorts.records import CaseCounts, Cohort, CohortReport, CohortSegment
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
                for table, rows in _TABLES.items():
                    own["table"] = table
                    yield from (own | row for row in rows(subject))


def _cases(subject: Cohort | CohortSegment) -> Iterator[_Row]:
    for name, count in msgspec.structs.asdict(subject.cases).items():
        yield {"cases": count, "figure": name}


def _figures(subject: Cohort | CohortSegment) -> Iterator[_Row]:
    for name, figure in subject.figures.items():
        yield {"cases": subject.cases.all} | _figure(name, figure, subject.cases)


def _bands(subject: Cohort | CohortSegment) -> Iterator[_Row]:
    for band in subject.bands:
        about: _Row = {"score_from": band.start, "score_to": band.end, "cases": band.cases}
        for name in ("bad_rate", "calibration_gap"):
            yield about | _figure(name, getattr(band, name), subject.cases)


def _gaps(subject: Cohort | CohortSegment) -> Iterator[_Row]:
    if isinstance(subject, CohortSegment):
        about: _Row = {"cases": subject.cases.all, "compared_with": subject.compared_with}
        for name, gap in subject.gaps.items():
            yield about | _figure(name, gap, subject.cases)


def _amounts(subject: Cohort | CohortSegment) -> Iterator[_Row]:
    for name, count in msgspec.structs.asdict(subject.amounts).items() if subject.amounts else ():
        yield {"cases": count, "figure": name}


def _cutoffs(subject: Cohort | CohortSegment) -> Iterator[_Row]:
    for row in subject.cutoffs if isinstance(subject, Cohort) else ():
        about: _Row = {"score_from": row.threshold, "cases": row.accepted}
        for name in ("bad_rate_accepted", "profit_change"):
            yield about | _figure(name, getattr(row, name), subject.cases)


def _challenger(subject: Cohort | CohortSegment) -> Iterator[_Row]:
    if not isinstance(subject, Cohort) or (rival := subject.challenger) is None:
        return
    about: _Row = {"score_from": rival.threshold, "cases": rival.cases}
    for name in ("error_rate_change", "profit_change", "auc_change"):
        yield about | _figure(name, getattr(rival, name), subject.cases)
    for name, swapped in (("swap_in", rival.swap_in), ("swap_out", rival.swap_out)):
        about["cases"] = swapped.cases
        yield about | _figure(f"{name}_bad_rate", swapped.bad_rate, subject.cases)


def _exploration(subject: Cohort | CohortSegment) -> Iterator[_Row]:
    if isinstance(subject, Cohort) and (spend := subject.exploration) and spend.cost:
        yield {"cases": spend.cases} | _figure("cost", spend.cost, subject.cases)


def _targets(subject: Cohort | CohortSegment) -> Iterator[_Row]:
    for each in subject.targets if isinstance(subject, Cohort) else ():
        about: _Row = {"cases": each.cases, "target": each.name, "status": each.status}
        yield about | _figure(each.figure, each.value, subject.cases)


def _losses(subject: Cohort | CohortSegment) -> Iterator[_Row]:
    if losses := subject.losses:
        yield {"cases": losses.known, "figure": "known", "labelled_only": losses.total}
        yield from ({"cases": getattr(losses, n), "figure": n} for n in ("missing", "unusable"))


def _assumed(subject: Cohort | CohortSegment) -> Iterator[_Row]:
    """Each name is marked, so that a filter on a certified figure never picks one up."""
    if isinstance(subject, Cohort) and (found := subject.assumed):
        supposed = msgspec.structs.replace(subject, figures=found.figures, cutoffs=found.cutoffs)
        for row in (*_figures(supposed), *_cutoffs(supposed)):
            at = "cutoff_" * ("score_from" in row)
            yield row | {"figure": f"assumed_{at}{row['figure']}"}


def _vintage(subject: Cohort | CohortSegment) -> Iterator[_Row]:
    if isinstance(subject, Cohort) and (curve := subject.vintage):
        for point in curve.points:
            row = _figure("bad_rate", point.bad_rate, subject.cases)
            guess = (
                2 * point.reached < curve.cases or 2 * point.bad_rate.floor > point.bad_rate.lower
            )
            yield row | {"age_days": point.days, "cases": point.reached, "estimate_is_guess": guess}


def _figure(name: str, figure: Figure | None, cases: CaseCounts) -> _Row:
    if figure is None:
        return {"figure": name}
    numbers: _Row = msgspec.structs.asdict(figure)
    return numbers | {"figure": name, "estimate_is_guess": is_guess(figure, cases)}


def _cell(value: str | float | None) -> str | float | None:
    if isinstance(value, bool):
        return str(value).lower()
    return _BEFORE_FORMULA.sub("'", printable(value)) if isinstance(value, str) else value


_TABLES = {
    "cases": _cases,
    "figures": _figures,
    "bands": _bands,
    "gaps": _gaps,
    "amounts": _amounts,
    "cutoffs": _cutoffs,
    "challenger": _challenger,
    "exploration": _exploration,
    "targets": _targets,
    "vintage": _vintage,
    "losses": _losses,
    "assumed": _assumed,
}
