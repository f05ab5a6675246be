"""Whether the stream contradicts the baseline."""

from functools import reduce
from operator import add

from cfstream.bounds.certified.band import CdfLimits, arrivals_band, one_look_band
from cfstream.bounds.certified.band_limits import BandLimits
from cfstream.bounds.evidence import BaselineCounts, Evidence, Guarantee


def limits_cross(evidence: Evidence, delta: float, drift_tolerance: float = 0.0) -> bool:
    """True, at any time, with chance at most δ while the populations are within the tolerance.

    Half of δ compares all arrivals' scores with the baseline's, and half the labels' bands.
    """
    if evidence.baseline is None:
        return False
    arrivals = reduce(add, (period.arrivals for period in evidence.periods))
    stream = arrivals_band(arrivals, delta / 4, single_look=False)
    if stream.misses(_all_scores(evidence.baseline, delta / 4).widened(drift_tolerance)):
        return True
    guarantee = Guarantee(delta / 2, drift_tolerance=drift_tolerance)
    return any(_contradict(BandLimits.of(evidence, label, guarantee)) for label in (0, 1))


def _all_scores(baseline: BaselineCounts, delta: float) -> CdfLimits:
    if not baseline.stratified:
        counts = baseline.by_label[0] + baseline.by_label[1]
        return one_look_band(counts, counts[-1], delta)
    bad, good = (one_look_band(counts, counts[-1], delta / 2) for counts in baseline.by_label)
    if (p := baseline.prevalence) is None:
        return bad.hull(good)
    return CdfLimits((1 - p) * bad.lower + p * good.lower, (1 - p) * bad.upper + p * good.upper)


def _contradict(sources: BandLimits) -> bool:
    """The band holds for every population, and unwidened limits above an edge for some."""
    band = sources.band()
    return any(band.misses(above.limits(band)) for above in sources.above_edges)
