"""The policies to choose among: a chance for each zone of scores and each range of amounts.

A shape says how the chances compare. Scaling it gives a ladder of policies, each of which explores
at least as much as the one before.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Final, NamedTuple

import numpy as np

from cfstream.arrays import Bools, Floats, Ints
from cfstream.monitor.cohorts.bad_rates import quantiles
from cfstream.monitor.counting.cohorts.axes import LEAST_CHANCES
from cfstream.planning.cohorts.costs import CostModel
from cfstream.planning.cohorts.population import ForecastRows, Zones
from cfstream.planning.numbers import ladder
from cfstream.policy import Policy, Tier

_MOST_AMOUNT_STEPS = 13
_LEAST_ABOVE_A_STEP = 8
_SCALE_STEP = 0.02
_LEAST_EXPLORED = 2.0
_OPTIONS: Final = {
    "power": (-0.75, -0.5, -0.25, 0.0, 0.25, 0.5, 0.75, 1.0),
    "by_score": (0.0, 0.5, 1.0, 1.5, 2.0),
    "apart": (0.0, 0.3, 1.0),
    "hidden": (0.0, 0.008, 0.02, 0.05, 0.12),
    "caution": (0.003, 0.02, 0.1, 0.5),
    "tilt": (-2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0),
    "least": (0.0, 0.25, 0.5, 0.8),
    "earners": (False, True),
}


class Shape(NamedTuple):
    zones: int
    """How many it explores, from the threshold outward."""
    power: float = 0.0
    """Of the amount."""
    by_score: float = 0.0
    """The power of weight × √(m(1 − m) / cost), for a zone's bad rate m."""
    apart: float = 0.0
    """How much the bound pays for a zone's distance from the mean bad rate."""
    hidden: float = 0.0
    """What a large amount adds to m(1 − m): the bound must allow for a rare label hiding there."""
    caution: float = 0.02
    """The share of its loss that is added to a case's cost, so that none is free."""
    tilt: float = 0.0
    """How much faster than that chances fall away from the threshold."""
    least: float = 0.0
    """Beside the usual chance. A bound pays more for a tiny chance than the variance does."""
    earners: bool = False
    """Zones that almost surely earn money get the highest chance."""

    @property
    def is_flat(self) -> bool:
        return not (self.power or self.by_score or self.tilt)


