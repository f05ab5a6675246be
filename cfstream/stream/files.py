"""Reading a whole file of events: CSV, JSON Lines or Parquet, compressed or not."""

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import tempfile
import zlib
from collections.abc import Callable, Collection, Generator, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, Final, cast

from cfstream.errors import CfstreamError
from cfstream.events.batch import Batch
from cfstream.stream.decoding.layout import HEAD_BYTES, Layout
from cfstream.stream.decoding.parquet import read_parquet
from cfstream.stream.decoding.text_events import TextDecoder
from cfstream.stream.formats import InputFormat

CHUNK_BYTES: Final = 1_000_000
"""A little under the limit of a line, so that a chunk and a leftover make one batch."""

_COMPRESSIONS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}


def read_events(
    path: str | os.PathLike[str],
    input_format: InputFormat,
    attributes: Collection[str] = (),
    progress: Callable[[int], object] | None = None,
) -> Generator[Batch, None, None]:
    """The events of a file, or of standard input for "-", in bounded batches.

    A bad event is one of a batch's rejections. A file that cannot be read at all raises
    CfstreamError. `progress` is told of the bytes on disk as they are used.
    """
    with open_input(path, progress) as source:
        if source.is_parquet:
            yield from _parquet_events(source, input_format, attributes, progress)
            return
        head = source.read(HEAD_BYTES)
        layout = Layout.of(head, input_format, attributes, final=len(head) < HEAD_BYTES)
        if layout is None:
            return
        decoder = TextDecoder(source.name, layout, input_format, attributes)
        decoder.settle(head)
        chunk = head[layout.offset :]
        while True:
            following = source.read(CHUNK_BYTES)
            yield from decoder.feed(chunk, final=not following)
            if not following:
                return
            chunk = following


def _parquet_events(
    source: "Input",
    input_format: InputFormat,
    attributes: Collection[str],
    progress: Callable[[int], object] | None,
) -> Iterator[Batch]:
    with source.seekable() as file:
        size, told = file.seek(0, os.SEEK_END), source.consumed
        progress = None if source.is_compressed else progress
        for batch, share in read_parquet(file, source.name, input_format, attributes):
            if progress and int(size * share) > told:
                progress(int(size * share) - told)
                told = int(size * share)
            yield batch


class Input:
    """An open file, whose `read` gives its bytes after decompression."""

    def __init__(self, name: str, file: IO[bytes], progress: Callable[[int], object] | None):
        self.name = name
        self._file = file
        self._raw = _Counted(file, progress)
        magic = self._raw.ahead
        unpack = next((way for mark, way in _COMPRESSIONS.items() if re.match(mark, magic)), None)
        self.is_compressed = unpack is not None
        self._data: IO[bytes] = unpack(self._raw) if unpack else cast(IO[bytes], self._raw)
        self._ahead = b""
        if unpack:
            magic = self._ahead = self.read(4)
        self.is_parquet = magic.startswith(b"PAR1")

    @property
    def consumed(self) -> int:
        return self._raw.consumed

    def read(self, size: int) -> bytes:
        ahead, self._ahead = self._ahead[:size], self._ahead[size:]
        try:
            return ahead + self._data.read(size - len(ahead))
        except (EOFError, zlib.error, lzma.LZMAError, OSError) as error:
            if getattr(error, "errno", None):
                raise
            raise CfstreamError(f"the compressed data is damaged or cut short: {error}") from None

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """The file itself, or a temporary copy of a pipe or of what is compressed."""
        if self._file.seekable() and not self.is_compressed:
            yield self._file
            return
        with tempfile.TemporaryFile() as copy:
            while chunk := self.read(CHUNK_BYTES):
                copy.write(chunk)
            yield copy


class _Counted(io.BufferedIOBase):
    def __init__(self, file: IO[bytes], progress: Callable[[int], object] | None) -> None:
        self._file = file
        self._progress = progress
        self.ahead = file.read(8)
        self.consumed = 0

    def read(self, size: int | None = -1) -> bytes:
        assert size is not None and size >= 0
        data, self.ahead = self.ahead[:size], self.ahead[size:]
        data += self._file.read(size - len(data))
        self.consumed += len(data)
        if self._progress and data:
            self._progress(len(data))
        return data


@contextmanager
def open_input(
    path: str | os.PathLike[str], progress: Callable[[int], object] | None = None
) -> Iterator[Input]:
    """Any fault in the block becomes a CfstreamError that starts with the file's name."""
    name = "standard input" if str(path) == "-" else str(path)
    try:
        with ExitStack() as stack:
            file = (
                sys.stdin.buffer if str(path) == "-" else stack.enter_context(Path(path).open("rb"))
            )
            yield Input(name, file, progress)
    except CfstreamError as error:
        raise CfstreamError(f"{name}: {error}") from None
    except OSError as error:
        raise CfstreamError(f"{name}: {error.strerror or error}") from None
