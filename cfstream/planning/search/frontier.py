"""What else a plan shows: cost against η, and the ε at which exploring starts to pay."""

import math
from collections.abc import Iterable
from itertools import chain

import numpy as np

from cfstream.planning.forecast.quantiles import RunQuantile
from cfstream.planning.forecast.score_bins import Reach
from cfstream.planning.results import Forecast
from cfstream.planning.search.policies import NO_EXPLORATION, NOTICEABLE, PolicyChoice, Search

_BUDGETS = 9
_REACHES_TRIED = 12


def frontier(
    search: Search, chosen: PolicyChoice | None, known: Iterable[Forecast]
) -> list[Forecast]:
    """The best policy at each of a few budgets. `known` are forecasts that are already made."""
    rough = (search.forecast(search.policy(c), search.few_runs) for c in _choices(search, chosen))
    known = list(known)
    # The known forecasts had more runs, so a rough one that only seems better must not hide them.
    others = [point for point in rough if not any(_rivals(point, other) for other in known)]
    points: list[Forecast] = []
    for point in sorted(chain(known, others), key=lambda p: (p.expected_cost, p.cautious_eta)):
        if not points or point.cautious_eta < points[-1].cautious_eta:
            points.append(point)
    return points


def break_even_epsilon(search: Search, reach: Reach) -> float | None:
    """The least ε at which exploring this far gives a tighter η than not exploring does."""
    to_beat = search.average_eta(NO_EXPLORATION) * (1 - NOTICEABLE)
    step = RunQuantile([0], may_miss=0).least_step(
        lambda _, step: search.average_eta(PolicyChoice(reach, search.epsilons[step])) < to_beat,
        len(search.epsilons),
    )
    return None if step is None else search.epsilons[step]


def _rivals(point: Forecast, known: Forecast) -> bool:
    return point.expected_cost <= known.expected_cost and point.cautious_eta <= known.cautious_eta


def _choices(search: Search, chosen: PolicyChoice | None) -> list[PolicyChoice]:
    if not search.reaches:
        return [NO_EXPLORATION]
    stride = math.ceil(len(search.reaches) / _REACHES_TRIED)
    edges = (search.forecaster.current.edge, chosen.reach.edge if chosen and chosen.reach else None)
    reaches = [r for i, r in enumerate(search.reaches) if i % stride == 0 or r.edge in edges]
    choices, eta = [], math.inf
    for budget in _budgets(search, reaches, chosen):
        affordable = [choice for reach in reaches if (choice := search.dearest(reach, budget))]
        if budget >= 0:
            affordable.insert(0, NO_EXPLORATION)
        best = min(affordable, key=search.average_eta, default=None)
        if best and search.average_eta(best) < eta * (1 - NOTICEABLE):
            choices.append(best)
            eta = search.average_eta(best)
    return choices


def _budgets(search: Search, reaches: list[Reach], chosen: PolicyChoice | None) -> list[float]:
    """From the least that any policy costs to the most, crowded at the low end."""
    costs = [search.cost(PolicyChoice(reach, search.epsilons[-1])) for reach in reaches]
    least = min(0, *costs)
    span = max(0, *costs) - least
    if span == 0:
        return [least]
    pays = break_even_epsilon(search, reaches[0]) or search.epsilons[-1]
    start = span * pays / search.epsilons[-1] / 4
    if chosen and search.cost(chosen) > least:
        start = min(start, (search.cost(chosen) - least) / 2)
    return [least, *(least + np.geomspace(start, span, _BUDGETS)[:-1]), max(0, *costs)]
