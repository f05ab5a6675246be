"""What exploration costs: the losses on bad cases that it accepts, less the gains on good."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from cfstream.arrays import Floats, Ternary
from cfstream.errors import CfstreamError
from cfstream.monitor.setup.oriented_policy import (
    OrientedPolicy,
    facing_label,
    facing_labels,
    facing_scores,
)
from cfstream.planning.forecast.score_bins import ScoreBins, all_cases
from cfstream.planning.settings import PlanSettings
from cfstream.planning.start import PlanStart
from cfstream.policy import Policy

CostFunction: TypeAlias = Callable[[Floats, Ternary, Floats], ArrayLike]
"""From scores, labels and amounts, all the user's own, to the cost of accepting each case."""

# Sums of such costs cannot overflow.
_DEAREST = 1e200


class Bill(NamedTuple):
    """Expected, for one arrival."""

    cost: float
    explored: float
    bad: float
    worst: float
    """The cost if every explored case is bad."""


@dataclass(frozen=True, slots=True)
class ExplorationPrices:
    cells: ScoreBins
    by_cell: Floats
    """The rows of a `Bill`, for exploring every case in each declined cell."""
    unit: str
    basis: str
    """How costs were worked out, in a sentence."""

    @classmethod
    def of(
        cls,
        origin: PlanStart,
        cells: ScoreBins,
        joint: Floats,
        settings: PlanSettings,
        own: CostFunction | None,
    ) -> "ExplorationPrices":
        """`joint` is P(label, cell)."""
        declined = cells.below(OrientedPolicy.of(origin.policy).threshold)
        function = own or _stated(settings, origin.policy)
        scaled = origin.amounts is not None and (
            own is not None or (settings.per_amount and settings.loss is not None)
        )
        each = np.array([_each(origin, cells, function, label, scaled) for label in (0, 1)])
        joint = joint[:, :declined]
        by_cell = np.array(
            [(joint * each).sum(axis=0), joint.sum(axis=0), joint[0], joint.sum(axis=0) * each[0]]
        )
        if own is not None:
            return cls(cells, by_cell, "cost", "Costs come from your own function.")
        return cls(cells, by_cell, *_described(settings, scaled))

    def bill(self, policy: Policy) -> Bill:
        """With tiers this is Equation 3: each tier's chance times the cost of its range."""
        rule = OrientedPolicy.of(policy)
        chances = np.zeros(self.by_cell.shape[1])
        for limit, chance in zip(rule.limits, rule.chances, strict=True):
            chances[self.cells.below(limit) :] = chance
        return Bill(*map(float, self.by_cell @ chances))

    def of_all_from(self, edge: float) -> float:
        """The cost, for one arrival, of exploring every case from an edge up to the threshold."""
        return float(self.by_cell[0, self.cells.below(edge) :].sum())


def _stated(settings: PlanSettings, policy: Policy) -> CostFunction:
    loss = 1.0 if settings.loss is None else settings.loss

    def cost(score: Floats, label: Ternary, amount: Floats) -> Floats:
        with np.errstate(over="ignore"):
            growth = np.exp(np.abs(policy.threshold - score) / (settings.loss_scale or np.inf))
        if np.any(growth > 1e100):
            raise CfstreamError(
                f"loss_scale = {settings.loss_scale:g} makes the loss overflow: it is a distance "
                "in scores, over which the loss grows 2.7 times"
            )
        is_bad = label == facing_label(0, policy.accept)
        return amount * np.where(is_bad, loss * growth, -(settings.gain or 0.0))

    return cost


def _each(
    origin: PlanStart, cells: ScoreBins, function: CostFunction, label: int, scaled: bool
) -> Floats:
    """The mean cost of accepting a case with this facing label, in each declined cell."""
    accept, known = origin.policy.accept, origin.amounts
    threshold = OrientedPolicy.of(origin.policy).threshold
    size = cells.below(threshold)

    def summed(scores: Floats, amounts: Floats, weights: Floats) -> Floats:
        """By cell: the weighted costs, and the weights."""
        labels = np.full(len(scores), facing_label(label, accept), np.int8)
        costs = _checked(function, facing_scores(scores, accept), labels, amounts)
        holding = cells.holding(scores).clip(max=max(size - 1, 0))
        return np.array([np.bincount(holding, w, size) for w in (weights * costs, weights)])

    total, typical = np.zeros((2, size)), 1.0
    if scaled and known is not None:
        scores = facing_scores(known.score, accept)
        own = (scores < threshold) & (facing_labels(known.label, accept) != 1 - label)
        usual = own if own.any() else slice(None)
        typical = float(np.average(known.amount[usual], weights=known.cases[usual]))
        total += summed(scores[own], known.amount[own], known.cases[own])
    # One typical case stands in each cell, for the cells that have no amount of their own.
    cases = np.diff(all_cases(cells.fine), prepend=0.0)
    seen = (cases > 0) & (cells.fine.knots < threshold)
    costs, weights = summed(cells.fine.knots[seen], np.full(seen.sum(), typical), cases[seen])
    each: Floats = (total[0] + costs / np.maximum(weights, 1e-300)) / (total[1] + 1)
    return each


def _checked(function: CostFunction, score: Floats, label: Ternary, amount: Floats) -> Floats:
    if not len(score):
        return score
    returned = function(score, label, amount)
    try:
        costs = np.broadcast_to(np.asarray(returned, np.float64), score.shape)
    except (TypeError, ValueError):
        raise CfstreamError("the cost function must return one number for each score") from None
    for index in np.flatnonzero(~(np.abs(costs) < _DEAREST)):
        raise CfstreamError(
            f"the cost of accepting score {score[index]:g} with label {label[index]} "
            f"is {costs[index]}, which is not a finite number under {_DEAREST:g}"
        )
    return costs


def _described(settings: PlanSettings, scaled: bool) -> tuple[str, str]:
    growth = ""
    if settings.loss_scale is not None:
        growth = f" × exp(distance from the threshold / {settings.loss_scale:g})"
    if settings.loss is None and not growth:
        return "bad acceptances", "The cost is the number of bad cases that exploration accepts."
    each = " × its amount" if scaled else ""
    loss = 1 if settings.loss is None else settings.loss
    basis = f"Each bad case that exploration accepts costs {loss:,.10g}{each}{growth}"
    if settings.gain:
        basis += f", and each good one earns {settings.gain:,.10g}{each}"
    if settings.loss is not None and settings.per_amount and not scaled:
        basis += ", whatever its size, since no case has an amount"
    return "weighted bad acceptances" if settings.loss is None else "money", f"{basis}."
