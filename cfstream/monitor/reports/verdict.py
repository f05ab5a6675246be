"""A report's status and alerts in plain words."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from cfstream import words
from cfstream.monitor.checks.assumptions import BASELINE_STALE, OUTCOME_DRIFT, RATE_MISMATCH
from cfstream.monitor.figures.self_selected import ASSUMPTION, SELECTION_MISMATCH, blocked_message
from cfstream.monitor.figures.status import TargetedFigure, two_digits
from cfstream.monitor.setup.settings import Settings
from cfstream.snapshot import Alert, MonitorReport, Voided, has_baseline
from cfstream.times import DAY, describe_duration, describe_moment
from cfstream.words import bound, interval

ASSUMPTIONS = {
    BASELINE_STALE: "Arrivals come from the baseline's population",
    OUTCOME_DRIFT: "Labels depend on scores as they did",
    RATE_MISMATCH: "Exploration happens at its stated rate, whatever the score",
    SELECTION_MISMATCH: ASSUMPTION,
    "ScoreDrift": "The stream of scores is steady",
}
_REMEDIES = {
    SELECTION_MISMATCH: (
        "Check that `explored` marks a truly random audit and that label 1 is the one that makes "
        "customers call, then set restart to the present."
    ),
    BASELINE_STALE: "Supply a new baseline, or drop it and set restart to the present.",
    OUTCOME_DRIFT: "Supply a new baseline, or set restart to the present.",
    RATE_MISMATCH: (
        "Mend the exploration coin or the monitor's epsilon, then set restart to the date from "
        "which they agree."
    ),
}
DRIFT = (BASELINE_STALE, OUTCOME_DRIFT)
_BACKDATING = "An earlier restart date that is picked from these figures has no guarantee."


@dataclass(frozen=True, slots=True)
class VerdictInputs:
    """What the words need beyond the report's own figures."""

    settings: Settings
    readings: list[TargetedFigure]
    missing_labels_matter: bool = False
    under_epsilon: int = 0
    arrivals_per_day: float | None = None
    advice: str | None = None
    declined_by_people: int = 0
    people_block: bool = False
    """Without those cases the floor would be under the target."""
    not_served: str | None = None


def verdict(report: MonitorReport, given: VerdictInputs) -> str:
    if report.status == "invalid":
        return _invalid(report)
    if report.status is None:
        error = report.error_rate
        if error.lower is None or error.upper is None:
            return "No target is set."
        limits = interval(error.lower, error.upper, " and ")
        subject = f"The {'average ' * bool(report.since)}error rate{words.since(report.since)}"
        return f"{subject} lies between {limits}; no target is set."

    shown = partial(bound, target=report.target_eta)
    target = f"The target η = {report.target_eta:g}{_for_cases(report)}"
    if report.method == "theorem":
        target = f"By the nominal bound, which has no guarantee, t{target[1:]}"
    worst = max(given.readings, key=lambda reading: reading.eta)
    if report.status == "met":
        return f"{target} is met: the widest bound is {shown(worst.eta)}."
    if report.status == "blocked":
        worst = max(given.readings, key=lambda reading: reading.floor)
        return (
            f"{target} is blocked: {_subject(worst)} is forecast to stay at {shown(worst.floor)} "
            "or more, however long you wait."
        )
    if report.status == "stalled":
        worst = max(given.readings, key=lambda reading: reading.reachable)
        return (
            f"{target} is out of reach: {_stalled_by(report, given)} {_subject(worst)} at "
            f"{shown(worst.reachable)} or more."
        )
    return (
        f"{target} is not met yet: {_subject(worst)} is {shown(worst.eta)}, and "
        f"{_wait(report, given)}."
    )


def target_alerts(report: MonitorReport, given: VerdictInputs) -> list[Alert]:
    if report.status == "blocked":
        message, detail = _blocked(report, given)
        return [Alert("TargetBlocked", message, detail=detail)]
    if report.status == "stalled" and given.missing_labels_matter:
        return [Alert("OutcomesMissing", given.not_served or _outcomes_missing(report, given))]
    return []


def failure_alerts(
    findings: Mapping[str, str], dates: Mapping[str, Voided], since: str | None
) -> list[Alert]:
    """A wrong ε misweighs the explored cases and can fail the other checks, so it comes first."""
    alerts = []
    for name in sorted(findings, key=lambda name: name != RATE_MISMATCH):
        finding, _, hint = findings[name].partition(". ")
        remedy, later = _REMEDIES[name], ""
        if name != RATE_MISMATCH and RATE_MISMATCH in findings:
            remedy, later = f"{RATE_MISMATCH} may be the cause, so mend that first.", remedy
        figures = f"the bounds on the average{words.since(since)}" if since else "the bounds"
        detail = (
            hint and f"{hint}.",
            _dated(name, dates.get(name)),
            later,
            _BACKDATING * (name in DRIFT),
        )
        message = f"{finding}, so {figures} have no guarantee. {remedy}"
        alerts.append(Alert(name, message, detail=" ".join(filter(None, detail))))
    return alerts


def drift_alert(arrival: int) -> Alert:
    return Alert(
        "ScoreDrift",
        f"The mean score changed shortly before arrival {arrival:,}. Look for a new model, a "
        "broken feature or a new source of cases.",
        detail="This early warning has no guarantee and does not void the bounds.",
    )


def _invalid(report: MonitorReport) -> str:
    failed = [c.name for c in report.checks if c.voids_guarantee and c.state == "failed"]
    voided, cause = report.voided, "an assumption has failed its check"
    # A wrong ε can fail the other checks without any drift.
    if set(failed) <= set(DRIFT):
        cause = "the population has changed"
        if voided and voided.changed_around:
            cause = f"the population changed around {describe_moment(voided.changed_around)}"
        elif has_baseline(report):
            cause += ", or the baseline never matched it"
    when = f" from {describe_moment(voided.since)}" if voided and voided.since else ""
    return f"These bounds no longer hold{when}: {cause} ({', '.join(failed)})."


