"""The bounds on a scope's evidence, turned back to the user's own scores and labels."""

import math
from dataclasses import replace

import numpy as np

from cfstream.arrays import Floats
from cfstream.bounds.certified import (
    certify_cdf,
    certify_error_rate,
    estimate_cdf,
    reconciled_rates,
)
from cfstream.bounds.evidence import Evidence, Guarantee
from cfstream.bounds.papers.generalization import nominal_error_rate
from cfstream.bounds.papers.theorems import nominal_bound
from cfstream.bounds.results import CdfBound, Interval
from cfstream.monitor.counting import columns
from cfstream.monitor.counting.segments import WHOLE
from cfstream.monitor.figures.agreement import ERROR_RATE, Overlaps
from cfstream.monitor.figures.evidence import region_counts
from cfstream.monitor.figures.reviewed import floor_with_people
from cfstream.monitor.figures.scope import Scope
from cfstream.monitor.joining.case_kinds import ChosenBy, Contribution, Region
from cfstream.monitor.setup.oriented_policy import facing_label
from cfstream.policy import Direction
from cfstream.snapshot import (
    Arrivals,
    Band,
    CertifiedReport,
    ErrorRate,
    LabelReport,
    NominalErrorRate,
    Outcomes,
    Rate,
    Rates,
    RegionTerms,
    TheoremReport,
)

BAND_POINTS = 512


def guarantee_for(scope: Scope) -> Guarantee:
    guarantee = replace(scope.spec.guarantee, hull=scope.has_crossed)
    return replace(guarantee, single_look=True) if scope.is_window else guarantee


def arrivals(scope: Scope) -> Arrivals:
    if scope.spec.settings.kind.is_self_selected:
        audited = int(scope.totals @ (columns.ROLE == ChosenBy.CHOSEN))
        return Arrivals(int(scope.totals.sum()) - audited, audited, 0)
    return Arrivals(*scope.totals.reshape(len(Region), -1).sum(axis=1).astype(int).tolist())


def outcomes(scope: Scope, unmatched: int) -> Outcomes:
    part, mature = scope.spec.parts[columns.KIND], scope.totals * columns.MATURE
    used = (part == Contribution.BAD) | (part == Contribution.GOOD)
    if scope.spec.settings.kind.is_self_selected:
        used |= columns.HAS_LABEL
    return Outcomes(
        labelled=int(mature @ used),
        missing=int(mature @ (part >= Contribution.UNKNOWN)),
        immature=int(scope.totals @ ~columns.MATURE),
        overrides=int(scope.totals @ (columns.ROLE == ChosenBy.OVERRIDE)),
        unmatched=unmatched,
        unused=int(mature @ (columns.HAS_LABEL & ~used)),
        thinned=int(mature @ (used & columns.EXPLORATION & ~columns.FAIR)),
    )


def label_report(
    scope: Scope, user_label: int, overlaps: Overlaps, *, with_band: bool, is_full: bool
) -> LabelReport:
    """`is_full`: the scope is a window that no further arrival makes larger."""
    settings, evidence = scope.spec.settings, scope.evidence
    label, period = facing_label(user_label, settings.accept), evidence.periods[-1]
    k1, k2 = (int(sample.by_label[label].total) for sample in (period.explored, period.disclosed))
    counts = region_counts(evidence, label)

    theorem = certified = band = alpha = beta = None
    if counts is not None:
        eta, floor, terms = nominal_bound(counts, settings.delta / 2, settings.target_eta)
        theorem = TheoremReport(eta, floor, nominal=True, terms=RegionTerms(*terms))
        alpha, beta = counts.alpha_hat, counts.beta_hat
    elif period.edge == -math.inf and settings.kind.has_bands and k1 + k2:
        alpha, beta = k1 / (k1 + period.epsilon * k2), 0.0
    if settings.kind.has_bands:
        bound = certify_cdf(evidence, label, guarantee_for(scope))
        overlaps[f"the band for label {user_label}"] = bound.overlap
        reachable = bound.eta if is_full else bound.reachable
        floor = floor_with_people(
            scope,
            bound.floor,
            bound.reachable,
            lambda less: certify_cdf(less, label, guarantee_for(scope)).reachable,
        )
        certified = CertifiedReport(float(bound.eta), floor, float(reachable))
        if with_band:
            band = _band(evidence.knots, estimate_cdf(evidence, label), bound, settings.accept)

    deciding = theorem if settings.method == "theorem" and theorem else certified
    target = settings.target_eta
    n, l, m = (int(counts.n), int(counts.l), int(counts.m)) if counts else (0, 0, 0)  # noqa: E741
    blocked = None if deciding is None or target is None else deciding.floor > target
    return LabelReport(n, l, m, k1, k2, alpha, beta, theorem, certified, band, blocked)


