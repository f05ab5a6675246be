"""The monitor counts at so many knots and no more, which widens its bands a little.

That can be enough to decide whether a run meets its target, so forecasts must give up as much.
"""

import numpy as np

from cfstream.arrays import Floats
from cfstream.bounds.evidence import Cumulative, Period, Sample
from cfstream.monitor.evidence import knot_step


def _between_knots(total: float) -> float:
    """The most cases of a sample that the monitor leaves between two knots."""
    step = knot_step(total)
    # Up to here, each case has a knot on either side.
    return step + 1 if step > 2 else 0.0


def blurred(period: Period, knots: Floats, untied: Floats) -> Period:
    """As if each count were known only to within the cases between two of the monitor's knots.

    `untied` is, at each knot, the share of cases that are not ties, which are counted exactly.
    """
    doubt = untied.copy()
    doubt[[*(knots.searchsorted([period.edge, period.threshold]) - 1), -1]] = 0

    def blur(counts: Cumulative, of: Cumulative) -> Cumulative:
        """`counts` is all or part of `of`, the sample that the monitor spaces its knots by."""
        if not counts.total:
            return counts
        step = _between_knots(of.total) * counts.total / of.total
        least = np.maximum.accumulate(np.maximum(counts.least - step * doubt, 0))
        return Cumulative(least, counts.most)

    def blur_sample(sample: Sample, of: Sample) -> Sample:
        bad, good = map(blur, sample.by_label, of.by_label)
        return Sample((bad, good), sample.unknown)

    return Period(
        period.threshold,
        period.edge,
        period.epsilon,
        arrivals=blur(period.arrivals, period.arrivals),
        explored=blur_sample(period.explored, period.explored),
        disclosed=blur_sample(period.disclosed, period.disclosed),
        disclosed_fair=blur_sample(period.disclosed_fair, period.disclosed),
    )
