"""The report that `replay` and `demo` print."""

from collections.abc import Iterable, Mapping, Sequence

from rich.console import Console

from cfstream.monitor.cohorts.records import Cohort
from cfstream.publish import tables, wording
from cfstream.publish.cohorts import tables as cohort_tables
from cfstream.publish.printer import Printer
from cfstream.publish.review.summary import Summary
from cfstream.snapshot import MonitorReport, Snapshot

_MOST_SEGMENTS = 12
_MOST_SEGMENT_ALERTS = 3
_STILL_HOLD = "The latest cohorts, which drift does not void"
_MORE_COHORTS = "For every cohort, run `cfstream cohorts` with the same files and settings."


def print_report(
    snapshot: Snapshot,
    console: Console,
    latest: Mapping[str, Sequence[Cohort]] | None = None,
    summaries: Mapping[str, Summary] | None = None,
) -> None:
    """Print each monitor's verdict and figures, to fit the console's width and encoding.

    `latest` has the cohorts to go on to, for each monitor that drift has voided.
    """
    out = Printer(console)
    for group in tables.groups(snapshot):
        if lead := (summaries or {}).get(group.whole.name):
            _print_summary(out, group.whole.name, lead)
        out.headline(
            "The long-run average" if lead else group.whole.name, wording.status(group.whole)
        )
        _print_monitor(out, group, (latest or {}).get(group.whole.name, ()))
        console.line()
    if snapshot.alerts:
        out.alerts(snapshot.alerts, "Alerts about the sources")
        console.line()
    out.paragraph(wording.events(snapshot), "dim")


def _print_summary(out: Printer, name: str, lead: Summary) -> None:
    out.headline(name, lead.status)
    out.paragraph(lead.headline, "bold")
    if lead.subheading:
        out.paragraph(lead.subheading)
    out.section("What changed", lead.changed)
    out.section("What is not known", lead.unknown)
    out.section("Next step", [f"{lead.step.action} {lead.step.detail}".strip()])
    out.line()


def _print_monitor(out: Printer, group: tables.FigureGroup, latest: Sequence[Cohort]) -> None:
    report = group.whole
    out.paragraph(report.verdict, "bold")
    if latest:
        out.table(cohort_tables.cohorts(_STILL_HOLD, latest, out.width))
        out.paragraph(_MORE_COHORTS)
        out.line()
    out.paragraph(wording.policy(report))
    out.paragraph(wording.average(report))
    out.paragraph(wording.guarantee(report), "dim" if report.valid else "bold magenta")
    out.table(tables.error_rate(report))
    out.section("What is unknown", filter(None, [wording.without_baseline(report)]))
    out.table(tables.bounds(report))
    out.alerts(report.alerts, "Alerts")
    out.section("Notes", report.notes)
    out.table(tables.arrivals(report))
    out.table(tables.outcomes(report))
    out.table(tables.rates(report))
    out.table(tables.windows(group))
    for table in tables.segments(group, _MOST_SEGMENTS):
        out.table(table)
    out.alerts(tables.segment_alerts(group, _MOST_SEGMENT_ALERTS), "Alerts about segments")
    out.section("Assumptions", _assumptions(report))


def _assumptions(report: MonitorReport) -> Iterable[str]:
    for state, heading in (("failed", "Failed"), ("passing", "Passing"), ("unchecked", "Not run")):
        if names := [check.name for check in report.checks if check.state == state]:
            yield f"{heading}: {', '.join(names)}"
