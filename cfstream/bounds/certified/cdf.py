"""The certified band for P(X ≤ x | label), with its η, floor and reachable η."""

import numpy as np

from cfstream.bounds.certified.band import CdfLimits
from cfstream.bounds.certified.band_limits import BandLimits, gaps, widths
from cfstream.bounds.certified.waiting import WaitingLimits
from cfstream.bounds.evidence import Evidence, Guarantee
from cfstream.bounds.overlap import CROSSED
from cfstream.bounds.results import CdfBound


def certify_cdf(evidence: Evidence, label: int, guarantee: Guarantee) -> CdfBound:
    """One label's band. The two labels' bands hold together with chance 1 − δ.

    A retrained model has no one CDF, so its band is [0, 1].
    """
    if guarantee.retrained:
        return CdfBound(*CdfLimits.vacuous(len(evidence.knots)), eta=0.5, floor=0.5, reachable=0.5)
    sources, gap = BandLimits.of(evidence, label, guarantee), gaps(evidence.knots)
    band, overlap = _reconciled(sources, guarantee)
    eta = float(widths(band, gap).max()) / 2
    waiting = WaitingLimits(evidence, label, guarantee, sources, gap)
    floor = min(waiting.floor(), eta)
    reachable = min(max(waiting.reachable(band, floor), floor), eta)
    return CdfBound(band.lower, band.upper, eta, floor, reachable, overlap)


def certified_eta(evidence: Evidence, label: int, guarantee: Guarantee) -> float:
    """`certify_cdf(...).eta`, without the work of the other figures."""
    band = certified_band(evidence, label, guarantee)
    return float(widths(band, gaps(evidence.knots)).max()) / 2


def forecast_eta(evidence: Evidence, label: int, guarantee: Guarantee) -> float:
    """η for projected counts. They magnify today's noise, so limits that cross mean nothing."""
    if guarantee.retrained:
        return 0.5
    band = _drawable(BandLimits.of(evidence, label, guarantee).band())
    return float(widths(band, gaps(evidence.knots)).max()) / 2


def certified_band(evidence: Evidence, label: int, guarantee: Guarantee) -> CdfLimits:
    if guarantee.retrained:
        return CdfLimits.vacuous(len(evidence.knots))
    return _reconciled(BandLimits.of(evidence, label, guarantee), guarantee)[0]


def _reconciled(sources: BandLimits, guarantee: Guarantee) -> tuple[CdfLimits, float]:
    band, overlap = (sources.hull(), CROSSED) if guarantee.hull else sources.reconciled()
    return _drawable(band), overlap


def _drawable(band: CdfLimits) -> CdfLimits:
    """In order despite rounding, and certain at +∞."""
    lower, upper = np.minimum(*band), np.maximum(*band)
    lower[-1] = upper[-1] = 1
    return CdfLimits(lower, upper)
