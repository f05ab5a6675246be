"""`cfstream replay`"""

import sys

import click
from rich.console import Console

from cfstream.cli.options import Setup, monitor_options, require_a_target
from cfstream.cli.replaying import (
    advise_monitors,
    materials,
    plan_for_targets,
    replay_files,
    with_target_plans,
)
from cfstream.monitor.cohorts.targets.standing import BLOCKED, BREACHED
from cfstream.monitor.engine import ReportDetail
from cfstream.publish.review.summary import summary
from cfstream.publish.terminal import print_report
from cfstream.publish.wording import with_label_words
from cfstream.snapshot import MonitorReport, is_whole

FAILED_ON_STATUS = 3


@click.command("replay")
@click.option("--json", "as_json", is_flag=True, help="Print the snapshot, not the report.")
@click.option("--segment-bands", is_flag=True, help="Give segments their bands in the snapshot.")
@click.option(
    "--fail-on",
    multiple=True,
    type=click.Choice(["blocked", "stalled", "pending", "invalid", "breached"]),
    help="Exit with 3 if a monitor is in this state. Repeat for more.",
)
@monitor_options
def command(
    as_json: bool,
    segment_bands: bool,
    fail_on: tuple[str, ...],
    setup: Setup,
) -> None:
    """Read event files and print the final report.

    A FILE is CSV, JSON Lines or Parquet, compressed or not; - is standard input.
    """
    if "breached" in fail_on:
        require_a_target(setup)
    if not setup.files:
        raise click.UsageError(
            "Missing argument 'FILE...'. Give event files, or --sql and --query."
        )
    engine = replay_files(setup)
    plans = advise_monitors(engine, setup, ["blocked"])
    snapshot = engine.snapshot(ReportDetail.SEGMENT_BANDS if segment_bands else ReportDetail.FULL)
    snapshot = engine.with_target_alerts(snapshot)
    for_targets = plan_for_targets(engine, setup, snapshot)
    snapshot = with_target_plans(snapshot, for_targets)
    wholes = list(filter(is_whole, snapshot.monitors))
    if as_json:
        click.echo(snapshot.to_json().encode())
    else:
        latest = {report.name: engine.cohorts_after_drift(report) for report in wholes}
        worded = with_label_words(snapshot, setup.input_format.labels.in_words())
        cohorts = materials(engine, setup, for_targets, segments=False)
        leads = {one.name: summary(one, cohorts[one.name], plans.get(one.name)) for one in wholes}
        print_report(worded, Console(), latest, leads)
    if any(_states(report) & set(fail_on) for report in wholes):
        sys.exit(FAILED_ON_STATUS)


def _states(report: MonitorReport) -> set[str | None]:
    """A blocked target stays blocked when the monitor turns invalid."""
    alerts = {alert.name for alert in report.alerts}
    blocked = BLOCKED in alerts or any(label.blocked for label in report.labels.values())
    return {
        report.status,
        "blocked" if blocked else None,
        "breached" if BREACHED in alerts else None,
    }
