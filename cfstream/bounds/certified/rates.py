"""Intervals for the conditional rates that people report. Each has all of δ to itself."""

import math
from dataclasses import replace

from cfstream.bounds.certified.binomial import rate_limits
from cfstream.bounds.certified.budget import STREAM_ONLY
from cfstream.bounds.certified.cdf import certified_band
from cfstream.bounds.certified.estimate import estimate_cdf
from cfstream.bounds.certified.pooling import by_cuts, by_threshold, pool_in_force
from cfstream.bounds.certified.region_counts import BOTH, LabelCounts, RegionLabelCounts
from cfstream.bounds.certified.retrained import average_rates
from cfstream.bounds.certified.threshold_mass import GOOD_DECLINED, chance_estimate, chance_limits
from cfstream.bounds.evidence import Evidence, Guarantee
from cfstream.bounds.overlap import reconcile
from cfstream.bounds.results import Interval, RateBounds, ReconciledRates

_MASS_SHARE = 0.1
"""Of δ, for the chance of the condition, where a rate needs it."""


def reconciled_rates(evidence: Evidence, guarantee: Guarantee) -> ReconciledRates:
    if guarantee.retrained:
        return ReconciledRates(average_rates(evidence, guarantee.delta))
    evidence = evidence.at_cuts()
    bad, good = (_declined_among(evidence, y, guarantee) for y in (0, 1))
    declined, overlap = _bad_among_declined(evidence, guarantee)
    explores = evidence.periods[-1].explores
    rates = RateBounds(
        bad_among_accepted=_bad_among_labelled(evidence, guarantee, explored=False),
        bad_among_explored=_bad_among_labelled(evidence, guarantee, True) if explores else None,
        bad_among_declined=declined,
        declined_among_good=good,
        accepted_among_bad=bad.opposite(),
    )
    return ReconciledRates(rates, overlap)


def _bad_among_labelled(evidence: Evidence, guarantee: Guarantee, explored: bool) -> Interval:
    pool = pool_in_force(evidence.periods, by_cuts if explored else by_threshold, STREAM_ONLY)
    tally = RegionLabelCounts.of(evidence, pool.periods)
    bad, good, unknown = (tally.explored if explored else tally.disclosed).sum(axis=0).tolist()
    delta, slack = pool.share * guarantee.delta, 0.0
    if guarantee.drift_tolerance:
        # A label's mass moves by the tolerance at each of the region's finite ends.
        moved = guarantee.drift_tolerance * (2 if explored and pool.edge > -math.inf else 1)
        region = LabelCounts(exploration=BOTH) if explored else LabelCounts(disclosed=BOTH)
        mass = tally.lower(region, _MASS_SHARE * delta) - moved
        delta, slack = (1 - _MASS_SHARE) * delta, moved / mass if mass > 0 else 1.0
    lowers, uppers = rate_limits([bad, bad + unknown], bad + good + unknown, delta)
    lower, upper = max(float(lowers[0]) - slack, 0), min(float(uppers[1]) + slack, 1)
    return Interval.around(bad / (bad + good) if bad + good else None, lower, upper)


def _bad_among_declined(evidence: Evidence, guarantee: Guarantee) -> tuple[Interval, float]:
    pool = pool_in_force(evidence.periods, by_threshold, STREAM_ONLY)
    tally, declined = RegionLabelCounts.of(evidence, pool.periods), LabelCounts(BOTH, BOTH)
    least, most = tally.limits(declined, _MASS_SHARE * pool.share * guarantee.delta)
    least, most = least - guarantee.drift_tolerance, min(most + guarantee.drift_tolerance, 1)
    rest = replace(guarantee, delta=(1 - _MASS_SHARE) * guarantee.delta)
    found = chance_limits(evidence, GOOD_DECLINED, rest)
    # The baseline may speak of more good declined cases than the stream has declined ones.
    good_lo, good_hi, fit = reconcile([(found.lower, found.upper), (0.0, most)])
    good, mass = chance_estimate(evidence, GOOD_DECLINED), tally.estimate(declined)
    good_rate = Interval.around(
        good / mass if good is not None and mass else None,
        good_lo / most if good_lo < most else 1.0,
        good_hi / least if good_hi < least else 1.0,
    )
    return good_rate.opposite(), min(found.overlap, fit)


def _declined_among(evidence: Evidence, label: int, guarantee: Guarantee) -> Interval:
    cut = evidence.under(evidence.periods[-1].threshold)
    estimate = float(estimate_cdf(evidence, label)[cut])
    lower, upper = certified_band(evidence, label, guarantee).at(cut)
    return Interval.around(None if math.isnan(estimate) else estimate, lower, upper)
