"""Which periods pool their cases, and how the pools share δ."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from cfstream.bounds.evidence import Period


class Pool(NamedTuple):
    periods: list[Period]
    rank: int
    """0 for the pool of the first period, then in the order in which the pools began."""

    def share(self, first: float, later: float) -> float:
        """The first pool gets `first`. However many follow, they get `later` between them."""
        return later / (self.rank * (self.rank + 1)) if self.rank else first


def pools(periods: Sequence[Period], key: Callable[[Period], Hashable]) -> list[Pool]:
    grouped: dict[Hashable, list[Period]] = {}
    for period in periods:
        grouped.setdefault(key(period), []).append(period)
    return [Pool(members, rank) for rank, members in enumerate(grouped.values())]
