"""Everything that limits one label's CDF, and the band that it leaves."""

from dataclasses import dataclass

import numpy as np

from cfstream.arrays import Bools, Floats
from cfstream.bounds.certified.band import Band, one_look_band
from cfstream.bounds.certified.budget import BANDS, BANDS_WITHOUT_BASELINE
from cfstream.bounds.certified.complement import Complement, complement, helped_edges
from cfstream.bounds.certified.lifts import Lift, lifts
from cfstream.bounds.evidence import Evidence, Guarantee


@dataclass(frozen=True, slots=True)
class Sources:
    baseline: Band
    complements: list[Complement]
    lifts: list[Lift]
    drift: float

    @classmethod
    def of(cls, evidence: Evidence, label: int, guarantee: Guarantee) -> "Sources":
        budget = BANDS if evidence.baseline else BANDS_WITHOUT_BASELINE
        complements = []
        if helped := helped_edges(evidence, label, guarantee, budget):
            other = _baseline_band(evidence, 1 - label, guarantee)
            complements = [complement(evidence, label, guarantee, pool, other) for pool in helped]
        return cls(
            _baseline_band(evidence, label, guarantee),
            complements,
            lifts(evidence, label, guarantee, budget),
            guarantee.drift_tolerance,
        )

    def band(self) -> Band:
        """All the limits at once. They cross if the data contradict the assumptions."""
        band = self.baseline
        for each in self.complements:
            band = each.narrow(band)
        for lift in self.lifts:
            band = band.meet(lift.limits(band).widened(self.drift))
        return band.monotone()


def gaps(knots: Floats) -> Bools:
    """For each knot, whether a score can lie between it and the knot before."""
    return np.concatenate([[True], np.nextafter(knots[1:], -np.inf) > knots[:-1]])


def widths(band: Band, gap: Bools) -> Floats:
    """The band's greatest width at each knot, or in the gap before it."""
    return band.upper - np.where(gap, np.concatenate([[0], band.lower[:-1]]), band.lower)


def _baseline_band(evidence: Evidence, label: int, guarantee: Guarantee) -> Band:
    if evidence.baseline is None:
        return Band.vacuous(len(evidence.knots))
    counts = evidence.baseline.by_label[label]
    band = one_look_band(counts, counts[-1], BANDS.baseline * guarantee.delta / 2)
    return band.widened(guarantee.drift_tolerance)
