"""The sentences that the terminal report and the review page share."""

from typing import TypeVar

from msgspec.structs import replace

from cfstream import words
from cfstream.monitor.cohorts.records import CohortReport
from cfstream.snapshot import MonitorReport, Snapshot, TierReport, has_baseline, is_whole
from cfstream.times import describe_moment
from cfstream.words import chance, counted, explored, percent, setting

_Reports = TypeVar("_Reports", bound=Snapshot | CohortReport)

ETA = (
    "η is the most by which the picture of a label's scores can be wrong, as a share of that "
    "label's cases. The floor is a forecast of the part of it that waiting will not remove."
)
HALF_WIDTH = (
    "Here the target applies to the error rate: η is half the width of its interval. The floor is "
    "a forecast of the part of it that waiting will not remove."
)
NOMINAL = "Nominal figures put estimates into the papers' theorems and have no guarantee."
VOID = "An assumption check has failed, so none of the bounds below is guaranteed."
LONG_RUN_ALERTS = ("TargetBlocked", "BaselineStale", "OutcomeDrift", "ScoreDrift", "LimitsCross")
"""Those that leave the cohorts' figures as they are."""


def status(report: MonitorReport) -> str:
    return report.status or "no target"


def with_label_words(reports: _Reports, sentence: str) -> _Reports:
    """For people only: the figures themselves do not depend on how the input was spelled."""
    noted = (replace(report, notes=(*report.notes, sentence)) for report in reports.monitors)
    return replace(reports, monitors=tuple(noted)) if sentence else reports


def events(snapshot: Snapshot, shared: bool = False) -> str:
    """Events are not counted by monitor, so where others share them it gives the cases."""
    counts = snapshot.events
    parts = [f"{counted(counts.read, 'event')} read"]
    for count, fate in (
        (counts.rejected, "rejected"),
        (counts.duplicates, "repeated"),
        (counts.skipped, "skipped"),
    ):
        if count:
            parts.append(f"{count:,} {fate}")
    if shared:
        wholes = filter(is_whole, snapshot.monitors)
        parts = [f"{counted(each.arrivals.total, 'case')} for {each.name}" for each in wholes]
    return ", ".join(parts) + (
        f". As of {describe_moment(snapshot.as_of)}." if snapshot.as_of else "."
    )


def average(report: MonitorReport) -> str:
    if report.since is None:
        return "Figures describe the average over all cases so far, not the latest ones."
    return f"Figures describe the average{words.since(report.since)}, not the latest cases."


def policy(report: MonitorReport) -> str:
    rule = report.policy
    threshold = setting(rule.threshold)
    if report.self_selection is not None:
        audits = f", and {chance(rule.epsilon)} of cases are audited" if rule.epsilon else ""
        return f"Predicts 1 from a score of {threshold}. Customers volunteer the labels{audits}."
    side = f"from {threshold} up" if rule.accept == "above" else f"below {threshold}"
    since = f" In force since {describe_moment(rule.since)}." if rule.since else ""
    tiers = rule.tiers or [TierReport(rule.explore_limit, rule.epsilon)]
    exploration = (
        f"explores {explored(tiers, report.policy.accept)}" if rule.epsilon else "does not explore"
    )
    return f"Accepts scores {side}, and {exploration}.{since}"


def guarantee(report: MonitorReport) -> str:
    if not report.valid:
        return VOID
    when = "for one look only, not for watching" if report.single_look else "however often you look"
    return (
        f"Each certified figure holds with {(1 - report.delta) * 100:.10g}% confidence, {when}. "
        "Figures count cases, not money."
    )


def labelled_only(report: MonitorReport) -> str | None:
    """What the figure of an ordinary monitor is worth."""
    error = report.error_rate
    if error.labelled_only is None or error.lower is None or error.upper is None:
        return None
    seen = percent(error.labelled_only)
    opening = f"An ordinary monitor sees only labelled cases and would report {seen}"
    if error.lower <= error.labelled_only <= error.upper:
        return f"{opening}, which says nothing of the cases without a label."
    if not report.valid:
        return f"{opening}."
    return f"{opening}, which is too {'high' if error.labelled_only > error.upper else 'low'}."


def without_baseline(report: MonitorReport) -> str | None:
    """What is unknown for want of a baseline, and what exploration would buy."""
    hidden = report.arrivals.censored
    if report.self_selection is not None or has_baseline(report) or not hidden:
        return None
    share = hidden / report.arrivals.total
    opening = (
        f"There is no baseline, and {counted(hidden, 'arrival')} ({percent(share)}) fell where no "
        "label is ever seen. The model could be right about all of them or none, "
    )
    if report.policy.epsilon > 0 and report.policy.explore_limit is None:
        return opening + "but exploration now reaches every score, so arrivals narrow the bounds."
    return opening + (
        f"which alone makes the error rate uncertain by about {share * 100:.0f} points. Accepting "
        "a small random share of all declined cases (epsilon with no explore_limit) removes that "
        "part, and the bounds then narrow as labels arrive. `cfstream plan` gives the cost."
    )
