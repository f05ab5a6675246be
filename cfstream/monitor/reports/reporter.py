"""One monitor's entries in the snapshot, computed when asked for and kept while they hold."""

import time
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

from cfstream.monitor.checks.checker import Checker
from cfstream.monitor.counting.segments import WHOLE
from cfstream.monitor.figures import status
from cfstream.monitor.figures.scope import Scope
from cfstream.monitor.reports.report import Advised, CheckFindings, ReportDetail, build_report
from cfstream.monitor.state.view import StateView
from cfstream.snapshot import MonitorReport

_WINDOW = -1


class _Kept(NamedTuple):
    report: MonitorReport
    detail: ReportDetail
    version: object
    findings: CheckFindings
    made: float


class Reporter:
    """It is replaced when the monitor's settings change."""

    def __init__(self, state: StateView, shards: int = 1) -> None:
        self._state, self.checker = state, Checker(state, shards)
        self._kept: dict[int, _Kept] = {}

    def whole(self, detail: ReportDetail, advice: Advised | None) -> MonitorReport:
        state, checker = self._state, self.checker
        # Advice against one policy says nothing about the next.
        if advice and (advice.spec is not state.spec or advice.period != state.policy_period):
            advice = None
        findings = CheckFindings(checker.failures, checker.dates, state.drift.found_at(), advice)
        return self._current(WHOLE, checker.scope, findings, detail)

    def window(self, detail: ReportDetail) -> list[MonitorReport]:
        if self._state.spec.settings.window is None:
            return []
        findings = CheckFindings(self.checker.failures, self.checker.dates)
        return [self._current(_WINDOW, lambda: Scope.window_of(self._state), findings, detail)]

    def segments(self, detail: ReportDetail, deadline: float) -> list[MonitorReport]:
        """From the least known down. The oldest reports are renewed first, until the deadline."""
        keys = self._state.segments.segment_keys()
        for code in self._kept.keys() - {WHOLE, _WINDOW, *keys}:
            del self._kept[code]
        by_age = sorted(keys, key=lambda code: self._kept[code].made if code in self._kept else 0)
        reports = [self._segment(code, detail, deadline) for code in by_age]
        settings = self._state.spec.settings

        def rank(report: MonitorReport) -> tuple[float, str]:
            readings = status.readings(settings, report.labels, report.error_rate)
            return -max((reading.eta for reading in readings), default=0.0), str(report.segment)

        return sorted((report for report in reports if report.arrivals.total), key=rank)

    def _segment(self, code: int, detail: ReportDetail, deadline: float) -> MonitorReport:
        state, checker = self._state, self.checker
        scope = cache(partial(Scope.of, state, code))
        own = checker.latched(code)
        version = state.segment_changes(code), state.policy_period, state.marks.earliest, own
        findings = CheckFindings(checker.failures | own, checker.dates, own=own)
        if (report := self._still_good(code, version, findings, detail)) is not None:
            return report
        if code in self._kept and time.monotonic() > deadline:
            # Bounds that hold at all times still hold when they are a scrape old.
            return self._kept[code].report
        if detail >= ReportDetail.FULL or state.spec.settings.segment_alerts:
            found = checker.failures_of(code, scope)
            findings = CheckFindings(found | findings.failures, findings.dates, own=found | own)
        return self._make(code, scope(), version, findings, detail)

    def _current(
        self, key: int, scope: Callable[[], Scope], findings: CheckFindings, detail: ReportDetail
    ) -> MonitorReport:
        detail, version = min(detail, ReportDetail.FULL), self._state.revision
        report = self._still_good(key, version, findings, detail)
        return report or self._make(key, scope(), version, findings, detail)

    def _still_good(
        self, key: int, version: object, findings: CheckFindings, detail: ReportDetail
    ) -> MonitorReport | None:
        kept = self._kept.get(key)
        if kept is None or (kept.version, kept.findings) != (version, findings):
            return None
        # A scrape ignores what it does not need, but a snapshot shows all that it is given.
        return kept.report if detail in (kept.detail, ReportDetail.METRICS) else None

    def _make(
        self, key: int, scope: Scope, version: object, findings: CheckFindings, detail: ReportDetail
    ) -> MonitorReport:
        report = build_report(self._state, scope, findings, detail)
        self._kept[key] = _Kept(report, detail, version, findings, time.monotonic())
        return report
