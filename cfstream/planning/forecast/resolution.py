"""The monitor counts at so many knots and no more, which widens its bands a little.

That can be enough to decide whether a run meets its target, so forecasts must give up as much.
"""

import math

import numpy as np

from cfstream.arrays import Floats
from cfstream.bounds.evidence import Cumulative, Period, Sample
from cfstream.monitor.figures.evidence import knot_step

# These are fitted, so that forecast and monitor agree on the same cases, on average and in spread.
_MOST_SHARING = 2.5
_CASES_UNTIL_TWO_SHARE = 400
_TYPICAL_FACTOR = 1.3
_FACTOR_SPREAD = 0.5


def doubt_factor(noise: float) -> float:
    """A band is widest at a chance place, which the few cells of a forecast can miss."""
    return _TYPICAL_FACTOR * math.exp(_FACTOR_SPREAD * noise)


def _between_knots(total: float) -> float:
    """The most cases of a sample that the monitor leaves between two knots."""
    # A knot cannot part cases that share one of the monitor's cells, as some do in a large sample.
    return knot_step(total) + min(_MOST_SHARING, total / _CASES_UNTIL_TWO_SHARE)


def blurred(period: Period, knots: Floats, doubt: Floats) -> Period:
    """As if each count were known only to within the cases between two of the monitor's knots.

    `doubt` scales that at each knot. It is 0 among ties, which are counted exactly.
    """
    doubt = doubt.copy()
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
