"""Round numbers: a policy that goes into a meeting should be easy to say."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

_SIGNIFICANDS = (*range(100, 200, 5), *range(200, 500, 10), *range(500, 1000, 20))


def ladder(above: float, top: float) -> tuple[float, ...]:
    """Round numbers 2 to 5% apart, from just over `above` to exactly `top`.

    >>> ladder(0.1, 0.123)
    (0.105, 0.11, 0.115, 0.12, 0.123)
    """
    decades = range(math.floor(math.log10(above)) - 2, math.ceil(math.log10(top)) - 1)
    rungs = (float(f"{digits}e{decade}") for decade in decades for digits in _SIGNIFICANDS)
    return (*(rung for rung in rungs if above < rung < top), top)


def roundest(above: float, top: float) -> float:
    """The highest of the shortest decimals in (above, top].

    >>> roundest(0.0437, 0.0512), roundest(600, 605), roundest(-2.75, -2.61)
    (0.05, 605.0, -2.7)
    """
    exact = Decimal(repr(float(top)))
    coarsest = max(exact.adjusted(), Decimal(float(above)).adjusted()) + 1
    for place in range(coarsest, exact.adjusted() - 17, -1):
        rounded = float(exact.scaleb(-place).to_integral_value(ROUND_FLOOR).scaleb(place))
        if above < rounded:
            return rounded + 0.0
    return float(top)


def rounded_up(value: float, digits: int = 2) -> float:
    """To so many significant digits.

    >>> rounded_up(0.06123, 3), rounded_up(45_000), rounded_up(45_001)
    (0.0613, 45000.0, 46000.0)
    """
    exact = Decimal(repr(float(value)))
    place = exact.adjusted() - digits + 1
    return float(exact.scaleb(-place).to_integral_value(ROUND_CEILING).scaleb(place))
