"""A plan in words."""

import math

from cfstream.planning.numbers import rounded_up
from cfstream.planning.results import Forecast, Milestone, Plan
from cfstream.policy import Direction
from cfstream.snapshot import TierReport
from cfstream.words import counted, explored

NO_DEADLINE = "No deadline was given, so the plan chose one. Set arrivals or days for your own."


_LONG_DAYS = 730


def summary(plan: Plan, accept: Direction) -> str:
    return _answer(plan, accept) + (too_long(plan.deadline) if plan.recommended else "")


def too_long(milestone: Milestone) -> str:
    """A sentence to add, or nothing."""
    if milestone.days is None or milestone.days <= _LONG_DAYS:
        return ""
    return (
        f" That is {milestone.days / 365.25:,.1f} years, and few populations stay steady for so "
        "long: consider a looser target, or one on the cohorts."
    )


def _answer(plan: Plan, accept: Direction) -> str:
    forecast, within = plan.recommended, f"within {span(plan.deadline)}"
    if forecast is None:
        affordable = "" if plan.budget is None else " within the budget"
        return f"No policy{affordable} is forecast to reach η ≤ {plan.target_eta:g} {within}."
    if plan.expected and plan.expected.arrivals == 0 and forecast.epsilon == 0:
        return f"The target η ≤ {plan.target_eta:g} is forecast to be met with no further arrival."
    reached = eta(forecast.cautious_eta) if plan.target_eta is None else f"{plan.target_eta:g}"
    outcome = f"is forecast to reach η ≤ {reached} {within} in nine runs out of ten"
    if forecast.epsilon == 0:
        opening = "No exploration is needed" if plan.target_eta else "The budget buys nothing"
        return f"{opening}: waiting {outcome}."
    opening = "No change is needed: " if forecast == plan.current else ""
    return sentence(
        f"{opening}{action(forecast, accept)} {outcome}, {price(forecast, plan.cost_unit)}"
    )


def action(forecast: Forecast, accept: Direction) -> str:
    """Such as "exploring 20% of declined cases down to a score of 0.05"."""
    if forecast.epsilon == 0:
        return "not exploring"
    tiers = forecast.tiers or [TierReport(forecast.explore_limit, forecast.epsilon)]
    return f"exploring {explored(tiers, accept)}"


def price(forecast: Forecast, unit: str) -> str:
    """Such as "at a cost of about 1,200 bad acceptances"."""
    noun = "" if unit in ("money", "cost") else f" {unit}"
    return at_a_cost(forecast.expected_cost) + noun if forecast.expected_cost else "at no cost"


def at_a_cost(cost: float) -> str:
    return f"at a {'net gain' if cost < 0 else 'cost'} of about {roughly(abs(cost))}"


def span(milestone: Milestone) -> str:
    """Such as "45,000 arrivals (90 days, by 2027-03-25)"."""
    arrivals = counted(milestone.arrivals, "arrival")
    if milestone.days is None:
        return arrivals
    by = f", by {milestone.date}" if milestone.date else ""
    return f"{arrivals} ({counted(math.ceil(milestone.days), 'day')}{by})"


def eta(value: float) -> str:
    """Rounded up, like every bound."""
    return f"{rounded_up(value, 3):g}"


def roughly(value: float) -> str:
    """Three digits, which is more than a forecast knows."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if abs(rounded) >= 100 else f"{rounded:g}"


def sentence(text: str) -> str:
    return text[0].upper() + text[1:] + "."
