"""A policy as the bounds see it: high scores are accepted, and label 1 is the good outcome.

`accept = "below"` is mirrored here and nowhere else on the way in.
"""

import math
from dataclasses import dataclass

import numpy as np

from cfstream.arrays import Floats, Ternary
from cfstream.events.batch import ABSENT
from cfstream.policy import Direction, Policy, Tier, all_tiers, least_chance


def facing_scores(scores: Floats, accept: Direction) -> Floats:
    return scores if accept == "above" else -scores


def facing_labels(labels: Ternary, accept: Direction) -> Ternary:
    return labels if accept == "above" else np.where(labels == ABSENT, labels, 1 - labels)


def facing_label(label: int, accept: Direction) -> int:
    """Its own inverse."""
    return label if accept == "above" else 1 - label


def facing_cut(cut: float | None, accept: Direction) -> float:
    """The least mirrored score within a threshold or limit: x < c exactly when −x ≥ next(−c)."""
    if cut is None or math.isinf(cut):
        return -math.inf
    return float(cut) if accept == "above" else math.nextafter(-cut, math.inf)


@dataclass(frozen=True, slots=True)
class OrientedPolicy:
    threshold: float
    limits: tuple[float, ...]
    """Where each tier of exploration starts, rising."""
    chances: tuple[float, ...]
    """Each tier's least."""
    tiers_by_amount: tuple[Tier, ...] = ()
    """All the tiers in the same order, if any goes by amount."""

    @classmethod
    def of(cls, policy: Policy) -> "OrientedPolicy":
        tiers = all_tiers(policy)[::-1]
        return cls(
            facing_cut(policy.threshold, policy.accept),
            tuple(facing_cut(tier.limit, policy.accept) for tier in tiers),
            tuple(map(least_chance, tiers)),
            tuple(tiers) if any(tier.by_amount for tier in tiers) else (),
        )

    @property
    def edge(self) -> float:
        """The lowest score that can reveal a label."""
        return self.limits[0] if self.limits else self.threshold

    @property
    def epsilon(self) -> float:
        """The least chance of exploration."""
        return min(self.chances, default=0.0)

    @property
    def cuts(self) -> Floats:
        return np.array([cut for cut in (*self.limits, self.threshold) if math.isfinite(cut)])

    def chance(self, scores: Floats, amounts: Floats | None = None) -> Floats:
        """The declared chance of exploration, for declined scores. See `Tier.chance`."""
        places = np.searchsorted(self.limits, scores, "right")
        chances: Floats = np.array([0.0, *self.chances])[places]
        for place, tier in enumerate(self.tiers_by_amount, 1):
            if tier.by_amount:
                at = np.flatnonzero(places == place)
                own = np.full(len(at), np.nan) if amounts is None else amounts[at]
                edges, steps = zip(*tier.by_amount, strict=True)
                found = np.array([tier.epsilon, *steps])[np.searchsorted(edges, own)]
                chances[at] = np.where(own >= 0, found, 0)
        return chances
