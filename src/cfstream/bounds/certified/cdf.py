"""The certified band for P(X ≤ x | label), with its η, floor and reachable η."""

import numpy as np

from cfstream.bounds.certified.band import Band
from cfstream.bounds.certified.outlook import Outlook
from cfstream.bounds.certified.sources import Sources, gaps, widths
from cfstream.bounds.evidence import Evidence, Guarantee
from cfstream.bounds.results import CdfBound


def certify_cdf(evidence: Evidence, label: int, guarantee: Guarantee) -> CdfBound:
    """One label's band. The two labels' bands hold together with chance 1 − δ.

    A retrained model has no one CDF, so its band is [0, 1].
    """
    if guarantee.retrained:
        return CdfBound(*Band.vacuous(len(evidence.knots)), eta=0.5, floor=0.5, reachable=0.5)
    sources, gap = Sources.of(evidence, label, guarantee), gaps(evidence.knots)
    band = _ordered(sources.band())
    eta = float(widths(band, gap).max()) / 2
    outlook = Outlook(evidence, label, guarantee, sources, gap)
    floor = min(outlook.floor(), eta)
    reachable = min(max(outlook.reachable(band, floor), floor), eta)
    return CdfBound(band.lower, band.upper, eta, floor, reachable)


def certified_eta(evidence: Evidence, label: int, guarantee: Guarantee) -> float:
    """`certify_cdf(...).eta`, without the work of the other figures."""
    band = certified_band(evidence, label, guarantee)
    return float(widths(band, gaps(evidence.knots)).max()) / 2


def certified_band(evidence: Evidence, label: int, guarantee: Guarantee) -> Band:
    if guarantee.retrained:
        return Band.vacuous(len(evidence.knots))
    return _ordered(Sources.of(evidence, label, guarantee).band())


def _ordered(band: Band) -> Band:
    """Limits that cross have already failed. Swapping them keeps the band drawable."""
    lower, upper = np.minimum(*band), np.maximum(*band)
    lower[-1] = upper[-1] = 1
    return Band(lower, upper)
