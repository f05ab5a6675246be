"""Limits under an edge from the arrivals' scores: what is not one label's mass is the other's.

With H(x) = P(X ≤ x), G(x) = P(X ≤ x, other label), g = G under the edge, and p = P(X ≥ edge, Y = y)
for each label, F(x) = (H(x) − G(x)) / (1 − p_other − g).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np

from cfstream.bounds.certified.band import TINY, CdfLimits, Limits, arrivals_band
from cfstream.bounds.certified.budget import BandBudget
from cfstream.bounds.certified.pooling import Pool, by_edge, pools
from cfstream.bounds.certified.region_counts import LabelCounts, RegionLabelCounts
from cfstream.bounds.evidence import Cumulative, Evidence, Guarantee

_RARER_BY = 4
"""The other label must be this much rarer under the edge for its band to be worth passing on."""


@dataclass(frozen=True, slots=True)
class Complement:
    """Its arrays cover the knots under the edge."""

    arrivals: Cumulative
    tally: RegionLabelCounts
    label: int
    scores: CdfLimits
    """On H."""
    own: Limits
    other: Limits
    """On each label's p."""
    other_cdf: CdfLimits
    drift: float

    @property
    def edge(self) -> int:
        return len(self.scores.lower) - 1

    def narrow(self, prior: CdfLimits) -> CdfLimits:
        size = self.edge + 1
        limits = self.limits()
        lower, upper = prior.lower.copy(), prior.upper.copy()
        lower[:size] = np.maximum(lower[:size], limits.lower)
        upper[:size] = np.minimum(upper[:size], limits.upper)
        return CdfLimits(lower, upper).monotone()

    def corners(self) -> Iterator["Complement"]:
        """Four ends to which the stream's limits could collapse. They do not bound the rest."""
        for scores in self.scores:
            visible = 1 - float(scores[-1])
            for other in self.other:
                own = min(max(visible - other, self.own[0]), self.own[1], visible)
                yield self._collapsed(CdfLimits(scores, scores), (own, own), (visible - own,) * 2)

    def settled(self, missing: bool) -> "Complement":
        """Without sampling error, and with or without today's share of missing labels."""
        if self.tally.size <= 0:
            return self
        scores = self.arrivals.most / self.tally.size
        visible = 1 - float(scores[-1])
        own, other = (self.tally.shares(_visible(y)) for y in (self.label, 1 - self.label))
        unknown = own[1] - own[0] if missing else 0.0
        scale = visible / max(own[0] + other[0] + unknown, TINY)
        own, other = ((scale * least, scale * (least + unknown)) for least in (own[0], other[0]))
        return self._collapsed(CdfLimits(scores, scores), own, other)

    def _collapsed(self, scores: CdfLimits, own: Limits, other: Limits) -> "Complement":
        return replace(self, scores=scores, own=own, other=other)

    def limits(self) -> CdfLimits:
        scores = self.scores.widened(self.drift)
        c_lo, c_hi = scores.at(self.edge)
        own_lo, own_hi = self.own[0] - self.drift, self.own[1] + self.drift
        other_lo, other_hi = self.other[0] - self.drift, self.other[1] + self.drift
        # c and both labels' p sum to 1, so each is bounded by the other two as well.
        own_lo, own_hi, other_lo, other_hi = (
            max(own_lo, 1 - c_hi - other_hi, 0),
            max(min(own_hi, 1 - c_lo - other_lo), 0),
            max(other_lo, 1 - c_hi - own_hi, 0),
            max(min(other_hi, 1 - c_lo - own_lo), 0),
        )
        beta_lo, beta_hi = self.other_cdf.at(self.edge)
        g_lo = other_lo / max(1 - beta_lo, TINY) * self.other_cdf.lower
        g_hi = self.other_cdf.upper * other_hi / (1 - beta_hi) if beta_hi < 1 else scores.upper
        least, most = np.maximum(scores.lower - g_hi, 0), np.maximum(scores.upper - g_lo, 0)
        lower = least / np.maximum(1 - other_lo - np.maximum(g_hi, g_lo[-1]), TINY)
        lower[-1] = max(lower[-1], least[-1] / max(least[-1] + own_hi, TINY))
        mass = np.maximum(most + own_lo, 1 - other_hi - g_hi[-1])
        return CdfLimits(np.minimum(lower, 1), np.where(mass > 0, most / np.maximum(mass, TINY), 1))


def helped_edges(
    evidence: Evidence, label: int, guarantee: Guarantee, budget: BandBudget
) -> list[Pool]:
    """The edges under which the arrivals are used.

    Their δ is spent in any case, so this choice is free. It keeps the floor a constant wherever
    the gain would be small.
    """

    def helped(pool: Pool) -> bool:
        edge, baseline = evidence.under(pool.edge), evidence.baseline
        if edge < 0:
            return False
        if baseline is None or baseline.by_label[label][-1] == 0:
            return True
        own, other = (baseline.by_label[y][edge] for y in (label, 1 - label))
        wanted = guarantee.fixed_cutoffs or pool.periods[0].explores
        return wanted and not guarantee.drift_tolerance and bool(own > _RARER_BY * other)

    return [pool for pool in pools(evidence.periods, by_edge, budget.complements) if helped(pool)]


def complement(
    evidence: Evidence, label: int, guarantee: Guarantee, pool: Pool, other_cdf: CdfLimits
) -> Complement:
    under = slice(evidence.under(pool.edge) + 1)
    delta = pool.share * guarantee.delta
    arrivals = reduce(add, (period.arrivals for period in pool.periods))
    # The last knot carries the total, which the band needs.
    censored = arrivals.changed(lambda counts: np.append(counts[under], counts[-1]))
    scores = arrivals_band(censored, delta / 2, guarantee.single_look)
    tally = RegionLabelCounts.of(evidence, pool.periods)
    return Complement(
        arrivals.changed(lambda counts: counts[under]),
        tally,
        label,
        CdfLimits(scores.lower[under], scores.upper[under]),
        own=tally.limits(_visible(label), delta / 4),
        other=tally.limits(_visible(1 - label), delta / 4),
        other_cdf=CdfLimits(other_cdf.lower[under], other_cdf.upper[under]),
        drift=guarantee.drift_tolerance,
    )


def _visible(label: int) -> LabelCounts:
    return LabelCounts(exploration=(label,), disclosed=(label,))
