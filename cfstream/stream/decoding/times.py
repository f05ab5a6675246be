"""The column of times."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from cfstream.arrays import Bools, Floats, Ints
from cfstream.events.batch import Categories
from cfstream.events.fields import DATE_CEILING, DATE_FLOOR
from cfstream.interfaces import spelt
from cfstream.stream.decoding.column import Column, Moments, as_list
from cfstream.stream.decoding.numbers import numbers_or_gaps, read_numbers
from cfstream.stream.decoding.table import BadValueError, Cells, Faults, is_blank, rows_of
from cfstream.stream.decoding.time_shapes import DAY, TO_SHAPE, TimeShape, not_a_time
from cfstream.stream.formats import InputFormat, parse_zone

_EPOCH = datetime(1970, 1, 1)
_EXCEL_EPOCH_DAYS = 25569
EARLIEST = (datetime(1, 1, 3) - _EPOCH).total_seconds()
LATEST = (datetime(9999, 12, 29) - _EPOCH).total_seconds()
PER_SECOND = {"seconds": 1.0, "milliseconds": 1e3, "microseconds": 1e6, "nanoseconds": 1e9}
_NUMBER_SHAPE = re.compile(rb"\s*[+-]?0+([.,]0*)?([eE][+-]?0+)?\s*")
# A spreadsheet saves milliseconds as it shows them, and 1.74E+12 is any day of four months.
_ROUNDED_SHAPE = re.compile(rb"\s*0[.,]0{1,4}E\+00\s*")
_ROUNDED = "was rounded to scientific notation and has lost digits; export the column as text"
_LONGEST_TEXT = 80
_YEAR_DIRECTIVE = re.compile("%[YyGcx]")
_TIME_OF_DAY = re.compile(
    r"\s*\d\d?:\d\d(:\d\d([.,]\d+)?)?\s*([ap]\.?m\.?)?\s*(z|utc|[+-][\d:]+)?\s*", re.IGNORECASE
)
_MIDNIGHT = re.compile(r"[T ]00:00(:00(\.0+)?)?$")
_CLOCK_DIRECTIVE = re.compile("%[HIXc]")

_Cells = TypeVar("_Cells", bound=Cells | Column)


class Times(NamedTuple):
    seconds: Floats
    faults: Faults
    dated: NDArray[np.uint8]
    """As in a batch."""

    @classmethod
    def of(cls, seconds: Floats, faults: Faults, written: Floats | None = None) -> "Times":
        """`written` holds each bare date's midnight in UTC, and NaN for other times."""
        if written is None:
            return cls(seconds, faults, np.zeros(len(seconds), np.uint8))
        dated = (seconds >= written) * np.uint8(DATE_FLOOR)
        dated[seconds < written] = DATE_CEILING
        return cls(seconds, faults, dated)


def no_zone() -> str:
    return f"has no zone; set {spelt('a_zone')}"


