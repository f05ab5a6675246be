"""A two-sided interval for the error rate, where labels are volunteered or come from random audits.

The unknowns are q0 = P(f=0, Y=0), q1 = P(f=1, Y=0) and π = P(f=0), and the error rate is
π − q0 + q1. Limits on each observable rate are linear constraints on them, so the possible truths
form a polytope, and the extremes of any ratio of linear forms lie at its corners.
docs/guides/self-selected.md has the proof.
"""

from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple, TypeAlias

import numpy as np

from cfstream.arrays import Floats
from cfstream.bounds.overlap import reconcile
from cfstream.bounds.polytope import corners
from cfstream.bounds.ranges import require_count, require_delta, require_share
from cfstream.bounds.results import Interval
from cfstream.errors import CfstreamError

Pair: TypeAlias = tuple[float, float]


@dataclass(frozen=True, slots=True, kw_only=True)
class SelfSelectedCounts:
    """Every arrival, once: by the classifier's prediction f, and then by its label.

    Label 1 is the one that makes a customer more likely to call.

    >>> counts = SelfSelectedCounts(volunteered=((600, 400), (400, 2000)), silent=(4000, 2600))
    >>> counts.arrivals
    10000
    """

    volunteered: tuple[Pair, Pair]
    """Not audited, and labelled: `volunteered[f][label]`."""
    silent: Pair
    """Not audited, and not labelled."""
    audited: tuple[Pair, Pair] = ((0, 0), (0, 0))
    """Drawn for a random audit, and labelled, whether or not the customer also called."""
    unanswered: Pair = (0, 0)
    """Drawn for an audit, and not labelled. Each is taken to have the worse label."""

    def __post_init__(self) -> None:
        shapes = {"volunteered": (2, 2), "silent": (2,), "audited": (2, 2), "unanswered": (2,)}
        for name, shape in shapes.items():
            table = np.array(getattr(self, name), dtype=object)
            if table.shape != shape or not all(isinstance(count, Real) for count in table.flat):
                raise CfstreamError(f"{name} must hold counts in the shape {shape}")
            for count in table.flat:
                require_count(name, count)

    @property
    def audits(self) -> float:
        return sum(self.audited[0]) + sum(self.audited[1]) + sum(self.unanswered)

    @property
    def arrivals(self) -> float:
        return sum(self.volunteered[0]) + sum(self.volunteered[1]) + sum(self.silent) + self.audits


@dataclass(frozen=True, slots=True)
class SelfSelectedRisk:
    """What `self_selected_risk` returns. All of its limits hold together, with chance 1 − δ."""

    error_rate: Interval
    lemma_bound: float
    """An upper limit on A·R_s of Lemma 2.2, at most 1. It is never below the interval's end."""
    floor: float
    """Half the width that no number of further arrivals can remove, without further audits."""
    reachable: float
    """Half the width that further audits would leave, as so many go unanswered: a forecast."""
    precision: Interval
    recall: Interval
    false_positive_rate: Interval
    consistent: bool
    """False if the counts contradict the assumptions. The limits then trust neither side."""

    @property
    def eta(self) -> float:
        return (self.error_rate.upper - self.error_rate.lower) / 2


class _Rate(NamedTuple):
    """The chance numerator / denominator, each a linear form in (q0, q1, π, 1)."""

    numerator: Floats
    denominator: Floats
    is_at_least: bool
    """Whether the observed rate's lower limit applies to this chance."""
    is_at_most: bool
    share_of_delta: float
    hits: float
    trials: float
    unknown: float = 0


_NEGATIVE, _PI, _ONE = np.eye(4)[:2], np.eye(4)[2], np.eye(4)[3]
_PREDICTED = np.array([_PI, _ONE - _PI])
_POSITIVE = _PREDICTED - _NEGATIVE
_P0 = _NEGATIVE[0] + _NEGATIVE[1]
_ERROR = _POSITIVE[0] + _NEGATIVE[1]

# Positions in the list that `_rates` returns.
_PREDICTED_0, _FPR, _CALLERS, _NOT_CALLED_POSITIVE, _AUDITS = 0, 1, [2, 3], [4, 5], [6, 7, 8, 9]
_ASSUMED = [_FPR, *_CALLERS]


