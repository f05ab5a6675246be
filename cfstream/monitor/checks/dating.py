"""When a failed check's evidence arose, by the cases' own times and not by when it was run."""

import math
from bisect import bisect_left
from collections.abc import Callable
from functools import partial

import numpy as np

from cfstream.arrays import Floats
from cfstream.monitor.checks import assumptions
from cfstream.monitor.checks.outcome_drift import bad_by_region
from cfstream.monitor.counting.time_blocks import TimeBlocks
from cfstream.monitor.figures.scope import Scope
from cfstream.monitor.state.view import StateView
from cfstream.snapshot import Voided
from cfstream.times import UNITS, format_moment

_STRIDE = 16
"""Blocks between two looks. A failure that comes and goes within them is dated by its return."""
_CLEAR_CHANGE = 15.0
"""The log-likelihood that a split must gain, plus 1 for each category, to count as a change."""


def date(name: str, state: StateView, scope: Scope, shards: int) -> Voided:
    """The shortest start of the stream that fails the check, or all of it if no blocks show one."""
    moment: float | None = state.marks.latest
    arrivals, earlier, change = int(scope.totals.sum()), 0, None
    for period, cells in enumerate(scope.periods):
        time_blocks = state.time_blocks(period)
        fails = partial(assumptions.fails_on, name, state, scope, period, shards=shards)
        if time_blocks is not None and (part := _first_failing(time_blocks, fails)) is not None:
            arrivals, moment = earlier + int(part.kinds.sum()), _start(part, -1, state, period)
            if (first := _change(_tables(name, scope, period, part))) is not None:
                change = _start(part, first, state, period)
            break
        earlier += int(cells.totals.sum())
    # One worker's count of arrivals is not the monitor's.
    return Voided(_text(moment), arrivals if shards == 1 else None, _text(change))


def _start(time_blocks: TimeBlocks, index: int, state: StateView, period: int) -> float | None:
    """A block's start, as a whole day where an hour would claim more than the blocks can tell."""
    if (span := time_blocks.span(index)) is None:
        return None
    unit = UNITS["d"] if span[1] - span[0] > 6 * UNITS["h"] else 1
    first = max(state.marks.earliest, state.policies[period].start)
    return min(max(math.floor(span[0] / unit) * unit, first), state.marks.latest)


def _first_failing(
    time_blocks: TimeBlocks, fails: Callable[[TimeBlocks], bool]
) -> TimeBlocks | None:
    size = len(time_blocks.blocks)
    for passed in range(0, size, _STRIDE):
        if fails(time_blocks.first(end := min(passed + _STRIDE, size))):
            count = bisect_left(
                range(end), True, passed + 1, key=lambda n: fails(time_blocks.first(n))
            )
            return time_blocks.first(count)
    return None


def _tables(name: str, scope: Scope, period: int, part: TimeBlocks) -> list[Floats]:
    """What the check watches, as counts by block and category."""
    kinds = part.kinds.astype(np.float64)
    if name == assumptions.BASELINE_STALE:
        return [np.maximum(part.scores, 0).astype(np.float64)]
    if name == assumptions.OUTCOME_DRIFT:
        watched = bad_by_region(scope, period, kinds)
    else:
        watched = (
            [assumptions.explored(scope.spec, kinds)] if name == assumptions.RATE_MISMATCH else []
        )
    return [np.column_stack([each.least, each.n - each.most]) for each in watched]


def _change(tables: list[Floats]) -> int | None:
    """The first block after the likeliest single change, if there clearly is one."""
    if not tables or len(tables[0]) < 2:
        return None
    gains = np.zeros(len(tables[0]) - 1)
    for table in tables:
        running = np.cumsum(table, axis=0)
        before, whole = running[:-1], running[-1:]
        gains += _fit(before) + _fit(whole - before) - _fit(whole) - table.shape[1]
    return int(gains.argmax()) + 1 if gains.max() > _CLEAR_CHANGE else None


def _fit(counts: Floats) -> Floats:
    """Each row's log-likelihood under its own shares."""
    shares = np.maximum(counts, 1) / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    fit: Floats = (counts * np.log(shares)).sum(axis=1)
    return fit


def _text(moment: float | None) -> str | None:
    if moment is None or not math.isfinite(moment):
        return None
    return format_moment(math.floor(moment))
