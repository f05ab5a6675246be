"""Limits on the count of label 1 below and above every score, which all hold together."""

from dataclasses import dataclass, replace

import numpy as np

from cfstream.arrays import Bools, Floats, Ints, Ternary
from cfstream.bounds.cohort import betting
from cfstream.bounds.cohort.cases import Cases, Method, round_scores
from cfstream.bounds.cohort.totals import ROUNDING

_MOST_BOUNDARIES = 48


@dataclass(frozen=True, slots=True)
class Prefixes:
    """Each array has an entry for each boundary between cells, both ends included."""

    cases: Floats
    """All the cases below the boundary."""
    least_below: Floats
    most_below: Floats
    least_above: Floats
    most_above: Floats

    @classmethod
    def of_cells(cls, cases: Floats, ones: Floats, unknown: Floats) -> "Prefixes":
        """What follows from each cell's own counts."""
        least, most = _running(ones), _running(ones + unknown)
        return cls(_running(cases), least, most, least[-1] - least, most[-1] - most)

    def __add__(self, other: "Prefixes") -> "Prefixes":
        return Prefixes(
            self.cases + other.cases,
            self.least_below + other.least_below,
            self.most_below + other.most_below,
            self.least_above + other.least_above,
            self.most_above + other.most_above,
        )

    def zeros(self) -> "Prefixes":
        """The same for label 0."""
        below, above = self.cases, self.cases[-1] - self.cases
        return Prefixes(
            below,
            below - self.most_below,
            below - self.least_below,
            above - self.most_above,
            above - self.least_above,
        )

    def reversed(self) -> "Prefixes":
        above = self.cases[-1] - self.cases
        limits = above, self.least_above, self.most_above, self.least_below, self.most_below
        return Prefixes(*(each[::-1] for each in limits))


def logical_prefixes(cases: Cases, among: Bools) -> Prefixes:
    """Every label seen is exact, and every other may be either."""
    count = cases.count * among
    counts = count, count * (cases.label == 1), count * cases.unlabelled
    return Prefixes.of_cells(*map(cases.by_cell, counts))


def sampled_prefixes(cases: Cases, method: Method) -> Prefixes:
    """For the sampled cases. The chance that any limit misses is at most δ."""
    logical = logical_prefixes(cases, cases.sampled)
    if logical.least_below[-1] == logical.most_below[-1]:
        return logical
    # An ended cohort is one sequence in order of score. Otherwise each cut is a figure of its own.
    allowed = np.ones_like(cases.round_boundaries) if method.ended else cases.round_boundaries
    miss = method.delta / 4 / (1 if method.ended else len(round_scores()) + 2)
    at = spread_boundaries(logical.cases, allowed, _MOST_BOUNDARIES)
    sample = sample_below(cases, cases.label, at, ended=method.ended)
    below, above = sample.masses, sample.masses[-1] - sample.masses
    families = np.stack([below, betting.flipped(below), above, betting.flipped(above)])
    limits = np.ceil(betting.fixed_list_limit(replace(sample, masses=families), miss) - ROUNDING)

    back, last = logical.reversed(), len(logical.cases) - 1
    least_below, most_below = _between(logical, at, limits[0], limits[1])
    least_above, most_above = (each[::-1] for each in _between(back, last - at, *limits[2:]))
    if (least_below > most_below).any() or (least_above > most_above).any():
        return logical
    return Prefixes(logical.cases, least_below, most_below, least_above, most_above)


def spread_boundaries(cases_below: Floats, allowed: Bools, most: int) -> Ints:
    """Allowed boundaries that part the cases about evenly, and both ends."""
    candidates = allowed.nonzero()[0]
    marks = np.arange(most + 1) * (cases_below[-1] / most)
    marks[-1] = cases_below[-1]
    chosen = np.zeros(len(cases_below), np.bool_)
    chosen[candidates.take(cases_below[candidates].searchsorted(marks), mode="clip")] = True
    chosen[0] = chosen[-1] = True
    return chosen.nonzero()[0]


def sample_below(cases: Cases, labels: Ternary, at: Ints, *, ended: bool) -> betting.BettingSample:
    """The sampled cases below each of some boundaries."""
    groups = cases.sampled.nonzero()[0]
    sets = at.searchsorted(cases.cell[groups], "right")
    sample = betting.BettingSample.of(cases, groups, labels[groups], ended=ended, sets=sets)
    return replace(sample, masses=sample.masses[np.minimum(np.arange(len(at)), sets.max())])


def _between(logical: Prefixes, at: Ints, ones: Floats, zeros: Floats) -> tuple[Floats, Floats]:
    """Carry the least counts of ones and of zeros below some boundaries to all the others."""

    def carried(limits: Prefixes, least: Floats) -> Floats:
        known = limits.least_below.copy()
        known[at] = np.maximum(known[at], least)
        upward = np.maximum.accumulate(known - limits.least_below) + limits.least_below
        downward = np.maximum.accumulate((known - limits.most_below)[::-1])[::-1]
        return np.maximum(upward, downward + limits.most_below)

    return carried(logical, ones), logical.cases - carried(logical.zeros(), zeros)


def _running(counts: Floats) -> Floats:
    running = np.zeros(len(counts) + 1)
    counts.cumsum(out=running[1:])
    return running
