"""One of the files that a followed path has stood for."""

import io
import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import msgspec

from cfstream.events.batch import Batch
from cfstream.stream.decoding.csv_header import Header, split_line
from cfstream.stream.decoding.layout import HEAD_BYTES, Layout, first_lines
from cfstream.stream.decoding.lines import Text
from cfstream.stream.decoding.numbers import readings
from cfstream.stream.decoding.table import MAX_LINE_BYTES, wanted_names
from cfstream.stream.decoding.text_events import TextDecoder
from cfstream.stream.files import CHUNK_BYTES
from cfstream.stream.following.bookmark import Bookmark
from cfstream.stream.following.edits import RECENT_BYTES, recent_of
from cfstream.stream.following.rotation import HEAD, TAIL, digest, read_at
from cfstream.stream.formats import InputFormat


class RewrittenError(Exception):
    """The file no longer holds what was read from it."""


@dataclass(frozen=True, slots=True)
class ReadProgress:
    """What stays the same for every file of a source."""

    path: Path
    input_format: InputFormat
    attributes: Collection[str]

    def layout(self, head: bytes, bookmark: Bookmark, final: bool) -> Layout | None:
        """The file's own, or the last file's header if this one starts with a row that fits it."""
        text = Text.of(head, self.input_format.encoding)
        first = next(first_lines(head, text, final), None)
        if first and bookmark.header and not first[2].lstrip().startswith("{"):
            separator, *names = msgspec.json.decode(bookmark.header)
            wanted = wanted_names(self.input_format, self.attributes)
            cells = split_line(first[2], separator)
            is_row = len(cells) == len(names) and any(map(readings, cells))
            if is_row and not Header.find(first[2], wanted, separator):
                return Layout(text, Header.of(separator, names, wanted), text.start, 1)
        return Layout.of(head, self.input_format, self.attributes, final)


def holds(file: IO[bytes], bookmark: Bookmark) -> bool:
    """Whether this is the bookmark's file, or a copy that reaches as far."""
    tail = min(bookmark.offset, TAIL)
    return (
        digest(read_at(file, 0, min(bookmark.offset, HEAD))) == bookmark.head
        and digest(read_at(file, bookmark.offset - tail, tail)) == bookmark.tail
    )


class Generation:
    def __init__(
        self,
        file: IO[bytes],
        head: bytes,
        layout: Layout,
        reading: ReadProgress,
        bookmark: Bookmark,
    ) -> None:
        self.file = file
        self._compressed = not isinstance(file, io.FileIO)
        self._decoder = TextDecoder(
            os.fsdecode(file.name), layout, reading.input_format, reading.attributes
        )
        if bookmark.offset:
            self._decoder.offset, self._decoder.line = bookmark.offset, bookmark.line
        header = [layout.header.separator, *layout.header.names] if layout.header else None
        self._bookmark = msgspec.structs.replace(
            bookmark,
            inode=str(self.stat().st_ino),
            header=msgspec.json.encode(header).decode() if header else "",
        )
        self._head = head[:HEAD]
        self._end = self._decoder.offset
        # The bytes just before `_end`, far enough back to cover any line that is waiting.
        self._window = read_at(file, max(self._end - RECENT_BYTES, 0), min(self._end, RECENT_BYTES))

    @property
    def header(self) -> str:
        return self._bookmark.header

    def stat(self) -> os.stat_result:
        return os.fstat(self.file.fileno())

    def lag(self) -> int | None:
        """Lines left, going by the mean length so far."""
        if self._compressed or not self._decoder.offset:
            return None
        unread = max(self.stat().st_size - self._end, 0)
        return round(unread * (self._decoder.line - 1) / self._decoder.offset)

    def read(self) -> bytes:
        """The next bytes, checked afterwards to have come from the same content."""
        chunk = read_at(self.file, self._end, CHUNK_BYTES)
        if not self._compressed:
            tail = self._window[-TAIL:]
            if (
                read_at(self.file, self._end - len(tail), len(tail)) != tail
                or read_at(self.file, 0, len(self._head)) != self._head
            ):
                raise RewrittenError
        if chunk:
            if self._end <= len(self._head) < HEAD:
                self._head = (self._head + chunk[len(self._head) - self._end :])[:HEAD]
            self._window = self._window[-(MAX_LINE_BYTES + 2 * RECENT_BYTES) :] + chunk
            self._end += len(chunk)
        return chunk

    def decode(self, chunk: bytes, final: bool = False) -> Iterator[tuple[Batch, Bookmark]]:
        for batch in self._decoder.feed(chunk, final):
            offset = self._decoder.offset
            stop = len(self._window) - (self._end - offset)
            yield (
                batch,
                msgspec.structs.replace(
                    self._bookmark,
                    offset=offset,
                    line=self._decoder.line,
                    head=digest(self._head[:offset]),
                    tail=digest(self._window[max(stop - TAIL, 0) : stop]),
                    recent=recent_of(self._window[max(stop - RECENT_BYTES, 0) : stop]),
                ),
            )

    def finished(self) -> Bookmark:
        return self._bookmark.after_file(digest(self._head), self.stat().st_mtime_ns)


def head_of(file: IO[bytes]) -> bytes:
    return read_at(file, 0, HEAD_BYTES)
