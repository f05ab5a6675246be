"""The share of bad cases at each score, and how unsure it is, also beyond all labels.

The log-odds are a line that may bend at a few scores. Where labels end it goes on at its last
slope, with a doubt that grows. Scores face the rule's way, so that high ones are accepted.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit, logit

from cfstream.arrays import Floats, Ints

_BEND = 0.8
"""The spread of the change in slope over one standard deviation of the scores."""
_DRIFTS = (0.01, 0.1, 0.3, 0.8)
"""The spreads to consider for the step in log-odds from one cohort to the next."""
_SLOPE, _SLOPE_SPREAD, _LEVEL_SPREAD, _OTHER_SPREAD = -1.0, 2.0, 3.0, 0.5
_KNOTS_ACCEPTED, _KNOTS_DECLINED = (0.04, 0.12, 0.3, 0.5, 0.75), (0.1, 0.3, 0.5, 0.7, 0.85)


class Tallies(NamedTuple):
    """Groups of like cases. `others` has a column for each further thing that may tell a label."""

    score: Floats
    cases: Floats
    bad: Floats
    good: Floats
    age: Ints
    """In cohorts before the latest that has labels."""
    others: Floats


@dataclass(frozen=True)
class BadRates:
    design: Callable[[Floats, Floats], Floats]
    mean: Floats
    root: Floats
    """Of the coefficients' covariance."""
    drift: float

    @classmethod
    def fit(cls, seen: Tallies, threshold: float) -> "BadRates":
        """With the scale of score and the drift that explain the labels best."""
        drifts = _DRIFTS if seen.age.any() else _DRIFTS[:1]
        fits = (_fit(seen, threshold, scale, drift) for scale in _scales(seen) for drift in drifts)
        return max(fits, key=lambda fit: fit[0])[1]

    def draw(self, scores: Floats, others: Floats, runs: int, rng: np.random.Generator) -> Floats:
        """A row for each run, for the next cohort."""
        drawn = self.mean + rng.standard_normal((runs, len(self.root))) @ self.root
        step = self.drift * rng.standard_normal((runs, 1))
        rates: Floats = expit(drawn @ self.design(scores, others).T + step)
        return rates


def quantiles(values: Floats, weights: Floats, shares: tuple[float, ...] | Floats) -> Floats:
    order = np.argsort(values, kind="stable")
    running = np.cumsum(weights[order])
    at = np.searchsorted(running, np.asarray(shares) * running[-1])
    found: Floats = values[order][at.clip(0, len(values) - 1)]
    return found


def _scales(seen: Tallies) -> Iterator[Callable[[Floats], Floats]]:
    """A probability is nearly linear in its logit, and a scorecard as it is."""
    low, high = quantiles(seen.score, seen.cases, (0.001, 0.999))
    if low >= 0 and high <= 1:
        yield lambda scores: logit(scores.clip(1e-6, 1 - 1e-6))
    elif low >= -1 and high <= 0:
        yield lambda scores: logit((1 + scores).clip(1e-6, 1 - 1e-6))
    else:
        yield lambda scores: scores.clip(low, high)


def _fit(
    seen: Tallies, threshold: float, scale: Callable[[Floats], Floats], drift: float
) -> tuple[float, BadRates]:
    """Laplace's approximation, with its log evidence."""
    scaled = scale(seen.score)
    centre = np.average(scaled, weights=seen.cases)
    cut = scale(np.array([threshold]))[0]
    # Scores that are all alike have no spread but that of rounding.
    spread = np.sqrt(np.average((scaled - centre) ** 2, weights=seen.cases))
    spread = max(spread, abs(centre - cut) / 10) if np.ptp(scaled) else 1.0 + abs(centre - cut)
    x, declined = (scaled - cut) / spread, seen.score < threshold
    sides = (declined, _KNOTS_DECLINED), (~declined, _KNOTS_ACCEPTED)
    found = [quantiles(x[side], seen.cases[side], at) for side, at in sides if side.any()]
    knots = np.unique(np.concatenate([[0.0], *found]))
    lengths = np.gradient(knots) if len(knots) > 1 else np.ones(1)

    def design(scores: Floats, others: Floats) -> Floats:
        at = (scale(scores) - cut) / spread
        # Each bend acts away from the threshold, so the first two terms are the line there.
        bends = np.maximum(np.where(knots > 0, 1, -1) * (at[:, None] - knots), 0)
        return np.column_stack([np.ones(len(at)), at, bends, others])

    rows = np.flatnonzero(seen.bad + seen.good)
    steps = seen.age[rows, None] > np.arange(seen.age.max())
    matrix = np.column_stack([design(seen.score[rows], seen.others[rows]), steps])
    spreads = [[_LEVEL_SPREAD, _SLOPE_SPREAD], _BEND * np.sqrt(lengths)]
    spreads += [[_OTHER_SPREAD] * seen.others.shape[1], [drift] * steps.shape[1]]
    prior = np.concatenate(spreads) ** -2
    start = np.zeros(len(prior))
    start[1] = _SLOPE
    bad, good, mean = seen.bad[rows], seen.good[rows], start.copy()
    for _ in range(100):
        rate = expit(matrix @ mean)
        precision = matrix.T * ((bad + good) * rate * (1 - rate)) @ matrix + np.diag(prior)
        slope = matrix.T @ (bad - (bad + good) * rate) - prior * (mean - start)
        step = np.linalg.solve(precision, slope)
        # Newton's full step overshoots where the labels separate.
        mean += step / max(1, np.abs(step).max())
        if np.abs(step).max() < 1e-6:
            break
    odds = matrix @ mean
    evidence = bad @ log_expit(odds) + good @ log_expit(-odds) - prior @ (mean - start) ** 2 / 2
    evidence += (np.log(prior).sum() - np.linalg.slogdet(precision)[1]) / 2
    kept = slice(len(prior) - steps.shape[1])
    root = np.linalg.inv(np.linalg.cholesky(precision))[:, kept]
    return float(evidence), BadRates(design, mean[kept], root, drift)
