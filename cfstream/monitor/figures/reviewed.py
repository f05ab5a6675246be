"""Cases that a person declined never get a label, so what they cost is part of the floor."""

from collections.abc import Callable
from dataclasses import replace

from cfstream.arrays import Bools
from cfstream.bounds.evidence import Evidence
from cfstream.monitor.counting import columns
from cfstream.monitor.figures.scope import Scope
from cfstream.monitor.joining.case_kinds import ChosenBy, Contribution


def declined_by_people(scope: Scope) -> int:
    """Those that count as their worst case."""
    return int(scope.totals @ (_unknown(scope) & (columns.ROLE == ChosenBy.DECLINED)))


def floor_with_people(
    scope: Scope, floor: float, reachable: float, reachable_of: Callable[[Evidence], float | None]
) -> float:
    """What would still be out of reach if no other label were missing."""
    if not declined_by_people(scope):
        return float(floor)
    lost = _unknown(scope) & (columns.ROLE != ChosenBy.DECLINED)
    if scope.totals @ lost:
        periods = [replace(each, count=each.count * ~lost[each.column]) for each in scope.periods]
        reachable = min(reachable, reachable_of(replace(scope, periods=periods).evidence) or 0.0)
    return float(max(floor, reachable))


def _unknown(scope: Scope) -> Bools:
    found: Bools = (scope.spec.parts[columns.KIND] >= Contribution.UNKNOWN) & columns.MATURE
    return found
