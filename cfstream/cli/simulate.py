"""`cfstream simulate`: hide known labels as production would, and see whether the bounds hold."""

import sys
from typing import Any, Literal

import click
import msgspec

from cfstream.cli.input_options import input_options
from cfstream.cli.inputs import limit_options
from cfstream.cli.options import cohort_option
from cfstream.cli.progress import reading
from cfstream.cli.simulate_cohorts import decided_within, describe_cohorts, read_dated
from cfstream.cli.simulate_report import describe
from cfstream.errors import CfstreamError
from cfstream.monitor.setup.calendar import Length
from cfstream.monitor.setup.settings import Settings
from cfstream.simulation.cohorts import simulate_cohorts
from cfstream.simulation.runs import Experiment, simulate
from cfstream.simulation.world import SYNTHETIC, Behaviour, Population
from cfstream.stream.baseline import read_labelled
from cfstream.stream.formats import InputFormat

_BASELINE_SIZE = 1000
_RUNS = 100
_COHORT_RUNS = 10
_AS_IF_STEADY = "What follows ignores the times, and treats the file as one steady population."
_EXAMPLES = """\b
Examples:
  cfstream simulate --threshold 0.5 --target-eta 0.08
  cfstream simulate labelled.csv --threshold 0.5 --epsilon 0.2
  cfstream simulate --threshold 0.5 --feedback self-selected --epsilon 0.01
"""


@click.command(epilog=_EXAMPLES, context_settings={"show_default": True})
@click.argument("file", required=False)
@click.option(
    "--population", type=click.Choice(SYNTHETIC), help="In place of a FILE.  [default: smooth]"
)
@click.option("--threshold", type=float, required=True, help="The cut-off on the score.")
@click.option("--epsilon", default=0.0, help="The chance of exploration, or of an audit.")
@click.option("--explore-limit", type=float, help="Explore only as far as this score.")
@click.option(
    "--accept",
    type=click.Choice(["above", "below"]),
    default="above",
    help="Which side of the threshold is accepted.",
)
@click.option(
    "--feedback",
    type=click.Choice(["censored", "self-selected"]),
    default="censored",
    help="What reveals a label.",
)
@click.option("--target-eta", type=float, help="The target that sets the status.")
@click.option(
    "--method",
    type=click.Choice(["certified", "theorem"]),
    default="certified",
    help="Which bound sets the status.",
)
@click.option("--delta", default=0.05, help="The chance that a bound may fail.")
@click.option("--single-look", is_flag=True, help="Narrower bounds, read once at the end.")
@click.option(
    "--fixed-cutoffs", is_flag=True, help="The cut-offs were not chosen from the baseline."
)
@click.option("--baseline-size", type=int, help=f"0 for no baseline.  [default: {_BASELINE_SIZE}]")
@click.option("--arrivals", default=45_000, help="Cases in each run.")
@click.option("--looks", default=8, help="How often each run is read.")
@click.option(
    "--runs",
    type=int,
    help=f"Runs, each with new draws and coins.  [default: {_RUNS}, and {_COHORT_RUNS} of cohorts]",
)
@cohort_option
@click.option("--seed", default=0, help="The same seed gives the same result.")
@click.option(
    "--lost-labels", default=0.0, help="The share of bad outcomes that are never reported."
)
@click.option(
    "--volunteer-rates",
    type=(float, float),
    metavar="RATE0 RATE1",
    help="How often labels 0 and 1 are volunteered, if self-selected.  [default: 0.1 0.5]",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@limit_options
@input_options
def command(
    *,
    file: str | None,
    population: str | None,
    first: str | None,
    last: str | None,
    input_format: InputFormat,
    baseline_size: int | None,
    runs: int | None,
    cohort: Length | Literal["none"] | None,
    lost_labels: float,
    volunteer_rates: tuple[float, float] | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Censor labelled data and compare the bounds with the truth.

    FILE has a score and a label on every row. Baselines and arrivals are drawn from it, or from a
    synthetic population. The monitor gets only the labels that the policy would reveal. If the rows
    have a time, the file is also censored as it stands, and each cohort is set beside its truth.
    """
    if file is not None and population is not None:
        raise click.UsageError("give a FILE or --population, not both")
    sizes = {name: options.pop(name) for name in ("arrivals", "looks", "seed")}
    sizes["runs"] = _RUNS if runs is None else runs
    settings = Settings(name="simulation", cohort=cohort or "month", **options)
    if volunteer_rates is None:
        behaviour = Behaviour(lost_labels)
    elif settings.kind.is_self_selected:
        behaviour = Behaviour(lost_labels, volunteer_rates)
    else:
        raise click.UsageError("--volunteer-rates goes with --feedback self-selected")
    if baseline_size is None:
        baseline_size = _BASELINE_SIZE if settings.kind.has_bands else 0
    experiment = Experiment(settings, baseline_size, behaviour=behaviour, **sizes)
    with reading():
        cases = (
            _read(file, input_format)
            if file is not None
            else Population.synthetic(population or "smooth")
        )
        needs_times = cohort != "none" or first or last
        dated = read_dated(file, input_format) if file and needs_times else None
    if first or last:
        chosen = decided_within(dated, (first, last))
        cases = Population(str(file), chosen.score, chosen.label)
        dated = None if cohort == "none" else chosen
    if dated is None and cohort not in (None, "none"):
        raise click.UsageError(
            "--cohort needs a FILE, not a pipe, whose rows have a time (--field time=NAME)"
        )
    cohort_runs = runs or _COHORT_RUNS

    total = experiment.runs * experiment.arrivals + cohort_runs * len(dated or ())
    with click.progressbar(length=total, file=sys.stderr, hidden=not sys.stderr.isatty()) as bar:
        result = simulate(cases, experiment, bar.update)
        if dated is not None:
            cohorts = simulate_cohorts(
                dated,
                settings,
                behaviour,
                runs=cohort_runs,
                seed=experiment.seed,
                progress=bar.update,
            )
            result = msgspec.structs.replace(result, cohorts=cohorts)
    if as_json:
        click.echo(msgspec.json.encode(result))
        return
    if result.cohorts is not None:
        click.echo(f"{describe_cohorts(result.cohorts, settings.delta)}\n\n{_AS_IF_STEADY}")
    click.echo(describe(result, cases, experiment))


def _read(file: str, input_format: InputFormat) -> Population:
    try:
        cases = read_labelled(file, input_format)
    except CfstreamError as error:
        raise CfstreamError(f"{error} (simulate needs a score and a label on every row)") from None
    return Population(file, cases.score, cases.label)
