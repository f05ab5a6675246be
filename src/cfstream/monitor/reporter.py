"""One monitor's entries in the snapshot, computed when asked for and kept while they hold."""

import time
from typing import NamedTuple

from cfstream.monitor import checks, dating, status
from cfstream.monitor.ledger import Ledger
from cfstream.monitor.report import Detail, Findings, build_report
from cfstream.monitor.scope import Scope
from cfstream.monitor.segments import WHOLE
from cfstream.monitor.snapshot import MonitorReport, Recommendation, Voided

_WINDOW = -1


class _Kept(NamedTuple):
    report: MonitorReport
    detail: Detail
    version: object
    findings: Findings
    made: float


class Reporter:
    """It is replaced when the monitor's settings change."""

    def __init__(self, ledger: Ledger, shards: int = 1) -> None:
        self.ledger = ledger
        self._shards = shards
        self._kept: dict[int, _Kept] = {}
        self._scope: tuple[int, Scope] | None = None
        self._checked: int | None = None
        self._may_latch = False
        self._tentative: dict[str, str] = {}
        self._tentative_dates: dict[str, Voided] = {}
        self._advice: tuple[int, Recommendation | None, str] | None = None

    def scope(self) -> Scope:
        if self._scope is None or self._scope[0] != self.ledger.revision:
            self._scope = self.ledger.revision, Scope.of(self.ledger)
        return self._scope[1]

    def check(self, *, latch: bool) -> None:
        """Unless latched, a failure lasts only while the counts show it: they may be incomplete."""
        self._may_latch = latch
        if self._checked != self.ledger.revision:
            self._tentative = checks.failures(self.ledger, self.scope(), self._shards)
        self._checked = self.ledger.revision
        if latch:
            self._latch(WHOLE, self._tentative)
        # Dating runs a check many times, so it is done when a failure appears and when it latches.
        latched = self.ledger.marks.voided
        known = latched if latch else self._tentative_dates | latched
        dates = {
            name: known.get(name) or dating.date(name, self.ledger, self.scope(), self._shards)
            for name in self._failures()
        }
        self._tentative_dates = dates
        if latch:
            self.ledger.marks.voided = dates

    def advise(self, recommendation: Recommendation | None, sentence: str) -> None:
        self._advice = self.ledger.period, recommendation, sentence

    def whole(self, detail: Detail) -> MonitorReport:
        ledger = self.ledger
        # Advice against one policy says nothing about the next.
        current = self._advice is not None and self._advice[0] == ledger.period
        advice = self._advice[1:] if self._advice and current else (None, None)
        findings = Findings(self._failures(), self._dates(), ledger.drift.found_at(), *advice)
        detail = min(detail, Detail.FULL)
        if (report := self._still_good(WHOLE, ledger.revision, findings, detail)) is None:
            report = self._make(WHOLE, self.scope(), ledger.revision, findings, detail)
        return report

    def window(self, detail: Detail) -> list[MonitorReport]:
        ledger, findings = self.ledger, Findings(self._failures(), self._dates())
        if ledger.counts.summary.window is None:
            return []
        detail = min(detail, Detail.FULL)
        if (report := self._still_good(_WINDOW, ledger.revision, findings, detail)) is None:
            report = self._make(_WINDOW, Scope.window_of(ledger), ledger.revision, findings, detail)
        return [report]

    def segments(self, detail: Detail, deadline: float) -> list[MonitorReport]:
        """From the least known down. The oldest reports are renewed first, until the deadline."""
        names = self.ledger.counts.roster.names
        for code in self._kept.keys() - names.keys() - {WHOLE, _WINDOW}:
            del self._kept[code]
        by_age = sorted(names, key=lambda code: self._kept[code].made if code in self._kept else 0)
        reports = [self._segment(code, detail, deadline) for code in by_age]
        settings = self.ledger.spec.settings

        def rank(report: MonitorReport) -> tuple[float, str]:
            readings = status.readings(settings, report.labels, report.error_rate)
            return -max((reading.eta for reading in readings), default=0.0), str(report.segment)

        return sorted((report for report in reports if report.arrivals.total), key=rank)

    def _segment(self, code: int, detail: Detail, deadline: float) -> MonitorReport:
        ledger = self.ledger
        changes = ledger.counts.summary.segment_changes[code]
        version = changes, ledger.period, ledger.marks.earliest, self._may_latch
        findings = Findings(self._failures() | ledger.marks.failures.get(code, {}), self._dates())
        if (report := self._still_good(code, version, findings, detail)) is not None:
            return report
        if code in self._kept and time.monotonic() > deadline:
            # Bounds that hold at all times still hold when they are a scrape old.
            return self._kept[code].report
        scope = Scope.of(ledger, code)
        if detail >= Detail.FULL or ledger.spec.settings.segment_alerts:
            found = checks.failures(ledger, scope, self._shards)
            if self._may_latch:
                self._latch(code, found)
            findings = Findings(found | findings.failures, findings.dates)
        return self._make(code, scope, version, findings, detail)

    def _failures(self) -> dict[str, str]:
        return self._tentative | self.ledger.marks.failures.get(WHOLE, {})

    def _dates(self) -> dict[str, Voided]:
        return self._tentative_dates | self.ledger.marks.voided

    def _latch(self, segment: int, found: dict[str, str]) -> None:
        if found:
            failures = self.ledger.marks.failures
            failures[segment] = found | failures.get(segment, {})

    def _still_good(
        self, key: int, version: object, findings: Findings, detail: Detail
    ) -> MonitorReport | None:
        kept = self._kept.get(key)
        if kept is None or (kept.version, kept.findings) != (version, findings):
            return None
        # A scrape ignores what it does not need, but a snapshot shows all that it is given.
        return kept.report if detail in (kept.detail, Detail.METRICS) else None

    def _make(
        self, key: int, scope: Scope, version: object, findings: Findings, detail: Detail
    ) -> MonitorReport:
        report = build_report(self.ledger, scope, findings, detail)
        self._kept[key] = _Kept(report, detail, version, findings, time.monotonic())
        return report
