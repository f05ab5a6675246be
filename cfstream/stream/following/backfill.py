"""Reading a file of history once, across restarts."""

import logging
from collections.abc import Collection, Generator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
from xxhash import xxh3_64_hexdigest

from cfstream.errors import CfstreamError
from cfstream.events.batch import Batch, Rejection
from cfstream.stream.files import open_input, read_events
from cfstream.stream.formats import InputFormat
from cfstream.stream.source import Delivery, Position, StreamStatus

log = logging.getLogger(__name__)

_IDENTIFYING_BYTES = 1 << 16
_HOPELESS_REJECTIONS = 10_000


class Backfill:
    """Its position is the last line or row delivered, which holds for compressed files too."""

    def __init__(
        self, stream: str, path: Path, input_format: InputFormat, attributes: Collection[str]
    ) -> None:
        self._stream = stream
        self._path = path
        self._batches = _usable(read_events(path, input_format, attributes), path)
        self._done = 0
        self._identity = ""
        self._finished = False

    @property
    def is_busy(self) -> bool:
        return not self._finished

    def open(self, position: Position | None) -> None:
        saved = position or {}
        self._done, self._finished = int(saved.get("backfilled", 0)), bool(saved.get("finished"))
        if self._finished and not self._path.is_file():
            return
        with open_input(self._path) as source:
            head = xxh3_64_hexdigest(source.read(_IDENTIFYING_BYTES))
            self._identity = f"{self._path.stat().st_size}:{head}"
        if saved.get("identity", self._identity) == self._identity:
            return
        remedy = f'rename the source "{self._stream}" to read it from its start'
        if not self._finished:
            raise CfstreamError(
                f"{self._path} has changed since part of it was read; put it back, or {remedy}"
            )
        log.warning(
            "%s has changed since it was read, and is not read again; %s", self._path, remedy
        )

    def read(self) -> list[Delivery]:
        if self._finished:
            return []
        batch = next(self._batches, None)
        if batch is None:
            self._finished, batch = True, Batch.of(np.empty(0))
        else:
            rejections = [fault for fault in batch.rejections if _place(fault) > self._done]
            if len(batch) and batch.place[0] <= self._done:
                batch = batch[batch.place > self._done]
            batch = replace(batch, rejections=rejections)
            if not len(batch) and not rejections:
                return []
            self._done = max([*batch.place[-1:].tolist(), *map(_place, rejections[-1:])])
        position: Position = {
            "backfilled": self._done,
            "identity": self._identity,
            "finished": int(self._finished),
        }
        return [Delivery(self._stream, batch, position)]

    def status(self) -> StreamStatus:
        return StreamStatus(self._stream, True, caught_up=self._finished, finished=self._finished)

    def close(self) -> None:
        self._batches.close()


def _usable(batches: Generator[Batch, None, None], path: Path) -> Generator[Batch, None, None]:
    """Hold rejections back until an event is good, so that wrong settings use nothing up."""
    held: list[Rejection] = []
    with closing(batches):
        for batch in batches:
            held += batch.rejections
            if len(batch):
                yield replace(batch, rejections=held)
                yield from batches
                return
            if len(held) >= _HOPELESS_REJECTIONS:
                break
    raise CfstreamError(f"{path} has no usable event" + (f": {held[0]}" if held else ""))


def _place(rejection: Rejection) -> int:
    return int(rejection.place.rpartition(" ")[2])
