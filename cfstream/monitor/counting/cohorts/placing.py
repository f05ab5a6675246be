"""Where cases go in their cohorts' tables."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import msgspec
import numpy as np

from cfstream.arrays import Bools, Floats, Ints
from cfstream.monitor.counting.cohorts import ages, axes, tables
from cfstream.monitor.counting.cohorts.amounts import RANGES, Amounts, halves, losses_of
from cfstream.monitor.counting.cohorts.kinds import (
    ACCEPTED_SIDE,
    kinds_of,
    mark_reviewed,
    without_label,
)
from cfstream.monitor.counting.cohorts.tables import CELL_SHIFT, SEGMENT_SHIFT, Cuts, TableName
from cfstream.monitor.counting.segments import TrackedSegments
from cfstream.monitor.joining.case_table import names_of
from cfstream.monitor.joining.row_columns import RowColumns
from cfstream.monitor.setup.calendar import UNDATED, Calendar
from cfstream.monitor.setup.oriented_policy import OrientedPolicy, facing_label, facing_scores
from cfstream.monitor.setup.settings import Settings
from cfstream.policy import Policy, all_tiers

_MOST_POLICY_CUTS = 64
_WITHIN_SEGMENT = (1 << SEGMENT_SHIFT) - 1
_BY_CELL = -1 << CELL_SHIFT
_CELL = _BY_CELL & _WITHIN_SEGMENT
_BY_STRATUM = ~_WITHIN_SEGMENT | axes.CERTAIN << tables.STRATUM_SHIFT


class CohortLayout(msgspec.Struct, frozen=True):
    """The settings that decide where a case is counted."""

    calendar: Calendar
    bands: tuple[float, ...]
    audits: bool
    challenger: tuple[float, ...] | None = None
    """Its threshold, if that is off the grid. None if no challenger is asked for."""
    review: tuple[float, float] | None = None
    halved: bool = False
    """A whole cohort's amounts are counted by half doublings, and not by whole ones."""

    @classmethod
    def of(cls, settings: Settings) -> "CohortLayout | None":
        if (calendar := settings.calendar) is None:
            return None
        cut = settings.challenger_threshold
        challenger = None if cut is None else axes.off_grid(() if isinstance(cut, str) else (cut,))
        audits = settings.kind.is_self_selected
        bands = axes.off_grid(settings.bands)
        return cls(calendar, bands, audits, challenger, settings.review_band, halved=True)


@dataclass(frozen=True, slots=True)
class _Filing:
    """How one family of tables takes some cases. Each array has an entry for every case."""

    name: TableName
    taken: Bools | None
    """None for all."""
    cells: Ints
    sums: dict[str, Ints]
    upper: Ints | int = 0
    codes: Ints = field(default_factory=lambda: np.zeros(1, np.int64))
    """What goes above the cell in a key is the code that `upper` points to."""


