"""Counts by region and label, and limits on the chance that an arrival falls in a set of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cfstream.arrays import Floats
from cfstream.bounds.certified.band import Limits
from cfstream.bounds.certified.mean import STAKES, mean_limit
from cfstream.bounds.evidence import Evidence, Period, Sample

BOTH = (0, 1)
_GREATEST_STAKE = 0.95


class LabelCounts(NamedTuple):
    """An event: the labels that belong to it in each region."""

    censored: tuple[int, ...] = ()
    exploration: tuple[int, ...] = ()
    disclosed: tuple[int, ...] = ()


ERROR = LabelCounts(censored=(1,), exploration=(1,), disclosed=(0,))
CENSORED = LabelCounts(censored=BOTH)


@dataclass(frozen=True, slots=True)
class RegionLabelCounts:
    """One row for each period. The samples' columns are label 0, label 1 and unknown."""

    epsilon: Floats
    """1 without exploration, when the exploration region is empty."""
    arrivals: Floats
    """By region: censored, exploration, disclosed."""
    explored: Floats
    disclosed: Floats

    @classmethod
    def of(cls, evidence: Evidence, periods: Sequence[Period]) -> "RegionLabelCounts":
        def totals(sample: Sample) -> tuple[float, ...]:
            return sample.by_label[0].total, sample.by_label[1].total, sample.unknown.total

        def row(period: Period) -> tuple[float, ...]:
            censored = period.arrivals.at(evidence.under(period.edge))
            declined = period.arrivals.at(evidence.under(period.threshold))
            return (
                period.epsilon if period.explores else 1.0,
                *(censored, declined - censored, period.arrivals.total - declined),
                *totals(period.explored),
                *totals(period.disclosed),
            )

        table = np.array([row(period) for period in periods])
        return cls(table[:, 0], table[:, 1:4], table[:, 4:7], table[:, 7:])

    @property
    def size(self) -> float:
        return float(self.arrivals.sum())

    def lower(self, event: LabelCounts, delta: float) -> float:
        """A lower limit on the event's chance, averaged over the arrivals."""
        plain, explored = self._counts(event, greatest=False)
        lam = self._stakes(event)
        wealth = plain * np.log1p(lam) + np.log1p(lam[:, None] / self.epsilon) @ explored
        return mean_limit(lam, wealth, self.size, delta)

    def upper(self, event: LabelCounts, delta: float, per_censored: float = 0.0) -> float:
        """An upper limit on the event's chance, plus `per_censored` times the censored share."""
        plain, explored = self._counts(event, greatest=True)
        lam = -self._stakes(event)
        per_case = np.log1p(lam)
        wealth = plain * per_case
        if per_censored:
            wealth += self.arrivals[:, 0].sum() * np.log1p(lam * per_censored)
        if len(event.exploration) == 1:
            # Where a later ε is too small for this λ, its whole region counts as the event.
            stake = lam[:, None] / self.epsilon
            by_period = np.where(
                stake > -_GREATEST_STAKE,
                np.log1p(np.maximum(stake, -_GREATEST_STAKE)) * explored,
                per_case[:, None] * self.arrivals[:, 1],
            )
            wealth += by_period.sum(axis=1)
        return mean_limit(lam, wealth, self.size, delta)

    def limits(self, event: LabelCounts, delta: float) -> Limits:
        return self.lower(event, delta / 2), self.upper(event, delta / 2)

    def shares(self, event: LabelCounts) -> Limits:
        """What the limits would be without sampling error. They may pass 1."""
        if self.size <= 0:
            return 0.0, 1.0
        least, most = (
            (plain + float(explored @ (1 / self.epsilon))) / self.size
            for plain, explored in (self._counts(event, False), self._counts(event, True))
        )
        return least, most

    def estimate(self, event: LabelCounts) -> float | None:
        """The event's share, if labels went missing at random. None if part of it is unseen."""
        if self.size <= 0:
            return None
        total = 0.0
        seen = (np.zeros(2), self.explored[:, :2].sum(axis=0), self.disclosed[:, :2].sum(axis=0))
        for labels, size, by_label in zip(event, self.arrivals.sum(axis=0), seen, strict=True):
            if labels == BOTH:
                total += size
            elif labels and size > 0:
                if by_label.sum() <= 0:
                    return None
                total += size * by_label[labels[0]] / by_label.sum()
        return float(total / self.size)

    def _stakes(self, event: LabelCounts) -> Floats:
        """The first period's ε is known before any case, so it may set the scale of λ."""
        return STAKES * (float(self.epsilon[0]) if len(event.exploration) == 1 else 1.0)

    def _counts(self, event: LabelCounts, greatest: bool) -> tuple[float, Floats]:
        """The cases with Z = 1 and, by period, with Z = 1/ε. Unknown labels are all in or out."""
        censored, exploration, disclosed = self.arrivals.sum(axis=0).tolist()
        plain, explored = 0.0, np.zeros(len(self.epsilon))
        if event.censored == BOTH or (event.censored and greatest):
            plain += censored
        if event.exploration == BOTH:
            plain += exploration
        elif event.exploration:
            explored = self.explored[:, event.exploration[0]] + greatest * self.explored[:, 2]
        if event.disclosed == BOTH:
            plain += disclosed
        elif event.disclosed:
            totals = self.disclosed.sum(axis=0).tolist()
            plain += totals[event.disclosed[0]] + greatest * totals[2]
        return plain, explored
