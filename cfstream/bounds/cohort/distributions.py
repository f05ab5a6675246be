"""Each label's distribution of scores, and the greatest distance between the two (KS)."""

import msgspec
import numpy as np

from cfstream.arrays import Bools, Floats
from cfstream.bounds.cohort import estimates
from cfstream.bounds.cohort.cases import Cases
from cfstream.bounds.cohort.figure import Figure
from cfstream.bounds.cohort.prefixes import Prefixes, spread_boundaries


class Distribution(msgspec.Struct, frozen=True):
    """Limits on the share of one label's cases whose score is at most `score`."""

    eta: float
    """Half the band's greatest width, over all scores and not only those shown."""
    floor: float
    score: list[float]
    lower: list[float]
    upper: list[float]


def distribution(cases: Cases, ones: Prefixes, label: int, points: int) -> Distribution | None:
    """None if no case can have this label."""
    if (band := _band(ones if label else ones.zeros())) is None:
        return None
    lower, upper = band
    eta = float(_widths(upper, lower, cases.is_gap).max()) / 2
    likely = Prefixes.of_cells(*estimates.filled(cases))
    left = _band(likely if label else likely.zeros())
    floor = 0.0 if left is None else min(float((left[1] - left[0]).max()) / 2, eta)
    # A gap ends just under a round score, which can stand for it unless cases have that score.
    ends = np.where(cases.is_gap, np.nextafter(cases.last, np.finfo(np.float64).max), cases.last)
    is_round = np.concatenate([[True], ends[:-1] < cases.first[1:], [True]])
    shown = spread_boundaries(ones.cases, is_round, points)[1:]
    limits = lower[shown].tolist(), upper[shown].tolist()
    return Distribution(eta, floor, ends[shown - 1].tolist(), *limits)


def ks(cases: Cases, ones: Prefixes) -> Figure | None:
    """None if the cases cannot have both labels."""
    if (limits := _ks_limits(ones, cases.is_gap)) is None:
        return None
    left = _ks_limits(Prefixes.of_cells(*estimates.filled(cases)), np.zeros_like(cases.is_gap))
    floor = 0.0 if left is None else (left[1] - left[0]) / 2
    estimate, naive = _ks(*estimates.weighted(cases)), _ks(*estimates.labelled(cases))
    return Figure.within(*limits, estimate, floor, naive)


def _band(counts: Prefixes) -> tuple[Floats, Floats] | None:
    if counts.most_below[-1] <= 0:
        return None

    def ratio(below: Floats, above: Floats, if_none: float) -> Floats:
        total = below + above
        found: Floats = np.divide(below, total, out=np.full(len(total), if_none), where=total > 0)
        return found

    # With no case on the other side, whatever cases there are lie on this one.
    lower = np.maximum.accumulate(ratio(counts.least_below, counts.most_above, 1.0))
    upper = np.minimum.accumulate(ratio(counts.most_below, counts.least_above, 0.0)[::-1])[::-1]
    return np.minimum(lower, upper), np.maximum(lower, upper)


def _widths(upper: Floats, lower: Floats, is_gap: Bools) -> Floats:
    """The most by which one share can exceed another within each cell."""
    return upper[1:] - np.where(is_gap, lower[:-1], lower[1:])


def _ks_limits(ones: Prefixes, is_gap: Bools) -> tuple[float, float] | None:
    one, zero = _band(ones), _band(ones.zeros())
    if one is None or zero is None or ones.cases[-1] < 2:
        return None
    pairs = (one, zero), (zero, one)
    lower = max(float((a[0] - b[1]).max()) for a, b in pairs)
    upper = max(float(_widths(a[1], b[0], is_gap).max()) for a, b in pairs)
    return max(lower, 0.0), max(upper, lower, 0.0)


def _ks(zeros: Floats, ones: Floats) -> float | None:
    if not (zeros.any() and ones.any()):
        return None
    return float(np.abs(estimates.cdf(zeros) - estimates.cdf(ones)).max())
