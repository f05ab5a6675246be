"""One monitor's entries in the snapshot, computed when asked for and kept while they hold."""

import time
from typing import NamedTuple

from cfstream.monitor.checks import assumptions, dating
from cfstream.monitor.counting.segments import WHOLE
from cfstream.monitor.figures import status
from cfstream.monitor.figures.scope import Scope
from cfstream.monitor.reports.report import CheckFindings, ReportDetail, build_report
from cfstream.monitor.state.monitor_state import MonitorState
from cfstream.snapshot import MonitorReport, Recommendation, Voided

_WINDOW = -1


class _Kept(NamedTuple):
    report: MonitorReport
    detail: ReportDetail
    version: object
    findings: CheckFindings
    made: float


class Reporter:
    """It is replaced when the monitor's settings change."""

    def __init__(self, state: MonitorState, shards: int = 1) -> None:
        self.state = state
        self._shards = shards
        self._kept: dict[int, _Kept] = {}
        self._scope: tuple[int, Scope] | None = None
        self._checked: int | None = None
        self._may_latch = False
        self._tentative: dict[str, str] = {}
        self._tentative_dates: dict[str, Voided] = {}
        self._advice: tuple[int, Recommendation | None, str] | None = None

    def scope(self) -> Scope:
        if self._scope is None or self._scope[0] != self.state.revision:
            self._scope = self.state.revision, Scope.of(self.state)
        return self._scope[1]

    def check(self, *, latch: bool) -> None:
        """Unless latched, a failure lasts only while the counts show it: they may be incomplete."""
        self._may_latch = latch
        if self._checked != self.state.revision:
            self._tentative = assumptions.failures(self.state, self.scope(), self._shards)
        self._checked = self.state.revision
        if latch:
            self._latch(WHOLE, self._tentative)
        # Dating runs a check many times, so it is done when a failure appears and when it latches.
        latched = self.state.latched.voided
        known = latched if latch else self._tentative_dates | latched
        dates = {
            name: known.get(name) or dating.date(name, self.state, self.scope(), self._shards)
            for name in self._failures()
        }
        self._tentative_dates = dates
        if latch:
            self.state.latched.voided = dates

    def advise(self, recommendation: Recommendation | None, sentence: str) -> None:
        self._advice = self.state.policy_period, recommendation, sentence

    def whole(self, detail: ReportDetail) -> MonitorReport:
        state = self.state
        # Advice against one policy says nothing about the next.
        current = self._advice is not None and self._advice[0] == state.policy_period
        advice = self._advice[1:] if self._advice and current else (None, None)
        findings = CheckFindings(self._failures(), self._dates(), state.drift.found_at(), *advice)
        detail = min(detail, ReportDetail.FULL)
        if (report := self._still_good(WHOLE, state.revision, findings, detail)) is None:
            report = self._make(WHOLE, self.scope(), state.revision, findings, detail)
        return report

    def window(self, detail: ReportDetail) -> list[MonitorReport]:
        state, findings = self.state, CheckFindings(self._failures(), self._dates())
        if state.counts.summary.window is None:
            return []
        detail = min(detail, ReportDetail.FULL)
        if (report := self._still_good(_WINDOW, state.revision, findings, detail)) is None:
            report = self._make(_WINDOW, Scope.window_of(state), state.revision, findings, detail)
        return [report]

    def segments(self, detail: ReportDetail, deadline: float) -> list[MonitorReport]:
        """From the least known down. The oldest reports are renewed first, until the deadline."""
        keys = self.state.counts.tracked.segment_keys()
        for code in self._kept.keys() - {WHOLE, _WINDOW, *keys}:
            del self._kept[code]
        by_age = sorted(keys, key=lambda code: self._kept[code].made if code in self._kept else 0)
        reports = [self._segment(code, detail, deadline) for code in by_age]
        settings = self.state.spec.settings

        def rank(report: MonitorReport) -> tuple[float, str]:
            readings = status.readings(settings, report.labels, report.error_rate)
            return -max((reading.eta for reading in readings), default=0.0), str(report.segment)

        return sorted((report for report in reports if report.arrivals.total), key=rank)

    def _segment(self, code: int, detail: ReportDetail, deadline: float) -> MonitorReport:
        state = self.state
        changes = state.counts.summary.segment_changes[code]
        version = changes, state.policy_period, state.marks.earliest, self._may_latch
        findings = CheckFindings(
            self._failures() | state.latched.failures.get(code, {}), self._dates()
        )
        if (report := self._still_good(code, version, findings, detail)) is not None:
            return report
        if code in self._kept and time.monotonic() > deadline:
            # Bounds that hold at all times still hold when they are a scrape old.
            return self._kept[code].report
        scope = Scope.of(state, code)
        if detail >= ReportDetail.FULL or state.spec.settings.segment_alerts:
            found = assumptions.failures(state, scope, self._shards)
            if self._may_latch:
                self._latch(code, found)
            findings = CheckFindings(found | findings.failures, findings.dates)
        return self._make(code, scope, version, findings, detail)

    def _failures(self) -> dict[str, str]:
        return self._tentative | self.state.latched.failures.get(WHOLE, {})

    def _dates(self) -> dict[str, Voided]:
        return self._tentative_dates | self.state.latched.voided

    def _latch(self, segment: int, found: dict[str, str]) -> None:
        if found:
            failures = self.state.latched.failures
            failures[segment] = found | failures.get(segment, {})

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
        report = build_report(self.state, scope, findings, detail)
        self._kept[key] = _Kept(report, detail, version, findings, time.monotonic())
        return report
