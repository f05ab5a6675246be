"""A plan for a monitor whose labels are volunteered: how many random audits the target needs."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace

from cfstream import words
from cfstream.bounds.audits import AuditForecast, audits_needed
from cfstream.planning import wording
from cfstream.planning.explain.config_lines import config_lines
from cfstream.planning.numbers import ladder, rounded_up
from cfstream.planning.results import Forecast, Plan, Remedy
from cfstream.planning.search.schedule import milestone, stated_arrivals, usual_arrivals
from cfstream.planning.settings import MAX_ARRIVALS, PlanSettings
from cfstream.planning.start import PlanStart
from cfstream.policy import PolicyRecord

_TARGETS = ladder(1e-4, 0.5)
_FRONTIER = (2, 1.5, 1.2, 0.8, 0.6)
_MODEST_EPSILON = 0.05
_LONGER = (2, 5, 10, 20, 50, 100, 1000)


@dataclass(frozen=True)
class _Auditor:
    origin: PlanStart
    settings: PlanSettings
    arrivals: int

    def forecast(self, target: float) -> Forecast | None:
        """The fewest audits that meet a target, if the settings allow so many."""
        needed = self._needed(target)
        if not needed.feasible or needed.epsilon > self.settings.max_epsilon:
            return None
        epsilon = min(rounded_up(needed.epsilon), self.settings.max_epsilon)
        audits = epsilon * self.arrivals
        return Forecast(
            explore_limit=None,
            epsilon=epsilon,
            expected_eta=needed.expected_eta,
            cautious_eta=needed.expected_eta,
            expected_cost=audits * (1.0 if self.settings.loss is None else self.settings.loss),
            expected_explored=audits,
            expected_bad=None,
            policy=PolicyRecord.of(replace(self.origin.policy, epsilon=epsilon)),
        )

    def within(self, target: float, budget: float | None) -> Forecast | None:
        forecast = self.forecast(target)
        return (
            forecast if forecast and (budget is None or forecast.expected_cost <= budget) else None
        )

    def tightest(self, budget: float | None) -> Forecast | None:
        step = bisect_left(_TARGETS, True, key=lambda target: bool(self.within(target, budget)))
        return self.within(_TARGETS[min(step, len(_TARGETS) - 1)], budget)

    def _needed(self, target: float) -> AuditForecast:
        monitor = self.origin.settings
        assert self.origin.volunteered is not None
        return audits_needed(
            self.origin.volunteered,
            target,
            arrivals=max(1, round(self.arrivals * monitor.sample)),
            delta=monitor.delta,
            prevalence=monitor.prevalence,
            single_look=monitor.single_look,
        )


def plan_audits(origin: PlanStart, settings: PlanSettings, budget: float | None) -> Plan:
    target = origin.settings.target_eta
    stated = stated_arrivals(origin, settings)
    arrivals = stated or _modest_deadline(_Auditor(origin, settings, usual_arrivals(origin)))
    auditor = _Auditor(origin, settings, arrivals)
    forecast = auditor.tightest(budget) if target is None else auditor.within(target, budget)
    unit, deadline = "audits" if settings.loss is None else "money", milestone(origin, arrivals)
    remedies = [] if forecast or target is None else list(_remedies(auditor, target, budget))
    anchor = forecast or (remedies[-1].forecast if remedies else None)
    frontier = [anchor] if anchor else []
    for factor in _FRONTIER if anchor else ():
        point = auditor.forecast(factor * frontier[0].cautious_eta)
        frontier += [point] if point and point not in frontier else []
    notes = [
        "The target applies to half the width of the error rate's interval. The forecast takes the "
        "hardest share of label 0 that the counts so far leave open."
    ]
    config = None
    if forecast is None:
        goal = "any η" if target is None else f"η ≤ {target:g}"
        summary = f"No allowed number of audits is forecast to reach {goal}"
        summary += f" within {wording.span(deadline)}."
    else:
        reached = wording.eta(forecast.cautious_eta) if target is None else f"{target:g}"
        summary = wording.sentence(
            f"{_action(forecast)} is forecast to reach η ≤ {reached} "
            f"within {wording.span(deadline)}"
            + (f", {wording.price(forecast, unit)}" if unit == "money" else "")
        )
        summary += wording.too_long(deadline)
        config = config_lines(origin, replace(origin.policy, epsilon=forecast.epsilon))
    return Plan(
        summary=summary,
        feasible=forecast is not None,
        target_eta=target,
        budget=budget,
        method=origin.settings.method,
        cost_unit=unit,
        deadline=deadline,
        recommended=forecast,
        frontier=tuple(sorted(frontier, key=lambda point: point.expected_cost)),
        remedies=tuple(remedies),
        config=config,
        notes=tuple(notes if stated else [wording.NO_DEADLINE, *notes]),
    )


def _modest_deadline(auditor: _Auditor) -> int:
    target = auditor.origin.settings.target_eta
    if target is None:
        return auditor.arrivals
    for arrivals in (factor * auditor.arrivals for factor in (1, *_LONGER)):
        forecast = replace(auditor, arrivals=arrivals).forecast(target)
        if forecast and forecast.epsilon <= _MODEST_EPSILON:
            return arrivals
    return auditor.arrivals


def _remedies(auditor: _Auditor, target: float, budget: float | None) -> Iterator[Remedy]:
    if budget is not None and (forecast := auditor.forecast(target)):
        needed = rounded_up(forecast.expected_cost, 3)
        message = f"A larger budget: {wording.roughly(needed)} would do, by {_action(forecast)}."
        yield Remedy(change="budget", value=needed, forecast=forecast, message=message)
    for arrivals in (min(factor * auditor.arrivals, MAX_ARRIVALS) for factor in _LONGER):
        if forecast := replace(auditor, arrivals=arrivals).within(target, budget):
            span = wording.span(milestone(auditor.origin, arrivals))
            message = f"More time: {span} would do, by {_action(forecast)}."
            yield Remedy(change="arrivals", value=arrivals, forecast=forecast, message=message)
            break
    if forecast := auditor.tightest(budget):
        reached = rounded_up(forecast.cautious_eta, 3)
        message = f"A looser target: η ≤ {reached:g} is within reach, by {_action(forecast)}."
        yield Remedy(change="target_eta", value=reached, forecast=forecast, message=message)


def _action(forecast: Forecast) -> str:
    if forecast.epsilon == 0:
        return "waiting without audits"
    audits = wording.roughly(forecast.expected_explored)
    return f"auditing a random {words.chance(forecast.epsilon)} of cases (about {audits} audits)"
