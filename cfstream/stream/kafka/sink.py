"""Snapshots, alerts and cohorts, written to topics."""

import logging
import time
from collections.abc import Callable, Mapping
from typing import Final

import msgspec

from cfstream.errors import CfstreamError
from cfstream.snapshot import Snapshot
from cfstream.stream.kafka.records import UnavailableError
from cfstream.stream.kafka.retry import Retry
from cfstream.stream.kafka.settings import KafkaSinkSettings
from cfstream.stream.kafka.writer import Record, TooLargeError, Writer
from cfstream.times import parse_duration

SNAPSHOT_KEY: Final = b"snapshot"
COHORT_BYTES: Final = 1_000_000
"""Under the default limits of brokers and consumers, even without compression."""

log = logging.getLogger(__name__)


class KafkaSink:
    """A fault is counted and logged, never raised: the figures are still served over HTTP."""

    def __init__(self, settings: KafkaSinkSettings) -> None:
        self.failures = 0
        self.cohort_bytes = COHORT_BYTES
        """It shrinks when the topic refuses a cohort for its size."""
        self._settings = settings
        self._writer: Writer | None = None
        self._retry = Retry("[kafka_output]")
        self._snapshot_due = 0.0
        self._whole_fits = True

    @property
    def is_ready(self) -> bool:
        """False while it waits to try again."""
        return self._retry.wait(0)

    def send_alerts(self, values_by_key: Mapping[bytes, bytes]) -> bool:
        """False if they should be offered again."""
        topic = self._settings.alert_topic
        if topic is None or not values_by_key:
            return True
        return self._write([Record(topic, key, value) for key, value in values_by_key.items()])

    def send_cohort(self, key: bytes, value: bytes) -> bool:
        """False if it should be offered again."""
        assert self._settings.cohort_topic is not None
        return self._write([Record(self._settings.cohort_topic, key, value)])

    def send_snapshot_if_due(self, take: Callable[[], Snapshot]) -> None:
        topic = self._settings.snapshot_topic
        if topic is None or time.monotonic() < self._snapshot_due or not self._retry.wait(0):
            return
        snapshot = take() if self._whole_fits else _abridged(take())
        if self._write([Record(topic, SNAPSHOT_KEY, snapshot.to_json().encode())]):
            self._snapshot_due = time.monotonic() + parse_duration(self._settings.snapshot_every)

    def close(self) -> None:
        writer, self._writer = self._writer, None
        if writer is not None:
            writer.close()

    def _write(self, records: list[Record]) -> bool:
        if not self._retry.wait(0):
            return False
        try:
            self._writer = self._writer or Writer(self._settings)
            self._writer.write(records)
        except (UnavailableError, CfstreamError) as error:
            self.close()
            self.failures += 1
            self._retry.failed(f"topic {records[0].topic}: {error}")
            if isinstance(error, TooLargeError) and records[0].key == SNAPSHOT_KEY:
                if self._whole_fits:
                    log.warning("[kafka_output]: snapshots now go without bands and segments")
                self._whole_fits = False
            elif isinstance(error, TooLargeError):
                self.cohort_bytes = len(records[0].value or b"") // 2
            return False
        self._retry.succeeded()
        return True


def _abridged(snapshot: Snapshot) -> Snapshot:
    replace = msgspec.structs.replace
    reports = tuple(
        replace(report, labels={k: replace(one, band=None) for k, one in report.labels.items()})
        for report in snapshot.monitors
        if report.segment is None
    )
    return replace(snapshot, monitors=reports)
