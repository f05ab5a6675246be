"""The report that `cohorts` prints."""

from collections.abc import Iterator, Sequence

from rich.console import Console

from cfstream.interfaces import spelt
from cfstream.monitor.cohorts.records import Cohort, CohortReport, MonitorCohorts
from cfstream.publish.cohorts import alternatives, assumed, gaps, tables, vintage, wording
from cfstream.publish.cohorts.spend import spend_table
from cfstream.publish.cohorts.targets import print_targets
from cfstream.publish.printer import Printer
from cfstream.times import describe_moment

_MOST_SEGMENTS = 12


def print_cohorts(report: CohortReport, console: Console, show: str | None = None) -> None:
    """`show` names a cohort to print in full, as a lone one always is."""
    out = Printer(console)
    for monitor in report.monitors:
        out.paragraph(_title(monitor), "bold")
        every = wording.with_overall(monitor)
        if not every:
            for note in monitor.notes or ["There are no cases yet."]:
                out.paragraph(note)
        elif show is None and len(every) > 1:
            _print_all(out, monitor, every)
        else:
            _print_one(out, monitor, wording.named(monitor, show) or every[0])
        console.line()
    if report.as_of:
        out.paragraph(f"As of {describe_moment(report.as_of)}.", "dim")


def _title(monitor: MonitorCohorts) -> str:
    zone = f", in {monitor.zone}" * (monitor.zone != "UTC")
    return monitor.name + f": cohorts by {monitor.cohort}{zone}" * bool(monitor.cohorts)


def _print_all(out: Printer, monitor: MonitorCohorts, every: Sequence[Cohort]) -> None:
    featured = wording.featured(monitor)
    assert featured is not None
    _print_finding(out, monitor, featured)
    out.table(tables.cohorts(f"Each {monitor.cohort}", every, out.width))
    print_targets(out, every)
    out.table(spend_table(every))
    out.table(vintage.side_by_side(monitor.cohorts, out.width))
    _print_alternatives(out, monitor, monitor.overall or featured)
    out.table(tables.bands(featured))
    _print_segments(out, featured, _MOST_SEGMENTS)
    out.section("Notes", [*wording.notes(monitor, every), *_segment_notes(featured)])
    more = f"{spelt('show', featured.name)}{spelt('exports')} give every figure."
    out.section("How to read this", [*wording.how_to_read(monitor, every), more])


def _print_one(out: Printer, monitor: MonitorCohorts, cohort: Cohort) -> None:
    _print_finding(out, monitor, cohort)
    print_targets(out, [cohort])
    out.table(tables.figures(cohort))
    _print_alternatives(out, monitor, cohort)
    out.table(tables.cases(cohort))
    out.table(spend_table([cohort]))
    out.table(tables.bands(cohort))
    out.table(vintage.of_one(cohort))
    out.table(tables.distributions(cohort))
    _print_segments(out, cohort, None)
    out.section("Notes", [*wording.notes(monitor, [cohort]), *_segment_notes(cohort)])
    out.section("How to read this", wording.how_to_read(monitor, [cohort]))


def _print_finding(out: Printer, monitor: MonitorCohorts, cohort: Cohort) -> None:
    out.paragraph(wording.finding(monitor, cohort), "bold")
    if not monitor.cohorts:
        out.paragraph(wording.no_times())
    out.section("What changed", wording.changes(monitor, cohort))
    out.section(f"What is unknown in {cohort.name}", wording.unknowns(cohort))


def _print_alternatives(out: Printer, monitor: MonitorCohorts, cohort: Cohort) -> None:
    found = [*alternatives.on_cutoffs(monitor, cohort), *alternatives.on_challenger(cohort)]
    over = "all these cases" if cohort is monitor.overall else cohort.name
    out.section(f"What another policy would have done in {over}", found)
    out.table(alternatives.cutoffs(cohort))
    out.table(alternatives.challenger(cohort))
    out.table(assumed.figures(cohort))
    out.table(assumed.cutoffs(cohort))


def _print_segments(out: Printer, cohort: Cohort, most: int | None) -> None:
    for field, segments in tables.by_field(cohort).items():
        out.table(tables.segments(cohort, field, out.width, most))
        out.section(f"Gaps by {field} in {cohort.name}", list(gaps.findings(field, segments)))
        out.table(gaps.table(cohort.name, field, segments[:most]))


def _segment_notes(cohort: Cohort) -> Iterator[str]:
    for segment in cohort.segments:
        name = ", ".join(f"{field} = {value}" for field, value in segment.segment.items())
        yield from (f"{cohort.name}, {name}: {note}" for note in segment.notes)
