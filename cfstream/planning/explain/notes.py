"""What a reader must know before acting on a plan."""

import math
from collections.abc import Iterator

from cfstream import words
from cfstream.monitor.setup.oriented_policy import facing_label
from cfstream.planning import wording
from cfstream.planning.search.policies import PolicyChoice, Search
from cfstream.planning.search.schedule import milestone

_FEW_CASES = 50
_WHY_GIVEN_UP = {
    "fixed_cutoffs": "the plan chose how far to explore by looking at the data",
    "single_look": "the plan chose the policy by looking at the arrivals",
}


def notes(search: Search, chosen: PolicyChoice | None) -> Iterator[str]:
    yield search.prices.basis
    yield from _about_the_data(search)
    if chosen is not None:
        yield from _about_the_policy(search, chosen)


def _about_the_data(search: Search) -> Iterator[str]:
    origin, populations = search.forecaster.origin, search.forecaster.populations
    settings, baseline = origin.settings, origin.spec.baseline
    if baseline is not None:
        for label in (0, 1):
            if (cases := int((baseline.label == label).sum())) < _FEW_CASES:
                yield (
                    f"The baseline has only {words.counted(cases, 'case')} with label {label}, "
                    "so the forecast is rough. Plan again once labels have come in."
                )
    if populations.unseen:
        yield (
            "No label has been seen among the furthest declined cases, so their share of bad "
            f"ones (label {facing_label(0, settings.accept)}) is extrapolated, and the cost is "
            "rough. Plan again once labels have come in."
        )
    if populations.most_missing:
        share = words.chance(populations.most_missing)
        yield f"Up to {share} of accepted cases have no label, and the plan expects that to go on."
    if settings.method == "theorem":
        yield "The target applies to the theorems' nominal η, which itself has no guarantee."
    if not settings.kind.has_bands:
        yield "The target applies to half the width of the error rate's interval."


def _about_the_policy(search: Search, chosen: PolicyChoice) -> Iterator[str]:
    forecaster = search.forecaster
    origin, exploration = forecaster.origin, search.exploration(chosen)
    for name in origin.given_up(*exploration):
        yield (
            f"Set {name} = false before you follow this plan, or the bounds are invalid: "
            f"{_WHY_GIVEN_UP[name]}. The forecast allows for that."
        )
    if origin.settings_under(*exploration).single_look:
        yield "With single_look, read the bounds once, at the deadline, and not before."
    has_explored = origin.running and any(p.explores for p in origin.evidence.periods)
    is_new = chosen.reach is not None and exploration != forecaster.current
    if has_explored and is_new and origin.settings.method == "certified":
        yield (
            "This monitor has explored before, so a new policy gets only the δ that is left over. "
            "The forecast allows for that."
        )
    if chosen.reach and forecaster.populations.unseen:
        bill = search.prices.bill(search.policy(chosen))
        explored, worst = (
            wording.roughly(x * forecaster.arrivals) for x in (bill.explored, bill.worst)
        )
        yield (
            f"At worst, all of the {explored} or so explored cases are bad, which costs {worst} "
            f"({search.prices.unit}). As a first step, explore about 100 cases and plan again."
        )
    if chosen.reach and origin.maturity_days and origin.arrivals_per_day:
        total = math.ceil(milestone(origin, round(forecaster.arrivals)).days or 0)
        wait = round(origin.maturity_days)
        yield (
            f"The cost is for {total - wait:,} days of exploring. The other {wait:,} are the "
            "wait for outcomes to mature."
        )
    if (profitable := search.most_profitable) is not None:
        cases = "all declined cases"
        if profitable.limit is not None:
            cases = f"the declined cases as far as {words.setting(profitable.limit)}"
        tiers = "" if search.settings.allow_tiers else ", or allow tiers"
        yield (
            f"At these costs, accepting {cases} earns more than it loses. "
            f"Consider moving the threshold{tiers}."
        )
