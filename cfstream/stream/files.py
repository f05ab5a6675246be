"""Reading whole files of events: CSV, JSON, Parquet or workbooks, compressed or not."""

import bz2
import gzip
import io
import lzma
import math
import os
import re
import sys
import tempfile
import zlib
from collections.abc import Callable, Collection, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import IO, Any, Final, cast

from msgspec.structs import replace

from cfstream.errors import CfstreamError, placed
from cfstream.events.batch import Batch
from cfstream.stream.containers import workbooks
from cfstream.stream.containers.folders import files_of, partitions_of, sheet_of
from cfstream.stream.containers.json_arrays import array_lines, is_json_array
from cfstream.stream.containers.sheet_xml import MAX_UNPACKED_BYTES
from cfstream.stream.decoding.columnar.decoder import ColumnDecoder
from cfstream.stream.decoding.columnar.parquet import read_parquet
from cfstream.stream.decoding.layout import HEAD_BYTES, Layout
from cfstream.stream.decoding.text_events import TextDecoder
from cfstream.stream.formats import InputFormat
from cfstream.stream.sql.query import Query
from cfstream.stream.sql.rows import read_query

CHUNK_BYTES: Final = 1_000_000
"""A little under the limit of a line, so that a chunk and a leftover make one batch."""

_TELLING_BYTES = 1 << 16
_STANDARD_INPUT = "standard input"
_COMPRESSIONS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}


def read_events(
    path: str | os.PathLike[str] | Query,
    input_format: InputFormat,
    attributes: Collection[str] = (),
    progress: Callable[[int], object] | None = None,
) -> Generator[Batch, None, None]:
    """The events of a file, a folder, a pattern, or standard input for "-", in bounded batches.

    A bad event is one of a batch's rejections. A file that cannot be read at all raises
    CfstreamError. `progress` is told of the bytes on disk as they are used.
    """
    if isinstance(path, Query):
        yield from read_query(path, input_format, attributes)
        return
    decoder = ColumnDecoder(input_format, attributes)
    for file in files_of(path):
        with open_input(file, progress) as source:
            if source.is_parquet:
                yield from _parquet_events(source, decoder, progress)
            else:
                yield from _text_events(source, source.as_lines(input_format), attributes)


def _text_events(
    source: "Input", input_format: InputFormat, attributes: Collection[str]
) -> Iterator[Batch]:
    head = source.read(HEAD_BYTES)
    layout = Layout.of(head, input_format, attributes, final=len(head) < HEAD_BYTES)
    if layout is None:
        return
    partitions = partitions_of(source.name)
    decoder = TextDecoder(source.name, layout, input_format, attributes, source.unit, partitions)
    decoder.settle(head)
    chunk = head[layout.offset :]
    while True:
        following = source.read(CHUNK_BYTES)
        yield from decoder.feed(chunk, final=not following)
        if not following:
            return
        chunk = following


def _parquet_events(
    source: "Input", decoder: ColumnDecoder, progress: Callable[[int], object] | None
) -> Iterator[Batch]:
    with source.seekable() as file:
        size, told = file.seek(0, os.SEEK_END), source.consumed
        progress = None if source.is_compressed else progress
        for batch, share in read_parquet(file, source.name, decoder, partitions_of(source.name)):
            if progress and int(size * share) > told:
                progress(int(size * share) - told)
                told = int(size * share)
            yield batch


class Input:
    """An open file, whose `read` gives its bytes after decompression."""

    def __init__(
        self,
        name: str,
        file: IO[bytes],
        progress: Callable[[int], object] | None,
        sheet: str | None = None,
    ):
        self.name = name
        self.unit = "line"
        """What messages call a line of what `read` gives."""
        self._file, self._sheet = file, sheet
        self._raw = _Counted(file, progress)
        magic = self._raw.ahead
        unpack = next((way for mark, way in _COMPRESSIONS.items() if re.match(mark, magic)), None)
        self.is_compressed = unpack is not None
        self._data: IO[bytes] = unpack(self._raw) if unpack else cast(IO[bytes], self._raw)
        self._ahead = b""
        self._lines: Generator[bytes, None, None] | None = None
        self._converted = bytearray()
        if unpack:
            magic = self._ahead = self._read(4)
        self.is_parquet = magic.startswith(b"PAR1")
        self._is_workbook = magic.startswith((workbooks.ZIP, workbooks.OLD_EXCEL))
        if sheet is not None and not self._is_workbook:
            raise CfstreamError("only a workbook has sheets to choose with #")

    @property
    def consumed(self) -> int:
        return self._raw.consumed

    def as_lines(self, input_format: InputFormat) -> InputFormat:
        """Have `read` give a workbook or a JSON array as lines. Returns the format of those."""
        if self._is_workbook:
            self.unit, self._lines = "row", self._sheet_lines(input_format)
            return replace(input_format, encoding=None, separator=workbooks.SEPARATOR)
        self._ahead = self._read(_TELLING_BYTES)
        if not is_json_array(self._ahead, input_format.encoding):
            return input_format
        size = os.fstat(self._file.fileno()).st_size if self.name != _STANDARD_INPUT else 0
        self.unit, self._lines = "item", array_lines(self._read, size, input_format.encoding)
        return replace(input_format, encoding=None)

    def read(self, size: int) -> bytes:
        if self._lines is None:
            return self._read(size)
        while len(self._converted) < size and (lines := next(self._lines, None)):
            self._converted += lines
        data = bytes(self._converted[:size])
        del self._converted[:size]
        return data

    @contextmanager
    def seekable(self, limit: float = math.inf) -> Iterator[IO[bytes]]:
        """The file itself, or a temporary copy of a pipe or of what is compressed."""
        if self._file.seekable() and not self.is_compressed:
            yield self._file
            return
        with tempfile.TemporaryFile() as copy:
            while chunk := self._read(CHUNK_BYTES):
                copy.write(chunk)
                if copy.tell() > limit:
                    raise CfstreamError(f"it unpacks to more than {limit / 2**30:g} GiB")
            yield copy

    def close(self) -> None:
        if self._lines:
            self._lines.close()

    def _sheet_lines(self, input_format: InputFormat) -> Generator[bytes, None, None]:
        with self.seekable(MAX_UNPACKED_BYTES) as file:
            yield from workbooks.sheet_lines(file, self.name, self._sheet, input_format)

    def _read(self, size: int) -> bytes:
        ahead, self._ahead = self._ahead[:size], self._ahead[size:]
        try:
            return ahead + self._data.read(size - len(ahead))
        except (EOFError, zlib.error, lzma.LZMAError, OSError) as error:
            if getattr(error, "errno", None):
                raise
            raise CfstreamError(f"the compressed data is damaged or cut short: {error}") from None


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
    name = _STANDARD_INPUT if str(path) == "-" else str(path)
    path, sheet = sheet_of(path)
    with placed(name), ExitStack() as stack:
        file = sys.stdin.buffer if str(path) == "-" else stack.enter_context(Path(path).open("rb"))
        yield stack.enter_context(closing(Input(name, file, progress, sheet)))
