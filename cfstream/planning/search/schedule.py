"""Arrivals, days and dates."""

import math

from cfstream.errors import CfstreamError
from cfstream.planning.numbers import rounded_up
from cfstream.planning.results import Milestone
from cfstream.planning.settings import MAX_ARRIVALS, PlanSettings
from cfstream.planning.start import DAY, PlanStart
from cfstream.times import format_moment, parse_moment

_FEWEST_USUAL = 10_000
_LAST_DATE = parse_moment("9999-01-01")


def stated_arrivals(origin: PlanStart, settings: PlanSettings) -> int | None:
    """The arrivals whose outcomes are in by the user's deadline, if there is one."""
    if settings.days is None:
        return settings.arrivals
    if origin.arrivals_per_day is None:
        raise CfstreamError(
            "a deadline in days needs arrivals_per_day, since no event times tell the rate"
        )
    deciding = settings.days - origin.maturity_days
    if deciding <= 0:
        raise CfstreamError(
            f"no new outcome is in within {settings.days:g} days, since maturity is "
            f"{origin.settings.maturity}: give more days than that"
        )
    return max(1, math.floor(min(deciding * origin.arrivals_per_day, MAX_ARRIVALS)))


def usual_arrivals(origin: PlanStart) -> int:
    """A first deadline where the user gave none: about as many arrivals again."""
    return round(rounded_up(max(origin.arrivals / origin.settings.sample, _FEWEST_USUAL), 1))


def milestone(origin: PlanStart, arrivals: int) -> Milestone:
    """When the outcomes of so many further arrivals are in."""
    if origin.arrivals_per_day is None:
        return Milestone(arrivals=arrivals)
    days = arrivals / origin.arrivals_per_day + (origin.maturity_days if arrivals else 0)
    date = None
    if origin.start is not None and origin.start + days * DAY < _LAST_DATE:
        date = format_moment(origin.start + math.ceil(days) * DAY)[: len("2026-03-04")]
    return Milestone(arrivals=arrivals, days=days, date=date)
