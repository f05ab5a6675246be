"""How much better a second score ranks the same cases than the first."""

from dataclasses import replace

import numpy as np

from cfstream.bounds.cohort import betting
from cfstream.bounds.cohort.auc import COUNT_SHARE, auc, auc_estimate, count_slabs, least_ranks
from cfstream.bounds.cohort.cases import NO_COIN, UNKNOWN, Cases, Method
from cfstream.bounds.cohort.figure import Figure
from cfstream.bounds.cohort.prefixes import sampled_prefixes
from cfstream.bounds.cohort.totals import sampled_limits


def auc_change(first: Cases, second: Cases, method: Method) -> Figure | None:
    """Both hold the same groups in the same order, each in the cells of its own score."""
    half = replace(method, delta=method.delta / 2)
    # An ended cohort spends its δ on the paired limits, and takes the logical range from these.
    alone = [_without_coins(cases) if method.ended else cases for cases in (first, second)]
    old, new = (auc(cases, half, sampled_prefixes(cases, half)) for cases in alone)
    if old is None or new is None:
        return None
    lower, upper = new.lower - old.upper, new.upper - old.lower
    if method.ended:
        few = replace(method, delta=method.delta * COUNT_SHARE)
        count = sampled_limits(first, first.sampled, 1, few)
        miss = method.delta * (1 - COUNT_SHARE) / 2
        least = max(lower, _least(first, second, count, miss))
        most = min(upper, -_least(second, first, count, miss))
        lower, upper = (least, most) if least <= most else (lower, upper)
    estimates = [auc_estimate(cases) for cases in (first, second)]
    estimate = None if None in estimates else float(np.diff(np.array(estimates))[0])
    naive = None
    if old.labelled_only is not None and new.labelled_only is not None:
        naive = new.labelled_only - old.labelled_only
    floor = (upper - lower) / 2 * _unknowable_share(first)
    return Figure.within(lower, upper, estimate, floor, naive)


def _without_coins(cases: Cases) -> Cases:
    return replace(cases, stratum=np.full_like(cases.stratum, NO_COIN))


def _unknowable_share(cases: Cases) -> float:
    """A rough guide to the floor: their part of the labels that are in doubt."""
    never = cases.count[cases.unknowable].sum()
    noise = 2 * np.sqrt((cases.weight - cases.count)[cases.sampled].sum())
    waiting = cases.count[(cases.label == UNKNOWN) & ~cases.unknowable & ~cases.sampled].sum()
    return float(never / (never + noise + waiting)) if never else 0.0


def _least(first: Cases, second: Cases, count: tuple[float, float], miss: float) -> float:
    """The change is one total, with each case's difference in rank as its weight, over D(G)."""
    size, others, groups = first.count.sum(), ~first.sampled, np.flatnonzero(first.sampled)
    ones, unknown = (first.count * (first.label == label) for label in (1, UNKNOWN))
    least = np.inf
    for centre, fewest, most in count_slabs(first.count[groups].sum(), count):
        ranks = least_ranks(second, centre), least_ranks(first.reversed(), centre)
        values = ranks[0][0] + ranks[1][0]
        worst = ones * values + unknown * np.minimum(values, 0)
        sampled = worst[groups].sum()
        if len(groups):
            ((_, sample),) = betting.BettingSample.at_knots(first, groups, values[None, groups])
            bet = betting.TunedBets.of(sample, sample.each, np.array([centre]), miss)
            sampled = max(sampled, bet.limits(sample)[0])
        total = ranks[0][1] + ranks[1][1] + worst[others].sum() + sampled
        low = max(ones[others].sum() + fewest, 1)
        high = min((ones + unknown)[others].sum() + most, size - 1)
        if low <= high:
            at = np.array([low, high, min(max(size / 2, low), high)])
            least = min(least, (total / (at * (1 - at / size))).min())
    return float(least)
