"""The first screen: how the latest cohort did, what changed, what is unknown, and what to do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cfstream.monitor.cohorts.records import Cohort, MonitorCohorts, TargetResult
from cfstream.planning.results import Advice
from cfstream.publish.cohorts import wording
from cfstream.publish.review.material import CohortMaterial
from cfstream.publish.review.next_step import Step, eta_step, follow_up, next_step
from cfstream.publish.review.terms import Vocabulary, period
from cfstream.snapshot import MonitorReport
from cfstream.words import counted, percent, setting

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
    "good_turned_away": "Of good cases, turned away",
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
            "no data", "No decision has been read yet.", "", Step("Send decisions.", detail)
        )
    if material is None or cohort is None:
        headline = _ETA_IN_PLAIN_WORDS.get(report.status or "", "These are long-run figures only.")
        step = (
            follow_up(report, material)
            or eta_step(report, advice)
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
        next_step(report, material, cohort, trouble, advice),
        list(_changed(monitor, cohort)),
        list(_unknown(cohort, audits=report.self_selection is not None)),
        list(_tiles(cohort, terms, monitor.delta))[:_MOST_TILES],
    )


def _how_it_did(monitor: MonitorCohorts, cohort: Cohort, terms: Vocabulary) -> str:
    name = "bad_rate_accepted" if cohort.figures.get("bad_rate_accepted") else "bad_rate"
    size, how = (
        (cohort.cases.all, "decided") if name == "bad_rate" else (cohort.cases.accepted, "accepted")
    )
    figure = cohort.figures[name]
    share = wording.limits(name, figure)
    if figure is not None and figure.lower < figure.upper and 2 * cohort.cases.pending > size:
        share = f"at least {share.partition(' to ')[0]}"
    so_far = " so far" * (cohort.state != "final" and cohort is not monitor.overall)
    when = "so far" if cohort.name == "overall" else f"in {period(monitor, cohort)}"
    return f"Of {counted(size, 'case')} {how} {when}, {share} {terms.went_bad}{so_far}."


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


def _on_target(
    cohort: Cohort, result: TargetResult, monitor: MonitorCohorts, terms: Vocabulary
) -> str:
    name, when = wording.in_sentence(result.figure), period(monitor, cohort)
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
    if not (earlier := wording.compared_with(monitor, cohort)):
        yield (
            "There is no earlier period to compare with." if monitor.cohorts else wording.no_times()
        )
    for other in earlier:
        moves = (
            wording.change(name, other.figures.get(name), cohort.figures.get(name))
            for name in _TILES
            if name != "profit"
        )
        move = next(filter(None, moves), None)
        since = period(monitor, other)
        yield f"Since {since}, the {move}." if move else f"Nothing has clearly moved since {since}."


def _unknown(cohort: Cohort, *, audits: bool) -> Iterator[str]:
    cases, found = cohort.cases, False
    if censored := wording.never_known(cohort):
        found = True
        why = (
            "none of them is audited"
            if audits
            else "they were declined, and none like them was let through"
        )
        yield (
            f"How {counted(censored, 'case')} ({percent(censored / cases.all)}) would "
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
        if audits:
            what = "How every case turned out, since only some report back."
            how = "audited"
        else:
            what, how = "How each declined case would have turned out.", "let through"
        who = "1 case was" if cases.explored == 1 else f"{cases.explored:,} cases were"
        yield (f"{what} To stand for the rest, {who} {how} at random, so some figures are ranges.")
    if not found:
        yield (
            "Nothing: every outcome is known."
            if cases.accepted + cases.overrides >= cases.all or cases.explored
            else "How the declined cases would have turned out: none was let through."
        )


def _tiles(cohort: Cohort, terms: Vocabulary, delta: float) -> Iterator[Tile]:
    for name, title in _TILES.items():
        if figure := cohort.figures.get(name):
            remark = f"somewhere in this range, with {setting(100 * (1 - delta))}% confidence"
            if figure.lower == figure.upper:
                remark = "at the gain and loss that were set" if name == "profit" else "exact"
            naive = figure.labelled_only
            if naive is not None and not figure.lower <= naive <= figure.upper:
                remark = (
                    f"counting only known outcomes would mislead: {wording.number(name, naive)}"
                )
            yield Tile(title, terms.limits(name, figure, short=True), remark)