def _dated(name: str, date: Voided | None) -> str:
    if date is None or not (date.since or date.arrivals):
        return ""
    if date.since is None:
        return f"The first {date.arrivals:,} arrivals were enough to show it."
    shown = f"cases had shown it by about {describe_moment(date.since)}."
    if date.changed_around is None:
        return f"The {shown}"
    what = "The population" if name in DRIFT else "The rate"
    return f"{what} changed around {describe_moment(date.changed_around)}, and the {shown}"


def _for_cases(report: MonitorReport) -> str:
    return f" for the cases{words.since(report.since)}" if report.since else ""


def _blocked(report: MonitorReport, given: VerdictInputs) -> tuple[str, str]:
    """The message and its detail."""
    assert report.target_eta is not None
    worst = max(given.readings, key=lambda reading: reading.floor)
    if report.self_selection is not None:
        message = blocked_message(report.target_eta, worst.floor, _for_cases(report))
        return message, given.advice or "`cfstream plan` says how many audits it takes."

    opening = (
        f"Waiting won't help: the target η = {report.target_eta:g}{_for_cases(report)} is blocked "
        f"at a forecast floor of {bound(worst.floor, report.target_eta)}, because"
    )
    whose = f"The floor is that of {_subject(worst)}."
    if given.people_block:
        return (
            f"{opening} people declined {given.declined_by_people:,} cases that the policy chose. "
            "Let a random share bypass review and read the cohorts (review_band), or let a verdict "
            "stand as the label (verdict_labels), or raise the target."
        ), whose
    policy, tolerance = report.policy, given.settings.drift_tolerance
    if policy.epsilon and policy.explore_limit is None:
        return (
            f"{opening} no exploration removes what drift_tolerance = {tolerance:g} adds. To "
            "unblock it, lower drift_tolerance or raise the target."
        ), whose

    edge = policy.threshold if policy.explore_limit is None else policy.explore_limit
    unseen = f"scores {'below' if policy.accept == 'above' else 'at or above'} {edge:g}"
    cases = sum(label.n for label in report.labels.values())
    remedy = "explore a random share of them (epsilon)"
    detail = [whose, "Exploring at every score removes it."]
    if cases:
        # The floor shrinks with the square root of the baseline's size.
        needed = two_digits(1.1 * cases * (worst.floor / report.target_eta) ** 2)
        remedy += f", or enlarge the baseline from {cases:,} to roughly {needed:,} cases"
    if tolerance:
        detail.append(f"What drift_tolerance = {tolerance:g} adds will stay.")
    detail.append(given.advice or "`cfstream plan` finds the cheapest policy.")
    return (
        f"{opening} {unseen} never reveal a label{'' if cases else ' and there is no baseline'}. "
        f"To unblock it, {remedy}."
    ), " ".join(detail)


def _outcomes_missing(report: MonitorReport, given: VerdictInputs) -> str:
    missing = report.outcomes.missing - given.declined_by_people
    worst = max(given.readings, key=lambda reading: reading.reachable)
    reachable = bound(worst.reachable, report.target_eta)
    remedies = ["Find the lost outcomes"]
    if report.outcomes.unmatched:
        remedies[0] += f" ({report.outcomes.unmatched:,} outcomes match no decision: check the ids)"
    if given.under_epsilon:
        remedies.append(
            f"lower epsilon to the least logged propensity ({given.under_epsilon:,} of the missing "
            "stand for cases whose propensity was under it)"
        )
    remedies.append(
        f"{'lengthen' if given.settings.maturity else 'set'} maturity if they come late"
    )
    if report.policy.epsilon and report.self_selection is None:
        remedies.append('log "explored" on every decision')
    if given.settings.missing_label is None and report.self_selection is None:
        remedies.append("set missing_label if silence means one outcome")
    return (
        f"{missing:,} cases{words.since(report.since)} that owe a label have none "
        f"({missing / max(1, missing + report.outcomes.labelled):.1%}), which keeps "
        f"{_subject(worst)} at {reachable} or more, above the target η = {report.target_eta:g}, "
        f"however long you wait. {'; or '.join(remedies)}."
    )


def _stalled_by(report: MonitorReport, given: VerdictInputs) -> str:
    if given.not_served:
        return "exploration that is configured but not served keeps"
    if given.missing_labels_matter:
        return "missing labels keep"
    if report.limits == "cross":
        return "limits that contradict each other keep"
    if report.window is not None:
        return f"a window as short as {report.window} keeps"
    if given.settings.drift_tolerance:
        return "drift_tolerance keeps"
    return "scores too close together to count apart keep"


def _wait(report: MonitorReport, given: VerdictInputs) -> str:
    if report.limits == "cross":
        return "waiting may not narrow it, because limits from different sources disagree"
    if report.arrivals_to_target is None:
        if report.self_selection is None and report.arrivals.censored and not has_baseline(report):
            return "with no baseline, the censored region may yet block it"
        if report.outcomes.immature and report.outcomes.immature == report.arrivals.total:
            return "no case is mature yet"
        return "more arrivals will narrow it"
    wait = f"about {report.arrivals_to_target:,} more arrivals should reach it"
    if given.arrivals_per_day:
        days = report.arrivals_to_target / given.arrivals_per_day
        wait += f", in about {describe_duration(days * DAY)}"
    return f"{wait} (a forecast)"


def _subject(reading: TargetedFigure) -> str:
    if reading.label is None:
        return "the error rate's margin"
    return f"the bound for label {reading.label}"
