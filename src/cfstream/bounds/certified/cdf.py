"""The certified band for P(X ≤ x | label), with its η, floor and reachable η."""

import numpy as np

from cfstream.arrays import Floats
from cfstream.bounds.certified.band import Band, shares
from cfstream.bounds.certified.fair import baseline_band, fair_samples, lifted
from cfstream.bounds.evidence import Evidence, Guarantee
from cfstream.bounds.results import CdfBound


def certify_cdf(evidence: Evidence, label: int, guarantee: Guarantee) -> CdfBound:
    """The band of one label, which gets half of the guarantee's δ."""
    if guarantee.retrained:
        return CdfBound(*Band.vacuous(len(evidence.knots)), eta=0.5, floor=0.5, reachable=0.5)
    drift = guarantee.drift_tolerance
    band = best = settled = baseline_band(evidence, label, guarantee)
    for sample in fair_samples(evidence, label, guarantee):
        now, least = sample.greatest_beta
        band = band.meet(lifted(band, sample.edge, sample.band, now).widened(drift))
        live = sample.pool.periods[-1] is evidence.periods[-1]
        if not live:
            best = best.meet(lifted(best, sample.edge, sample.band, now).widened(drift))
            settled = settled.meet(lifted(settled, sample.edge, sample.band, now).widened(drift))
        elif sample.known.total + sample.unknown.total > 0:
            on_s = shares(sample.known, sample.unknown)
            settled = settled.meet(lifted(settled, sample.edge, on_s, least).widened(drift))
            best = Band(best.lower, np.minimum(best.upper, least))
        else:
            best = Band(best.lower, np.minimum(best.upper, least))
            settled = Band(settled.upper, settled.upper)
    band = band.monotone()
    lower, upper = np.minimum(*band), np.maximum(*band)
    lower[-1] = upper[-1] = 1
    eta = float(_widths(Band(lower, upper), evidence.knots).max()) / 2
    censored = evidence.under(evidence.periods[-1].edge) + 1
    floor = min(float(_widths(best, evidence.knots)[:censored].max(initial=0)) / 2, eta)
    reachable = min(max(float((settled.upper - settled.lower).max()) / 2, floor), eta)
    return CdfBound(lower, upper, eta, floor, reachable)


def _widths(band: Band, knots: Floats) -> Floats:
    """The greatest width at each knot or between it and the knot before."""
    adjacent = np.nextafter(knots[1:], -np.inf) == knots[:-1]
    lower = np.concatenate([[0], np.where(adjacent, band.lower[1:], band.lower[:-1])])
    return band.upper - lower
