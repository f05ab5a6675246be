"""Whether cases were explored as often as their chances say."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, TypeAlias

import numpy as np

from cfstream.arrays import Floats
from cfstream.bounds.cohort import betting
from cfstream.bounds.cohort.cases import Cases, round_scores
from cfstream.bounds.cohort.prefixes import sample_below, spread_boundaries

Where: TypeAlias = Literal["all", "stratum", "lower scores", "higher scores"]

# The lemma's steps, as multiples of the greatest loss that it allows.
_STEPS_DOWN = -(2.0 ** -np.arange(12))
_STEPS_UP = np.concatenate([[16.0, 4.0, 2.0], -_STEPS_DOWN])
_CUTS = 8


@dataclass(frozen=True, slots=True)
class Mismatch:
    """Of some `cases`, about `expected` should have been explored, and `explored` were."""

    cases: int
    explored: int
    expected: float
    where: Where


def coin_mismatch(cases: Cases, false_alarm: float) -> Mismatch | None:
    """A fair coin ever gives one with chance `false_alarm` at most, however often this is asked."""
    if not cases.sampled.any():
        return None
    running = np.concatenate([[0], np.cumsum(cases.by_cell(cases.count * cases.sampled))])
    cuts = spread_boundaries(running, cases.round_boundaries, _CUTS)
    counted = cases if cases.value is None else replace(cases, value=None)
    # With label 1 for all, the ones are the coins that came up, and the pending are unsure.
    sample = sample_below(counted, np.ones_like(cases.label), cuts, ended=False)
    whole, inner = sample.masses[-1], sample.masses[1:-1]
    tests: list[tuple[Where, Floats, float]] = [
        ("all", whole[None], 0.5),
        ("stratum", whole * np.eye(len(whole))[:, :, None], 0.3 / len(cases.strata.heavy)),
        ("lower scores", inner, 0.1 / len(round_scores())),
        ("higher scores", whole - inner, 0.1 / len(round_scores())),
    ]
    table = _table(sample.heavy.tobytes(), sample.light.tobytes())
    for where, masses, share in tests:
        evidence = np.einsum("tgk,bgk->tb", masses, table)
        if evidence.max(initial=-np.inf) >= math.log(len(table) / (false_alarm * share)):
            worst = masses[evidence.max(axis=1).argmax()]
            count, weight = worst[:, betting.CASES], worst[:, betting.WEIGHT]
            expected = float((count**2 / np.maximum(weight, 1)).sum())
            return Mismatch(
                round(count.sum()), round(worst[:, betting.ONES].sum()), expected, where
            )
    return None


@lru_cache(maxsize=64)
def _table(heavy_bytes: bytes, light_bytes: bytes) -> Floats:
    """What one case of each mass adds to the log of each bet's wealth."""
    heavy, light = np.frombuffer(heavy_bytes), np.frombuffer(light_bytes)
    steps = np.concatenate([_STEPS_DOWN, _STEPS_UP])[:, None] * betting.greatest_loss(heavy)
    table = np.zeros((*steps.shape, betting.MASSES))
    table[..., betting.CASES] = -steps
    table[..., betting.ONES] = betting.reward(steps[..., None], np.stack([heavy, light], axis=-1))
    table[..., betting.PENDING] = np.minimum(table[..., betting.ONES], 0)
    return table
