"""Arrow arrays as columns of cells."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import types

from cfstream.arrays import Bools, Digests, Floats, Ints
from cfstream.errors import CfstreamError
from cfstream.events.ids import digest_texts
from cfstream.stream.decoding.column import Column, Moments
from cfstream.stream.decoding.paths import Path
from cfstream.stream.decoding.times import EARLIEST, LATEST
from cfstream.times import DAY

_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_DEEPEST = 5
_MOST_KEYS = 100


class ArrowColumn(Column):
    """Its cells are those that a CSV export would give: times as text, and float32 as written."""

    def __init__(
        self,
        array: Any,
        path: Path = (),
        is_id: bool = False,
        in_utc: bool = False,
        rows: slice = slice(None),
    ) -> None:
        """The values at `path` within these rows. `in_utc` is for times that name no zone."""
        array = _sliced(array, rows)
        for step in path:
            array = _plain(_within(array, step))
        if types.is_timestamp(array.type) and (in_utc or array.type.tz):
            array = array.cast(pa.timestamp(array.type.unit, "UTC"))
        if types.is_float32(array.type) and not is_id:  # An id's type tells of lost digits.
            array = array.cast(pa.string()).cast(pa.float64())
        self._array, self._type = array, array.type

    @classmethod
    def of_one(cls, text: str | None, count: int) -> "ArrowColumn":
        return cls(pa.repeat(pa.scalar(text, pa.string()), count))

    def __len__(self) -> int:
        return len(self._array)

    def cells(self, rows: slice) -> list[Any]:
        array = self._array[rows]
        if types.is_float32(self._type):
            return list(array.to_numpy(zero_copy_only=False))
        if types.is_timestamp(self._type) and self._type.tz:
            # Arrow is slow to look up a zone, even this one.
            texts = array.cast(pa.timestamp(self._type.unit)).cast(pa.string())
            array = pc.binary_join_element_wise(texts, "Z", "")
        elif types.is_timestamp(self._type) or types.is_date(self._type):
            array = array.cast(pa.string())
        try:
            cells: list[Any] = array.to_pylist()
        except (ValueError, OverflowError) as error:
            raise CfstreamError(f"a column of {self._type} cannot be read: {error}") from None
        return cells

    def numbers(self) -> Floats | None:
        array = self._array
        if types.is_decimal(self._type):  # A direct cast can be a digit off.
            array = array.cast(pa.string())
        elif not (types.is_integer(self._type) or types.is_floating(self._type)):
            return np.full(len(self), np.nan) if types.is_null(self._type) else None
        values: Floats = _values(array.cast(pa.float64(), safe=False), np.float64, np.nan)
        finite = np.count_nonzero(np.isfinite(values))
        return values if finite + array.null_count == len(values) else None

    def digests(self) -> Digests | None:
        array = self._array
        if types.is_float64(self._type) or types.is_decimal(self._type):
            values = self.numbers()
            if values is None or (np.abs(values) >= 2**53).any():
                return None
            try:
                array = array.cast(pa.int64())
            except pa.ArrowInvalid:
                return None
        if types.is_integer(array.type):
            array = array.cast(pa.large_string())
        return digest_texts(*_text_buffers(array)) if _is_text(array.type) else None

    def moments(self) -> Moments | None:
        if types.is_date(self._type):
            days = self._array.cast(pa.date32(), safe=False).cast(pa.int32())
            moments = Moments(_values(days, np.int32, 0) * float(DAY), "date")
        elif types.is_timestamp(self._type):
            ticks = _values(self._array, np.int64, 0)
            unit = _PER_SECOND[self._type.unit]
            # In two parts, to round just as a written time does.
            whole = ticks // unit
            seconds = whole + (ticks - whole * unit) / float(unit)
            moments = Moments(seconds, "utc" if self._type.tz else "local")
        else:
            return None
        seconds = moments.seconds
        if seconds.min(initial=0) < EARLIEST or seconds.max(initial=0) > LATEST:
            return None
        if self._array.null_count:
            seconds[_nulls(self._array)] = np.nan
        return moments

    def lines(self) -> bytes | None:
        if not _is_text(self._type):
            return None
        empty, end = (pa.scalar(text, self._type) for text in ("", "\n"))
        ended = pc.binary_join_element_wise(self._array.fill_null(empty), empty, end)
        data, offsets = _text_buffers(ended)
        lines = data[offsets[0] : offsets[-1]].tobytes()
        return lines if lines.isascii() else None

    def distinct(self) -> tuple[list[Any], Ints] | None:
        if types.is_boolean(self._type):
            return [False, True, None], _values(self._array.cast(pa.int8()), np.int8, 2)
        if types.is_nested(self._type) or types.is_null(self._type):
            return None
        try:
            coded = self._array.dictionary_encode()
        except pa.ArrowNotImplementedError:
            return None
        cells = ArrowColumn(coded.dictionary).listed
        return [*cells, None], _values(coded.indices, np.int32, len(cells))


def leaves(array: Any, path: Path = ()) -> Iterator[Path]:
    """The paths of the single values within structs and maps."""
    array = _plain(array)
    if types.is_struct(array.type):
        steps = [field.name for field in array.type]
    elif types.is_map(array.type):
        steps = list(map(str, array.keys.unique()[:_MOST_KEYS].to_pylist()))
    else:
        yield from [] if types.is_nested(array.type) else [path]
        return
    for step in steps if len(path) < _DEEPEST else ():
        yield from leaves(_within(array, step), (*path, step))


def _values(array: Any, kind: type[np.number], null: float) -> NDArray[Any]:
    """`to_numpy` would import pandas, which takes as long as reading a million rows."""
    if not len(array):
        return np.empty(0, kind)
    data = array.buffers()[1]
    values = np.frombuffer(data, kind, len(array), array.offset * kind().itemsize)
    if array.null_count:
        return np.where(_nulls(array), null, values)
    values.flags.writeable = False
    return values


def _nulls(array: Any) -> Bools:
    return _values(array.is_null().cast(pa.int8()), np.int8, 0).view(np.bool_)


def _sliced(array: Any, rows: slice) -> Any:
    if rows.step in (None, 1):
        return _plain(array[rows])
    try:
        return _plain(array[rows])
    except pa.ArrowNotImplementedError:  # Arrow cannot pick from views.
        return _plain(array)[rows]


def _plain(array: Any) -> Any:
    """In one piece, and in a type that Arrow's functions all take."""
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    if types.is_dictionary(array.type):
        return _plain(array.dictionary).take(array.indices)
    if types.is_string_view(array.type):
        return array.cast(pa.large_string())
    if types.is_binary_view(array.type):
        return array.cast(pa.large_binary())
    return array.cast(pa.float32()) if types.is_float16(array.type) else array


