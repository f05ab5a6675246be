"""Posted events on disk, from their acknowledgement until a checkpoint counts them.

It holds decoded columns: digests in place of ids, and no field that cfstream does not read.
"""

import contextlib
import os
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final

import msgspec
import numpy as np

from cfstream.errors import CfstreamError
from cfstream.events.batch import Batch, Categories, Rejection
from cfstream.events.fields import FIELDS
from cfstream.events.packing import PackedArray
from cfstream.storage.frames import (
    DamagedStateError,
    UnfinishedFrameError,
    frame,
    private,
    read_frames,
    sync,
)

_ALREADY_REPORTED: Final = Rejection("journal", "rejected before the restart")


@dataclass(frozen=True, slots=True)
class Entry:
    """The batches that one write made durable."""

    number: int
    """Entries count up from 1, for the life of the state."""
    stream: str
    seed: int
    batches: Sequence[Batch]


class _PackedText(msgspec.Struct, frozen=True, array_like=True):
    codes: PackedArray
    names: list[str]

    @classmethod
    def of(cls, column: Categories) -> "_PackedText":
        return cls(PackedArray.of(column.codes), list(column.names))

    def unpack(self) -> Categories:
        return Categories(self.codes.unpack(), self.names)


class _PackedBatch(msgspec.Struct, frozen=True):
    length: int
    columns: dict[str, PackedArray]
    """A column that repeats one value holds it once."""
    monitor: _PackedText | None
    attributes: dict[str, _PackedText]
    rejected: int

    @classmethod
    def of(cls, batch: Batch) -> "_PackedBatch":
        columns = {name: getattr(batch, name) for name in FIELDS}
        return cls(
            len(batch),
            {
                name: PackedArray.of(column[:1] if column.strides == (0,) else column)
                for name, column in columns.items()
            },
            None if batch.monitor is None else _PackedText.of(batch.monitor),
            {name: _PackedText.of(column) for name, column in batch.attributes.items()},
            len(batch.rejections),
        )

    def unpack(self) -> Batch:
        if unknown := self.columns.keys() - FIELDS.keys():
            raise CfstreamError(
                f'the journal has a field "{min(unknown)}" that this release does not know. '
                "Nothing was changed. Upgrade cfstream, or restore a backup"
            )
        columns: dict[str, Any] = {
            name: np.broadcast_to(column.unpack(), self.length)
            for name, column in self.columns.items()
        }
        return Batch.of(
            **columns,
            monitor=None if self.monitor is None else self.monitor.unpack(),
            attributes={name: column.unpack() for name, column in self.attributes.items()},
            rejections=[_ALREADY_REPORTED] * self.rejected,
        )


class _PackedEntry(msgspec.Struct, frozen=True, rename={"seed": "salt"}):
    number: int
    stream: str
    seed: int
    batches: list[_PackedBatch]


class Journal:
    """Files named for their first entry. Each start, failure and checkpoint begins a new one."""

    def __init__(self, directory: Path, counted: int) -> None:
        self._directory = directory
        self._last = counted
        self._descriptor: int | None = None
        self._mutex = threading.Lock()

    def uncounted(self) -> Iterator[Entry]:
        """The entries that follow the checkpoint. Read them all before the first `append`."""
        for path, next_start in self._files():
            if (start := _first_entry(path)) > self._last + 1:
                raise DamagedStateError(
                    self._directory, f"the journal lacks entries {self._last + 1} to {start - 1}"
                )
            for packed in _whole_entries(path):
                # One that the next file supersedes was a failed write, and never acknowledged.
                if self._last < packed.number < next_start:
                    self._last = packed.number
                    batches = [batch.unpack() for batch in packed.batches]
                    yield Entry(packed.number, packed.stream, packed.seed, batches)

    def append(self, stream: str, seed: int, batches: Sequence[Batch]) -> Entry:
        """Returns once the batches are on disk."""
        packed = [_PackedBatch.of(batch) for batch in batches]
        with self._mutex:
            entry = Entry(self._last + 1, stream, seed, batches)
            if self._descriptor is None:
                self._descriptor = self._create(entry.number)
            size = os.fstat(self._descriptor).st_size
            try:
                rest = memoryview(frame(_PackedEntry(entry.number, stream, seed, packed)))
                while rest:
                    rest = rest[os.write(self._descriptor, rest) :]
                os.fsync(self._descriptor)
            except OSError:
                with contextlib.suppress(OSError):
                    os.ftruncate(self._descriptor, size)
                self._close_file()
                raise
            self._last = entry.number
        return entry

    def release(self, counted: int) -> None:
        """Delete what a checkpoint has made needless."""
        with self._mutex:
            self._close_file()
            for path, next_start in self._files():
                if min(next_start - 1, self._last) <= counted:
                    with contextlib.suppress(OSError):
                        path.unlink()

    def close(self) -> None:
        with self._mutex:
            self._close_file()

    def _create(self, first: int) -> int:
        path = self._directory / f"journal-{first:016}.log"
        descriptor = private(str(path), os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        try:
            sync(self._directory)
        except OSError:
            os.close(descriptor)
            raise
        return descriptor

    def _close_file(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            with contextlib.suppress(OSError):
                os.close(descriptor)

    def _files(self) -> list[tuple[Path, float]]:
        """Each file in order, with the number at which the next one starts."""
        paths = sorted(self._directory.glob(f"journal-{'[0-9]' * 16}.log"))
        starts = [_first_entry(path) for path in paths]
        return list(zip(paths, [*starts[1:], float("inf")], strict=False))


def _first_entry(path: Path) -> int:
    return int(path.stem.removeprefix("journal-"))


def _whole_entries(path: Path) -> Iterator[_PackedEntry]:
    """An unfinished last entry was never acknowledged, so it is left out."""
    with path.open("rb") as file, contextlib.suppress(UnfinishedFrameError):
        yield from read_frames(file, _PackedEntry)
