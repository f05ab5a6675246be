"""Whether the stream contradicts the baseline."""

from functools import reduce
from operator import add

import numpy as np

from cfstream.bounds.certified.band import CdfLimits, arrivals_band, one_look_band
from cfstream.bounds.certified.band_limits import BandLimits, baseline_band
from cfstream.bounds.certified.budget import BANDS
from cfstream.bounds.certified.complement import helped_edges
from cfstream.bounds.evidence import BaselineCounts, Evidence, Guarantee


def limits_cross(evidence: Evidence, delta: float, drift_tolerance: float = 0.0) -> bool:
    """True, at any time, with chance at most δ while the populations are within the tolerance.

    Half of δ compares all arrivals' scores with the baseline's, and half the labels' bands.
    """
    if evidence.baseline is None:
        return False
    arrivals = reduce(add, (period.arrivals for period in evidence.periods))
    scores = _all_scores(evidence.baseline, delta / 4).widened(drift_tolerance)
    # A band holds its sample's own CDF, so it need not be computed if that fits the baseline's.
    fits = arrivals.total > 0 and scores.holds(arrivals.most / arrivals.total)
    if not fits and arrivals_band(arrivals, delta / 4, single_look=False).misses(scores):
        return True
    guarantee = Guarantee(delta / 2, drift_tolerance=drift_tolerance)
    return any(
        _contradict(BandLimits.of(evidence, label, guarantee))
        for label in (0, 1)
        if not _plainly_fits(evidence, label, guarantee)
    )


def _all_scores(baseline: BaselineCounts, delta: float) -> CdfLimits:
    if not baseline.stratified:
        counts = baseline.by_label[0] + baseline.by_label[1]
        return one_look_band(counts, counts[-1], delta)
    bad, good = (one_look_band(counts, counts[-1], delta / 2) for counts in baseline.by_label)
    if (p := baseline.prevalence) is None:
        return bad.hull(good)
    return CdfLimits((1 - p) * bad.lower + p * good.lower, (1 - p) * bad.upper + p * good.upper)


def _plainly_fits(evidence: Evidence, label: int, guarantee: Guarantee) -> bool:
    """Whether the estimate of the CDF is seen to lie within every limit, so that none cross.

    Where a single policy's band on S is all that the stream gives, it holds the estimate of S.
    """
    assert evidence.baseline is not None
    if len(evidence.periods) > 1 or helped_edges(evidence, label, guarantee, BANDS):
        return False
    period, baseline = evidence.periods[0], evidence.baseline.by_label[label]
    disclosed = period.disclosed_fair.by_label[label].most
    if period.explores and not guarantee.drift_tolerance:
        disclosed = period.epsilon * period.disclosed.by_label[label].most
    stream = period.explored.by_label[label].most + disclosed
    if not (stream[-1] > 0 and baseline[-1] > 0):
        return False
    cdf = stream / stream[-1]
    if (edge := evidence.under(period.edge)) >= 0:
        under = baseline[: edge + 1] / baseline[-1]
        cdf = np.concatenate([under, under[-1] + (1 - under[-1]) * cdf[edge + 1 :]])
    return baseline_band(evidence, label, guarantee).holds(cdf)


def _contradict(sources: BandLimits) -> bool:
    """The band holds for every population, and unwidened limits above an edge for some."""
    band = sources.band()
    return any(band.misses(above.limits(band)) for above in sources.above_edges)
