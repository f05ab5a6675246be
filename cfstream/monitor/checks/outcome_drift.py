"""Whether labels depend on scores as they did, in the regions that reveal them."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cfstream.arrays import Bools, Floats
from cfstream.bounds.certified import clopper_pearson
from cfstream.monitor.checks.rate_test import RateTest, in_any_block
from cfstream.monitor.counting import columns
from cfstream.monitor.counting.cell_counts import CellCounts
from cfstream.monitor.figures.scope import Scope
from cfstream.monitor.joining.case_kinds import Contribution
from cfstream.monitor.spec import MonitorSpec

# Two regions, each against the baseline, the period before and its own blocks, with two sides to
# each comparison. Most of δ goes where cases are fewest: to the baseline's disclosed region.
_FIRST_SHARE = 0.4
_OTHER_SHARES = 0.02


class _Region(NamedTuple):
    cases: str
    start: float
    end: float
    columns: Bools


def outcome_drift(
    scope: Scope, period: int, blocks: Floats | None, delta: float, totals: Floats | None = None
) -> str | None:
    """What the first failing comparison saw. `blocks` are the period's groups of blocks.

    `totals` stand in for the period's, to test a part of it.
    """
    spec, cells = scope.spec, scope.periods[period]
    is_part, totals = totals is not None, cells.totals if totals is None else totals
    first, delta = delta * _FIRST_SHARE, delta * _OTHER_SHARES
    earlier = next((each for each in scope.periods[:period][::-1] if len(each.count)), None)
    if is_part and earlier and earlier.rule.threshold != cells.rule.threshold:
        earlier = None  # That comparison needs the part's counts by score.
    for region in _regions(cells):
        own = _bad(spec, totals, region)
        slack = _slack(spec, totals, region)
        share = first if region.end == math.inf else delta
        if seen := _against_baseline(scope, own, region, slack, share):
            return seen
        if earlier and (seen := _against_period(spec, cells, totals, earlier, region, delta)):
            return seen
        if blocks is not None:
            low, high = own.limits(delta)
            rate = _bad(spec, blocks, region).contradiction(
                low - slack, high + slack, in_any_block(delta)
            )
            if rate is not None:
                return (
                    f"In one stretch of arrivals {rate:.1%} of {region.cases} turned out bad, "
                    f"against {own.least[0] / own.n[0]:.1%} overall. A file that is sorted by "
                    "outcome looks like this: if yours is, put it in order of decision, or give "
                    "each decision its time, before you try anything else"
                )
    return None


def bad_by_region(scope: Scope, period: int, kinds: Floats) -> list[RateTest]:
    """For each region that reveals labels, the bad outcomes in each row of `kinds`."""
    return [_bad(scope.spec, kinds, region) for region in _regions(scope.periods[period])]


def _regions(cells: CellCounts) -> Iterator[_Region]:
    rule = cells.rule
    yield _Region("accepted cases", rule.threshold, math.inf, columns.DISCLOSED)
    if rule.epsilon > 0:
        yield _Region("explored cases", rule.edge, rule.threshold, columns.EXPLORATION)


def _against_baseline(
    scope: Scope, own: RateTest, region: _Region, slack: float, delta: float
) -> str | None:
    if scope.baseline is None or scope.spec.settings.stratified_baseline:
        return None
    bad, good = (np.diff(np.searchsorted(s, (region.start, region.end)))[0] for s in scope.baseline)
    low, high = clopper_pearson(bad, bad + good, delta)
    if (rate := own.contradiction(low - slack, high + slack, delta)) is None:
        return None
    return (
        f"{rate:.1%} of {region.cases} turn out bad, against {bad / (bad + good):.1%} of such "
        "cases in the baseline"
    )


def _against_period(
    spec: MonitorSpec,
    cells: CellCounts,
    now: Floats,
    earlier: CellCounts,
    region: _Region,
    delta: float,
) -> str | None:
    """The bounds pool policies, so those must agree wherever both reveal labels."""
    pair, rule, other = (cells, earlier), cells.rule, earlier.rule
    if region.end < math.inf and (other.edge, other.threshold) != (rule.edge, rule.threshold):
        return None
    before, arrivals = earlier.totals, float(now.sum())
    if other.threshold != rule.threshold:
        # Beyond the cell that holds the higher threshold, both periods have the same cells.
        cut = max(rule.threshold, other.threshold)
        cut = max(each.last[each.first <= cut].max(initial=cut) for each in pair)
        now, before = (each.totals_of(each.first > cut) for each in pair)
    past = _bad(spec, before, region)
    low, high = past.limits(delta)
    slack = _slack(spec, now, region, arrivals)
    if (rate := _bad(spec, now, region).contradiction(low - slack, high + slack, delta)) is None:
        return None
    return (
        f"{rate:.1%} of {region.cases} turn out bad, against {past.least[0] / past.n[0]:.1%} of "
        "such cases under the policy before"
    )


def _bad(spec: MonitorSpec, totals: Floats, region: _Region) -> RateTest:
    part = spec.parts[columns.KIND]
    owes_label = (
        (part != Contribution.NOTHING) & (columns.DISCLOSED | columns.FAIR) & columns.MATURE
    )
    return RateTest.of(
        totals, region.columns & owes_label, part == Contribution.BAD, part >= Contribution.UNKNOWN
    )


def _slack(spec: MonitorSpec, totals: Floats, region: _Region, arrivals: float = 0.0) -> float:
    """Each label's mass moves by at most τ for each finite end; the rate, by that over the mass."""
    ends = math.isfinite(region.start) + math.isfinite(region.end)
    mass = max(float(totals @ region.columns), 1.0) / max(arrivals or float(totals.sum()), 1.0)
    return ends * spec.settings.drift_tolerance / mass
