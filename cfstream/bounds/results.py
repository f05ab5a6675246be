"""What the certified bounds return, facing the same way as their evidence."""

from dataclasses import dataclass

from cfstream.arrays import Floats


@dataclass(frozen=True, slots=True)
class CdfBound:
    """Limits on P(X ≤ knot | label). They never fall, and `lower` never exceeds `upper`."""

    lower: Floats
    upper: Floats
    eta: float
    """Half the band's greatest width, between the knots too."""
    floor: float
    """A forecast of the part of η that no further arrival under the policy in force removes."""
    reachable: float
    """η without the stream's sampling error, at today's share of missing labels and resolution."""
    overlap: float = 1.0
    """The least at any score, as `bounds.overlap` defines it. Under 0 the band is a hull."""


@dataclass(frozen=True, slots=True)
class Interval:
    lower: float
    upper: float
    estimate: float | None = None
    """Has no guarantee, and is None where the data say nothing about part of the figure."""

    @classmethod
    def around(cls, estimate: float | None, lower: float, upper: float) -> "Interval":
        """An estimate that lies outside its limits is moved to the nearer one."""
        return cls(lower, upper, None if estimate is None else min(max(estimate, lower), upper))

    def opposite(self) -> "Interval":
        """The interval for one minus the rate."""
        estimate = None if self.estimate is None else 1 - self.estimate
        return Interval(1 - self.upper, 1 - self.lower, estimate)


@dataclass(frozen=True, slots=True)
class ErrorRateBound:
    interval: Interval
    floor: float | None = None
    """A forecast of the half-width that waiting leaves, where the target applies to it."""
    reachable: float | None = None
    upper_if_monotone: float | None = None
    overlap: float = 1.0


@dataclass(frozen=True, slots=True)
class RateBounds:
    """Conditional rates at the threshold θ in force. One that is undefined is None."""

    bad_among_accepted: Interval | None
    """P(Y=0 | X ≥ θ)"""
    bad_among_explored: Interval | None
    """P(Y=0 | edge ≤ X < θ)"""
    bad_among_declined: Interval | None
    """P(Y=0 | X < θ)"""
    declined_among_good: Interval | None
    """P(X < θ | Y=1)"""
    accepted_among_bad: Interval | None
    """P(X ≥ θ | Y=0)"""


@dataclass(frozen=True, slots=True)
class ReconciledRates:
    rates: RateBounds
    overlap: float = 1.0
    """The least of the rates that do not come from a band."""
