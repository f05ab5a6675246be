"""What the daemon shows of its cohorts. Their figures are computed without holding the engine."""

import math
import sys
import threading
import time
from collections.abc import Callable, Hashable, Mapping
from http import HTTPStatus
from typing import Final, TypeVar

from msgspec.structs import replace

from cfstream.daemon.backend import Backend
from cfstream.daemon.ingest.post_queue import PostRefusedError
from cfstream.errors import CfstreamError
from cfstream.monitor.cohorts.latest import latest_cohorts
from cfstream.monitor.cohorts.records import CohortReport, Latest
from cfstream.monitor.cohorts.reporter import CohortReporter, Selection
from cfstream.monitor.cohorts.source import CohortSource
from cfstream.monitor.cohorts.targets.standing import Standing, with_alerts
from cfstream.publish.review.material import CohortMaterial
from cfstream.snapshot import Alert, MonitorReport, is_whole
from cfstream.stream.formats import LabelValues

_Kept = TypeVar("_Kept")

_RENEWAL_SECONDS: Final = 0.5
"""What one scrape may spend on the latest cohorts. Monitors that miss out come first next time."""
_SEGMENTS_ON_A_PAGE: Final = 600
"""In all its cohorts together, so that a reader does not wait long for the first view."""
_REST_PER_SECOND_OF_WORK: Final = 50
_LONGEST_REST_SECONDS: Final = 60.0


class _StoppableReporter(CohortReporter):
    """A report over many segments can take minutes, which a stop must not wait for."""

    stopped = False

    def keep(self, place: Hashable, version: Hashable, compute: Callable[[], _Kept]) -> _Kept:
        if self.stopped:
            raise PostRefusedError(HTTPStatus.SERVICE_UNAVAILABLE, "cfstream is stopping")
        return super().keep(place, version, compute)


class Cohorts:
    """Any thread may ask."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._reporter = _StoppableReporter()
        self._renewing = threading.Lock()
        self._latest: Mapping[str, Latest] = {}
        self._renewed_at: dict[str, float] = {}
        self._alerts_due = 0.0
        self._judging = threading.Lock()
        self._standings: Mapping[str, list[Standing]] = {}
        self._standings_due = 0.0

    def report(self, selection: Selection, monitor: str | None = None) -> CohortReport:
        if not (sources := self._sources()[1]):
            raise PostRefusedError(
                HTTPStatus.SERVICE_UNAVAILABLE, "this worker does not publish the bounds now"
            )
        chosen = [source for name, source in sources.items() if monitor in (None, name)]
        if not chosen:
            names = ", ".join(sources)
            raise PostRefusedError(HTTPStatus.BAD_REQUEST, f"monitor must be one of: {names}")
        try:
            return self._reporter.report(chosen, selection)
        except CfstreamError as error:
            raise PostRefusedError(HTTPStatus.BAD_REQUEST, f"from or to: {error}") from None

    def for_review(self, selection: Selection, labels: LabelValues) -> list[CohortMaterial]:
        try:
            found = [
                CohortMaterial.gather(
                    self._reporter, source, labels, selection, _SEGMENTS_ON_A_PAGE
                )
                for source in self._sources()[1].values()
            ]
        except CfstreamError as error:
            raise PostRefusedError(HTTPStatus.BAD_REQUEST, f"from or to: {error}") from None
        if (selection.first or selection.last) and not any(one.monitor.cohorts for one in found):
            raise PostRefusedError(
                HTTPStatus.NOT_FOUND, "no case was decided in that span: leave out from and to"
            )
        return found

    def each(self) -> CohortReport | None:
        """Every cohort that has begun, and no `overall`. None if this worker does not publish."""
        try:
            return self.report(Selection(latest=sys.maxsize))
        except PostRefusedError:
            return None

    def latest(self) -> Mapping[str, Latest]:
        """By monitor."""
        with self._renewing:
            reporter, sources = self._sources()
            latest = {name: self._latest[name] for name in sources if name in self._latest}
            start, deadline = time.thread_time(), time.monotonic() + _RENEWAL_SECONDS
            for name in sorted(sources, key=lambda name: self._renewed_at.get(name, -math.inf)):
                if name not in latest or time.monotonic() < deadline:
                    latest[name] = latest_cohorts(reporter, sources[name])
                    self._renewed_at[name] = time.monotonic()
            rest = _REST_PER_SECOND_OF_WORK * (time.thread_time() - start)
            self._latest, self._alerts_due = latest, time.monotonic() + rest
            return latest

    def standings(self) -> Mapping[str, list[Standing]]:
        """By monitor, as of the last renewal. Only a scrape that comes before any waits for one."""
        if not self._standings:
            with self._judging:
                self._standings = self._standings or self._judged()
        return self._standings

    def _judged(self) -> dict[str, list[Standing]]:
        reporter, sources = self._sources()
        return {name: reporter.standings(source) for name, source in sources.items()}

    def _sources(self) -> tuple[CohortReporter, dict[str, CohortSource]]:
        """With the engine's reporter, which alerts about drift ask for the same cohorts."""
        with self._backend.engine() as engine:
            if engine is None:
                return self._reporter, {}
            return engine.cohort_reporter, {s.settings.name: s for s in engine.cohort_sources()}

    def _steadied(self, judged: dict[str, list[Standing]]) -> dict[str, list[Standing]]:
        """What a scrape saw in the middle of a backfill is no standing to hold on to."""
        earlier = self._standings if self._standings_due else {}
        held = {(name, one.target): one for name, each in earlier.items() for one in each}
        return {
            name: [one.after(held.get((name, one.target))) for one in each]
            for name, each in judged.items()
        }

    def renew_alerts_if_due(self) -> None:
        with self._judging:
            if not self._standings or time.monotonic() >= self._standings_due:
                start = time.thread_time()
                self._standings = self._steadied(self._judged())
                rest = _REST_PER_SECOND_OF_WORK * (time.thread_time() - start)
                self._standings_due = time.monotonic() + min(rest, _LONGEST_REST_SECONDS)
        if not self._latest or time.monotonic() >= self._alerts_due:
            self.latest()

    def with_alerts(self, report: MonitorReport) -> MonitorReport:
        """As of the last renewal, so that it costs a snapshot nothing."""
        latest = self._latest.get(report.name, {}) if is_whole(report) else {}
        report = with_alerts(report, self._standings.get(report.name, ()), latest)
        failed = [one for role, one in latest.items() if role != "final" and not one.valid]
        if not failed:
            return report
        names = " and ".join(cohort.name for cohort in failed)
        finding, stop, detail = " ".join(failed[-1].notes).partition(". ")
        message = f"Exploration failed its check in {names}. {finding}{stop.strip()}"
        alert = Alert("CohortInvalid", message, detail=detail)
        return replace(report, alerts=(*report.alerts, alert))

    def stop(self) -> None:
        self._reporter.stopped = True
