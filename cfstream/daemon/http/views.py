"""What the daemon shows of its backend."""

import time
from http import HTTPStatus

import msgspec

from cfstream.config import Config
from cfstream.daemon.advice.adviser import Adviser
from cfstream.daemon.backend import Backend
from cfstream.daemon.cohorts import Cohorts
from cfstream.daemon.ingest.post_queue import PostRefusedError
from cfstream.daemon.runtime.health import Health
from cfstream.monitor.cohorts.reporter import Selection
from cfstream.monitor.engine import ReportDetail
from cfstream.monitor.setup.settings import Settings
from cfstream.monitor.setup.timeline import Timeline
from cfstream.planning.cohorts.advice import with_plans
from cfstream.planning.cohorts.results import CohortPlan
from cfstream.policy import Policy
from cfstream.publish.metrics import CohortCollector, render_metrics
from cfstream.snapshot import MonitorReport, Snapshot


class Views:
    def __init__(self, backend: Backend, adviser: Adviser, health: Health, config: Config) -> None:
        self.config = config
        self.cohorts = Cohorts(backend)
        self._backend = backend
        self._adviser = adviser
        self._health = health

    def snapshot(self, detail: ReportDetail) -> Snapshot:
        snapshot = self._backend.snapshot(detail)
        return msgspec.structs.replace(
            snapshot,
            monitors=tuple(map(self._with_alerts, snapshot.monitors)),
            alerts=(*snapshot.alerts, *self._health.alerts()),
        )

    def metrics(self) -> bytes:
        cohorts = CohortCollector(self.cohorts.latest(), self.cohorts.standings())
        snapshot = self.snapshot(ReportDetail.METRICS)
        has_recounted = snapshot.events.read >= self._health.recount_until
        return render_metrics(snapshot, cohorts, self._health, counters=has_recounted)

    def policy(self, monitor: str | None) -> Policy:
        """For a case that is decided at this moment, however far the sources lag."""
        with self._backend.engine() as engine:
            clocks = [source.as_of for source in engine.cohort_sources()] if engine else []
        timeline = Timeline(self._settings(monitor).timeline())
        return timeline.periods[timeline.period_at(max([time.time(), *clocks]))].policy

    def proposal(self, monitor: str | None) -> CohortPlan:
        settings = self._settings(monitor)
        if settings.cohort_budget is None:
            raise PostRefusedError(HTTPStatus.NOT_FOUND, "set cohort_budget to get proposals")
        if not isinstance(plan := self._adviser.steering.proposal(settings), CohortPlan):
            reason = plan or "none has been worked out yet"
            raise PostRefusedError(
                HTTPStatus.SERVICE_UNAVAILABLE, f"there is no proposal: {reason}"
            )
        return plan

    def page(self, selection: Selection) -> tuple[str, str]:
        """The review page, and the Content-Security-Policy to send with it."""
        from cfstream.publish.page import content_security_policy, render_page
        from cfstream.publish.review.material import Provenance

        snapshot = self.snapshot(ReportDetail.FULL)
        with self._backend.engine() as engine:
            if engine is None or not snapshot.monitors:
                raise PostRefusedError(
                    HTTPStatus.SERVICE_UNAVAILABLE, "this worker does not publish the bounds now"
                )
            history, rejected = engine.history(), dict(engine.rejected)
        cohorts = [
            each.with_plans(self._adviser.steering.plans(each.monitor.name).values())
            for each in self.cohorts.for_review(selection, self.config.input.labels)
        ]
        sources = list(dict.fromkeys(stream.source for stream in snapshot.streams))
        provenance = Provenance(sources, live=True, rejected=rejected)
        page = render_page(
            snapshot, history, self._adviser.advice(snapshot.monitors), cohorts, provenance
        )
        return page, content_security_policy()

    def _with_alerts(self, report: MonitorReport) -> MonitorReport:
        plans = self._adviser.steering.plans(report.name)
        return with_plans(self.cohorts.with_alerts(report), plans)

    def _settings(self, monitor: str | None) -> Settings:
        settings = {one.settings.name: one.settings for one in self.config.monitors}
        if monitor is None and len(settings) == 1:
            (monitor,) = settings
        if monitor not in settings:
            raise PostRefusedError(
                HTTPStatus.BAD_REQUEST, f"monitor must be one of: {', '.join(settings)}"
            )
        return settings[monitor]