def _within(array: Any, step: str) -> Any:
    kind = array.type
    if types.is_struct(kind) and (index := kind.get_field_index(step)) >= 0:
        return array.flatten()[index]
    if types.is_map(kind):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return pc.map_lookup(array, pa.scalar(step).cast(kind.key_type), "last")
    elif _is_list(kind) and step.isdecimal() and len(step) < 10:
        lengths = pc.list_value_length(array).fill_null(0).to_numpy().astype(np.int64)
        places = np.cumsum(lengths) - lengths + int(step)
        return _plain(array.flatten()).take(pa.array(places, mask=lengths <= int(step)))
    return pa.nulls(len(array))


def _is_list(kind: Any) -> bool:
    return bool(types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind))


def _is_text(kind: Any) -> bool:
    return bool(types.is_string(kind) or types.is_large_string(kind))


def _text_buffers(array: Any) -> tuple[NDArray[np.uint8], Ints]:
    """The bytes of all texts, and where each starts. An empty cell has none."""
    if array.null_count:
        array = array.fill_null("")
    _, offsets, data = array.buffers()
    width = np.int32 if types.is_string(array.type) else np.int64
    edges = np.frombuffer(offsets, width, array.offset + len(array) + 1)[array.offset :]
    return np.frombuffer(data or b"", np.uint8), edges.astype(np.int64)
