"""The score cells and the strata of chance that cohorts count in.

Both are part of the state's format: changing either needs a migration.
"""

from functools import cache, lru_cache
from typing import Final

import numpy as np

from cfstream.arrays import Floats, Ints
from cfstream.monitor.counting.score_grid import Points

UNIT: Final = 10**9
"""Fractions are summed as whole multiples of 1/UNIT, so that any order gives the same bits."""

NO_CHANCE: Final = 0
CERTAIN: Final = 63
LEAST_CHANCES: Final = np.array(
    [digits / 10**places for places in range(10, 1, -1) for digits in (10, 15, 20, 30, 50, 70)]
    + [0.85, 0.95, 1.0]
)
"""Stratum s holds the chances from entry s − 1 up to entry s. A lesser one counts as none."""

HEAVY: Final = 1 / LEAST_CHANCES[:-1]
LIGHT: Final = 1 / LEAST_CHANCES[1:]

_SPARSE = np.arange(100, 1000, 50)
_TWO_DIGITS = np.arange(100, 1000, 10)
_DENSE = np.concatenate([np.arange(100, 200), np.arange(200, 500, 2), np.arange(500, 1000, 5)])


@lru_cache(maxsize=16)
def score_points(cuts: tuple[float, ...], *, fine: bool) -> Points:
    """The fine grid is for a whole cohort, and the other for its segments."""
    fixed = _fixed_scores(fine=fine)
    if cuts and np.isin(cuts, fixed).all():
        return score_points((), fine=fine)
    return Points(np.union1d(fixed, cuts))


def off_grid(cuts: tuple[float, ...]) -> tuple[float, ...]:
    """Those at which counts are not exact unless they are asked for."""
    return tuple(np.setdiff1d(cuts, _fixed_scores(fine=False)).tolist())


def strata_of(chances: Floats) -> tuple[Ints, Ints]:
    """Each chance's stratum, and the share of it, in UNITs, that takes the light weight."""
    cells = _chance_points().cells(chances)
    strata, heavy, scale = _by_chance_cell()
    weights = 1 / np.maximum(chances, LEAST_CHANCES[0])
    return strata.take(cells), ((heavy.take(cells) - weights) * scale.take(cells) + 0.5).astype(
        np.int64
    )


@cache
def _by_chance_cell() -> tuple[Ints, Floats, Floats]:
    strata = (np.arange(2 * len(LEAST_CHANCES) + 1) + 1) // 2
    heavy, scale = (np.r_[0, each, 0][strata] for each in (HEAVY, UNIT / (HEAVY - LIGHT)))
    return np.where(strata < len(LEAST_CHANCES), strata, CERTAIN), heavy, scale


@cache
def _chance_points() -> Points:
    return Points(LEAST_CHANCES)


@cache
def _fixed_scores(*, fine: bool) -> Floats:
    """Decimals, so that scorecards and rounded probabilities are points and their ties exact."""
    if fine:
        digits = dict.fromkeys(range(-6, 7), _TWO_DIGITS) | dict.fromkeys(range(-2, 2), _DENSE)
        digits[2] = np.arange(100, 1000)
    else:
        digits = dict.fromkeys(range(-2, 4), _TWO_DIGITS) | {2: np.arange(100, 1000, 5)}
    decimals = [_decade(digits.get(decade, _SPARSE), decade) for decade in range(-12, 12)]
    # Confident classifiers crowd against 1 as they do against 0.
    near_one = [(10**places - _SPARSE) / 10**places for places in range(5, 11)]
    positive = np.concatenate([*decimals, *near_one])
    return np.unique(np.concatenate([-positive, [0.0], positive]))


def _decade(digits: Ints, decade: int) -> Floats:
    return np.array([float(f"{each}e{decade - 2}") for each in digits.tolist()])
