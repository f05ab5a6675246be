"""Checks of the assumptions that the guarantee rests on. docs/method.md gives their error rates."""

import math
from dataclasses import dataclass
from typing import Final

import numpy as np

from cfstream.arrays import Bools, Floats
from cfstream.bounds.certified import clopper_pearson, limits_cross, rate_limits, rate_log_evalue
from cfstream.monitor import columns
from cfstream.monitor.cells import CellCounts
from cfstream.monitor.ledger import Ledger
from cfstream.monitor.routing import Part, Role
from cfstream.monitor.scope import Scope
from cfstream.monitor.segments import WHOLE
from cfstream.monitor.self_selected import SELECTION_MISMATCH, selection_mismatch
from cfstream.monitor.spec import MonitorSpec
from cfstream.monitor.trail import COLUMNS, MOST_BLOCKS, MOST_LEVELS, Trail

BASELINE_STALE: Final = "BaselineStale"
OUTCOME_DRIFT: Final = "OutcomeDrift"
RATE_MISMATCH: Final = "ExplorationRateMismatch"
FALSE_ALARM: Final = 0.001
"""Each check's chance of a false alarm over a monitor's whole life."""

_CASES_TO_SPLIT = 64


@dataclass(frozen=True, slots=True)
class _Trials:
    """Between `least` and `most` successes in `n` trials, in one group of cases or in many."""

    least: Floats
    most: Floats
    n: Floats

    def contradiction(
        self, low: Floats | float, high: Floats | float, delta: float
    ) -> float | None:
        """The observed rate that lies most surely outside [low, high], if any does."""
        low, high = np.maximum(low, 0.0), np.minimum(high, 1.0)
        too_many = self.least > self.n * high
        outside = too_many | (self.most < self.n * low)
        if not outside.any():
            return None
        k = np.where(too_many, self.least, self.most)[outside]
        n = np.broadcast_to(self.n, outside.shape)[outside]
        evidence = rate_log_evalue(k, n, np.where(too_many, high, low)[outside])
        worst = int(evidence.argmax())
        return float(k[worst] / n[worst]) if evidence[worst] >= -math.log(delta) else None


def applicable(scope: Scope) -> dict[str, bool]:
    """The checks for this kind of monitor, and whether each has anything to look at."""
    spec, explores = scope.spec, any(cells.rule.epsilon > 0 for cells in scope.periods)
    if spec.settings.feedback == "self-selected":
        return {SELECTION_MISMATCH: True, RATE_MISMATCH: explores}
    return {
        BASELINE_STALE: scope.baseline is not None,
        OUTCOME_DRIFT: spec.settings.has_bands
        and (scope.segment == WHOLE or _has_label_rates(scope)),
        RATE_MISMATCH: explores,
    }


def failures(ledger: Ledger, scope: Scope, shards: int) -> dict[str, str]:
    """What each failing check saw. Those on a whole monitor look at its blocks of cases too."""
    settings = ledger.spec.settings
    delta = FALSE_ALARM / shards / (2 if settings.segment_by else 1)
    delta /= 2 if scope.segment == WHOLE else settings.max_segments
    found: dict[str, str | None] = {}
    if scope.baseline and limits_cross(scope.evidence, delta, settings.drift_tolerance):
        found[BASELINE_STALE] = "The arrivals' scores do not fit the baseline's"
    if settings.feedback == "self-selected":
        found[SELECTION_MISMATCH] = selection_mismatch(scope, delta)
    for period, cells in enumerate(scope.periods):
        if not len(cells.count):
            continue
        share = delta / ((period + 1) * (period + 2))
        seen = {
            OUTCOME_DRIFT: _outcomes_against_baseline(scope, cells, share),
            RATE_MISMATCH: _exploration(scope.spec, cells, _split(ledger, scope, period), share),
        }
        blocks = ledger.counts.trails.get(period) if scope.segment == WHOLE else None
        if blocks is not None and blocks.boundaries:
            kinds = blocks.groups(blocks.kinds.astype(np.float64))
            seen[BASELINE_STALE] = _scores_by_block(ledger, blocks, share)
            seen[OUTCOME_DRIFT] = seen[OUTCOME_DRIFT] or _outcomes_by_block(scope, kinds, share)
            seen[RATE_MISMATCH] = seen[RATE_MISMATCH] or _exploration_by_block(
                scope.spec, cells, kinds, share
            )
        found |= {name: message for name, message in seen.items() if message and name not in found}
    return {name: message for name, message in found.items() if message}


def _in_any_block(delta: float) -> float:
    return delta / (MOST_BLOCKS * MOST_LEVELS)


def _scores_by_block(ledger: Ledger, blocks: Trail, delta: float) -> str | None:
    spec, cuts = ledger.spec, ledger.counts.bin_cuts()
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
    running = np.cumsum(blocks.groups(np.maximum(blocks.scores, 0.0)), axis=1)
    under = running[:, : len(cuts)]
    slack = spec.settings.drift_tolerance
    trials = _Trials(under, under, running[:, -1:])
    if trials.contradiction(low - slack, high + slack, _in_any_block(delta)) is None:
        return None
    return (
        "The scores of a stretch of arrivals do not fit the baseline's (events without a time are "
        "taken in order of arrival, so a file sorted by score looks like this too)"
    )


