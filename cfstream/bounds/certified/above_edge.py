"""Limits on F at and above an edge, from limits on S: F = β + (1 − β)·S."""

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from cfstream.bounds.certified import staircase
from cfstream.bounds.certified.band import CdfLimits, sample_band
from cfstream.bounds.certified.budget import BandBudget
from cfstream.bounds.certified.pooling import Budget, Pool, by_edge, by_policy, pools
from cfstream.bounds.certified.tuning import Guess
from cfstream.bounds.certified.weighted import WeightedRegion, weighted_bands
from cfstream.bounds.evidence import Cumulative, Evidence, Guarantee, Period

_LEAST_LABEL_SHARE = 0.2


class AboveEdgeLimits(NamedTuple):
    edge: int
    """The last knot under the edge."""
    on_s: CdfLimits
    steps: CdfLimits | None = None
    """Limits on β for each row of `on_s`. One of the rows holds, but it is not known which."""

    def limits(self, prior: CdfLimits) -> CdfLimits:
        """The limits on F, with β taken from `prior`."""
        lowest, highest = prior.at(self.edge)
        if self.steps is None:
            lower = lowest + (1 - lowest) * self.on_s.lower
            upper = highest + (1 - highest) * self.on_s.upper
        else:
            beta_lo = np.maximum(self.steps.lower, lowest)
            beta_hi = np.minimum(self.steps.upper, highest)
            lower = (beta_lo + (1 - beta_lo) * self.on_s.lower).min(axis=0)
            upper = (beta_hi + (1 - beta_hi) * self.on_s.upper).max(axis=0)
        lower[: self.edge + 1], upper[: self.edge + 1] = 0, 1
        return CdfLimits(lower, upper)


def above_edges(
    evidence: Evidence, label: int, guarantee: Guarantee, budget: BandBudget
) -> list[AboveEdgeLimits]:
    """From the lowest edge up, so that each can narrow the β of the next."""
    return sorted(_above_edges(evidence, label, guarantee, budget), key=lambda above: above.edge)


def fair_sample(periods: Sequence[Period], label: int) -> tuple[Cumulative, Cumulative]:
    """The known and the unknown cases of periods that share an edge."""
    parts = [part for period in periods for part in (period.explored, period.disclosed_fair)]
    known = reduce(add, (part.by_label[label] for part in parts))
    return known, reduce(add, (part.unknown for part in parts))


def _above_edges(
    evidence: Evidence, label: int, guarantee: Guarantee, budget: BandBudget
) -> Iterator[AboveEdgeLimits]:
    def fair(pool: Pool) -> AboveEdgeLimits:
        delta = pool.share * guarantee.delta / 2
        band = sample_band(*fair_sample(pool.periods, label), delta, guarantee.single_look)
        return AboveEdgeLimits(evidence.under(pool.edge), band)

    if guarantee.drift_tolerance:
        # Only a fair sample's band is proved for a population that changes.
        both = Budget(*map(add, budget.policies, budget.edges))
        yield from map(fair, pools(evidence.periods, by_edge, both))
        return
    fixed_edge = guarantee.fixed_cutoffs
    for pool in pools(evidence.periods, by_policy, budget.policies):
        if pool.periods[0].explores:
            yield _weighted(evidence, label, guarantee, pool, fixed_edge)
            # Later pools' shares depend on ε, which may have been chosen from the baseline.
            fixed_edge = False
        else:
            yield fair(pool)
    for pool in pools(evidence.periods, by_edge, budget.edges):
        if len(set(map(by_policy, pool.periods))) > 1:
            yield fair(pool)


def _weighted(
    evidence: Evidence, label: int, guarantee: Guarantee, pool: Pool, fixed_edge: bool
) -> AboveEdgeLimits:
    policy = pool.periods[0]
    edge, cut = evidence.under(policy.edge), evidence.under(policy.threshold)
    baseline = Cumulative.exact(
        evidence.baseline.by_label[label] if evidence.baseline else np.zeros(len(evidence.knots))
    )
    joint = fixed_edge and edge >= 0 and baseline.total > 0
    explored = reduce(add, (period.explored for period in pool.periods))
    disclosed = reduce(add, (period.disclosed for period in pool.periods))
    bands = weighted_bands(
        WeightedRegion.explored(explored, label, cut),
        WeightedRegion.disclosed(disclosed, label, cut, policy.epsilon),
        Guess.of(policy.epsilon, label, baseline, edge, cut, joint),
        pool.share * guarantee.delta * (_label_share(evidence, label) if edge >= 0 else 0.5),
        guarantee.single_look,
        relief=staircase.RELIEF if joint else np.zeros(1),
    )
    if joint:
        return AboveEdgeLimits(edge, bands, staircase.beta_steps(baseline.at(edge), baseline.total))
    return AboveEdgeLimits(edge, CdfLimits(bands.lower[0], bands.upper[0]))


def _label_share(evidence: Evidence, label: int) -> float:
    """Above a finite edge the rarer label gets more of δ, as the other has its complement.

    The baseline's label counts say nothing about either label's CDF, so they may decide this.
    """
    if evidence.baseline is None:
        return 0.5
    own, other = (float(evidence.baseline.by_label[y][-1]) + 1 for y in (label, 1 - label))
    return min(max(other / (own + other), _LEAST_LABEL_SHARE), 1 - _LEAST_LABEL_SHARE)
