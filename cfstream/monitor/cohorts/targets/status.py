"""Whether a figure meets its target."""

from collections.abc import Iterable

from cfstream.bounds.cohort.figure import Figure
from cfstream.monitor.cohorts.records import TargetStatus
from cfstream.monitor.setup.target import Target

_ROUNDING = 1e-12


def status_of(
    target: Target, figure: Figure | None, filled: Iterable[Figure] = (), *, by_floor: bool = True
) -> TargetStatus:
    """`filled` has the figure again for some choices of the censored cases' labels.

    `by_floor` says that the figure's floor holds for every value of the other cases.
    """
    if figure is None:
        return "undecided"
    kind, goal = target.goal
    slack = _ROUNDING * max(1.0, abs(figure.lower), abs(figure.upper))

    def holds(value: float) -> bool:
        return value >= goal - slack if kind == "at_least" else value <= goal + slack

    if kind == "within":
        if holds((figure.upper - figure.lower) / 2):
            return "met"
    elif holds(figure.lower) == holds(figure.upper):
        return "met" if holds(figure.lower) else "breached"

    # Whatever the other cases are, the censored ones can take the figure down to `low` and up to
    # `high`.
    reach = 2 * figure.floor * by_floor
    low, high = figure.upper - reach, figure.lower + reach
    if kind == "within" and by_floor:
        return "undecided" if holds(figure.floor) else "blocked"

    def is_blocked() -> bool:
        if kind == "within":
            return not holds((high - low) / 2)
        return low < high and holds(low) != holds(high)

    # Each filling costs as much as the figure did, so they are tried one by one.
    rest = iter(filled)
    while not is_blocked():
        if (each := next(rest, None)) is None:
            return "undecided"
        low, high = min(low, each.upper), max(high, each.lower)
    return "blocked"
