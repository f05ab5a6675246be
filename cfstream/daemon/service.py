"""The daemon: a backend, and all that publishes it."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Self

from cfstream.config import Config, load_config
from cfstream.daemon.advice.adviser import Adviser
from cfstream.daemon.backend import Backend
from cfstream.daemon.http.routes import Routes
from cfstream.daemon.http.server import Server
from cfstream.daemon.http.views import Views
from cfstream.daemon.notify.notifier import Notifier
from cfstream.daemon.runtime import logs
from cfstream.daemon.runtime.engine_lock import EngineLock
from cfstream.daemon.runtime.health import Health
from cfstream.daemon.runtime.periodic_task import PeriodicTask, forgiving
from cfstream.daemon.runtime.room import RoomWatch
from cfstream.daemon.standalone.backend import StandaloneBackend
from cfstream.daemon.startup import Startup, refuse_what_needs_a_restart
from cfstream.errors import CfstreamError
from cfstream.monitor.cohorts.records import CohortReport
from cfstream.monitor.cohorts.reporter import Selection
from cfstream.monitor.cohorts.source import CohortSource
from cfstream.monitor.engine import ReportDetail
from cfstream.snapshot import Snapshot
from cfstream.stream.kafka.settings import KafkaSinkSettings


class Daemon:
    """Runs on threads of its own between `start` and `stop`, or within a `with` block.

    One thread starts, reloads and stops it. Signals and the log's format are the caller's affair.
    """

    def __init__(self, config: Path | str, adopt_policy: bool = False) -> None:
        self.url = ""
        """Where it listens, once started."""
        self._config = load_config(config)
        if not self._config.sources:
            raise CfstreamError(
                f'{config} has no [[source]] to read. Add one, with kind = "http", "file" or '
                '"kafka", or read files with `cfstream replay --config`'
            )
        self._adopt_policy = adopt_policy
        self._engine_lock = EngineLock()
        self._health = Health()
        self._backend = _backend(self._config, self._engine_lock, self._health)
        self._adviser = Adviser(self._backend, self._config)
        self._views = Views(self._backend, self._adviser, self._health, self._config)
        self._on_stop = ExitStack()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def has_failed(self) -> bool:
        """Part of it cannot go on. `stop` then raises the cause."""
        return self._health.failure is not None

    def start(self) -> None:
        """Returns once the daemon is ready."""
        prepared = Startup.of(self._config)
        with ExitStack() as stack:
            self._listen(prepared, stack)
            stack.callback(self._backend.stop)
            self._backend.start(prepared.specs, self._adopt_policy)
            self._log_warnings()
            self._start_publishing(prepared, stack)
            self._on_stop = stack.pop_all()
        self._health.ready = True
        logs.info("ready", f"cfstream {version('cfstream')} is ready", url=self.url)

    def snapshot(self, detail: ReportDetail = ReportDetail.FULL) -> Snapshot:
        return self._views.snapshot(detail)

    def cohorts(self) -> CohortReport:
        return self._views.cohorts.report(Selection())

    def cohort_sources(self) -> list[CohortSource]:
        """Each monitor's counts, to plan from."""
        with self._backend.engine() as engine:
            return list(engine.cohort_sources()) if engine else []

    def reload(self) -> bool:
        """Read the config file again. False if it was refused, which leaves the old in force."""
        try:
            config = load_config(self._config.path)
            refuse_what_needs_a_restart(self._config, config)
            prepared = Startup.of(config)
            self._backend.reload(config, prepared.specs)
        except CfstreamError as error:
            self._health.reload_problem = str(error)
            logs.error("reload_failed", f"The old config stays in force: {error}")
            return False
        self._config = self._views.config = config
        self._adviser.reload(config)
        self._server.security = prepared.security
        self._notifier.webhook = prepared.webhook
        self._health.reload_problem, self._health.last_reload = None, time.time()
        self._log_warnings()
        logs.info("reloaded", f"{config.path} is now in force")
        return True

    def stop(self) -> None:
        """Save the state and end every thread."""
        self._health.ready = False
        self._views.cohorts.stop()
        self._on_stop.close()
        if self._health.failure is not None:
            raise self._health.failure
        logs.info("stopped", "cfstream has stopped")

    def _listen(self, prepared: Startup, stack: ExitStack) -> None:
        """Before the state is restored, which can take a while, so that probes get an answer."""
        self._server = Server(prepared.config.server, prepared.security)
        routes = Routes(
            self._server, self._views, self._backend.post_queue, self._engine_lock, self._health
        )
        self.url = self._server.start(routes.application())
        stack.callback(self._server.stop)
        logs.info("listening", f"Listening on {self.url}", url=self.url)

    def _start_publishing(self, prepared: Startup, stack: ExitStack) -> None:
        def repeat(name: str, work: Callable[[], None]) -> None:
            stack.callback(PeriodicTask(name, forgiving(name, work), 1.0, self._health).stop)

        state = prepared.config.state
        self._notifier = Notifier(
            state.directory if state else None, self._health, self._adviser.has_considered
        )
        self._notifier.webhook = prepared.webhook
        repeat("room", RoomWatch(self._health, state.directory if state else None).look)
        repeat("notifier", self._announce)
        if (output := prepared.config.kafka_output) is not None:
            for name, work in self._kafka_outputs(output, stack).items():
                repeat(name, work)
        repeat("adviser", self._adviser.review)
        stack.callback(self._adviser.stop)

    def _announce(self) -> None:
        if not self._backend.backfilling:
            self._views.cohorts.renew_alerts_if_due()
            snapshot = self.snapshot(ReportDetail.METRICS)
            self._adviser.reports = snapshot.monitors
            self._notifier.announce(snapshot)
        self._notifier.deliver()

    def _kafka_outputs(
        self, settings: KafkaSinkSettings, stack: ExitStack
    ) -> dict[str, Callable[[], None]]:
        """Cohorts can take long, so they have a thread of their own and hold up no alert."""
        from cfstream.daemon.notify.kafka_output import CohortOutput, KafkaOutput

        def snapshot(detail: ReportDetail) -> Snapshot:
            self._views.cohorts.renew_alerts_if_due()
            return self.snapshot(detail)

        outputs: dict[str, KafkaOutput | CohortOutput] = {
            "kafka output": KafkaOutput(settings, snapshot)
        }
        if settings.cohort_topic is not None:
            outputs["cohort output"] = CohortOutput(settings, self._views.cohorts.each)
        sinks = [output.sink for output in outputs.values()]
        for sink in sinks:
            stack.callback(sink.close)

        def publish(output: KafkaOutput | CohortOutput) -> None:
            if not self._backend.backfilling:
                output.publish()
            self._health.failed_notifications["kafka"] = sum(sink.failures for sink in sinks)

        return {name: partial(publish, output) for name, output in outputs.items()}

    def _log_warnings(self) -> None:
        if exposure := self._config.server.exposure():
            logs.warning("exposed", exposure)
        with self._backend.engine() as engine:
            for warning in engine.warnings if engine else ():
                logs.warning("monitor_warning", warning)


def _backend(config: Config, engine_lock: EngineLock, health: Health) -> Backend:
    if config.scales_out:
        from cfstream.daemon.cluster import ClusterBackend

        return ClusterBackend(config, engine_lock, health)
    return StandaloneBackend(config, engine_lock, health)
