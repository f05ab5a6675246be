"""A cohort report arranged in tables."""

from collections.abc import Sequence
from dataclasses import replace

from rich.cells import cell_len

from cfstream.bounds.cohort.figure import Figure
from cfstream.monitor.cohorts.records import CaseCounts, Cohort, CohortSegment, ScoreBand
from cfstream.publish.cohorts.wording import (
    LABELS,
    flags,
    is_guess,
    label,
    limits,
    number,
    segment_name,
)
from cfstream.publish.tables import DisplayTable
from cfstream.words import bound, percent, printable, setting

# The most wanted first: a narrow terminal loses the last.
_COLUMNS = (
    "bad_rate",
    "bad_rate_accepted",
    "profit",
    "good_turned_away",
    "auc",
    "acceptance_rate",
    "error_rate",
    "psi",
)
_FEWEST_COLUMNS = 2
_GAP = 2
_WIDEST_NAME = 20
_CASES = {
    "all": "All",
    "accepted": "Accepted by the threshold",
    "explored": "Explored",
    "censored": "Declined with no chance of exploration",
    "pending": "Label still to come",
    "lost": "Label will never come",
    "overrides": "Overridden",
    "declined_by_person": "Declined by a person",
}
_MEANINGS = {
    "bad_rate_accepted": "the bad rate among the cases that the threshold accepts",
    "good_turned_away": "the share of good cases that it declines",
    "auc": "how well scores rank cases, from 0.5 for luck to 1",
    "psi": "how far scores have moved from the baseline or the first cohort",
}
_WITHHELD = "unknown"


def cohorts(title: str, shown: Sequence[Cohort], width: int) -> DisplayTable:
    rows = [[each.name, each.state, f"{each.cases.all:,}"] for each in shown]
    # A remark takes its state's place, which is nearly always "final", to keep the rows short.
    for row, cohort in zip(rows, shown, strict=True):
        if remarks := flags(cohort):
            row[1] = ", ".join([cohort.state] * (cohort.state != "final") + remarks)
    figures = [each.figures for each in shown]
    return _with_figures(DisplayTable(title, ["", "State", "Cases"], rows), figures, width)


def by_field(cohort: Cohort) -> dict[str, list[CohortSegment]]:
    """Each field's segments, the largest first."""
    found: dict[str, list[CohortSegment]] = {", ".join(s.segment): [] for s in cohort.segments}
    for each in sorted(cohort.segments, key=lambda segment: -segment.cases.all):
        found[", ".join(each.segment)].append(each)
    return found


def segments(cohort: Cohort, field: str, width: int, most: int | None) -> DisplayTable:
    every = by_field(cohort)[field]
    shown = every[:most]
    rows = [[segment_name(each.segment), f"{each.cases.all:,}"] for each in shown]
    title = f"{cohort.name} by {field}"
    if len(shown) < len(every):
        title += f": the largest {len(shown):,} of {len(every):,}"
    table = DisplayTable(title, ["", "Cases"], rows)
    return replace(_with_figures(table, [each.figures for each in shown], width), caption="")


def bands(cohort: Cohort) -> DisplayTable:
    """Empty if one band holds every case, since the cohort's own figures then say it all."""
    filled = [band for band in cohort.bands if band.cases]
    names = ["bad_rate"] + ["calibration_gap"] * any(band.calibration_gap for band in filled)
    rows = [
        [band_name(band), f"{band.cases:,}", *(limits(n, getattr(band, n)) for n in names)]
        for band in filled
    ]
    return DisplayTable(
        f"{cohort.name} by score",
        ["", "Cases", *(label(name).name for name in names)],
        rows if len(rows) > 1 else [],
        "The calibration gap is the mean score less the share of label 1." * (len(names) > 1),
    )


def figures(cohort: Cohort) -> DisplayTable:
    rows = []
    for name in LABELS | cohort.figures:
        if figure := cohort.figures.get(name):
            rows.append([label(name).name, *_in_full(name, figure, cohort.cases)])
    caption = (
        'Only the certified column has a guarantee. "Labelled only" is what an ordinary monitor '
        "would say. Booked cases are those really accepted, with overrides and exploration."
    )
    if any(_WITHHELD in row[1:] for row in rows):
        caption += f' An estimate is "{_WITHHELD}" where it would be a guess at unseen labels.'
    return DisplayTable("Figures", ["", "Certified", "Estimate", "Labelled only"], rows, caption)


def cases(cohort: Cohort) -> DisplayTable:
    rows = [
        [words, f"{count:,}", percent(count / cohort.cases.all)]
        for name, words in _CASES.items()
        if (count := getattr(cohort.cases, name))
    ]
    return DisplayTable("Cases", [], rows)


def distributions(cohort: Cohort) -> DisplayTable:
    rows = [
        [f"Label {name}", bound(each.eta), bound(each.floor)]
        for name, each in cohort.labels.items()
        if each
    ]
    caption = (
        "η is the most by which the picture of a label's scores can be wrong, as a share of that "
        "label's cases. The floor is about the part of it that is owed to labels that never come."
    )
    return DisplayTable("Each label's scores", ["", "η", "Floor"], rows, caption)


def _with_figures(
    table: DisplayTable, by_row: Sequence[dict[str, Figure | None]], width: int
) -> DisplayTable:
    """With as many of the main figures as fit."""
    lines = [list(table.header), *map(list, table.rows)]
    first, *others = (_width(column) for column in zip(*lines, strict=True))
    room = width - min(first, _WIDEST_NAME + _GAP) - sum(others)
    names: list[str] = []
    for name in _COLUMNS:
        if not any(row.get(name) for row in by_row):
            continue
        column = [label(name).heading, *(limits(name, row.get(name), short=True) for row in by_row)]
        room -= _width(column)
        if room < 0 and len(names) >= _FEWEST_COLUMNS:
            break
        names.append(name)
        for line, cell in zip(lines, column, strict=True):
            line.append(cell)
    caption = " ".join(f'"{label(n).heading}" is {_MEANINGS[n]}.' for n in names if n in _MEANINGS)
    return DisplayTable(table.title, lines[0], lines[1:], caption)


def _width(column: Sequence[str]) -> int:
    return _GAP + max(cell_len(printable(cell)) for cell in column)


def _in_full(name: str, figure: Figure, counts: CaseCounts) -> list[str]:
    estimate = _WITHHELD if is_guess(figure, counts) else number(name, figure.estimate)
    if figure.lower == figure.upper:
        estimate = "exact"
    return [limits(name, figure), estimate, number(name, figure.labelled_only)]


def band_name(band: ScoreBand) -> str:
    if band.start is None:
        return "any score" if band.end is None else f"under {setting(band.end)}"
    start = setting(band.start)
    return f"{start} and over" if band.end is None else f"{start} to {setting(band.end)}"
