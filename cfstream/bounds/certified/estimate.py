"""The reassembled estimate of a label's CDF. It has no guarantee."""

import numpy as np

from cfstream.arrays import Floats
from cfstream.bounds.evidence import Cumulative, Evidence


def estimate_cdf(evidence: Evidence, label: int) -> Floats:
    """Each region's own empirical CDF, given the mass l/n, α̂ − l/n or 1 − α̂.

    The stream's cases are those with the edge and threshold in force. NaN where undefined.
    """
    size = len(evidence.knots)
    current = evidence.periods[-1]
    edge, cut = evidence.under(current.edge), evidence.under(current.threshold)
    explored, disclosed, weighted = np.zeros(size), np.zeros(size), 0.0
    for period in evidence.periods:
        if (period.edge, period.threshold) == (current.edge, current.threshold):
            explored += _middle(period.explored.by_label[label])
            disclosed += _middle(period.disclosed.by_label[label])
            weighted += period.epsilon * period.disclosed.by_label[label].total

    baseline = evidence.baseline.by_label[label] if evidence.baseline else np.zeros(size)
    n = baseline[-1]
    if n == 0 and edge >= 0:
        return np.full(size, np.nan)
    under_edge, under_cut = (baseline[index] if index >= 0 else 0.0 for index in (edge, cut))
    exploration = np.clip(baseline, under_edge, under_cut) - under_edge + explored
    disclosed += np.maximum(baseline - under_cut, 0)
    beta = under_edge / n if n else 0.0
    above_edge = n - under_edge + explored[-1] + weighted
    if n == 0 and above_edge == 0:
        return np.full(size, np.nan)
    alpha = beta + (1 - beta) * (exploration[-1] / above_edge if above_edge else 0.0)
    estimate: Floats = (
        beta * _normalised(np.minimum(baseline, under_edge))
        + (alpha - beta) * _normalised(exploration)
        + (1 - alpha) * _normalised(disclosed)
    )
    return np.minimum(estimate, 1)


def _middle(counts: Cumulative) -> Floats:
    return (counts.least + counts.most) / 2


def _normalised(counts: Floats) -> Floats:
    return counts / float(counts[-1]) if counts[-1] > 0 else counts