def self_selected_risk(
    counts: SelfSelectedCounts,
    delta: float = 0.05,
    *,
    prevalence: float | None = None,
    single_look: bool = False,
) -> SelfSelectedRisk:
    """Limits on the 0-1 risk of a classifier that was not trained on these cases.

    They hold at all times at once, or for one reading with `single_look`, under Assumptions 2.1 and
    2.2 of Rome and Kreisel. `prevalence` is P(Y=1), where it is known.

    >>> counts = SelfSelectedCounts(volunteered=((600, 400), (400, 2000)), silent=(4000, 2600))
    >>> risk = self_selected_risk(counts)
    >>> round(risk.error_rate.lower, 2), round(risk.error_rate.upper, 2)
    (0.26, 0.48)
    """
    require_delta(delta)
    if prevalence is not None:
        require_share("prevalence", prevalence)
    rates = _rates(counts)
    lower, upper = _limits(rates, delta, single_look)
    points = _possible(rates, lower, upper, prevalence)
    consistent = len(points) > 0
    # An empty polytope means that δ's bad luck has struck or an assumption is false.
    unaudited = points if consistent else _without(_AUDITS, rates, lower, upper, prevalence)
    for doubted in (_ASSUMED, _AUDITS, _NOT_CALLED_POSITIVE):
        if len(points) == 0:
            lower[doubted], upper[doubted] = 0.0, 1.0
            points = _possible(rates, lower, upper, None)
    if not consistent:
        # The audits may be what is wrong, so the hull keeps what the volunteers alone allow.
        points = np.concatenate([points, unaudited])

    error = _extremes(points, _ERROR, _ONE, _estimate(rates, prevalence))
    eta = (error.upper - error.lower) / 2
    floor = min(eta, _floor(lower, upper)) if prevalence is None else 0.0
    reachable = _without_sampling_error(rates, prevalence) if sum(counts.unanswered) else 0.0
    fpr = rates[_FPR]
    return SelfSelectedRisk(
        error_rate=error,
        lemma_bound=max(error.upper, _lemma_bound(points, lower[_CALLERS[0]])),
        floor=floor,
        reachable=min(eta, reachable),
        precision=_extremes(points, _POSITIVE[1], _PREDICTED[1]),
        recall=_extremes(points, _POSITIVE[1], _ONE - _P0),
        false_positive_rate=_extremes(
            points, _NEGATIVE[1], _P0, fpr.hits / fpr.trials if fpr.trials else None
        ),
        consistent=consistent,
    )


def audits_overlap(
    counts: SelfSelectedCounts, delta: float, prevalence: float | None, single_look: bool
) -> float:
    """How far the audits and the assumptions agree on the error rate: see `bounds.overlap`."""
    if not counts.audits:
        return 1.0
    rates = _rates(counts)
    limits = _limits(rates, delta, single_look)
    sides = _without(_ASSUMED, rates, *limits, None), _without(_AUDITS, rates, *limits, prevalence)
    errors = (_extremes(points, _ERROR, _ONE) for points in sides)
    return reconcile((error.lower, error.upper) for error in errors).overlap


def _without(
    doubted: list[int], rates: list[_Rate], lower: Floats, upper: Floats, prevalence: float | None
) -> Floats:
    lower, upper = lower.copy(), upper.copy()
    lower[doubted], upper[doubted] = 0.0, 1.0
    return _possible(rates, lower, upper, prevalence)


def _rates(counts: SelfSelectedCounts) -> list[_Rate]:
    called, audited, unanswered = counts.volunteered, counts.audited, counts.unanswered
    unaudited = [sum(called[f]) + counts.silent[f] for f in (0, 1)]
    answered = [sum(audited[f]) for f in (0, 1)]

    def exact(numerator: Floats, denominator: Floats, share: float, *tally: float) -> _Rate:
        return _Rate(numerator, denominator, True, True, share, *tally)

    return [
        exact(_PI, _ONE, 0.05, unaudited[0] + answered[0] + unanswered[0], counts.arrivals),
        # Assumption 2.1: the negatives who call are a fair sample of all negatives.
        exact(_NEGATIVE[1], _P0, 0.25, called[1][0], called[0][0] + called[1][0]),
        # Assumption 2.2: for either prediction, negatives are no commoner among callers.
        *(
            _Rate(_NEGATIVE[f], _PREDICTED[f], True, False, 0.1, called[f][0], sum(called[f]))
            for f in (0, 1)
        ),
        # A case that is labelled 1 is not a negative.
        *(
            _Rate(_NEGATIVE[f], _PREDICTED[f], False, True, 0.05, total - called[f][1], total)
            for f, total in enumerate(unaudited)
        ),
        exact(_ERROR, _ONE, 0.15, audited[0][1] + audited[1][0], sum(answered), sum(unanswered)),
        exact(_P0, _ONE, 0.15, audited[0][0] + audited[1][0], sum(answered), sum(unanswered)),
        *(
            exact(_NEGATIVE[f], _PREDICTED[f], 0.05, audited[f][0], answered[f], unanswered[f])
            for f in (0, 1)
        ),
    ]


def _limits(rates: list[_Rate], delta: float, single_look: bool) -> tuple[Floats, Floats]:
    from cfstream.bounds.certified import clopper_pearson, rate_limits

    hits, cases, unknown = _tallies(rates)
    levels = delta * np.array([rate.share_of_delta for rate in rates])
    limits = clopper_pearson if single_look else rate_limits
    lower, upper = limits(np.stack([hits, hits + unknown]), cases, levels)
    return np.where(cases > 0, lower[0], 0.0), np.where(cases > 0, upper[1], 1.0)


