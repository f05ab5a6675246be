"""Where a monitor stands when a plan is made for it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np

from cfstream.arrays import Floats, Ternary
from cfstream.bounds.evidence import Evidence
from cfstream.bounds.self_selection import SelfSelectedCounts
from cfstream.monitor.cohorts.reading import TablesToRead, read
from cfstream.monitor.cohorts.source import CohortSource
from cfstream.monitor.cohorts.spend import middles
from cfstream.monitor.counting import columns
from cfstream.monitor.counting.cohorts import tables
from cfstream.monitor.counting.cohorts.kinds import Declared
from cfstream.monitor.engine import Engine
from cfstream.monitor.figures.self_selected import self_selected_counts
from cfstream.monitor.setup.oriented_policy import OrientedPolicy
from cfstream.monitor.setup.settings import Settings
from cfstream.monitor.spec import MonitorSpec
from cfstream.policy import Policy
from cfstream.times import UNITS

DAY = UNITS["d"]
_RECENT_COHORTS = 12


class SeenAmounts(NamedTuple):
    """Groups of like cases, in the user's own scores and labels."""

    score: Floats
    label: Ternary
    """−1 where it is unknown."""
    amount: Floats
    cases: Floats


@dataclass(frozen=True)
class PlanStart:
    spec: MonitorSpec
    evidence: Evidence
    immature: tuple[float, ...]
    """Each period's arrivals that have yet to enter the bounds."""
    volunteered: SelfSelectedCounts | None
    """What a self-selected monitor has seen."""
    arrivals_per_day: float | None
    timed: bool
    """Decisions carry times, so a change of policy can have a date."""
    start: float | None
    """When the planned policy would begin, in seconds since 1970."""
    amounts: SeenAmounts | None = None

    @classmethod
    def of(cls, engine: Engine, name: str, now: float | None = None) -> "PlanStart":
        """The plan starts at the first midnight after both `now` and the latest event."""
        scope, counted_per_day = engine.scope(name), engine.arrivals_per_day(name)
        settings = scope.spec.settings
        timed = counted_per_day is not None or settings.needs_time_for is not None
        moments = [moment for moment in (now, *engine.latest.values()) if moment is not None]
        return cls(
            scope.spec,
            scope.evidence,
            immature=tuple(float(cells.totals @ ~columns.MATURE) for cells in scope.periods),
            volunteered=None if not settings.kind.is_self_selected else self_selected_counts(scope),
            arrivals_per_day=counted_per_day and counted_per_day / settings.sample,
            timed=timed,
            start=(max(moments) // DAY + 1) * DAY if moments else None,
            amounts=_amounts(next(s for s in engine.cohort_sources() if s.settings.name == name)),
        )

    @property
    def running(self) -> bool:
        """A plan follows the policy in force. Otherwise it replaces it, and has the first δ."""
        return len(self.immature) > 1 or self.arrivals + sum(self.immature) > 0

    @property
    def settings(self) -> Settings:
        return self.spec.settings

    @cached_property
    def policy(self) -> Policy:
        """The one in force, which is not the last listed if a later one is scheduled."""
        period = self.evidence.periods[-1]
        listed = [dated.policy for dated in reversed(self.settings.timeline())]

        def is_in_force(policy: Policy) -> bool:
            rule = OrientedPolicy.of(policy)
            return (rule.threshold, rule.edge, rule.epsilon) == (
                period.threshold,
                period.edge,
                period.epsilon,
            )

        return next(filter(is_in_force, listed), listed[0])

    @cached_property
    def arrivals(self) -> int:
        """The mature arrivals so far."""
        return round(sum(period.arrivals.total for period in self.evidence.periods))

    @property
    def maturity_days(self) -> float:
        return (self.settings.maturity_seconds or 0) / DAY

    def given_up(self, edge: float, epsilon: float) -> list[str]:
        """The settings whose promise a policy breaks by having been chosen from the data."""
        period, settings = self.evidence.periods[-1], self.settings
        changes = (edge, epsilon) != (period.edge, period.epsilon)
        broken = {
            "fixed_cutoffs": settings.fixed_cutoffs and edge != period.edge,
            "single_look": settings.single_look and changes and self.arrivals > 0,
        }
        return [name for name, is_broken in broken.items() if is_broken]

    def settings_under(self, edge: float, epsilon: float) -> Settings:
        changes = dict.fromkeys(self.given_up(edge, epsilon), False)
        return msgspec.structs.replace(self.settings, **changes) if changes else self.settings


def _amounts(source: CohortSource) -> SeenAmounts | None:
    """The baseline's, or else the recent cohorts'."""
    baseline = source.spec.baseline
    if baseline is not None and baseline.amount is not None:
        stated = ~np.isnan(baseline.amount)
        own = baseline.score[stated], baseline.label[stated], baseline.amount[stated]
        return SeenAmounts(*own, np.ones(stated.sum()))
    kept = source.counts.tables if source.counts else {}
    as_logged = Declared(None, labels_complete=False, audits=False, closed=False)
    parts = [TablesToRead(kept[n].whole(), as_logged) for n in sorted(kept)[-_RECENT_COHORTS:]]
    cases = read(parts, tables.AMOUNTS).cases
    if cases.value is None or not cases.size.any():
        return None
    # A log of amounts granted has 0 for each case that was declined.
    unlent = ~cases.accepted & ~cases.explored
    asked = cases.size[unlent].any() | ~unlent
    return SeenAmounts(
        middles(cases)[asked], cases.label[asked], cases.value[asked], cases.count[asked]
    )
