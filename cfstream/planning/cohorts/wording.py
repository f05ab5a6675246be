"""A plan for the cohorts in words."""

from collections.abc import Iterator

from cfstream.monitor.cohorts.targets.wording import described
from cfstream.monitor.setup.target import SUMS, Target
from cfstream.planning import wording
from cfstream.planning.cohorts.question import Situation
from cfstream.planning.cohorts.results import CohortForecast, CohortPlan
from cfstream.policy import Policy, all_tiers
from cfstream.words import chance, setting

MOSTLY_A_GUESS = 0.2
"""The share of explored cases without labels near them at which a cost is called a guess."""
_PLAIN = ("auc", "gini", "ks", "auc_change")
_UNSTEADY = 0.25


def summary(plan: CohortPlan) -> str:
    forecast, aim = plan.recommended, goal(plan)
    if forecast is None:
        return f"No policy within the limits is forecast to {aim}."
    policy = forecast.policy.policy()
    reached = half_width(plan.target, forecast.cautious_half_width)
    if not forecast.meets_target:
        opening = (
            "The budget buys nothing" if not all_tiers(policy) else "The best within the limits"
        )
        short = f"Short of the target: no policy within the limits is forecast to {aim}. "
        if plan.target.within == 0:
            short = ""
        if not all_tiers(policy):
            return f"{short}{opening}, which leaves {plan.target.figure} at {reached}."
        odds = f", and settles it in {forecast.chance_met:.0%} of runs" * (
            plan.target.within is None
        )
        return (
            f"{short}{opening} is {action(policy)}, {price(forecast, plan)}. That narrows "
            f"{plan.target.figure} to {reached}{odds}."
        )
    if not all_tiers(policy):
        return f"No exploration is needed: the cases as they come are forecast to {aim}."
    opening = "No change is needed: " * (forecast == plan.current)
    return wording.sentence(
        f"{opening}{action(policy)} is forecast to {aim} in nine runs out of ten, "
        f"{price(forecast, plan)}"
    )


def goal(plan: CohortPlan) -> str:
    over = f" over {plan.target.over} cohorts" * (plan.target.over > 1)
    if plan.cutoff is not None:
        return f"settle whether a cut-off of {setting(plan.cutoff)} is better{over}"
    if plan.target.within is not None:
        return f'meet "{described(plan.target)}"'
    if plan.target.figure.endswith("_change") and plan.target.goal[1] == 0:
        return f"settle whether the challenger is better{over}"
    return f'settle "{described(plan.target)}" one way or the other'


def action(policy: Policy) -> str:
    tiers = all_tiers(policy)
    chances = [p for tier in tiers for p in (tier.epsilon, *dict(tier.by_amount).values()) if p]
    share = " to ".join(dict.fromkeys(map(chance, (min(chances), max(chances)))))
    whom = "all declined cases"
    if (limit := tiers[-1].limit) is not None:
        onward = "down" if policy.accept == "above" else "up"
        whom = f"declined cases {onward} to {setting(limit)}"
    by = ["score"] * (len(tiers) > 1) + ["amount"] * any(tier.by_amount for tier in tiers)
    return f"exploring {share} of {whom}" + f", by {' and '.join(by)}," * bool(by)


def price(forecast: CohortForecast, plan: CohortPlan) -> str:
    return f"{wording.at_a_cost(forecast.expected_cost)} a {plan.cohort} ({plan.cost_unit})"


def half_width(target: Target, value: float) -> str:
    return "±" + number(target, value)


def number(target: Target, value: float) -> str:
    plain = target.figure in (*SUMS, *_PLAIN)
    return wording.roughly(value) if plain else chance(value)


def cost_unit(situation: Situation) -> str:
    if situation.audit_price is not None:
        priced = situation.monitor.audit_price, situation.question.settings.loss
        return "audits" if priced == (None, None) else "money"
    if situation.prices is not None or situation.question.settings.loss is not None:
        return "money"
    return "money lent to bad cases" if situation.cost_prices.per_amount else "bad acceptances"


def notes(situation: Situation, forecast: CohortForecast | None) -> Iterator[str]:
    history, monitor = situation.history, situation.monitor
    yield _basis(situation)
    if not history.mature:
        yield "No cohort's outcomes are all in, so the bad rates are rough and may be too low."
    if history.lost:
        yield f"{chance(history.lost)} of labels never come. The plan allows for that."
    if situation.size_spread > _UNSTEADY:
        yield "The cohorts' sizes vary a lot. If you know the next one's, give arrivals_per_day."
    if forecast is None or not (tiers := all_tiers(forecast.policy.policy())):
        return
    if forecast.unknown_share > MOSTLY_A_GUESS and situation.audit_price is None:
        yield (
            f"The cost is a guess: {forecast.unknown_share:.0%} of the explored cases have scores "
            "with hardly any labels. If every explored case is bad, it is "
            f"{wording.roughly(forecast.worst_cost)}."
        )
    if forecast.floor > forecast.expected_half_width / 100:
        floor = half_width(situation.question.target, forecast.floor)
        yield f"The cases that get no chance or no label leave a floor of {floor}."
    if situation.question.budget is not None and forecast.cost_range[1] > situation.question.budget:
        yield "The budget holds on average. For it to hold nine times in ten, set safe_budget."
    if forecast.expected_cost < 0:
        yield "At these prices some declined cases earn money. Consider moving the threshold."
    if any(tier.by_amount for tier in tiers):
        yield "Pass each case's amount to `decide`, and log its `amount` and `propensity`."
    if forecast.policy.max_exposure is not None:
        yield "max_exposure makes cohorts reactive, and so wider. The plan allows for that."
    if monitor.target_eta is not None:
        yield "The population figures use only the policy's least chance. Check target_eta apart."
    if (cutoff := situation.question.cutoff) is not None and cutoff not in monitor.bands:
        yield f"Add {setting(cutoff)} to bands, so that the table of cut-offs has its row."
    if monitor.maturity is not None:
        yield f"The interval is this narrow only {monitor.maturity} after the cohort has ended."


def _basis(situation: Situation) -> str:
    if (audit := situation.audit_price) is not None:
        return (
            f"Each explored case is audited for {audit:,.10g}, and nothing is lent. Log it with "
            "`explored` true, and `accepted` as the threshold decided."
        )
    gain, loss, per_amount = situation.cost_prices
    each = " × its amount" * per_amount
    basis = f"Each bad case that exploration accepts costs {loss:,.10g}{each}"
    basis += f", and each good one earns {gain:,.10g}{each}." if gain else "."
    if (scale := situation.question.settings.loss_scale) is not None:
        basis += f" A loss grows by exp(distance from the threshold / {scale:g})."
    if per_amount and not situation.history.by_amount:
        mean = wording.roughly(situation.history.mean_amount or 0)
        basis += f" Declined cases have no amounts, so each is taken to ask for the mean, {mean}."
    return basis
