"""Rates averaged over every deployed model and policy, when each case has its own distribution."""

from cfstream.bounds.certified.region_counts import CENSORED, ERROR, LabelCounts, RegionLabelCounts
from cfstream.bounds.evidence import Evidence
from cfstream.bounds.overlap import reconcile
from cfstream.bounds.results import ErrorRateBound, Interval, RateBounds


def average_error_rate(evidence: Evidence, delta: float) -> ErrorRateBound:
    tally = RegionLabelCounts.of(evidence, evidence.periods)
    lower, upper, overlap = reconcile([tally.limits(ERROR, delta)])
    half_width = (upper - lower) / 2
    floor = min(_least_censored_share(evidence, delta) / 2, half_width)
    least, most = tally.shares(ERROR._replace(censored=()))
    missing = most - least if tally.size > 0 else 0.0
    interval = Interval.around(_estimate(tally, ERROR), lower, upper)
    return ErrorRateBound(interval, floor, min(floor + missing / 2, half_width), overlap=overlap)


def average_rates(evidence: Evidence, delta: float) -> RateBounds:
    """Each is a ratio of two averages: a/(a + b)."""
    tally = RegionLabelCounts.of(evidence, evidence.periods)

    def ratio(part: LabelCounts, rest: LabelCounts) -> Interval:
        a_lo, a_hi, _ = reconcile([tally.limits(part, delta / 2)])
        b_lo, b_hi, _ = reconcile([tally.limits(rest, delta / 2)])
        a, b = _estimate(tally, part), _estimate(tally, rest)
        estimate = a / (a + b) if a is not None and b is not None and a + b > 0 else None
        lower = a_lo / (a_lo + b_hi) if a_lo else 0.0
        return Interval.around(estimate, lower, a_hi / (a_hi + b_lo) if b_lo else 1.0)

    accepted = [LabelCounts(disclosed=(y,)) for y in (0, 1)]
    explored = [LabelCounts(exploration=(y,)) for y in (0, 1)]
    declined = [LabelCounts(censored=(y,), exploration=(y,)) for y in (0, 1)]
    explores = any(period.explores for period in evidence.periods)
    return RateBounds(
        bad_among_accepted=ratio(*accepted),
        bad_among_explored=ratio(*explored) if explores else None,
        bad_among_declined=ratio(*declined),
        declined_among_good=ratio(declined[1], accepted[1]),
        accepted_among_bad=ratio(accepted[0], declined[0]),
    )


def _estimate(tally: RegionLabelCounts, event: LabelCounts) -> float | None:
    """Periods differ, so each explored case stands for 1/ε cases of its own period."""
    if tally.size <= 0 or (event.censored and tally.arrivals[:, 0].any()):
        return None
    return sum(tally.shares(event)) / 2


def _least_censored_share(evidence: Evidence, delta: float) -> float:
    """The average tends to the share that the policy in force censors.

    That policy may be new, so past ones that censored no more than it does also count.
    """
    edge = evidence.periods[-1].edge
    same = [period for period in evidence.periods if period.edge == edge]
    milder = [period for period in evidence.periods if period.edge <= edge]
    return max(
        RegionLabelCounts.of(evidence, periods).lower(CENSORED, delta) for periods in (same, milder)
    )
