"""Checks of the assumptions behind the guarantee. docs/theory/method.md gives their error rates."""

import math
from collections.abc import Mapping
from typing import Final

import numpy as np

from cfstream.arrays import Floats
from cfstream.bounds.certified import clopper_pearson, limits_cross
from cfstream.monitor.checks.outcome_drift import outcome_drift
from cfstream.monitor.checks.rate_test import RateTest, in_any_block
from cfstream.monitor.counting import columns
from cfstream.monitor.counting.cell_counts import CellCounts
from cfstream.monitor.counting.segments import WHOLE
from cfstream.monitor.counting.time_blocks import COLUMNS, TimeBlocks
from cfstream.monitor.figures.scope import Scope
from cfstream.monitor.figures.self_selected import SELECTION_MISMATCH, selection_mismatch
from cfstream.monitor.joining.case_kinds import ChosenBy, Contribution
from cfstream.monitor.spec import MonitorSpec
from cfstream.monitor.state.view import StateView

BASELINE_STALE: Final = "BaselineStale"
OUTCOME_DRIFT: Final = "OutcomeDrift"
RATE_MISMATCH: Final = "ExplorationRateMismatch"
FALSE_ALARM: Final = 0.001
"""Each check's chance of a false alarm over a monitor's whole life."""

_CASES_TO_SPLIT = 64


def applicable(scope: Scope) -> dict[str, bool]:
    """The checks for this kind of monitor, and whether each has anything to look at."""
    spec, explores = scope.spec, any(cells.rule.epsilon > 0 for cells in scope.periods)
    if spec.settings.kind.is_self_selected:
        return {SELECTION_MISMATCH: True, RATE_MISMATCH: explores}
    has_label_rates = scope.baseline is not None and not spec.settings.stratified_baseline
    return {
        BASELINE_STALE: scope.baseline is not None,
        OUTCOME_DRIFT: spec.settings.kind.has_bands and (scope.segment == WHOLE or has_label_rates),
        RATE_MISMATCH: explores,
    }


def failures(
    state: StateView, scope: Scope, splits: Mapping[int, float], shards: int
) -> dict[str, str]:
    """What each failing check saw. Those on a whole monitor look at its blocks of cases too."""
    settings, has_bands = state.spec.settings, state.spec.settings.kind.has_bands
    delta, is_whole = _delta(scope, shards), scope.segment == WHOLE
    found: dict[str, str | None] = {}
    if scope.baseline and limits_cross(scope.evidence, delta / 2, settings.drift_tolerance):
        found[BASELINE_STALE] = "The arrivals' scores do not fit the baseline's"
    if settings.kind.is_self_selected:
        found[SELECTION_MISMATCH] = selection_mismatch(scope, delta)
    for period, cells in enumerate(scope.periods):
        if not len(cells.count):
            continue
        share = _share(delta, period)
        time_blocks = state.time_blocks(period) if is_whole else None
        blocks = None if time_blocks is None else time_blocks.groups(time_blocks.kinds)
        mismatch = _exploration(scope.spec, cells, splits.get(period), 0.9 * share)
        if blocks is not None and not mismatch:
            mismatch = _exploration_by_block(scope.spec, cells, blocks, 0.1 * share)
        seen = {
            BASELINE_STALE: time_blocks and _scores_by_block(state, time_blocks, share / 2),
            OUTCOME_DRIFT: outcome_drift(scope, period, blocks, share) if has_bands else None,
            RATE_MISMATCH: mismatch,
        }
        found |= {name: message for name, message in seen.items() if message and name not in found}
    return {name: message for name, message in found.items() if message}


def fails_on(
    name: str, state: StateView, scope: Scope, period: int, part: TimeBlocks, shards: int
) -> bool:
    """Whether a check fails on a period's first blocks, by the comparisons that blocks allow."""
    delta, cells = _delta(scope, shards), scope.periods[period]
    share, totals = _share(delta, period), part.kinds.sum(axis=0, dtype=np.float64)
    if name == BASELINE_STALE:
        seen = _scores_by_block(state, part, share / 2)
    elif name == OUTCOME_DRIFT:
        seen = outcome_drift(scope, period, part.groups(part.kinds), share, totals)
    elif name == RATE_MISMATCH:
        epsilon = cells.rule.epsilon
        rate = explored(scope.spec, totals).contradiction(epsilon, epsilon, 0.9 * share / 2)
        if epsilon > 0 and rate is not None:
            return True
        seen = _exploration_by_block(scope.spec, cells, part.groups(part.kinds), 0.1 * share)
    else:
        totals = sum((earlier.totals for earlier in scope.periods[:period]), totals)
        seen = selection_mismatch(scope, delta, totals)
    return seen is not None


