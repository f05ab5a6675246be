"""`cfstream review`"""

import sys
from pathlib import Path

import click
from msgspec.structs import replace

from cfstream.cli.inputs import Inputs
from cfstream.cli.options import Setup, monitor_options
from cfstream.cli.outputs import check_output
from cfstream.cli.replaying import (
    advise_monitors,
    as_of_option,
    other_monitors,
    plan_for_targets,
    replay_files,
    require_files_for_limits,
    saved_engine,
)
from cfstream.errors import CfstreamError
from cfstream.monitor.cohorts.reporter import CohortReporter, Selection
from cfstream.monitor.engine import Engine, ReportDetail
from cfstream.publish.page import render_page
from cfstream.publish.review.material import CohortMaterial, Provenance
from cfstream.publish.review.workbook import render_workbook, require_writer
from cfstream.stream.sql.query import Query

_OTHER_FORMATS = {
    ".pdf": "write the page as .html, and print it from a browser",
    **dict.fromkeys((".xls", ".xlsm", ".ods"), "a workbook must end in .xlsx"),
}


@click.command("review")
@click.argument("files", nargs=-1, metavar="[FILE]...")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    help="Where to write the page, or a workbook if it ends in .xlsx.  [default: standard output]",
)
@as_of_option
@monitor_options
def command(files: Inputs, output: Path | None, as_of: float | None, setup: Setup) -> None:
    """Write the review page as one HTML file, which needs no network.

    It reads event FILEs as replay does. With --config and no FILE it shows the daemon's saved
    state, and the daemon may be running.
    """
    if output is None and sys.stdout.isatty():
        raise click.UsageError("Give --output FILE, or redirect standard output.")
    require_files_for_limits(setup, files)
    path = None if output == Path("-") else output
    is_workbook = path is not None and path.suffix.lower() == ".xlsx"
    if is_workbook:
        require_writer()
    if path is not None:
        check_output("--output", path, files, setup)
        if (suffix := path.suffix.lower()) in _OTHER_FORMATS:
            raise CfstreamError(f"--output cannot be a {suffix} file: {_OTHER_FORMATS[suffix]}")
    if files:
        engine = replay_files(setup, files, as_of, with_history=not is_workbook)
    else:
        engine = saved_engine(setup, as_of, "open the publishing worker's page")
        engine.look()
        engine.record_history()
    page = _review(engine, setup, files, as_workbook=is_workbook)
    if path is None:
        click.echo(page, nl=False)
    else:
        path.write_bytes(page)
        click.echo(f"Wrote {click.format_filename(path)}", err=True)


def _review(engine: Engine, setup: Setup, files: Inputs, *, as_workbook: bool) -> bytes:
    wanted = {monitor.settings.name for monitor in setup.monitors}
    plans = advise_monitors(engine, setup, ["blocked", "pending"])
    snapshot = engine.with_target_alerts(engine.snapshot(ReportDetail.FULL))
    chosen = tuple(report for report in snapshot.monitors if report.name in wanted)
    reporter, selection = CohortReporter(), Selection(*setup.limits)
    for_targets = plan_for_targets(engine, setup, snapshot)
    cohorts = [
        CohortMaterial.gather(reporter, source, setup.input_format.labels, selection).with_plans(
            for_targets.get(source.settings.name, {}).values()
        )
        for source in engine.cohort_sources()
        if source.settings.name in wanted
    ]
    sources = [each.name if isinstance(each, Query) else Path(each).name for each in files]
    shared = bool(other_monitors(setup))
    provenance = Provenance(
        sources or ["the daemon's saved state"], rejected=engine.rejected, shared=shared
    )
    snapshot = replace(snapshot, monitors=chosen)
    if as_workbook:
        return render_workbook(snapshot, plans, cohorts, provenance)
    return render_page(snapshot, engine.history(), plans, cohorts, provenance).encode()
