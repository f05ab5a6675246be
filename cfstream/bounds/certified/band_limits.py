"""Everything that limits one label's CDF, and the band that it leaves."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from cfstream.arrays import Bools, Floats
from cfstream.bounds.certified.above_edge import AboveEdgeLimits, above_edges
from cfstream.bounds.certified.band import CdfLimits, one_look_band
from cfstream.bounds.certified.budget import BANDS, BANDS_WITHOUT_BASELINE
from cfstream.bounds.certified.complement import Complement, complement, helped_edges
from cfstream.bounds.evidence import Evidence, Guarantee
from cfstream.bounds.overlap import CROSSED, ROUNDING


@dataclass(frozen=True, slots=True)
class BandLimits:
    baseline: CdfLimits
    complements: list[Complement]
    above_edges: list[AboveEdgeLimits]
    drift: float

    @classmethod
    def of(cls, evidence: Evidence, label: int, guarantee: Guarantee) -> "BandLimits":
        budget = BANDS if evidence.baseline else BANDS_WITHOUT_BASELINE
        complements = []
        if helped := helped_edges(evidence, label, guarantee, budget):
            other = baseline_band(evidence, 1 - label, guarantee)
            complements = [complement(evidence, label, guarantee, pool, other) for pool in helped]
        return cls(
            baseline_band(evidence, label, guarantee),
            complements,
            above_edges(evidence, label, guarantee, budget),
            guarantee.drift_tolerance,
        )

    def band(self) -> CdfLimits:
        """All the limits at once. They cross if the data contradict the assumptions."""
        return self._met()[0]

    def reconciled(self) -> tuple[CdfLimits, float]:
        """The band, or the hull if it crosses, and the least overlap at any knot."""
        band, each = self._met()
        width = band.upper - band.lower
        if width.min() < -ROUNDING:
            return self.hull(), CROSSED
        narrowest = reduce(np.minimum, (high - low for low, high in map(CdfLimits.monotone, each)))
        wide = narrowest > ROUNDING
        return band, float((np.maximum(width[wide], 0) / narrowest[wide]).min(initial=1))

    def hull(self) -> CdfLimits:
        """At each knot, all that any source allows, among those that say anything there."""
        size = len(self.baseline.lower)
        lower, upper = np.full((2, size), np.nan)

        def include(limits: CdfLimits, knots: slice) -> None:
            low, high = limits.lower[knots], limits.upper[knots]
            if np.any(low > 0) or np.any(high < 1):
                crossed = low > high + ROUNDING
                lower[knots] = np.fmin(lower[knots], np.where(crossed, 0, low))
                upper[knots] = np.fmax(upper[knots], np.where(crossed, 1, high))

        def so_far() -> CdfLimits:
            return CdfLimits(np.nan_to_num(lower, nan=0), np.nan_to_num(upper, nan=1))

        include(self.baseline, slice(None))
        for each in self.complements:
            if each.tally.size > 0:
                include(each.limits(), slice(each.edge + 1))
        for above in self.above_edges:
            if above.on_s.lower.any():
                include(above.limits(so_far()).widened(self.drift), slice(above.edge + 1, None))
        # Made monotone by widening, since no source is trusted to narrow another.
        low, high = so_far()
        return CdfLimits(np.minimum.accumulate(low[::-1])[::-1], np.maximum.accumulate(high))

    def _met(self) -> tuple[CdfLimits, list[CdfLimits]]:
        """The band, and what each source says alone."""
        band, alone = self.baseline, [self.baseline]
        for each in self.complements:
            alone.append(each.narrow(CdfLimits.vacuous(len(band.lower))))
            band = band.meet(alone[-1]).monotone()
        for above in self.above_edges:
            alone.append(above.limits(band).widened(self.drift))
            band = band.meet(alone[-1])
        return band.monotone(), alone


def gaps(knots: Floats) -> Bools:
    """For each knot, whether a score can lie between it and the knot before."""
    return np.concatenate([[True], np.nextafter(knots[1:], -np.inf) > knots[:-1]])


def widths(band: CdfLimits, gap: Bools) -> Floats:
    """The band's greatest width at each knot, or in the gap before it."""
    return band.upper - np.where(gap, np.concatenate([[0], band.lower[:-1]]), band.lower)


def baseline_band(evidence: Evidence, label: int, guarantee: Guarantee) -> CdfLimits:
    if evidence.baseline is None:
        return CdfLimits.vacuous(len(evidence.knots))
    counts = evidence.baseline.by_label[label]
    band = one_look_band(counts, counts[-1], BANDS.baseline * guarantee.delta / 2)
    return band.widened(guarantee.drift_tolerance)
