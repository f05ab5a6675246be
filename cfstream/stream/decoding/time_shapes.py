"""Written dates and times, read a whole shape at a time.

A text's shape is the text with each digit turned to 0. Texts of one shape have their year, month
and so on in the same places, so a pattern is matched once and numpy does the arithmetic.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Final

import numpy as np
from numpy.typing import NDArray

from cfstream.arrays import Bools, Floats, Ints
from cfstream.interfaces import spelt
from cfstream.stream.decoding.table import BadValueError

DAY: Final = 86400
TO_SHAPE: Final = bytes.maketrans(b"123456789", b"000000000")

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_WEEKDAY = r"\s*(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?"
_CLOCK = (
    r"(?:(?:t|,?\s+|:)(?P<hour>00?):(?P<minute>00)(?::(?P<second>00)(?:[.,](?P<fraction>0+))?)?"
    r"\s*(?:(?P<half>[ap])\.?m\.?)?)?"
    r"(?:\s*(?P<utc>z|utc|gmt)?"
    r"(?:\s*(?P<sign>[+-])(?P<zone_hour>00?)(?::?(?P<zone_minute>00))?)?)(?:\[[\w/+-]+\])?\s*"
)
_DATES = (
    r"(?P<year>0000)(?P<mark>[-/.])(?P<month>00?)(?P=mark)(?P<day>00?)",
    r"(?P<first>00?)(?P<mark>[-/.])(?P<middle>00?)(?P=mark)(?P<last>0000|00)",
    r"(?P<day>00?)(?:st|nd|rd|th|\.)?[-/ ]?(?P<name>[a-z]{3,9})\.?,?[-/ ]?(?P<year>0000|00)",
    r"(?P<name>[a-z]{3,9})\.?[- ](?P<day>00?)(?:st|nd|rd|th)?(?:,? |-)(?P<year>0000)",
    r"(?P<name>[a-z]{3,9})[- ](?P<year>0000)",
    r"(?P<name>[a-z]{3,9})\.?[/, ]{0,2}(?P<year>0000)",
    r"(?P<year>0000)[- ](?P<name>[a-z]{3,9})",
)
# Compiled at first use, since many runs read no time at all.
_PATTERNS = (
    *(_WEEKDAY + date + _CLOCK for date in _DATES),
    r"(?P<year>0000)(?P<month>00)(?P<day>00)t(?P<hour>00)(?P<minute>00)(?P<second>00)(?P<utc>z)?",
    r"\s*(?P<year>0000)[-/m](?P<month>00)\s*",
    r"\s*(?P<month>00?)[-/](?P<year>0000)\s*",
)
_WORDS = ("name", "half", "utc", "sign", "mark")
_PARTS = {"d": "day", "m": "month", "y": "year"}

# Days since 1970 at the start of each month of the years 0 to 9999.
_MONTH_STARTS = (
    np.arange(-1970 * 12, 8030 * 12 + 1).astype("M8[M]").astype("M8[D]").astype(np.int64)
)


@dataclass(frozen=True, slots=True)
class TimeShape:
    spans: Mapping[str, tuple[int, int]]
    month: int | None
    """If the shape names it."""
    half: str | None
    """"a" or "p" on a 12-hour clock."""
    zone_sign: int | None
    """None without a zone."""

    @classmethod
    def of(cls, shape: bytes, date_order: str | None) -> "TimeShape":
        text = shape.decode("latin-1").lower()
        found = next(
            filter(None, (re.fullmatch(pattern, text, re.ASCII) for pattern in _PATTERNS)), None
        )
        if found is None:
            raise BadValueError(not_a_time())
        words = found.groupdict()
        spans = {key: found.span(key) for key, word in words.items() if word and key not in _WORDS}
        if "first" in spans:
            if date_order is None:
                raise BadValueError(no_order())
            for letter, key in zip(date_order, ("first", "middle", "last"), strict=True):
                spans[_PARTS[letter]] = spans.pop(key)
        month = None
        if name := words.get("name"):
            month = next((n for n, full in enumerate(_MONTHS, 1) if full.startswith(name)), None)
            if month is None:
                raise BadValueError(not_a_time())
        sign = {"+": 1, "-": -1}.get(words.get("sign") or "", 0 if words.get("utc") else None)
        return cls(spans, month, words.get("half"), sign)

    @property
    def has_clock(self) -> bool:
        return "hour" in self.spans

    def seconds(self, texts: NDArray[np.uint8]) -> tuple[Floats, Bools]:
        """Seconds since 1970 for a row of bytes each, and which rows are on the calendar."""

        def part(key: str, absent: int = 0) -> Ints:
            if key not in self.spans:
                return np.full(1, absent)
            start, stop = self.spans[key]
            value = texts[:, start].astype(np.int64)
            for column in range(start + 1, min(stop, start + 9)):
                value *= 10
                value += texts[:, column]
            value -= int("1" * min(stop - start, 9)) * ord("0")
            return value

        def width(key: str) -> int:
            start, stop = self.spans.get(key, (0, 0))
            return stop - start

        year, month, day = part("year"), part("month", self.month or 0), part("day", 1)
        if width("year") <= 2:
            year += np.where(year < 69, 2000, 1900)
        months = year * 12 + month - 1
        days = _MONTH_STARTS.take(months, mode="clip") + (day - 1)
        valid = (year >= 1) & (month >= 1) & (month <= 12) & (day >= 1)
        valid &= days < _MONTH_STARTS.take(months + 1, mode="clip")

        hour, minute, second = part("hour"), part("minute"), part("second")
        if self.half:
            valid &= (hour >= 1) & (hour <= 12)
            hour = hour % 12 + (12 if self.half == "p" else 0)
        zone_hour, zone_minute = part("zone_hour"), part("zone_minute")
        valid &= (hour < 24) & (minute < 60) & (second <= 60)
        valid &= (zone_hour < 24) & (zone_minute < 60)
        ahead = (self.zone_sign or 0) * (zone_hour * 3600 + zone_minute * 60)
        whole = days * DAY + (hour * 3600 + minute * 60 + second - ahead)
        return whole + part("fraction") / 10.0 ** min(width("fraction"), 9), valid


def not_a_time() -> str:
    return (
        f"is not a date or time; write it like 2026-03-04T12:00:00Z, or set {spelt('time_format')}"
    )


def no_order() -> str:
    return f'may have its day or its month first; set {spelt("date_order")} to "dmy" or "mdy"'
