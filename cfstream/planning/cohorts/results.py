"""A plan for a cohort's target. Every figure is a forecast, for one cohort unless it says not.

Field names are the JSON names of `cfstream plan` for a target.
"""

from typing import Literal

import msgspec

from cfstream.monitor.setup.target import Target
from cfstream.policy import PolicyRecord


class CohortForecast(msgspec.Struct, frozen=True, kw_only=True):
    """One policy, and what to expect of it."""

    policy: PolicyRecord
    meets_target: bool
    """In nine runs out of ten. A limit counts as met once the interval lies on one side of it."""
    chance_met: float
    expected_value: float | None
    """The middle of the interval."""
    expected_half_width: float
    cautious_half_width: float
    """What nine runs out of ten reach."""
    floor: float
    expected_cost: float
    cost_range: tuple[float, float]
    """One cohort in ten costs less, and one in ten more."""
    cost_spread: float
    """The standard deviation."""
    worst_cost: float
    """If every explored case is bad."""
    unknown_share: float
    """Of the explored cases, those at scores where there are hardly any labels."""
    expected_explored: float
    expected_bad: float
    expected_exposure: float | None
    cautious_exposure: float | None


class CostAndWidth(msgspec.Struct, frozen=True, kw_only=True):
    expected_cost: float
    expected_explored: float
    expected_half_width: float


class Obstacle(msgspec.Struct, frozen=True, kw_only=True):
    """A limit that stands in the way, and what it would have to become. None is no limit."""

    change: Literal[
        "budget",
        "exposure",
        "max_epsilon",
        "furthest_limit",
        "max_amount",
        "missing_labels",
        "over",
        "within",
    ]
    value: float | None
    message: str


class CohortPlan(msgspec.Struct, frozen=True, kw_only=True):
    """It forecasts the cohorts' intervals, and guarantees nothing itself."""

    forecast: bool = True
    summary: str
    feasible: bool
    """Whether `recommended` meets the target."""
    monitor: str
    target: Target
    cutoff: float | None
    """The other threshold, if the target's figure is of that and not of a challenger."""
    budget: float | None
    safe_budget: bool
    cost_unit: str
    cohort: str
    start: str | None
    planned_from: tuple[str, ...]
    cases: float
    recommended: CohortForecast | None
    current: CohortForecast
    first_step: CohortForecast | None
    """A small policy to try first, where the cost is a guess."""
    frontier: tuple[CostAndWidth, ...]
    remedies: tuple[Obstacle, ...]
    config: str | None
    notes: tuple[str, ...]
