"""The `[monitor.plan]` table: what exploration costs, and how long it may take."""

import math

import msgspec

from cfstream.errors import CfstreamError

MAX_ARRIVALS = 10**12
_LEAST, _MOST = 1e-15, 1e15


class PlanSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The defaults count each bad case that exploration accepts as a cost of 1."""

    arrivals: int | None = None
    """The further arrivals within which the target must be met."""
    days: float | None = None
    """The same deadline in days, the wait for outcomes to mature included."""
    arrivals_per_day: float | None = None
    loss: float | None = None
    """For each bad case that exploration accepts."""
    gain: float | None = None
    """For each good one."""
    per_amount: bool = True
    """Where cases have amounts, `loss` and `gain` are for each unit of amount."""
    loss_scale: float | None = None
    """The paper's c: the loss grows by a factor of e for each c of distance from the threshold."""
    max_epsilon: float = 1.0
    furthest_limit: float | None = None
    """The score beyond which no case may be accepted."""
    allow_tiers: bool = False
    max_amount: float | None = None
    """No case that asks for more may be explored. This and the next two are for cohorts."""
    safe_budget: bool = False
    """The budget must hold in nine cohorts out of ten, and not only on average."""
    exposure_budget: float | None = None
    """What may be lent to one cohort's explored cases, nine times in ten."""

    def __post_init__(self) -> None:
        for key in ("days", "arrivals_per_day", "loss_scale", "max_amount"):
            value = getattr(self, key)
            if value is not None and not _LEAST <= value <= _MOST:
                raise CfstreamError(f"{key} must lie between {_LEAST} and {_MOST:g}, not {value}")
        for key in ("loss", "gain", "exposure_budget"):
            value = getattr(self, key)
            if value is not None and not 0 <= value <= _MOST:
                raise CfstreamError(f"{key} must lie between 0 and {_MOST:g}, not {value}")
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
        if self.furthest_limit is not None and not math.isfinite(self.furthest_limit):
            raise CfstreamError(f"furthest_limit must be a score, not {self.furthest_limit}")
        if self.gain is not None and self.loss is None:
            raise CfstreamError("gain needs loss, in the same unit of money")
