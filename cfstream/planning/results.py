"""What the planner returns, in the user's own scores. Every figure is a forecast.

Field names are the JSON names of `cfstream plan`.
"""

from typing import Literal

import msgspec

from cfstream.policy import PolicyRecord
from cfstream.snapshot import Recommendation, TierReport


class Forecast(msgspec.Struct, frozen=True, kw_only=True):
    """One policy, and what to expect of it by the plan's deadline."""

    explore_limit: float | None
    """None is pure exploration, unless `epsilon` is 0, which is no exploration."""
    epsilon: float
    """With tiers, the least of their chances. For self-selected labels, the chance of an audit."""
    tiers: tuple[TierReport, ...] = ()
    expected_eta: float
    """The median forecast of the worse label's η."""
    cautious_eta: float
    """The η that nine runs out of ten reach."""
    expected_cost: float
    """Losses less gains on the explored cases. Negative where exploring earns money."""
    expected_explored: float
    """The cases that are accepted only because of exploration, or the audits."""
    expected_bad: float | None
    policy: PolicyRecord | None = None
    """For `Policy.from_json`."""


class Milestone(msgspec.Struct, frozen=True, kw_only=True):
    """A point in the future. Days and dates include the wait for outcomes to mature."""

    arrivals: int
    days: float | None = None
    date: str | None = None


class Remedy(msgspec.Struct, frozen=True, kw_only=True):
    """One change that would make a plan feasible."""

    change: Literal[
        "arrivals",
        "baseline",
        "target_eta",
        "budget",
        "max_epsilon",
        "furthest_limit",
        "missing_labels",
    ]
    value: float | None
    """What the changed quantity must become. None is no limit."""
    forecast: Forecast
    """The policy to follow then."""
    message: str


class TradeOff(msgspec.Struct, frozen=True, kw_only=True):
    """The policy that maximises Equation 1 of the censored-feedback paper, with nominal bounds."""

    explore_limit: float | None
    epsilon: float
    improvement: float
    """B(θ) − Bᵉ(LB, θ, ε) at the target η, summed over the labels."""
    cost: float
    """Equation 2."""


class Plan(msgspec.Struct, frozen=True, kw_only=True):
    """The planner's answer. It forecasts the monitor's bounds and guarantees nothing itself."""

    forecast: bool = True
    summary: str
    """The answer in a sentence or two."""
    feasible: bool
    target_eta: float | None
    budget: float | None = None
    method: Literal["certified", "theorem"]
    cost_unit: str
    """What costs count, for an axis title, such as "bad acceptances" or "money"."""
    deadline: Milestone
    expected: Milestone | None = None
    """When the recommended policy meets the target in half of all runs."""
    recommended: Forecast | None
    current: Forecast | None = None
    """What to expect if nothing changes."""
    frontier: tuple[Forecast, ...] = ()
    """Policies by rising cost and falling η: none cheaper reaches the same `cautious_eta`."""
    break_even_epsilon: float | None = None
    """The least ε at which exploring tightens η at all, at the recommended limit."""
    trade_off: TradeOff | None = None
    remedies: tuple[Remedy, ...] = ()
    config: str | None = None
    """TOML to paste into the monitor's table."""
    notes: tuple[str, ...] = ()


class Advice(msgspec.Struct, frozen=True):
    """What the TargetBlocked alert carries."""

    recommendation: Recommendation | None
    sentence: str
    plan: Plan | None
