"""The sections that depend on the reader's choice: of a segment, and of a cohort or a span."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import msgspec

from cfstream.monitor.cohorts.records import Cohort, CohortSegment
from cfstream.publish.chart import Chart
from cfstream.publish.cohorts import tables, wording
from cfstream.publish.cohorts.spend import spend_table
from cfstream.publish.review import charts
from cfstream.publish.review.material import CohortMaterial
from cfstream.publish.review.terms import Vocabulary
from cfstream.publish.tables import DisplayTable, IntervalBar
from cfstream.words import setting

EVERYONE = "all"
_TRENDS = ("bad_rate_accepted", "bad_rate", "good_turned_away", "auc", "profit", "acceptance_rate")
TABLE_WIDTH = 130


@dataclass(frozen=True, slots=True)
class Trends:
    """Every cohort, for all cases or for one segment."""

    segment: str | None
    charts: Sequence[Chart]
    table: DisplayTable


def trends(material: CohortMaterial) -> Mapping[str, Trends]:
    """By the segment's name in a URL."""
    monitor = material.monitor
    if not monitor.cohorts:
        return {}
    rows: dict[str, list[Cohort]] = {EVERYONE: list(monitor.cohorts)}
    for cohort in monitor.cohorts:
        for segment in cohort.segments:
            rows.setdefault(_key(segment), []).append(_alone(cohort, segment))
    ordered = [EVERYONE, *sorted(rows.keys() - {EVERYONE})]
    return {key: _trends(material, rows[key], None if key == EVERYONE else key) for key in ordered}


def details(material: CohortMaterial) -> Mapping[str, Cohort]:
    """By name: the spans, and then the cohorts from the latest back."""
    monitor = material.monitor
    every = [*filter(None, [monitor.overall]), *material.spans.values(), *monitor.cohorts[::-1]]
    return {cohort.name: cohort for cohort in every}


def spend(material: CohortMaterial) -> DisplayTable:
    """From the latest cohort back. Without money it counts the cases alone."""
    cohorts = wording.with_overall(material.monitor)[::-1]
    if (table := spend_table(cohorts)).rows:
        return table
    rows = [[each.name, f"{each.cases.explored:,}"] for each in cohorts if each.cases.explored]
    return replace(table, rows=rows, caption="Set `gain` and `loss` to see the cost.")


def assumptions(material: CohortMaterial) -> Iterator[str]:
    """What the user has declared, and no check can confirm."""
    settings, terms = material.settings, material.terms
    yield "Every decision is logged, and cases are let through at random with the logged chance."
    if settings.maturity:
        yield f"An outcome is final after {settings.maturity}."
    if settings.missing_label is not None:
        silent = "bad" if settings.missing_label == terms.bad_label else "good"
        yield f"An accepted case of which nothing is heard counts as {silent}."
    if settings.labels_complete:
        yield "Every explored case has its outcome."
    if not settings.reactive:
        yield "Exploring one case changes no other case of its period."
    if settings.loss is not None:
        unit = "unit of its amount" if material.monitor.profit_per == "amount" else "case"
        gain, loss = setting(settings.gain or 0), setting(settings.loss)
        yield f"A good case earns {gain} and a bad one costs {loss}, for each {unit}."


def plan_command(material: CohortMaterial) -> str:
    target = "" if material.settings.target else " --target figure=bad_rate,within=0.03"
    return (
        f"cfstream plan --config cfstream.toml --name {shlex.quote(material.monitor.name)}{target}"
    )


def _trends(material: CohortMaterial, cohorts: Sequence[Cohort], segment: str | None) -> Trends:
    targets = [t for t in material.settings.target if (t.segment is None) == (segment is None)]
    targets = [
        t for t in targets if segment is None or t.segment in (segment, segment.partition("=")[2])
    ]
    found = []
    for name in dict.fromkeys([*(target.figure for target in targets), *_TRENDS]):
        goals = [
            x for t in targets if t.figure == name for x in (t.at_most, t.at_least) if x is not None
        ]
        points = [(cohort, cohort.figures.get(name)) for cohort in cohorts]
        found.append(charts.trend(name, points, goals, material.terms))
    table = tables.cohorts(f"Each {material.monitor.cohort}", cohorts[::-1], TABLE_WIDTH)
    return Trends(segment, [chart for chart in found if chart], table)


def bands(cohort: Cohort, terms: Vocabulary) -> DisplayTable:
    table = tables.bands(cohort)
    return replace(table, caption=terms.reworded(table.caption))


def figures(cohort: Cohort, terms: Vocabulary) -> DisplayTable:
    rows, bars = [], []
    for name in wording.LABELS | cohort.figures:
        if figure := cohort.figures.get(name):
            kind, is_exact = wording.label(name), figure.lower == figure.upper
            naive = "" if is_exact else wording.number(name, figure.labelled_only)
            rows.append([kind.name, terms.limits(name, figure), naive])
            drawn = kind.is_share and figure.lower >= 0
            seen = None if is_exact else figure.labelled_only
            bars.append(
                IntervalBar(figure.lower, figure.upper, seen, floor=figure.floor)
                if drawn
                else IntervalBar()
            )
    caption = "One number is exact. Booked cases are those really accepted, however that was."
    return DisplayTable(
        f"Figures for {cohort.name}", ["", "Certified", "Known outcomes alone"], rows, caption, bars
    )


def _key(segment: CohortSegment) -> str:
    return ", ".join(f"{field}={value}" for field, value in segment.segment.items())


def _alone(cohort: Cohort, segment: CohortSegment) -> Cohort:
    return msgspec.structs.replace(
        cohort, valid=segment.valid, cases=segment.cases, figures=segment.figures
    )
