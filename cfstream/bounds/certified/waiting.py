"""Forecasts of what waiting can do for a band: its floor, and the η that it will settle at."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cfstream.arrays import Bools, Floats
from cfstream.bounds.certified.above_edge import AboveEdgeLimits, fair_sample
from cfstream.bounds.certified.band import CdfLimits, shares
from cfstream.bounds.certified.band_limits import BandLimits, widths
from cfstream.bounds.evidence import Cumulative, Evidence, Guarantee, Period, Sample


@dataclass(frozen=True, slots=True)
class WaitingLimits:
    evidence: Evidence
    label: int
    guarantee: Guarantee
    sources: BandLimits
    gap: Bools

    def floor(self) -> float:
        """The least η left if each stream limit that can still move collapses to an end."""
        growing = {self.evidence.under(period.edge) for period in _growing(self.evidence.periods)}
        edge = min(growing)
        if edge < 0 and not self.sources.drift:
            return 0.0
        past = self._finished(growing)
        # A collapse narrows β at each lower edge, and with it what a past policy says above that.
        collapses = [
            replace(past, complements=[*past.complements, corner]).band()
            for each in self.sources.complements
            if each.edge in growing
            for corner in each.corners()
        ] or [past.band()]
        least = np.min([widths(band, self.gap)[: edge + 1] for band in collapses], axis=0)
        width = float(least.max(initial=0))
        if self.sources.drift:
            width = max(width, self._least_drift_width(collapses, edge))
        return width / 2

    def reachable(self, band: CdfLimits, floor: float) -> float:
        """The floor, plus what missing labels and the knots' resolution add to it."""
        current = self.evidence.periods[-1]
        periods = [period for period in self.evidence.periods if period.edge == current.edge]
        known, unknown = fair_sample(periods, self.label)
        if known.total + unknown.total <= 0:
            return floor
        settled = self._settled(band, known, unknown, _resolution(known, self.gap))
        if not self.sources.complements and not self.sources.drift:
            return settled
        # Here the floor is still rising toward its end, and that distance is not a stall.
        all_in = known if known.total > 0 else unknown
        ideal = self._settled(band, all_in, unknown.changed(np.zeros_like), 0.0)
        return floor + settled - ideal

    def _finished(self, growing: set[int]) -> BandLimits:
        """The baseline and past policies, should their missing labels all come."""
        sources, periods = self.sources, self.evidence.periods
        past = [p for p in periods if self.evidence.under(p.edge) not in growing]
        if any(p.explored.unknown.total + p.disclosed.unknown.total for p in past):
            completed = tuple(period.with_samples(_completed) for period in periods)
            complete = replace(self.evidence, periods=completed)
            sources = BandLimits.of(complete, self.label, self.guarantee)
        return replace(
            sources,
            complements=[each for each in sources.complements if each.edge not in growing],
            above_edges=[above for above in sources.above_edges if above.edge not in growing],
        )

    def _least_drift_width(self, priors: Sequence[CdfLimits], edge: int) -> float:
        """The tolerance widens the stream's limits too, however far they collapse."""
        drift = self.sources.drift
        above = next(above for above in self.sources.above_edges if above.edge == edge)
        ends = [
            prior.meet(AboveEdgeLimits(edge, CdfLimits(s, s)).limits(prior).widened(drift))
            for prior in priors
            for s in above.on_s
        ]
        least = np.min([band.upper - band.lower for band in ends], axis=0)
        return max(float(least[:-1].max(initial=0)), min(drift, 1))

    def _settled(
        self, band: CdfLimits, known: Cumulative, unknown: Cumulative, resolution: Floats | float
    ) -> float:
        edge = self.evidence.under(self.evidence.periods[-1].edge)
        for each in self.sources.complements:
            if each.edge == edge:
                band = each.settled(missing=unknown.total > 0).narrow(band)
        on_s = shares(Cumulative.exact(known.most), Cumulative.exact(unknown.most))
        above = band.meet(AboveEdgeLimits(edge, on_s).limits(band).widened(self.sources.drift))
        width = above.upper - above.lower + (1 - band.at(edge)[0]) * resolution
        width[: edge + 1] = 1
        return float(np.minimum(width, widths(band, self.gap)).max()) / 2


def _growing(periods: Sequence[Period]) -> Sequence[Period]:
    """Cases mature in order, so the last period that has any may still gain more."""
    start = max((i for i, period in enumerate(periods) if period.arrivals.total > 0), default=0)
    return periods[start:]


def _completed(sample: Sample) -> Sample:
    known = sample.by_label[0].total + sample.by_label[1].total
    zeros = sample.unknown.changed(np.zeros_like)
    if known <= 0:
        return Sample((sample.unknown, sample.unknown), zeros)
    factor = 1 + sample.unknown.total / known
    return replace(sample.changed(lambda counts: counts * factor), unknown=zeros)


def _resolution(known: Cumulative, gap: Bools) -> Floats:
    """The mass whose place is unknown around each knot, less what may be sampling noise."""
    count = np.maximum(widths(CdfLimits(known.least, known.most), gap), 0)
    mass: Floats = np.maximum(count - 3 * np.sqrt(count), 0) / max(known.total, 1)
    return mass