def _tallies(rates: list[_Rate]) -> Floats:
    return np.array([(r.hits, r.trials + r.unknown, r.unknown) for r in rates], np.float64).T


def _possible(rates: list[_Rate], lower: Floats, upper: Floats, prevalence: float | None) -> Floats:
    """The corners (q0, q1, π, 1) of the set of truths that these limits allow."""
    nonnegative = [*_NEGATIVE, *_POSITIVE]
    for rate, least, most in zip(rates, lower, upper, strict=True):
        if rate.is_at_least and least > 0:
            nonnegative.append(rate.numerator - least * rate.denominator)
        if rate.is_at_most and most < 1:
            nonnegative.append(most * rate.denominator - rate.numerator)
    if prevalence is not None:
        excess = _P0 - (1 - prevalence) * _ONE
        nonnegative += [excess, -excess]
    return corners(np.array(nonnegative))


def _extremes(
    points: Floats, numerator: Floats, denominator: Floats, estimate: float | None = None
) -> Interval:
    # A corner with no mass in the denominator has none in the numerator, so it moves no ratio.
    mass = points @ denominator
    ratios = np.clip((points @ numerator)[mass > 1e-12] / mass[mass > 1e-12], 0.0, 1.0)
    lower, upper = (float(ratios.min()), float(ratios.max())) if len(ratios) else (0.0, 1.0)
    return Interval.around(estimate, lower, upper)


def _estimate(rates: list[_Rate], prevalence: float | None) -> float | None:
    predicted_0, fpr, audits = rates[_PREDICTED_0], rates[_FPR], rates[_AUDITS[0]]
    if prevalence is not None and fpr.trials:
        return predicted_0.hits / predicted_0.trials - (1 - prevalence) * (
            1 - 2 * fpr.hits / fpr.trials
        )
    return audits.hits / audits.trials if audits.trials else None


def _lemma_bound(points: Floats, negative_among_callers_0: float) -> float:
    """A·R_s = q1 + q0·(1 − h)/h, where h = P(Y=0 | f=0, s=1)."""
    if negative_among_callers_0 == 0:
        return 1.0
    odds = (1 - negative_among_callers_0) / negative_among_callers_0
    return min(1.0, float(np.max(points[:, 1] + points[:, 0] * odds)))


def _floor(lower: Floats, upper: Floats) -> float:
    """A lower limit on half the width that is left once all rates but the audits' are exact.

    The error rate is then π − p0·(1 − 2·FPR), and for each prediction f, p0 is
    P(Y=0 | f) · P(f) / P(f | Y=0).
    """

    def for_both_predictions(low: float, high: float) -> tuple[Floats, Floats]:
        return np.array([low, 1 - high]), np.array([high, 1 - low])

    predicted_low, predicted_high = for_both_predictions(lower[_PREDICTED_0], upper[_PREDICTED_0])
    share_low, share_high = for_both_predictions(1 - upper[_FPR], 1 - lower[_FPR])
    slopes = 1 - 2 * np.array([lower[_FPR], upper[_FPR]])
    if share_low.min() <= 0 or slopes.prod() <= 0:
        return 0.0
    factor_low, factor_high = predicted_low / share_high, predicted_high / share_low
    audited_error, audited_p0, *audited_negative = _AUDITS
    least_negative = np.maximum(upper[_CALLERS], lower[audited_negative])
    most_negative = np.minimum(lower[_NOT_CALLED_POSITIVE], upper[audited_negative])
    least_p0 = np.append(least_negative * factor_high, lower[audited_p0])
    most_p0 = np.append(most_negative * factor_low, upper[audited_p0])
    ranges = np.subtract.outer(most_p0, least_p0)
    # With both ends from the same prediction, the factor is one number, not two.
    ranges[[0, 1], [0, 1]] = (most_negative - least_negative) * factor_low

    # The error rate's range will reach at least so far, but past audits may cut into it.
    shifts = np.outer([least_p0.max(), most_p0.min()], slopes)
    top = lower[_PREDICTED_0] - shifts.max(axis=1).min()
    bottom = upper[_PREDICTED_0] - shifts.min(axis=1).max()
    widths = [np.abs(slopes).min() * ranges.min(), upper[audited_error] - lower[audited_error]]
    if lower[audited_error] > 0:
        widths.append(top - lower[audited_error])
    if upper[audited_error] < 1:
        widths.append(upper[audited_error] - bottom)
    return max(0.0, float(min(widths))) / 2


def _without_sampling_error(rates: list[_Rate], prevalence: float | None) -> float:
    hits, cases, unknown = _tallies(rates)
    lower = np.divide(hits, cases, out=np.zeros(len(rates)), where=cases > 0)
    upper = np.divide(hits + unknown, cases, out=np.ones(len(rates)), where=cases > 0)
    points = _possible(rates, lower, upper, prevalence)
    return float(np.ptp(points @ _ERROR)) / 2 if len(points) else 0.0
