"""One cohort's sums, as tables that add, subtract and merge.

A key holds, from its high bits down, a segment's code, a score cell, a stratum and a kind. A table
leaves at zero the parts that it does not need.

The tables of a family share their keys. Those of a whole cohort have no segment, and hold in its
place an amount's range or, beside a challenger's cell, the score's. A segment's amounts have
their range in place of the cell. The ages have the decision's day and the slot of ages.py.
"""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Final, NamedTuple, TypeAlias

import msgspec
import numpy as np
import xxhash

from cfstream.arrays import Ints
from cfstream.monitor.counting.sparse_counts import SparseCounts

KIND_BITS: Final = 9
STRATUM_SHIFT: Final = KIND_BITS
CELL_SHIFT: Final = STRATUM_SHIFT + 6
SEGMENT_SHIFT: Final = CELL_SHIFT + 15

ALL: Final = ""
AMOUNTS: Final = "amounts"
CHALLENGER: Final = "challenger"
CHALLENGER_AMOUNTS: Final = "challenger amounts"
AGES: Final = "ages"
LOSSES: Final = "losses"
"""The families. Each holds the cases that have the fields which it needs."""

CASES: Final = "cases"
LIGHT_SHARES: Final = "light"
"""With the keys of CASES: the sum of the shares that take the stratum's light weight."""
SQUARED_SHARES: Final = "squares"
"""By stratum: the low bits of those shares' squares under kind 0, and the high under kind 1."""
SCORES: Final = "scores"
"""The sum of the scores from 0 to 1, by cell."""
UNUSABLE_AMOUNTS: Final = "unusable"
"""The cases whose amount is negative or too large."""
EXCESS: Final = ("excess low", "excess high")
"""The low and the high bits of the amounts' millionths above their range's start."""
LIGHT_EXCESS: Final = "light excess"
"""The sum of the light share times the excess, as a share of the range."""
LOST: Final = ("lost low", "lost high")
LENT: Final = ("lent low", "lent high")
"""The low and the high bits of the millionths of the bad cases' losses, and of their amounts."""
LOW_BITS: Final = 30
MILLIONTHS: Final = 10**6

_BACKLOG = 1 << 16


class Cuts(NamedTuple):
    """The scores at which cases were told apart when they were counted, beside the fixed grid."""

    policy: tuple[float, ...]
    bands: tuple[float, ...]

    @property
    def all(self) -> tuple[float, ...]:
        return self.policy + self.bands


class TableName(NamedTuple):
    purpose: str
    field: str
    """What the table is segmented by, or "" for the whole cohort."""
    cuts: Cuts
    family: str = ALL


Table: TypeAlias = tuple[Ints, Ints]
"""Keys, rising, and their sums."""


class SavedTable(msgspec.Struct, frozen=True, array_like=True):
    name: TableName
    packed: bytes
    """The steps between keys and then the sums, as little-endian 64-bit integers, deflated."""

    @classmethod
    def of(cls, name: TableName, table: Table) -> "SavedTable":
        both = np.concatenate([np.diff(table[0], prepend=0), table[1]]).astype("<i8")
        return cls(name, zlib.compress(both.tobytes(), 1))

    def table(self) -> Table:
        steps, sums = np.frombuffer(zlib.decompress(self.packed), "<i8").reshape(2, -1)
        return np.cumsum(steps), sums


@dataclass(frozen=True)
class Tables:
    """A cohort as it stood at one moment. Later events do not change it."""

    by_name: Mapping[TableName, Table]

    @cached_property
    def digest(self) -> int:
        """Equal tables have equal digests, so figures can be kept for as long as it stays."""
        found = xxhash.xxh3_128()
        for name, (keys, sums) in self.by_name.items():
            found.update(msgspec.msgpack.encode((name, len(keys))))
            found.update(keys.data)
            found.update(sums.data)
        return found.intdigest()

    @cached_property
    def saved(self) -> list[SavedTable]:
        return [SavedTable.of(name, table) for name, table in self.by_name.items()]

    @classmethod
    def total(cls, parts: Iterable["Tables"]) -> "Tables":
        sums = Sums()
        for part in parts:
            sums.include(part.by_name.items())
        return sums.tables()

    def names(self, purpose: str, family: str = ALL) -> list[TableName]:
        return [name for name in self.by_name if (name.purpose, name.family) == (purpose, family)]

    def whole(self) -> "Tables":
        return Tables({name: table for name, table in self.by_name.items() if not name.field})

    def segment(self, field: str, code: int | None) -> "Tables":
        """One segment, or with None all the cases that have one."""
        found = {}
        for name, (keys, values) in self.by_name.items():
            if name.field == field:
                limits = (0, 1 << 32) if code is None else (code, code + 1)
                own = slice(*np.searchsorted(keys, np.array(limits) << SEGMENT_SHIFT))
                if own.start < own.stop:
                    found[name] = keys[own] & ((1 << SEGMENT_SHIFT) - 1), values[own]
        # One segment's keys are distinct and rising as they stand.
        return Tables.total([Tables(found)]) if code is None else Tables(found)

    def segments(self, field: str) -> set[int]:
        return {
            code
            for name, (keys, _) in self.by_name.items()
            if (name.purpose, name.field, name.family) == (CASES, field, ALL)
            for code in np.unique(keys >> SEGMENT_SHIFT).tolist()
        }


def has_amounts(cohorts: Iterable[Tables]) -> bool:
    return any(each.names(CASES, AMOUNTS) for each in cohorts)


class Sums:
    """A cohort's tables while they change."""

    def __init__(self) -> None:
        self._tallies: dict[TableName, SparseCounts] = defaultdict(
            lambda: SparseCounts(backlog=_BACKLOG)
        )
        self._tables: Tables | None = None

    def __getitem__(self, name: TableName) -> SparseCounts:
        """A table to change."""
        self._tables = None
        return self._tallies[name]

    def names(self) -> list[TableName]:
        return list(self._tallies)

    def include(self, tables: Iterable[tuple[TableName, Table]]) -> None:
        for name, (keys, sums) in tables:
            self[name].add_sums(keys, sums)

    def tables(self) -> Tables:
        if self._tables is None:
            for name in [
                name for name, tally in self._tallies.items() if not len(tally.items()[0])
            ]:
                del self._tallies[name]
            self._tables = Tables(
                {name: self._tallies[name].items() for name in sorted(self._tallies)}
            )
        return self._tables