@dataclass(frozen=True, slots=True)
class Placed:
    """Cases under one policy."""

    rows: RowColumns
    scores: Floats
    numbers: Ints
    """Their cohorts'."""
    kinds: Ints
    """With the stratum."""
    light: Ints | None
    policy: Policy
    layout: CohortLayout
    labelling: bool = False
    """Leave out the tables whose keys hold no label."""

    @classmethod
    def of(
        cls, rows: RowColumns, numbers: Ints, immature: Bools, policy: Policy, layout: CohortLayout
    ) -> "Placed":
        rule, scores = OrientedPolicy.of(policy), rows["score"]
        facing = facing_scores(scores, policy.accept)
        band = layout.review
        reviewed = None if band is None else (scores >= band[0]) & (scores < band[1])
        strata, light = _strata(rows, facing, rule, reviewed, audits=layout.audits)
        kinds = kinds_of(rows, facing >= rule.threshold, immature, audits=layout.audits)
        if reviewed is not None:
            has_coin = (strata != axes.NO_CHANCE) & (strata != axes.CERTAIN)
            mark_reviewed(kinds, rows, reviewed, has_coin)
        kinds |= strata.astype(np.uint16) << tables.STRATUM_SHIFT
        return cls(rows, scores, numbers, kinds.astype(np.int64), light, policy, layout)

    def entries(self, tracked: TrackedSegments) -> Iterator[tuple[int, TableName, Ints, Ints]]:
        """A cohort, one of its tables, some keys and what to add to each."""
        for filing in self._filings(tracked):
            if filing.taken is None or filing.taken.all():
                yield from self._entries(filing, slice(None))
            elif filing.taken.any():
                yield from self._entries(filing, np.flatnonzero(filing.taken))
        yield from self._by_age()
        if "net_loss" in names_of(self.rows.dtype):
            yield from self._losses(tracked)

    def label_entries(
        self, tracked: TrackedSegments
    ) -> Iterator[tuple[int, TableName, Ints, Ints]]:
        """The entries of these cases, less those that they had without their labels."""
        for number, name, keys, sums in replace(self, labelling=True).entries(tracked):
            yield number, name, keys, sums
            if name.family == tables.AGES:  # Without a label, the slot is NO_AGE.
                yield number, name, without_label(keys) & ~_CELL, -sums
            elif name.family != tables.LOSSES:
                yield number, name, without_label(keys), -sums

    def _only(self, at: Ints) -> "Placed":
        """For tables that take neither the scores nor the shares."""
        rows = self.rows.only(at)
        return replace(self, rows=rows, numbers=self.numbers[at], kinds=self.kinds[at])

    def _losses(self, tracked: TrackedSegments) -> Iterator[tuple[int, TableName, Ints, Ints]]:
        is_bad = self.rows["label"] == facing_label(0, self.policy.accept)
        if not len(at := np.flatnonzero(is_bad & ~np.isnan(self.rows["net_loss"]))):
            return
        own, has_amounts = self._only(at), "amount" in names_of(self.rows.dtype)
        amounts = own.rows["amount"] if has_amounts else np.full(len(at), np.nan)
        cells, sums = losses_of(own.rows["net_loss"], amounts)
        name = TableName(tables.CASES, "", Cuts((), ()), tables.LOSSES)
        yield from own._entries(_Filing(name, None, cells, sums), slice(None))
        for segments, theirs in tracked.of_rows(own.rows):
            positions, codes = segments.positions(theirs)
            filing = _Filing(
                name._replace(field=segments.field), None, cells, sums, positions, codes
            )
            if len(listed := np.flatnonzero(codes[positions] == theirs)):
                yield from own._entries(filing, listed)

    def _by_age(self) -> Iterator[tuple[int, TableName, Ints, Ints]]:
        """The accepted cases that have a time."""
        at = np.flatnonzero((self.kinds & ACCEPTED_SIDE != 0) & (self.numbers != UNDATED))
        if not len(at):
            return
        own = self._only(at)
        days, ranks = _ranked(ages.days_of(own.rows["time"]))
        slots = ages.age_slots(own.rows, facing_label(0, self.policy.accept))
        name = TableName(tables.CASES, "", Cuts((), ()), tables.AGES)
        yield from own._entries(_Filing(name, None, slots, {}, ranks, days), slice(None))

    def _filings(self, tracked: TrackedSegments) -> Iterator[_Filing]:
        cuts, fields = Cuts(_edges(self.policy), self.layout.bands), names_of(self.rows.dtype)
        name = TableName(tables.CASES, "", cuts)
        light = {} if self.light is None else {tables.LIGHT_SHARES: self.light}
        sums = dict(light)
        if not self.labelling:
            sums[tables.SCORES] = (self.scores.clip(0, 1) * axes.UNIT + 0.5).astype(np.int64)
        money = None
        if "amount" in fields:
            money = Amounts.of(self.rows["amount"], self.light, halved=self.layout.halved)
        if money is not None and money.unusable.any():
            sums[tables.UNUSABLE_AMOUNTS] = money.unusable.astype(np.int64)
        yield _Filing(name, None, axes.score_points(cuts.all, fine=True).cells(self.scores), sums)

        by_field = list(tracked.of_rows(self.rows))
        if money is not None or by_field:
            coarse = axes.score_points(cuts.all, fine=False).cells(self.scores)
        if money is not None:
            of_amounts = name._replace(family=tables.AMOUNTS)
            yield _Filing(
                of_amounts, money.usable, coarse, light | money.sums, money.ranges, RANGES
            )
        rough = None
        if money is not None and by_field:
            rough = Amounts.of(self.rows["amount"], self.light, halved=False)
        for segments, own in by_field:
            positions, codes = segments.positions(own)
            listed, by_segment = codes[positions] == own, name._replace(field=segments.field)
            yield _Filing(by_segment, listed, coarse, sums, positions, codes)
            if rough is not None:
                by_segment = by_segment._replace(family=tables.AMOUNTS)
                taken = listed & rough.usable
                yield _Filing(by_segment, taken, rough.ranges, light | rough.sums, positions, codes)
        if self.layout.challenger is not None and "challenger" in fields:
            name = name._replace(cuts=Cuts(cuts.policy, self.layout.challenger))
            points, scored = (
                axes.score_points(name.cuts.all, fine=False),
                ~np.isnan(self.rows["challenger"]),
            )
            cells = points.cells(np.where(scored, self.rows["challenger"], 0))
            codes, champion = np.unique(points.cells(self.scores), return_inverse=True)
            yield _Filing(
                name._replace(family=tables.CHALLENGER), scored, cells, light, champion, codes
            )
            if money is not None:
                name, taken = name._replace(family=tables.CHALLENGER_AMOUNTS), scored & money.usable
                yield _Filing(name, taken, cells, light | money.sums, money.ranges, RANGES)

    def _entries(
        self, filing: _Filing, which: Ints | slice
    ) -> Iterator[tuple[int, TableName, Ints, Ints]]:
        """One sort groups the cases by cohort and key. The rest works on the groups."""
        (numbers, ranks), codes = _ranked(self.numbers[which]), filing.codes
        upper = filing.upper if isinstance(filing.upper, int) else filing.upper[which]
        keys = filing.cells[which] << CELL_SHIFT
        keys |= self.kinds[which]
        keys |= (ranks * len(codes) + upper) << SEGMENT_SHIFT
        keys, order = _sorted(keys) if filing.sums else (np.sort(keys), keys[:0])
        starts = _starts(keys)
        cases, keys = np.diff(starts, append=len(keys)), keys[starts]

        found = [(tables.CASES, keys, cases)]
        has_squares = filing.name.family == tables.ALL and not self.labelling
        for purpose, column in filing.sums.items():
            each = column[which].take(order)
            sums = np.add.reduceat(each, starts)
            if purpose == tables.SCORES:
                found.append((purpose, *_summed(keys & _BY_CELL, sums)))
                continue
            used = np.flatnonzero(sums)
            found.append((purpose, keys[used], sums[used]))
            if purpose == tables.LIGHT_SHARES and has_squares:
                for kind, half in enumerate(halves(each**2)):
                    bits = _summed(
                        keys[used] & _BY_STRATUM | kind, np.add.reduceat(half, starts)[used]
                    )
                    found.append((tables.SQUARED_SHARES, *bits))

        firsts = np.arange(len(numbers) + 1) * len(codes) << SEGMENT_SHIFT
        for purpose, keys, values in found:
            name, ends = filing.name._replace(purpose=purpose), _ends(keys, firsts)
            uppers, keys = keys >> SEGMENT_SHIFT, keys & _WITHIN_SEGMENT
            for at in np.flatnonzero(np.diff(ends)).tolist():
                own = slice(ends[at], ends[at + 1])
                upper_bits = codes.take(uppers[own] - at * len(codes)) << SEGMENT_SHIFT
                yield int(numbers[at]), name, keys[own] | upper_bits, values[own]


