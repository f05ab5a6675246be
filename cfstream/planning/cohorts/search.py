"""The policy with the narrowest interval for its cost, by the real bound."""

import math
from bisect import bisect_left
from dataclasses import dataclass, field
from functools import cached_property
from typing import Final, NamedTuple

import numpy as np

from cfstream.arrays import Bools, Floats
from cfstream.planning.cohorts.costs import at_share
from cfstream.planning.cohorts.forecaster import Outlook, WidthForecaster
from cfstream.planning.cohorts.shapes import Shape, Shapes
from cfstream.policy import Policy

SAFE_SHARE: Final = 0.94
"""Over nine in ten, since the past cohorts may have cost less than is usual."""
_UNDER_A_CAP: Final = 0.98
"""A cohort that reaches a cap has censored cases, and may miss its target for that alone."""
_DEVIATIONS: Final = 1.6
_WORTH_A_CHANGE: Final = 0.99
_WORTH_A_STEP: Final = 0.997
_WORTH_MANY_CHANCES: Final = 0.97
_MOST_TRIALS: Final = 7
_NEAR_ENOUGH: Final = 1.04
_ORDER = ("power", "by_score", "hidden", "apart", "earners", "least", "tilt", "caution", "zones")


class Limits(NamedTuple):
    """For one cohort."""

    budget: float = math.inf
    safe: bool = False
    """The budget must hold nine times in ten, and not only on average."""
    exposure: float = math.inf


class Rung(NamedTuple):
    shape: Shape
    step: int

    @classmethod
    def flat(cls, zones: int) -> "Rung":
        return cls(Shape(zones), 0)


