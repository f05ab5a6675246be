"""Durations and moments as settings spell them. Inside, both are seconds."""

import re
from datetime import UTC, datetime

from cfstream.errors import CfstreamError, placed

DAY = 86_400
UNITS = {"y": 365 * DAY, "w": 7 * DAY, "d": DAY, "h": 3_600, "m": 60, "s": 1}
_PART = re.compile(r"(\d{1,12}(?:\.\d{1,9})?) ?([ywdhms]) ?", re.ASCII)
_LONGEST = 100 * UNITS["y"]
_FIRST_SECOND = datetime(1, 1, 1, tzinfo=UTC).timestamp()
_LAST_SECOND = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC).timestamp()


def parse_duration(text: str) -> float:
    """Seconds in a duration such as "90d" or "1h30m".

    >>> parse_duration("1h30m")
    5400.0
    """
    # A capital M is often meant as months, which have no fixed length.
    spelled = text.strip() if "M" in text else text.strip().lower()
    if not re.fullmatch(f"(?:{_PART.pattern})+", spelled, re.ASCII):
        raise CfstreamError(
            f'"{text}" is not a duration: write a number and a unit, such as "90d" '
            "(s, m for minutes, h, d, w or y; give months in days)"
        )
    seconds = sum(float(number) * UNITS[unit] for number, unit in _PART.findall(spelled))
    if seconds > _LONGEST:
        raise CfstreamError(f'"{text}" is longer than 100 years')
    return seconds


def duration_of(key: str, text: str) -> float:
    with placed(key):
        return parse_duration(text)


def parse_moment(text: str) -> float:
    """Seconds since 1970 of an ISO date, which starts at midnight UTC, or of a time with a zone."""
    spelled = text.strip().upper()
    try:
        moment = datetime.fromisoformat(spelled)
    except ValueError:
        raise CfstreamError(
            f'"{text}" is not a date such as 2026-03-04 or a time such as 2026-03-04T09:00:00Z'
        ) from None
    if moment.tzinfo is None:
        if len(spelled) > len("2026-03-04"):
            raise CfstreamError(f'"{text}" has no time zone: add Z or an offset such as +01:00')
        moment = moment.replace(tzinfo=UTC)
    return moment.timestamp()


def format_moment(seconds: float) -> str:
    """A time beyond the calendar is written as its first or last second."""
    seconds = min(max(seconds, _FIRST_SECOND), _LAST_SECOND)
    return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")


def describe_moment(moment: str) -> str:
    """An RFC 3339 time for a sentence.

    >>> describe_moment("2026-03-04T00:00:00Z"), describe_moment("2026-03-04T09:30:10Z")
    ('2026-03-04', '2026-03-04 09:30 UTC')
    """
    return f"{datetime.fromisoformat(moment):%Y-%m-%d %H:%M} UTC".replace(" 00:00 UTC", "")


def describe_duration(seconds: float) -> str:
    """A rough length of time for a sentence, such as "3 days"."""
    for unit, word in (("y", "year"), ("d", "day"), ("h", "hour"), ("m", "minute")):
        if seconds >= 2 * UNITS[unit]:
            return f"{round(seconds / UNITS[unit]):,} {word}s"
    return "a minute or two"
