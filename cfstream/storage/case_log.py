"""Open cases on disk: a log to which each checkpoint appends the rows that changed."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Final, TypeAlias

import msgspec
from numpy.typing import NDArray

from cfstream.events.packing import PackedArray
from cfstream.storage.frames import DamagedStateError, frame, private, read_frames

Chunk: TypeAlias = tuple[str, NDArray[Any]]
"""A monitor's name and some of its rows."""

_ROWS_PER_FRAME: Final = 1 << 16
_SPARE_ROWS: Final = 100_000


class _Segment(msgspec.Struct, frozen=True, array_like=True):
    monitor: str
    rows: PackedArray


class CaseLog(msgspec.Struct, frozen=True):
    """The part of a log file that belongs to a checkpoint. What follows it is a crash's litter."""

    generation: int = 0
    size: int = 0
    rows: int = 0

    def path(self, directory: Path) -> Path:
        return directory / f"cases-{self.generation:08}.log"

    def has_outgrown(self, open_cases: int) -> bool:
        return self.rows > 2 * open_cases + _SPARE_ROWS

    def is_whole(self, directory: Path) -> bool:
        try:
            return self.path(directory).stat().st_size >= self.size
        except FileNotFoundError:
            return not self.size

    def read(self, directory: Path) -> Iterator[Chunk]:
        if not self.size:
            return
        path = self.path(directory)
        if not path.exists():
            raise DamagedStateError(directory, f"the file {path.name} is missing")
        with path.open("rb") as file:
            for segment in read_frames(file, _Segment, self.size):
                yield segment.monitor, segment.rows.unpack()

    def extended(self, directory: Path, chunks: Iterable[Chunk]) -> "CaseLog":
        """Append the rows. They are not yet safe from a power cut."""
        size, rows = self.size, self.rows
        with open(self.path(directory), "ab", opener=private) as file:
            file.truncate(size)
            for monitor, chunk in chunks:
                for start in range(0, len(chunk), _ROWS_PER_FRAME):
                    packed = PackedArray.of(chunk[start : start + _ROWS_PER_FRAME])
                    size += file.write(frame(_Segment(monitor, packed)))
                rows += len(chunk)
        return CaseLog(self.generation, size, rows)
