"""Limits on how many of some cases have a given label."""

import math
from dataclasses import dataclass

import numpy as np

from cfstream.arrays import Bools, Floats, Ternary
from cfstream.bounds.cohort import betting
from cfstream.bounds.cohort.cases import UNKNOWN, Cases, Method
from cfstream.bounds.cohort.hypergeometric import least_count

ROUNDING = 1e-6
"""Limits are rounded inward to whole cases only after giving this much to floating point."""

_SLAB_STEP = 0.2


@dataclass(frozen=True, slots=True)
class Total:
    """How many of `cases` count. Of the `labelled` ones, `seen` do."""

    cases: float
    lower: float
    upper: float
    estimate: float
    unknowable: float
    """The part of the interval's width that no further label will remove."""
    labelled: float
    seen: float

    def others(self) -> "Total":
        """The same for the cases that do not count."""
        n, unseen = self.cases, self.labelled - self.seen
        limits = n - self.upper, n - self.lower, n - self.estimate
        return Total(n, *limits, self.unknowable, self.labelled, unseen)


def total_of(cases: Cases, among: Bools, wanted: Ternary | int, method: Method) -> Total:
    """The cases `among` these groups whose label is `wanted`, which may differ by group."""
    labels = np.where(cases.label == UNKNOWN, UNKNOWN, cases.label == wanted).astype(np.int8)
    count = cases.count * among
    known, seen = count * (labels != UNKNOWN), count * (labels == 1)
    sampled = among & cases.sampled

    lower = float(seen[~sampled].sum())
    upper = lower + float((count - known)[~sampled].sum())
    least, most = sampled_limits(cases, sampled, labels, method)
    lower, upper = lower + least, upper + most
    estimate = min(max(_estimate(cases, count, labels), lower), upper)
    unknowable = min(float(cases.weight[among & cases.unknowable].sum()), upper - lower)
    sums = float(known.sum()), float(seen.sum())
    return Total(float(count.sum()), lower, upper, estimate, unknowable, *sums)


def sampled_limits(
    cases: Cases, sampled: Bools, labels: Ternary, method: Method
) -> tuple[float, float]:
    """Limits on the count of label 1 in some sampled groups. They miss with chance δ at most."""
    groups = np.flatnonzero(sampled)
    count, labels = cases.count[groups], labels[groups]
    size = float(count.sum())
    least, most = float(count[labels == 1].sum()), size - float(count[labels == 0].sum())
    if least == most:
        return least, most
    strata, into = np.unique(cases.stratum[groups], return_inverse=True)
    masses = betting.summed(betting.masses_of(cases, groups, labels), into, len(strata))
    weights = betting.weights_of(cases, strata, ended=method.ended)
    ones, zeros = (
        math.ceil(_least_ones(side, *weights, method) - ROUNDING)
        for side in (masses, betting.flipped(masses))
    )
    lower, upper = max(least, ones), min(most, size - zeros)
    return (lower, upper) if lower <= upper else (least, most)


def _least_ones(masses: Floats, heavy: Floats, light: Floats, method: Method) -> float:
    miss, size = method.delta / 2, float(masses[:, betting.CASES].sum())
    if not method.ended:
        return float(betting.fixed_list_limit(masses, heavy, light, miss))
    if len(masses) == 1 and heavy[0] == light[0]:
        ones, zeros, pending = (
            round(masses[0, columns].sum())
            for columns in (betting.ONES, betting.ZEROS, betting.PENDING)
        )
        return least_count(round(size), ones + zeros + pending, ones, miss)
    edges, centres = betting.slabs(size, _SLAB_STEP)
    values = np.ones((len(centres), len(masses)))
    limits = betting.tuned_limit(masses, values, centres, heavy, light, miss)
    possible = limits <= edges[1:] * size + ROUNDING
    return float(np.maximum(limits, edges[:-1] * size)[possible].min(initial=size + 1))


def _estimate(cases: Cases, count: Floats, labels: Ternary) -> float:
    """Hájek's estimate on each side. Cases without a label or a coin take their side's rate."""
    estimate = 0.0
    for side in (cases.accepted, ~cases.accepted):
        side = side & (count > 0)
        stands = cases.represents & side & (cases.sampled | cases.accepted | cases.explored)
        if (stands & cases.sampled).any():
            stands &= cases.sampled
        weight = cases.weight[stands]
        rate = weight[labels[stands] == 1].sum() / weight.sum() if len(weight) else 0.5
        exact = side & (labels != UNKNOWN) & (~cases.sampled | (len(weight) == 0))
        estimate += count[exact & (labels == 1)].sum() + rate * count[side & ~exact].sum()
    return float(estimate)
