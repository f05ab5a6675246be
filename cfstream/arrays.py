"""Short names for the numpy array types that pass between layers."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Bools: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Digests: TypeAlias = NDArray[np.uint64]
Ternary: TypeAlias = NDArray[np.int8]
"""0, 1, or −1 where the value is absent."""


_FLOAT32_DIGITS = 6
"""Every number of up to this many digits can be recovered from its float32."""
_POWERS = np.array([float(10**power) for power in range(29)])
# How far printing moves a float32: nine digits as C and SQL write it, or pandas's ten places.
_NINE_DIGITS, _TEN_PLACES = 5.1e-9, 5.1e-11


def as_written(values: Floats) -> Floats:
    """Each float32 of a short number as that number, so that 0.7 meets a threshold of 0.7.

    It goes by value, since the type is lost on the way through a frame, Avro, JSON or CSV.

    >>> as_written(np.array([0.699999988079071, 0.6999999881, 0.69999999])).tolist()
    [0.7, 0.7, 0.69999999]
    """
    with np.errstate(over="ignore", invalid="ignore"):
        narrow = values.astype(np.float32)
        error = np.abs((narrow - values).astype(np.float32))
        is_near = error <= np.abs(narrow) * _NINE_DIGITS + _TEN_PLACES
        rows = np.flatnonzero(is_near & (narrow != np.rint(narrow)))
    size = np.abs(values[rows])
    rows = rows[(size > 1e-15) & (size < 10.0**_FLOAT32_DIGITS)]
    found, narrow = values[rows], narrow[rows]
    places = _FLOAT32_DIGITS - 1 - np.floor(np.log10(np.abs(found))).astype(np.int64)
    short = np.rint(found * _POWERS[places]) / _POWERS[places]
    moved = np.flatnonzero((short.astype(np.float32) == narrow) & (short != found))
    moved = moved[narrow[moved] != short[moved]]
    if not len(moved):
        return values
    moved = moved[_is_printed(found[moved], narrow[moved].astype(np.float64), places[moved])]
    values = values.copy()
    values[rows[moved]] = short[moved]
    return values


def _is_printed(found: Floats, exact: Floats, places: Ints) -> Bools:
    """Whether each is `exact`, rounded to nine digits or more, or to ten places or more."""
    error = np.abs(found - exact)
    more = np.arange(1, 9)[:, None]
    scale = _POWERS[places + more]
    is_rounded = (np.rint(found * scale) / scale == found) & (error * scale <= 0.51)
    is_rounded &= (more >= 3) | (places + more >= 10)
    fits: Bools = is_rounded.any(axis=0) | (error <= np.abs(exact) * 1e-14)
    return fits


def one_as_written(value: float) -> float:
    """`as_written` for one number."""
    if not 1e-15 < (size := abs(value)) < 10.0**_FLOAT32_DIGITS:
        return value
    narrow = float(np.float32(value))
    if abs(narrow - value) > size * _NINE_DIGITS + _TEN_PLACES:
        return value
    short = float(f"{value:.{_FLOAT32_DIGITS}g}")
    if short == value or float(np.float32(short)) != narrow:
        return value
    return float(as_written(np.array([value]))[0])
