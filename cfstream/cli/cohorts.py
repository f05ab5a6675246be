"""`cfstream cohorts`"""

import sys

import click
from msgspec.structs import replace
from rich.console import Console

from cfstream.cli.inputs import in_words
from cfstream.cli.options import Setup, monitor_options, require_a_target
from cfstream.cli.progress import warn
from cfstream.cli.replay import FAILED_ON_STATUS
from cfstream.cli.replaying import replay_files, saved_engine
from cfstream.errors import CfstreamError
from cfstream.monitor.cohorts.records import CohortReport
from cfstream.monitor.cohorts.reporter import CohortReporter, Selection
from cfstream.monitor.cohorts.source import CohortSource
from cfstream.monitor.cohorts.targets.standing import require_amounts
from cfstream.monitor.setup.calendar import UNDATED, Span
from cfstream.publish.cohorts import wording
from cfstream.publish.cohorts.csv_rows import render_csv
from cfstream.publish.cohorts.terminal import print_cohorts
from cfstream.publish.wording import with_label_words

_EXAMPLES = """\b
Examples:
  cfstream cohorts events.csv --threshold 0.5 --epsilon 0.2
  cfstream cohorts events.csv --threshold 0.5 --show 2026-03
  cfstream cohorts --config cfstream.toml --from 2026-Q1 --csv
"""


@click.command("cohorts", epilog=_EXAMPLES)
@click.option("--show", metavar="COHORT", help="Print this cohort, or overall, in full.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, not the report.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, with a row for each figure.")
@click.option(
    "--fail-on",
    multiple=True,
    type=click.Choice(["breached", "blocked"]),
    help="Exit with 3 if a target has this status in a cohort. Repeat for more.",
)
@monitor_options
def command(
    show: str | None,
    as_json: bool,
    as_csv: bool,
    fail_on: tuple[str, ...],
    setup: Setup,
) -> None:
    """Report what happened to each month's cases. The figures hold under drift.

    It reads event FILEs as replay does. With --config and no FILE it reads the daemon's saved
    state, and the daemon may be running.
    """
    if as_json + as_csv + (show is not None) > 1:
        raise click.UsageError(
            "Give only one of --json, --csv and --show. --from and --to choose what is exported."
        )
    first, last = setup.limits
    _check_settings(setup, first, last)
    if fail_on:
        require_a_target(setup)
    if setup.files:
        engine = replay_files(setup, cohorts_only=True)
    else:
        engine = saved_engine(setup, "ask the publishing worker for /api/v1/cohorts")
    require_amounts(sources := setup.sources(engine))
    reporter = CohortReporter()
    report = reporter.report(sources, Selection(first, last, segments=as_json or as_csv))
    if not (as_json or as_csv):
        # Segments take most of the time, and are printed for one cohort only.
        printed = (wording.named(m, show) if show else wording.featured(m) for m in report.monitors)
        names = frozenset(cohort.name for cohort in printed if cohort)
        report = reporter.report(sources, Selection(first, last, segments=names))

    if (first or last) and not any(monitor.cohorts for monitor in report.monitors):
        asked = in_words(setup.limits)
        raise CfstreamError(f"there is no cohort {asked}. {_what_there_is(sources)}")
    if as_json or as_csv:
        if any(monitor.overall and not monitor.cohorts for monitor in report.monitors):
            warn(wording.no_times())
        if as_csv:
            for note in dict.fromkeys(note for each in report.monitors for note in each.notes):
                click.echo(f"Note: {note}", err=True)
        click.echo((render_csv(report) if as_csv else f"{report.to_json()}\n").encode(), nl=False)
    else:
        shown = report if show is None else _holding(report, show, sources)
        print_cohorts(
            with_label_words(shown, setup.input_format.labels.in_words()), Console(), show
        )
    if _statuses(report, show) & set(fail_on):
        sys.exit(FAILED_ON_STATUS)


def _statuses(report: CohortReport, show: str | None) -> set[str]:
    """Of the cohorts shown. `overall` counts only if it is asked for, or is all that there is."""
    return {
        result.status
        for each in report.monitors
        for cohort in ([wording.named(each, show)] if show else each.cohorts or [each.overall])
        for result in (cohort.targets if cohort else ())
        if not result.provisional
    }


def _check_settings(setup: Setup, first: str | None, last: str | None) -> None:
    """Before the reading, which can take long."""
    calendars = [each for monitor in setup.monitors if (each := monitor.settings.calendar)]
    if not calendars:
        where = "--cohort" if setup.config is None else f"cohort in {setup.config.path}"
        raise CfstreamError(
            f'no cohorts are kept, since {where} is "none": choose a length, such as month'
        )
    for calendar in calendars:
        Span.of(calendar, first, last)


def _holding(report: CohortReport, name: str, sources: list[CohortSource]) -> CohortReport:
    """The monitors that have this cohort."""
    monitors = tuple(each for each in report.monitors if wording.named(each, name))
    if not monitors:
        raise CfstreamError(f"--show: no cohort is named {name[:60]!r}. {_what_there_is(sources)}")
    return replace(report, monitors=monitors)


def _what_there_is(sources: list[CohortSource]) -> str:
    kept = [source.counts for source in sources if source.counts]
    for counts in kept:
        if numbers := counts.tables.keys() - {UNDATED}:
            oldest, latest = (counts.calendar.name(pick(numbers)) for pick in (min, max))
            return f"The cohorts run from {oldest} to {latest}."
    if any(counts.tables for counts in kept):
        return "No case there has a time: name its column with --field time=NAME."
    return "Leave out --from, --to and --show to see what there is."
