"""How wide a figure's interval will be under a policy."""

import math
from dataclasses import dataclass, field
from typing import Final, NamedTuple

import numpy as np

from cfstream.arrays import Floats
from cfstream.bounds.cohort.figure import Figure
from cfstream.monitor.setup.target import Target
from cfstream.planning.cohorts.figures import Draw, Gauge

RUNS: Final = 79
_ALLOWED_MISSES: Final = 2
"""Fewer than one in ten, since the past cohorts may lack the largest amounts."""


class Outlook(NamedTuple):
    """Over the runs."""

    half_width: float
    cautious_half_width: float
    shortfall: float
    """How many times too wide the interval is, in a bad run. The target is met at 1 or less."""
    chance_met: float


@dataclass(frozen=True)
class WidthForecaster:
    """Each run has its own population, cohort size, cases and coins."""

    gauge: Gauge
    target: Target
    lost: float
    sizes: Floats
    """For each draw, the cohort's size over the expected."""
    _expected: dict[bytes, Figure | None] = field(default_factory=dict, init=False)
    _outlooks: dict[bytes, Outlook] = field(default_factory=dict, init=False)

    def expected(self, chances: Floats) -> Figure | None:
        """The interval if every count were its mean."""
        if (key := chances.tobytes()) not in self._expected:
            rows = self.gauge.population
            means = self._means(chances, rows.count, rows.bad_rates.mean(axis=0))
            self._expected[key] = self.gauge(chances, Draw(*means))
        return self._expected[key]

    def half_width(self, chances: Floats) -> float:
        return _half_width(self.expected(chances))

    def outlook(self, chances: Floats) -> Outlook:
        if (key := chances.tobytes()) not in self._outlooks:
            figures = [self._run(chances, run) for run in range(RUNS)]
            widths = np.sort([_half_width(figure) for figure in figures])
            shortfalls = np.sort([self._shortfall(figure) for figure in figures])
            self._outlooks[key] = Outlook(
                float(np.median(widths)),
                float(widths[-1 - _ALLOWED_MISSES]),
                float(shortfalls[-1 - _ALLOWED_MISSES]),
                float((shortfalls <= 1).mean()),
            )
        return self._outlooks[key]

    def _run(self, chances: Floats, run: int) -> Figure | None:
        rows, rng = self.gauge.population, np.random.default_rng(run)
        # The past cohorts are only a sample too, most of all of the largest amounts.
        count = rows.count * self.sizes[run] * rng.gamma(rows.seen + 1e-9) / (rows.seen + 1e-9)
        low, high = self._means(chances, count, rows.bad_rates[run])
        drawn = rng.poisson(np.minimum(low + high, 1e15)).astype(np.float64)
        upper = drawn * self._upper_share()[:, None]
        return self.gauge(
            chances, Draw(drawn - upper, upper) if self.gauge.in_money else Draw(drawn, 0 * drawn)
        )

    def _means(self, chances: Floats, count: Floats, bad: Floats) -> tuple[Floats, Floats]:
        told = chances * (1 - self.lost)
        shares = np.column_stack([told * bad, told * (1 - bad), chances * self.lost, 1 - chances])
        means, upper = shares * (count * self.target.over)[:, None], self._upper_share()[:, None]
        return means * (1 - upper), means * upper

    def _upper_share(self) -> Floats:
        rows = self.gauge.population
        return np.nan_to_num(rows.amount / np.maximum(rows.doubling, 1e-300) - 1).clip(0, 1)

    def _shortfall(self, figure: Figure | None) -> float:
        """A limit is settled when the interval lies on one side of it, whichever that is."""
        kind, goal = self.target.goal
        half_width = _half_width(figure)
        if figure is None or half_width <= 1e-12:
            # No policy gives a figure to a cohort that lacks the cases for one.
            return 0.0
        room = goal if kind == "within" else abs((figure.lower + figure.upper) / 2 - goal)
        return half_width / room if room else math.inf


def _half_width(figure: Figure | None) -> float:
    return 0.0 if figure is None else (figure.upper - figure.lower) / 2
