"""What the daemon shows of its backend."""

from http import HTTPStatus

import msgspec

from cfstream.daemon.adviser import Adviser
from cfstream.daemon.backend import Backend
from cfstream.daemon.cohorts import Cohorts
from cfstream.daemon.intake import RefusedError
from cfstream.daemon.vitals import Vitals
from cfstream.monitor.engine import Detail
from cfstream.monitor.snapshot import Snapshot
from cfstream.publish.metrics import CohortCollector, render_metrics


class Views:
    def __init__(self, backend: Backend, adviser: Adviser, vitals: Vitals) -> None:
        self.label_words = ""
        self.cohorts = Cohorts(backend)
        self._backend = backend
        self._adviser = adviser
        self._vitals = vitals

    def snapshot(self, detail: Detail) -> Snapshot:
        snapshot = self._backend.snapshot(detail)
        return msgspec.structs.replace(
            snapshot,
            monitors=tuple(map(self.cohorts.with_alerts, snapshot.monitors)),
            alerts=(*snapshot.alerts, *self._vitals.alerts()),
        )

    def metrics(self) -> bytes:
        cohorts = CohortCollector(self.cohorts.latest())
        snapshot = self.snapshot(Detail.METRICS)
        has_recounted = snapshot.events.read >= self._vitals.recount_until
        return render_metrics(snapshot, cohorts, self._vitals, counters=has_recounted)

    def page(self) -> tuple[str, str]:
        """The review page, and the Content-Security-Policy to send with it."""
        from cfstream.publish.page import content_security_policy, render_page
        from cfstream.publish.wording import with_label_words

        snapshot = with_label_words(self.snapshot(Detail.FULL), self.label_words)
        with self._backend.engine() as engine:
            if engine is None or not snapshot.monitors:
                raise RefusedError(
                    HTTPStatus.SERVICE_UNAVAILABLE, "this worker does not publish the bounds now"
                )
            history = engine.history()
        return render_page(snapshot, history, self._adviser.advice()), content_security_policy()
