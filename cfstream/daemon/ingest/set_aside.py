"""Events that make the engine fail. When they are read again, they are rejected instead."""

import contextlib
import time
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Final

import msgspec
import numpy as np
from xxhash import xxh3_64_intdigest

from cfstream.arrays import Digests
from cfstream.daemon.runtime import logs
from cfstream.events.batch import Batch, Rejection
from cfstream.events.fields import FIELDS
from cfstream.monitor.engine import Engine
from cfstream.storage.frames import DamagedStateError, frame, read_frames, replace_file

CAUSE: Final = "it made cfstream fail, and is set aside. Please report it"

_SEARCH_SECONDS: Final = 30.0
_SHOWN: Final = ("score", "label", "time", "explored", "accepted", "propensity", "amount")


class _Saved(msgspec.Struct, frozen=True):
    release: str
    """Another release may count the events, so it tries them."""
    events: list[int]


class SetAside:
    def __init__(self, path: Path | None = None) -> None:
        """Without a path, the events are known only as long as the process lives."""
        self._path = path
        self._events = np.empty(0, np.uint64)
        if path is None:
            return
        with (
            contextlib.suppress(FileNotFoundError, DamagedStateError),
            path.open("rb") as file,
        ):
            for saved in read_frames(file, _Saved):
                if saved.release == version("cfstream"):
                    self._events = np.array(saved.events, np.uint64)

    def screen(self, batch: Batch) -> Batch:
        """With the events that are set aside turned into rejections."""
        if not len(self._events) or not (known := np.isin(_digests(batch), self._events)).any():
            return batch
        rejections = [
            Rejection(
                f"{batch.origin} {batch.place[row]}",
                CAUSE,
                {name: str(getattr(batch, name)[row]) for name in _SHOWN},
            )
            for row in np.flatnonzero(known)
        ]
        return replace(batch[~known], rejections=[*batch.rejections, *rejections])

    def blame(self, failed: Engine, saved: bytes | None, batch: Batch, stream: str) -> bool:
        """Set aside the events on which a copy of the engine fails too, and say if there are any.

        `saved` is the engine's dump in the last checkpoint.
        """
        # The failed engine may not copy; the checkpoint lacks the latest events.
        for dump in (failed.dump, lambda: saved or Engine(failed.specs).dump()):
            with contextlib.suppress(Exception):
                fails = _trial(failed, dump(), batch, stream)
                if not fails(batch[:0]) and fails(batch):
                    self._add(_culprits(batch, fails, time.monotonic() + _SEARCH_SECONDS), stream)
                    return True
        return False

    def _add(self, events: Digests, stream: str) -> None:
        self._events = np.union1d(self._events, events)
        if self._path is not None:
            replace_file(self._path, frame(_Saved(version("cfstream"), self._events.tolist())))
        message = (
            f"{len(events):,} events of {stream} made cfstream fail. They are rejected when they "
            "are read again"
        )
        logs.error("set_aside", message, stream=stream, count=len(events))


def _trial(failed: Engine, dumped: bytes, batch: Batch, stream: str) -> Callable[[Batch], bool]:
    cases = [
        (name, rows[np.isin(rows["digest"], batch.digest)])
        for name, rows in failed.cases(changed_only=False)
    ]

    def fails(part: Batch) -> bool:
        engine = Engine.restore(failed.specs, dumped, cases, adopt=True)
        try:
            engine.ingest(part, stream)
            engine.advance()
        except MemoryError:
            raise
        except Exception:
            return True
        return False

    return fails


def _culprits(batch: Batch, fails: Callable[[Batch], bool], deadline: float) -> Digests:
    """Of a batch that fails. Once time is up, a part that fails is taken whole."""
    if len(batch) == 1 or time.monotonic() > deadline:
        return _digests(batch)
    halves = batch[: len(batch) // 2], batch[len(batch) // 2 :]
    if found := [_culprits(half, fails, deadline) for half in halves if fails(half)]:
        return np.concatenate(found)
    # It takes several events together, so blame the one that completes them.
    last = bisect_left(range(len(batch)), True, key=lambda row: fails(batch[: row + 1]))
    return _digests(batch[last : last + 1])


def _digests(batch: Batch) -> Digests:
    """Of each event's values, since a restart may cut the batches elsewhere."""
    rows = np.zeros(len(batch), [(name, field.absent.dtype) for name, field in FIELDS.items()])
    for name in FIELDS:
        rows[name] = getattr(batch, name)
    data, size = rows.tobytes(), rows.itemsize
    digests = (xxh3_64_intdigest(data[at : at + size]) for at in range(0, len(data), size))
    return np.fromiter(digests, np.uint64, len(batch))
