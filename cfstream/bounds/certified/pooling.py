"""Which periods pool their cases, and how the pools share δ."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from cfstream.bounds.evidence import Period


class Budget(NamedTuple):
    """Shares of δ. A pool's share is settled before its first case, so policy may follow data."""

    first: float
    first_exploring: float
    """Kept for the day when exploration starts, as that is what a blocked target leads to."""
    later: float
    """The j-th of the other pools gets 1/(j(j+1)) of this."""


class Pool(NamedTuple):
    periods: list[Period]
    share: float

    @property
    def edge(self) -> float:
        return self.periods[0].edge


def by_edge(period: Period) -> Hashable:
    return period.edge


def by_threshold(period: Period) -> Hashable:
    return period.threshold


def by_cuts(period: Period) -> Hashable:
    return period.edge, period.threshold


def by_policy(period: Period) -> Hashable:
    return period.edge, period.threshold, period.epsilon


def pools(
    periods: Sequence[Period], key: Callable[[Period], Hashable], budget: Budget
) -> list[Pool]:
    """In the order in which they began."""
    grouped: dict[Hashable, list[Period]] = {}
    for period in periods:
        grouped.setdefault(key(period), []).append(period)
    found: list[Pool] = []
    reserve, j = budget.first_exploring, 0
    for members in grouped.values():
        share = 0.0 if found else budget.first
        if members[0].explores:
            share, reserve = share + reserve, 0.0
        if not share:
            j += 1
            share = budget.later / (j * (j + 1))
        found.append(Pool(members, share))
    return found


def pool_in_force(
    periods: Sequence[Period], key: Callable[[Period], Hashable], budget: Budget
) -> Pool:
    return next(pool for pool in pools(periods, key, budget) if pool.periods[-1] is periods[-1])
