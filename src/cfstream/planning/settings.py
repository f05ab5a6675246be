"""The `[monitor.plan]` table: what exploration costs, and how long it may take."""

import math

import msgspec

from cfstream.errors import CfstreamError

MAX_ARRIVALS = 10**12
MAX_TIERS = 4


class PlanSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The defaults count each bad case that exploration accepts as a cost of 1."""

    arrivals: int | None = None
    """The further arrivals within which the target must be met."""
    days: float | None = None
    """The same deadline in days, the wait for outcomes to mature included."""
    arrivals_per_day: float | None = None
    loss: float = 1.0
    """For each bad case that exploration accepts; for each unit of `amount` with `per_amount`."""
    gain: float = 0.0
    """For each good case that exploration accepts, in the same way."""
    per_amount: bool | None = None
    """None scales a stated loss or gain by `amount` wherever the baseline has one."""
    loss_scale: float | None = None
    """The paper's c: the loss grows by a factor of e for each c of distance from the threshold."""
    max_epsilon: float = 1.0
    tiers: int = 1
    """The most exploration tiers that a plan may use."""

    def __post_init__(self) -> None:
        for key in ("days", "arrivals_per_day", "loss_scale"):
            value = getattr(self, key)
            if value is not None and not 0 < value < math.inf:
                raise CfstreamError(f"{key} must be a positive number, not {value}")
        for key in ("loss", "gain"):
            value = getattr(self, key)
            if not 0 <= value < math.inf:
                raise CfstreamError(f"{key} must be 0 or a positive number, not {value}")
        if self.arrivals is not None and not 1 <= self.arrivals <= MAX_ARRIVALS:
            raise CfstreamError(
                f"arrivals must lie between 1 and {MAX_ARRIVALS:,}, not {self.arrivals}"
            )
        if self.arrivals is not None and self.days is not None:
            raise CfstreamError("arrivals and days both set the deadline; give one of them")
        if not 0 < self.max_epsilon <= 1:
            raise CfstreamError(
                f"max_epsilon must be above 0 and at most 1, not {self.max_epsilon}"
            )
        if not 1 <= self.tiers <= MAX_TIERS:
            raise CfstreamError(f"tiers must lie between 1 and {MAX_TIERS}, not {self.tiers}")
