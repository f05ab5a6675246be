"""The periods of a calendar, which are numbered from 1970 on."""

import math
import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import lru_cache
from typing import Final, Literal, TypeAlias
from zoneinfo import ZoneInfo

import numpy as np

from cfstream.arrays import Floats, Ints
from cfstream.errors import CfstreamError
from cfstream.times import DAY, parse_moment

Length: TypeAlias = Literal["day", "week", "month", "quarter", "year"]

UNDATED: Final = -(1 << 31)
"""The number of the cohort that holds the cases without a time."""

_EPOCH = date(1970, 1, 1)
_FIRST_MONDAY = -3
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_PER_YEAR = {"day": 366, "week": 53, "month": 12, "quarter": 4, "year": 1}
# A year short of what `datetime` holds at either end, so that every period has a start and an end.
_DAYS = (date(3, 1, 1) - _EPOCH).days, (date(9997, 12, 31) - _EPOCH).days
_MOST_LISTED_DAYS = 4096
_FEW_TIMES, _FEW_PERIODS = 256, 4
_NAMES: dict[Length, re.Pattern[str]] = {
    "year": re.compile(r"([0-9]{4})"),
    "quarter": re.compile(r"([0-9]{4})-Q([1-4])"),
    "month": re.compile(r"([0-9]{4})-([0-9]{2})"),
    "week": re.compile(r"([0-9]{4})-W([0-9]{2})"),
    "day": re.compile(r"([0-9]{4})-([0-9]{2})-([0-9]{2})"),
}


def zone_of(name: str) -> tzinfo:
    if name.upper() in ("UTC", "Z"):
        return UTC
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise CfstreamError(
            f'"{name[:60]}" is not a time zone: write one such as "UTC" or "Europe/Lisbon"'
        ) from None


@dataclass(frozen=True, slots=True)
class Calendar:
    length: Length
    zone: str = "UTC"

    @property
    def per_year(self) -> int:
        return _PER_YEAR[self.length]

    def numbers(self, times: Floats, written_days: Floats | None = None) -> Ints:
        """Each time's period. A date that was written without a time stays on its day."""
        if written_days is None and len(times) > _FEW_TIMES:
            first, last = self.numbers(np.array([times.min(), times.max()])).tolist()
            if first != UNDATED and last - first < _FEW_PERIODS:
                numbers = np.full(len(times), first)
                for later in range(first + 1, last + 1):
                    numbers += times >= self.start(later)
                return numbers
        undated = np.isnan(times)
        if undated.all():
            return np.full(len(times), UNDATED)
        if undated.any():
            times = np.where(undated, times[undated.argmin()], times)
        days = self._local_days(times)
        if written_days is not None:
            days = np.where(np.isnan(written_days), days, written_days.clip(*_DAYS)).astype(
                np.int64
            )
        listed, at = _distinct(days)
        numbers = self._of_days(listed).take(at)
        numbers[undated] = UNDATED
        return numbers

    def number(self, time: float) -> int:
        return int(self.numbers(np.array([time]))[0])

    def start(self, number: int) -> float:
        return _midnight(self.zone, (self._first_day(number) - _EPOCH).days)

    def name(self, number: int) -> str:
        day = self._first_day(number)
        if self.length == "week":
            return "{:04}-W{:02}".format(*day.isocalendar()[:2])
        if self.length == "quarter":
            return f"{day.year:04}-Q{(day.month + 2) // 3}"
        return day.isoformat()[: {"year": 4, "month": 7, "day": 10}[self.length]]

    def span(self, text: str) -> tuple[float, float]:
        """The start and end of a period of any length, given its name, or one time twice.

        >>> Calendar("month").span("1970-Q1")
        (0.0, 7776000.0)
        """
        for length, pattern in _NAMES.items():
            if found := pattern.fullmatch(text.strip().upper()):
                calendar = Calendar(length, self.zone)
                day = _named_day(length, [int(part) for part in found.groups()], text)
                number = int(calendar._of_days(np.array([day]).clip(*_DAYS))[0])
                return calendar.start(number), calendar.start(number + 1)
        if not re.match(r" *[0-9]{4}-?[0-9]{2}-?[0-9]{2}[Tt ]", text):
            raise _not_a_period(text)
        return (parse_moment(text),) * 2

    def _local_days(self, times: Floats) -> Ints:
        days = np.floor(times / DAY).clip(*_DAYS).astype(np.int64)
        if zone_of(self.zone) is UTC:
            return days
        listed, at = _distinct(days)
        starts, ends = (
            np.array([_midnight(self.zone, day + ahead) for day in listed.tolist()]).take(at)
            for ahead in (0, 1)
        )
        return days + (times >= ends) - (times < starts)

    def _of_days(self, days: Ints) -> Ints:
        if self.length in _MONTHS:
            months = days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
            return months // _MONTHS[self.length]
        return days if self.length == "day" else (days - _FIRST_MONDAY) // 7

    def _first_day(self, number: int) -> date:
        if self.length in _MONTHS:
            years, month = divmod(number * _MONTHS[self.length], 12)
            return date(1970 + years, month + 1, 1)
        return _EPOCH + timedelta(number if self.length == "day" else 7 * number + _FIRST_MONDAY)


@dataclass(frozen=True, slots=True)
class Span:
    """The decisions from `start` on and before `end`."""

    start: float = -math.inf
    end: float = math.inf

    @classmethod
    def of(cls, calendar: Calendar, first: str | None, last: str | None) -> "Span":
        """A period's name stands for all of it, at either end."""
        start = -math.inf if first is None else calendar.span(first)[0]
        end = math.inf if last is None else calendar.span(last)[1]
        if start >= end:
            raise CfstreamError(f"there is no time from {first} to {last}: give the earlier first")
        return cls(start, end)

    def meets(self, start: float, end: float) -> bool:
        return start < self.end and end > self.start

    def cuts(self, start: float, end: float) -> bool:
        return start < self.start < end or start < self.end < end


@lru_cache(maxsize=1 << 14)
def _midnight(zone: str, day: int) -> float:
    first = _EPOCH + timedelta(day)
    return datetime(first.year, first.month, first.day, tzinfo=zone_of(zone)).timestamp()


def _distinct(days: Ints) -> tuple[Ints, Ints]:
    """A short list that holds every one of the days, and each one's place in it."""
    first, last = int(days.min()), int(days.max())
    if last - first < min(_MOST_LISTED_DAYS, len(days)):
        return np.arange(first, last + 1), days - first
    listed, at = np.unique(days, return_inverse=True)
    return listed, at


def _named_day(length: Length, parts: list[int], text: str) -> int:
    year, second, third = [*parts, 1, 1][:3]
    try:
        if length == "week":
            return (date.fromisocalendar(year, second, 1) - _EPOCH).days
        return (date(year, 3 * second if length == "quarter" else second, third) - _EPOCH).days
    except ValueError:
        raise _not_a_period(text) from None


def _not_a_period(text: str) -> CfstreamError:
    return CfstreamError(
        f'"{text[:60]}" is neither a period, such as 2009, 2009-Q2, 2009-05, 2009-W19 or '
        "2009-05-04, nor a time such as 2009-05-04T09:00:00Z"
    )
