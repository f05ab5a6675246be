"""The first screen: how the latest cohort did, what changed, what is unknown, and what to do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from cfstream.monitor.cohorts.records import Cohort, MonitorCohorts, TargetResult
from cfstream.planning.results import Advice
from cfstream.publish.cohorts import wording
from cfstream.publish.review.changes import unfinished
from cfstream.publish.review.material import CohortMaterial
from cfstream.publish.review.terms import Terms
from cfstream.snapshot import MonitorReport
from cfstream.words import amount, counted, percent, setting

URGENCY = (
    "breached",
    "invalid",
    "blocked",
    "stalled",
    "undecided",
    "pending",
    "met",
    "no target",
    "no data",
)
"""Worst first."""

_TILES = {
    "bad_rate_accepted": "Bad among the accepted",
    "bad_rate": "Bad among all cases",
    "good_turned_away": "Good cases turned away",
    "profit": "Profit",
    "acceptance_rate": "Accepted",
}
_MOST_TILES = 4
_ETA_IN_PLAIN_WORDS = {
    "met": "The figures are as precise as you asked for.",
    "pending": "More cases are needed before the figures are as precise as you asked for.",
    "blocked": "Waiting will not make the figures as precise as you asked for.",
    "stalled": "Missing outcomes keep the figures from being as precise as you asked for.",
    "invalid": "The long-run figures can no longer be trusted.",
}


class Tile(NamedTuple):
    title: str
    value: str
    remark: str


class Step(NamedTuple):
    action: str
    detail: str = ""
    section: str = "quality"
    cohort: str | None = None


@dataclass(frozen=True, slots=True)
class Summary:
    status: str
    headline: str
    subheading: str
    step: Step
    changed: Sequence[str] = ()
    unknown: Sequence[str] = ()
    tiles: Sequence[Tile] = ()


def summary(
    report: MonitorReport, material: CohortMaterial | None, advice: Advice | None
) -> Summary:
    cohort = wording.featured(material.monitor) if material else None
    if cohort is None and not report.arrivals.total:
        detail = "Log every decision, the declined too, with its score and time. Then log outcomes."
        return Summary(
            "no data",
            "No decision has been read yet.",
            "",
            Step("Send decisions.", detail, "quality"),
        )
    if material is None or cohort is None:
        headline = _ETA_IN_PLAIN_WORDS.get(report.status or "", "These are long-run figures only.")
        step = (
            _follow_up(report, material)
            or _eta_step(report, advice)
            or Step("Keep cohorts, to see how each month did.", "", "long-run")
        )
        return Summary(report.status or "no target", headline, "", step)

    monitor, terms = material.monitor, material.terms
    headline, subheading = _how_it_did(monitor, cohort, terms), ""
    status, trouble = _standing(monitor, cohort)
    if trouble is not None:
        headline, subheading = _on_target(*trouble, monitor, terms), headline
    elif status == "no target" and report.target_eta is not None and report.status:
        status, headline, subheading = report.status, _ETA_IN_PLAIN_WORDS[report.status], headline
    if not cohort.valid:
        status = "invalid" if status != "breached" else status
    return Summary(
        status,
        headline,
        subheading,
        _step(report, material, cohort, trouble, advice),
        list(_changed(monitor, cohort)),
        list(_unknown(cohort, audits=report.self_selection is not None)),
        list(_tiles(cohort, terms))[:_MOST_TILES],
    )


def period(monitor: MonitorCohorts, cohort: Cohort) -> str:
    """For a sentence, after "in"."""
    if cohort.name == "overall":
        return "all cases so far"
    if monitor.cohort == "month" and len(cohort.name) == len("2009-05"):
        return f"{date.fromisoformat(cohort.name + '-01'):%B %Y}"
    return cohort.name


def _how_it_did(monitor: MonitorCohorts, cohort: Cohort, terms: Terms) -> str:
    name = "bad_rate_accepted" if cohort.figures.get("bad_rate_accepted") else "bad_rate"
    size, kind = (
        (cohort.cases.accepted, "accepted case")
        if name != "bad_rate"
        else (cohort.cases.all, "case")
    )
    figure = cohort.figures[name]
    share = wording.limits(name, figure)
    if figure is not None and figure.lower < figure.upper and 2 * cohort.cases.pending > size:
        share = f"at least {share.partition(' to ')[0]}"
    so_far = " so far" * (cohort.state != "final" and cohort is not monitor.overall)
    return (
        f"In {period(monitor, cohort)}{so_far}, {share} of {counted(size, kind)} {terms.went_bad}."
    )


def _standing(
    monitor: MonitorCohorts, featured: Cohort
) -> tuple[str, tuple[Cohort, TargetResult] | None]:
    """The worst of the targets' latest verdicts, and whose it is if it calls for action."""
    latest: dict[str, tuple[Cohort, TargetResult]] = {}
    for cohort in monitor.cohorts or [featured]:
        for result in cohort.targets:
            if result.name not in latest or (
                result.status != "undecided" and not result.provisional
            ):
                latest[result.name] = cohort, result
    if not latest:
        return "no target", None
    worst = min(latest.values(), key=lambda found: URGENCY.index(found[1].status))
    return worst[1].status, worst if worst[1].status in ("breached", "blocked") else None


