"""The interval for R = P(X < θ, Y = 1) + P(X ≥ θ, Y = 0), at the threshold in force."""

from cfstream.bounds.certified.monotone import upper_if_monotone
from cfstream.bounds.certified.region_counts import ERROR
from cfstream.bounds.certified.retrained import average_error_rate
from cfstream.bounds.certified.threshold_mass import chance_estimate, chance_limits, joint_baseline
from cfstream.bounds.evidence import Evidence, Guarantee
from cfstream.bounds.overlap import CROSSED
from cfstream.bounds.results import ErrorRateBound, Interval


def certify_error_rate(evidence: Evidence, guarantee: Guarantee) -> ErrorRateBound | None:
    """None for a stratified baseline without a prevalence. The interval has all of δ to itself."""
    if guarantee.retrained:
        return average_error_rate(evidence, guarantee.delta)
    if evidence.baseline and not joint_baseline(evidence):
        return None
    lower, upper, overlap = chance_limits(evidence, ERROR, guarantee)
    interval = Interval.around(chance_estimate(evidence, ERROR), lower, upper)
    if evidence.baseline or not guarantee.monotone:
        return ErrorRateBound(interval, overlap=overlap)
    # The upper end has used δ/2, and the monotone limit uses the other half.
    tighter = upper_if_monotone(evidence, guarantee)
    if tighter < lower or overlap == CROSSED:
        return ErrorRateBound(interval, upper_if_monotone=upper, overlap=CROSSED)
    return ErrorRateBound(interval, upper_if_monotone=min(tighter, upper), overlap=overlap)
