"""The choices that make a weighted band narrow: its epoch, its λ, and each region's share of δ.

They are guesses, and a poor one only widens the band. None may depend on the scores of the
policy's own cases. The baseline is independent of those, so it may be used freely.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cfstream.arrays import Floats
from cfstream.bounds.evidence import Cumulative

_USUAL_EXPLORED_MASS = (0.9, 0.4)
"""By label, S under the threshold before the baseline has its say."""
_FIRST_EPOCH, _EPOCH_GROWTH = 16, 1.125
_USUAL_SIZE, _USUAL_LOG_RANGE = 2500, 2.0
"""δ is spread over the epochs by a Cauchy law in ln n, centred where η is about 0.05."""
_BASELINE_SIGMAS = 3.8
"""About how many standard errors the baseline's limits on β lie from its estimate."""
_SHARING_NATS = 2.0
"""About what the staircase costs."""
_LEAST_REGION_SHARE = 0.07
_PLACES = np.geomspace(1 / 16, 1, 24)


class Bets(NamedTuple):
    """For the exploration region and then the disclosed region."""

    lam: tuple[float, float]
    share: tuple[float, float]


@dataclass(frozen=True, slots=True)
class Guess:
    epsilon: float
    explored_mass: float
    """S just under the threshold."""
    beta_error: float
    """The standard error of β, over 1 − β."""
    shares_delta_with_beta: bool

    @classmethod
    def of(
        cls, epsilon: float, label: int, baseline: Cumulative, edge: int, cut: int, joint: bool
    ) -> "Guess":
        n, under_edge = baseline.total, baseline.at(edge)
        above_edge = n - under_edge + 2
        mass = (baseline.at(cut) - under_edge + 2 * _USUAL_EXPLORED_MASS[label]) / above_edge
        error = math.sqrt((under_edge + 1) / (n + 2) / above_edge) if edge >= 0 else 0.0
        return cls(epsilon, mass, error, joint)

    @property
    def mean_weight(self) -> float:
        """Turns a number of labelled cases into the size of their fair sample."""
        return self.epsilon / (self.epsilon * self.explored_mass + 1 - self.explored_mass)

    def epoch(self, n: float, delta: float) -> tuple[float, float]:
        """The size n0 ≤ n, and the δ, at which a one-look band holds at all times. n0 may be 0."""
        size = n * self.mean_weight
        if size < _FIRST_EPOCH:
            return 0.0, delta
        j = math.floor(math.log(size / _FIRST_EPOCH) / math.log(_EPOCH_GROWTH))
        n0 = min(n, math.ceil(_FIRST_EPOCH * _EPOCH_GROWTH**j / self.mean_weight))
        return n0, delta * epoch_share(j) / math.e

    def bets(self, n: float, nats: float) -> Bets:
        """Each region's λ makes the greatest width least, in a normal model of the band on F."""
        a, size = self.explored_mass, n * self.mean_weight
        # The axes are the region, the λ that is tried, and the place in the region.
        mass = np.array([a, 1 - a])[:, None, None]
        weight = np.array([1, self.epsilon])[:, None, None]
        t = mass * _PLACES
        variance = weight * (1 / t - 2 + mass) + (weight * mass)[::-1]
        lam = np.sqrt(2 * nats / size / variance).transpose(0, 2, 1)
        beta_error = self.beta_error * np.array([1 - t[0], t[1]])
        per_nat = t / (lam * size)
        beta_sigmas: Floats | float = _BASELINE_SIGMAS
        paid: Floats | float = nats
        if self.shares_delta_with_beta:
            beta_sigmas = np.minimum(beta_error / per_nat, _BASELINE_SIGMAS)
            paid = nats + _SHARING_NATS - beta_sigmas**2 / 2
        width = (beta_sigmas * beta_error + paid * per_nat + lam * (t * variance / 2)).max(axis=2)
        best = (0, 1), width.argmin(axis=1)
        low_lam, high_lam = lam[:, :, 0][best].tolist()
        low, high = (width[best] ** 2).tolist()
        share = 1 / (1 + math.exp(nats * (high - low) / max(low, high)))
        share = min(max(share, _LEAST_REGION_SHARE), 1 - _LEAST_REGION_SHARE)
        return Bets((low_lam, high_lam), (share, 1 - share))


def epoch_share(j: int) -> float:
    """These sum to 1 over j = 0, 1, 2, …"""

    def beyond(j: int) -> float:
        distance = math.log(_FIRST_EPOCH * _EPOCH_GROWTH**j / _USUAL_SIZE)
        return math.atan2(_USUAL_LOG_RANGE, distance)

    return (beyond(j) - beyond(j + 1)) / beyond(0)


def rounded_sizes(least: float, most: float) -> list[float]:
    """Every size that one in this range rounds to. Empty if it is too wide to be of use."""
    if least < 1 or most > 16 * least:
        return []
    first, last = (round(2 * math.log2(size)) for size in (least, most))
    return [2 ** (step / 2) for step in range(first, last + 1)]