def error_rate(scope: Scope, overlaps: Overlaps, *, is_full: bool) -> ErrorRate:
    settings, evidence = scope.spec.settings, scope.evidence
    nominal = _theorem_4(evidence, settings.delta)
    bound = certify_error_rate(evidence, guarantee_for(scope))
    if bound is None:
        return ErrorRate(None, None, None, _labelled_only(scope), theorem=nominal)
    interval, certified = bound.interval, None
    overlaps[ERROR_RATE] = bound.overlap
    if not settings.kind.has_bands and bound.floor is not None and bound.reachable is not None:
        eta = float(interval.upper - interval.lower) / 2

        def reachable_of(less: Evidence) -> float | None:
            found = certify_error_rate(less, guarantee_for(scope))
            return None if found is None else found.reachable

        floor = floor_with_people(scope, bound.floor, bound.reachable, reachable_of)
        certified = CertifiedReport(eta, floor, eta if is_full else float(bound.reachable))
    return ErrorRate(
        _plain(interval.estimate),
        float(interval.lower),
        float(interval.upper),
        _labelled_only(scope),
        _plain(bound.upper_if_monotone),
        nominal,
        certified,
    )


def rates(scope: Scope, overlaps: Overlaps) -> Rates:
    reconciled = reconciled_rates(scope.evidence, guarantee_for(scope))
    found = reconciled.rates
    # A segment or a window has rates only on request, which must not change its other figures.
    if scope.segment == WHOLE and not scope.is_window:
        overlaps["the bad rate among declined"] = reconciled.overlap
    accepted, declined = found.bad_among_accepted, found.bad_among_declined
    turned_away, let_in = found.declined_among_good, found.accepted_among_bad
    # Precision, recall and the false-positive rate.
    if scope.spec.settings.accept == "above":
        usual = accepted and accepted.opposite(), turned_away and turned_away.opposite(), let_in
    else:
        # The user's positives are the bad cases, and the classifier predicts them by declining.
        usual = declined, let_in and let_in.opposite(), turned_away
    return Rates(*map(rate_of, (*usual, accepted, found.bad_among_explored, declined, turned_away)))


def _labelled_only(scope: Scope) -> float | None:
    """What an ordinary monitor would report."""
    part, mature = scope.spec.parts[columns.KIND], scope.totals * columns.MATURE
    labelled = float(mature @ ((part == Contribution.BAD) | (part == Contribution.GOOD)))
    wrong = float(
        mature @ (part == np.where(columns.DISCLOSED, Contribution.BAD, Contribution.GOOD))
    )
    return wrong / labelled if labelled else None


def _theorem_4(evidence: Evidence, delta: float) -> NominalErrorRate | None:
    baseline, bad, good = evidence.baseline, region_counts(evidence, 0), region_counts(evidence, 1)
    if not (baseline and bad and good) or (baseline.stratified and baseline.prevalence is None):
        return None
    interval = nominal_error_rate(bad, good, delta, baseline.prevalence)
    assert interval.estimate is not None
    return NominalErrorRate(float(interval.estimate), float(interval.lower), float(interval.upper))


def _band(knots: Floats, estimate: Floats, bound: CdfBound, accept: Direction) -> Band:
    lower, upper = bound.lower, bound.upper
    if accept == "below":
        # P(X ≤ s) = 1 − P(−X < −s), and a knot is the float just under some −s.
        with np.errstate(over="ignore"):
            knots = -np.nextafter(knots[::-1], np.inf) + 0.0
        estimate, lower, upper = 1 - estimate[::-1], 1 - upper[::-1], 1 - lower[::-1]
    shown = np.flatnonzero(np.isfinite(knots))
    if len(shown) > BAND_POINTS:
        # Evenly along the band, and on both sides of each step so that a jump stays upright.
        height = (lower + upper)[shown] + np.linspace(0, 0.1, len(shown))
        marks = np.linspace(height[0], height[-1], BAND_POINTS // 2)
        after = np.searchsorted(height, marks).clip(1, len(shown) - 1)
        shown = shown[np.union1d(after - 1, after)]
    return Band(
        knots[shown].tolist(),
        [_plain(value) for value in estimate[shown].tolist()],
        lower[shown].tolist(),
        upper[shown].tolist(),
    )


def rate_of(interval: Interval | None) -> Rate | None:
    if interval is None:
        return None
    return Rate(_plain(interval.estimate), float(interval.lower), float(interval.upper))


def _plain(value: float | None) -> float | None:
    return None if value is None or math.isnan(value) else float(value)
