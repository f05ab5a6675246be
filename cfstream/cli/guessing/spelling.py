"""The settings that the samples' numbers and times need."""

from collections.abc import Mapping

import msgspec

from cfstream.cli.guessing.findings import Finding
from cfstream.stream.decoding.conventions import settled
from cfstream.stream.decoding.numbers import read_numbers, readings
from cfstream.stream.decoding.small_times import SERIAL_DAY, YEAR_1990, likelier_meaning
from cfstream.stream.decoding.table import Cells, is_blank, shown
from cfstream.stream.decoding.time_shapes import no_order
from cfstream.stream.decoding.times import TimeReader, no_zone
from cfstream.stream.formats import InputFormat

_NEARLY_ALL = 0.95
_COMPACT = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}


def decimal_setting(columns: Mapping[str, Cells], given: InputFormat) -> Finding | None:
    """For one file's columns of numbers."""
    if given.decimal:
        return None
    if mark := settled(given, columns).decimal:
        return Finding(mark, "The samples have numbers that can be read in no other way.")
    texts = (cell.strip() for cells in columns.values() for cell in cells if type(cell) is str)
    if doubtful := next((text for text in texts if "," in text and readings(text)), None):
        return Finding.question(
            f'Is the decimal mark "." or ","? See {shown(doubtful)}. (--decimal)'
        )
    return None


def time_settings(cells: Cells, given: InputFormat) -> dict[str, Finding] | None:
    """The settings under which the cells are times, or None if there are none."""
    cells = [cell for cell in cells if not is_blank(cell)]
    found: dict[str, Finding] = {}
    trial = settled(given, {"time": cells})
    if trial.date_order != given.date_order:
        found["date_order"] = Finding(trial.date_order, "The samples have days after the 12th.")
    if given.time_format is None and (finding := _time_format(cells, given)):
        found["time_format"] = finding
        trial = msgspec.structs.replace(trial, time_format=finding.value)

    faults = TimeReader(trial).read(cells)[1]
    if unordered := [row for row, fault in faults.items() if fault == no_order()]:
        example = shown(cells[unordered[0]])
        found["date_order"] = Finding.question(
            f'Is the day ("dmy") or the month ("mdy") first in {example}? (--date-order)'
        )
        trial = msgspec.structs.replace(trial, date_order="mdy")
        if len(TimeReader(trial).read(cells)[1]) > (1 - _NEARLY_ALL) * len(cells):
            trial = msgspec.structs.replace(trial, date_order="dmy")
    if no_zone() in TimeReader(trial).read(cells)[1].values():
        found["time_zone"] = Finding(
            "UTC", "A guess: the times name no zone. Another zone would move them by some hours."
        )
        trial = msgspec.structs.replace(trial, time_zone="UTC")
    seconds = TimeReader(trial).read(cells)[0]
    return found if (seconds > YEAR_1990).sum() >= _NEARLY_ALL * len(cells) else None


def _time_format(cells: Cells, given: InputFormat) -> Finding | None:
    texts = [str(cell).strip().removesuffix(".0") for cell in cells]
    if pattern := settled(given, {"time": cells}).time_format:
        return Finding(pattern, f"A guess: {shown(texts[0])} is a year and a month.")
    if texts and likelier_meaning(read_numbers(texts, given.decimal)[0]) == SERIAL_DAY:
        return Finding("excel", f"A guess: {shown(texts[0])} is a spreadsheet's day number.")
    for length, pattern in _COMPACT.items():
        if texts and all(len(t) == length and t.isdigit() and t[:2] == "20" for t in texts):
            return Finding(pattern, f"A guess: {shown(texts[0])} is year, month and day.")
    return None
