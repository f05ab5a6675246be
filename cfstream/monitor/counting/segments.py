"""Which values of the `segment_by` fields are monitored on their own.

A segment's code tells it from the others of its field. Its key tells it from those of all fields.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from cfstream.arrays import Ints
from cfstream.events.batch import Categories
from cfstream.monitor.joining.case_table import SEGMENT, further_segment, names_of
from cfstream.monitor.joining.row_columns import AnyRows
from cfstream.monitor.setup.settings import LONGEST_NAME
from cfstream.monitor.spec import MonitorSpec

WHOLE = 0
"""The code, and the key, of no segment."""
CODE_BITS = 32


def segment_code(name: str) -> int:
    return xxhash.xxh32_intdigest(name.encode(errors="replace")) or 1


def field_key(field: str) -> int:
    """A segment's key is this plus its code."""
    return (segment_code(field) >> 1 or 1) << CODE_BITS


class SavedField(NamedTuple):
    """What is saved of one field's segments."""

    column: str
    """Where the rows of open cases hold the code."""
    names: list[str]
    overflowed: bool


class SegmentName(NamedTuple):
    field: str
    value: str
    code: int


class _CodeIndex:
    """Codes are hashes, so their leading bits nearly always find them without a search."""

    def __init__(self, codes: Iterable[int]) -> None:
        self.rising: Ints = np.array([*sorted(codes), 1 << CODE_BITS])
        self._shift = max(CODE_BITS - len(self.rising).bit_length() - 3, 0)
        leading = np.bincount(self.rising >> self._shift)
        self._first = np.cumsum(leading) - leading

    def positions(self, codes: NDArray[np.integer]) -> Ints:
        found: Ints = self._first.take(codes >> self._shift)
        crowded = np.flatnonzero(self.rising.take(found) < codes)
        found[crowded] = self.rising.searchsorted(codes[crowded])
        return found


class FieldSegments:
    """A field's first `max_segments` values: those commonest in the baseline, then by name.

    A value that ranks high enough in the end has done so all along, so these and their counts
    do not depend on the order of events, and those of several workers merge.
    """

    def __init__(self, spec: MonitorSpec, field: str, saved: SavedField) -> None:
        self._spec = spec
        self.field, self.key, self.column = field, field_key(field), saved.column
        self.names: dict[int, str] = {}
        self.overflowed = saved.overflowed
        self._codes: dict[str, int] = {}
        self._index = _CodeIndex(())
        self.admit(saved.names)

    def admit(self, names: Iterable[str]) -> bool:
        """Whether a segment lost its place to these."""
        known = self._codes.get
        offered = {
            known(name) or segment_code(name): name for name in names if len(name) <= LONGEST_NAME
        }
        before, self.names = self.names, offered | self.names
        if len(self.names) > self._spec.settings.max_segments:
            self.overflowed = True
            ranked = sorted(self.names.items(), key=lambda item: self._rank(item[1]))
            self.names = dict(ranked[: self._spec.settings.max_segments])
        if before != self.names:
            self._codes = {name: code for code, name in self.names.items()}
            self._index = _CodeIndex(self.names)
        return not before.keys() <= self.names.keys()

    def codes(self, column: Categories) -> NDArray[np.uint32]:
        """Each event's segment, or WHOLE where its value is absent or not tracked."""
        listed = [self._codes.get(name, WHOLE) for name in column.names]
        return np.array([*listed, WHOLE], np.uint32).take(column.codes)

    def has(self, codes: NDArray[np.integer]) -> NDArray[np.bool_]:
        found: NDArray[np.bool_] = self._index.rising.take(self._index.positions(codes)) == codes
        return found

    def positions(self, codes: NDArray[np.integer]) -> tuple[Ints, Ints]:
        """Where each code would stand among the tracked, and those, rising, with one to spare."""
        return self._index.positions(codes), self._index.rising

    def _rank(self, name: str) -> tuple[int, str]:
        return -sum(map(len, self._spec.segment_scores[self.field].get(name, ()))), name


class TrackedSegments:
    """The segments of every field. A field keeps its column for as long as it is listed."""

    def __init__(
        self, spec: MonitorSpec, saved_fields: Mapping[str, SavedField] | None = None
    ) -> None:
        fields = spec.settings.segment_fields
        kept = {field: saved for field, saved in (saved_fields or {}).items() if field in fields}
        for field in (field for field in fields if field not in kept):
            taken = any(saved.column == SEGMENT for saved in kept.values())
            column = further_segment(segment_code(field)) if taken else SEGMENT
            kept[field] = SavedField(column, [], overflowed=False)
        self.fields = {field: FieldSegments(spec, field, kept[field]) for field in fields}

    def __iter__(self) -> Iterator[FieldSegments]:
        return iter(self.fields.values())

    def segment_keys(self) -> list[int]:
        return [each.key + code for each in self for code in each.names]

    def name(self, key: int) -> SegmentName:
        code = key & ((1 << CODE_BITS) - 1)
        (own,) = (each for each in self if each.key == key - code)
        return SegmentName(own.field, own.names[code], code)

    def of_rows(self, rows: AnyRows) -> Iterator[tuple[FieldSegments, Ints]]:
        """Each field that has segments, with the rows' codes."""
        for each in self:
            if each.names and each.column in names_of(rows.dtype):
                yield each, rows[each.column].astype(np.int64)

    def saved_fields(self) -> dict[str, SavedField]:
        return {
            each.field: SavedField(each.column, list(each.names.values()), each.overflowed)
            for each in self
        }

    def include(self, saved_fields: Mapping[str, SavedField]) -> None:
        """Take in another worker's segments."""
        for field, saved in saved_fields.items():
            self.fields[field].admit(saved.names)
            self.fields[field].overflowed |= saved.overflowed

    def under(self, spec: MonitorSpec) -> "TrackedSegments":
        """What follows these when the settings change."""
        return TrackedSegments(spec, self.saved_fields())
