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
_POWERS = np.array([float(10**power) for power in range(23)])


def as_written(values: Floats) -> Floats:
    """Each float32 of a short number as that number, so that 0.7 meets a threshold of 0.7.

    It goes by value, since the type is lost on the way through a frame, Avro, JSON or CSV.

    >>> as_written(np.array([0.699999988079071, 0.69999999])).tolist()
    [0.7, 0.69999999]
    """
    with np.errstate(over="ignore", invalid="ignore"):
        rows = np.flatnonzero(values.astype(np.float32) == values)
    found = values[rows]
    size = np.abs(found)
    inexact = (found != np.rint(found)) & (size > 1e-15) & (size < 10.0**_FLOAT32_DIGITS)
    if not inexact.any():
        return values
    rows, found = rows[inexact], found[inexact]
    scale = _POWERS[_FLOAT32_DIGITS - 1 - np.floor(np.log10(size[inexact])).astype(np.int64)]
    short = np.rint(found * scale) / scale
    values = values.copy()
    values[rows] = np.where(short.astype(np.float32) == found, short, found)
    return values


def one_as_written(value: float) -> float:
    """`as_written` for one number."""
    if not 1e-15 < abs(value) < 10.0**_FLOAT32_DIGITS or float(np.float32(value)) != value:
        return value
    return float(as_written(np.array([value]))[0])
