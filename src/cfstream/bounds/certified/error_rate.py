"""The interval for R = P(X < θ, Y = 1) + P(X ≥ θ, Y = 0), at the threshold in force."""

from cfstream.bounds.certified.joint import good_below
from cfstream.bounds.certified.pooling import pools
from cfstream.bounds.certified.tally import Outcomes, Tally
from cfstream.bounds.evidence import Evidence, Guarantee
from cfstream.bounds.results import ErrorRateBound, Interval

ERROR = Outcomes(censored=(1,), exploration=(1,), disclosed=(0,))
VISIBLE_ERROR = ERROR._replace(censored=())


def certify_error_rate(evidence: Evidence, guarantee: Guarantee) -> ErrorRateBound | None:
    """None for a stratified baseline without a prevalence. The interval has all of δ to itself."""
    baseline, delta = evidence.baseline, guarantee.delta
    if guarantee.retrained:
        tally = Tally.of(evidence, evidence.periods)
        lower, upper = tally.limits(ERROR, delta)
        hidden = float(tally.arrivals[-1, 0] / max(tally.arrivals[-1].sum(), 1)) / 2
        floor = min(hidden, (upper - lower) / 2)
        return ErrorRateBound(Interval(lower, upper), floor, floor)
    if baseline and baseline.stratified and baseline.prevalence is None:
        return None
    current = evidence.periods[-1]
    policies = pools(evidence.periods, lambda period: (period.threshold, period.edge))
    pool = next(pool for pool in policies if pool.periods[-1] is current)
    tally = Tally.of(evidence, pool.periods)
    unit = float(tally.epsilon[0])
    estimate = None
    if baseline is None:
        lower, upper = tally.limits(ERROR, delta * pool.share(0.96, 0.04), unit)
    else:
        hidden_lo, hidden_hi = good_below(
            baseline, evidence.under(current.edge), 0.6 * delta, False
        )
        lower, upper = tally.limits(VISIBLE_ERROR, delta * pool.share(0.36, 0.04), unit)
        lower, upper = lower + hidden_lo, upper + hidden_hi
        estimate = (lower + min(upper, 1)) / 2
    drift = 3 * guarantee.drift_tolerance
    return ErrorRateBound(Interval(max(lower - drift, 0), min(upper + drift, 1), estimate))
