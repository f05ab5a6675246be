"""A plan as a person reads it."""

from rich.console import Console

from cfstream.planning import wording
from cfstream.planning.results import Forecast, Plan
from cfstream.planning.start import PlanStart
from cfstream.publish.printer import Printer
from cfstream.publish.tables import DisplayTable
from cfstream.words import bound, setting


def print_plan(plan: Plan, origin: PlanStart, console: Console) -> None:
    out = Printer(console)
    out.paragraph(plan.summary, "bold" if plan.feasible else "bold red")
    out.paragraph(f"{_source(origin)} Every figure is a forecast, with no guarantee.", "dim")
    out.table(DisplayTable("The plan", (), _rows(plan)))
    out.section("Any one of these would do", [remedy.message for remedy in plan.remedies])
    if plan.config is not None and plan.recommended is not None:
        lines = plan.config.splitlines()
        if not origin.settings.kind.is_self_selected:
            lines += ["# In serving:", f"#   {_serving(plan.recommended, origin)}"]
        out.config(lines)
    out.table(_frontier(plan))
    out.section("The paper's trade-off (Equation 1, nominal)", _trade_off(plan))
    out.section("Notes", plan.notes)


def _source(origin: PlanStart) -> str:
    baseline = origin.spec.baseline
    parts = [] if baseline is None else [f"a baseline of {len(baseline.score):,} cases"]
    if origin.arrivals:
        parts.append(f"{origin.arrivals:,} arrivals so far")
    if waiting := round(sum(origin.immature)):
        parts.append(f"{waiting:,} cases that have yet to mature")
    return f"Planned from {' and '.join(parts) or 'no data'}."


def _rows(plan: Plan) -> list[tuple[str, str]]:
    def etas(forecast: Forecast) -> str:
        median = bound(forecast.expected_eta, plan.target_eta)
        cautious = bound(forecast.cautious_eta, plan.target_eta)
        return median if median == cautious else f"{median} ({cautious} in 9 of 10 runs)"

    forecast = plan.recommended
    if forecast is None:
        return []
    rows = [("Deadline", wording.span(plan.deadline))]
    if plan.expected is not None:
        rows.append(("Half of runs get there in", wording.span(plan.expected)))
    rows.append(("η at the deadline", etas(forecast)))
    if plan.current is not None and plan.current != forecast:
        rows.append(("η if nothing changes", etas(plan.current)))
        if plan.current.epsilon:
            rows.append(("Cost if nothing changes", wording.roughly(plan.current.expected_cost)))
    if forecast.epsilon:
        rows.append((f"Cost ({plan.cost_unit})", wording.roughly(forecast.expected_cost)))
    if forecast.epsilon and forecast.expected_bad is not None:
        explored, bad = map(wording.roughly, (forecast.expected_explored, forecast.expected_bad))
        rows.append(("Cases explored", f"{explored}, of which {bad} bad"))
    if plan.break_even_epsilon is not None:
        rows.append(("Least ε that tightens η", setting(plan.break_even_epsilon)))
    return rows


def _serving(forecast: Forecast, origin: PlanStart) -> str:
    arguments = [setting(origin.policy.threshold)]
    if origin.policy.accept == "below":
        arguments.append('accept="below"')
    if forecast.tiers:
        tiers = (
            f"cfstream.Tier(limit={tier.limit}, epsilon={tier.epsilon})" for tier in forecast.tiers
        )
        arguments.append(f"tiers=[{', '.join(tiers)}]")
    elif forecast.epsilon:
        arguments.append(f"epsilon={setting(forecast.epsilon)}")
        if forecast.explore_limit is not None:
            arguments.append(f"explore_limit={setting(forecast.explore_limit)}")
    return f"cfstream.Policy({', '.join(arguments)}, salt=SECRET)"


def _frontier(plan: Plan) -> DisplayTable:
    def row(point: Forecast) -> tuple[str, ...]:
        limit = "no limit" if point.explore_limit is None else setting(point.explore_limit)
        chances = [tier.epsilon for tier in point.tiers] or [point.epsilon]
        return (
            limit if point.epsilon else "no exploration",
            ", ".join(map(setting, chances)),
            wording.roughly(point.expected_cost),
            bound(point.expected_eta, plan.target_eta),
            bound(point.cautious_eta, plan.target_eta),
            "recommended" if point == plan.recommended else "",
        )

    header = ("Limit", "ε", "Cost", "Median η", "η, 9 in 10", "")
    title = f"What each cost ({plan.cost_unit}) buys in {plan.deadline.arrivals:,} arrivals"
    return DisplayTable(title, header, [row(point) for point in plan.frontier])


def _trade_off(plan: Plan) -> list[str]:
    best = plan.trade_off
    if best is None:
        return []
    if best.epsilon == 0:
        return ["No exploration lowers the theorems' chance of missing η by more than it costs."]
    limit = "no limit" if best.explore_limit is None else f"limit {setting(best.explore_limit)}"
    return [
        f"Best at {limit} and ε = {setting(best.epsilon)}, which lowers the theorems' chance of "
        f"missing η by {best.improvement:.3g} at a cost of {best.cost:.3g} (Equation 2)."
    ]
