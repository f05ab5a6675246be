"""The few score cells that forecasts are made in, and the limits that a plan may choose from."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cfstream.arrays import Floats, Ints
from cfstream.bounds.evidence import Evidence
from cfstream.monitor.setup.oriented_policy import OrientedPolicy, facing_cut
from cfstream.planning.numbers import roundest
from cfstream.policy import Policy, all_tiers

_CELLS_FOR_EACH_LABEL = 48
_LARGE_JUMP = 1 / 120
# Far limits differ most in what they cost and buy, so the candidates crowd there.
_SHARES_LEFT_OUT = np.linspace(0, 1, 21)[1:-1] ** 2
_ROUNDING_SHARE = 0.002


class Reach(NamedTuple):
    """How far exploration goes."""

    limit: float | None
    """In the user's scores. None is pure exploration."""
    edge: float
    """The lowest score that can reveal a label, facing as the bounds do."""


@dataclass(frozen=True, slots=True)
class ScoreBins:
    """Runs of the monitor's own knots, which stand for single scores in a forecast.

    A band is wider between knots than at them, by the mass that lies there. With so few knots that
    would swamp η, so a forecast uses consecutive floats, with nothing between them.
    """

    fine: Evidence
    last: Ints
    """The index of each cell's last knot in `fine`."""
    reaches: tuple[Reach, ...]
    """From the furthest inward."""

    @classmethod
    def of(cls, fine: Evidence, policy: Policy, furthest_limit: float | None) -> "ScoreBins":
        reaches = _reaches(fine, policy, furthest_limit)
        cuts = [reach.edge for reach in reaches] + list(OrientedPolicy.of(policy).cuts)
        cuts += [cut for period in fine.periods for cut in (period.edge, period.threshold)]
        spread = [_spread(counts) for counts in _shapes(fine)]
        last = np.unique(
            np.concatenate([*spread, [fine.under(cut) for cut in cuts], [len(fine.knots) - 1]])
        )
        return cls(fine, last[last >= 0], reaches)

    def __len__(self) -> int:
        return len(self.last)

    def below(self, cut: float) -> int:
        """How many cells lie wholly below a facing score."""
        return int(self.last.searchsorted(self.fine.under(cut), "right"))

    def holding(self, scores: Floats) -> Ints:
        return self.last.searchsorted(self.fine.knots.searchsorted(scores))

    def counts(self, cumulative: Floats) -> Floats:
        """Each cell's share of a count at the fine knots."""
        return np.diff(cumulative[self.last], prepend=0.0)

    def untied(self) -> Floats:
        """At each knot of `ranked()`, the share of its cell's cases that tie with no other."""
        knots, cases = self.fine.knots, np.diff(all_cases(self.fine), prepend=0.0)
        is_one_score = np.append(False, np.nextafter(knots[:-1], np.inf) == knots[1:])
        untied = np.where(is_one_score & (cases > 1), 0, cases)
        shares = self.counts(np.cumsum(untied)) / np.maximum(self.counts(np.cumsum(cases)), 1)
        return np.pad(shares, 1)

    def rank(self, cut: float) -> float:
        """Where a facing score falls among the knots of `ranked()`."""
        return cut if cut == -math.inf else 1 + (self.below(cut) + 1) * math.ulp(1.0)

    def ranked(self) -> Evidence:
        """The evidence so far, at a knot with no cases, one knot for each cell, and +∞."""

        def pick(cumulative: Floats) -> Floats:
            return np.concatenate([[0.0], cumulative[self.last], cumulative[-1:]])

        knots = np.append(1 + np.arange(len(self) + 1) * math.ulp(1.0), np.inf)
        baseline = self.fine.baseline.changed(pick) if self.fine.baseline else None
        periods = tuple(
            replace(p.changed(pick), threshold=self.rank(p.threshold), edge=self.rank(p.edge))
            for p in self.fine.periods
        )
        return Evidence(knots, baseline, periods)


def all_cases(evidence: Evidence) -> Floats:
    """The baseline and every arrival, counted at each knot."""
    counts = [period.arrivals.most for period in evidence.periods]
    total: Floats = np.sum([*counts, *(evidence.baseline.by_label if evidence.baseline else ())], 0)
    return total


def labelled_arrivals(evidence: Evidence, label: int) -> Floats:
    samples = [part for p in evidence.periods for part in (p.explored, p.disclosed)]
    total: Floats = np.sum([sample.by_label[label].most for sample in samples], axis=0)
    return total


def _shapes(evidence: Evidence) -> list[Floats]:
    """Cumulative counts like those of the bad cases and of the good ones."""
    if evidence.baseline:
        return list(evidence.baseline.by_label)
    return [all_cases(evidence), labelled_arrivals(evidence, 1)]


def _spread(cumulative: Floats) -> Ints:
    """Knots at even steps of a count, and on both sides of each jump that a band would show."""
    shares = np.linspace(0, 1, _CELLS_FOR_EACH_LABEL + 1)[1:-1]
    jumps = np.flatnonzero(np.diff(cumulative, prepend=0.0) > _LARGE_JUMP * cumulative[-1])
    return np.concatenate([cumulative.searchsorted(shares * cumulative[-1]), jumps, jumps - 1])


def _reaches(fine: Evidence, policy: Policy, furthest_limit: float | None) -> tuple[Reach, ...]:
    accept, rule = policy.accept, OrientedPolicy.of(policy)
    threshold = fine.under(rule.threshold)
    # An edge that the monitor has used pools its cases and keeps its δ, so these come first.
    used = [tier.limit for tier in all_tiers(policy)[-1:]]
    for edge in {period.edge for period in fine.periods} - {-math.inf}:
        used.append(edge if accept == "above" else -math.nextafter(edge, -math.inf))
    round_limits = _round_limits(fine, threshold, mirrored=accept == "below")
    by_knot: dict[int, Reach] = {}
    for limit in [furthest_limit, None, *used, *round_limits]:
        reach = Reach(limit, facing_cut(limit, accept))
        by_knot.setdefault(fine.under(reach.edge), reach)
    return tuple(by_knot[knot] for knot in sorted(by_knot) if knot < threshold)


def _round_limits(fine: Evidence, threshold: int, *, mirrored: bool) -> list[float]:
    """Limits that leave out various shares of the declined cases, and of the good ones."""
    if threshold < 0:
        return []
    cases = all_cases(fine)
    shapes = [cases, _shapes(fine)[1]]
    firsts = [s.searchsorted(_SHARES_LEFT_OUT * s[threshold], "right") for s in shapes]
    limits = []
    for first in np.unique(np.concatenate(firsts)):
        if 0 < first <= threshold and cases[first - 1] > 0:
            # Rounding reaches a little further out, never less far.
            spare = min(_ROUNDING_SHARE * cases[-1], cases[first - 1] / 10)
            low, high = fine.knots[[cases.searchsorted(cases[first - 1] - spare), first]]
            limits.append(roundest(-high, -low) if mirrored else roundest(low, high))
    return limits
