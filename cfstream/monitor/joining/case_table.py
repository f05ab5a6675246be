"""The open cases: one row for each id that may still be repeated or labelled."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, Final, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cfstream.arrays import Bools, Digests, Floats, Ints
from cfstream.errors import CfstreamError
from cfstream.events.fields import DATE_CEILING, DATE_FLOOR, FIELDS, Field, Kept, kept_as
from cfstream.monitor.joining.digest_index import DigestIndex
from cfstream.monitor.joining.row_columns import AnyRows, RowColumns
from cfstream.monitor.joining.row_store import RowStore
from cfstream.times import DAY

Rows: TypeAlias = NDArray[np.void]
Layout: TypeAlias = np.dtype[np.void]

ROW: Final = np.dtype(
    [
        ("digest", "<u8"),
        ("score", "<f8"),
        # The decision's time. On an outcome that awaits its decision, when the wait began.
        ("time", "<f8"),
        ("label_time", "<f8"),
        ("propensity", "<f8"),
        ("segment", "<u4"),
        # Its place in the order of arrival, where it has no time.
        ("run", "<u4"),
        ("period", "<u2"),
        ("flags", "<u2"),
        ("explored", "i1"),
        ("accepted", "i1"),
        ("label", "i1"),
        # What repeated decisions said of the coin, in the terms of repeats.py. Else 0.
        ("said", "u1"),
        # What several labels or scores have left behind, in the terms of conflicts.py. Else 0.
        ("heard", "u1"),
        # Up to a multiple of 8 bytes: numpy is slower on fields that are not aligned.
        ("padding", "V3"),
        # Of several labels, the earliest bad outcome's time, in the terms of conflicts.py. Else 0.
        ("first_bad", "<u4"),
    ]
)
"""The fields of every layout. Scores and labels are the user's own. No flags means no case.

Saved rows are read by field name, so the names and the flags are part of the state's format.
"""

DECIDED: Final = 1
LABELLED: Final = 2
OUTCOME_SEEN: Final = (4, 8)
"""An outcome event has carried label 0, or label 1."""
ANONYMOUS: Final = 16
"""It has no id, and is held only until it matures."""
HELD_ELSEWHERE: Final = 32
"""Another monitor has the decision for this outcome."""
INELIGIBLE: Final = 64
ACCEPTED_LATER: Final = 1 << 7
"""Its earliest decision did not accept it, but another did. That says nothing of its coin."""
COIN_IN_DOUBT: Final = 1 << 8
"""Its coin may have come up or not, whatever its label and `accepted` suggest."""
DATE_SHIFT: Final = 9
DATE_FLAGS: Final = DATE_CEILING << DATE_SHIFT
"""Its decision's `dated`."""
DISPUTED: Final = 1 << 11
"""Its decisions differ in their score or in a detail."""
TIE_DECLINED: Final = 1 << 12
"""A decision at the earliest time declined it, with a coin that did not come up."""
IMPLIED_ACCEPTANCE: Final = 1 << 13
"""Of several decisions, one without `accepted` was disclosed or explored."""

NOT_COUNTED: Final = 0xFFFF
"""The period of a case that is kept only so that its other events find it."""

SEGMENT: Final = "segment"
"""The column of one field to segment by. Any further field widens the rows."""
_FURTHER_SEGMENT = re.compile(r"segment_[0-9a-f]{8}")

CHUNK: Final = 1 << 16
_ZONE_BITS = 14
_EMPTY = -1
_RETIRED = frozenset({"spare"})


class FillableField(NamedTuple):
    """A field that a repeat may fill in, and the bit of the column `marks` that says one did."""

    name: str
    absent: Any
    marks: str
    filled: int


_DETAILS: Final = (
    FillableField(SEGMENT, 0, "flags", 1 << 14),
    *(FillableField(name, FIELDS[name].absent, "flags", 1 << 15) for name in kept_as(Kept.DETAIL)),
    *(
        FillableField(name, FIELDS[name].absent, f"{name}_filled", 1)
        for name in kept_as(Kept.OPTIONAL)
    ),
)


def names_of(layout: Layout) -> tuple[str, ...]:
    return layout.names or ()


def further_segment(number: int) -> str:
    return f"segment_{number:08x}"


def details(layout: Layout) -> list[FillableField]:
    return _details_among(set(names_of(layout)))


def _details_among(names: set[str]) -> list[FillableField]:
    further = sorted(filter(_FURTHER_SEGMENT.fullmatch, names))
    return [
        *(detail for detail in _DETAILS if detail.name in names),
        *(FillableField(name, np.uint32(0), f"{name}_filled", 1) for name in further),
    ]


def layout_with(names: Iterable[str]) -> Layout:
    """The layout that has room for the optional fields among these."""
    wanted = set(names) - set(names_of(ROW))
    extra, with_label = _details_among(wanted), map(FIELDS.__getitem__, kept_as(Kept.WITH_LABEL))
    fields: list[Field | FillableField] = [*(f for f in with_label if f.name in wanted), *extra]
    values = [(field.name, field.absent.dtype.newbyteorder("<")) for field in fields]
    return np.dtype([*ROW.descr, *values, *((detail.marks, "u1") for detail in extra)])


