"""When outcomes that find no decision are too many to be ordinary."""

from collections.abc import Iterator
from typing import Final

from cfstream.snapshot import Alert, MonitorReport, Snapshot, is_whole

UNMATCHED_SHARE: Final = 0.25
"""Two ways of hashing keys send at least half of all outcomes to the wrong partition."""
FEWEST_UNMATCHED: Final = 100


def has_too_many_unmatched(report: MonitorReport, outcomes_taken: float) -> bool:
    """A monitor's outcomes are at most its cases, and at most all that were taken.

    The first is far too many where most cases are silent or immature, and the second where
    most outcomes are for other monitors.
    """
    outcomes = report.outcomes
    cases = outcomes.unmatched + outcomes.labelled + outcomes.unused + outcomes.immature
    return outcomes.unmatched >= max(FEWEST_UNMATCHED, UNMATCHED_SHARE * min(cases, outcomes_taken))


def unmatched_alerts(snapshot: Snapshot) -> Iterator[Alert]:
    events, wholes = snapshot.events, [report for report in snapshot.monitors if is_whole(report)]
    taken = events.read - events.rejected - events.duplicates - events.skipped
    outcomes = taken - sum(report.arrivals.total for report in wholes)
    for report in wholes:
        if has_too_many_unmatched(report, outcomes):
            yield Alert(
                "OutcomesUnmatched",
                f'{report.outcomes.unmatched:,} outcomes of monitor "{report.name}" found no '
                "decision, so the figures leave them out. Check that both spell their ids alike, "
                "that every decision is sent, and that outcomes come within retention.",
            )
            return
