"""The edges of the band table, and how far the bands' shares have moved (PSI)."""

import math
from collections.abc import Sequence

import numpy as np

from cfstream.arrays import Floats
from cfstream.monitor.cohorts.reading import ScoreCounts

_TAIL = 0.005
_MOST_BANDS = 12
_CROWDED, _MOST_PARTS = 0.5, 5
_ENOUGH_CASES = 100
_MOST_POLICY_EDGES = 20
_EMPTY_BAND = 0.5
"""The cases that an empty band is taken to have, so that PSI is finite."""


def round_edges(cohorts: Sequence[ScoreCounts]) -> tuple[float, ...]:
    """About ten round scores that span all but the outliers of every cohort."""
    cohorts = [c for c in cohorts if c.cases.sum() >= _ENOUGH_CASES] or cohorts
    if not cohorts:
        return ()
    low = max(min(_quantile(c.first, c.cases, _TAIL) for c in cohorts), -1e12)
    high = min(max(_quantile(c.last, c.cases, 1 - _TAIL) for c in cohorts), 1e12)
    edges = _steps(low, high, _MOST_BANDS)
    # Scores often crowd into one band, which is then the one that a cut-off would move in.
    first = cohorts[0]
    sizes = first.between(np.array(edges))
    if len(edges) and sizes.max() > _CROWDED * sizes.sum():
        crowded = int(sizes.argmax())
        start, end = [low, *edges, high][crowded : crowded + 2]
        edges += _steps(start, end, _MOST_PARTS)
    return tuple(sorted(edges))


def _steps(low: float, high: float, most: int) -> list[float]:
    """Round scores that cut a range into no more than about so many parts."""
    if not high - low > 1e-12:
        return []
    power = math.floor(math.log10((high - low) / most))
    digit = next(d for d in (1, 2, 5, 10, 20) if (high - low) / (d * 10.0**power) <= most + 1e-9)
    step = digit * 10.0**power
    multiples = range(math.floor(low / step), math.ceil(high / step) + 1)
    return [edge for k in multiples if low < (edge := float(f"{k * digit}e{power}")) < high]


def edges_for(scores: ScoreCounts, chosen: Sequence[float], policy: Sequence[float]) -> Floats:
    """Without those that cases were not told apart at when they were counted."""
    edges = np.union1d(chosen, policy if len(policy) <= _MOST_POLICY_EDGES else [])
    return edges[scores.parted_at(edges)]


def psi(scores: ScoreCounts, reference: ScoreCounts, edges: Floats) -> float:
    edges = edges[reference.parted_at(edges)]
    counts = np.array([scores.between(edges), reference.between(edges)])
    counts = np.maximum(counts[:, counts.any(axis=0)], _EMPTY_BAND)
    now, then = counts / counts.sum(axis=1, keepdims=True)
    return float(((now - then) * np.log(now / then)).sum())


def _quantile(scores: Floats, count: Floats, share: float) -> float:
    running = np.cumsum(count)
    return float(scores[np.searchsorted(running, share * running[-1])])