@dataclass(frozen=True)
class ChanceSearch:
    shapes: Shapes
    forecaster: WidthForecaster
    _ladders: dict[Shape, Floats] = field(default_factory=dict, init=False)

    def policy(self, rung: Rung) -> Policy:
        return self.shapes.policy(self._ladder(rung.shape)[rung.step])

    def cost(self, rung: Rung) -> float:
        return float(self._ladder(rung.shape)[rung.step] @ self._by_cell.mean)

    def explored(self, rung: Rung) -> float:
        return float(self._ladder(rung.shape)[rung.step] @ self._by_cell.cases)

    def exploring(self, like: Rung, cases: float) -> Rung:
        """The highest rung of the same ladder that explores no more than so many cases."""
        explored = self._ladder(like.shape) @ self._by_cell.cases
        return Rung(like.shape, int(np.searchsorted(explored, cases * (1 + 1e-9), "right")) - 1)

    def outlook(self, policy: Policy) -> Outlook:
        return self.forecaster.outlook(self.chances(policy))

    def chances(self, policy: Policy) -> Floats:
        """For the figure's rows."""
        return self.forecaster.gauge.population.chances(policy, both_sides=self.shapes.both_sides)

    def cost_chances(self, policy: Policy) -> Floats:
        return self.shapes.costs.population.chances(policy, both_sides=self.shapes.both_sides)

    def affords(self, policy: Policy, limits: Limits) -> bool:
        chances, costs = self.cost_chances(policy), self.shapes.costs
        if chances @ costs.mean > limits.budget:
            return False
        if not limits.safe and limits.exposure == math.inf:
            return True
        cost, exposure = costs.spending(chances)
        share = SAFE_SHARE if policy.max_exposure is None else _UNDER_A_CAP
        holds = not limits.safe or at_share(cost, SAFE_SHARE) <= limits.budget
        return holds and at_share(exposure, share) <= limits.exposure

    @property
    def nothing(self) -> Rung:
        return Rung(self._flat, 0)

    @property
    def everything(self) -> Rung:
        return Rung(self._flat, len(self._ladder(self._flat)) - 1)

    def narrowest(self, limits: Limits) -> Rung:
        """Within the limits, which are used only as far as that helps."""
        best = self.within(self.best_shape(limits), limits)
        if self.width(best) >= self.width(self.nothing) * _WORTH_A_CHANGE:
            return self.nothing
        return best

    def within(self, shape: Shape, limits: Limits) -> Rung:
        """The highest rung that keeps to the limits."""
        ladder = self._ladder(shape)
        on_average = limits._replace(safe=False)
        top = int(np.flatnonzero(self._fits(ladder, on_average, deviations=0)).max())

        def is_too_dear(step: int) -> bool:
            return not self.affords(self.policy(Rung(shape, step)), limits)

        if not is_too_dear(top):
            return Rung(shape, top)
        return Rung(shape, max(bisect_left(range(top), True, key=is_too_dear) - 1, 0))

    def cheapest(self, limits: Limits) -> Rung | None:
        """That meets the target in nine runs out of ten, whatever it costs. None if none does."""
        if self._shortfall(self.nothing) <= 1:
            return self.nothing
        if self._shortfall(self.everything) > 1:
            return None
        found = [self._least_step(self._flat, self.everything)]
        if not self.shapes.both_sides:
            rung, goal = found[0], self.width(found[0])
            for _ in range(2):
                # The best shape depends on the spend, and the spend on the shape.
                shape = self.best_shape(limits._replace(budget=self.cost(rung), safe=False))
                rung = Rung(shape, self._first_step(shape, goal))
            found.append(self._least_step(rung.shape, found[0]))
        found = [self._earning_most(rung, limits) for rung in found]
        return min(
            found, key=lambda rung: (not self.affords(self.policy(rung), limits), self.cost(rung))
        )

    def best_shape(self, limits: Limits) -> Shape:
        def width(shape: Shape) -> float:
            fits = self._fits(self._ladder(shape), limits, _DEVIATIONS)
            return self.width(Rung(shape, int(np.flatnonzero(fits).max())))

        flat = min((Shape(zones) for zones in range(self._flat.zones, 0, -1)), key=width)
        if self.shapes.both_sides:
            return self._flat
        in_money, start = self.forecaster.gauge.in_money, Shape(self._flat.zones, by_score=1.0)
        if self.shapes.by_amount:
            power = in_money - 0.5 * (np.ptp(self.shapes.costs.loss) > 0)
            start = start._replace(power=power, hidden=0.02 * in_money)
        best = min(start, start._replace(zones=flat.zones), flat._replace(earners=True), key=width)
        for name in _ORDER * 2:
            other = min(self.shapes.neighbours(best, name), key=width, default=best)
            best = other if width(other) < width(best) * _WORTH_A_STEP else best
        return best if width(best) < width(flat) * _WORTH_MANY_CHANCES else flat

    def width(self, rung: Rung) -> float:
        return self.forecaster.half_width(self.chances(self.policy(rung)))

    def _shortfall(self, rung: Rung) -> float:
        return self.outlook(self.policy(rung)).shortfall

    def _first_step(self, shape: Shape, width: float) -> int:
        steps = range(len(self._ladder(shape)) - 1)
        return bisect_left(steps, True, key=lambda step: self.width(Rung(shape, step)) <= width)

    def _least_step(self, shape: Shape, known: Rung) -> Rung:
        """`known` meets the target. Runs are dear, so expected widths say which step to try."""
        low, high, last, best = 0, len(self._ladder(shape)), known, known
        if known.shape == shape:
            high = known.step
        explored = self._ladder(shape) @ self._by_cell.cases
        for _ in range(_MOST_TRIALS):
            if high - low <= 1 or (
                high < len(explored) and explored[high] <= explored[low] * _NEAR_ENOUGH
            ):
                break
            shortfall, (kind, goal) = self._shortfall(last), self.forecaster.target.goal
            step = (low + high) // 2
            if 0 < shortfall < math.inf:
                step = self._first_step(shape, self.width(last) / shortfall * 0.99)
            elif kind == "within":
                step = self._first_step(shape, goal * 0.85)
            if not low < step < high:
                # Just inside the end that it passed, since the guess is seldom far out.
                inward = min((high - low) // 2, 3 if kind == "within" else high)
                step = low + inward if step <= low else high - inward
            last = Rung(shape, step)
            if self._shortfall(last) <= 1:
                high, best = step, last
            else:
                low = step
        return best

    def _earning_most(self, rung: Rung, limits: Limits) -> Rung:
        """With the zones that earn money explored in full, if that is cheaper and still enough."""
        if not rung.step:
            return rung
        shape, explored = rung.shape._replace(earners=True), self._ladder(rung.shape)[rung.step]
        steps = np.flatnonzero((self._ladder(shape) >= explored).all(axis=1))
        other = Rung(shape, int(steps[0]))
        is_better = self.cost(other) < self.cost(rung) and self.affords(self.policy(other), limits)
        return other if is_better and self._shortfall(other) <= 1 else rung

    def _fits(self, ladder: Floats, limits: Limits, deviations: float) -> Bools:
        """Quickly, as if costs were normal. Exploring nothing always fits."""
        cells, sizes = self._by_cell, self.shapes.costs.sizes.var()
        cost, lent = ladder @ cells.mean, ladder @ cells.lent
        if limits.safe:
            doubt = ((ladder @ cells.covariance) * ladder).sum(axis=1).clip(0)
            cost = cost + deviations * np.sqrt(ladder @ cells.square + doubt + sizes * cost**2)
        lent = lent + deviations * np.sqrt(ladder @ cells.lent_square + sizes * lent**2)
        fits: Bools = (cost <= limits.budget) & (lent <= limits.exposure)
        fits[0] = True
        return fits

    def _ladder(self, shape: Shape) -> Floats:
        if shape not in self._ladders:
            self._ladders[shape] = self.shapes.ladder(shape)
        return self._ladders[shape]

    @property
    def _flat(self) -> Shape:
        return Shape(max(self.shapes.reach, 1))

    @cached_property
    def _by_cell(self) -> "_Cells":
        costs, by_cell = self.shapes.costs, self.shapes.by_cell
        count = costs.population.count
        columns = count, costs.mean, costs.square, count * costs.lent, count * costs.lent**2
        covariance = np.atleast_2d(np.cov(by_cell(costs.each * count).T))
        return _Cells._make([*map(by_cell, columns), covariance])


class _Cells(NamedTuple):
    """For exploring every case of each cell of a table."""

    cases: Floats
    mean: Floats
    square: Floats
    lent: Floats
    lent_square: Floats
    covariance: Floats
