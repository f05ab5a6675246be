"""Carrying a monitor's cohorts over to new settings."""

import numpy as np

from cfstream.monitor.counting.cohorts.counts import CohortCounts, CohortLayout
from cfstream.monitor.counting.counts import Counts
from cfstream.monitor.joining.case_table import DECIDED, INELIGIBLE, NOT_COUNTED, Rows, has
from cfstream.monitor.setup.settings import Settings
from cfstream.monitor.state.monitor_state import MonitorState


def objection(state: MonitorState, new: Settings) -> str | None:
    """Why the cohorts cannot follow these settings without losing cases."""
    cohorts = state.counts.cohorts
    if cohorts is None or new.calendar in (None, (old := cohorts.layout.calendar)):
        return None
    if state.marks.latest_closed <= cohorts.whole_after:
        return None
    return (
        f'its closed cases were counted with cohort = "{old.length}" and cohort_zone = '
        f'"{old.zone}", and cannot be counted again. Change these back, or add a second monitor. '
        'To discard the cohorts so far, run once with cohort = "none"'
    )


def follow(state: MonitorState) -> None:
    """Start, stop or recount the cohorts, as the monitor's settings now ask."""
    counts, wanted = state.counts, CohortLayout.of(state.spec.settings)
    if wanted is None:
        counts.cohorts = None
    elif counts.cohorts is None:
        counts.cohorts = _empty(state, wanted)
        _add_open_cases(state, 1)
    elif counts.cohorts.layout != wanted:
        _add_open_cases(state, -1)
        counts.cohorts.settle()
        counts.cohorts.layout = wanted
        _add_open_cases(state, 1)


def add(counts: Counts, rows: Rows, sign: int) -> None:
    """To the cohorts alone."""
    if (cohorts := counts.cohorts) is not None:
        for cases in counts.counted(rows):
            cohorts.add(cases, sign)


def _add_open_cases(state: MonitorState, sign: int) -> None:
    for _, rows in state.cases.everywhere():
        add(state.counts, rows, sign)


def _empty(state: MonitorState, layout: CohortLayout) -> CohortCounts:
    """From the time after which every case is at hand.

    The open cases before it may be those that the coin chose, as when only loans have an id.
    """
    marks = state.marks
    after, has_undated = marks.latest_closed, not (marks.has_untimed and state.numbering.positions)
    for _, rows in state.cases.everywhere():
        counts = has(rows, DECIDED) & ~has(rows, INELIGIBLE) & state.is_sampled(rows)
        times = rows["time"][counts & (rows["period"] == NOT_COUNTED)]
        after = float(np.fmax.reduce(times, initial=after))
        has_undated &= not np.isnan(times).any()
    return CohortCounts(layout, after, has_undated=has_undated)
