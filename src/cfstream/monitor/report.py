"""One entry of the snapshot: figures, status, checks and alerts for one scope."""

import dataclasses
import math
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Literal

from msgspec.structs import replace

from cfstream.monitor import agreement, checks, columns, dating, figures, status, verdict
from cfstream.monitor.agreement import ERROR_RATE, Overlaps
from cfstream.monitor.durations import UNITS, format_moment
from cfstream.monitor.ledger import Ledger
from cfstream.monitor.notes import WINDOW_NOTE, notes
from cfstream.monitor.policy import all_tiers
from cfstream.monitor.routing import Role
from cfstream.monitor.scope import Scope
from cfstream.monitor.segments import WHOLE
from cfstream.monitor.self_selected import self_selected_figures
from cfstream.monitor.snapshot import (
    Alert,
    Check,
    MonitorReport,
    PolicyReport,
    Recommendation,
    TierReport,
    Voided,
)


class Detail(IntEnum):
    METRICS = 0
    """No bands and no forecasts; for segments and windows, only what /metrics publishes."""
    FULL = 1
    SEGMENT_BANDS = 2


@dataclass(frozen=True, slots=True)
class Findings:
    """What is known about a monitor apart from its counts."""

    failures: dict[str, str]
    dates: dict[str, Voided] = field(default_factory=dict)
    """Of the whole monitor's failures."""
    drift_at: int | None = None
    recommendation: Recommendation | None = None
    advice: str | None = None


def build_report(ledger: Ledger, scope: Scope, findings: Findings, detail: Detail) -> MonitorReport:
    overlaps: Overlaps = {}
    report = _figures(ledger, scope, findings, detail, overlaps)
    if (limits := agreement.of(overlaps)) == "cross" and scope.spec.settings.has_bands:
        # Sources that contradict each other on one figure cannot be trusted to narrow the rest.
        report = _figures(
            ledger, dataclasses.replace(scope, has_crossed=True), findings, detail, {}
        )
    report = replace(report, limits=limits)
    settings, is_whole = scope.spec.settings, scope.segment == WHOLE and not scope.is_window
    target = settings.target_eta
    readings = status.readings(settings, report.labels, report.error_rate)
    report = replace(report, status=status.status_of(readings, target, valid=report.valid))

    missing_matter = False
    if target is not None and report.status == "stalled" and report.outcomes.missing:
        missing_matter = (
            settings.feedback != "censored"
            or report.outcomes.missing > report.outcomes.labelled
            or status.missing_labels_matter(settings, scope.evidence, target)
        )
    can_forecast = is_whole and detail >= Detail.FULL and report.limits != "cross"
    if target is not None and report.status == "pending" and can_forecast:
        forecast = status.arrivals_to_target(scope, target)
        report = replace(report, arrivals_to_target=forecast)
    given = verdict.Circumstances(
        settings,
        readings,
        missing_matter,
        under_epsilon=int(scope.totals @ (columns.ROLE == Role.SHORTFALL)),
        arrivals_per_day=arrivals_per_day(ledger) if is_whole else None,
        advice=findings.advice,
    )

    alerts: list[Alert] = []
    has_alerts = is_whole or (settings.segment_alerts and scope.segment != WHOLE)
    if has_alerts:
        own = ledger.marks.failures.get(scope.segment, {}) if not is_whole else findings.failures
        alerts += verdict.failure_alerts(own, findings.dates if is_whole else {}, report.since)
        alerts += verdict.target_alerts(report, given)
    remarks = list(notes(ledger, scope)) if is_whole else [WINDOW_NOTE] * scope.is_window
    # A failed check says all that disagreeing limits would, and more surely.
    if report.valid and (message := agreement.message(overlaps, report)):
        if has_alerts and report.limits == "cross":
            alerts.append(Alert("LimitsCross", message))
        else:
            remarks.insert(0, message)
    if findings.drift_at is not None:
        alerts.append(verdict.drift_alert(findings.drift_at))
    return replace(
        report,
        verdict=verdict.verdict(report, given),
        alerts=tuple(alerts),
        notes=tuple(remarks),
        recommendation=findings.recommendation if report.status == "blocked" else None,
    )