def _delta(scope: Scope, shards: int) -> float:
    settings = scope.spec.settings
    delta = FALSE_ALARM / shards / (2 if settings.segment_by else 1)
    segments = settings.max_segments * len(settings.segment_fields)
    return delta if scope.segment == WHOLE else delta / segments


def _share(delta: float, period: int) -> float:
    return delta / ((period + 1) * (period + 2))


def _scores_by_block(state: StateView, blocks: TimeBlocks, delta: float) -> str | None:
    spec, cuts = state.spec, state.bin_cuts()
    if spec.scores is None:
        return None
    delta /= 2 * len(cuts)
    below = [np.searchsorted(scores, cuts, "right") for scores in spec.scores]
    sizes = [len(scores) for scores in spec.scores]
    if spec.settings.stratified_baseline:
        # Whatever the labels' shares, a mixture lies between its parts.
        lows, highs = clopper_pearson(below, np.array(sizes)[:, None], delta / 2)
        low, high = lows.min(axis=0), highs.max(axis=0)
    else:
        low, high = clopper_pearson(below[0] + below[1], sum(sizes), delta)
    running = np.cumsum(blocks.groups(np.maximum(blocks.scores, 0)), axis=1)
    under = running[:, : len(cuts)]
    slack = spec.settings.drift_tolerance
    test = RateTest(under, under, running[:, -1:])
    if test.contradiction(low - slack, high + slack, in_any_block(delta)) is None:
        return None
    return (
        "The scores of a stretch of arrivals do not fit the baseline's (events without a time are "
        "taken in order of arrival, so a file sorted by score looks like this too)"
    )


def explored(spec: MonitorSpec, totals: Floats) -> RateTest:
    if spec.settings.kind.is_self_selected:
        everyone = np.ones(COLUMNS, np.bool_)
        return RateTest.of(
            totals, everyone, columns.ROLE == ChosenBy.CHOSEN, columns.ROLE == ChosenBy.IN_DOUBT
        )
    part = np.where(columns.FAIR, spec.parts[columns.KIND], Contribution.NOTHING)
    sure = (part != Contribution.NOTHING) & (part != Contribution.MAYBE)
    return RateTest.of(totals, columns.EXPLORATION, sure, part == Contribution.MAYBE)


def _exploration(
    spec: MonitorSpec, cells: CellCounts, split: float | None, delta: float
) -> str | None:
    epsilon = cells.rule.epsilon
    if epsilon == 0:
        return None
    if spec.settings.kind.is_self_selected:
        split = math.nextafter(cells.rule.threshold, -math.inf)
    parts = {"Cases were": (cells.totals, delta / 2)}
    if split is not None:
        low, high = ("lower", "higher") if spec.settings.accept == "above" else ("higher", "lower")
        far = cells.totals_of(cells.last <= split)
        parts[f"Cases with {low} scores were"] = (far, delta / 4)
        parts[f"Cases with {high} scores were"] = (cells.totals - far, delta / 4)
    for which, (totals, share) in parts.items():
        rate = explored(spec, totals).contradiction(epsilon, epsilon, share)
        if rate is not None:
            return f"{which} explored at a rate of {rate:.3g}, but the policy says {epsilon:g}"
    return None


def _exploration_by_block(
    spec: MonitorSpec, cells: CellCounts, kinds: Floats, delta: float
) -> str | None:
    epsilon = cells.rule.epsilon
    rate = explored(spec, kinds).contradiction(epsilon, epsilon, in_any_block(delta))
    if epsilon == 0 or rate is None:
        return None
    return (
        f"In one stretch of arrivals cases were explored at a rate of {rate:.3g}, but the policy "
        f"says {epsilon:g}"
    )


def splits(whole: Scope, fixed: Mapping[int, float]) -> dict[int, float]:
    """Each region's median score, fixed once: a split that moved would be many checks, not two."""
    found = dict(fixed)
    for period, cells in enumerate(whole.periods):
        if period not in found and not whole.spec.settings.kind.is_self_selected:
            inside = columns.EXPLORATION[cells.column]
            running = np.cumsum(cells.count[inside])
            if len(running) and running[-1] >= _CASES_TO_SPLIT:
                scores = cells.last[inside]
                median = scores[np.searchsorted(running, running[-1] / 2)]
                lower = scores[scores < scores[-1]]
                found[period] = float(min(median, lower[-1]) if len(lower) else median)
    return found
