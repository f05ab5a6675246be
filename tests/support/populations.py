"""Populations whose truth is known exactly, and censored streams drawn from them as counts.

A draw is one multinomial over the cells between knots, so a look costs the same at any size.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from cfstream.bounds.evidence import BaselineCounts, Cumulative, Evidence, Period, Sample


class Policy(NamedTuple):
    threshold: float
    edge: float
    epsilon: float


@dataclass(frozen=True)
class Population:
    knots: np.ndarray
    mass: np.ndarray
    """mass[y, k] = P(knots[k − 1] < X ≤ knots[k], Y = y)"""

    @classmethod
    def continuous(cls, prevalence=0.3, cells=150, shift=0.0):
        """Normal scores, two standard deviations apart."""
        knots = np.append(np.linspace(-4, 6, cells), np.inf)
        cdfs = [(1 - prevalence) * ndtr(knots - shift), prevalence * ndtr(knots - 2 - shift)]
        return cls(knots, np.diff(cdfs, prepend=0))

    @classmethod
    def tied(cls, prevalence=0.3):
        """A scorecard with seven scores."""
        scores = np.arange(-2.0, 5.0)
        limits = np.append(scores[:-1] + 0.5, np.inf)
        cdfs = [(1 - prevalence) * ndtr(limits), prevalence * ndtr(limits - 2)]
        knots = np.sort(np.concatenate([scores, np.nextafter(scores, -np.inf), [np.inf]]))
        mass = np.zeros((2, len(knots)))
        mass[:, 1::2] = np.diff(cdfs, prepend=0)
        return cls(knots, mass)

    def cdf(self, label):
        return np.cumsum(self.mass[label]) / self.mass[label].sum()

    def cut(self, share):
        """A cut with at most this share of the scores under it."""
        below = np.cumsum(self.mass.sum(axis=0))
        knot = max(np.searchsorted(below, share, side="right") - 1, 0)
        return float(np.nextafter(self.knots[knot], np.inf))

    def policy(self, declined=0.7, censored=None, epsilon=0.0):
        """From shares of all scores. With ε, no `censored` share means pure exploration."""
        threshold = self.cut(declined)
        if not epsilon:
            return Policy(threshold, threshold, 0.0)
        return Policy(threshold, self.cut(censored) if censored else -np.inf, epsilon)

    def regions(self, policy):
        """P(region, label), for the censored, exploration and disclosed regions."""
        region = (self.knots >= policy.edge).astype(int) + (self.knots >= policy.threshold)
        return np.array([self.mass[:, region == r].sum(axis=1) for r in range(3)])

    def distance(self, other):
        """The distance that a drift tolerance bounds."""
        change = np.cumsum(self.mass - other.mass, axis=1)
        conditional = [self.cdf(y) - other.cdf(y) for y in (0, 1)]
        parts = [*conditional, *change, *(change[:, -1:] - change), change.sum(axis=0)]
        return float(np.abs(parts).max())

    def draw(self, size, rng):
        return rng.multinomial(size, self.mass.ravel() / self.mass.sum()).reshape(2, -1)

    def baseline(self, size, rng):
        bad, good = np.cumsum(self.draw(size, rng), axis=1, dtype=float)
        return BaselineCounts((bad, good))

    def stream(self, policy, baseline, rng):
        """`baseline` is a size, and 0 is none."""
        return Stream(self, policy, self.baseline(baseline, rng) if baseline else None, rng)

    def stratified_baseline(self, each, rng):
        bad, good = (
            np.cumsum(rng.multinomial(each, mass / mass.sum()), dtype=float) for mass in self.mass
        )
        return BaselineCounts((bad, good), True, self.mass[1].sum())


class ScoredFile:
    """A CSV of scores and labels, from which cases are drawn with replacement."""

    def __init__(self, path, cells=4000):
        table = np.genfromtxt(path, delimiter=",", names=True, usecols=("score", "label"))
        self.score, self.label = table["score"], table["label"]
        self.sorted = [np.sort(self.score[self.label == y]) for y in (0, 1)]
        levels = np.linspace(0, 1, cells // 2)
        self.grid = np.concatenate([np.quantile(each, levels) for each in self.sorted])

    def stream(self, policy, baseline, rng):
        """As in a monitor, the knots are a fine grid and both sides of each baseline score."""
        drawn = rng.integers(len(self.score), size=baseline)
        score, label = self.score[drawn], self.label[drawn]
        cuts = [cut for cut in (policy.edge, policy.threshold) if np.isfinite(cut)]
        under = np.nextafter(np.append(score, cuts), -np.inf)
        knots = np.unique(np.concatenate([self.grid, score, under, [np.inf]]))

        def count(by_label):
            return [np.searchsorted(each, knots, side="right").astype(float) for each in by_label]

        population = Population(knots, np.diff(count(self.sorted), prepend=0) / len(self.score))
        counts = BaselineCounts(tuple(count(np.sort(score[label == y]) for y in (0, 1))))
        return Stream(population, policy, counts if baseline else None, rng)


def error_rate(regions):
    return regions[:2, 1].sum() + regions[2, 0]


def rates(regions):
    """The true value of each field of RateBounds."""
    declined = regions[:2].sum(axis=0)
    return {
        "bad_among_accepted": regions[2, 0] / regions[2].sum(),
        "bad_among_explored": regions[1, 0] / max(regions[1].sum(), 1e-300),
        "bad_among_declined": declined[0] / declined.sum(),
        "declined_among_good": declined[1] / regions[:, 1].sum(),
        "accepted_among_bad": regions[2, 0] / regions[:, 0].sum(),
    }


class Stream:
    def __init__(self, population, policy, baseline, rng):
        self.population, self.baseline, self.rng = population, baseline, rng
        self.earlier = []
        self.expected = np.zeros((3, 2))
        """The sum over arrivals of P(region, label)."""
        self._begin(policy)

    def change_policy(self, policy):
        self.earlier.append(self._period())
        self._begin(policy)

    def add(self, size, missing=(0, 0), population=None):
        """`missing` is the chance, by label and perhaps by cell, that a label never comes."""
        population = population or self.population
        cases = population.draw(size, self.rng)
        heads = self.rng.binomial(cases, self.policy.epsilon or 1)
        for counts, drawn in ((self._heads, heads), (self._tails, cases - heads)):
            lost = self.rng.binomial(drawn, np.reshape(missing, (2, -1)))
            counts += [*(drawn - lost), lost.sum(axis=0)]
        self.expected += size * population.regions(self.policy)
        return self

    def evidence(self):
        return Evidence(self.population.knots, self.baseline, (*self.earlier, self._period()))

    def _begin(self, policy):
        self.policy = policy
        self._heads, self._tails = np.zeros((2, 3, len(self.population.knots)))

    def _period(self):
        def sample(counts):
            bad, good, unknown = map(Cumulative.exact, np.cumsum(counts, axis=1))
            return Sample((bad, good), unknown)

        knots, everything = self.population.knots, self._heads + self._tails
        disclosed = knots >= self.policy.threshold
        return Period(
            *self.policy,
            arrivals=Cumulative.exact(np.cumsum(everything.sum(axis=0))),
            explored=sample(self._heads * (~disclosed & (knots >= self.policy.edge))),
            disclosed=sample(everything * disclosed),
            disclosed_fair=sample(self._heads * disclosed),
        )


def batches(arrivals, looks, first=100):
    """Sizes that put `looks` looks evenly on a log scale, the last at `arrivals`."""
    return np.diff(np.geomspace(first, arrivals, looks).round().astype(int), prepend=0)


def covers(lower, truth, upper, width=1.0):
    """Whether the limits hold once they are drawn in to this share of their width."""
    slack = (1 - width) * (upper - lower) / 2 - 1e-9
    return bool(np.all((lower + slack <= truth) & (truth <= upper - slack)))


def coarsened(evidence, knots):
    """The same evidence at about so many knots."""
    return evidence.at_cuts(np.linspace(0, len(evidence.knots) - 1, knots).astype(int))