def arrivals_per_day(ledger: Ledger) -> float | None:
    """The mean rate of the counted decisions, once they span an hour."""
    span = ledger.marks.latest - ledger.marks.earliest
    if not span >= UNITS["h"]:
        return None
    return ledger.counts.summary.arrivals * UNITS["d"] / span


def _figures(
    ledger: Ledger, scope: Scope, findings: Findings, detail: Detail, overlaps: Overlaps
) -> MonitorReport:
    settings, is_segment = scope.spec.settings, scope.segment != WHOLE
    is_whole = not is_segment and not scope.is_window
    marks = ledger.marks
    window_start = ledger.mature_until - (settings.window_seconds or 0.0)
    is_full = scope.is_window and max(marks.earliest, marks.window_since) <= window_start
    with_band = detail >= (Detail.SEGMENT_BANDS if is_segment else Detail.FULL)

    labels = {
        str(y): figures.label_report(scope, y, overlaps, with_band=with_band, is_full=is_full)
        for y in (0, 1)
    }
    rates = self_selection = None
    if settings.feedback == "self-selected":
        found = self_selected_figures(scope, is_full=is_full)
        error_rate, rates, self_selection = found.error_rate, found.rates, found.self_selection
        overlaps[ERROR_RATE] = found.overlap
    else:
        error_rate = figures.error_rate(scope, overlaps, is_full=is_full)
        if is_whole or with_band:
            rates = figures.rates(scope, overlaps)
    names = ledger.counts.roster.names
    return MonitorReport(
        name=settings.name,
        segment={str(settings.segment_by): names[scope.segment]} if is_segment else None,
        window=settings.window if scope.is_window else None,
        target_eta=settings.target_eta,
        delta=settings.delta,
        method=settings.method,
        feedback=settings.feedback,
        single_look=settings.single_look or scope.is_window,
        policy=_policy(ledger),
        status=None,
        verdict="",
        valid=not findings.failures,
        alerts=(),
        checks=_checks(scope, findings, is_whole=is_whole),
        arrivals=figures.arrivals(scope),
        outcomes=figures.outcomes(scope, ledger.marks.unmatched if is_whole else 0),
        labels=labels,
        error_rate=error_rate,
        rates=rates,
        self_selection=self_selection,
        since=_since(ledger, scope),
        voided=min(findings.dates.values(), key=dating.order, default=None),
    )


def _since(ledger: Ledger, scope: Scope) -> str | None:
    """Where the counted cases begin. Those without a time may be older than any that has one."""
    marks, window = ledger.marks, ledger.counts.summary.window
    start = marks.since if marks.has_untimed or marks.earliest == math.inf else marks.earliest
    if scope.is_window and window is not None:
        start = max(start, window.start)
    elif scope.segment != WHOLE:
        late = marks.segments_since
        start = max(start, late.get(scope.segment, late.get(WHOLE, start)))
    return format_moment(math.floor(start)) if math.isfinite(start) else None


def _policy(ledger: Ledger) -> PolicyReport:
    start, policy = ledger.counts.timeline.periods[ledger.period]
    tiers = [
        TierReport(None if t.limit is None or math.isinf(t.limit) else t.limit, float(t.epsilon))
        for t in all_tiers(policy)
    ]
    return PolicyReport(
        threshold=float(policy.threshold),
        explore_limit=tiers[-1].limit if tiers else None,
        epsilon=min((tier.epsilon for tier in tiers), default=0.0),
        accept=policy.accept,
        tiers=tuple(tiers) if len(tiers) > 1 else (),
        since=format_moment(start) if start > -math.inf else None,
    )


def _checks(scope: Scope, findings: Findings, *, is_whole: bool) -> tuple[Check, ...]:
    applies = checks.applicable(scope) | {"ScoreDrift": is_whole}
    failed = {*findings.failures, *(["ScoreDrift"] if findings.drift_at is not None else [])}

    def state(name: str) -> Literal["passing", "failed", "unchecked"]:
        return "failed" if name in failed else "passing" if applies[name] else "unchecked"

    return tuple(
        Check(name, assumption, state(name), voids_guarantee=name != "ScoreDrift")
        for name, assumption in verdict.ASSUMPTIONS.items()
        if name in applies
    )
