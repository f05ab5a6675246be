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
from cfstream.stream.containers.folders import files_of, is_one_file, size_of
from cfstream.stream.files import open_input, read_events
from cfstream.stream.formats import InputFormat
from cfstream.stream.source import Delivery, Position, StreamStatus

log = logging.getLogger(__name__)

_IDENTIFYING_BYTES = 1 << 16
_FILE_BITS = 40
_HOPELESS_REJECTIONS = 10_000


class Backfill:
    """Its position is the last line or row delivered, which holds for compressed files too.

    In a folder, the file's index stands in the high bits.
    """

    def __init__(
        self, stream: str, path: Path, input_format: InputFormat, attributes: Collection[str]
    ) -> None:
        self._stream = stream
        self._path = path
        self._batches = _usable(read_events(path, input_format, attributes), path)
        self._files: dict[str, int] = {}
        self._done = 0
        self._identity = ""
        self._finished = False

    @property
    def is_busy(self) -> bool:
        return not self._finished

    def open(self, position: Position | None) -> None:
        saved = position or {}
        self._done, self._finished = int(saved.get("backfilled", 0)), bool(saved.get("finished"))
        try:
            self._identify()
        except CfstreamError:
            if self._finished:
                return
            raise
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
            rejections = [fault for fault in batch.rejections if self._place(fault) > self._done]
            before = self._before(batch.origin)
            if len(batch) and before + batch.place[0] <= self._done:
                batch = batch[before + batch.place > self._done]
            batch = replace(batch, rejections=rejections)
            if not len(batch) and not rejections:
                return []
            self._done = max(
                [*(before + batch.place[-1:]).tolist(), *map(self._place, rejections[-1:])]
            )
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

    def _identify(self) -> None:
        files = files_of(self._path)
        with open_input(files[0]) as source:
            head = source.read(_IDENTIFYING_BYTES)
            size = size_of(self._path)
        if not is_one_file(self._path):
            head += repr([(Path(file).name, size_of(file)) for file in files]).encode()
        self._identity = f"{size}:{xxh3_64_hexdigest(head)}"
        self._files = {file: index for index, file in enumerate(files)}

    def _before(self, origin: str) -> int:
        if (file := origin.rpartition(" ")[0]) not in self._files:
            raise CfstreamError(f"{file} has appeared while {self._path} was being read")
        return self._files[file] << _FILE_BITS

    def _place(self, rejection: Rejection) -> int:
        origin, _, place = rejection.place.rpartition(" ")
        return self._before(origin) + int(place)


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