def _bad_outcomes(spec: MonitorSpec, totals: Floats) -> _Trials:
    part, among = spec.parts[columns.KIND], columns.DISCLOSED & columns.MATURE
    return _trials(totals, among, part == Part.BAD, part >= Part.UNKNOWN)


def _has_label_rates(scope: Scope) -> bool:
    return scope.baseline is not None and not scope.spec.settings.stratified_baseline


def _outcomes_against_baseline(scope: Scope, cells: CellCounts, delta: float) -> str | None:
    if scope.baseline is None or not _has_label_rates(scope):
        return None
    bad, good = (len(s) - int(np.searchsorted(s, cells.rule.threshold)) for s in scope.baseline)
    low, high = clopper_pearson(bad, bad + good, delta / 2)
    trials = _bad_outcomes(scope.spec, cells.totals[None])
    slack = _outcome_slack(scope.spec, cells.totals)
    if (rate := trials.contradiction(low - slack, high + slack, delta / 2)) is None:
        return None
    return (
        f"{rate:.1%} of accepted cases turn out bad, against {bad / (bad + good):.1%} of such "
        "cases in the baseline"
    )


def _outcomes_by_block(scope: Scope, kinds: Floats, delta: float) -> str | None:
    if not scope.spec.settings.has_bands:
        return None
    trials = _bad_outcomes(scope.spec, kinds)
    low = rate_limits(trials.least[-1], trials.n[-1], delta / 2)[0]
    high = rate_limits(trials.most[-1], trials.n[-1], delta / 2)[1]
    slack = _outcome_slack(scope.spec, kinds[-1])
    if (rate := trials.contradiction(low - slack, high + slack, _in_any_block(delta / 2))) is None:
        return None
    return (
        f"In one stretch of arrivals {rate:.1%} of accepted cases turned out bad, against "
        f"{trials.least[-1] / trials.n[-1]:.1%} overall"
    )


def _outcome_slack(spec: MonitorSpec, totals: Floats) -> float:
    """A shift of τ in each label's mass above the threshold moves their ratio by at most this."""
    disclosed = float(totals @ columns.DISCLOSED)
    return spec.settings.drift_tolerance * float(totals.sum()) / max(disclosed, 1.0)


def _explored(spec: MonitorSpec, totals: Floats) -> _Trials:
    if spec.settings.feedback == "self-selected":
        everyone = np.ones(COLUMNS, np.bool_)
        return _trials(totals, everyone, columns.ROLE == Role.CHOSEN, ~everyone)
    part = np.where(columns.FAIR, spec.parts[columns.KIND], Part.NOTHING)
    sure = (part != Part.NOTHING) & (part != Part.MAYBE)
    return _trials(totals, columns.EXPLORATION, sure, part == Part.MAYBE)


def _exploration(
    spec: MonitorSpec, cells: CellCounts, split: float | None, delta: float
) -> str | None:
    epsilon = cells.rule.epsilon
    if epsilon == 0:
        return None
    parts = {"Cases were": (cells.totals, delta / 2)}
    if split is not None:
        low, high = ("lower", "higher") if spec.settings.accept == "above" else ("higher", "lower")
        far = np.bincount(cells.column, cells.count * (cells.last <= split), COLUMNS)
        parts[f"Cases with {low} scores were"] = (far.astype(np.float64), delta / 4)
        parts[f"Cases with {high} scores were"] = (cells.totals - far, delta / 4)
    for which, (totals, share) in parts.items():
        rate = _explored(spec, totals[None]).contradiction(epsilon, epsilon, share)
        if rate is not None:
            return f"{which} explored at a rate of {rate:.3g}, but the policy says {epsilon:g}"
    return None


def _exploration_by_block(
    spec: MonitorSpec, cells: CellCounts, kinds: Floats, delta: float
) -> str | None:
    epsilon = cells.rule.epsilon
    rate = _explored(spec, kinds).contradiction(epsilon, epsilon, _in_any_block(delta))
    if epsilon == 0 or rate is None:
        return None
    return (
        f"In one stretch of arrivals cases were explored at a rate of {rate:.3g}, but the policy "
        f"says {epsilon:g}"
    )


def _split(ledger: Ledger, scope: Scope, period: int) -> float | None:
    """The region's median score, fixed once: a split that moved would be many checks, not two."""
    splits, cells = ledger.marks.splits, scope.periods[period]
    if scope.spec.settings.feedback == "self-selected":
        return math.nextafter(cells.rule.threshold, -math.inf)
    if period not in splits and scope.segment == WHOLE:
        inside = columns.EXPLORATION[cells.column]
        running = np.cumsum(cells.count[inside])
        if len(running) and running[-1] >= _CASES_TO_SPLIT:
            scores = cells.last[inside]
            median = scores[np.searchsorted(running, running[-1] / 2)]
            lower = scores[scores < scores[-1]]
            splits[period] = float(min(median, lower[-1]) if len(lower) else median)
    return splits.get(period)


def _trials(totals: Floats, among: Bools, sure: Bools, unsure: Bools) -> _Trials:
    least = totals @ (among & sure)
    return _Trials(least, least + totals @ (among & unsure), totals @ among)
