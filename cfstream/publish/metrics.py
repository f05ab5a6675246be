"""A snapshot as Prometheus metrics."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from itertools import chain

from prometheus_client import CollectorRegistry, Metric, generate_latest
from prometheus_client.registry import Collector

from cfstream.monitor.cohorts.records import Latest
from cfstream.monitor.cohorts.targets.standing import Standing
from cfstream.monitor.cohorts.targets.wording import described
from cfstream.publish.series import COHORT, PROCESS, SLICE, TARGET, WHOLE, Family, Readings, Subject
from cfstream.snapshot import MonitorReport, Snapshot, is_whole

_VERSION = version("cfstream")
CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def render_metrics(snapshot: Snapshot, *collectors: Collector, counters: bool = True) -> bytes:
    """The text that /metrics serves: the snapshot's series, then those of other collectors."""
    registry = CollectorRegistry()
    for collector in (_SnapshotCollector(snapshot, counters), *collectors):
        registry.register(collector)
    return generate_latest(registry)


@dataclass(eq=False)
class _SnapshotCollector(Collector):
    """It keeps nothing between snapshots, so a series that no longer exists leaves."""

    snapshot: Snapshot
    counters: bool

    def collect(self) -> Iterator[Metric]:
        reports = self.snapshot.monitors
        segments = [report for report in reports if report.segment is not None]
        windows = [report for report in reports if report.segment is None and report.window]
        for metric in chain(
            _metrics("cfstream_", (_BUILD, *PROCESS), [({}, self.snapshot)]),
            _metrics("cfstream_", WHOLE, _identified(filter(is_whole, reports))),
            _metrics("cfstream_", [_ALERTING_SEGMENTS], [({}, segments)]),
            _metrics("cfstream_segment_", SLICE, _identified(segments)),
            _metrics("cfstream_window_", SLICE, _identified(windows)),
        ):
            # Lost records are no rate, and their alert must not wait.
            is_rate = metric.type == "counter" and metric.name != "cfstream_stream_lost_records"
            if self.counters or not is_rate:
                yield metric


@dataclass(eq=False)
class CohortCollector(Collector):
    """A cohort is labelled by its role and not by its name, so that time adds no series."""

    latest: Mapping[str, Latest]
    standings: Mapping[str, Sequence[Standing]] = field(default_factory=dict)

    def collect(self) -> Iterator[Metric]:
        cohorts = [
            ({"monitor": monitor, "cohort": role}, cohort)
            for monitor, latest in self.latest.items()
            for role, cohort in latest.items()
        ]
        yield from _metrics("cfstream_cohort_", COHORT, cohorts)
        targets = [
            ({"monitor": name, "target": described(one.target), "figure": one.target.figure}, one)
            for name, standings in self.standings.items()
            for one in standings
        ]
        yield from _metrics("cfstream_cohort_target_", TARGET, targets)


def _metrics(
    prefix: str,
    families: Iterable[Family[Subject]],
    subjects: Sequence[tuple[Mapping[str, str], Subject]],
) -> Iterator[Metric]:
    for family in families:
        name = prefix + family.name
        metric = Metric(name.removesuffix("_total"), family.help, family.type)
        for identity, subject in subjects:
            for own, value in family.read(subject):
                if value is not None:
                    labels = {key: _utf8(text) for key, text in {**identity, **own}.items()}
                    metric.add_sample(name, labels, float(value))
        if metric.samples:
            yield metric


def _identified(reports: Iterable[MonitorReport]) -> list[tuple[dict[str, str], MonitorReport]]:
    identified = []
    for report in reports:
        labels = {"monitor": report.name}
        if report.segment is not None:
            # The field's name is a label's value: as a label's name it could clash or be illegal.
            labels["field"] = ",".join(report.segment)
            labels["segment"] = ",".join(report.segment.values())
        if report.window is not None:
            labels["window"] = report.window
        identified.append((labels, report))
    return identified


def _utf8(text: str) -> str:
    """A file name that is not UTF-8 holds lone surrogates, which would fail the whole scrape."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _count_alerting(segments: Sequence[MonitorReport]) -> Readings:
    counts = Counter(
        (segment.name, alert)
        for segment in segments
        for alert in sorted({alert.name for alert in segment.alerts})
    )
    return [({"monitor": name, "alert": alert}, count) for (name, alert), count in counts.items()]


_BUILD: Family[Snapshot] = Family(
    "build_info",
    "Always 1; the label gives the version.",
    lambda _: [({"version": _VERSION}, 1)],
)
_ALERTING_SEGMENTS = Family(
    "alerting_segments", "How many of a monitor's segments have this alert.", _count_alerting
)