def _strata(
    rows: RowColumns, facing: Floats, rule: OrientedPolicy, reviewed: Bools | None, *, audits: bool
) -> tuple[Ints, Ints | None]:
    """By the logged propensity, or else the policy's. Accepted cases have a coin only in review."""
    tiers = np.zeros(len(rows), np.int64)
    if audits:
        chances = np.array([rule.epsilon])
    else:
        chances = np.array([0.0, *rule.chances, 1.0])
        for limit in (*rule.limits, rule.threshold):
            tiers += facing >= limit
    logged = rows["propensity"]
    is_declared = np.isnan(logged)
    if is_declared.all() and not rule.tiers_by_amount:
        strata, light = axes.strata_of(chances)
        return strata.take(tiers), light.take(tiers) if light.any() else None
    if not audits:
        bypass = np.False_ if reviewed is None else reviewed & (logged >= axes.LEAST_CHANCES[0])
        is_declared |= (facing >= rule.threshold) & ~bypass
    declared = chances.take(tiers)
    if rule.tiers_by_amount:
        amounts = rows["amount"] if "amount" in names_of(rows.dtype) else None
        declared = np.where(facing >= rule.threshold, 1.0, rule.chance(facing, amounts))
    strata, light = axes.strata_of(np.where(is_declared, declared, logged))
    return strata, light if light.any() else None


def _edges(policy: Policy) -> tuple[float, ...]:
    limits = [tier.limit for tier in all_tiers(policy)[:_MOST_POLICY_CUTS]]
    edges = {float(x) + 0.0 for x in (policy.threshold, *limits) if x is not None}
    return tuple(sorted(filter(math.isfinite, edges)))


def _ranked(numbers: Ints) -> tuple[Ints, Ints | int]:
    """A short rising list that holds all the numbers, and each one's place in it."""
    least, most = int(numbers.min()), int(numbers.max())
    if most - least < len(numbers):
        return np.arange(least, most + 1), numbers - least if most > least else 0
    listed, ranks = np.unique(numbers, return_inverse=True)
    return listed, ranks


def _sorted(keys: Ints) -> tuple[Ints, Ints]:
    """With their order. Where the bits allow, a plain sort carries it, in a third of the time."""
    bits = len(keys).bit_length()
    if int(keys.max()).bit_length() + bits > 63:
        order = np.argsort(keys)
        return keys[order], order
    keys <<= bits
    keys |= np.arange(len(keys))
    keys.sort()
    return keys >> bits, keys & ((1 << bits) - 1)


def _starts(keys: Ints) -> Ints:
    changes = np.empty(len(keys), np.bool_)
    changes[:1] = True
    np.not_equal(keys[1:], keys[:-1], out=changes[1:])
    return np.flatnonzero(changes)


def _summed(keys: Ints, amounts: Ints) -> tuple[Ints, Ints]:
    """Over each run of equal keys."""
    starts = _starts(keys)
    return keys[starts], np.add.reduceat(amounts, starts)


def _ends(keys: Ints, firsts: Ints) -> Ints:
    """Keys rise by cohort and segment, though not always within those."""
    return np.searchsorted(keys & ~_WITHIN_SEGMENT, firsts)
