"""What `cfstream plan` is asked about the cohorts, and its answer as a person reads it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import msgspec
from rich.console import Console

from cfstream.cli.flags import parsed
from cfstream.config import MonitorConfig
from cfstream.errors import CfstreamError
from cfstream.monitor.setup.settings import Settings
from cfstream.monitor.setup.target import Target
from cfstream.planning.cohorts import wording
from cfstream.planning.cohorts.question import CohortQuestion, own_target
from cfstream.planning.cohorts.results import CohortForecast, CohortPlan
from cfstream.planning.wording import roughly
from cfstream.policy import Policy, all_tiers
from cfstream.publish.printer import Printer
from cfstream.publish.tables import DisplayTable
from cfstream.words import chance, setting


def _settle(given: str) -> tuple[float | str, int]:
    what, _, span = given.replace(" ", "").partition(",over=")
    if what == "challenger":
        return what, int(span or 1)
    if what.startswith("cutoff=") and math.isfinite(cutoff := float(what.split("=", 1)[1])):
        return cutoff, int(span or 1)
    raise ValueError


settle_option = click.option(
    "--settle",
    metavar="cutoff=X|challenger",
    callback=parsed(_settle, "cutoff=0.4, challenger or challenger,over=3"),
    help="Plan to learn whether this is better than the threshold. It may end in ,over=N.",
)


def chosen_question(
    monitor: MonitorConfig,
    targets: Sequence[Target],
    settle: tuple[float | str, int] | None,
    prices: dict[str, Any],
    *,
    eta: float | None,
    budget: float | None,
) -> tuple[Settings, CohortQuestion] | None:
    """With the monitor's settings as the flags would have them. None for a plan about η."""
    settings = monitor.settings
    if len(targets) + (settle is not None) + (eta is not None) > 1:
        raise CfstreamError("a plan is for one target: give one --target, --settle or --target-eta")
    if not (targets or settle):
        is_own = settings.target or (settings.cohort_budget is not None and budget is None)
        if eta is not None or settings.target_eta is not None or not is_own:
            return None
    given = {key: value for key, value in prices.items() if value is not None}
    if settings.loss is None and monitor.plan.loss is not None:
        given = {"loss": monitor.plan.loss, "gain": monitor.plan.gain} | given
    given |= {"target": tuple(targets)} if targets else {}
    settings = Settings(**(msgspec.structs.asdict(settings) | given))
    if settle is None:
        question = CohortQuestion(targets[0] if targets else own_target(settings))
    else:
        question = CohortQuestion.settling(settle[0], settings, over=settle[1])
    return settings, replace(question, budget=settings.cohort_budget if budget is None else budget)


def print_cohort_plan(plan: CohortPlan, console: Console, written_to: Path | None) -> None:
    out, names = Printer(console), plan.planned_from
    out.paragraph(plan.summary, "bold" if plan.feasible or not plan.remedies else "bold red")
    source = " to ".join(dict.fromkeys((names[0], names[-1]))) if names else "cases without a time"
    out.paragraph(
        f"Planned from {source}, for about {roughly(plan.cases)} cases a {plan.cohort}. "
        "Every figure is a forecast, with no guarantee.",
        "dim",
    )
    out.table(_forecasts(plan))
    out.section("What stands in the way", [remedy.message for remedy in plan.remedies])
    if plan.recommended is not None:
        out.table(_chances(plan.recommended.policy.policy()))
    if (first := plan.first_step) is not None:
        step = wording.action(first.policy.policy()).removesuffix(",")
        text = f"The cost is a guess, so start by {step} for one {plan.cohort}. Then plan again."
        out.section("A small first step", [text])
    if plan.config is not None:
        serving = f"it is in {written_to}" if written_to else "add --write-policy policy.json"
        out.config([*plan.config.splitlines(), f"# For serving, {serving}."])
    frontier = [
        (
            roughly(p.expected_cost),
            roughly(p.expected_explored),
            wording.half_width(plan.target, p.expected_half_width),
        )
        for p in plan.frontier
    ]
    title = f"What each cost ({plan.cost_unit}) buys"
    out.table(DisplayTable(title, ("Cost", "Explored", "Half-width"), frontier))
    out.section("Notes", plan.notes)


def _forecasts(plan: CohortPlan) -> DisplayTable:
    def column(forecast: CohortForecast) -> dict[str, str]:
        cells = {
            "Half-width": wording.half_width(plan.target, forecast.expected_half_width),
            "  in 9 of 10 runs": wording.half_width(plan.target, forecast.cautious_half_width),
            "  floor": wording.half_width(plan.target, forecast.floor),
            f"Cost ({plan.cost_unit})": roughly(forecast.expected_cost),
            "  in 8 of 10 runs": " to ".join(dict.fromkeys(map(roughly, forecast.cost_range))),
            "  if all are bad": roughly(forecast.worst_cost),
            "Cases explored": roughly(forecast.expected_explored),
            "  bad ones": roughly(forecast.expected_bad),
        }
        if forecast.expected_exposure is not None:
            cells["Amount lent"] = roughly(forecast.expected_exposure)
        if plan.target.within != 0:
            name = "Runs that settle it" if plan.target.within is None else "Runs that meet it"
            cells = {name: f"{forecast.chance_met:.0%}"} | cells
        return cells

    shown = {
        "Recommended": plan.recommended,
        "First step": plan.first_step,
        "In force": plan.current,
    }
    columns = {name: column(forecast) for name, forecast in shown.items() if forecast}
    rows = [(row, *(each[row] for each in columns.values())) for row in columns["In force"]]
    return DisplayTable(f"For each {plan.cohort}", ("", *columns), rows)


def _chances(policy: Policy) -> DisplayTable:
    tiers = all_tiers(policy)
    edges = sorted({over for tier in tiers for over, _ in tier.by_amount})
    onward = "down to" if policy.accept == "above" else "up to"
    header = ["Rest" if t.limit is None else setting(t.limit) for t in tiers]
    names = [f"up to {edges[0]:,.10g}" if edges else "any", *(f"over {e:,.10g}" for e in edges)]
    amounts = [0.0, *(math.nextafter(edge, math.inf) for edge in edges)]
    rows = [
        (name, *(chance(tier.chance(amount)) for tier in tiers))
        for name, amount in zip(names, amounts, strict=True)
    ]
    is_plain = len(tiers) < 2 and not edges
    return DisplayTable(
        f"The chance of exploration, {onward} each score",
        ("Amount", *header),
        [] if is_plain else rows,
    )