def converted(rows: Rows, layout: Layout) -> Rows:
    """A copy in another layout, by field name. What the rows lack is absent."""
    if rows.dtype == layout:
        return copied(rows)
    if unknown := set(names_of(rows.dtype)) - set(names_of(layout)) - _RETIRED:
        raise CfstreamError(
            f'the saved cases have a field "{min(unknown)}" that this release does not know: '
            "upgrade cfstream"
        )
    result = np.zeros(len(rows), layout)
    for name in names_of(layout):
        if name in names_of(rows.dtype):
            result[name] = rows[name]
        elif name in FIELDS:
            result[name] = FIELDS[name].absent
    return result


def written_days(rows: AnyRows) -> Floats:
    """Each decision's date as written, in days since 1970. NaN unless its time was a bare date."""
    dated, days = (rows["flags"] & DATE_FLAGS) >> DATE_SHIFT, np.full(len(rows), np.nan)
    if dated.any():
        time = rows["time"] / DAY
        np.floor(time, out=days, where=dated == DATE_FLOOR)
        np.ceil(time, out=days, where=dated == DATE_CEILING)
    return days


@cache
def _opaque(size: int) -> Layout:
    """numpy copies structured rows field by field, but opaque ones whole, several times faster."""
    return np.dtype((np.void, size))


def pick(rows: Rows, which: Ints | Bools) -> Rows:
    if which.dtype == np.bool_:
        which = np.flatnonzero(which)
    return rows.view(_opaque(rows.itemsize)).take(which).view(rows.dtype)


def put(rows: Rows, where: Ints, values: Rows) -> None:
    assert values.dtype == rows.dtype
    rows.view(_opaque(rows.itemsize))[where] = values.view(_opaque(rows.itemsize))


def copied(rows: Rows) -> Rows:
    return rows.view(_opaque(rows.itemsize)).copy().view(rows.dtype)


def stacked(*parts: Rows) -> Rows:
    return np.concatenate([part.view(_opaque(part.itemsize)) for part in parts]).view(
        parts[0].dtype
    )


def has(rows: AnyRows, flag: int) -> Bools:
    found: Bools = (rows["flags"] & flag) != 0
    return found


def _has_repeats(digests: Digests) -> bool:
    ordered = np.sort(digests)
    return bool((ordered[1:] == ordered[:-1]).any())


