"""The daemon's own health, as metrics and as alerts."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from prometheus_client import Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from cfstream.daemon.runtime import logs
from cfstream.snapshot import Alert


@dataclass(slots=True, eq=False)
class Health:
    """Each field has one writer at a time. Times are seconds since 1970; None has no series."""

    ready: bool = False
    heartbeat: float | None = None
    last_ingest: float | None = None
    last_checkpoint: float | None = None
    checkpoint_seconds: float | None = None
    checkpoint_failures: int = 0
    checkpoint_problem: str | None = None
    state_bytes: int | None = None
    room_problem: str | None = None
    last_reload: float = field(default_factory=time.time)
    reload_problem: str | None = None
    queued_bytes: int | None = None
    queue_capacity: int | None = None
    throttled: int = 0
    failed_notifications: dict[str, int] = field(default_factory=dict)
    recount_until: int = 0
    """Events that were published before a crash. Lower counters would read as a reset."""
    failure: BaseException | None = None

    def fail(self, error: BaseException) -> None:
        """Ask for the daemon to be stopped, from a thread that cannot go on."""
        if self.failure is None:
            self.failure = error

    def checkpoint_saved(self) -> None:
        if self.checkpoint_problem is not None:
            logs.info("checkpoint_recovered", "State is being saved again")
        self.last_checkpoint, self.checkpoint_problem = time.time(), None

    def checkpoint_failed(self, problem: str) -> None:
        self.checkpoint_failures += 1
        self.checkpoint_problem = problem
        logs.error("checkpoint_failed", problem)

    def alerts(self) -> Iterator[Alert]:
        if problem := self.checkpoint_problem:
            yield Alert("CheckpointFailing", problem)
        if problem := self.room_problem:
            yield Alert("RunningOutOfRoom", problem)
        if problem := self.reload_problem:
            yield Alert("ConfigReloadFailed", f"The old config is still in force: {problem}")

    def collect(self) -> Iterator[Metric]:
        for name, meaning, value in self._gauges():
            if value is not None:
                yield GaugeMetricFamily(f"cfstream_{name}", meaning, float(value))
        yield CounterMetricFamily(
            "cfstream_checkpoint_failures",
            "Checkpoints that could not be saved.",
            self.checkpoint_failures,
        )
        yield CounterMetricFamily(
            "cfstream_ingest_throttled", "Posts answered with 429 or 503.", self.throttled
        )
        notifications = CounterMetricFamily(
            "cfstream_notifications_failed", "Attempts to notify that failed.", labels=["receiver"]
        )
        for receiver, count in list(self.failed_notifications.items()):
            notifications.add_metric([receiver], count)
        yield notifications
        yield from ProcessCollector(registry=None).collect()

    def _gauges(self) -> list[tuple[str, str, float | None]]:
        return [
            ("ready", "1 once state is restored.", self.ready),
            ("heartbeat_timestamp_seconds", "When the clock last ran.", self.heartbeat),
            ("last_ingest_timestamp_seconds", "When an event was last read.", self.last_ingest),
            (
                "checkpoint_last_success_timestamp_seconds",
                "When the saved state was last up to date.",
                self.last_checkpoint,
            ),
            (
                "checkpoint_duration_seconds",
                "How long the last checkpoint took.",
                self.checkpoint_seconds,
            ),
            ("state_bytes", "The size of the state directory.", self.state_bytes),
            (
                "config_last_reload_successful",
                "0 if the last reload was refused.",
                self.reload_problem is None,
            ),
            (
                "config_last_reload_success_timestamp_seconds",
                "When the config in force was loaded.",
                self.last_reload,
            ),
            ("ingest_queue_bytes", "Posted bytes that await an answer.", self.queued_bytes),
            (
                "ingest_queue_capacity_bytes",
                "Beyond this, posts are answered with 429.",
                self.queue_capacity,
            ),
        ]
