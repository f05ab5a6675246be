"""What would have to change, where no policy meets the target."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import msgspec

from cfstream import words
from cfstream.planning import wording
from cfstream.planning.numbers import ladder, rounded_up
from cfstream.planning.results import Forecast, Remedy
from cfstream.planning.search.policies import PolicyChoice, Search
from cfstream.planning.search.schedule import milestone
from cfstream.planning.settings import MAX_ARRIVALS

_LARGEST_BASELINE = 10**8
_MISSING_KEPT = (0.75, 0.5, 0.25, 0.1, 0.0)


def remedies(search: Search, target: float) -> list[Remedy]:
    """Each is enough by itself."""
    finders = (_more_time, _larger_baseline, _fewer_missing, _higher_epsilon, _further)
    found = [remedy for find in finders if (remedy := find(search, target))]
    bold = min(search.boldest(), key=search.average_eta)
    return [*found, looser_target(search, bold)]


def looser_target(search: Search, best: PolicyChoice, budget: float | None = None) -> Remedy:
    """`best` is the choice with the least η, within the budget if there is one."""
    reached = rounded_up(search.cautious_eta(best), 3)
    forecast, how = _described(search, search.cheapest(reached) or best)
    within = "reach" if budget is None else "the budget"
    message = f"A looser target: η ≤ {reached:g} is within {within}, by {how}."
    return Remedy(change="target_eta", value=reached, forecast=forecast, message=message)


def larger_budget(search: Search, cheapest: PolicyChoice) -> Remedy:
    forecast, how = _described(search, cheapest)
    message = f"A larger budget: the target can be met by {how}."
    needed = rounded_up(forecast.expected_cost, 3)
    return Remedy(change="budget", value=needed, forecast=forecast, message=message)


def carrying_on(search: Search, target: float) -> str | None:
    """A new policy starts a new sample, so a little patience can be far cheaper than a change."""
    kept = search.in_force
    if kept is None or search.passes(kept, target):
        return None
    if not (found := least_arrivals(search, target, [kept])):
        return None
    forecast = found[0].forecast(search.forecaster.origin.policy)
    later = milestone(search.forecaster.origin, round(found[0].forecaster.arrivals))
    return (
        f"With more time no change is needed: the policy in force is forecast to meet the target "
        f"within {wording.span(later)}, {wording.price(forecast, search.prices.unit)}."
        f"{wording.too_long(later)}"
    )


def least_arrivals(
    search: Search, target: float, choices: Sequence[PolicyChoice]
) -> tuple[Search, PolicyChoice] | None:
    """The search with the nearest later deadline at which one of the choices meets the target."""
    deadlines = sorted({round(n) for n in ladder(search.forecaster.arrivals, MAX_ARRIVALS)})
    return _least(lambda n: search.changed(arrivals=n), deadlines, choices, target)


def _more_time(search: Search, target: float) -> Remedy | None:
    if not (found := least_arrivals(search, target, search.boldest())):
        return None
    forecast, how = _described(*found)
    later = milestone(search.forecaster.origin, round(found[0].forecaster.arrivals))
    message = f"More time: {wording.span(later)} would do, by {how}."
    if forecast.epsilon:
        message += " With more time still, a smaller share will do."
    message += wording.too_long(later)
    return Remedy(change="arrivals", value=later.arrivals, forecast=forecast, message=message)


def _larger_baseline(search: Search, target: float) -> Remedy | None:
    origin = search.forecaster.origin
    if not origin.settings.kind.has_bands:
        return None
    size = 0 if origin.spec.baseline is None else len(origin.spec.baseline.score)
    sizes = [round(n) for n in ladder(max(size, 100), max(_LARGEST_BASELINE, 2 * size))]
    found = _least(
        lambda n: search.changed(extra_baseline=n - size), sizes, search.boldest(), target
    )
    if not found:
        return None
    forecast, how = _described(*found)
    needed = size + round(found[0].forecaster.extra_baseline)
    cases = f"A baseline: {needed:,} fully labelled random cases"
    if size:
        cases = f"A larger baseline: {needed - size:,} more fully labelled random cases"
    # A random case has a label only if it is accepted, whatever its score.
    cost, declined, bad, _ = (float(x) * (needed - size) for x in search.prices.by_cell.sum(axis=1))
    labelling = wording.price(
        msgspec.structs.replace(forecast, expected_cost=cost), search.prices.unit
    )
    then = f", then {how}" if forecast.epsilon else ", and no other exploration"
    message = (
        f"{cases} would do. That means accepting about {wording.roughly(declined)} who would be "
        f"declined, {labelling}{then}."
    )
    forecast = msgspec.structs.replace(
        forecast,
        expected_cost=forecast.expected_cost + cost,
        expected_explored=forecast.expected_explored + declined,
        expected_bad=(forecast.expected_bad or 0) + bad,
    )
    return Remedy(change="baseline", value=needed, forecast=forecast, message=message)


def _fewer_missing(search: Search, target: float) -> Remedy | None:
    populations = search.forecaster.populations
    if not populations.most_missing:
        return None

    def keeping(share: float) -> Search:
        return search.changed(populations=replace(populations, missing=populations.missing * share))

    if not (found := _least(keeping, _MISSING_KEPT, search.boldest(), target)):
        return None
    forecast, how = _described(*found)
    now, needed = populations.most_missing, found[0].forecaster.populations.most_missing
    message = (
        f"Fewer missing labels: {words.chance(needed)} of accepted cases from now on, "
        f"not {words.chance(now)}, would do, by {how}."
    )
    return Remedy(change="missing_labels", value=needed, forecast=forecast, message=message)


def _higher_epsilon(search: Search, target: float) -> Remedy | None:
    if search.settings.max_epsilon == 1:
        return None
    free = search.allowing(max_epsilon=1.0)
    furthest = [choice.reach for choice in free.boldest() if choice.reach]
    choices = [choice for reach in furthest if (choice := free.least_epsilon(target, reach))]
    if not choices:
        return None
    least = min(choices, key=lambda choice: choice.epsilon)
    forecast, how = _described(search.allowing(max_epsilon=least.epsilon), least)
    message = f"A higher max_epsilon: the target can be met by {how}."
    return Remedy(change="max_epsilon", value=least.epsilon, forecast=forecast, message=message)


def _further(search: Search, target: float) -> Remedy | None:
    if search.settings.furthest_limit is None:
        return None
    free = search.allowing(furthest_limit=None)
    if not (choice := free.cheapest(target)) or choice.reach is None:
        return None
    forecast, how = _described(free, choice)
    message = f"Exploring beyond furthest_limit: the target can be met by {how}."
    return Remedy(
        change="furthest_limit", value=choice.reach.limit, forecast=forecast, message=message
    )


def _least(
    changed: Callable[[float], Search],
    values: Sequence[float],
    choices: Sequence[PolicyChoice],
    target: float,
) -> tuple[Search, PolicyChoice] | None:
    """The first value with which one of the choices meets the target."""
    at = cache(changed)
    best, steps = None, len(values)
    for choice in choices:

        def meets(run: int, step: int, choice: PolicyChoice = choice) -> bool:
            search = at(values[step])
            return search.forecaster.meets(run, search.exploration(choice), target)

        # Later choices cost less, so they win a tie.
        quantile = at(values[0]).quantile
        step = quantile.least_step(meets, steps)
        if step is not None and (step := quantile.confirmed(meets, step, steps)) is not None:
            best, steps = (at(values[step]), choice), step + 1
    return best


def _described(search: Search, choice: PolicyChoice) -> tuple[Forecast, str]:
    forecast = search.forecast(search.policy(choice))
    action = wording.action(forecast, search.forecaster.origin.policy.accept)
    return forecast, f"{action}, {wording.price(forecast, search.prices.unit)}"
