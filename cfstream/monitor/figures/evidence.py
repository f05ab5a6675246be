"""From counts by cell to the evidence that the bounds take."""

import math
from collections.abc import Sequence
from functools import cache
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from cfstream.arrays import Floats, Ints
from cfstream.bounds.evidence import BaselineCounts, Cumulative, Evidence, Period, Sample
from cfstream.bounds.papers.theorems import RegionCounts
from cfstream.monitor.counting.cell_counts import CellCounts
from cfstream.monitor.joining.case_kinds import FAIR, IMMATURE, KIND_BITS, Contribution, Region
from cfstream.monitor.spec import MonitorSpec, ScoresByLabel

# Each sample takes three rows of the cumulative table: bad, good and unknown.
_EXPLORED, _DISCLOSED_FAIR, _DISCLOSED_REST, _UNLABELLED, _WAITING = 0, 3, 6, 9, 10
_KNOTS_PER_ROOT = 24
_MOST_KNOTS = 2048


def evidence_of(
    spec: MonitorSpec, periods: Sequence[CellCounts], baseline: ScoresByLabel | None
) -> Evidence:
    """`baseline` is the monitor's own, or one segment's part of it."""
    row_of = _rows(spec.parts.tobytes())
    rows = [row_of[cells.column] for cells in periods]
    cuts = np.array([cut for cells in periods for cut in (cells.rule.edge, cells.rule.threshold)])
    knots = [_under(cuts[np.isfinite(cuts)]), np.array([np.inf])]
    if spec.settings.kind.has_bands:
        knots += _stream_knots(periods, rows)
        for scores in baseline or ():
            chosen = scores[:: len(scores) // (2 * _MOST_KNOTS) + 1]
            knots += [chosen, _under(chosen)]
    at = np.unique(np.concatenate(knots))
    at = at[at > -np.inf]

    counts = None
    if baseline is not None:
        bad, good = (np.searchsorted(scores, at, "right").astype(np.float64) for scores in baseline)
        prevalence = spec.settings.prevalence if baseline is spec.scores else None
        if prevalence is not None and spec.settings.accept == "below":
            prevalence = 1 - prevalence
        counts = BaselineCounts((bad, good), spec.settings.stratified_baseline, prevalence)
    return Evidence(at, counts, tuple(map(_period, periods, rows, [at] * len(rows))))


def region_counts(evidence: Evidence, label: int) -> RegionCounts | None:
    """The theorems' counts under the policy in force, or None without a baseline case."""
    if evidence.baseline is None or evidence.baseline.by_label[label][-1] == 0:
        return None
    baseline, period = Cumulative.exact(evidence.baseline.by_label[label]), evidence.periods[-1]
    return RegionCounts(
        n=baseline.total,
        l=baseline.at(evidence.under(period.edge)),
        m=baseline.at(evidence.under(period.threshold)),
        k1=period.explored.by_label[label].total,
        k2=period.disclosed.by_label[label].total,
        epsilon=period.epsilon,
    )


def knot_step(total: float) -> float:
    """The cases of a sample between two knots: few beside that sample's own error."""
    return max(1.0, total / min(_MOST_KNOTS, _KNOTS_PER_ROOT * math.sqrt(max(total, 1.0))))


@cache
def _rows(parts: bytes) -> NDArray[np.int64]:
    """The row of the cumulative table for each region and kind."""

    def row(region: Region, kind: int) -> int:
        if kind & IMMATURE:
            return _WAITING
        part, fair = parts[kind], kind & FAIR
        if part == Contribution.NOTHING or (region != Region.DISCLOSED and not fair):
            return _UNLABELLED
        if region == Region.DISCLOSED:
            sample = _DISCLOSED_FAIR if fair else _DISCLOSED_REST
        else:
            sample = _EXPLORED
        return sample + min(part, Contribution.UNKNOWN) - Contribution.BAD

    return np.array([row(region, kind) for region in Region for kind in range(1 << KIND_BITS)])


def _stream_knots(periods: Sequence[CellCounts], rows: Sequence[Ints]) -> list[Floats]:
    # Each label's explored and disclosed cases, then all other mature ones, by row of the table.
    groups = np.array([0, 1, 4, 2, 3, 4, 2, 3, 4, 4, -1])
    totals = sum(
        np.bincount(groups[row] + 1, cells.count, 6)[1:]
        for cells, row in zip(periods, rows, strict=True)
    )
    knots = []
    for cells, row in zip(periods, rows, strict=True):
        group_of = groups[row]
        for group, total in enumerate(np.atleast_1d(totals).tolist()):
            members = np.flatnonzero(group_of == group)
            if not len(members):
                continue
            step = knot_step(total)
            count = cells.count[members]
            passed = np.floor(np.cumsum(count) / step)
            ends = members[passed > np.concatenate([[0], passed[:-1]])]
            # Both sides of a heavy cell, so that a tie is a jump and not a doubt.
            knots += [cells.last[ends], _under(cells.first[members[count >= step / 2]])]
    return knots


def _period(cells: CellCounts, rows: Ints, knots: Floats) -> Period:
    def running(at: Ints) -> Floats:
        counts = np.bincount(rows * len(knots) + at, cells.count, (_WAITING + 1) * len(knots))
        table = counts.reshape(-1, len(knots))[:_WAITING].astype(np.float64, copy=False)
        for row in np.bincount(rows)[:_WAITING].nonzero()[0]:  # Half of them are mostly empty.
            table[row].cumsum(out=table[row])
        return table

    surely = knots.searchsorted(cells.last)
    least = most = running(surely)
    splits_cell = (surely > 0) & (knots[surely - 1] >= cells.first)
    if splits_cell.any():
        most = running(knots.searchsorted(cells.first))

    table = Cumulative(least, most)

    def sample(first: int) -> Sample:
        bad, good, unknown = (table.changed(itemgetter(row)) for row in range(first, first + 3))
        return Sample((bad, good), unknown)

    fair = sample(_DISCLOSED_FAIR)
    return Period(
        cells.rule.threshold,
        cells.rule.edge,
        cells.rule.epsilon,
        arrivals=table.changed(lambda counts: counts.sum(axis=0)),
        explored=sample(_EXPLORED),
        disclosed=fair + sample(_DISCLOSED_REST),
        disclosed_fair=fair,
    )


def _under(scores: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.nextafter(scores, -np.inf)