@dataclass(frozen=True)
class Shapes:
    """A table of chances has a row for each zone, and a column for each range of amounts."""

    base: Policy
    grid: Zones
    costs: CostModel
    weights: Floats
    """By zone, the share of its cases that the figure depends on."""
    most: float
    by_amount: bool
    both_sides: bool
    """Every case has the one chance of an audit."""

    @cached_property
    def edges(self) -> Floats:
        """The doublings in which cohorts count amounts, to two digits."""
        rows, largest = self.costs.population, self.grid.largest
        known = rows.amount > 0
        edges = np.empty(0)
        if self.by_amount and known.any():
            low = quantiles(rows.doubling[known], rows.count[known], (0.1,))[0]
            starts = rows.doubling[known & (rows.doubling > 1.5 * low) & (rows.seen > 0.5)]
            # A chance fitted to a few huge past amounts would misjudge what the next ones cost.
            starts = starts[(rows.doubling >= starts[:, None]) @ rows.seen >= _LEAST_ABOVE_A_STEP]
            edges = np.unique([float(f"{start:.2g}") for start in starts])
        if largest is not None:
            edges = np.r_[edges[edges < largest / 1.1], largest]
        return edges[-_MOST_AMOUNT_STEPS:]

    @property
    def reach(self) -> int:
        """The zones up to the last that matters."""
        return int(np.flatnonzero(self.weights).max(initial=-1)) + 1

    def cells(self, rows: ForecastRows) -> Ints:
        """Each row's place in a flattened table."""
        zones = 0 if self.both_sides else self.grid.zones(rows.score)
        return zones * (len(self.edges) + 1) + np.searchsorted(
            self.edges, np.nan_to_num(rows.amount)
        )

    def by_cell(self, values: Floats) -> Floats:
        """Sums of the cost model's rows, along the last axis."""
        into = self.cells(self.costs.population)[:, None] == np.arange(self._allowed.size)
        sums: Floats = values @ into
        return sums

    def neighbours(self, shape: Shape, name: str) -> Iterator[Shape]:
        options = range(1, self.reach + 1) if name == "zones" else _OPTIONS[name]
        if name in ("power", "hidden") and not self.by_amount:
            return
        at = list(options).index(getattr(shape, name))
        for option in options[max(at - 2, 0) : at + 3]:
            yield shape._replace(**{name: option})  # type: ignore[arg-type]

    def ladder(self, shape: Shape) -> Floats:
        """Flattened tables, from no exploration to the most that the limits allow."""
        allowed = self._allowed & (np.arange(len(self._allowed)) < shape.zones)[:, None]
        count = self.by_cell(self.costs.population.count).reshape(allowed.shape) * allowed
        if not count.any():
            return np.zeros((1, allowed.size))
        least = min(max(_LEAST_EXPLORED / count.sum(), 1e-7), 0.01, self.most / 2)
        if shape.is_flat:
            # With one chance a cohort needs no strata, so any round number loses nothing.
            tables = np.array(ladder(least, self.most))[:, None, None] * np.ones(allowed.shape)
        else:
            logs = self._logs(shape)
            logs -= np.average(logs, weights=count)
            logs = np.maximum(logs, np.log(shape.least or 1e-3))
            scales = np.arange(np.log(least), -logs[allowed].min() + 0.1, _SCALE_STEP)
            chances = np.r_[
                LEAST_CHANCES[(least <= LEAST_CHANCES) & (self.most > LEAST_CHANCES)], self.most
            ]
            middles = np.log(chances[1:] * chances[:-1]) / 2
            tables = chances[np.searchsorted(middles, scales[:, None, None] + logs)]
        if shape.earners:
            tables[:, self._earning] = self.most
        flat = np.r_[np.zeros((1, allowed.size)), (tables * allowed).reshape(len(tables), -1)]
        distinct: Floats = flat[np.r_[True, (flat[1:] != flat[:-1]).any(axis=1)]]
        return distinct

    def policy(self, table: Floats) -> Policy:
        tiers: list[Tier] = []
        for limit, row in zip(self.grid.limits, table.reshape(self._allowed.shape), strict=True):
            chances = [float(chance) for chance in row]
            if not chances[0]:
                break
            changes = zip(self.edges.tolist(), chances[1:], chances, strict=False)
            steps = tuple((edge, chance) for edge, chance, before in changes if chance != before)
            if tiers and (tiers[-1].epsilon, tiers[-1].by_amount) == (chances[0], steps):
                tiers.pop()
            tiers.append(Tier(limit=limit, epsilon=chances[0], by_amount=steps))
        if not tiers:
            return replace(self.base, max_exposure=None)
        if len(tiers) == 1 and not tiers[0].by_amount:
            return replace(self.base, epsilon=tiers[0].epsilon, explore_limit=tiers[0].limit)
        return replace(self.base, tiers=tiers)

    @cached_property
    def _allowed(self) -> Bools:
        allowed = np.ones((len(self.grid.limits), len(self.edges) + 1), np.bool_)
        allowed[:, -1] = self.grid.largest is None
        return allowed

    def _by_zone(self, values: Floats) -> Floats:
        sums: Floats = (
            self.by_cell(values).reshape(*values.shape[:-1], *self._allowed.shape).sum(axis=-1)
        )
        return sums

    @cached_property
    def _earning(self) -> Bools:
        by_draw = self._by_zone(self.costs.each * self.costs.population.count)
        earning: Bools = np.quantile(by_draw, 0.9, axis=0) < 0
        return earning

    def _logs(self, shape: Shape) -> Floats:
        costs, count = self.costs, self.costs.population.count
        rate = (self._by_zone(costs.bad_rate * count) + 1e-9) / (self._by_zone(count) + 2e-9)
        cost = self._by_zone(costs.mean) / (self._by_zone(costs.loss * count) + 1e-300)
        centre = np.average(rate, weights=self._by_zone(count) * self.weights + 1e-9)
        amounts = np.r_[self.edges[:1] / 2, self.edges] if len(self.edges) else np.ones(1)
        sizes = self.by_cell(count).reshape(self._allowed.shape).sum(axis=0) * amounts + 1e-300
        doubt = (rate * (1 - rate) + shape.apart * (rate - centre) ** 2 + 0.001)[:, None]
        doubt = doubt + shape.hidden * amounts / np.average(amounts, weights=sizes)
        worth = np.maximum(self.weights, 1e-3) / (np.maximum(cost, 0) + shape.caution)
        logs: Floats = shape.by_score / 2 * np.log(worth[:, None] * doubt)
        logs -= shape.tilt * np.linspace(0, 1, len(logs))[:, None]
        logs += shape.power * np.log(amounts)
        return logs
