"""What each other threshold would have done. The rows of one column all hold together."""

from dataclasses import replace

import numpy as np

from cfstream.arrays import Bools, Floats
from cfstream.bounds.cohort.cases import Cases, Method, round_scores
from cfstream.bounds.cohort.figure import Figure, rate
from cfstream.bounds.cohort.totals import Total, growing_totals
from cfstream.monitor.cohorts.figure_settings import FigureSettings
from cfstream.monitor.cohorts.money import Valued
from cfstream.monitor.cohorts.reading import CohortCases
from cfstream.monitor.cohorts.records import CutOff, Verdict

_TIE = 1e-9
"""Prices are decimals, so gains and losses that cancel can leave a trace of floating point."""


def cutoffs(
    cohort: CohortCases, priced: Valued | None, edges: Floats, settings: FigureSettings
) -> tuple[CutOff, ...]:
    if priced is not None:
        edges = edges[priced.cohort.scores.parted_at(edges)]
    if not len(edges):
        return ()
    cases, everyone = cohort.cases, np.ones_like(cohort.cases.accepted)
    accepted = _totals(cohort, everyone, edges, settings.method, settings, accepts=True)
    changes: list[Figure | None] = [None] * len(edges)
    if priced is not None and (prices := settings.prices) is not None:
        # With audits both the added and the dropped cases are sampled.
        method = replace(settings.method, delta=settings.method.delta / (1 + settings.audits))
        own, side = priced.cohort, priced.cohort.cases.accepted
        added = _totals(own, ~side, edges, method, settings, accepts=True)
        dropped = _totals(own, side, edges, method, settings, accepts=False)
        changes = [prices.change(*pair) for pair in zip(added, dropped, strict=True)]
    rows = []
    for edge, total, change in zip(edges.tolist(), accepted, changes, strict=True):
        taken = accepted_at(cases, edge, settings.bad_label)
        moved = taken != cases.accepted
        if priced is not None and not priced.covers(cases.accepted[moved]):
            change = None
        rows.append(
            CutOff(
                threshold=edge,
                accepted=round(total.cases),
                censored=round(cases.count[taken & moved & cases.unknowable].sum()),
                bad_rate_accepted=rate(total),
                profit_change=change,
                verdict=verdict_of(change) if change is not None and moved.any() else None,
            )
        )
    return tuple(rows)


def best_cutoff(rows: tuple[CutOff, ...]) -> float | None:
    gains = {
        r.threshold: r.profit_change.lower
        for r in rows
        if r.profit_change and r.verdict == "better"
    }
    return max(gains, key=gains.__getitem__, default=None)


def verdict_of(gain: Figure) -> Verdict:
    return "better" if gain.lower > _TIE else "worse" if gain.upper < -_TIE else "unknown"


def accepted_at(cases: Cases, threshold: float, bad_label: int) -> Bools:
    """Label 0 is the bad one exactly when high scores are accepted."""
    taken: Bools = (cases.first[cases.cell] >= threshold) == (bad_label == 0)
    return taken


def _totals(
    cohort: CohortCases,
    among: Bools,
    edges: Floats,
    method: Method,
    settings: FigureSettings,
    *,
    accepts: bool,
) -> list[Total]:
    """The bad cases `among` these that each edge accepts, or else that it declines."""
    cases, bad = cohort.cases, settings.bad_label
    upward = accepts == (bad == 0)
    inner = edges
    if not method.ended:
        # δ is shared among a list that no data chose, and an edge bets on its nearest within.
        listed = np.array(settings.declared_edges) if settings.declared_edges else round_scores()
        method = replace(method, delta=method.delta / len(listed))
        fenced = np.r_[-np.inf, listed[cohort.scores.parted_at(listed)], np.inf]
        at = np.searchsorted(fenced, edges, "left" if upward else "right")
        inner = fenced[at if upward else at - 1]
    scores = cases.first[cases.cell]
    sets = [
        (among & ((scores >= edge) == upward), among & ((scores >= within) == upward))
        for edge, within in zip(edges, inner, strict=True)
    ]
    order = slice(None, None, -1 if upward else 1)
    return growing_totals(cases, sets[order], bad, method)[order]
