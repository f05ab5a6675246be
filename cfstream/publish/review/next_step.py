"""The one thing that the first screen asks its reader to do."""

from typing import NamedTuple

from cfstream.monitor.cohorts.records import Cohort, CutOff, TargetResult
from cfstream.monitor.reports.notes import NOT_SERVED
from cfstream.planning.results import Advice
from cfstream.publish.cohorts import wording
from cfstream.publish.review.material import CohortMaterial
from cfstream.publish.review.terms import Vocabulary, period
from cfstream.snapshot import MonitorReport
from cfstream.times import describe_moment, format_moment
from cfstream.words import amount, counted, percent, setting


class Step(NamedTuple):
    action: str
    detail: str = ""
    section: str = "quality"
    cohort: str | None = None


def next_step(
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
    if not is_breach and (step := follow_up(report, material)):
        return step
    if trouble is not None and trouble[1].status == "blocked":
        return Step(
            "Let a random share of the declined cases through.",
            _cost_of_the_plan(material, cohort),
            "spend",
        )
    for_eta = None if material.settings.target else eta_step(report, advice)
    better = _better_policy(material, trouble[0] if trouble else None)
    if step := (better or for_eta if report.status == "pending" else for_eta or better):
        return step
    if trouble is not None:
        return Step(
            "Find which cases went wrong.",
            "Start with the scores and the groups.",
            "bands",
            trouble[0].name,
        )
    if wording.never_known(cohort):
        action = (
            "Audit a small random share of all cases."
            if report.self_selection
            else "Let a small random share of the declined cases through."
        )
        return Step(action, _cost_of_a_trial(cohort, material), "spend")
    if monitor.profit_per is None:
        return Step(
            "Say what a good case earns and a bad one costs.",
            "With these two settings, `gain` and `loss`, this page shows which cut-off pays.",
            "cutoffs",
        )
    return Step(
        "Keep the policy.", f"No other is shown to earn more. {terms.meaning}".strip(), "cutoffs"
    )


def _cost_of_the_plan(material: CohortMaterial, cohort: Cohort) -> str:
    plan = next(iter(material.plans), None)
    if plan is None or (policy := plan.recommended) is None:
        return _cost_of_a_trial(cohort, material) if wording.never_known(cohort) else ""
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


def follow_up(report: MonitorReport, material: CohortMaterial | None) -> Step | None:
    """What is left to do where the config explores and serving does not yet."""
    if material and material.scheduled:
        start = describe_moment(format_moment(material.scheduled.start))
        return Step(
            f"Change serving on {start} (UTC).",
            "The config already explores from then on, so there is nothing more to paste. Serving "
            "must draw with the same `cfstream.Policy`, and log `explored` with each decision.",
        )
    if note := next((note for note in report.notes if note.endswith(NOT_SERVED)), None):
        return Step("Make serving explore, as the config says.", note)
    return None


def eta_step(report: MonitorReport, advice: Advice | None) -> Step | None:
    if report.status == "invalid" and report.target_eta is not None:
        return Step("Start the long-run average afresh.", "It has failed a check.", "long-run")
    if report.status == "stalled":
        return Step("Find the missing outcomes.", "They keep the ranges wide.", "quality")
    if report.status == "pending":
        return Step("Wait for more cases.", "Nothing needs to change.", "long-run")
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
            return _other_cutoff(cohort, row, when, terms)
        if (rival := cohort.challenger) and rival.verdict == "better":
            change = terms.limits(rival.judged_by, getattr(rival, rival.judged_by))
            name = wording.label(rival.judged_by).name.lower()
            detail = f"In {when} its {name} would have been {change}."
            return Step("Consider switching to the challenger.", detail, "challenger", cohort.name)
    return None


def _other_cutoff(cohort: Cohort, row: CutOff, when: str, terms: Vocabulary) -> Step:
    cases = cohort.cases
    way = "stricter" if row.accepted < cases.accepted else "looser"
    # Where the policy changed within the period, no one row was in force.
    in_force = (r for r in cohort.cutoffs if r.verdict is None and r.accepted == cases.accepted)
    own = [f", in place of {setting(each.threshold)}" for each in in_force]
    detail = (
        f"In {when} it would have earned {terms.limits('profit_change', row.profit_change)} more. "
        f"It would have accepted {percent(row.accepted / cases.all)} of cases, not "
        f"{percent(cases.accepted / cases.all)}"
    )
    if row.bad_rate_accepted is not None:
        detail += f", with {wording.limits('bad_rate_accepted', row.bad_rate_accepted)} of them bad"
    action = f"Consider a {way} cut-off: {setting(row.threshold)}{own[0] if len(own) == 1 else ''}."
    return Step(action, f"{detail}. That is hindsight, not a forecast.", "cutoffs", cohort.name)


def _cost_of_a_trial(cohort: Cohort, material: CohortMaterial) -> str:
    """One case in twenty, at its worst."""
    count, loss = -(-wording.never_known(cohort) // 20), material.settings.loss
    text = f"One in twenty would be about {counted(count, 'case')} in a period like this"
    declined = cohort.figures.get("bad_amount_declined")
    if loss is not None and material.monitor.profit_per == "case":
        text += f", and cost at most {material.terms.money(amount(count * loss))}"
    elif loss is not None and declined is not None:
        most = material.terms.money(amount(loss * declined.upper / 20))
        text += f", and cost about {most} if all went bad"
    return f"{text}."
