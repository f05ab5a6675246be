"""The figures, the check and the wording of a monitor whose labels are volunteered."""

from bisect import bisect_left
from typing import Final

import numpy as np

from cfstream.arrays import Floats
from cfstream.bounds.audits import expected_counts, plausible_truths
from cfstream.bounds.overlap import CROSSED
from cfstream.bounds.self_selection import SelfSelectedCounts, audits_overlap, self_selected_risk
from cfstream.monitor.counting import columns
from cfstream.monitor.counting.segments import WHOLE
from cfstream.monitor.figures.agreement import ERROR_RATE, Overlaps
from cfstream.monitor.figures.entries import rate_of
from cfstream.monitor.figures.scope import Scope
from cfstream.monitor.joining.case_kinds import UNKNOWN, ChosenBy
from cfstream.snapshot import CertifiedReport, ErrorRate, Rates, SelfSelection
from cfstream.words import bound

SELECTION_MISMATCH: Final = "SelfSelectionMismatch"
ASSUMPTION: Final = (
    "Customers with label 0 volunteer it at one rate, whatever their score, and those with label 1 "
    "at least as often"
)

_LEAST_TO_FORECAST = 100
_WAITS = np.geomspace(0.01, 1000, 127)
"""As multiples of the arrivals so far."""


def self_selected_counts(scope: Scope, totals: Floats | None = None) -> SelfSelectedCounts:
    """The scope's mature cases. Every period has the same threshold, so they pool."""
    totals = scope.totals if totals is None else totals
    # A case that may have been audited takes the worst case, as an unanswered audit does.
    in_doubt = columns.ROLE == ChosenBy.IN_DOUBT
    cell = 6 * ((columns.ROLE == ChosenBy.CHOSEN) | in_doubt) + 3 * columns.DISCLOSED
    cell += np.where(in_doubt, UNKNOWN, np.minimum(columns.LABEL, UNKNOWN))
    table = np.bincount(cell, totals * columns.MATURE, 12).reshape(2, 2, 3)
    others, audits = table.astype(np.int64)
    return SelfSelectedCounts(
        volunteered=others[:, :UNKNOWN].tolist(),
        silent=others[:, UNKNOWN].tolist(),
        audited=audits[:, :UNKNOWN].tolist(),
        unanswered=audits[:, UNKNOWN].tolist(),
    )


def self_selected_figures(
    scope: Scope, overlaps: Overlaps, *, is_full: bool
) -> tuple[ErrorRate, Rates, SelfSelection]:
    """`is_full`: the scope is a window that no further arrival makes larger."""
    settings, counts = scope.spec.settings, self_selected_counts(scope)
    prevalence, one_look = _prevalence(scope), settings.single_look or scope.is_window
    risk = self_selected_risk(counts, settings.delta, prevalence=prevalence, single_look=one_look)
    is_auditing = scope.periods[-1].rule.epsilon > 0
    floor, lasting = (0.0, risk.reachable) if is_auditing else (risk.floor, risk.floor)
    interval = risk.error_rate
    error_rate = ErrorRate(
        interval.estimate,
        interval.lower,
        interval.upper,
        labelled_only=_share_wrong(np.add(counts.volunteered, counts.audited)),
        certified=CertifiedReport(risk.eta, floor, risk.eta if is_full else lasting),
    )
    overlaps[ERROR_RATE] = (
        audits_overlap(counts, settings.delta, prevalence, one_look) if risk.consistent else CROSSED
    )
    precision, recall = rate_of(risk.precision), rate_of(risk.recall)
    rates = Rates(precision, recall, rate_of(risk.false_positive_rate), None, None, None, None)
    volunteered, audited = int(np.sum(counts.volunteered)), int(np.sum(counts.audited))
    return error_rate, rates, SelfSelection(volunteered, audited, risk.lemma_bound)


def self_selected_wait(scope: Scope, target: float) -> float | None:
    """A forecast of the further arrivals that the target needs at the audit rate in force."""
    settings, counts = scope.spec.settings, self_selected_counts(scope)
    epsilon, prevalence = scope.periods[-1].rule.epsilon, _prevalence(scope)
    if counts.arrivals < _LEAST_TO_FORECAST:
        return None
    truths = plausible_truths(counts, prevalence)
    truth = truths[len(truths) // 2]

    def is_met(arrivals: float) -> bool:
        future = expected_counts(counts, truth, arrivals, epsilon * arrivals)
        risk = self_selected_risk(
            future, settings.delta, prevalence=prevalence, single_look=settings.single_look
        )
        return risk.eta <= target

    waits = (counts.arrivals * _WAITS).tolist()
    first = bisect_left(waits, True, key=is_met)
    return waits[first] if first < len(waits) else None


def selection_mismatch(scope: Scope, delta: float, totals: Floats | None = None) -> str | None:
    """What contradicts the assumptions, if anything does. It ever errs with chance at most δ."""
    counts, prevalence = self_selected_counts(scope, totals), _prevalence(scope)
    if self_selected_risk(counts, delta, prevalence=prevalence).consistent:
        return None
    if prevalence is not None and self_selected_risk(counts, delta).consistent:
        return f"The labels do not fit the declared prevalence of {prevalence:g} (check that first)"
    return (
        f"The volunteered labels{' and the audits' if counts.audits else ''} fit no population in "
        "which label 0 is volunteered at one rate, and label 1 at least as often"
    )


def blocked_message(target: float, floor: float, cases: str = "") -> str:
    shown = bound(floor, target)
    return (
        f"The target of ±{target:g} on the error rate{cases} is out of reach, with a floor of "
        f"±{shown}, because volunteered labels never show how many of the silent customers have "
        "label 1. Audit a random sample of all cases, and set epsilon to its rate."
    )


def _prevalence(scope: Scope) -> float | None:
    """The user declares the whole population's, which says nothing about a segment's."""
    return scope.spec.settings.prevalence if scope.segment == WHOLE else None


def _share_wrong(by_prediction_and_label: Floats) -> float | None:
    total = float(by_prediction_and_label.sum())
    return 1 - float(by_prediction_and_label.trace()) / total if total else None
