"""Cases in, each cohort's tables out."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import msgspec
import numpy as np

from cfstream.arrays import Bools, Floats, Ints
from cfstream.monitor.accumulator import Counted
from cfstream.monitor.cases import Rows, pick, written_days
from cfstream.monitor.cohorts import axes, tables
from cfstream.monitor.cohorts.calendar import UNDATED, Calendar, Span
from cfstream.monitor.cohorts.kinds import kinds_of
from cfstream.monitor.cohorts.tables import Cuts, SavedTable, Sums, TableName, Tables
from cfstream.monitor.policy import Policy, all_tiers
from cfstream.monitor.rule import Rule, facing_scores
from cfstream.monitor.segments import Roster
from cfstream.monitor.settings import Settings

_BACKLOG = 1 << 14
_MOST_POLICY_CUTS = 64


class CohortLayout(msgspec.Struct, frozen=True):
    """The settings that decide where a case is counted."""

    calendar: Calendar
    bands: tuple[float, ...]
    audits: bool

    @classmethod
    def of(cls, settings: Settings) -> "CohortLayout | None":
        if (calendar := settings.calendar) is None:
            return None
        return cls(calendar, axes.off_grid(settings.bands), settings.feedback == "self-selected")


class SavedCohorts(msgspec.Struct):
    layout: CohortLayout
    whole_after: float
    has_undated: bool
    cohorts: dict[int, list[SavedTable]]


@dataclass(slots=True)
class _Waiting:
    """Small batches under one policy, which cost less when they are counted together."""

    first: Counted
    rows: list[bytes] = field(default_factory=list)
    horizons: list[float] = field(default_factory=list)


class CohortCounts:
    def __init__(
        self, layout: CohortLayout, whole_after: float = -math.inf, *, has_undated: bool = True
    ) -> None:
        self.layout = layout
        self.whole_after = whole_after
        """Earlier cases are left out, since some of them were closed before cohorts were kept."""
        self.has_undated = has_undated
        """False if the same holds for cases without a time."""
        self.span = Span()
        """A cohort that it cuts takes only the cases within it."""
        self._cohorts: dict[int, Sums] = defaultdict(Sums)
        self._waiting: dict[tuple[int, int, int], _Waiting] = {}
        self._waiting_cases = 0

    def add(self, cases: Counted, sign: int) -> None:
        rows = cases.rows
        if len(rows) >= _BACKLOG:
            self._count(cases, rows, rows["time"] > cases.horizon, sign)
            return
        key = id(cases.policy), rows.itemsize, sign
        waiting = self._waiting.get(key) or self._waiting.setdefault(key, _Waiting(cases))
        waiting.rows.append(rows.tobytes())
        waiting.horizons.append(cases.horizon)
        self._waiting_cases += len(rows)
        if self._waiting_cases >= 2 * _BACKLOG:
            self.settle()

    def merge(self, other: "CohortCounts") -> None:
        self.whole_after = max(self.whole_after, other.whole_after)
        self.has_undated &= other.has_undated
        for number, kept in other.tables().items():
            self._cohorts[number].include(kept.by_name.items())

    def save(self) -> SavedCohorts:
        cohorts = {number: kept.saved for number, kept in self.tables().items()}
        return SavedCohorts(self.layout, self.whole_after, self.has_undated, cohorts)

    def load(self, saved: SavedCohorts) -> None:
        self.whole_after, self.has_undated = saved.whole_after, saved.has_undated
        for number, kept in saved.cohorts.items():
            self._cohorts[number].include((each.name, each.table()) for each in kept)

    def tables(self) -> dict[int, Tables]:
        """Those of each cohort that has a case, oldest first."""
        self.settle()
        found = {number: self._cohorts[number].tables() for number in sorted(self._cohorts)}
        return {number: kept for number, kept in found.items() if kept.by_name}

    def keep_segments(self, roster: Roster) -> None:
        self.settle()
        for sums in self._cohorts.values():
            for name in (name for name in sums.names() if name.field):
                codes = sums[name].items()[0] >> tables.SEGMENT_SHIFT
                sums[name].keep(roster.has(codes) & (name.field == roster.field))

    def settle(self) -> None:
        """Count what waits, as must be done before the layout or the roster is replaced."""
        for (_, size, sign), waiting in self._waiting.items():
            rows = np.frombuffer(b"".join(waiting.rows), waiting.first.rows.dtype)
            horizons = np.repeat(waiting.horizons, [len(part) // size for part in waiting.rows])
            self._count(waiting.first, rows, rows["time"] > horizons, sign)
        self._waiting, self._waiting_cases = {}, 0

    def _count(self, cases: Counted, rows: Rows, immature: Bools, sign: int) -> None:
        numbers = self._numbers(rows)
        if (kept := self._kept(rows, numbers)) is not None:
            rows, numbers, immature = pick(rows, kept), numbers[kept], immature[kept]
        if not len(rows):
            return
        policy, audits = cases.policy, self.layout.audits
        rule, cuts = Rule.of(policy), Cuts(_edges(policy), self.layout.bands)
        scores = np.ascontiguousarray(rows["score"])
        facing = facing_scores(scores, policy.accept)
        accepted_side = facing >= rule.threshold
        strata, inside, light = axes.strata_of(_chances(rows, facing, rule, audits=audits))
        columns = _Columns(
            numbers,
            strata.astype(np.int64) << tables.STRATUM_SHIFT
            | kinds_of(rows, accepted_side, immature, audits=audits),
            np.rint(scores.clip(0, 1) * axes.UNIT).astype(np.int64),
            _spread(light, inside, len(rows)),
        )
        cells = axes.score_points(cuts.all, fine=True).cells(scores)
        self._tabulate("", cuts, columns, cells << tables.CELL_SHIFT, sign)
        if cases.roster.names:
            codes = rows["segment"].astype(np.int64)
            listed = np.flatnonzero(cases.roster.has(codes))
            cells = axes.score_points(cuts.all, fine=False).cells(scores[listed])
            places = codes[listed] << tables.SEGMENT_SHIFT | cells << tables.CELL_SHIFT
            self._tabulate(cases.roster.field, cuts, columns[listed], places, sign)

    def _numbers(self, rows: Rows) -> Ints:
        return self.layout.calendar.numbers(np.ascontiguousarray(rows["time"]), written_days(rows))

    def _kept(self, rows: Rows, numbers: Ints) -> Bools | None:
        """None for all."""
        if self.whole_after == -math.inf and self.has_undated and self.span == Span():
            return None
        times, calendar = rows["time"], self.layout.calendar
        out = (times <= self.whole_after) | ((numbers == UNDATED) & (not self.has_undated))
        for limit, outside in ((self.span.start, np.less), (self.span.end, np.greater_equal)):
            if math.isfinite(limit) and calendar.start(cut := calendar.number(limit)) < limit:
                out |= (numbers == cut) & outside(times, limit)
        kept: Bools = ~out
        return kept

    def _tabulate(self, by: str, cuts: Cuts, columns: "_Columns", places: Ints, sign: int) -> None:
        for number, members in _by_cohort(columns.numbers):
            sums, own, place = self._cohorts[number], columns[members], places[members]
            keys = place | own.kinds
            sums[TableName(tables.CASES, by, cuts)].add(keys, sign)
            scores = _summed_by_cell(place, own.scores) if not by else (place, own.scores)
            sums[TableName(tables.SCORES, by, cuts)].add_sums(scores[0], sign * scores[1])
            if own.light is None:
                continue
            keys, light = keys[own.light > 0], own.light[own.light > 0]
            sums[TableName(tables.LIGHT_SHARES, by, cuts)].add_sums(keys, sign * light)
            keys = keys & (-1 << tables.SEGMENT_SHIFT | 63 << tables.STRATUM_SHIFT)
            for kind, bits in enumerate(np.divmod(light**2, 1 << tables.LOW_BITS)[::-1]):
                sums[TableName(tables.SQUARED_SHARES, by, cuts)].add_sums(keys | kind, sign * bits)


@dataclass(frozen=True, slots=True)
class _Columns:
    numbers: Ints
    kinds: Ints
    """With the stratum."""
    scores: Ints
    light: Ints | None

    def __getitem__(self, rows: Ints | slice) -> "_Columns":
        light = None if self.light is None else self.light[rows]
        return _Columns(self.numbers[rows], self.kinds[rows], self.scores[rows], light)


def _chances(rows: Rows, facing: Floats, rule: Rule, *, audits: bool) -> Floats:
    """The logged propensity, or else the policy's. The threshold's own cases need no coin."""
    logged = rows["propensity"]
    if audits:
        return np.where(np.isnan(logged), rule.epsilon, logged)
    tiers = sum(((facing >= limit).astype(np.intp) for limit in rule.limits), np.zeros(1, np.intp))
    declared = np.array([0.0, *rule.chances]).take(tiers)
    return np.maximum(np.where(np.isnan(logged), declared, logged), facing >= rule.threshold)


def _edges(policy: Policy) -> tuple[float, ...]:
    limits = [tier.limit for tier in all_tiers(policy)[:_MOST_POLICY_CUTS]]
    edges = {float(x) + 0.0 for x in (policy.threshold, *limits) if x is not None}
    return tuple(sorted(filter(math.isfinite, edges)))


def _spread(values: Ints, at: Ints, length: int) -> Ints | None:
    if not len(at):
        return None
    column = np.zeros(length, np.int64)
    column[at] = values
    return column


def _summed_by_cell(places: Ints, amounts: Ints) -> tuple[Ints, Ints]:
    """Quicker than a sort, since a whole cohort's cells are few."""
    sums = np.zeros(1 << (tables.SEGMENT_SHIFT - tables.CELL_SHIFT), np.int64)
    if len(places) < len(sums) // 16:
        return places, amounts
    np.add.at(sums, places >> tables.CELL_SHIFT, amounts)
    cells = np.flatnonzero(sums)
    return cells << tables.CELL_SHIFT, sums[cells]


def _by_cohort(numbers: Ints) -> Iterator[tuple[int, Ints | slice]]:
    if not len(numbers):
        return
    if numbers.min() == numbers.max():
        yield int(numbers[0]), slice(None)
        return
    # A sort of 16 bits is a radix sort, and much the quickest.
    steps = numbers - numbers.min()
    order = np.argsort(steps.astype(np.uint16) if steps.max() < 1 << 16 else steps, kind="stable")
    for members in np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1):
        yield int(numbers[members[0]]), members
