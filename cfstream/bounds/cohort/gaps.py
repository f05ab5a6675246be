"""A figure of one group of cases less that of another, which has none of its cases."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Final

import numpy as np

from cfstream.arrays import Floats, Ternary
from cfstream.bounds.cohort import betting
from cfstream.bounds.cohort.auc import COUNT_SHARE, count_slabs
from cfstream.bounds.cohort.cases import Cases, Method
from cfstream.bounds.cohort.figure import Figure, rate
from cfstream.bounds.cohort.rates import shares_of_labels, wrong_labels
from cfstream.bounds.cohort.totals import ROUNDING, Total, logical_range, matches, total_of

GAPS: Final = ("good_turned_away", "bad_cases_accepted", "error_rate", "bad_rate")
ACCEPTANCE_RATIO: Final = "acceptance_ratio"
_ROUNDING = 1e-12
_UNSTAKED = 0.1
"""The constant part of each group's mixture. It limits how far one can offset the other."""
_LEVELS = 32


@dataclass(frozen=True)
class _Count:
    """One group's cases whose label is `wanted`, as one side of a signed total."""

    cases: Cases
    wanted: Ternary | int
    method: Method

    @cached_property
    def total(self) -> Total:
        """For the estimate. Its limits take a small part of δ, and serve to rule out slabs."""
        few = replace(self.method, delta=self.method.delta * COUNT_SHARE / 2)
        return total_of(self.cases, np.ones_like(self.cases.accepted), self.wanted, few)

    @cached_property
    def labels(self) -> Ternary:
        return matches(self.cases, self.wanted)

    @cached_property
    def unsampled(self) -> tuple[float, float]:
        return logical_range(self.cases, ~self.cases.sampled, self.labels)

    @cached_property
    def sample(self) -> betting.BettingSample:
        groups = self.cases.sampled.nonzero()[0]
        return betting.BettingSample.of(
            self.cases, groups, self.labels[groups], ended=self.method.ended
        )

    @cached_property
    def slabs(self) -> Floats:
        """Rows of a centre and the two ends, for the count among the sampled cases."""
        total, (least, most) = self.total, self.unsampled
        size = total.cases - float((self.cases.size * ~self.cases.sampled).sum())
        return count_slabs(size, (total.lower - least, total.upper - most))

    @cached_property
    def rates_by_level(self) -> tuple[Floats, Floats]:
        """The least and the greatest rate, if the proof's P is under each of its rising levels."""
        size, (least, most) = self.total.cases, self.unsampled
        seen, possible = logical_range(self.cases, self.cases.sampled, self.labels)
        sampled = float(self.cases.size[self.cases.sampled].sum())
        levels = np.geomspace(_UNSTAKED, 2 / self.method.delta / _UNSTAKED, _LEVELS + 1)[1:, None]
        misses = (1 - _UNSTAKED) / (levels - _UNSTAKED)
        ones, zeros = (
            np.ceil(betting.fixed_list_limit(side, misses) - ROUNDING)
            for side in (self.sample, self.sample.flipped())
        )
        lower, upper = np.maximum(ones, seen), np.minimum(sampled - zeros, possible)
        return (least + lower) / size, (most + upper) / size


@dataclass(frozen=True)
class Group:
    """Cases to compare. What is worked out for one comparison serves the next."""

    cases: Cases
    method: Method
    bad: int
    audited: bool

    @cached_property
    def halved(self) -> Method:
        return replace(self.method, delta=self.method.delta / 2)

    @cached_property
    def shares(self) -> dict[str, Figure | None]:
        return shares_of_labels(self.cases, self.halved, self.bad, audited=self.audited)

    @cached_property
    def counts(self) -> dict[str, _Count]:
        wanted: dict[str, Ternary | int] = {
            "error_rate": wrong_labels(self.cases, self.bad),
            "bad_rate": self.bad,
        }
        return {name: _Count(self.cases, each, self.method) for name, each in wanted.items()}

    @cached_property
    def acceptance_rate(self) -> float:
        return float(self.cases.count[self.cases.accepted].sum() / self.cases.count.sum())


def gaps(own: Group, other: Group) -> dict[str, Figure | None]:
    """Each is None where either group lacks the figure."""
    if not (own.cases.count.any() and other.cases.count.any()):
        return dict.fromkeys((*GAPS, ACCEPTANCE_RATIO))
    found = {name: _less(figure, other.shares[name]) for name, figure in own.shares.items()}
    found |= {name: _rate_gap(count, other.counts[name]) for name, count in own.counts.items()}
    theirs = other.acceptance_rate
    found[ACCEPTANCE_RATIO] = Figure.exact(own.acceptance_rate / theirs) if theirs else None
    return found


def _less(own: Figure | None, other: Figure | None) -> Figure | None:
    """It holds where both do."""
    if own is None or other is None:
        return None
    naive = None
    if own.labelled_only is not None and other.labelled_only is not None:
        naive = own.labelled_only - other.labelled_only
    limits = own.lower - other.upper, own.upper - other.lower
    return Figure.within(*limits, own.estimate - other.estimate, own.floor + other.floor, naive)


def _rate_gap(own: _Count, other: _Count) -> Figure | None:
    method, sides = own.method, (own, other)
    if method.ended and not all(side.cases.sampled.any() for side in sides):
        totals = (
            total_of(s.cases, np.ones_like(s.cases.accepted), s.wanted, method) for s in sides
        )
        return _less(*map(rate, totals))
    apart = _less(rate(own.total), rate(other.total))
    if apart is None or not any(
        (side.cases.sampled & side.cases.unlabelled).any() for side in sides
    ):
        return apart
    if method.ended and not all(len(side.slabs) for side in sides):
        return apart  # A forecast's counts may be fractions.
    # While a group can grow, one over its size is no weight that a bet may use.
    least = _least_gap if method.ended else _least_gap_at_all_times
    lower, upper = least(own, other), -least(other, own)
    if lower > upper:
        return apart
    return Figure.within(lower, upper, apart.estimate, apart.floor, apart.labelled_only)


def _least_gap_at_all_times(own: _Count, other: _Count) -> float:
    """The two mixtures' product stays under 2/δ, so where one is high the other is low."""
    return float((own.rates_by_level[0] - other.rates_by_level[1][::-1]).min())


def _least_gap(own: _Count, other: _Count) -> float:
    """One bet for each pair of slabs. The truth lies in one pair, so δ is not shared."""
    ours, theirs = own.sample, other.sample
    sample = betting.BettingSample(
        np.concatenate([ours.masses, theirs.masses]),
        np.concatenate([ours.heavy, theirs.heavy]),
        np.concatenate([ours.light, theirs.light]),
    )
    mine, yours = np.divmod(np.arange(len(own.slabs) * len(other.slabs)), len(other.slabs))
    first, second = own.slabs[mine], other.slabs[yours]
    is_own = np.arange(len(sample.heavy)) < len(ours.heavy)
    centres = np.where(is_own, first[:, :1], second[:, :1])
    plus, minus = 1 / own.total.cases, 1 / other.total.cases
    weights = np.where(is_own, plus, -minus)[None].repeat(len(centres), axis=0)
    miss = own.method.delta * (1 - COUNT_SHARE) / 2
    limits = betting.TunedBets.of(sample, weights, centres, miss).limits(sample)
    least, most = (
        plus * first[:, 1] - minus * second[:, 2],
        plus * first[:, 2] - minus * second[:, 1],
    )
    sampled = np.maximum(limits, least)[limits <= most + _ROUNDING].min(initial=np.inf)
    return float(sampled + plus * own.unsampled[0] - minus * other.unsampled[1])
