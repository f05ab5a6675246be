"""One entry of the snapshot: figures, status, checks and alerts for one scope."""

import dataclasses
import math
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Literal, NamedTuple

from msgspec.structs import replace

from cfstream.monitor.checks import assumptions
from cfstream.monitor.counting import columns
from cfstream.monitor.counting.segments import WHOLE
from cfstream.monitor.figures import agreement, entries, status
from cfstream.monitor.figures.agreement import Overlaps
from cfstream.monitor.figures.reviewed import declined_by_people
from cfstream.monitor.figures.scope import Scope
from cfstream.monitor.figures.self_selected import self_selected_figures
from cfstream.monitor.joining.case_kinds import ChosenBy
from cfstream.monitor.reports import verdict
from cfstream.monitor.reports.notes import WINDOW_NOTE, not_served, notes
from cfstream.monitor.spec import MonitorSpec
from cfstream.monitor.state.view import StateView
from cfstream.policy import all_tiers, least_chance
from cfstream.snapshot import (
    Alert,
    Check,
    MonitorReport,
    PolicyReport,
    Recommendation,
    TierReport,
    Voided,
    earliest_first,
)
from cfstream.times import format_moment


class ReportDetail(IntEnum):
    METRICS = 0
    """No bands and no forecasts; for segments and windows, only what /metrics publishes."""
    FULL = 1
    SEGMENT_BANDS = 2


class Advised(NamedTuple):
    """What TargetBlocked carries, with the settings and the policy period that it is about."""

    spec: MonitorSpec
    period: int
    recommendation: Recommendation | None
    sentence: str


@dataclass(frozen=True, slots=True)
class CheckFindings:
    """What is known about a monitor apart from its counts."""

    failures: dict[str, str]
    dates: dict[str, Voided] = field(default_factory=dict)
    """Of the whole monitor's failures."""
    drift_at: int | None = None
    advice: Advised | None = None
    own: dict[str, str] = field(default_factory=dict)
    """A segment's failures, without those of the whole."""


def build_report(
    state: StateView, scope: Scope, findings: CheckFindings, detail: ReportDetail
) -> MonitorReport:
    overlaps: Overlaps = {}
    report = _figures(state, scope, findings, detail, overlaps)
    if (limits := agreement.of(overlaps)) == "cross" and scope.spec.settings.kind.has_bands:
        # Sources that contradict each other on one figure cannot be trusted to narrow the rest.
        report = _figures(state, dataclasses.replace(scope, has_crossed=True), findings, detail, {})
    report = replace(report, limits=limits)
    settings, is_whole = scope.spec.settings, scope.segment == WHOLE and not scope.is_window
    target, advice = settings.target_eta, findings.advice
    readings = status.readings(settings, report.labels, report.error_rate)
    report = replace(report, status=status.status_of(readings, target, valid=report.valid))

    by_people, people_block = declined_by_people(scope), False
    if by_people and target and report.status == "blocked" and settings.method == "certified":
        people_block = status.greatest("floor", scope.evidence, settings) <= target
    missing, missing_matter = report.outcomes.missing - by_people, False
    if target is not None and report.status == "stalled" and missing:
        missing_matter = (
            settings.kind.is_self_selected
            or missing > report.outcomes.labelled
            or status.missing_labels_matter(settings, scope.evidence, target)
        )
    can_forecast = is_whole and detail >= ReportDetail.FULL and report.limits != "cross"
    if target is not None and report.status == "pending" and can_forecast:
        forecast = status.arrivals_to_target(scope, target)
        report = replace(report, arrivals_to_target=forecast)
    # More exploration cannot show what people decline.
    advice = None if people_block else advice
    given = verdict.VerdictInputs(
        settings,
        readings,
        missing_matter,
        under_epsilon=int(scope.totals @ (columns.ROLE == ChosenBy.SHORTFALL)),
        arrivals_per_day=state.arrivals_per_day if is_whole else None,
        advice=advice.sentence if advice else None,
        declined_by_people=by_people,
        people_block=people_block,
        not_served=not_served(scope) if missing_matter else None,
    )

    alerts: list[Alert] = []
    has_alerts = is_whole or (settings.segment_alerts and scope.segment != WHOLE)
    if has_alerts:
        own = findings.failures if is_whole else findings.own
        alerts += verdict.failure_alerts(own, findings.dates if is_whole else {}, report.since)
        alerts += verdict.target_alerts(report, given)
    remarks = list(notes(state, scope)) if is_whole else [WINDOW_NOTE] * scope.is_window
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
        recommendation=advice.recommendation if advice and report.status == "blocked" else None,
    )


def _figures(
    state: StateView,
    scope: Scope,
    findings: CheckFindings,
    detail: ReportDetail,
    overlaps: Overlaps,
) -> MonitorReport:
    settings, is_segment = scope.spec.settings, scope.segment != WHOLE
    is_whole = not is_segment and not scope.is_window
    is_full = scope.is_window and state.window_is_full
    start = state.counted_from(scope.segment, in_window=scope.is_window)
    with_band = detail >= (ReportDetail.SEGMENT_BANDS if is_segment else ReportDetail.FULL)

    labels = {
        str(y): entries.label_report(scope, y, overlaps, with_band=with_band, is_full=is_full)
        for y in (0, 1)
    }
    rates = self_selection = None
    if settings.kind.is_self_selected:
        error_rate, rates, self_selection = self_selected_figures(scope, overlaps, is_full=is_full)
    else:
        error_rate = entries.error_rate(scope, overlaps, is_full=is_full)
        if is_whole or with_band:
            rates = entries.rates(scope, overlaps)
    name = state.segments.name(scope.segment) if is_segment else None
    return MonitorReport(
        name=settings.name,
        segment={name.field: name.value} if name else None,
        window=settings.window if scope.is_window else None,
        target_eta=settings.target_eta,
        delta=settings.delta,
        method=settings.method,
        feedback=settings.feedback,
        single_look=settings.single_look or scope.is_window,
        policy=_policy(state),
        status=None,
        verdict="",
        valid=not findings.failures,
        alerts=(),
        checks=_checks(scope, findings, is_whole=is_whole),
        arrivals=entries.arrivals(scope),
        outcomes=entries.outcomes(scope, state.problems.unmatched if is_whole else 0),
        labels=labels,
        error_rate=error_rate,
        rates=rates,
        self_selection=self_selection,
        since=format_moment(math.floor(start)) if math.isfinite(start) else None,
        voided=min(findings.dates.values(), key=earliest_first, default=None),
    )


def _policy(state: StateView) -> PolicyReport:
    start, policy = state.policies[state.policy_period]
    tiers = [
        TierReport(
            None if t.limit is None or math.isinf(t.limit) else t.limit, float(least_chance(t))
        )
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


def _checks(scope: Scope, findings: CheckFindings, *, is_whole: bool) -> tuple[Check, ...]:
    applies = assumptions.applicable(scope) | {"ScoreDrift": is_whole}
    failed = {*findings.failures, *(["ScoreDrift"] if findings.drift_at is not None else [])}

    def standing(name: str) -> Literal["passing", "failed", "unchecked"]:
        return "failed" if name in failed else "passing" if applies[name] else "unchecked"

    return tuple(
        Check(name, assumption, standing(name), voids_guarantee=name != "ScoreDrift")
        for name, assumption in verdict.ASSUMPTIONS.items()
        if name in applies
    )