def _on_target(cohort: Cohort, result: TargetResult, monitor: MonitorCohorts, terms: Terms) -> str:
    name, when = wording.label(result.figure).name, period(monitor, cohort)
    name = name if name.isupper() else name.lower()
    name = f"share of {name}" if "cases" in name else name
    name += f" for {result.segment}" if result.segment else ""
    value = terms.limits(result.figure, result.value)
    if result.within is not None:
        return f"Waiting will not pin down the {name} in {when}: it is {value}."
    goal = result.at_most if result.at_most is not None else result.at_least
    side = "at most" if result.at_most is not None else "at least"
    limit = f"{side} {wording.number(result.figure, goal)}"
    if result.status == "breached":
        return f"A target was missed in {when}: the {name} is {value}, and should be {limit}."
    return f"It cannot be known whether the {name} in {when} was {limit}: it is {value}."


def _changed(monitor: MonitorCohorts, cohort: Cohort) -> Iterator[str]:
    """The plainest move against the cohort before, and against the first."""
    earlier = monitor.cohorts[: monitor.cohorts.index(cohort)] if cohort in monitor.cohorts else ()
    if not earlier:
        yield "There is no earlier period to compare with." if monitor.cohorts else wording.NO_TIMES
    for other in {each.name: each for each in (*earlier[-1:], *earlier[:1])}.values():
        moves = (wording.change(name, other, cohort) for name in _TILES if name != "profit")
        move = next(filter(None, moves), None)
        since = period(monitor, other)
        yield f"Since {since}, the {move}." if move else f"Nothing has clearly moved since {since}."


def _unknown(cohort: Cohort, *, audits: bool) -> Iterator[str]:
    cases, found = cohort.cases, False
    if cases.censored:
        found = True
        why = (
            "none of them is audited"
            if audits
            else "they were declined, and none like them was let through"
        )
        yield (
            f"How {counted(cases.censored, 'case')} ({percent(cases.censored / cases.all)}) would "
            f"have turned out: {why}. Waiting will not tell."
        )
    if cases.pending or cases.lost:
        found = True
        late = [f"{cases.pending:,} are still to come"] * bool(cases.pending)
        late += [f"{cases.lost:,} will never come"] * bool(cases.lost)
        yield f"Some outcomes: {' and '.join(late)}."
    if (
        cases.explored
        and (figure := cohort.figures.get("bad_rate"))
        and figure.lower < figure.upper
    ):
        found = True
        how = "were audited" if audits else "were let through to stand for the declined"
        yield (
            f"The exact figures for all cases. A random {cases.explored:,} of them {how}, so those "
            "figures are ranges."
        )
    if not found:
        yield (
            "Nothing: every outcome is known."
            if cohort.cases.accepted == cases.all or cases.explored
            else "How the declined cases would have turned out: none was let through."
        )


def _tiles(cohort: Cohort, terms: Terms) -> Iterator[Tile]:
    for name, title in _TILES.items():
        if figure := cohort.figures.get(name):
            remark = "exact" if figure.lower == figure.upper else "a certified range"
            naive = figure.labelled_only
            if naive is not None and not figure.lower <= naive <= figure.upper:
                remark = f"known outcomes alone would say {wording.number(name, naive)}"
            yield Tile(title, terms.limits(name, figure, short=True), remark)


