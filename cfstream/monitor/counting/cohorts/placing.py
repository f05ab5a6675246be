"""Where cases go in their cohorts' tables."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec
import numpy as np

from cfstream.arrays import Bools, Floats, Ints
from cfstream.monitor.counting.cohorts import axes, tables
from cfstream.monitor.counting.cohorts.kinds import kinds_of
from cfstream.monitor.counting.cohorts.tables import CELL_SHIFT, SEGMENT_SHIFT, Cuts, TableName
from cfstream.monitor.counting.segments import TrackedSegments
from cfstream.monitor.joining.case_table import Rows
from cfstream.monitor.setup.calendar import Calendar
from cfstream.monitor.setup.oriented_policy import OrientedPolicy, facing_scores
from cfstream.monitor.setup.settings import Settings
from cfstream.policy import Policy, all_tiers

_MOST_POLICY_CUTS = 64
_WITHIN_SEGMENT = (1 << SEGMENT_SHIFT) - 1
_BY_CELL = -1 << CELL_SHIFT
_BY_STRATUM = ~_WITHIN_SEGMENT | axes.CERTAIN << tables.STRATUM_SHIFT
_NO_SEGMENT = np.zeros(1, np.int64)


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


@dataclass(frozen=True, slots=True)
class Placed:
    """Cases under one policy."""

    rows: Rows
    scores: Floats
    numbers: Ints
    """Their cohorts'."""
    kinds: Ints
    """With the stratum."""
    cuts: Cuts
    amounts: dict[str, Ints]
    """What each adds to the tables that are not counts."""

    @classmethod
    def of(
        cls, rows: Rows, numbers: Ints, immature: Bools, policy: Policy, layout: CohortLayout
    ) -> "Placed":
        rule, scores = OrientedPolicy.of(policy), np.ascontiguousarray(rows["score"])
        facing = facing_scores(scores, policy.accept)
        strata, light = _strata(rows, facing, rule, audits=layout.audits)
        kinds = kinds_of(rows, facing >= rule.threshold, immature, audits=layout.audits)
        kinds |= strata.astype(np.uint16) << tables.STRATUM_SHIFT
        amounts = {tables.SCORES: (scores.clip(0, 1) * axes.UNIT + 0.5).astype(np.int64)}
        if light is not None:
            amounts[tables.LIGHT_SHARES] = light
        cuts = Cuts(_edges(policy), layout.bands)
        return cls(rows, scores, numbers, kinds.astype(np.int64), cuts, amounts)

    def entries(self, tracked: TrackedSegments) -> Iterator[tuple[int, TableName, Ints, Ints]]:
        """A cohort, one of its tables, some keys and what to add to each."""
        yield from self._entries("", slice(None), 0, _NO_SEGMENT)
        if tracked.names:
            own = self.rows["segment"].astype(np.int64)
            positions, codes = tracked.positions(own)
            if len(listed := np.flatnonzero(codes[positions] == own)):
                which = slice(None) if len(listed) == len(own) else listed
                yield from self._entries(tracked.field, which, positions[which], codes)

    def _entries(
        self, field: str, which: Ints | slice, segments: Ints | int, codes: Ints
    ) -> Iterator[tuple[int, TableName, Ints, Ints]]:
        """One sort groups the cases by cohort, segment and key. The rest works on the groups."""
        numbers, ranks = _ranked(self.numbers[which])
        keys = axes.score_points(self.cuts.all, fine=not field).cells(self.scores[which])
        keys <<= CELL_SHIFT
        keys |= self.kinds[which]
        keys |= (ranks * len(codes) + segments) << SEGMENT_SHIFT
        keys, order = _sorted(keys)
        starts = _starts(keys)
        amounts = {purpose: each[which].take(order) for purpose, each in self.amounts.items()}
        sums = {purpose: np.add.reduceat(each, starts) for purpose, each in amounts.items()}
        cases, keys = np.diff(starts, append=len(keys)), keys[starts]

        found = [(tables.CASES, keys, cases)]
        found.append((tables.SCORES, *_summed(keys & _BY_CELL, sums[tables.SCORES])))
        if tables.LIGHT_SHARES in sums:
            has_light = np.flatnonzero(sums[tables.LIGHT_SHARES])
            found.append(
                (tables.LIGHT_SHARES, keys[has_light], sums[tables.LIGHT_SHARES][has_light])
            )
            squares = amounts[tables.LIGHT_SHARES] ** 2
            halves = squares & ((1 << tables.LOW_BITS) - 1), squares >> tables.LOW_BITS
            for kind, half in enumerate(halves):
                bits = np.add.reduceat(half, starts)[has_light]
                found.append(
                    (tables.SQUARED_SHARES, *_summed(keys[has_light] & _BY_STRATUM | kind, bits))
                )

        firsts = np.arange(len(numbers) + 1) * len(codes) << SEGMENT_SHIFT
        for purpose, keys, values in found:
            name, ends = TableName(purpose, field, self.cuts), _ends(keys, firsts)
            keys = (
                codes[(keys >> SEGMENT_SHIFT) % len(codes)] << SEGMENT_SHIFT
                | keys & _WITHIN_SEGMENT
            )
            for at in np.flatnonzero(np.diff(ends)).tolist():
                own = slice(ends[at], ends[at + 1])
                yield int(numbers[at]), name, keys[own], values[own]


def _strata(
    rows: Rows, facing: Floats, rule: OrientedPolicy, *, audits: bool
) -> tuple[Ints, Ints | None]:
    """By the logged propensity, or else the policy's. The threshold's own cases need no coin."""
    tiers = np.zeros(len(rows), np.int64)
    if audits:
        chances = np.array([rule.epsilon])
    else:
        chances = np.array([0.0, *rule.chances, 1.0])
        for limit in (*rule.limits, rule.threshold):
            tiers += facing >= limit
    logged = rows["propensity"]
    is_declared = np.isnan(logged)
    if is_declared.all():
        strata, light = axes.strata_of(chances)
        return strata.take(tiers), light.take(tiers) if light.any() else None
    if not audits:
        is_declared |= facing >= rule.threshold
    strata, light = axes.strata_of(np.where(is_declared, chances.take(tiers), logged))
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