class TimeReader:
    """Reads a column as seconds since 1970, with NaN where a cell is blank or bad."""

    def __init__(self, input_format: InputFormat) -> None:
        self._format = input_format
        self._zone = parse_zone(input_format.time_zone) if input_format.time_zone else None
        self._pattern = input_format.time_format if "%" in str(input_format.time_format) else None

    def read(self, cells: Cells) -> tuple[Floats, Faults]:
        return self.read_dated(cells)[:2]

    def read_dated(self, cells: Cells | Column) -> Times:
        if isinstance(cells, Column) and (times := self._read_column(cells)):
            return times
        cells = as_list(cells)
        try:
            return self._read_texts(cells)
        except TypeError:
            pass
        if not self._pattern and (numbers := numbers_or_gaps(cells)) is not None:
            return self._in_seconds(numbers, {})
        return self._read_texts([cell if type(cell) is str else _as_text(cell) for cell in cells])

    def _read_column(self, column: Column) -> Times | None:
        if (moments := column.moments()) is not None:
            return self._read_moments(moments)
        if self._pattern:
            return None
        if (numbers := column.numbers()) is not None:
            return self._in_seconds(numbers, {})
        lines = column.lines()
        return None if lines is None else self._read_texts(column, lines)

    def _read_moments(self, moments: Moments) -> Times:
        seconds, kind = moments
        if kind == "utc":
            return Times.of(seconds, {})
        if kind == "local" and self._zone is not None:
            return Times.of(self._from_local(seconds), {})
        # pandas has no type for dates, and keeps them as times that are all at midnight.
        if kind == "date" or not (seconds % DAY > 0).any():
            return Times.of(self._from_local(seconds), {}, seconds)
        return Times.of(*_only(seconds, np.isnan(seconds), no_zone()))

    def _read_texts(self, cells: Cells | Column, lines: bytes | None = None) -> Times:
        dated = np.zeros(len(cells), np.uint8)
        seconds = np.full(len(cells), math.nan)
        faults: Faults = {}
        for shape, rows, texts in _by_shape(cells, lines):
            if is_blank(shape.decode()):
                continue
            try:
                if is_time_of_day(shape.decode()):
                    raise BadValueError(
                        "is a time of day without a date; name the date's column "
                        f"with {spelt('field', 'date')}"
                    )
                if _ROUNDED_SHAPE.fullmatch(shape):
                    raise BadValueError(_ROUNDED)
                if self._pattern:
                    times = self._read_patterned([cells[row] for row in rows.tolist()])
                elif _NUMBER_SHAPE.fullmatch(shape):
                    times = self._read_numbers([cells[row] for row in rows.tolist()])
                else:
                    times = self._read_shape(shape, texts)
            except BadValueError as fault:
                faults |= dict.fromkeys(rows.tolist(), str(fault))
                continue
            seconds[rows] = times.seconds
            if times.dated.any():
                dated[rows] = times.dated
            faults |= {int(rows[row]): cause for row, cause in times.faults.items()}
        return Times(seconds, faults, dated)

    def _read_shape(self, text_shape: bytes, texts: np.ndarray) -> Times:
        if len(text_shape) > _LONGEST_TEXT:
            raise BadValueError(not_a_time())
        shape = TimeShape.of(text_shape, self._format.date_order)
        seconds, valid = shape.seconds(texts)
        written = None
        if not shape.has_clock:
            written = replace(shape, zone_sign=0).seconds(texts)[0] if shape.zone_sign else seconds
        if shape.zone_sign is None:
            if shape.has_clock and self._zone is None:
                raise BadValueError(no_zone())
            seconds = self._from_local(seconds)
        return Times.of(*_only(seconds, valid, "is not on the calendar or the clock"), written)

    def _read_numbers(self, cells: Cells) -> Times:
        numbers, faults = read_numbers(cells, self._format.decimal)
        return self._in_seconds(numbers, dict.fromkeys(faults, not_a_time()))

    def _in_seconds(self, numbers: Floats, faults: Faults) -> Times:
        unit, written = self._format.time_format, None
        if unit is None:
            seconds = _in_likely_unit(numbers)
            complaint = (
                f"is not clearly seconds or milliseconds since 1970; set {spelt('time_format')} "
                'to its unit, or to a pattern such as "%Y%m%d"'
            )
        else:
            complaint = f'is out of range for time_format "{unit}"'
            if unit == "excel":
                days = np.clip(numbers, -1e9, 1e9) - _EXCEL_EPOCH_DAYS
                seconds = np.round(days * DAY, 3)
                written = np.where(days % 1 == 0, seconds, math.nan)
                if self._zone is None:
                    faults |= dict.fromkeys(rows_of(days % 1 > 0), no_zone())
                seconds = self._from_local(seconds)
            else:
                seconds = numbers / PER_SECOND[unit]
        valid = np.isnan(numbers) | ((seconds >= EARLIEST) & (seconds <= LATEST))
        seconds, out_of_range = _only(seconds, valid, complaint)
        return Times.of(seconds, out_of_range | faults, written)

    def _read_patterned(self, cells: Cells) -> Times:
        distinct = Categories.of(cells)
        seconds = np.full(len(distinct.names), math.nan)
        dated = np.zeros(len(distinct.names), np.uint8)
        causes = {}
        for code, text in enumerate(distinct.names):
            try:
                seconds[code], dated[code] = self._parse_patterned(text.strip())
            except BadValueError as fault:
                causes[code] = str(fault)
        values = seconds[distinct.codes]
        faults = {row: causes[distinct.codes[row]] for row in rows_of(np.isnan(values))}
        return Times(values, faults, dated[distinct.codes])

    def _parse_patterned(self, text: str) -> tuple[float, int]:
        assert self._pattern
        try:
            moment = datetime.strptime(
                text.removesuffix(".0") if text[:-2].isdigit() else text, self._pattern
            )
        except (ValueError, re.error):
            # Files that share a format may still differ: RFC 3339 is always understood.
            raw = text.encode(errors="replace")
            try:
                seconds, bad, dated = self._read_shape(
                    raw.translate(TO_SHAPE), _matrix(raw, len(raw))
                )
            except BadValueError:
                bad = {0: ""}
            if bad:
                raise BadValueError(f'does not fit time_format "{self._pattern}"') from None
            return float(seconds[0]), int(dated[0])
        if not _YEAR_DIRECTIVE.search(self._pattern):
            raise BadValueError(f'has no year under time_format "{self._pattern}"')
        has_clock = _CLOCK_DIRECTIVE.search(self._pattern)
        if moment.tzinfo is None:
            if self._zone is None and has_clock:
                raise BadValueError(no_zone())
            moment = moment.replace(tzinfo=self._zone or UTC)
        if has_clock:
            return moment.timestamp(), 0
        is_east = (moment.utcoffset() or timedelta()) > timedelta()
        return moment.timestamp(), DATE_CEILING if is_east else DATE_FLOOR

    def _from_local(self, seconds: Floats) -> Floats:
        """Take off the zone's offset, which is looked up once a day unless the clocks change."""
        zone = self._zone
        if zone is None or zone is UTC:
            return seconds

        def offsets(moments: Floats) -> Floats:
            found = (zone.utcoffset(_EPOCH + timedelta(0, moment)) for moment in moments.tolist())
            return np.array([(offset or timedelta()).total_seconds() for offset in found])

        local = np.clip(np.nan_to_num(seconds), EARLIEST, LATEST)
        days, day_of = np.unique(local // DAY * DAY, return_inverse=True)
        at_start = offsets(days)
        ahead = at_start[day_of]
        changing = (at_start != offsets(days + DAY))[day_of]
        ahead[changing] = offsets(local[changing])
        return seconds - ahead


def is_time_of_day(cell: object) -> bool:
    return isinstance(cell, time) or (isinstance(cell, str) and bool(_TIME_OF_DAY.fullmatch(cell)))


def with_dates(times: _Cells, dates: Cells | Column) -> _Cells | Cells:
    """Each time of day after its date. Other columns of times are returned as they are."""
    if not is_time_of_day(next((cell for cell in times if not is_blank(cell)), None)):
        return times

    def joined(day: str, clock: object) -> object:
        if not day or not (is_blank(clock) or is_time_of_day(clock)):
            return clock
        day = _MIDNIGHT.sub("", day.strip())
        if len(day) == 8 and day.isdigit():
            day = f"{day[:4]}-{day[4:6]}-{day[6:]}"
        return day if is_blank(clock) else f"{day} {str(clock).strip()}"

    return list(map(joined, map(_as_text, dates), times))


def _by_shape(
    cells: Cells | Column, data: bytes | None = None
) -> Iterator[tuple[bytes, Ints, np.ndarray]]:
    """Each shape, its rows, and their texts as a matrix of bytes."""
    if not cells:
        return
    if data is None:
        joined = "\n".join(cells)
        if not joined.isascii():
            joined = joined.replace("\u202f", " ").replace("\xa0", " ")
        data = joined.encode(errors="replace") + b"\n"
    shapes = data.translate(TO_SHAPE)
    width = shapes.index(b"\n") + 1
    if len(shapes) == width * len(cells) and shapes == shapes[:width] * len(cells):
        yield shapes[: width - 1], np.arange(len(cells)), _matrix(data, width)
        return
    ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
    if len(ends) != len(cells):
        yield from _by_shape([(cell or "").replace("\n", " ") for cell in cells])
        return
    starts = np.concatenate([[0], ends[:-1] + 1])
    lengths = ends - starts

    def texts(source: bytes, rows: Ints, length: int) -> np.ndarray:
        every: np.ndarray = np.ndarray(len(source) - length, f"S{length + 1}", source, strides=(1,))
        chosen: np.ndarray = every[starts[rows]]
        return chosen

    # Nearly all texts of one length have one shape; only the others are looked at one by one.
    for length in rows_of(np.bincount(lengths) > 0):
        others: dict[bytes, list[int]] = {}
        rows = np.flatnonzero(lengths == length)
        found = texts(shapes, rows, length)
        usual = found == found[len(found) // 2]
        for row, shape in zip(rows[~usual].tolist(), found[~usual].tolist(), strict=True):
            others.setdefault(shape, []).append(row)
        for shape, members in ({found[len(found) // 2]: rows[usual]} | others).items():
            chosen = np.asarray(members)
            yield (
                bytes(shape[:-1]),
                chosen,
                _matrix(texts(data, chosen, length).tobytes(), length + 1),
            )


def _matrix(data: bytes, width: int) -> np.ndarray:
    return np.frombuffer(data, np.uint8).reshape(-1, width)


def _as_text(cell: object) -> str:
    if cell is None or is_blank(cell):
        return ""
    if isinstance(cell, date):
        return cell.isoformat()
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e20:
        return str(int(cell))
    return "?" if isinstance(cell, dict | list) else str(cell)


def _in_likely_unit(numbers: Floats) -> Floats:
    """Seconds, where the size of a number shows its unit; otherwise NaN."""
    seconds = np.where((numbers > -1e10) & (numbers < 1e10), numbers, math.nan)
    for per_second in (1e3, 1e6, 1e9):
        fits = (numbers >= 1e8 * per_second) & (numbers < 1e10 * per_second)
        np.divide(numbers, per_second, out=seconds, where=fits)
    for clock in (1, 1e4):  # 20260304 and 202603041200
        rows = np.flatnonzero((numbers >= 1900e4 * clock) & (numbers < 2100e4 * clock))
        month, day = np.divmod(numbers[rows] // clock % 10000, 100)
        like_a_date = (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
        seconds[rows[like_a_date & (numbers[rows] % 1 == 0)]] = math.nan
    return seconds


def _only(seconds: Floats, valid: Bools, complaint: str) -> tuple[Floats, Faults]:
    bad = rows_of(~valid)
    seconds[bad] = math.nan
    return seconds, dict.fromkeys(bad, complaint)