def _step(
    report: MonitorReport,
    material: CohortMaterial,
    cohort: Cohort,
    trouble: tuple[Cohort, TargetResult] | None,
    advice: Advice | None,
) -> Step:
    monitor, terms = material.monitor, material.terms
    if not cohort.valid:
        detail = (
            "Cases were not let through at the rate that was logged, so only known outcomes count."
        )
        return Step("Check how exploration is served and logged.", detail, "quality")
    is_breach = trouble is not None and trouble[1].status == "breached"
    if not is_breach and (step := _follow_up(report, material)):
        return step
    if trouble is not None and trouble[1].status == "blocked":
        return Step(
            "Let a random share of the declined cases through.",
            _cost_of_the_plan(material, cohort),
            "spend",
        )
    if trouble is None and not material.settings.target and (step := _eta_step(report, advice)):
        return step
    if step := _better_policy(material, trouble[0] if trouble else None):
        return step
    if trouble is not None:
        return Step(
            "Find which cases went wrong.",
            "Start with the scores and the groups.",
            "bands",
            trouble[0].name,
        )
    if cohort.cases.censored:
        action = (
            "Audit a small random share of all cases."
            if report.self_selection
            else "Let a small random share of the declined cases through."
        )
        return Step(action, _cost_of_a_trial(cohort, material), "spend")
    if monitor.profit_per is None:
        return Step(
            "Say what a good case earns and a bad one costs.",
            "Set `gain` and `loss` to see which cut-off pays. It costs nothing.",
            "cutoffs",
        )
    return Step(
        "Keep the policy.", f"No other is shown to earn more. {terms.meaning}".strip(), "cutoffs"
    )


def _cost_of_the_plan(material: CohortMaterial, cohort: Cohort) -> str:
    plan = next(iter(material.plans), None)
    if plan is None or (policy := plan.recommended) is None:
        return _cost_of_a_trial(cohort, material) if cohort.cases.censored else ""
    text = f"About {counted(round(policy.expected_explored), 'case')} a {plan.cohort} should "
    text += "meet the target" if plan.feasible else "come closest within your limits"
    if material.monitor.profit_per is None:
        return f"{text}."
    likely, worst = (
        material.terms.money(amount(abs(cost)))
        for cost in (policy.expected_cost, policy.worst_cost)
    )
    way = "cost" if policy.expected_cost >= 0 else "earn"
    return f"{text}. They are forecast to {way} {likely}, and would cost {worst} if all went bad."


def _follow_up(report: MonitorReport, material: CohortMaterial | None) -> Step | None:
    found = unfinished(report, material)
    return Step(*found, "quality") if found else None


def _eta_step(report: MonitorReport, advice: Advice | None) -> Step | None:
    if report.status == "invalid" and report.target_eta is not None:
        return Step("Start the long-run average afresh.", "It has failed a check.", "long-run")
    if report.status == "stalled":
        return Step("Find the missing outcomes.", "They keep the ranges wide.", "quality")
    if report.status != "blocked":
        return None
    action = (
        "Audit a random share of all cases."
        if report.self_selection
        else "Let a random share of the declined cases through."
    )
    plan = advice.plan if advice else None
    if plan is None or plan.recommended is None:
        return Step(action, "The plan says how many, or what stands in the way.", "long-run")
    cost = f"{amount(plan.recommended.expected_cost)} ({plan.cost_unit})"
    return Step(action, f"The cheapest plan is forecast to cost about {cost}.", "long-run")


def _better_policy(material: CohortMaterial, troubled: Cohort | None) -> Step | None:
    """By the latest evidence that shows one, since a population may have moved."""
    monitor, terms = material.monitor, material.terms
    featured = wording.featured(monitor)
    for cohort in filter(None, (troubled, featured, *material.spans.values())):
        when = period(monitor, cohort)
        for row in (row for row in cohort.cutoffs if row.threshold == cohort.best_cutoff):
            gain = terms.limits("profit_change", row.profit_change)
            share = percent(row.accepted / cohort.cases.all)
            detail = f"In {when} it would have earned {gain} more, and accepted {share} of cases."
            return Step(
                f"Consider a cut-off of {setting(row.threshold)}.", detail, "cutoffs", cohort.name
            )
        if (rival := cohort.challenger) and rival.verdict == "better":
            change = terms.limits(rival.judged_by, getattr(rival, rival.judged_by))
            name = wording.label(rival.judged_by).name.lower()
            detail = f"In {when} its {name} would have been {change}."
            return Step("Consider switching to the challenger.", detail, "challenger", cohort.name)
    return None


def _cost_of_a_trial(cohort: Cohort, material: CohortMaterial) -> str:
    """One case in twenty, at its worst."""
    count, loss = -(-cohort.cases.censored // 20), material.settings.loss
    text = f"One in twenty would be about {counted(count, 'case')} in a period like this"
    declined = cohort.figures.get("bad_amount_declined")
    if loss is not None and material.monitor.profit_per == "case":
        text += f", and cost at most {material.terms.money(amount(count * loss))}"
    elif loss is not None and declined is not None:
        most = material.terms.money(amount(loss * declined.upper / 20))
        text += f", and cost about {most} if all went bad"
    return f"{text}."
