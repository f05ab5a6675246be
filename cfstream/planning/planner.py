"""From where a monitor stands and a question to a plan."""

import math
from dataclasses import dataclass, field, replace

import msgspec

from cfstream.errors import CfstreamError
from cfstream.planning import wording
from cfstream.planning.audits import plan_audits
from cfstream.planning.explain.config_lines import config_lines
from cfstream.planning.explain.notes import notes
from cfstream.planning.explain.remedies import (
    carrying_on,
    larger_budget,
    least_arrivals,
    looser_target,
    remedies,
)
from cfstream.planning.forecast.costs import CostFunction, ExplorationPrices
from cfstream.planning.forecast.forecaster import Forecaster
from cfstream.planning.forecast.quantiles import RunQuantile
from cfstream.planning.forecast.score_bins import ScoreBins
from cfstream.planning.numbers import ladder, rounded_up
from cfstream.planning.results import Milestone, Plan, Remedy
from cfstream.planning.search.frontier import break_even_epsilon, frontier
from cfstream.planning.search.policies import PolicyChoice, Search
from cfstream.planning.search.schedule import milestone, stated_arrivals, usual_arrivals
from cfstream.planning.search.trade_off import best_trade_off
from cfstream.planning.settings import PlanSettings
from cfstream.planning.start import PlanStart

RUNS = 99
# With no deadline, allow the time that exploring no more than this share needs.
_MODEST_EPSILON = 0.2
_RUNS_FOR_A_MEDIAN = 15


@dataclass(frozen=True, slots=True)
class Question:
    """With a budget and no target, it asks what the budget can buy."""

    settings: PlanSettings = field(default_factory=PlanSettings)
    budget: float | None = None
    cost: CostFunction | None = None
    runs: int = RUNS

    def __post_init__(self) -> None:
        if self.budget is not None and not 0 <= self.budget < math.inf:
            raise CfstreamError(f"budget must be 0 or a positive number, not {self.budget}")
        if self.cost is not None and not callable(self.cost):
            raise CfstreamError("cost must be a function; give a flat cost as loss and gain")


def make_plan(origin: PlanStart, question: Question) -> Plan:
    target, budget, settings = origin.settings.target_eta, question.budget, question.settings
    if target is None and budget is None:
        raise CfstreamError("give target_eta, to meet it cheaply, or a budget, to see what it buys")
    if settings.arrivals_per_day is not None:
        origin = replace(origin, arrivals_per_day=settings.arrivals_per_day)
    if origin.settings.kind.is_self_selected:
        return plan_audits(origin, settings, budget)

    search, remarks = _search(origin, question)
    chosen, ways_out = _answer(search, target, budget)
    deadline = milestone(origin, round(search.forecaster.arrivals))
    policy = None if chosen is None else search.policy(chosen)
    recommended = None if policy is None else search.forecast(policy)
    current = recommended
    if policy != origin.policy:
        current = search.forecast(origin.policy, search.few_runs)
    expected = None if chosen is None or target is None else _expected(search, chosen, target)
    if target is not None and (patience := carrying_on(search, target)):
        remarks.append(patience)
    plan = Plan(
        summary="",
        feasible=chosen is not None,
        target_eta=target,
        budget=budget,
        method=origin.settings.method,
        cost_unit=search.prices.unit,
        deadline=deadline,
        expected=expected,
        recommended=recommended,
        current=current,
        frontier=tuple(frontier(search, chosen, [recommended] if recommended else [])),
        break_even_epsilon=chosen and chosen.reach and break_even_epsilon(search, chosen.reach),
        trade_off=None if target is None else best_trade_off(search, target),
        remedies=tuple(filter(_says_something, ways_out)) or tuple(ways_out),
        config=None if policy is None else config_lines(origin, policy),
        notes=(*remarks, *notes(search, chosen)),
    )
    return msgspec.structs.replace(plan, summary=wording.summary(plan, origin.policy.accept))


def _search(origin: PlanStart, question: Question) -> tuple[Search, list[str]]:
    settings, target = question.settings, origin.settings.target_eta
    stated = stated_arrivals(origin, settings)
    cells = ScoreBins.of(origin.evidence, origin.policy, settings.furthest_limit)
    forecaster = Forecaster.of(origin, cells, question.runs, stated or usual_arrivals(origin))
    prices = ExplorationPrices.of(
        origin, cells, forecaster.populations.joint[0], settings, question.cost
    )
    search = Search(forecaster, prices, settings)
    if stated:
        return search, []
    bold = search.boldest(_MODEST_EPSILON)
    if target is not None and not any(search.passes(c, target) for c in bold):
        longer, _ = least_arrivals(search, target, bold) or (search, None)
        search = search.changed(arrivals=rounded_up(longer.forecaster.arrivals, 1))
    return search, [wording.NO_DEADLINE]


def _answer(
    search: Search, target: float | None, budget: float | None
) -> tuple[PolicyChoice | None, list[Remedy]]:
    if target is None:
        assert budget is not None
        return search.tightest(budget), []
    cheapest = search.cheapest(target)
    if cheapest is not None and (budget is None or search.cost(cheapest) <= budget):
        return cheapest, []
    if budget is None:
        return None, remedies(search, target)
    bought = looser_target(search, search.tightest(budget), budget)
    if cheapest is not None:
        return None, [larger_budget(search, cheapest), bought]
    return None, [*remedies(search, target)[:-1], bought]


def _says_something(remedy: Remedy) -> bool:
    """An η of one half is had for nothing: it is a band from 0 to 1."""
    return remedy.change != "target_eta" or remedy.value != 0.5


def _expected(search: Search, chosen: PolicyChoice, target: float) -> Milestone | None:
    """When half the runs have met the target."""
    forecaster, exploration = search.forecaster, search.exploration(chosen)
    if forecaster.origin.settings_under(*exploration).single_look:
        return None
    deadline = forecaster.arrivals
    stops = sorted({0, *(round(n) for n in ladder(deadline / 1000, deadline))})
    at = [replace(forecaster, arrivals=arrivals) for arrivals in stops]
    quantile = RunQuantile.of(forecaster.runs[:_RUNS_FOR_A_MEDIAN], share=0.5)
    step = quantile.least_step(
        lambda run, step: at[step].meets(run, exploration, target), len(stops)
    )
    return milestone(forecaster.origin, stops[-1 if step is None else step])
