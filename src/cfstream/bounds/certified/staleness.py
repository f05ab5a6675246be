"""Whether the stream contradicts the baseline."""

from functools import reduce
from operator import add

import numpy as np

from cfstream.bounds.certified.band import Band, one_look_band, sample_band
from cfstream.bounds.certified.fair import baseline_band, fair_samples, lifted
from cfstream.bounds.evidence import BaselineCounts, Evidence, Guarantee


def limits_cross(evidence: Evidence, delta: float, drift_tolerance: float = 0.0) -> bool:
    """True, at any time, with chance at most δ while the populations are within the tolerance.

    Half of δ compares all arrivals' scores with the baseline's, and half each label's.
    """
    if evidence.baseline is None:
        return False
    arrivals = reduce(add, (period.arrivals for period in evidence.periods))
    stream = sample_band(arrivals, arrivals.changed(np.zeros_like), delta / 4, single_look=False)
    if stream.misses(_all_scores(evidence.baseline, delta / 4).widened(drift_tolerance)):
        return True
    guarantee = Guarantee(delta / 2, drift_tolerance=drift_tolerance)
    return any(_label_crosses(evidence, label, guarantee) for label in (0, 1))


def _all_scores(baseline: BaselineCounts, delta: float) -> Band:
    if not baseline.stratified:
        counts = baseline.by_label[0] + baseline.by_label[1]
        return one_look_band(counts, counts[-1], delta)
    bad, good = (one_look_band(counts, counts[-1], delta / 2) for counts in baseline.by_label)
    if (p := baseline.prevalence) is None:
        return Band(np.minimum(bad.lower, good.lower), np.maximum(bad.upper, good.upper))
    return Band((1 - p) * bad.lower + p * good.lower, (1 - p) * bad.upper + p * good.upper)


def _label_crosses(evidence: Evidence, label: int, guarantee: Guarantee) -> bool:
    band = baseline_band(evidence, label, guarantee)
    for sample in fair_samples(evidence, label, guarantee):
        stream = lifted(band, sample.edge, sample.band, greatest_beta=1.0)
        if band.misses(stream):
            return True
        band = band.meet(stream.widened(guarantee.drift_tolerance))
    return False
