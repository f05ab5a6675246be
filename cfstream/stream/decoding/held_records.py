"""Single records that are plainly good, held so that they can be decoded and counted together.

Decoding costs about as much for one record as for hundreds. Nothing here finds fault: a record
that might be rejected is not held, and takes the usual way, which says what is wrong.
"""

import re
from collections.abc import Callable, Collection, Mapping
from datetime import UTC, date, datetime
from functools import lru_cache
from typing import Any, Final
from uuid import UUID

import numpy as np

from cfstream.events.batch import ABSENT, Admission
from cfstream.events.fields import FIELDS
from cfstream.stream.decoding.choices import Choice, read_names
from cfstream.stream.decoding.paths import Path, Wanted, dig
from cfstream.stream.decoding.small_times import YEAR_1990, SmallTimes
from cfstream.stream.decoding.table import Cells, wanted_names
from cfstream.stream.decoding.time_shapes import DAY
from cfstream.stream.decoding.times import PER_SECOND
from cfstream.stream.formats import InputFormat

_FLOATS: Final = frozenset({float, np.float64, np.float32})
_INTS: Final = frozenset({int, np.int64, np.int32})
_SINGLE: Final = _FLOATS | _INTS | {str, np.str_, bool, np.bool_, np.int8}
_EXACT = 2**53
_YEAR_2286 = 1e10
_LEAST_LIKE_A_DATE = 1900e4
_RFC_3339 = re.compile(
    r"\d{4}-\d\d-\d\d([T ]([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,9})?"
    r"(Z|[+-](0\d|1[0-4]):[0-5]\d)?)?",
    re.ASCII,
)

_Reader = Callable[[Any], Any]


class _DoubtfulError(Exception):
    """The record may be good, but only the decoder can tell."""


class HeldRecords:
    def __init__(
        self, input_format: InputFormat, attributes: Collection[str], small_times: SmallTimes
    ) -> None:
        self._format, self._small_times = input_format, small_times
        self._wanted = Wanted(wanted_names(input_format, attributes))
        remembered = lru_cache(4096, typed=True)
        labels, flags = Choice.of_labels(input_format), Choice.of_flags(input_format)
        self._label = remembered(lambda cell: _code(labels, cell))
        self._flag = remembered(lambda cell: _code(flags, cell))
        self._name = remembered(_name)
        self._plan = remembered(self._plan_for)
        self._rows: list[dict[str, Any]] = []
        self._decided: set[str] = set()

    def __len__(self) -> int:
        return len(self._rows)

    def hold(self, record: Mapping[str, Any], admission: Admission, decisions: bool) -> bool:
        """False if it might be rejected, or might count otherwise than if it came alone."""
        row = {}
        try:
            for key, paths, read in self._plan(tuple(record)):
                cell = None
                for outer, rest in paths:
                    cell = dig(record[outer], rest) if rest else record[outer]
                    if cell is not None:
                        row[key] = read(cell)
                        break
            if ("score" in row and not decisions) or not self._is_admitted(row, admission):
                return False
        except _DoubtfulError:
            return False
        if "score" in row and "id" in row:
            # In one batch, a decision and its repeat would both reach the detector of drift.
            if row["id"] in self._decided:
                return False
            self._decided.add(row["id"])
        self._rows.append(row)
        return True

    def release(self) -> dict[str, Cells]:
        """The columns of what was held."""
        rows, self._rows, self._decided = self._rows, [], set()
        return {key: [row.get(key) for row in rows] for key in sorted(set().union(*rows))}

    def _is_admitted(self, row: dict[str, Any], admission: Admission) -> bool:
        earliest = self._earliest(row["time"]) if "time" in row else None
        if "monitor" in row and self._name(row["monitor"]) not in admission.monitors:
            return False
        if "score" not in row:
            return "id" in row and "label" in row and self._label(row["label"]) >= 0
        return not admission.needs_time if earliest is None else earliest > admission.after

    def _plan_for(self, keys: tuple[Any, ...]) -> list[tuple[str, list[tuple[str, Path]], _Reader]]:
        if self._format.file_label is not None or self._format.decimal is not None:
            raise _DoubtfulError
        found = self._wanted.among(key for key in keys if isinstance(key, str))
        if "date" in found:
            raise _DoubtfulError
        return [
            (key, [(path[0], path[1:]) for path in paths], self._reader(key))
            for key, paths in found.items()
        ]

    def _reader(self, key: str) -> _Reader:
        kind = FIELDS[key].read_as if key in FIELDS else None
        if key == "id":
            return _id
        if kind == "time":
            return _time
        if kind in ("number", "chance"):
            return _chance if kind == "chance" else _number
        meaning = self._label if kind == "label" else self._flag if kind == "flag" else self._name

        def read(cell: Any) -> Any:
            if type(cell) not in _SINGLE or cell == "":
                raise _DoubtfulError
            meaning(cell)
            return cell

        return read

    def _earliest(self, cell: float | str) -> float:
        """A time that the cell's own is surely not before."""
        unit = self._format.time_format
        if unit is not None and (unit not in PER_SECOND or isinstance(cell, str)):
            raise _DoubtfulError
        if isinstance(cell, str):
            seconds, doubt = self._of_text(cell)
        else:
            per_second = PER_SECOND[unit] if unit else 1.0 if cell < _YEAR_2286 else 1e3
            seconds, doubt = cell / per_second, 0.0
            is_judged = self._small_times.counts_from_zero or self._small_times.has_passed
            if 0 <= seconds < _LEAST_LIKE_A_DATE and cell < _YEAR_2286 and (unit or is_judged):
                return seconds
        if not YEAR_1990 + DAY <= seconds < _YEAR_2286:
            raise _DoubtfulError
        return seconds - doubt

    def _of_text(self, text: str) -> tuple[float, float]:
        if not (found := _RFC_3339.fullmatch(text)):
            raise _DoubtfulError
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            raise _DoubtfulError from None
        if moment.tzinfo is not None:
            return moment.timestamp(), 1.0
        if found[1] and self._format.time_zone is None:
            raise _DoubtfulError
        return moment.replace(tzinfo=UTC).timestamp(), DAY


def _id(cell: Any) -> str:
    kind = type(cell)
    if (kind is str and cell) or kind is UUID or (kind in _INTS and -1e30 < cell < 1e30):
        return str(cell)
    raise _DoubtfulError


def _number(cell: Any) -> float:
    if type(cell) is float and -_EXACT < cell < _EXACT:
        return cell
    if (type(cell) in _FLOATS or type(cell) in _INTS) and -_EXACT < cell < _EXACT:
        return float(cell)
    raise _DoubtfulError


def _chance(cell: Any) -> float:
    if not 0 <= (chance := _number(cell)) <= 1:
        raise _DoubtfulError
    return chance


def _time(cell: Any) -> float | str:
    if isinstance(cell, date):
        return cell.isoformat()
    return cell if type(cell) is str else _number(cell)


def _code(choice: Choice, cell: Any) -> int:
    codes, faults = choice.read([cell])
    if faults:
        raise _DoubtfulError
    return max(int(codes[0]), ABSENT)


def _name(cell: Any) -> str | None:
    names, faults = read_names([cell])
    if faults:
        raise _DoubtfulError
    return names.names[0] if names.names else None
