"""Populations that could have produced the baseline and the arrivals so far.

A baseline is only a sample. Forecasting from its own shares would treat its noise as the truth, and
too few runs would meet the target. So each forecast run has a population of its own, drawn by the
Bayesian bootstrap, and a logistic curve fills in where labels are few or absent.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtri

from cfstream.arrays import Bools, Floats
from cfstream.bounds.evidence import Cumulative, Sample
from cfstream.errors import CfstreamError
from cfstream.monitor.cohorts.bad_rates import BadRates, Tallies
from cfstream.planning.forecast.score_bins import ScoreBins, all_cases, labelled_arrivals

# The curve's weight in an average cell, in cases: slight beside labels, and all there is without.
_WEIGHT_WHERE_SEEN = 0.5
_WEIGHT_WHERE_UNSEEN = 50.0
_CURVE_PRIOR_MEAN = np.array([0.0, 1.0])
_CURVE_PRIOR_PRECISION = np.diag([1 / 25, 1 / 9])
_ENOUGH_TO_TELL_MISSING = 100
_POOL = 8
"""The labelled cases that a run of cells needs for a mix of its own."""


@dataclass(frozen=True, slots=True)
class Populations:
    joint: Floats
    """P(label, cell) for each run. Run 0 is the average of the others."""
    missing: Floats
    """For each run and cell, the share of accepted cases whose label never comes."""
    unseen: int
    """The cells below every label, where the mix of good and bad is extrapolated."""

    @property
    def most_missing(self) -> float:
        return float(self.missing[0].max())

    @classmethod
    def draw(cls, cells: ScoreBins, runs: int, rng: np.random.Generator) -> "Populations":
        fine = cells.fine
        arrivals = cells.counts(np.sum([p.arrivals.most for p in fine.periods], axis=0))
        streamed = np.array([cells.counts(labelled_arrivals(fine, label)) for label in (0, 1)])
        baseline, weights = np.zeros_like(streamed), np.ones((2, 1))
        mix = None
        if fine.baseline:
            baseline = np.array([cells.counts(counts) for counts in fine.baseline.by_label])
            if fine.baseline.stratified:
                prevalence = _prevalence(cells, runs, rng)
                mix = np.stack([1 - prevalence, prevalence], axis=1)[..., None]
                sizes = np.maximum(baseline.sum(axis=1, keepdims=True), 1)
                weights = mix.mean(axis=0) * sizes.sum() / sizes
        labelled = weights * baseline + streamed
        if not labelled.any():
            raise CfstreamError(
                "there is nothing to plan from yet: give a baseline or event files, or wait until "
                "the monitor has mature cases with labels"
            )
        unseen = 0 if fine.baseline else int(np.argmax(labelled.any(axis=0)))
        cases = (weights * baseline).sum(axis=0) + arrivals
        good = _curves(labelled, cases, runs, rng)
        if unseen:
            good[:, :unseen] = _beyond_labels(cells, labelled, cases, unseen, runs, rng)
        # An equal weight in every cell would dilute the small ones, where a rare label lies.
        where_seen = _WEIGHT_WHERE_SEEN * cases / cases.mean()
        weight = np.where(np.arange(len(cells)) < unseen, _WEIGHT_WHERE_UNSEEN, where_seen)
        prior = weight * np.stack([1 - good, good], axis=1)
        starts = _pool_starts(cells, baseline, labelled, unseen)
        resampled = weights * rng.gamma(baseline, size=prior.shape)
        by_label = _pooled(resampled + rng.gamma(streamed + prior), starts) + 1e-300
        mass = resampled.sum(axis=1) + rng.gamma(arrivals, size=good.shape)
        joint = mass[:, None] * (by_label / by_label.sum(axis=1, keepdims=True))
        if mix is not None:
            joint *= mix / joint.sum(axis=2, keepdims=True)
        joint /= joint.sum(axis=(1, 2), keepdims=True)
        return cls(_after_average(joint), _after_average(_missing(cells, runs, rng)), unseen)


def _pool_starts(cells: ScoreBins, baseline: Floats, labelled: Floats, unseen: int) -> Bools:
    """The cells that do not share their mix of labels with the cell before.

    Each baseline case of a rare label has a cell to itself. No arrival falls in so narrow a cell,
    so without pools that label would come out too rare.
    """
    cuts = {cells.below(period.threshold) for period in cells.fine.periods}
    is_lone = baseline.sum(axis=0) == 1
    starts, held = np.zeros(len(cells), np.bool_), 0.0
    for cell, labels in enumerate(labelled.sum(axis=0)):
        starts[cell] = cell <= unseen or cell in cuts or (held >= _POOL and not is_lone[cell])
        held = labels if starts[cell] else held + labels
    return starts


def _pooled(counts: Floats, starts: Bools) -> Floats:
    sums = np.add.reduceat(counts, np.flatnonzero(starts), axis=-1)
    return np.take(sums, np.cumsum(starts) - 1, axis=-1)


def _beyond_labels(
    cells: ScoreBins,
    labelled: Floats,
    mass: Floats,
    unseen: int,
    runs: int,
    rng: np.random.Generator,
) -> Floats:
    """P(good | cell) for each run. Ranks flatten a rare label's tail, so this goes by scores."""
    knots, cases = cells.fine.knots, np.diff(all_cases(cells.fine), prepend=0.0)
    # The last knot is +∞, and its few cases would flatten the whole curve.
    knots = np.append(knots[:-1], knots[-2]).clip(-1e13, 1e13)
    sums = cells.counts(np.cumsum(cases * knots))
    held = cells.counts(np.cumsum(cases))
    used = np.flatnonzero(held > 0)
    scores = np.interp(np.arange(len(held)), used, sums[used] / held[used])
    ages, others = np.zeros(len(held), np.int64), np.empty((len(held), 0))
    seen = Tallies(scores, mass + 1e-9, labelled[0], labelled[1], ages, others)
    return 1 - BadRates.fit(seen, scores[unseen]).draw(scores[:unseen], others[:unseen], runs, rng)


