"""What the certified bounds are computed from.

Everything here faces one way: high scores are accepted, and label 1 is the good outcome.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cfstream.arrays import Bools, Floats, Ints, Ternary

_Change = Callable[[Floats], Floats]


@dataclass(frozen=True, slots=True)
class Cumulative:
    """How many cases score at or below each knot.

    The count lies between `least` and `most`. They differ only where a knot splits a cell of the
    summary, and never at the last knot or just under the edge or threshold of their own period.
    """

    least: Floats
    most: Floats

    @classmethod
    def exact(cls, counts: Floats) -> "Cumulative":
        return cls(counts, counts)

    @property
    def is_exact(self) -> bool:
        """It was made so, and what is done to one side need not be done again to the other."""
        return self.least is self.most

    @property
    def total(self) -> float:
        return float(self.most[-1])

    def __add__(self, other: "Cumulative") -> "Cumulative":
        least = self.least + other.least
        return Cumulative(
            least, least if self.is_exact and other.is_exact else self.most + other.most
        )

    def at(self, index: int) -> float:
        """The count at a knot where it is exact. Index −1 stands for −∞, as in `Evidence.under`."""
        return float(self.most[index]) if index >= 0 else 0.0

    def changed(self, change: _Change) -> "Cumulative":
        least = change(self.least)
        return Cumulative(least, least if self.is_exact else change(self.most))


@dataclass(frozen=True, slots=True)
class Sample:
    """Cases that should have revealed a label, by the label that they did reveal."""

    by_label: tuple[Cumulative, Cumulative]
    unknown: Cumulative
    """Each may have either label, or not belong to the sample at all."""

    def __add__(self, other: "Sample") -> "Sample":
        (bad, good), (more_bad, more_good) = self.by_label, other.by_label
        return Sample((bad + more_bad, good + more_good), self.unknown + other.unknown)

    def changed(self, change: _Change) -> "Sample":
        bad, good = self.by_label
        return Sample((bad.changed(change), good.changed(change)), self.unknown.changed(change))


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

    def __post_init__(self) -> None:
        if self.explores and not self.epsilon > 0:
            raise ValueError("an edge under the threshold needs a positive ε")

    @property
    def explores(self) -> bool:
        return self.edge < self.threshold

    def changed(self, change: _Change) -> "Period":
        return replace(
            self,
            arrivals=self.arrivals.changed(change),
            explored=self.explored.changed(change),
            disclosed=self.disclosed.changed(change),
            disclosed_fair=self.disclosed_fair.changed(change),
        )

    def with_samples(self, change: Callable[[Sample], Sample]) -> "Period":
        return replace(
            self,
            explored=change(self.explored),
            disclosed=change(self.disclosed),
            disclosed_fair=change(self.disclosed_fair),
        )


@dataclass(frozen=True, slots=True)
class KnotCounts:
    """The arrivals under one policy, one by one."""

    threshold: float
    edge: float
    epsilon: float
    score: Floats
    label: Ternary
    """−1 where it is missing. It is not read where the policy hides it."""
    coin: Bools
    """True with chance ε: the case is explored or, if disclosed, joins the fair sample."""

    def counted(self, knots: Floats) -> Period:
        cells = np.searchsorted(knots, self.score)

        def count(chosen: Bools) -> Cumulative:
            return Cumulative.exact(_running_count(cells[chosen], len(knots)))

        def sample(chosen: Bools) -> Sample:
            bad, good, unknown = (count(chosen & (self.label == y)) for y in (0, 1, -1))
            return Sample((bad, good), unknown)

        disclosed = self.score >= self.threshold
        return Period(
            self.threshold,
            self.edge,
            self.epsilon,
            arrivals=Cumulative.exact(_running_count(cells, len(knots))),
            explored=sample(~disclosed & (self.score >= self.edge) & self.coin),
            disclosed=sample(disclosed),
            disclosed_fair=sample(disclosed & self.coin if self.epsilon > 0 else disclosed),
        )


@dataclass(frozen=True, slots=True)
class BaselineCounts:
    """A fully labelled sample from before the censoring, counted exactly at each knot."""

    by_label: tuple[Floats, Floats]
    stratified: bool = False
    """Each label was sampled separately, so the counts say nothing about P(Y=1)."""
    prevalence: float | None = None
    """P(Y=1), where the user supplies it for a stratified baseline."""

    def changed(self, change: _Change) -> "BaselineCounts":
        return replace(self, by_label=(change(self.by_label[0]), change(self.by_label[1])))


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
        return int(self.knots.searchsorted(cut)) - 1

    @classmethod
    def of_cases(
        cls,
        periods: Sequence[KnotCounts],
        baseline: tuple[Floats, Ternary] | None = None,
        grid: Floats | None = None,
    ) -> "Evidence":
        """Count cases exactly. `baseline` is its scores and its labels.

        The knots are the cuts and `grid`, which by default is every score and the float under it.
        """
        if grid is None:
            scores = [cases.score for cases in periods] + ([baseline[0]] if baseline else [])
            seen = np.concatenate(scores)
            grid = np.concatenate([seen, np.nextafter(seen, -np.inf)])
        cuts = np.array([cut for cases in periods for cut in (cases.edge, cases.threshold)])
        under_cuts = np.nextafter(cuts[np.isfinite(cuts)], -np.inf)
        knots = np.unique(np.concatenate([grid, under_cuts, [np.inf]]))
        counts = None
        if baseline:
            cells = np.searchsorted(knots, baseline[0])
            bad, good = (_running_count(cells[baseline[1] == y], len(knots)) for y in (0, 1))
            counts = BaselineCounts((bad, good))
        return cls(knots, counts, tuple(cases.counted(knots) for cases in periods))

    def scaled(self, factor: float) -> "Evidence":
        """The evidence if the policy in force had brought `factor` times as much of the same."""
        *earlier, current = self.periods
        return replace(self, periods=(*earlier, current.changed(lambda counts: counts * factor)))

    def at_cuts(self, also: Sequence[int] = ()) -> "Evidence":
        """The same evidence with no knots but those that it must have, and these."""
        cuts = [self.under(cut) for p in self.periods for cut in (p.edge, p.threshold)]
        kept = np.unique([*also, *cuts, len(self.knots) - 1])
        kept = kept[kept >= 0]

        def pick(counts: Floats) -> Floats:
            return np.take(counts, kept)

        baseline = self.baseline.changed(pick) if self.baseline else None
        return Evidence(self.knots[kept], baseline, tuple(p.changed(pick) for p in self.periods))


@dataclass(frozen=True, slots=True)
class Guarantee:
    """The promise that a bound must keep, and what the user has declared."""

    delta: float = 0.05
    single_look: bool = False
    fixed_cutoffs: bool = False
    drift_tolerance: float = 0.0
    """The greatest distance between any two of the baseline's and the arrivals' populations."""
    monotone: bool = False
    """P(Y=1 | score) does not fall as the score rises."""
    retrained: bool = False
    """The distribution may change from case to case; the error rate is the deployed average."""
    hull: bool = False
    """Some figure's limits have crossed, so no source may narrow another."""


def _running_count(cells: Ints, size: int) -> Floats:
    return np.cumsum(np.bincount(cells, minlength=size), dtype=np.float64)
