"""Numbers, policies and users' text, as people read them. Rounding never narrows a bound."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Decimal

from cfstream.policy import Direction
from cfstream.snapshot import TierReport
from cfstream.times import describe_moment

UNKNOWN = "unknown"

_MOST_PLACES = 6
# Controls, line and paragraph separators, marks that reorder text, and lone surrogates.
_UNPRINTABLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


def composed(text: str) -> str:
    """One spelling for an accented letter, which macOS may save as two characters."""
    return unicodedata.normalize("NFC", text)


def printable(text: str) -> str:
    """Text with whatever could move a cursor or reorder a line spelt out as an escape."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def percent(value: float | None, rounding: str = ROUND_HALF_EVEN) -> str:
    """With one decimal, or as many as it takes to show two digits of a small rate."""
    if value is None:
        return UNKNOWN
    points = _decimal(value) * 100
    text = _rounded(points, max(1, _places_for_two_digits(points)), rounding)
    return f"{text}%" if Decimal(text) else "0.0%"


def interval(lower: float | None, upper: float | None, between: str = " to ") -> str:
    if lower is None or upper is None:
        return UNKNOWN
    return f"{percent(lower, ROUND_FLOOR)}{between}{percent(upper, ROUND_CEILING)}"


def bound(value: float | None, target: float | None = None) -> str:
    """η or a floor, rounded up, with enough decimals to stay on its own side of the target."""
    if value is None:
        return UNKNOWN
    exact = _decimal(value)
    places = max(3, _places_for_two_digits(exact))
    if target is not None:
        places = max(places, -int(_decimal(target).as_tuple().exponent))
    return _rounded(exact, places, ROUND_CEILING)


def setting(value: float) -> str:
    """A number that the user chose, or will paste: in full."""
    return repr(float(value)).removesuffix(".0")


def amount(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def chance(share: float) -> str:
    """A share that was chosen, not measured."""
    return f"{share * 100:.3g}%"


def explored(tiers: Sequence[TierReport], accept: Direction) -> str:
    """Who is accepted by the coin, as in "20% of declined cases down to 0.05"."""
    onward = "down" if accept == "above" else "up"
    parts: list[str] = []
    for tier in tiers:
        if tier.limit is None:
            whom = "all the rest" if parts else "all declined cases"
        else:
            whom = f"{'the rest' if parts else 'declined cases'} {onward} to {setting(tier.limit)}"
        parts.append(f"{chance(tier.epsilon)} of {whom}")
    return " and ".join(parts)


def some_of(names: Sequence[str], most: int = 6) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def since(moment: str | None) -> str:
    """To follow the name of a figure."""
    return f" since {describe_moment(moment)}" if moment else ""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _decimal(value: float) -> Decimal:
    # From the shortest repr, or the float nearest to 0.08 would be rounded up to 0.081.
    return Decimal(repr(float(value) + 0.0))


def _places_for_two_digits(value: Decimal) -> int:
    return min(1 - value.adjusted(), _MOST_PLACES) if value else 0


def _rounded(value: Decimal, places: int, rounding: str) -> str:
    return f"{value.quantize(Decimal(1).scaleb(-min(places, 20)), rounding):f}"