class CaseTable:
    """Rows in order of arrival, found by digest through an open-addressing index.

    No view of the rows ever leaves this class, so they can grow in place and are never held twice.
    A row's place lasts until the next `sweep`.
    """

    def __init__(self) -> None:
        self._rows = RowStore(ROW, {name: field.absent for name, field in FIELDS.items()})
        self._changed = np.zeros(0, np.bool_)
        self._size = 0
        self._open = 0
        self._saved_before = False
        self._index = DigestIndex(0)
        # The range of times in each stretch of rows lets a search by time skip most of them.
        self._earliest = np.zeros(0)
        self._latest = np.zeros(0)

    def __len__(self) -> int:
        return self._open

    @property
    def layout(self) -> Layout:
        return self._rows.layout

    @property
    def end(self) -> int:
        """The first place that no row has had."""
        return self._size

    @property
    def nbytes(self) -> int:
        return self._rows.nbytes + self._changed.nbytes + self._index.nbytes

    def widen(self, names: Iterable[str]) -> None:
        """Make room for the optional fields among these, absent in the cases so far."""
        self._rows.widen(layout_with([*names_of(self.layout), *names]))

    def find(self, digests: Digests) -> Ints:
        """Each digest's place, or −1."""
        return self._index.find(digests, self._rows.digests_at)[0]

    def locate(self, digests: Digests) -> Ints:
        """Each digest's place, with an empty row for each that is new."""
        places, slots = self._index.find(digests, self._rows.digests_at)
        absent = np.flatnonzero(places == _EMPTY)
        if len(absent):
            new, slots = digests.take(absent), slots.take(absent)
            rank = np.arange(len(new))
            if _has_repeats(new):
                new, first, rank = np.unique(new, return_index=True, return_inverse=True)
                slots = slots[first]
            places[absent] = self._size + rank
            self._append(new, slots)
        return places

    def read(self, places: Ints) -> Rows:
        return self._rows.read(places)

    def columns(self, places: Ints) -> RowColumns:
        """To be used up before the table next changes."""
        return self._rows.columns(places)

    def write_labels(self, places: Ints, rows: RowColumns) -> None:
        """`write` for rows that differ only in their flags and in what comes with a label."""
        self._rows.write_labels(places, rows, kept_as(Kept.WITH_LABEL))
        self._changed[places] = True

    def write(self, places: Ints, rows: AnyRows, *, changed: bool = True) -> None:
        """Replace the rows at distinct places."""
        self._open -= int(np.count_nonzero(self._rows.flags.take(places)))
        self._open += int(np.count_nonzero(rows["flags"]))
        self._rows.write(places, rows)
        if changed:
            self._changed[places] = True
        self._note_times(places, rows)

    def close(self, places: Ints) -> None:
        """Forget cases by a rule that `load` applies again, so that it need not be saved."""
        self._rows.flags[places] = 0
        self._open -= len(places)

    def between(self, after: float, until: float) -> Iterator[Ints]:
        """The places of the cases whose time lies in (after, until], a stretch at a time."""
        for zone in np.flatnonzero((self._latest > after) & (self._earliest <= until)):
            start = int(zone) << _ZONE_BITS
            stretch = slice(start, min(start + (1 << _ZONE_BITS), self._size))
            time = self._rows.head["time"][stretch]
            inside = (time > after) & (time <= until) & (self._rows.flags[stretch] != 0)
            del time
            if inside.any():
                yield start + np.flatnonzero(inside)

    def everywhere(self) -> Iterator[tuple[Ints, Rows]]:
        """The places and the rows of all cases, a chunk at a time."""
        for start in range(0, self._size, CHUNK):
            places = start + np.flatnonzero(self._rows.flags[start : start + CHUNK])
            yield places, self.read(places)

    def export(self, *, changed_only: bool) -> Iterator[Rows]:
        self._saved_before = True
        for start in range(0, self._size, CHUNK):
            chunk = slice(start, start + CHUNK)
            wanted = self._changed[chunk] if changed_only else self._rows.flags[chunk]
            places = start + np.flatnonzero(wanted)
            if len(places):
                yield self.read(places)
            self._changed[chunk] = False

    def load(self, rows: Rows, is_closed: Callable[[Rows], Bools]) -> None:
        """Take exported rows in any layout, of which a later one replaces an earlier one."""
        self.widen(names_of(rows.dtype))
        self._saved_before = True
        for start in range(0, len(rows), CHUNK):
            chunk = converted(rows[start : start + CHUNK], self.layout)
            if _has_repeats(chunk["digest"]):
                from_end = np.unique(chunk["digest"][::-1], return_index=True)[1]
                chunk = pick(chunk, np.sort(len(chunk) - 1 - from_end))
            chunk["flags"][is_closed(chunk)] = 0
            if not chunk["flags"].all():
                chunk = pick(chunk, (chunk["flags"] != 0) | (self.find(chunk["digest"]) != _EMPTY))
            self.write(self.locate(chunk["digest"]), chunk, changed=False)

    def sweep(self) -> None:
        """Reclaim the closed rows, once they are enough to pay for a new index."""
        if self._size - self._open < max(CHUNK, self._open // 3):
            return
        # A closed row with an unsaved change must outlive the sweep, or its saved self returns.
        unsaved = self._changed[: self._size] & self._saved_before
        kept = (self._rows.flags[: self._size] != 0) | unsaved
        if self._size - np.count_nonzero(kept) < max(CHUNK, self._open // 3):
            return
        self._earliest[:], self._latest[:] = np.inf, -np.inf
        size = 0
        for start in range(0, self._size, CHUNK):
            places = start + np.flatnonzero(kept[start : start + CHUNK])
            rows, moved = self.read(places), np.arange(size, size + len(places))
            self._rows.write(moved, rows)
            self._changed[moved] = self._changed[places]
            self._note_times(moved, rows)
            size += len(places)
        self._rows.clear(slice(size, self._size))
        self._changed[size:] = False
        self._size = size
        self._reindex()

    def _append(self, digests: Digests, slots: Ints) -> None:
        first, self._size = self._size, self._size + len(digests)
        if self._size > len(self._rows):
            capacity = self._size + self._size // 64
            self._rows.resize(capacity)
            self._changed.resize(capacity, refcheck=False)
            new_zones = (capacity >> _ZONE_BITS) + 1 - len(self._earliest)
            self._earliest = np.append(self._earliest, np.full(new_zones, np.inf))
            self._latest = np.append(self._latest, np.full(new_zones, -np.inf))
        self._rows.head["digest"][first : self._size] = digests
        if self._index.has_room_for(self._size):
            self._index.add(digests, first, slots)
        else:
            self._reindex()

    def _reindex(self) -> None:
        del self._index
        self._index = DigestIndex(self._size)
        for start in range(0, self._size, CHUNK):
            stretch = slice(start, min(start + CHUNK, self._size))
            self._index.add(self._rows.head["digest"][stretch].copy(), start)

    def _note_times(self, places: Ints, rows: AnyRows) -> None:
        if not len(places):
            return
        zones, time = places >> _ZONE_BITS, np.ascontiguousarray(rows["time"])
        starts = np.append(0, np.flatnonzero(zones[1:] != zones[:-1]) + 1)
        np.fmin.at(self._earliest, zones[starts], np.fmin.reduceat(time, starts))
        np.fmax.at(self._latest, zones[starts], np.fmax.reduceat(time, starts))
