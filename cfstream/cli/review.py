"""`cfstream review`"""

import sys
from pathlib import Path

import click
from msgspec.structs import replace

from cfstream.cli.options import Setup, monitor_options
from cfstream.cli.outputs import check_output
from cfstream.cli.replaying import (
    advise_monitors,
    materials,
    plan_for_targets,
    replay_files,
    require_files_for_limits,
    saved_engine,
)
from cfstream.errors import CfstreamError
from cfstream.monitor.engine import Engine, ReportDetail
from cfstream.publish.page import render_page
from cfstream.publish.review.material import Provenance
from cfstream.publish.review.workbook import render_workbook, require_writer
from cfstream.stream.sql.query import Query

_OTHER_FORMATS = {
    ".pdf": "write the page as .html, and print it from a browser",
    **dict.fromkeys((".xls", ".xlsm", ".ods"), "a workbook must end in .xlsx"),
}


@click.command("review")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    help="Where to write the page, or a workbook if it ends in .xlsx.  [default: standard output]",
)
@monitor_options
def command(output: Path | None, setup: Setup) -> None:
    """Write the review page as one HTML file, which needs no network.

    It reads event FILEs as replay does. With --config and no FILE it shows the daemon's saved
    state, and the daemon may be running.
    """
    if output is None and sys.stdout.isatty():
        raise click.UsageError("Give --output FILE, or redirect standard output.")
    require_files_for_limits(setup)
    path = None if output == Path("-") else output
    is_workbook = path is not None and path.suffix.lower() == ".xlsx"
    if is_workbook:
        require_writer()
    if path is not None:
        check_output("--output", path, setup)
        if (suffix := path.suffix.lower()) in _OTHER_FORMATS:
            raise CfstreamError(f"--output cannot be a {suffix} file: {_OTHER_FORMATS[suffix]}")
    if setup.files:
        engine = replay_files(setup, with_history=not is_workbook)
    else:
        engine = saved_engine(setup, "open the publishing worker's page")
        engine.look()
        engine.record_history()
    page = _review(engine, setup, as_workbook=is_workbook)
    if path is None:
        click.echo(page, nl=False)
    else:
        path.write_bytes(page)
        click.echo(f"Wrote {click.format_filename(path)}", err=True)


def _review(engine: Engine, setup: Setup, *, as_workbook: bool) -> bytes:
    plans = advise_monitors(engine, setup, ["blocked", "pending"])
    snapshot = engine.with_target_alerts(engine.snapshot(ReportDetail.FULL))
    chosen = tuple(report for report in snapshot.monitors if report.name in setup.names)
    for_targets = plan_for_targets(engine, setup, snapshot)
    cohorts = list(materials(engine, setup, for_targets, segments=True).values())
    sources = [each.name if isinstance(each, Query) else Path(each).name for each in setup.files]
    sources = sources or ["the daemon's saved state"]
    provenance = Provenance(sources, rejected=engine.rejected, shared=bool(setup.other_names))
    snapshot = replace(snapshot, monitors=chosen)
    if as_workbook:
        return render_workbook(snapshot, plans, cohorts, provenance)
    return render_page(snapshot, engine.history(), plans, cohorts, provenance).encode()
