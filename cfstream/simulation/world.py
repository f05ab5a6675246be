"""A population whose every label is known, and the ways in which a simulation hides them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Final

import msgspec
import numpy as np

from cfstream.arrays import Floats, Ternary
from cfstream.errors import CfstreamError
from cfstream.events.batch import ABSENT, Batch
from cfstream.monitor.setup.oriented_policy import OrientedPolicy, facing_label, facing_scores
from cfstream.monitor.setup.settings import Settings
from cfstream.simulation.cohort_truth import KnownCases

SYNTHETIC: Final = ("smooth", "scorecard", "rare")
_SYNTHETIC_CASES = 200_000
_ROUNDING = 1e-9


class Truth(msgspec.Struct, frozen=True):
    error_rate: float
    precision: float | None
    recall: float | None
    false_positive_rate: float | None


@dataclass(frozen=True)
class Population:
    """Cases are drawn from it with replacement, so its own figures are the exact truth."""

    name: str
    score: Floats
    label: Ternary

    @classmethod
    def synthetic(cls, kind: str) -> "Population":
        """Each score is the chance of label 1, which a scorecard rounds to one decimal."""
        rng = np.random.default_rng(0)
        centre = -6.7 if kind == "rare" else -2.0
        chance = 1 / (1 + np.exp(-rng.normal(centre, 2.2, _SYNTHETIC_CASES)))
        label = (rng.random(len(chance)) < chance).astype(np.int8)
        score = chance.round(1) if kind == "scorecard" else chance
        return cls(f'the synthetic population "{kind}"', score, label)

    def draw(self, rng: np.random.Generator, size: int) -> tuple[Floats, Ternary]:
        rows = rng.integers(len(self.score), size=size)
        return self.score[rows], self.label[rows]

    def truth(self, threshold: float) -> Truth:
        return msgspec.convert(replace(self._known, threshold=threshold).figures, Truth)

    def cdf(self, label: int, at: list[float]) -> Floats | None:
        return self._known.cdf(label, np.array(at))

    @cached_property
    def _known(self) -> KnownCases:
        return KnownCases(self.score, self.label == 1, threshold=0, bad_label=0)


@dataclass(frozen=True, slots=True)
class Behaviour:
    """What decides which labels are seen, apart from the monitor's policy."""

    lost_labels: float = 0.0
    """The share of bad outcomes that are never reported: missing, and not at random."""
    volunteer_rates: tuple[float, float] = (0.1, 0.5)
    """Under self-selection, the chance that a case with label 0 or 1 reveals it unasked."""

    def __post_init__(self) -> None:
        if not all(0 <= share <= 1 for share in (self.lost_labels, *self.volunteer_rates)):
            raise CfstreamError("lost labels and volunteer rates are shares between 0 and 1")


def outside(value: float | Floats, lower: float | Floats, upper: float | Floats) -> bool:
    return bool(np.any((value < lower - _ROUNDING) | (value > upper + _ROUNDING)))


def as_logged(
    cases: tuple[Floats, Ternary],
    settings: Settings,
    behaviour: Behaviour,
    rng: np.random.Generator,
) -> Batch:
    """The events that production would log. The monitor never gets a hidden label."""
    score, label = cases
    coin, fate, urge = rng.random((3, len(score)))
    lost = (fate < behaviour.lost_labels) & (label == facing_label(0, settings.accept))
    if settings.kind.is_self_selected:
        explored = coin < settings.epsilon
        seen = np.where(explored, ~lost, urge < np.take(behaviour.volunteer_rates, label))
    else:
        rule, facing = (
            OrientedPolicy.of(settings.timeline()[0].policy),
            facing_scores(score, settings.accept),
        )
        if rule.tiers_by_amount:
            raise CfstreamError("simulated cases have no amounts: give a policy without by_amount")
        explored = (facing >= rule.edge) & (facing < rule.threshold)
        explored[explored] = coin[explored] < rule.chance(facing[explored])
        seen = (explored | (facing >= rule.threshold)) & ~lost
    return Batch.of(
        score, label=np.where(seen, label, np.int8(ABSENT)), explored=explored.astype(np.int8)
    )
