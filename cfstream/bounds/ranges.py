"""Refusing arguments outside the range that a formula is meant for. NaN is outside every range."""

import numpy as np
from numpy.typing import ArrayLike

from cfstream.arrays import Floats
from cfstream.errors import CfstreamError

MOST_CASES = 10**15


def require_count(name: str, value: float, least: int = 0) -> None:
    if not least <= value <= MOST_CASES:
        raise CfstreamError(f"{name} must be a count from {least} to 10^15, not {value}")


def require_share(name: str, value: float) -> None:
    if not 0 <= value <= 1:
        raise CfstreamError(f"{name} must lie in [0, 1], not {value}")


def require_delta(delta: float) -> None:
    if not 0 < delta < 1:
        raise CfstreamError(f"delta must lie strictly between 0 and 1, not {delta}")


def require_nonnegative(name: str, value: float) -> None:
    if not 0 <= value < float("inf"):
        raise CfstreamError(f"{name} must be a finite number, 0 or more, not {value}")


def score_array(name: str, values: ArrayLike, least: int = 0) -> Floats:
    try:
        scores = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise CfstreamError(f"{name} must be a list of numbers") from None
    if scores.ndim != 1 or not np.isfinite(scores).all():
        raise CfstreamError(f"{name} must be a flat list of finite numbers")
    if len(scores) < least:
        raise CfstreamError(f"{name} must hold at least {least} score")
    return scores
