"""Every figure about one set of cases: a cohort, a segment of it, or several together."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cfstream.arrays import Bools, Floats
from cfstream.bounds.cohort.auc import auc
from cfstream.bounds.cohort.cases import UNKNOWN, Cases, Method
from cfstream.bounds.cohort.distributions import Distribution, distribution, ks
from cfstream.bounds.cohort.figure import Figure, rate
from cfstream.bounds.cohort.prefixes import logical_prefixes, sampled_prefixes
from cfstream.bounds.cohort.rates import rates
from cfstream.bounds.cohort.totals import total_of
from cfstream.monitor.cohorts import bands
from cfstream.monitor.cohorts.figure_settings import FigureSettings
from cfstream.monitor.cohorts.reading import CohortCases, ScoreCounts
from cfstream.monitor.cohorts.records import CaseCounts, Figures, ScoreBand
from cfstream.monitor.counting.cohorts.kinds import Answer


class CohortFigures(NamedTuple):
    cases: CaseCounts
    figures: Figures
    bands: tuple[ScoreBand, ...]
    labels: dict[str, Distribution | None]


def findings(
    cohort: CohortCases, question: FigureSettings, reference: ScoreCounts | None, points: int
) -> CohortFigures:
    """`points` is how many to show of each label's band."""
    cases, method, bad = cohort.cases, question.method, question.bad_label
    figures = rates(cases, method, bad, audited=question.audits)
    sampled = sampled_prefixes(cases, method)
    ones = sampled + logical_prefixes(cases, ~cases.sampled)
    area, scores = auc(cases, method, sampled), cohort.scores
    edges = bands.edges_for(scores, question.edges, cohort.policy_edges)
    figures |= {
        "auc": area,
        "gini": area and area.mapped(-1, 2),
        "ks": ks(cases, ones),
        "calibration_gap": _calibration_gap(cohort, scores.cases > 0, figures["bad_rate"], bad),
        "psi": reference and Figure.exact(bands.psi(scores, reference, edges)),
        "booked_bad_rate": booked_bad_rate(cohort, bad),
    }
    figures |= _ranking_of_accepted(cases, method)
    labels = {str(label): distribution(cases, ones, label, points) for label in (0, 1)}
    return CohortFigures(case_counts(cohort), figures, _bands(cohort, edges, question), labels)


def case_counts(cohort: CohortCases) -> CaseCounts:
    count, meaning = cohort.cases.count, cohort.meaning
    return CaseCounts(
        all=int(count.sum()),
        accepted=int(count[cohort.cases.accepted].sum()),
        overrides=int(count[meaning["override"]].sum()),
        **{
            name: int(count[meaning[name]].sum())
            for name in ("explored", "censored", "pending", "lost", "declined_by_person")
        },
    )


def _ranking_of_accepted(cases: Cases, method: Method) -> Figures:
    area = distance = None
    if cases.accepted.any():
        own = cases.only(cases.accepted)
        sampled = sampled_prefixes(own, method)
        area = auc(own, method, sampled)
        distance = ks(own, sampled + logical_prefixes(own, ~own.sampled))
    return {
        "auc_accepted": area,
        "gini_accepted": area and area.mapped(-1, 2),
        "ks_accepted": distance,
    }


def _bands(cohort: CohortCases, edges: Floats, question: FigureSettings) -> tuple[ScoreBand, ...]:
    cases, bad = cohort.cases, question.bad_label
    band_of_cell = np.searchsorted(edges, cases.first, "right")
    limits: Sequence[float | None] = [None, *edges.tolist(), None]
    found = []
    for band in range(len(edges) + 1):
        cells = band_of_cell == band
        size, bad_rate = 0, None
        if cells.any():
            total = total_of(cases, cells[cases.cell], bad, question.method)
            size, bad_rate = int(total.cases), rate(total)
        gap = _calibration_gap(cohort, cells, bad_rate, bad)
        start, end = limits[band : band + 2]
        found.append(
            ScoreBand(start=start, end=end, cases=size, bad_rate=bad_rate, calibration_gap=gap)
        )
    return tuple(found)


def _calibration_gap(
    cohort: CohortCases, cells: Bools, bad_rate: Figure | None, bad: int
) -> Figure | None:
    cases = cohort.cases
    if bad_rate is None or cases.first[0] < 0 or cases.last[-1] > 1:
        return None
    everyone, seen = cohort.scores.cases, cohort.labelled
    mean = float(cohort.score_sums[cells].sum() / everyone[cells].sum())
    gap = bad_rate.mapped(mean, -1) if bad == 1 else bad_rate.mapped(mean - 1, 1)
    naive = None
    if gap.labelled_only is not None:
        # The labelled cases of a cell are taken to have its mean score.
        theirs = (cohort.score_sums * (seen / everyone))[cells].sum() / seen[cells].sum()
        naive = gap.labelled_only + float(theirs) - mean
    return Figure(gap.estimate, gap.lower, gap.upper, gap.floor, naive)


def booked_bad_rate(cohort: CohortCases, bad: int) -> Figure | None:
    """No coin stands in for anything here: each case counts itself, at its worst if unknown."""
    count, label, booked = cohort.cases.count, cohort.cases.label, cohort.meaning["booked"]
    surely = booked == Answer.YES
    bads, goods, unknown = (count[surely & (label == y)].sum() for y in (bad, 1 - bad, UNKNOWN))
    maybe = count * (booked == Answer.UNSTATED)
    more_bad, more_good = maybe[label != 1 - bad].sum(), maybe[label != bad].sum()
    if not (size := bads + goods + unknown) + maybe.sum():
        return None
    lower = bads / (size + more_good) if size + more_good else 1.0
    upper = (bads + unknown + more_bad) / (size + more_bad) if size + more_bad else 0.0
    naive = bads / (bads + goods) if bads + goods else None
    never = count[surely & (label == UNKNOWN) & ~cohort.meaning["may_come"]].sum()
    return Figure.within(lower, upper, naive, never / (size + maybe.sum()) / 2, naive)
