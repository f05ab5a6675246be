"""A figure's interval on made-up cases, by the monitor's own bounds."""

from dataclasses import dataclass, replace
from typing import Final, NamedTuple

import numpy as np

from cfstream.arrays import Bools, Floats, Ints
from cfstream.bounds.cohort.auc_change import auc_change
from cfstream.bounds.cohort.cases import NO_COIN, UNKNOWN, Cases, Method, Strata, round_scores
from cfstream.bounds.cohort.figure import Figure, rate, summed
from cfstream.bounds.cohort.gaps import Group, gaps
from cfstream.bounds.cohort.rates import rates
from cfstream.bounds.cohort.totals import growing_totals, total_of
from cfstream.monitor.cohorts.money import Prices
from cfstream.monitor.cohorts.targets.measuring import ranking
from cfstream.monitor.counting.cohorts import axes
from cfstream.monitor.setup.oriented_policy import facing_label, facing_scores
from cfstream.monitor.setup.settings import Settings
from cfstream.monitor.setup.target import AMOUNTS, GAPS, RATES_BY_AMOUNT
from cfstream.planning.cohorts.population import ForecastRows

CUT_OFF: Final = "cut-off"
"""In place of a figure's name: the change in profit at another threshold."""
OF_WHAT_WAS_SEEN: Final = (
    "psi",
    "booked_bad_rate",
    "booked_profit",
    "booked_loss",
    "exploration_cost",
)
"""No coin stands in for any case in these."""


class Draw(NamedTuple):
    """A row for each row of the population. Columns: bad, good, label lost, and not chosen."""

    low: Floats
    high: Floats
    """The part that counts at the upper end of its amounts' doubling."""


