"""The bounds for IID data that Figures 6 and 7 of the censored-feedback paper compare with."""

import math
from typing import NamedTuple

from cfstream.bounds.papers.theorems import dkw_eta


class ComparisonBounds(NamedTuple):
    hoeffding: float
    glivenko_cantelli: float
    vc_binomial: float
    vc_polynomial: float


def comparison_bounds(delta: float, n: float) -> ComparisonBounds:
    """The η at which each of four bounds, for a threshold classifier on n IID cases, equals δ.

    - `hoeffding` (and Azuma): 2·exp(−2nη²)
    - `glivenko_cantelli`: 8·(n + 1)·exp(−nη²/32)
    - `vc_binomial`: 4·S(2n)·exp(−nη²/8), with S(N) = C(N, 0) + C(N, 1)
    - `vc_polynomial`: 8·(n + 1)²·exp(−nη²/32)

    **None of them holds under censored feedback**: they go to 0 while the error does not.

    >>> [round(eta, 3) for eta in comparison_bounds(0.05, n=25_000)]
    [0.009, 0.139, 0.07, 0.18]
    """
    hoeffding = dkw_eta(delta, n)

    def solved(factor: float, divisor: float) -> float:
        return math.sqrt(divisor * (math.log(factor) - math.log(delta)) / n)

    return ComparisonBounds(
        hoeffding,
        glivenko_cantelli=solved(8 * (n + 1), 32),
        vc_binomial=solved(4 * (2 * n + 1), 8),
        vc_polynomial=solved(8 * (n + 1) ** 2, 32),
    )
