"""The estimate that the censored-feedback theorems are about, and the lemmas behind them."""

import math

import numpy as np
from numpy.typing import ArrayLike

from cfstream.arrays import Floats
from cfstream.bounds.papers.theorems import RegionCounts, require_masses, theorem3_regions
from cfstream.bounds.ranges import require_share, score_array
from cfstream.errors import CfstreamError


class ReassembledCdf:
    """One label's estimate of P(X ≤ x): each region's empirical CDF, given that region's mass.

    `baseline` holds the label's baseline scores and `stream` its labelled stream scores. A positive
    `epsilon` without an `explore_limit` is pure exploration. `counts` is what the theorems take.

    >>> estimate = ReassembledCdf([1, 2, 6, 8], stream=[7, 7, 9, 9, 9, 9], threshold=5)
    >>> estimate([2, 7, 9]).tolist()
    [0.5, 0.6875, 1.0]
    >>> estimate.counts
    RegionCounts(n=4, l=2, m=2, k1=0, k2=6, epsilon=0.0)
    """

    def __init__(
        self,
        baseline: ArrayLike,
        stream: ArrayLike = (),
        *,
        threshold: float,
        explore_limit: float | None = None,
        epsilon: float = 0.0,
    ) -> None:
        edge = edge_of(threshold, explore_limit, epsilon)
        before = np.sort(score_array("baseline", baseline, least=1))
        after = score_array("stream", stream)
        if np.any(after < (edge if epsilon else threshold)):
            raise CfstreamError("the stream holds scores that this policy never labels")
        below_edge, below_threshold = np.searchsorted(before, [edge, threshold]).tolist()
        explored = int(np.sum(after < threshold))
        self.counts = RegionCounts(
            len(before), below_edge, below_threshold, explored, len(after) - explored, epsilon
        )
        scores = np.sort(np.concatenate([before, after]))
        self._regions = np.split(scores, np.searchsorted(scores, [edge, threshold]))

    def __call__(self, x: ArrayLike) -> Floats:
        at = np.asarray(x, dtype=np.float64)
        masses = np.diff([0, self.counts.beta_hat, self.counts.alpha_hat, 1])
        estimate = np.zeros(at.shape)
        for mass, scores in zip(masses, self._regions, strict=True):
            if len(scores):
                estimate += mass * np.searchsorted(scores, at, side="right") / len(scores)
        return estimate


def reassembly_errors(
    counts: RegionCounts, errors: tuple[float, float, float], *, alpha: float, beta: float
) -> tuple[float, float, float]:
    """Lemmas 1, 3 and 2: limits on |F − F̂| in the censored, exploration and disclosed regions.

    `errors` holds the greatest error of each region's own empirical CDF. Each is scaled to its
    region's mass, and the errors in the masses are added. Lemmas 4 and 5 print the same limits.

    >>> counts = RegionCounts(n=50, l=7, m=27)
    >>> [round(e, 3) for e in reassembly_errors(counts, (0.3, 0.2, 0.1), alpha=0.5, beta=0.16)]
    [0.062, 0.148, 0.126]
    """
    require_masses(alpha, beta)
    for error in errors:
        require_share("each error", error)
    regions = theorem3_regions(counts, counts.k1, counts.k2, alpha, beta)
    censored, exploration, disclosed = (
        float(region.scale * error + region.offset)
        for region, error in zip(regions, errors, strict=True)
    )
    return censored, exploration, disclosed


def edge_of(threshold: float, explore_limit: float | None, epsilon: float) -> float:
    """LB: the threshold without exploration, and −∞ under pure exploration."""
    require_share("epsilon", epsilon)
    if not math.isfinite(threshold):
        raise CfstreamError(f"threshold must be a finite number, not {threshold}")
    if explore_limit is None:
        return -math.inf if epsilon else threshold
    if not explore_limit <= threshold:
        raise CfstreamError(f"explore_limit must not exceed the threshold, as {explore_limit} does")
    return explore_limit
