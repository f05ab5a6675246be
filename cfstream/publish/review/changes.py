"""Changes to the config that the reader has to make, or has made and must follow up."""

import time
from typing import NamedTuple

from cfstream.monitor.checks.assumptions import BASELINE_STALE
from cfstream.monitor.reports.verdict import DRIFT
from cfstream.planning.explain.config_lines import RELOAD, addressed
from cfstream.snapshot import MonitorReport, has_baseline
from cfstream.times import UNITS, describe_moment, format_moment, parse_moment


class WayBack(NamedTuple):
    sentences: list[str]
    lines: str


def way_back(report: MonitorReport, as_of: str | None) -> WayBack | None:
    """From the next midnight, since a date that follows every case seen keeps the guarantee."""
    if report.valid:
        return None
    latest = max(time.time(), parse_moment(as_of) if as_of else 0)
    start = format_moment((latest // UNITS["d"] + 1) * UNITS["d"])
    failed = {c.name for c in report.checks if c.state == "failed" and c.voids_guarantee}
    sentences = []
    if not failed <= set(DRIFT):
        sentences.append("First mend the cause that the alert names, or the check will fail again.")
    elif has_baseline(report) or BASELINE_STALE in failed:
        sentences.append("First replace the `baseline` with recent cases, or remove it.")
    sentences.append(
        f"These lines start the long-run average afresh on {describe_moment(start)} (UTC), and "
        "keep the cohorts. An earlier date that is picked from these figures has no guarantee."
    )
    restart = f'restart = "{start.removesuffix("T00:00:00Z")}"'
    lines = [*addressed(report.name, "any restart"), restart, f"# Then {RELOAD}."]
    return WayBack(sentences, "\n".join(lines) + "\n")
