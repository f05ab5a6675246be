"""The threshold that minimises the estimated error rate, and what moving to it would gain.

A move reverses the decision on the cases between the two thresholds, so the gain is the difference
of the two labels' masses there. The limits on those masses hold for every threshold at once, which
is why the same data may choose one. docs/theory/papers.md has the proof.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cfstream.arrays import Floats, Ternary
from cfstream.bounds.evidence import BaselineCounts, Cumulative, Evidence, KnotCounts, Sample
from cfstream.bounds.overlap import reconcile
from cfstream.bounds.papers.reassembly import edge_of
from cfstream.bounds.primitives import count_band
from cfstream.bounds.ranges import require_delta, score_array
from cfstream.bounds.results import Interval
from cfstream.errors import CfstreamError

# Of δ: for each label on each side of the threshold, and for each label in the baseline.
_STREAM_SHARE, _BASELINE_SHARE = 0.2, 0.1


@dataclass(frozen=True, slots=True)
class BestThreshold:
    """What `best_threshold` returns."""

    threshold: float
    gain: Interval
    """The fall in the true error rate. Only a lower limit above 0 shows that moving would help."""


def best_threshold(
    scores: ArrayLike,
    labels: ArrayLike,
    *,
    threshold: float,
    explored: ArrayLike | None = None,
    epsilon: float = 0.0,
    explore_limit: float | None = None,
    baseline: tuple[ArrayLike, ArrayLike] | None = None,
    delta: float = 0.05,
    single_look: bool = False,
) -> BestThreshold:
    """The θ̂ that minimises the estimated 0-1 risk, with certified limits on R(θ) − R(θ̂).

    `scores` holds every arrival under one policy that accepts x ≥ θ, declined ones too, and
    `labels` holds 0, 1, or None or NaN. `explored` marks the cases that the coin chose. `baseline`
    is the scores and labels of a fully labelled random sample; without one, no threshold below the
    exploration limit is considered. The limits hold at all times at once, unless `single_look`.

    >>> rng = np.random.default_rng(0)
    >>> scores = rng.random(100_000).round(2)
    >>> labels = np.where(scores >= 0.2, rng.random(100_000) < scores, np.nan)
    >>> best = best_threshold(scores, labels, threshold=0.2)
    >>> abs(best.threshold - 0.5) < 0.03, 0.07 < best.gain.lower < 0.093 < best.gain.upper < 0.11
    (True, True)
    """
    require_delta(delta)
    edge = edge_of(threshold, explore_limit, epsilon) if epsilon else threshold
    score = score_array("scores", scores)
    if bool(epsilon) != (explored is not None) or (explore_limit is not None and not epsilon):
        raise CfstreamError("exploration takes both `epsilon` and `explored`")
    coin = np.zeros(len(score), bool) if explored is None else np.asarray(explored) == 1
    if coin.shape != score.shape:
        raise CfstreamError("explored must hold one truth value for each score")
    sample = None
    if baseline is not None:
        before = score_array("the baseline's scores", baseline[0], least=1)
        sample = before, _label_array(baseline[1], len(before))
        if np.any(sample[1] < 0):
            raise CfstreamError("every case in the baseline needs a label")
    cases = KnotCounts(threshold, edge, epsilon, score, _label_array(labels, len(score)), coin)
    return best_threshold_for(Evidence.of_cases([cases], sample), delta, single_look)


def best_threshold_for(evidence: Evidence, delta: float, single_look: bool) -> BestThreshold:
    """The same, from the policy in force and a baseline that is not stratified."""
    period = evidence.periods[-1]
    cut, edge = evidence.under(period.threshold), evidence.under(period.edge)
    gains = _estimated_gains(evidence, cut, edge)
    # Of equal gains take the last, whose threshold is a score that was seen.
    best = len(gains) - 1 - int(np.argmax(gains[::-1]))
    if gains[best] <= 0:
        return BestThreshold(period.threshold, Interval(0.0, 0.0, 0.0))

    bad, good = (_mass(evidence, y, best, delta, single_look) for y in (0, 1))
    righted, wronged = (bad, good) if best > cut else (good, bad)
    lower, upper = righted.lower - wronged.upper, righted.upper - wronged.lower
    gain = Interval.around(float(gains[best]), lower, upper)
    return BestThreshold(math.nextafter(evidence.knots[best], math.inf), gain)


def _estimated_gains(evidence: Evidence, cut: int, edge: int) -> Floats:
    """R(θ) − R(t) for t just above each finite knot, pooling baseline and stream by region."""
    period, baseline = evidence.periods[-1], evidence.baseline
    excess = np.zeros(len(evidence.knots))
    for sample in (period.explored, period.disclosed):
        bad, good = sample.by_label
        excess += (bad.least + bad.most - good.least - good.most) / 2
    cells = np.arange(len(excess))
    chance = np.where(cells > cut, 1.0, np.where(cells > edge, period.epsilon, 0.0))
    exposure = chance * period.arrivals.total
    if baseline:
        excess += baseline.by_label[0] - baseline.by_label[1]
        exposure += _size(baseline)
    steps = np.diff(excess, prepend=0.0)
    running = np.cumsum(np.divide(steps, exposure, out=np.zeros(len(steps)), where=exposure > 0))
    gains: Floats = (running - running[cut])[:-1].round(12)
    return gains


def _mass(evidence: Evidence, label: int, knot: int, delta: float, single_look: bool) -> Interval:
    """Limits on the chance that a case has this label and lies between the knot and θ."""
    period = evidence.periods[-1]
    cut, edge = evidence.under(period.threshold), evidence.under(period.edge)

    def from_stream(sample: Sample, start: int, stop: int, chance: float) -> Floats:
        known, unknown = sample.by_label[label], sample.unknown
        possible = known + unknown
        least = known.least[stop] - known.most[start]
        most = possible.most[stop] - possible.least[start]
        counts = Cumulative(np.array([least]), np.array([most]))
        band = count_band(counts, period.arrivals.total, _STREAM_SHARE * delta, single_look)
        return np.minimum(np.concatenate(band) / chance, 1.0)

    def from_baseline(start: int, stop: int) -> Floats:
        if evidence.baseline is None:
            return np.array([0.0, 1.0])
        counts = Cumulative.exact(evidence.baseline.by_label[label][[start, stop]])
        lower, upper = count_band(counts, _size(evidence.baseline), _BASELINE_SHARE * delta, True)
        return np.array([max(0.0, lower[1] - upper[0]), upper[1] - lower[0]])

    if knot > cut:
        limits = from_stream(period.disclosed, cut, knot, 1.0)
    else:
        limits = from_baseline(knot, edge) if knot < edge else np.zeros(2)
        if period.explores:
            limits += from_stream(period.explored, max(knot, edge), cut, period.epsilon)
    whole = from_baseline(min(knot, cut), max(knot, cut))
    lower, upper, _ = reconcile([(limits[0], limits[1]), (whole[0], whole[1])])
    return Interval(lower, upper)


def _size(baseline: BaselineCounts) -> float:
    return float(baseline.by_label[0][-1] + baseline.by_label[1][-1])


def _label_array(labels: ArrayLike, size: int) -> Ternary:
    refusal = CfstreamError("labels must hold 0, 1, None or NaN, one for each score")
    try:
        given = np.asarray(labels, dtype=np.float64)
    except (TypeError, ValueError):
        raise refusal from None
    if given.shape != (size,) or not np.all((given == 0) | (given == 1) | np.isnan(given)):
        raise refusal
    return np.where(np.isnan(given), -1, given).astype(np.int8)
