"""What can go wrong in a group of workers, as stream reports and alerts."""

import time
from collections.abc import Iterator, Mapping, Sequence

from cfstream.daemon.cluster.checkpoint import ShardSummary
from cfstream.daemon.ingest.unmatched import has_too_many_unmatched
from cfstream.monitor.engine import MonitorSpec
from cfstream.snapshot import Alert, MonitorReport
from cfstream.stream.source import StreamStatus


def statuses(summaries: Mapping[int, ShardSummary], patience: float) -> list[StreamStatus]:
    """The streams as their owners last reported them. A silent owner's are not connected."""
    reported = {}
    for number, summary in sorted(summaries.items()):
        is_silent = time.time() - summary.head.written_at > patience
        silence = f"no worker is saving partition {number}" if is_silent else None
        for one in summary.head.progress.streams:
            reported[one.stream] = StreamStatus(
                one.stream,
                connected=one.connected and not is_silent,
                caught_up=one.caught_up and not is_silent,
                lag=one.lag,
                lost=one.lost,
                problem=silence or one.problem,
            )
    return list(reported.values())


def out_of_step(summaries: Mapping[int, ShardSummary], shards: int, moment: float | None) -> Alert:
    behind = [
        str(number)
        for number in range(shards)
        if number not in summaries or summaries[number].head.progress.as_of != moment
    ]
    return Alert(
        "PartitionsBehind",
        f"There is no current summary of partition {', '.join(behind)}. The bounds and the clock "
        "wait for every partition: check the workers that own these.",
    )


def unmatched_outcomes(
    reports: Sequence[MonitorReport], specs: Sequence[MonitorSpec], outcomes_read: int
) -> Iterator[Alert]:
    samples = {spec.settings.name: spec.settings.sample for spec in specs}
    for report in reports:
        outcomes = report.outcomes
        if has_too_many_unmatched(report, outcomes_read * samples.get(report.name, 1.0)):
            yield Alert(
                "OutcomesUnmatched",
                f'{outcomes.unmatched:,} outcomes of monitor "{report.name}" found no decision on '
                "their partition. Key every record by its id, and give all producers one "
                "partitioner.",
                detail="Java's hashes with murmur2, librdkafka's by default with CRC32. "
                "Outcomes of decisions that cfstream never read count here too.",
            )
            return
