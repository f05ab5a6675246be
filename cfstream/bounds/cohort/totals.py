"""Limits on the number or the amount of the cases that have a given label."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cfstream.arrays import Bools, Floats, Ints, Ternary
from cfstream.bounds.cohort import betting
from cfstream.bounds.cohort.cases import NO_COIN, UNKNOWN, Cases, Method
from cfstream.bounds.cohort.growing import growing_limits
from cfstream.bounds.cohort.hypergeometric import least_count
from cfstream.bounds.cohort.slab_bets import least_of_each

ROUNDING = 1e-6
"""Limits are rounded inward to whole cases only after giving this much to floating point."""


@dataclass(frozen=True, slots=True)
class Total:
    """How much of `cases` counts. Of the `labelled` part, `seen` does."""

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
    sampled = sampled_limits(cases, among & cases.sampled, wanted, method)
    return _total(cases, among, matches(cases, wanted), sampled)


def seen_total(cases: Cases, among: Bools, wanted: Ternary | int) -> Total:
    """The same with no help from the coin, for a set that the coin itself chose."""
    plain = replace(cases, stratum=np.full_like(cases.stratum, NO_COIN))
    return _total(plain, among, matches(cases, wanted), (0.0, 0.0))


def growing_totals(
    cases: Cases, sets: Sequence[tuple[Bools, Bools]], wanted: Ternary | int, method: Method
) -> list[Total]:
    """Each pair is a set and the part of it that is bet on. Those parts grow from pair to pair.

    In an ended cohort the limits all hold together. Otherwise each has a δ of its own.
    """
    labels = matches(cases, wanted)
    in_bets = np.array([inner for _, inner in sets]) & cases.sampled & (cases.size > 0)
    groups, limits = np.flatnonzero(in_bets[-1]), np.zeros((2, len(sets)))
    if len(groups):
        first, own = in_bets[:, groups].argmax(axis=0), _by_group(cases, wanted)[groups]
        sample = betting.BettingSample.of(
            cases, groups, labels[groups], ended=method.ended, sets=first, wanted=own
        )
        miss, sides = method.delta / 2, (sample, sample.flipped())
        found = (
            growing_limits(sample, method.delta)
            if method.ended
            else [betting.fixed_list_limit(side, miss) for side in sides]
        )
        limits = np.array(found)[:, np.minimum(np.arange(len(sets)), first.max())]
    totals = []
    for (among, _), inner, (ones, zeros) in zip(sets, in_bets, limits.T, strict=True):
        rest = logical_range(cases, among & cases.sampled & ~inner, labels)
        least, most = _narrowed(cases, inner, labels, ones, zeros)
        totals.append(_total(cases, among, labels, (least + rest[0], most + rest[1])))
    return totals


def sampled_limits(
    cases: Cases, sampled: Bools, wanted: Ternary | int, method: Method
) -> tuple[float, float]:
    """Limits on the total of a label in some sampled groups. They miss with chance δ at most."""
    groups, labels = (sampled & (cases.size > 0)).nonzero()[0], matches(cases, wanted)
    if not np.count_nonzero(labels[groups] == UNKNOWN):
        return logical_range(cases, sampled, labels)
    own, kept = _by_group(cases, wanted)[groups], cases.limits
    key = groups.tobytes(), own.tobytes(), method
    if key not in kept:
        ones, zeros = _least_of_each(cases, groups, labels[groups], own, method)
        kept[key], kept[key[0], (1 - own).tobytes(), method] = (ones, zeros), (zeros, ones)
    ones, zeros = kept[key]
    return _narrowed(cases, sampled, labels, ones, zeros)


def matches(cases: Cases, wanted: Ternary | int) -> Ternary:
    """Labels in which 1 means the wanted one."""
    found: Ternary = (cases.label == wanted).view(np.int8) - cases.unlabelled.view(np.int8)
    return found


def logical_range(cases: Cases, among: Bools, labels: Ternary) -> tuple[float, float]:
    """The least and the greatest total of label 1 that the labels seen allow."""
    size, labels = cases.size[among], labels[among]
    if not len(size):
        return 0.0, 0.0
    least = float(size[labels == 1].sum())
    return least, least + float(size[labels == UNKNOWN].sum())


def _narrowed(
    cases: Cases, among: Bools, labels: Ternary, ones: float, zeros: float
) -> tuple[float, float]:
    """The logical range, cut down by lower limits on both labels unless they contradict it."""
    least, most = logical_range(cases, among, labels)
    if cases.value is None:
        ones, zeros = math.ceil(ones - ROUNDING), math.ceil(zeros - ROUNDING)
    lower, upper = max(least, ones), min(most, float(cases.size[among].sum()) - zeros)
    return (lower, upper) if lower <= upper else (least, most)


def _total(cases: Cases, among: Bools, labels: Ternary, sampled: tuple[float, float]) -> Total:
    size, others = cases.size * among, logical_range(cases, among & ~cases.sampled, labels)
    lower, upper = others[0] + sampled[0], others[1] + sampled[1]
    estimate, unknowable, is_one = upper, 0.0, labels == 1
    if lower != upper:
        estimate = min(max(_estimate(cases, size, is_one), lower), upper)
        unknowable = min(float(cases.weighted_size[among & cases.unknowable].sum()), upper - lower)
    sums = float(size[~cases.unlabelled].sum()), float(size[is_one].sum())
    return Total(float(size.sum()), lower, upper, estimate, unknowable, *sums)


def _by_group(cases: Cases, wanted: Ternary | int) -> Ternary:
    return np.full(len(cases.label), wanted, np.int8)


def _least_of_each(
    cases: Cases, groups: Ints, labels: Ternary, wanted: Ternary, method: Method
) -> list[float]:
    """Lower limits on the totals of label 1 and of label 0."""
    miss = method.delta / 2
    if not method.ended:
        sample = betting.BettingSample.of(cases, groups, labels, ended=False)
        return [float(betting.fixed_list_limit(side, miss)) for side in (sample, sample.flipped())]
    heavy, light = betting.weights_of(cases, cases.stratum[groups], ended=True)
    if cases.value is not None or heavy.max() != light.min():
        sample = betting.BettingSample.of(cases, groups, labels, ended=True, wanted=wanted)
        return least_of_each(sample, method.delta)
    row = betting.masses_of(cases, groups, labels).sum(axis=0).tolist()
    ones, zeros, pending = (
        round(sum(row[columns])) for columns in (betting.ONES, betting.ZEROS, betting.PENDING)
    )
    drawn = ones + zeros + pending
    return [least_count(round(row[betting.CASES]), drawn, n, miss) for n in (ones, zeros)]


def _estimate(cases: Cases, count: Floats, is_one: Bools) -> float:
    """Hájek's estimate on each side. Cases without a label or a coin take their side's rate."""
    estimate, present = 0.0, count > 0
    for side in (present & cases.accepted, present & ~cases.accepted):
        if not np.count_nonzero(side):
            continue
        exact, stands = side & ~cases.unlabelled, side & cases.represents
        if np.count_nonzero(by_coin := stands & cases.sampled):
            stands = by_coin
        else:
            stands &= cases.accepted | cases.explored
        rate = 0.5
        if len(weight := cases.weighted_size[stands]):
            rate = weight[is_one[stands]].sum() / weight.sum()
            exact &= ~cases.sampled
        estimate += count[exact & is_one].sum() + rate * count[side & ~exact].sum()
    return float(estimate)
