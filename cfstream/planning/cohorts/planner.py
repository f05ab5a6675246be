"""From recent cohorts and a question to a plan."""

import math

import numpy as np
from msgspec.structs import replace

from cfstream.errors import CfstreamError
from cfstream.monitor.cohorts.source import CohortSource
from cfstream.monitor.setup.oriented_policy import facing_cut
from cfstream.monitor.setup.target import Target
from cfstream.planning.cohorts import obstacles, wording
from cfstream.planning.cohorts.costs import at_share
from cfstream.planning.cohorts.history import History
from cfstream.planning.cohorts.question import CohortQuestion, Situation
from cfstream.planning.cohorts.results import CohortForecast, CohortPlan, CostAndWidth, Obstacle
from cfstream.planning.cohorts.search import ChanceSearch, Rung
from cfstream.planning.explain.config_lines import dated_lines
from cfstream.planning.settings import PlanSettings
from cfstream.policy import Policy, PolicyRecord, all_tiers
from cfstream.times import format_moment

_WORTH_A_CHANGE = 0.05
_FIRST_STEP_CASES, _FIRST_STEP_SHARE = 100, 1 / 3
_FRONTIER = (1 / 8, 1 / 4, 1 / 2, 1, 2, 4, 8)


def plan_cohorts(source: CohortSource, question: CohortQuestion) -> CohortPlan:
    """The same arguments always give the same plan."""
    situation = Situation.of(History.of(source), question)
    search, limits = situation.search(), situation.limits
    rung, remedies = _answer(situation, search)
    policy = None if rung is None else search.policy(rung)
    current = _forecast(situation, search, situation.in_force)
    recommended = None if policy is None else _forecast(situation, search, policy)
    if recommended and current.meets_target and _may_stay(situation, search):
        saving = current.expected_cost - recommended.expected_cost
        if saving <= _WORTH_A_CHANGE * abs(current.expected_cost) or not recommended.meets_target:
            policy, recommended, remedies = situation.in_force, current, []
    first_step = None
    if rung and recommended and recommended.unknown_share > wording.MOSTLY_A_GUESS:
        first_step = _first_step(situation, search, rung, recommended)
    feasible = recommended is not None and recommended.meets_target
    plan = CohortPlan(
        summary="",
        feasible=feasible,
        monitor=source.settings.name,
        target=question.target,
        cutoff=question.cutoff,
        budget=question.budget,
        safe_budget=limits.safe,
        cost_unit=wording.cost_unit(situation),
        cohort=source.settings.cohort,
        start=None if situation.start is None else format_moment(situation.start),
        planned_from=tuple(situation.history.names),
        cases=situation.cases / source.settings.sample,
        recommended=recommended,
        current=current,
        first_step=first_step,
        frontier=_frontier(search, rung or search.everything),
        remedies=() if feasible else tuple(remedies),
        config=_config(situation, policy),
        notes=tuple(wording.notes(situation, recommended)),
    )
    return replace(plan, summary=wording.summary(plan).replace(",,", ","))


def plan_or_reason(
    source: CohortSource, target: Target, settings: PlanSettings, budget: float | None
) -> CohortPlan | str:
    """For advice, which must not fail whatever it accompanies."""
    try:
        return plan_cohorts(source, CohortQuestion(target, settings, budget))
    except CfstreamError as error:
        return str(error)


def _answer(situation: Situation, search: ChanceSearch) -> tuple[Rung | None, list[Obstacle]]:
    limits = situation.limits
    is_limited = min(limits.budget, limits.exposure) < math.inf
    if situation.question.target.within == 0 and is_limited:
        return search.narrowest(limits), []
    cheapest = search.cheapest(limits)
    if cheapest is None:
        found = list(obstacles.out_of_reach(situation, search))
    elif search.affords(search.policy(cheapest), limits):
        return cheapest, []
    else:
        found = list(obstacles.too_dear(search, search.policy(cheapest), limits))
    best = search.narrowest(limits) if is_limited else search.everything
    found += obstacles.looser(situation, search, search.policy(best))
    return best if is_limited else None, found


def _may_stay(situation: Situation, search: ChanceSearch) -> bool:
    """Whether the policy in force keeps to every limit."""
    policy, own, rows = (
        situation.in_force,
        situation.question.settings,
        search.shapes.costs.population,
    )
    chances = search.cost_chances(policy)
    barred = rows.score < facing_cut(own.furthest_limit, policy.accept)
    if own.max_amount is not None and all_tiers(policy):
        beyond = math.nextafter(own.max_amount, math.inf), math.inf
        barred |= any(tier.chance(amount) for tier in all_tiers(policy) for amount in beyond)
        barred |= rows.amount > own.max_amount
    within = not chances[barred].any() and chances.max(initial=0) <= own.max_epsilon
    return within and search.affords(policy, situation.limits)


def _forecast(situation: Situation, search: ChanceSearch, policy: Policy) -> CohortForecast:
    costs, chances = search.shapes.costs, search.cost_chances(policy)
    outlook, figure = search.outlook(policy), search.forecaster.expected(search.chances(policy))
    explored, (cost, exposure) = costs.explored(chances), costs.spending(chances)
    lends = situation.history.mean_amount is not None and situation.audit_price is None
    return CohortForecast(
        policy=PolicyRecord.of(policy),
        meets_target=outlook.shortfall <= 1,
        chance_met=outlook.chance_met,
        expected_value=(figure.lower + figure.upper) / 2 if figure else None,
        expected_half_width=outlook.half_width,
        cautious_half_width=outlook.cautious_half_width,
        floor=figure.floor if figure else 0.0,
        expected_cost=float(chances @ costs.mean),
        cost_range=(at_share(cost, 0.1), at_share(cost, 0.9)),
        cost_spread=float(cost.std()),
        worst_cost=float(explored @ costs.loss),
        unknown_share=float(explored @ costs.unknown / max(explored.sum(), 1e-300)),
        expected_explored=float(explored.sum()),
        expected_bad=float(explored @ costs.bad_rate),
        expected_exposure=float(explored @ costs.lent) if lends else None,
        cautious_exposure=at_share(exposure, 0.9) if lends else None,
    )


def _first_step(
    situation: Situation, search: ChanceSearch, rung: Rung, full: CohortForecast
) -> CohortForecast | None:
    """One chance over the same scores, for enough labels to forecast from."""
    if situation.audit_price is not None:
        return None
    wanted = min(_FIRST_STEP_CASES, full.expected_explored * _FIRST_STEP_SHARE)
    small = search.exploring(Rung.flat(rung.shape.zones), wanted)
    return _forecast(situation, search, search.policy(small)) if small.step else None


def _frontier(search: ChanceSearch, chosen: Rung) -> tuple[CostAndWidth, ...]:
    """Scaling the chosen policy's chances up and down."""
    explored = search.explored(chosen) or search.explored(search.everything) / _FRONTIER[-1]
    rungs = [search.exploring(chosen, explored * times) for times in (0, *_FRONTIER)]
    points: list[CostAndWidth] = []
    for rung in dict.fromkeys(rungs):
        if (width := search.width(rung)) < (points[-1].expected_half_width if points else np.inf):
            points.append(
                CostAndWidth(
                    expected_cost=search.cost(rung),
                    expected_explored=search.explored(rung),
                    expected_half_width=width,
                )
            )
    return tuple(points)


def _config(situation: Situation, policy: Policy | None) -> str | None:
    if policy is None or policy == situation.in_force or situation.start is None:
        return None
    return dated_lines(situation.monitor, policy, situation.start, [])
