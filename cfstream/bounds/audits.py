"""How many random audits a self-selected monitor needs to reach a target. A forecast."""

import math
from dataclasses import dataclass

import numpy as np

from cfstream.arrays import Floats
from cfstream.bounds.ranges import require_count, require_nonnegative
from cfstream.bounds.self_selection import SelfSelectedCounts, self_selected_risk

_TRUTHS_TRIED = 5


@dataclass(frozen=True, slots=True)
class AuditForecast:
    """What `audits_needed` returns. It has no guarantee; the bounds that follow do."""

    audits: int
    """Further audits, spread at random over the further arrivals."""
    epsilon: float
    """The chance of an audit that gives that many."""
    expected_eta: float
    feasible: bool
    """False if no number of audits is expected to do. The figures are then for the best one."""


def audits_needed(
    counts: SelfSelectedCounts,
    target_eta: float,
    *,
    arrivals: int,
    delta: float = 0.05,
    prevalence: float | None = None,
    single_look: bool = False,
) -> AuditForecast:
    """The fewest audits among `arrivals` more cases that bring half the risk interval to a target.

    Customers are expected to call, and audits to go unanswered, as they have so far. Of the values
    of P(Y=0) that the counts leave open, the forecast takes the hardest.

    >>> counts = SelfSelectedCounts(volunteered=((600, 400), (400, 2000)), silent=(4000, 2600))
    >>> forecast = audits_needed(counts, 0.03, arrivals=100_000)
    >>> forecast.feasible, round(forecast.audits, -3), round(forecast.epsilon, 2)
    (True, 5000, 0.05)
    """
    require_nonnegative("target_eta", target_eta)
    require_count("arrivals", arrivals, least=1)
    truths = plausible_truths(counts, prevalence)

    def eta_after(audits: int) -> float:
        futures = (expected_counts(counts, truth, arrivals, audits) for truth in truths)
        return max(
            self_selected_risk(future, delta, prevalence=prevalence, single_look=single_look).eta
            for future in futures
        )

    # Auditing everything leaves no volunteers, so η need not fall all the way: climb, then bisect.
    too_few, enough, best = -1, 0, (math.inf, 0)
    while (eta := eta_after(enough)) > target_eta:
        best = min(best, (eta, enough))
        if enough == arrivals:
            return AuditForecast(best[1], best[1] / arrivals, best[0], feasible=False)
        too_few, enough = enough, min(arrivals, max(64, 3 * enough))
    while enough - too_few > max(1, enough // 100):
        middle = (too_few + enough) // 2
        if (eta_there := eta_after(middle)) <= target_eta:
            enough, eta = middle, eta_there
        else:
            too_few = middle
    return AuditForecast(enough, enough / arrivals, eta, feasible=True)


def plausible_truths(counts: SelfSelectedCounts, prevalence: float | None) -> list[Floats]:
    """Tables of P(f, Y) that agree with the rates seen so far. Halves keep them off 0 and 1."""
    called, audited = np.array(counts.volunteered) + 0.5, np.array(counts.audited) + 0.5
    unaudited = called.sum(axis=1) + counts.silent
    predicted = unaudited + audited.sum(axis=1) + counts.unanswered
    predicted /= predicted.sum()
    among_negatives = (called + audited)[:, 0] / (called + audited)[:, 0].sum()
    to_p0 = predicted / among_negatives
    most = np.min(to_p0 * (1 - called[:, 1] / unaudited))
    least = min(most, np.max(to_p0 * called[:, 0] / called.sum(axis=1)))
    if prevalence is not None:
        least = most = min(1 - prevalence, to_p0.min())
    elif counts.audits:
        cases = audited.sum() + sum(counts.unanswered)
        seen = audited[:, 0].sum() / cases + np.array([0, sum(counts.unanswered) / cases])
        least, most = np.clip(seen + np.array([-1, 1]) / math.sqrt(cases), least, most)
    negatives = np.outer(np.unique(np.linspace(least, most, _TRUTHS_TRIED)), among_negatives)
    return [np.column_stack([cell, np.maximum(predicted - cell, 0)]) for cell in negatives]


def expected_counts(
    counts: SelfSelectedCounts, truth: Floats, arrivals: float, audits: float
) -> SelfSelectedCounts:
    """The counts to expect after so many further arrivals, of which so many are audited."""
    unaudited = counts.arrivals - counts.audits
    growth = 1 + (arrivals - audits) / unaudited if unaudited else 1.0
    unanswered = audits * sum(counts.unanswered) / counts.audits if counts.audits else 0.0
    return SelfSelectedCounts(
        volunteered=np.multiply(counts.volunteered, growth).tolist(),
        silent=np.multiply(counts.silent, growth).tolist(),
        audited=(counts.audited + (audits - unanswered) * truth).tolist(),
        unanswered=(counts.unanswered + unanswered * truth.sum(axis=1)).tolist(),
    )
