"""Carrying a monitor's cohorts over to new settings."""

import numpy as np

from cfstream.monitor.cases import DECIDED, INELIGIBLE, NOT_COUNTED, Rows, has
from cfstream.monitor.cohorts.counts import CohortCounts, CohortLayout
from cfstream.monitor.counts import Counts
from cfstream.monitor.ledger import Ledger
from cfstream.monitor.settings import Settings


def objection(ledger: Ledger, new: Settings) -> str | None:
    """Why the cohorts cannot follow these settings without losing cases."""
    cohorts = ledger.counts.cohorts
    if cohorts is None or new.calendar in (None, (old := cohorts.layout.calendar)):
        return None
    if ledger.marks.latest_closed <= cohorts.whole_after:
        return None
    return (
        f'its closed cases were counted with cohort = "{old.length}" and cohort_zone = '
        f'"{old.zone}", and cannot be counted again. Change these back, or add a second monitor. '
        'To discard the cohorts so far, run once with cohort = "none"'
    )


def follow(ledger: Ledger) -> None:
    """Start, stop or recount the cohorts, as the ledger's settings now ask."""
    counts, wanted = ledger.counts, CohortLayout.of(ledger.spec.settings)
    if wanted is None:
        counts.cohorts = None
    elif counts.cohorts is None:
        counts.cohorts = _empty(ledger, wanted)
        _add_open_cases(ledger, 1)
    elif counts.cohorts.layout != wanted:
        _add_open_cases(ledger, -1)
        counts.cohorts.settle()
        counts.cohorts.layout = wanted
        _add_open_cases(ledger, 1)


def add(counts: Counts, rows: Rows, sign: int) -> None:
    """To the cohorts alone."""
    if (cohorts := counts.cohorts) is not None:
        for cases in counts.counted(rows):
            cohorts.add(cases, sign)


def _add_open_cases(ledger: Ledger, sign: int) -> None:
    for places in ledger.cases.everywhere():
        add(ledger.counts, ledger.cases.read(places), sign)


def _empty(ledger: Ledger, layout: CohortLayout) -> CohortCounts:
    """From the time after which every case is at hand.

    The open cases before it may be those that the coin chose, as when only loans have an id.
    """
    marks = ledger.marks
    after, has_undated = marks.latest_closed, not (marks.has_untimed and marks.positions)
    for places in ledger.cases.everywhere():
        rows = ledger.cases.read(places)
        counts = has(rows, DECIDED) & ~has(rows, INELIGIBLE) & ledger.is_sampled(rows)
        times = rows["time"][counts & (rows["period"] == NOT_COUNTED)]
        after = float(np.fmax.reduce(times, initial=after))
        has_undated &= not np.isnan(times).any()
    return CohortCounts(layout, after, has_undated=has_undated)
