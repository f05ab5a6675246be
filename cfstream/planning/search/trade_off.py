"""Equation 1 of the censored-feedback paper: the gain in its bound less the cost of exploring."""

import numpy as np

from cfstream.bounds.papers.trade_offs import exploration_cost, proposition2
from cfstream.planning.results import TradeOff
from cfstream.planning.search.policies import Search

# The maximum is broad, so a few chances find it.
_LEAST_EPSILON = 0.001
_STEPS = 24


def best_trade_off(search: Search, target: float) -> TradeOff | None:
    """None unless the costs are the paper's and the baseline has both labels."""
    forecaster, settings = search.forecaster, search.settings
    by_label = forecaster.origin.spec.scores
    if settings.loss_scale is None or by_label is None or not all(map(len, by_label)):
        return None
    threshold = forecaster.no_exploration.edge
    counted = forecaster.arrivals * forecaster.origin.settings.sample
    arrivals = counted * forecaster.populations.joint[0].sum(axis=1)

    def bound(edge: float, epsilon: float) -> float:
        return sum(
            proposition2(
                target,
                n=len(scores),
                arrivals=of_label,
                alpha=scores.searchsorted(threshold) / len(scores),
                beta=scores.searchsorted(edge) / len(scores),
                epsilon=epsilon,
            )
            for scores, of_label in zip(by_label, arrivals, strict=True)
        )

    least = min(_LEAST_EPSILON, settings.max_epsilon)
    steps = np.searchsorted(search.epsilons, np.geomspace(least, settings.max_epsilon, _STEPS))
    unexplored = bound(threshold, 0.0)
    best = TradeOff(explore_limit=None, epsilon=0.0, improvement=0.0, cost=0.0)
    for reach in search.reaches:
        price = exploration_cost(
            by_label[0], threshold=threshold, tiers=[(reach.edge, 1.0)], c=settings.loss_scale
        )
        for epsilon in (search.epsilons[step] for step in steps):
            to_beat, cost = best.improvement - best.cost, price * epsilon
            if unexplored - cost <= to_beat:
                break
            improvement = unexplored - bound(reach.edge, epsilon)
            if improvement - cost > to_beat:
                best = TradeOff(
                    explore_limit=reach.limit, epsilon=epsilon, improvement=improvement, cost=cost
                )
    return best
