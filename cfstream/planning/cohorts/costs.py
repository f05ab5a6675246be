"""What exploring one cohort costs: the losses less the gains, and the price of any audits."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cfstream.arrays import Floats
from cfstream.planning.cohorts.population import ForecastRows

_FEW_LABELS = 10
_NEARBY = 0.1
"""The share of the explorable cases on each side of a score whose labels tell about it."""


class Spending(NamedTuple):
    """Sorted, over the draws."""

    cost: Floats
    exposure: Floats


@dataclass(frozen=True)
class CostModel:
    """Its rows are the cases that could be explored, and not only those of a sample."""

    population: ForecastRows
    loss: Floats
    gain: Floats
    lent: Floats
    """These three are for one explored case of each row."""
    sizes: Floats

    @cached_property
    def bad_rate(self) -> Floats:
        rate: Floats = self.population.bad_rates.mean(axis=0)
        return rate

    @cached_property
    def each(self) -> Floats:
        """For each draw, the expected cost of one case of each row."""
        rates = self.population.bad_rates
        return rates * self.loss - (1 - rates) * self.gain

    @cached_property
    def mean(self) -> Floats:
        """Of exploring a whole row."""
        mean: Floats = self.each.mean(axis=0) * self.population.count
        return mean

    @cached_property
    def square(self) -> Floats:
        """What exploring a whole row adds to the variance."""
        rate = self.bad_rate
        return (rate * self.loss**2 + (1 - rate) * self.gain**2) * self.population.count

    @cached_property
    def unknown(self) -> Floats:
        """1 for each row near whose score there are hardly any labels."""
        rows = self.population
        order = np.argsort(rows.score, kind="stable")
        place = np.empty(len(order))
        place[order] = np.cumsum(rows.count[order]) / max(rows.count.sum(), 1e-300)
        near = np.abs(place[:, None] - place) <= _NEARBY
        return (near @ rows.labels < _FEW_LABELS).astype(np.float64)

    def explored(self, chances: Floats) -> Floats:
        return chances * self.population.count

    def spending(self, chances: Floats) -> Spending:
        used = np.flatnonzero(chances)
        rows, rng = self.population.rows(used), np.random.default_rng(0)
        shape = len(self.sizes), len(used)
        count = rows.count * rng.gamma(rows.seen + 1e-9, size=shape) / (rows.seen + 1e-9)
        explored = rng.poisson(np.minimum(count * chances[used] * self.sizes[:, None], 1e15))
        bad = rng.binomial(explored, rows.bad_rates)
        cost = bad @ self.loss[used] - (explored - bad) @ self.gain[used]
        return Spending(np.sort(cost), np.sort(explored @ self.lent[used]))


def at_share(ordered: Floats, share: float) -> float:
    return float(ordered[int(share * len(ordered))])
