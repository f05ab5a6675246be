"""[kafka_output]: snapshots, the webhook's messages and cohorts, on topics."""

import hashlib
import time
from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from cfstream.monitor.cohorts.records import CohortReport, MonitorCohorts
from cfstream.monitor.cohorts.shortening import shortened
from cfstream.monitor.engine import ReportDetail
from cfstream.publish.webhook import Message, MessageSubject, State, changes, observe
from cfstream.snapshot import Snapshot
from cfstream.stream.kafka.settings import KafkaSinkSettings
from cfstream.stream.kafka.sink import KafkaSink
from cfstream.times import parse_duration


class KafkaOutput:
    """It sends states, not a queue: after a start or an outage, each subject's present one."""

    def __init__(
        self, settings: KafkaSinkSettings, snapshot: Callable[[ReportDetail], Snapshot]
    ) -> None:
        self.sink = KafkaSink(settings)
        self._snapshot = snapshot
        self._sent: dict[MessageSubject, State] | None = None

    def publish(self) -> None:
        snapshot = self._snapshot(ReportDetail.METRICS)
        if not snapshot.monitors:
            # Another worker publishes, and may change what the topic says meanwhile.
            self._sent = None
            return
        now = observe(snapshot)
        before = dict.fromkeys(now, State()) if self._sent is None else self._sent
        messages = changes(before, now, snapshot.as_of)
        if self.sink.send_alerts({_key(one): msgspec.json.encode(one) for one in messages}):
            self._sent = {subject: seen.state for subject, seen in now.items()}
        self.sink.send_snapshot_if_due(lambda: self._snapshot(ReportDetail.FULL))


class CohortOutput:
    """It sends each cohort that differs from what it last sent, and after a start all of them."""

    def __init__(
        self, settings: KafkaSinkSettings, report: Callable[[], CohortReport | None]
    ) -> None:
        self.sink = KafkaSink(settings)
        self._report = report
        self._every = parse_duration(settings.snapshot_every)
        self._due = 0.0
        self._sent: dict[bytes, bytes] = {}

    def publish(self) -> None:
        if time.monotonic() < self._due or not self.sink.is_ready:
            return
        if (report := self._report()) is None:
            self._sent.clear()
            return
        alone = (replace(each, cohorts=(one,)) for each in report.monitors for one in each.cohorts)
        if all(self._send(report, monitor) for monitor in alone):
            self._due = time.monotonic() + self._every

    def _send(self, report: CohortReport, monitor: MonitorCohorts) -> bool:
        (cohort,) = monitor.cohorts
        key = msgspec.json.encode([monitor.name, cohort.name])
        # Without as_of, which moves although the cohort stays the same.
        digest = hashlib.sha256(msgspec.json.encode(monitor)).digest()
        if self._sent.get(key) == digest:
            return True
        around = replace(report, monitors=(replace(monitor, cohorts=()),))
        fitting = shortened(cohort, self.sink.cohort_bytes - len(msgspec.json.encode(around)))
        value = replace(report, monitors=(replace(monitor, cohorts=(fitting,)),))
        if is_sent := self.sink.send_cohort(key, msgspec.json.encode(value)):
            self._sent[key] = digest
        return is_sent


def _key(message: Message) -> bytes:
    return msgspec.json.encode([message.monitor, message.segment, message.window])
