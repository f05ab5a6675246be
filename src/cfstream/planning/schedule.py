"""Arrivals, days and dates."""

import math

from cfstream.errors import CfstreamError
from cfstream.monitor.durations import format_moment, parse_moment
from cfstream.planning.numbers import rounded_up
from cfstream.planning.results import Milestone
from cfstream.planning.settings import MAX_ARRIVALS, PlanSettings
from cfstream.planning.situation import DAY, Situation

_FEWEST_USUAL = 10_000
_LAST_DATE = parse_moment("9999-01-01")


def stated_arrivals(situation: Situation, settings: PlanSettings) -> int | None:
    """The arrivals whose outcomes are in by the user's deadline, if there is one."""
    if settings.days is None:
        return settings.arrivals
    if situation.arrivals_per_day is None:
        raise CfstreamError(
            "a deadline in days needs arrivals_per_day, since no event times tell the rate"
        )
    deciding = settings.days - situation.maturity_days
    if deciding <= 0:
        raise CfstreamError(
            f"no new outcome is in within {settings.days:g} days, since maturity is "
            f"{situation.settings.maturity}: give more days than that"
        )
    return max(1, math.floor(min(deciding * situation.arrivals_per_day, MAX_ARRIVALS)))


def usual_arrivals(situation: Situation) -> int:
    """A first deadline where the user gave none: about as many arrivals again."""
    return round(rounded_up(max(situation.arrivals / situation.settings.sample, _FEWEST_USUAL), 1))


def milestone(situation: Situation, arrivals: int) -> Milestone:
    """When the outcomes of so many further arrivals are in."""
    if situation.arrivals_per_day is None:
        return Milestone(arrivals=arrivals)
    days = arrivals / situation.arrivals_per_day + (situation.maturity_days if arrivals else 0)
    date = None
    if situation.start is not None and situation.start + days * DAY < _LAST_DATE:
        date = format_moment(situation.start + math.ceil(days) * DAY)[: len("2026-03-04")]
    return Milestone(arrivals=arrivals, days=days, date=date)
