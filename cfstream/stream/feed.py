"""Events from what a Python program holds: mappings, frames and paths."""

import logging
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import asdict
from itertools import islice
from typing import Any

import msgspec
import numpy as np

from cfstream.errors import CfstreamError
from cfstream.events.batch import Admission, Batch
from cfstream.stream.decoding import JsonDecoder
from cfstream.stream.decoding.columnar.decoder import ColumnDecoder
from cfstream.stream.decoding.columnar.frames import is_frame, read_frame
from cfstream.stream.decoding.held_records import HeldRecords
from cfstream.stream.decoding.small_times import SmallTimes
from cfstream.stream.decoding.times import NO_ZONE
from cfstream.stream.files import read_events
from cfstream.stream.formats import InputFormat

_BATCH = 8192
_MOST_HELD = 960
"""Too few for the decoder to take a field that they all lack for a misspelt one."""
_FLAGS = re.compile(r" \(--[a-z][^()]*\)")
_LABEL = "read it as a frame and add a column of labels"
_IN_PYTHON = {
    NO_ZONE: (
        'has no zone; set time_zone="UTC" or another, or give it one as datetime\'s tzinfo or '
        "pandas's tz_localize does"
    ),
    '(--field id="")': 'with fields={"id": ""}',
    "--field amount=NAME": 'fields={"amount": NAME}',
    "declare their label: --file-label FILE=LABEL, or input.file_label in its [[source]]": _LABEL,
    "declare their label (--file-label FILE=LABEL)": _LABEL,
    "[input.labels]": "labels={1: …, 0: …}",
}
_FIELD = re.compile(r"(in \[input\.fields\] )?\(--field (\w+)=NAME\)")
_FROM_PYTHON = ContextVar("from_python", default=False)


class Feed:
    """Numbers the events of one monitor, and judges their times as one input."""

    def __init__(
        self,
        input_format: InputFormat,
        attributes: Collection[str],
        seen: int = 0,
        small_times: SmallTimes | None = None,
    ) -> None:
        self._format, self._attributes, self._seen = input_format, attributes, seen
        self._small_times = small_times or SmallTimes(has_passed=bool(seen))
        self._records = JsonDecoder(input_format, attributes, self._small_times)
        self._columns = ColumnDecoder(input_format, attributes, self._small_times)
        self._held = HeldRecords(input_format, attributes, self._small_times)

    @property
    def is_full(self) -> bool:
        return len(self._held) >= _MOST_HELD

    def hold(self, record: Mapping[str, Any], admission: Admission) -> bool:
        """Keep an event that is sure to be taken. `release` must come before any other."""
        return self._held.hold(record, admission)

    def release(self) -> Batch | None:
        if not (count := len(self._held)):
            return None
        places = np.arange(self._seen + 1, self._seen + count + 1)
        self._seen += count
        with advising_python():
            return self._records.columns(self._held.release(), "event", places)

    def batches(self, events: Any, name: str | None = None) -> Iterator[Batch]:
        """With a `name`, the places in messages start with it and count from 1."""
        if isinstance(events, str | os.PathLike):
            yield from read_events(events, self._format, self._attributes)
        elif is_frame(events):
            origin, first = (f"{name} row", 1) if name else ("event", self._seen + 1)
            for batch, count in read_frame(events, self._columns, origin, first):
                self._seen += count
                yield batch
        else:
            yield from self._of_records(_records(events))

    def to_builtins(self) -> dict[str, Any]:
        return {
            "seen": self._seen,
            "input": msgspec.to_builtins(self._format),
            "small_times": asdict(self._small_times),
        }

    @classmethod
    def from_builtins(cls, kept: Mapping[str, Any], attributes: Collection[str]) -> "Feed":
        small_times = SmallTimes(**kept["small_times"]) if "small_times" in kept else None
        input_format = msgspec.convert(kept.get("input", {}), InputFormat)
        return cls(input_format, attributes, kept["seen"], small_times)

    def _of_records(self, remaining: Iterator[Mapping[str, Any]]) -> Iterator[Batch]:
        while records := list(islice(remaining, _BATCH)):
            places = np.arange(self._seen + 1, self._seen + len(records) + 1)
            batch = self._records.records(records, "event", places)
            self._seen += len(records)
            yield batch


def in_python(message: str) -> str:
    """With advice on keywords in the place of flags and tables of the config."""
    for advice, own in _IN_PYTHON.items():
        message = message.replace(advice, own)
    return _FLAGS.sub("", _FIELD.sub(r'with fields={"\2": NAME}', message))


@contextmanager
def advising_python() -> Iterator[None]:
    """Errors, and what the decoders log meanwhile, get `in_python`'s advice."""
    token = _FROM_PYTHON.set(True)
    try:
        yield
    except CfstreamError as error:
        raise CfstreamError(in_python(str(error))) from None
    finally:
        _FROM_PYTHON.reset(token)


def _reworded(record: logging.LogRecord) -> bool:
    if _FROM_PYTHON.get():
        record.msg, record.args = in_python(record.getMessage()), ()
    return True


# A filter sees only its own logger's records, and not those of the loggers below it.
for _module in ("columnar.decoder", "events", "small_times", "text_events"):
    logging.getLogger(f"cfstream.stream.decoding.{_module}").addFilter(_reworded)


def _records(events: Any) -> Iterator[Mapping[str, Any]]:
    if hasattr(events, "columns") and hasattr(events, "to_dict"):  # A frame in pandas's likeness.
        events = events.to_dict("records")
    if not isinstance(events, Iterable):
        raise CfstreamError(
            f"events must be a frame, a path or mappings, not {type(events).__name__}"
        )
    return iter(events)
