"""Intervals for the conditional rates that people report. Each has all of δ to itself."""

from dataclasses import replace

from cfstream.bounds.certified.cdf import certify_cdf
from cfstream.bounds.certified.pooling import pools
from cfstream.bounds.certified.tally import Outcomes, Tally
from cfstream.bounds.evidence import Evidence, Guarantee
from cfstream.bounds.results import Interval, RateBounds


def certify_rates(evidence: Evidence, guarantee: Guarantee) -> RateBounds:
    evidence = evidence.at_cuts()
    current = evidence.periods[-1]
    policies = pools(evidence.periods, lambda period: (period.threshold, period.edge))
    pool = next(pool for pool in policies if pool.periods[-1] is current)
    tally = Tally.of(evidence, evidence.periods if guarantee.retrained else pool.periods)
    delta = guarantee.delta * pool.share(0.96, 0.04) / 2
    drift = 3 * guarantee.drift_tolerance

    def ratio(part: Outcomes, rest: Outcomes) -> Interval:
        (a_lo, a_hi), (b_lo, b_hi) = tally.limits(part, delta), tally.limits(rest, delta)
        a_lo, b_lo, a_hi, b_hi = (
            max(a_lo - drift, 0),
            max(b_lo - drift, 0),
            a_hi + drift,
            b_hi + drift,
        )
        return Interval(a_lo / (a_lo + b_hi), a_hi / (a_hi + b_lo))

    def declined(label: int) -> Interval:
        bound = certify_cdf(evidence, label, replace(guarantee, delta=2 * guarantee.delta))
        cut = evidence.under(current.threshold)
        return Interval(float(bound.lower[cut]), float(bound.upper[cut]))

    bad = declined(0)
    return RateBounds(
        ratio(Outcomes(disclosed=(0,)), Outcomes(disclosed=(1,))),
        ratio(Outcomes(exploration=(0,)), Outcomes(exploration=(1,))) if current.explores else None,
        ratio(Outcomes((0,), (0,)), Outcomes((1,), (1,))),
        declined(1),
        Interval(1 - bad.upper, 1 - bad.lower),
    )
