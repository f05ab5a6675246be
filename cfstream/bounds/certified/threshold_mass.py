"""Limits on P(X < θ, Y = 1), alone or with P(X ≥ θ, Y = 0), at the threshold in force.

The part under the edge comes from the baseline, or is the worst case. The rest is the stream's.
"""

from collections.abc import Callable, Iterator

import numpy as np

from cfstream.bounds.certified.band import Limits, one_look_band
from cfstream.bounds.certified.binomial import clopper_pearson
from cfstream.bounds.certified.budget import CHANCE, CHANCE_AT_FIXED_CUTOFFS, STREAM_ONLY
from cfstream.bounds.certified.pooling import (
    Budget,
    Pool,
    by_cuts,
    by_threshold,
    pool_in_force,
    pools,
)
from cfstream.bounds.certified.region_counts import LabelCounts, RegionLabelCounts
from cfstream.bounds.evidence import BaselineCounts, Evidence, Guarantee
from cfstream.bounds.overlap import Reconciled, reconcile

GOOD_DECLINED = LabelCounts(censored=(1,), exploration=(1,))
_STRATIFIED_GOOD_SHARE = 0.85


def joint_baseline(evidence: Evidence) -> BaselineCounts | None:
    """The baseline, if it says how likely each label is."""
    baseline = evidence.baseline
    return None if baseline and baseline.stratified and baseline.prevalence is None else baseline


def chance_limits(evidence: Evidence, event: LabelCounts, guarantee: Guarantee) -> Reconciled:
    """`event` is `GOOD_DECLINED` or `ERROR`."""
    baseline = joint_baseline(evidence)
    if baseline is None:
        found = _from_stream(evidence, event, guarantee)
    elif guarantee.fixed_cutoffs and not baseline.stratified:
        found = _at_fixed_cutoffs(evidence, baseline, event, guarantee)
    else:
        found = _at_any_cutoffs(evidence, baseline, event, guarantee)
    return reconcile(found, guarantee.hull)


def chance_estimate(evidence: Evidence, event: LabelCounts) -> float | None:
    """From the stream wherever it reveals labels, and elsewhere from the baseline."""
    current, baseline = evidence.periods[-1], joint_baseline(evidence)
    tally = RegionLabelCounts.of(
        evidence, pool_in_force(evidence.periods, by_cuts, STREAM_ONLY).periods
    )
    edge, cut = evidence.under(current.edge), evidence.under(current.threshold)
    if baseline is None or not (baseline.by_label[0][-1] or baseline.by_label[1][-1]):
        return tally.estimate(event)
    bad, good = baseline.by_label
    bad_weight = good_weight = 1 / (bad[-1] + good[-1])
    if baseline.stratified and (p := baseline.prevalence) is not None:
        bad_weight, good_weight = (1 - p) / max(bad[-1], 1), p / max(good[-1], 1)
    if (visible := tally.estimate(_visible(event))) is not None:
        return float(visible + (good_weight * good[edge] if edge >= 0 else 0))
    return float(
        good_weight * good[cut] + bool(event.disclosed) * bad_weight * (bad[-1] - bad[cut])
    )


def _from_stream(evidence: Evidence, event: LabelCounts, guarantee: Guarantee) -> Iterator[Limits]:
    for pool in _at_threshold(evidence, STREAM_ONLY):
        limits = RegionLabelCounts.of(evidence, pool.periods).limits(
            event, pool.share * guarantee.delta
        )
        yield _widened(limits, _tails(event) * guarantee.drift_tolerance)


def _at_any_cutoffs(
    evidence: Evidence, baseline: BaselineCounts, event: LabelCounts, guarantee: Guarantee
) -> Iterator[Limits]:
    """One band on the baseline serves every cut, so the cuts may have been chosen from it."""
    found = _at_threshold(evidence, CHANCE.cuts)
    cut = evidence.under(evidence.periods[-1].threshold)
    good_under, bad_above = _joint_band(baseline, CHANCE.baseline * guarantee.delta)
    alone = _sum(good_under(cut), bad_above(cut) if event.disclosed else (0.0, 0.0))
    yield _widened(alone, _tails(event) * guarantee.drift_tolerance)
    for pool in found:
        hidden = good_under(evidence.under(pool.edge))
        yield _with_stream(evidence, event, guarantee, pool, hidden)
    if event.disclosed:
        # While explored cases are few, the baseline says more of their region than they do.
        pool = pool_in_force(evidence.periods, by_threshold, CHANCE.thresholds)
        tally, disclosed = (
            RegionLabelCounts.of(evidence, pool.periods),
            LabelCounts(disclosed=event.disclosed),
        )
        limits = _sum(good_under(cut), tally.limits(disclosed, pool.share * guarantee.delta))
        yield _widened(limits, _tails(event) * guarantee.drift_tolerance)


