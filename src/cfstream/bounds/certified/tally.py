"""Counts by region and label, and limits on the chance that an arrival falls in a set of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cfstream.arrays import Floats
from cfstream.bounds.certified.mean import STAKES, mean_limit
from cfstream.bounds.evidence import Evidence, Period, Sample

BOTH = (0, 1)


class Outcomes(NamedTuple):
    """An event: the labels that belong to it in each region."""

    censored: tuple[int, ...] = ()
    exploration: tuple[int, ...] = ()
    disclosed: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class Tally:
    """One row for each period. The samples' columns are label 0, label 1 and unknown."""

    epsilon: Floats
    """1 without exploration, when the exploration region is empty."""
    arrivals: Floats
    """By region: censored, exploration, disclosed."""
    explored: Floats
    disclosed: Floats

    @classmethod
    def of(cls, evidence: Evidence, periods: Sequence[Period]) -> "Tally":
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

    def lower(self, event: Outcomes, delta: float, unit: float = 1.0) -> float:
        """A lower limit on the event's chance. `unit`, fixed in advance, is the greatest λ."""
        plain, explored = self._counts(event, greatest=False)
        lam = unit * STAKES
        wealth = plain.sum() * np.log1p(lam) + np.log1p(lam[:, None] / self.epsilon) @ explored
        return mean_limit(lam, wealth, self.size, delta)

    def upper(self, event: Outcomes, delta: float, unit: float = 1.0) -> float:
        plain, explored = self._counts(event, greatest=True)
        lam = -unit * STAKES
        stake = lam[:, None] / self.epsilon
        # Where ε is too small for this λ, the whole exploration region counts as the event.
        by_period = np.where(
            stake > -0.95,
            np.log1p(np.maximum(stake, -0.95)) * explored,
            np.log1p(lam)[:, None] * self.arrivals[:, 1] * (len(event.exploration) == 1),
        )
        wealth = plain.sum() * np.log1p(lam) + by_period.sum(axis=1)
        return mean_limit(lam, wealth, self.size, delta)

    def limits(self, event: Outcomes, delta: float, unit: float = 1.0) -> tuple[float, float]:
        return self.lower(event, delta / 2, unit), self.upper(event, delta / 2, unit)

    def share(self, event: Outcomes, greatest: bool) -> float:
        """What a limit would be without sampling error."""
        plain, explored = self._counts(event, greatest)
        return float((plain + explored / self.epsilon).sum()) / self.size

    def _counts(self, event: Outcomes, greatest: bool) -> tuple[Floats, Floats]:
        """By period, the cases with Z = 1 and with Z = 1/ε, with unknown labels in or out."""
        plain, explored = np.zeros((2, len(self.epsilon)))
        if event.censored == BOTH or (event.censored and greatest):
            plain += self.arrivals[:, 0]
        for region, labels, sample, into in (
            (1, event.exploration, self.explored, explored),
            (2, event.disclosed, self.disclosed, plain),
        ):
            if labels == BOTH:
                plain += self.arrivals[:, region]
            elif labels:
                into += sample[:, labels[0]] + greatest * sample[:, 2]
        return plain, explored
