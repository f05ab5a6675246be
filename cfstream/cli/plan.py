"""`cfstream plan`"""

import functools
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import msgspec
from rich.console import Console

from cfstream.cli.flags import flag
from cfstream.cli.options import Setup, monitor_options
from cfstream.cli.outputs import check_output
from cfstream.cli.plan_cohorts import chosen_question, print_cohort_plan, settle_option
from cfstream.cli.plan_report import print_plan
from cfstream.cli.progress import warn
from cfstream.cli.replaying import new_engine, replay_files, require_files_for_limits
from cfstream.config import MonitorConfig
from cfstream.convert import convert
from cfstream.errors import CfstreamError
from cfstream.monitor.engine import Engine
from cfstream.monitor.setup.target import Target
from cfstream.planning.cohorts.planner import plan_cohorts
from cfstream.planning.planner import Question, make_plan
from cfstream.planning.settings import PlanSettings
from cfstream.planning.start import PlanStart
from cfstream.policy import PolicyRecord
from cfstream.storage import read_engine
from cfstream.storage.checkpoint import read_checkpoint
from cfstream.times import parse_moment

_PRICES = ("gain", "loss", "per_amount")
_ONLY_FOR_ETA = ("arrivals", "days")
_ONLY_FOR_COHORTS = ("safe_budget", "exposure_budget", "max_amount")


def _target_beside_config(command: Callable[..., None]) -> Callable[..., None]:
    """Unlike other settings, these may differ from a config's: "what if the target were 0.05?"."""

    @functools.wraps(command)
    def with_target(**options: Any) -> None:
        target, prices = options["target_eta"], {key: options[key] for key in _PRICES}
        figures = options["target"]
        if options["config"] is not None:
            options |= dict.fromkeys(("target_eta", "target", *_PRICES))
        command(**options, eta=target, figures=figures, prices=prices)

    return with_target


@click.command("plan")
@click.option("--arrivals", type=int, help="The deadline, in further arrivals.")
@click.option("--days", type=float, help="The deadline in days, the wait for outcomes included.")
@click.option("--arrivals-per-day", type=float, help="The rate.  [default: from event times]")
@click.option("--start", metavar="DATE", help="When the policy would begin.  [default: tomorrow]")
@click.option("--budget", type=float, help="The most to spend. Beside --target, for each cohort.")
@settle_option
@click.option(
    "--safe-budget", is_flag=True, default=None, help="Keep a cohort's budget nine times in ten."
)
@click.option("--exposure-budget", type=float, help="The most to lend in a cohort, nine in ten.")
@click.option("--max-amount", type=float, help="Explore no case that asks for more.")
@click.option("--loss-scale", type=float, help="Multiply a loss by exp(distance from θ / this).")
@click.option("--max-epsilon", type=float, help="The highest chance of exploration to consider.")
@click.option("--furthest-limit", type=float, help="The score beyond which none may be accepted.")
@click.option("--allow-tiers", is_flag=True, default=None, help="Explore more where it earns.")
@click.option(
    "--write-policy",
    type=click.Path(path_type=Path, dir_okay=False),
    help="Write the recommended policy here, as JSON.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the plan as JSON.")