def _curves(labelled: Floats, mass: Floats, runs: int, rng: np.random.Generator) -> Floats:
    """P(good | cell) for each run: logistic in the normal score of the cell's rank."""
    position = ndtri((np.cumsum(mass) - mass / 2 + 0.5) / (mass.sum() + 1))
    design = np.column_stack([np.ones_like(position), position])
    cases = labelled.sum(axis=0)
    curve = np.zeros(2)
    for _ in range(50):
        good = expit(design @ curve)
        pull = _CURVE_PRIOR_PRECISION @ (curve - _CURVE_PRIOR_MEAN)
        precision = design.T * (cases * good * (1 - good)) @ design + _CURVE_PRIOR_PRECISION
        step = np.linalg.solve(precision, design.T @ (labelled[1] - cases * good) - pull)
        # Newton's full step overshoots where the labels separate.
        curve += step / max(1, np.abs(step).max())
    drawn = curve + rng.standard_normal((runs, 2)) @ np.linalg.inv(np.linalg.cholesky(precision))
    chances: Floats = expit(drawn @ design.T)
    return chances


def _prevalence(cells: ScoreBins, runs: int, rng: np.random.Generator) -> Floats:
    """P(Y=1) in each run, for a stratified baseline.

    Unless it is declared, each label tells its own share: P(disclosed, label) in the stream over
    P(disclosed | label) in the baseline.
    """
    fine = cells.fine
    assert fine.baseline is not None
    if fine.baseline.prevalence is not None:
        return np.full(runs, fine.baseline.prevalence)
    period = max(fine.periods, key=lambda period: period.arrivals.total)
    seen = np.array([counts.total for counts in period.disclosed.by_label])
    if not seen.all():
        raise CfstreamError(
            "a stratified baseline does not say how many arrivals have each label: "
            "set prevalence to the share of label 1 among all arrivals"
        )
    baseline = [Cumulative.exact(counts) for counts in fine.baseline.by_label]
    sizes = np.array([counts.total for counts in baseline]) + 1
    disclosed = sizes - 0.5 - [counts.at(fine.under(period.threshold)) for counts in baseline]
    labelled = seen.sum() / (seen.sum() + period.disclosed.unknown.total)
    shares = seen / labelled / period.arrivals.total * sizes / disclosed
    precision = 1 / (shares**2 * (1 / disclosed - 1 / sizes + 1 / seen))
    estimate = np.average([1 - shares[0], shares[1]], weights=precision)
    return np.clip(rng.normal(estimate, precision.sum() ** -0.5, runs), 1e-6, 1 - 1e-6)


def _missing(cells: ScoreBins, runs: int, rng: np.random.Generator) -> Floats:
    """Today's share in each region. Exploration that has yet to show its own borrows the other."""

    def tally(samples: list[Sample]) -> tuple[float, float]:
        known = sum(part.total for sample in samples for part in sample.by_label)
        return sum(sample.unknown.total for sample in samples), known

    def draw(unknown: float, known: float) -> Floats:
        return rng.beta(unknown, known + 1, (runs, 1)) if unknown else np.zeros((runs, 1))

    periods = cells.fine.periods
    shares = np.tile(draw(*tally([period.disclosed for period in periods])), len(cells))
    explored = tally([period.explored for period in periods])
    if sum(explored) >= _ENOUGH_TO_TELL_MISSING:
        shares[:, : cells.below(periods[-1].threshold)] = draw(*explored)
    return shares


def _after_average(runs: Floats) -> Floats:
    return np.concatenate([[runs.mean(axis=0)], runs])
