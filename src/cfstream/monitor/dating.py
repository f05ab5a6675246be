"""When a failed check's evidence arose, by the cases' own times and not by when it was run."""

import math
from bisect import bisect_left
from collections.abc import Callable
from functools import partial

import numpy as np

from cfstream.arrays import Floats
from cfstream.monitor import checks
from cfstream.monitor.durations import UNITS, format_moment, parse_moment
from cfstream.monitor.ledger import Ledger
from cfstream.monitor.outcome_drift import bad_by_region
from cfstream.monitor.scope import Scope
from cfstream.monitor.snapshot import Voided
from cfstream.monitor.trail import Trail

_STRIDE = 16
"""Blocks between two looks. A failure that comes and goes within them is dated by its return."""
_CLEAR_CHANGE = 15.0
"""The log-likelihood that a split must gain, plus 1 for each category, to count as a change."""


def date(name: str, ledger: Ledger, scope: Scope, shards: int) -> Voided:
    """The shortest start of the stream that fails the check, or all of it if no blocks show one."""
    moment: float | None = ledger.marks.latest
    arrivals, earlier, change = int(scope.totals.sum()), 0, None
    for period, cells in enumerate(scope.periods):
        trail = ledger.counts.trails.get(period)
        fails = partial(checks.fails_on, name, ledger, scope, period, shards=shards)
        if trail is not None and (part := _first_failing(trail, fails)) is not None:
            arrivals, moment = earlier + int(part.kinds.sum()), _start(part, -1, ledger, period)
            if (first := _change(_tables(name, scope, period, part))) is not None:
                change = _start(part, first, ledger, period)
            break
        earlier += int(cells.totals.sum())
    # One worker's count of arrivals is not the monitor's.
    return Voided(_text(moment), arrivals if shards == 1 else None, _text(change))


def order(voided: Voided) -> tuple[float, float]:
    """A key that puts the earliest first."""
    return parse_moment(voided.since) if voided.since else math.inf, voided.arrivals or math.inf


def _start(trail: Trail, index: int, ledger: Ledger, period: int) -> float | None:
    """A block's start, as a whole day where an hour would claim more than the blocks can tell."""
    if (span := trail.span(index)) is None:
        return None
    unit = UNITS["d"] if span[1] - span[0] > 6 * UNITS["h"] else 1
    first = max(ledger.marks.earliest, ledger.counts.timeline.periods[period].start)
    return min(max(math.floor(span[0] / unit) * unit, first), ledger.marks.latest)


def _first_failing(trail: Trail, fails: Callable[[Trail], bool]) -> Trail | None:
    size = len(trail.blocks)
    for passed in range(0, size, _STRIDE):
        if fails(trail.first(end := min(passed + _STRIDE, size))):
            count = bisect_left(range(end), True, passed + 1, key=lambda n: fails(trail.first(n)))
            return trail.first(count)
    return None


def _tables(name: str, scope: Scope, period: int, part: Trail) -> list[Floats]:
    """What the check watches, as counts by block and category."""
    kinds = part.kinds.astype(np.float64)
    if name == checks.BASELINE_STALE:
        return [np.maximum(part.scores, 0).astype(np.float64)]
    if name == checks.OUTCOME_DRIFT:
        watched = bad_by_region(scope, period, kinds)
    else:
        watched = [checks.explored(scope.spec, kinds)] if name == checks.RATE_MISMATCH else []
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