@_target_beside_config
@monitor_options
def command(
    *,
    start: str | None,
    budget: float | None,
    as_json: bool,
    eta: float | None,
    figures: list[dict[str, Any]],
    settle: tuple[float | str, int] | None,
    write_policy: Path | None,
    prices: dict[str, Any],
    setup: Setup,
    **plan_flags: Any,
) -> None:
    """Find the cheapest exploration that meets a target in nine runs out of ten.

    The target is on a cohort's figure (--target, --settle) or on η (--target-eta).
    It plans from --baseline for a new monitor, from event FILEs for one that has read them, or
    from --config for a daemon's saved state. The daemon may be running. Every figure is a forecast.
    """
    monitor = _only_monitor(setup)
    name = monitor.settings.name
    require_files_for_limits(setup)
    if write_policy is not None:
        check_output("--write-policy", write_policy, setup)
    if setup.as_of is not None and not setup.files:
        raise click.UsageError("--as-of needs event files.")
    try:
        settings = _overridden(monitor.plan, plan_flags | prices)
        begins = None if start is None else parse_moment(start)
        targets = [convert(table, Target, "--target", Path()) for table in figures]
        of_cohorts = chosen_question(monitor, targets, settle, prices, eta=eta, budget=budget)
        asked = monitor.settings
        if eta is not None or budget is not None:
            asked = msgspec.structs.replace(asked, target_eta=eta)
        question = Question(settings, budget)
    except CfstreamError as error:
        raise click.UsageError(str(error)) from None
    _check_flags(plan_flags, of_cohorts=of_cohorts is not None)
    if of_cohorts is None and budget is None and asked.target_eta is None:
        raise click.UsageError(
            "Give --target-eta, or --budget to see what it buys. For a cohort, give --target."
        )

    engine = replay_files(setup) if setup.files else _engine(setup)
    if begins is not None and begins <= max(engine.latest.values(), default=begins - 1):
        raise CfstreamError(f"--start {start} is not after the latest event: give a later date")
    if of_cohorts is not None:
        what_if, aim = of_cohorts
        (source,) = setup.sources(engine)
        source = replace(source, spec=replace(source.spec, settings=what_if))
        found = plan_cohorts(source, replace(aim, settings=settings, start=begins))
        _write(found.recommended.policy if found.recommended else None, write_policy)
        if as_json:
            click.echo(msgspec.json.encode(found))
        else:
            print_cohort_plan(found, Console(), write_policy)
        return

    _require_valid(engine, name)
    origin = PlanStart.of(engine, name, time.time())
    if prices["per_amount"] and origin.amounts is None:
        raise CfstreamError(
            "--per-amount needs amounts, and neither the baseline nor a cohort has one. Name "
            "their column with --field amount=NAME, or give --per-case with prices for each case"
        )
    if prices["per_amount"] and settings.loss is None:
        raise click.UsageError("--per-amount needs --loss, for each unit of amount.")
    if begins is not None:
        origin = replace(origin, start=begins)
    plan = make_plan(replace(origin, spec=replace(origin.spec, settings=asked)), question)
    if eta is not None and eta != monitor.settings.target_eta:
        note = f"The config has another target: set target_eta = {eta:g} there too."
        plan = msgspec.structs.replace(plan, notes=(*plan.notes, note))
    _write(plan.recommended.policy if plan.recommended else None, write_policy)
    if as_json:
        click.echo(msgspec.json.encode(plan))
    else:
        print_plan(plan, origin, Console())


def _check_flags(flags: dict[str, Any], *, of_cohorts: bool) -> None:
    """A flag that the other kind of plan takes must not be ignored in silence."""
    others = _ONLY_FOR_ETA if of_cohorts else _ONLY_FOR_COHORTS
    for name in (name for name in others if flags[name] is not None):
        use = (
            "--target-eta. A cohort's plan takes over=N in its target"
            if of_cohorts
            else "--target or --settle"
        )
        raise click.UsageError(f"{flag(name)} is for a plan with {use}.")


def _write(policy: PolicyRecord | None, path: Path | None) -> None:
    if path is not None and policy is None:
        warn(f"no policy is recommended, so {path} is not written")
    elif path is not None and policy is not None:
        path.write_text(policy.policy().to_json() + "\n", encoding="utf-8")


def _only_monitor(setup: Setup) -> MonitorConfig:
    if len(setup.monitors) > 1:
        names = ", ".join(monitor.settings.name for monitor in setup.monitors)
        raise click.UsageError(f"A plan is for one monitor: give --name, one of {names}.")
    return setup.monitors[0]


def _overridden(settings: PlanSettings, flags: dict[str, Any]) -> PlanSettings:
    given = {key: value for key, value in flags.items() if value is not None}
    if "arrivals" in given or "days" in given:
        given = {"arrivals": None, "days": None} | given
    return PlanSettings(**(msgspec.structs.asdict(settings) | given))


def _engine(setup: Setup) -> Engine:
    """The saved state where there is one, or else a monitor that has yet to start."""
    engine = None
    if (config := setup.config) is not None:
        if config.scales_out:
            raise CfstreamError(
                f"{config.path} scales out, so no one worker's state is the monitor's: "
                "read the plan on the review page, or give event files"
            )
        if config.state is not None and read_checkpoint(config.state.directory) is not None:
            engine = read_engine(config.state.directory, config.specs())
            engine.look()
        else:
            warn(f"{config.path} has no saved state, so this plan is for a new monitor")
    if engine is None:
        engine = new_engine(setup)
        engine.advance_to(time.time())
    for warning in engine.warnings:
        warn(warning)
    return engine


def _require_valid(engine: Engine, name: str) -> None:
    report = engine.report(name)
    if not report.valid:
        raise CfstreamError(
            f'no exploration helps monitor "{name}" while it is invalid. {report.verdict} '
            "Its cohorts can still be planned for, with --target"
        )
