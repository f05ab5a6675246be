"""Events from what a Python program holds: mappings, frames and paths."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import asdict
from itertools import islice
from typing import Any

import msgspec
import numpy as np

from cfstream.arrays import Ints
from cfstream.errors import CfstreamError
from cfstream.events.batch import Admission, Batch
from cfstream.stream.decoding import JsonDecoder
from cfstream.stream.decoding.columnar.decoder import ColumnDecoder
from cfstream.stream.decoding.columnar.frames import is_frame, read_frame
from cfstream.stream.decoding.held_records import HeldRecords
from cfstream.stream.decoding.small_times import SmallTimes
from cfstream.stream.files import read_events
from cfstream.stream.formats import InputFormat

_BATCH = 8192
_MOST_HELD = 960
"""Too few for the decoder to take a field that they all lack for a misspelt one."""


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
    def count(self) -> int:
        return self._seen + len(self._held)

    @property
    def is_full(self) -> bool:
        return len(self._held) >= _MOST_HELD

    def hold(self, record: Mapping[str, Any], admission: Admission, until: int) -> bool:
        """Keep an event that is sure to be taken, but no decision once `until` events have come.

        `release` must come before any event that is not kept.
        """
        return self._held.hold(record, admission, self._seen + len(self._held) < until)

    def release(self) -> Batch | None:
        if not (count := len(self._held)):
            return None
        return self._records.columns(self._held.release(), "event", self._places(count))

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
            remaining = _records(events)
            while records := list(islice(remaining, _BATCH)):
                yield self._records.records(records, "event", self._places(len(records)))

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

    def _places(self, count: int) -> Ints:
        self._seen += count
        return np.arange(self._seen - count, self._seen) + 1


def _records(events: Any) -> Iterator[Mapping[str, Any]]:
    if hasattr(events, "columns") and hasattr(events, "to_dict"):  # A frame in pandas's likeness.
        events = events.to_dict("records")
    if not isinstance(events, Iterable):
        raise CfstreamError(
            f"events must be a frame, a path or mappings, not {type(events).__name__}"
        )
    return iter(events)
