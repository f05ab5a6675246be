"""Which limit stands between a plan and its target."""

import math
from collections.abc import Iterator
from dataclasses import replace

from msgspec.structs import replace as changed

from cfstream.planning import wording
from cfstream.planning.cohorts.costs import at_share
from cfstream.planning.cohorts.question import Situation
from cfstream.planning.cohorts.results import Obstacle
from cfstream.planning.cohorts.search import SAFE_SHARE, ChanceSearch, Limits
from cfstream.planning.cohorts.wording import half_width
from cfstream.planning.numbers import rounded_up
from cfstream.policy import Policy
from cfstream.words import chance, setting

_SPANS = (2, 3, 6, 12)


def too_dear(search: ChanceSearch, cheapest: Policy, limits: Limits) -> Iterator[Obstacle]:
    chances, costs = search.cost_chances(cheapest), search.shapes.costs
    spending, cost = costs.spending(chances), float(chances @ costs.mean)
    if limits.safe:
        cost = max(cost, at_share(spending.cost, SAFE_SHARE))
    if cost > limits.budget:
        needed = rounded_up(cost, 3)
        message = f"The budget: the target needs about {wording.roughly(needed)} for each cohort."
        yield Obstacle(change="budget", value=needed, message=message)
    if not search.affords(cheapest, Limits(exposure=limits.exposure)):
        needed = rounded_up(at_share(spending.exposure, 0.99), 3)
        message = f"The limit on exposure: the target needs about {wording.roughly(needed)} lent."
        yield Obstacle(change="exposure", value=needed, message=message)


def out_of_reach(situation: Situation, search: ChanceSearch) -> Iterator[Obstacle]:
    """Where exploring all that is allowed is not enough."""
    own = situation.question.settings
    lifted = {"max_epsilon": 1.0, "furthest_limit": None, "max_amount": None}
    set_now = {name: free for name, free in lifted.items() if getattr(own, name) != free}
    alone = [
        n
        for n, free in set_now.items()
        if _is_enough(situation.with_settings(**{n: free}).search())
    ]
    together = (
        not alone and len(set_now) > 1 and _is_enough(situation.with_settings(**set_now).search())
    )
    for name in alone or set_now:
        effect = (
            "Without it the target can be met" if alone else "It must go, with the other limits"
        )
        if alone or together:
            message = f"{name} = {setting(getattr(own, name))} stands in the way. {effect}."
            yield Obstacle(change=name, value=lifted[name], message=message)  # type: ignore[arg-type]
    if not (alone or together) and search.forecaster.lost:
        share = chance(search.forecaster.lost)
        message = f"Missing labels stand in the way: {share} never come, and no exploration helps."
        yield Obstacle(change="missing_labels", value=0.0, message=message)


def looser(situation: Situation, search: ChanceSearch, best: Policy) -> Iterator[Obstacle]:
    """What the best policy within the limits would do."""
    target = situation.question.target
    for over in (span * target.over for span in _SPANS if span * target.over <= 400):
        gauge = replace(
            search.forecaster.gauge, method=replace(search.forecaster.gauge.method, ended=False)
        )
        longer = replace(search.forecaster, gauge=gauge, target=changed(target, over=over))
        chances = search.chances(best)
        # Runs are dear, so a span that is plainly too short gets none.
        if longer.half_width(chances) > (math.inf if target.within is None else target.within):
            continue
        if longer.outlook(chances).shortfall <= 1:
            message = f"More cohorts together: over = {over} would do, within the same limits."
            yield Obstacle(change="over", value=over, message=message)
            break
    if target.within is not None:
        reached = rounded_up(search.outlook(best).cautious_half_width or 1e-12, 3)
        message = f"A looser target: {half_width(target, reached)} is within the limits."
        yield Obstacle(change="within", value=reached, message=message)


def _is_enough(search: ChanceSearch) -> bool:
    return search.outlook(search.policy(search.everything)).shortfall <= 1
