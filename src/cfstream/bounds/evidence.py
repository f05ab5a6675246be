"""What the certified bounds are computed from.

Everything here faces one way: high scores are accepted, and label 1 is the good outcome.
"""

from dataclasses import dataclass

import numpy as np

from cfstream.arrays import Floats


@dataclass(frozen=True, slots=True)
class Cumulative:
    """How many cases score at or below each knot.

    The count lies between `least` and `most`. They differ only where a knot splits a cell of the
    summary, and never at the last knot or just under the edge or threshold of the cases' own period.
    """

    least: Floats
    most: Floats

    @classmethod
    def exact(cls, counts: Floats) -> "Cumulative":
        return cls(counts, counts)

    @property
    def total(self) -> float:
        return float(self.most[-1])

    def __add__(self, other: "Cumulative") -> "Cumulative":
        return Cumulative(self.least + other.least, self.most + other.most)


@dataclass(frozen=True, slots=True)
class Sample:
    """Cases that should have revealed a label, by the label that they did reveal."""

    by_label: tuple[Cumulative, Cumulative]
    unknown: Cumulative
    """Each may have either label, or not belong to the sample at all."""


@dataclass(frozen=True, slots=True)
class Period:
    """The mature arrivals under one policy."""

    threshold: float
    edge: float
    """The lowest score that can reveal a label: the threshold without exploration, −∞ if pure."""
    epsilon: float
    """The least chance of exploration, or 0 without any."""
    arrivals: Cumulative
    explored: Sample
    """Explored cases, thinned so that each case in [edge, threshold) is here with chance ε."""
    disclosed: Sample
    """Every case at or above the threshold."""
    disclosed_fair: Sample
    """Each disclosed case with chance ε, or all of them without exploration."""


@dataclass(frozen=True, slots=True)
class BaselineCounts:
    """A fully labelled sample from before the censoring, counted exactly at each knot."""

    by_label: tuple[Floats, Floats]
    stratified: bool = False
    """Each label was sampled separately, so the counts say nothing about P(Y=1)."""
    prevalence: float | None = None
    """P(Y=1), where the user supplies it for a stratified baseline."""


@dataclass(frozen=True, slots=True)
class Evidence:
    """A baseline and a stream, counted at the same scores.

    The knots rise strictly and end with +∞. They hold the float just under each period's threshold
    and finite edge. Scores are floats, so nothing lies between two knots that are adjacent floats;
    between any other two, nothing is known but the counts at both ends.
    """

    knots: Floats
    baseline: BaselineCounts | None
    periods: tuple[Period, ...]
    """In order of time; the last is the policy in force. There is at least one."""

    def under(self, cut: float) -> int:
        """The index of the last knot below `cut`, or −1 if there is none."""
        return int(np.searchsorted(self.knots, cut)) - 1


@dataclass(frozen=True, slots=True)
class Guarantee:
    """The promise that a bound must keep, and what the user has declared."""

    delta: float = 0.05
    single_look: bool = False
    fixed_cutoffs: bool = False
    drift_tolerance: float = 0.0
    monotone: bool = False
    """P(Y=1 | score) does not fall as the score rises."""
    retrained: bool = False
    """The distribution may change from case to case; the error rate is the deployed average."""