@dataclass(frozen=True)
class Gauge:
    """Measures one figure of one population."""

    name: str
    population: ForecastRows
    settings: Settings
    method: Method
    prices: Prices | None
    cut: float
    """The other threshold or the challenger's, facing the rule's way."""
    blur: float = 0.0
    """What the monitor's score cells add to the half-width, by hiding their cases' order."""
    own: Bools | None = None
    """For a gap, the rows of the group that is compared with the rest."""
    of_segment: bool = False
    """A segment's amounts are kept by whole doublings, and apart from their scores."""

    @property
    def in_money(self) -> bool:
        return counts_amounts(self.name, self.prices)

    def relevant(self) -> Bools:
        """The rows whose labels the figure depends on."""
        rows, name = self.population, self.name
        if name == CUT_OFF:
            return np.not_equal(rows.score >= self.cut, rows.accepted)
        if name in ("error_rate_change", "profit_change"):
            return np.not_equal(rows.rival >= self.cut, rows.accepted)
        return np.ones_like(rows.accepted)

    def __call__(self, chances: Floats, draw: Draw) -> Figure | None:
        figure = self._measured(chances, draw)
        if figure is None or not self.blur:
            return figure
        limits = figure.lower - self.blur, figure.upper + self.blur
        return Figure.within(*limits, figure.estimate, figure.floor, None)

    def _measured(self, chances: Floats, draw: Draw) -> Figure | None:
        if self.own is not None:
            return self._gap(chances, draw, self.own)
        cases, row = self._cases(chances, draw)
        name, method, bad = self.name, self.method, facing_label(0, self.settings.accept)
        if not len(row):
            return None
        if name in (CUT_OFF, "error_rate_change", "profit_change"):
            return self._change(cases, row, bad)
        if name == "auc_change":
            return auc_change(cases, self._in_cells(cases, self.population.rival[row]), method)
        if name in ("auc", "gini", "ks"):
            return ranking(name, cases, method)
        if name in (*AMOUNTS, *RATES_BY_AMOUNT, "profit", "calibration_gap"):
            return self._total(cases, bad)
        return rates(cases, method, bad, audited=self.settings.kind.is_self_selected)[name]

    def _gap(self, chances: Floats, draw: Draw, own: Bools) -> Figure | None:
        bad, audited = facing_label(0, self.settings.accept), self.settings.kind.is_self_selected
        draws = (Draw(draw.low * side[:, None], draw.high * side[:, None]) for side in (own, ~own))
        groups = (Group(self._cases(chances, d)[0], self.method, bad, audited) for d in draws)
        return gaps(*groups)[GAPS[self.name]]

    def _total(self, cases: Cases, bad: int) -> Figure | None:
        name, among = self.name, np.ones_like(cases.accepted)
        if "accepted" in name or "declined" in name or name == "profit":
            among = cases.accepted != ("declined" in name)
        total = total_of(cases, among, bad, self.method)
        if name == "profit":
            return self.prices and self.prices.profit(total)
        if name in AMOUNTS:
            return summed(total if name.startswith("bad") else total.others())
        if (share := rate(total)) is None or name in RATES_BY_AMOUNT:
            return share
        mean = float(np.average(cases.first[cases.cell], weights=cases.count))
        return share.mapped(mean, -1) if bad == 1 else share.mapped(mean - 1, 1)

    def _change(self, cases: Cases, row: Ints, bad: int) -> Figure:
        moved, method = self.relevant()[row], self.method
        if self.name == CUT_OFF:
            assert self.prices is not None
            # As in the table of cut-offs, whose bets must also suit its furthest row.
            shares = 1 if method.ended else len(self.settings.bands) or len(round_scores())
            shares *= 1 + self.settings.kind.is_self_selected
            side = cases.accepted == cases.accepted[moved].any()
            sets = [(moved, moved), (side, side)]
            total = growing_totals(cases, sets, bad, replace(method, delta=method.delta / shares))[
                0
            ]
            return self.prices.profit(total).mapped(0, -1 if cases.accepted[moved].any() else 1)
        if self.settings.challenger_threshold == "same-rate" and not method.ended:
            method = replace(method, delta=method.delta / len(round_scores()))
        wrong = np.where(cases.accepted, 1 - bad, bad).astype(np.int8)
        mistakes = total_of(cases, moved, wrong, method)
        if self.name == "error_rate_change":
            return summed(mistakes, 1, -1).mapped(0, 1 / cases.count.sum())
        assert self.prices is not None
        gain, loss, _ = self.prices
        best = cases.size[moved] @ np.where(cases.accepted[moved], loss, gain)
        return summed(mistakes).mapped(float(best), -gain - loss)

    def _cases(self, chances: Floats, draw: Draw) -> tuple[Cases, Ints]:
        """With each group's row."""
        rows, value, (low, high) = self.population, None, draw
        counts = (low + high)[None]
        if self.in_money:
            # Where amounts are spread over a doubling, half of them count at its middle.
            inner = np.minimum((low + high) / 4, np.minimum(low, high)) * (not self.of_segment)
            counts = np.stack([low - inner, 2 * inner, high - inner])
            counts *= ~np.isnan(rows.doubling)[:, None]
        end, row, kind = np.nonzero(counts)
        if self.in_money:
            value = rows.doubling[row] * (1 + end / 2)
        chance, count = chances[row], counts[end, row, kind]
        strata, light = axes.strata_of(chance)
        has_coin = (strata != axes.NO_CHANCE) & (strata != axes.CERTAIN)
        stratum = np.where(has_coin, strata - 1, NO_COIN)
        shared = np.array(axes.HEAVY)
        for each in np.unique(stratum[has_coin]):
            own = chance[stratum == each]
            shared[each] = 1 / own[0] if own.min() == own.max() else np.nan
        bad = facing_label(0, self.settings.accept)
        cases = Cases(
            first=np.empty(0),
            last=np.empty(0),
            strata=Strata(axes.HEAVY, axes.LIGHT, shared),
            cell=row,
            count=count,
            accepted=rows.accepted[row],
            stratum=stratum,
            light=count * light / axes.UNIT,
            explored=has_coin & (kind < 3),
            unsure=np.zeros(len(row), np.bool_),
            label=np.array([bad, 1 - bad, UNKNOWN, UNKNOWN], np.int8)[kind],
            unknowable=(kind == 2) | (strata == axes.NO_CHANCE),
            value=value,
            split_ratio=1.0 if value is None else 2.0 if self.of_segment else 1.5,
        )
        scores = rows.score[row]
        if self.in_money and self.of_segment:
            scores = np.zeros(len(row))
        return self._in_cells(cases, scores), row

    def _in_cells(self, cases: Cases, facing: Floats) -> Cases:
        scores, cell = np.unique(facing_scores(facing, self.settings.accept), return_inverse=True)
        return replace(cases, first=scores, last=scores, cell=cell)


def counts_amounts(name: str, prices: Prices | None) -> bool:
    if name in (CUT_OFF, "profit", "profit_change"):
        return prices is not None and prices.per_amount
    return name in (*AMOUNTS, *RATES_BY_AMOUNT)