def _at_fixed_cutoffs(
    evidence: Evidence, baseline: BaselineCounts, event: LabelCounts, guarantee: Guarantee
) -> Iterator[Limits]:
    """Each count in the baseline is then a plain binomial."""
    bad, good = baseline.by_label
    budget = CHANCE_AT_FIXED_CUTOFFS

    def exact(count: float, share: float) -> Limits:
        lower, upper = clopper_pearson(count, bad[-1] + good[-1], share * guarantee.delta)
        return float(lower), float(upper)

    cut = evidence.under(evidence.periods[-1].threshold)
    share = budget.baseline * pool_in_force(evidence.periods, by_threshold, STREAM_ONLY).share
    alone = exact(good[cut] + bool(event.disclosed) * (bad[-1] - bad[cut]), share)
    yield _widened(alone, _tails(event) * guarantee.drift_tolerance)
    for pool in _at_threshold(evidence, budget.cuts):
        hidden = 0.0, 0.0
        if (edge := evidence.under(pool.edge)) >= 0:
            share = pool.share * (0.6 if pool.periods[0].explores else 0.85)
            hidden, pool = exact(good[edge], share), pool._replace(share=pool.share - share)
        yield _with_stream(evidence, event, guarantee, pool, hidden)


def _with_stream(
    evidence: Evidence, event: LabelCounts, guarantee: Guarantee, pool: Pool, hidden: Limits
) -> Limits:
    tally = RegionLabelCounts.of(evidence, pool.periods)
    limits = _sum(hidden, tally.limits(_visible(event), pool.share * guarantee.delta))
    # An edge under the threshold splits a tail in two, and each part may drift.
    split = pool.periods[0].explores and evidence.under(pool.edge) >= 0
    return _widened(limits, (_tails(event) + split) * guarantee.drift_tolerance)


def _joint_band(
    baseline: BaselineCounts, delta: float
) -> tuple[Callable[[int], Limits], Callable[[int], Limits]]:
    """Limits on P(X ≤ knot, Y = 1) and on P(X > knot, Y = 0), at all knots at once."""
    bad, good = baseline.by_label

    def limits(count: float, n: float, delta: float, scale: float = 1.0) -> Limits:
        lower, upper = one_look_band(np.array([count]), n, delta).at(0)
        return scale * lower, scale * upper

    p = baseline.prevalence if baseline.stratified else None

    def good_under(knot: int) -> Limits:
        if knot < 0:
            return 0.0, 0.0
        if p is None:
            return limits(good[knot], bad[-1] + good[-1], delta)
        return limits(good[knot], good[-1], _STRATIFIED_GOOD_SHARE * delta, p)

    def bad_above(knot: int) -> Limits:
        # With label 0 sorted after label 1, this is the upper tail of the same band.
        if p is None:
            return limits(bad[-1] - bad[knot], bad[-1] + good[-1], delta)
        return limits(bad[-1] - bad[knot], bad[-1], (1 - _STRATIFIED_GOOD_SHARE) * delta, 1 - p)

    return good_under, bad_above


def _at_threshold(evidence: Evidence, budget: Budget) -> list[Pool]:
    threshold = evidence.periods[-1].threshold
    return [
        p for p in pools(evidence.periods, by_cuts, budget) if p.periods[0].threshold == threshold
    ]


def _visible(event: LabelCounts) -> LabelCounts:
    return event._replace(censored=())


def _tails(event: LabelCounts) -> int:
    return 2 if event.disclosed else 1


def _sum(first: Limits, second: Limits) -> Limits:
    return first[0] + second[0], first[1] + second[1]


def _widened(limits: Limits, by: float) -> Limits:
    return limits[0] - by, limits[1] + by
