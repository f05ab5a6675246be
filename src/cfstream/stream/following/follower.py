"""Following one path through growth, rotation and restarts, so that each line is read once."""

import gzip
import logging
import os
import time
from collections.abc import Collection, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

import msgspec
import numpy as np

from cfstream.errors import CfstreamError
from cfstream.monitor.batch import Batch
from cfstream.stream.decoding.layout import refuse_foreign
from cfstream.stream.files import CHUNK_BYTES
from cfstream.stream.following.bookmark import Bookmark
from cfstream.stream.following.generation import (
    Generation,
    Reading,
    RewrittenError,
    head_of,
    holds,
)
from cfstream.stream.following.rotation import (
    HEAD,
    READ_FAULTS,
    digest,
    inode_of,
    open_generation,
    possible_homes,
    read_at,
    rotated_files,
)
from cfstream.stream.formats import InputFormat
from cfstream.stream.source import Delivery, Position, StreamStatus

log = logging.getLogger(__name__)

GRACE_SECONDS = 1.0
"""For a writer to leave a renamed file, or to fill one that it is writing again from the start."""
_RETRY_SECONDS = 1.0


class _BlockedError(Exception):
    """A file cannot be read as events. It is left unread, so that mending it loses nothing."""


class Follower:
    def __init__(
        self, stream: str, path: Path, input_format: InputFormat, attributes: Collection[str]
    ) -> None:
        self._stream = stream
        self._path = path
        self._reading = Reading(path, input_format, attributes)
        self._bookmark = Bookmark()
        self._delivered: Bookmark | None = None
        self._current: Generation | None = None
        self._missing_since: float | None = None
        self._retry_at = 0.0
        self._problem: str | None = None
        self._caught_up = False
        self.is_busy = False

    def open(self, position: Position | None) -> None:
        if self._path.exists() and not self._path.is_file():
            raise CfstreamError(f"{self._path} is not an ordinary file, so it cannot be followed")
        if position:
            self._bookmark = self._delivered = Bookmark.of(position)
            return
        try:
            earlier = rotated_files(self._path)
        except OSError as error:
            raise CfstreamError(f"{self._path.parent}: {error.strerror}") from None
        self._bookmark = Bookmark(since=earlier[-1].modified + 1 if earlier else 0)

    def read(self) -> list[Delivery]:
        self.is_busy = False
        if time.monotonic() < self._retry_at:
            return []
        self._problem, self._caught_up = None, False
        deliveries = []
        try:
            deliveries = self._step()
        except RewrittenError:
            self.close()
            self.is_busy = True
        except (*READ_FAULTS, _BlockedError) as error:
            self.close()
            self._problem, self._caught_up = self._describe(error), False
            self._retry_at = time.monotonic() + _RETRY_SECONDS
        if self._bookmark != self._delivered:
            deliveries += self._deliver([(Batch.of(np.empty(0)), self._bookmark)])
        return deliveries

    def status(self) -> StreamStatus:
        lag = 0 if self._caught_up else self._current.lag() if self._current else None
        connected = self._problem is None
        return StreamStatus(self._stream, connected, self._caught_up, lag, problem=self._problem)

    def close(self) -> None:
        if self._current:
            self._current.file.close()
        self._current = None

    def _step(self) -> list[Delivery]:
        if self._current is None:
            self._current = self._find_again() if self._bookmark.offset else self._find_next()
        current = self._current
        if current is None:
            return []
        # Asked before the read, so that the read sees all that was written before the answer.
        retired = self._is_retired(current)
        chunk = current.read()
        if len(chunk) < CHUNK_BYTES and not retired:
            self._caught_up = inode_of(self._path) == current.stat().st_ino or not self._has_more()
        if chunk:
            self.is_busy = True
            return self._deliver(current.decode(chunk))
        if not retired:
            if not self._bookmark.offset:
                self.close()  # Nothing yet tells this file from a later one.
            return []
        self.is_busy = True
        deliveries = []
        if current.stat().st_nlink or not self._was_saved_again():
            deliveries = self._deliver(current.decode(b"", final=True))
            self._bookmark = current.finished()
        self.close()
        return deliveries

    def _deliver(self, batches: Iterable[tuple[Batch, Bookmark]]) -> list[Delivery]:
        deliveries = []
        for batch, self._bookmark in batches:
            deliveries.append(Delivery(self._stream, batch, self._bookmark.position()))
            self._delivered = self._bookmark
        return deliveries

    def _is_retired(self, current: Generation) -> bool:
        """Whether the writer has moved on: a later file has content, and this one is quiet."""
        stat = current.stat()
        if inode_of(self._path) == stat.st_ino or abs(time.time() - stat.st_mtime) < GRACE_SECONDS:
            return False
        return self._has_more()

    def _has_more(self) -> bool:
        assert self._current
        with suppress(FileNotFoundError):
            if self._path.stat().st_size:
                return True
        stat = self._current.stat()
        return any(
            file.modified >= stat.st_mtime_ns and file.inode != stat.st_ino
            for file in rotated_files(self._path)
        )

    def _was_saved_again(self) -> bool:
        """Editors and rsync replace a file with a longer copy of itself."""
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            return holds(file, self._bookmark)
        return False

    def _find_again(self) -> Generation | None:
        """The bookmark's file, under whatever name it has now."""
        for path in possible_homes(self._path, int(self._bookmark.inode)):
            if not path.is_file():
                continue
            with ExitStack() as stack:
                file = stack.enter_context(open_generation(path, self._path))
                with suppress(EOFError, gzip.BadGzipFile):
                    if holds(file, self._bookmark) and (found := self._start(file, final=True)):
                        stack.pop_all()
                        self._missing_since = None
                        return found
        self._missing_since = self._missing_since or time.monotonic()
        if not self._path.exists() and not rotated_files(self._path):
            # Perhaps a volume is not mounted yet; giving up the place would read it all twice.
            self._problem, self._caught_up = f"{self._path} does not exist", True
        elif time.monotonic() - self._missing_since >= GRACE_SECONDS:
            log.warning(
                "%s was truncated or replaced, and no rotated copy was found; "
                "whatever followed line %d of the old content was not read",
                self._path,
                self._bookmark.line - 1,
            )
            self._bookmark = self._bookmark.after_file(self._bookmark.head)
            self._missing_since, self.is_busy = None, True
        return None

    def _find_next(self) -> Generation | None:
        """The oldest rotated file that is unread, or else the path itself."""
        with ExitStack() as stack:
            # Opened before the listing, so that a rotation in between cannot hide a file.
            live = stack.enter_context(self._open_live()) if self._path.exists() else None
            head = head_of(live) if live else b""
            if rotated := self._next_rotated(head):
                return rotated
            if live is None:
                self._problem, self._caught_up = f"{self._path} does not exist yet", True
                return None
            found = self._start(live, final=False, head=head)
            if found:
                stack.pop_all()
            self._caught_up = found is None
            return found

    def _open_live(self) -> IO[bytes]:
        if not self._path.is_file():
            raise _BlockedError(f"{self._path} is not an ordinary file")
        return open_generation(self._path, self._path)

    def _next_rotated(self, live_head: bytes) -> Generation | None:
        for rotated in rotated_files(self._path):
            if rotated.modified < self._bookmark.since:
                continue
            with ExitStack() as stack:
                file = stack.enter_context(open_generation(rotated.path, self._path))
                if os.fstat(file.fileno()).st_ino != rotated.inode:
                    raise RewrittenError
                head = read_at(file, 0, HEAD)
                if digest(head) in self._bookmark.done.split() or not head:
                    continue
                found = self._start(file, final=True)
                # A copy of the live file is made just before that is truncated.
                if found and not live_head.startswith(head):
                    stack.pop_all()
                    return found
                if found:
                    self._bookmark = msgspec.structs.replace(self._bookmark, header=found.header)
        return None

    def _start(self, file: IO[bytes], final: bool, head: bytes | None = None) -> Generation | None:
        head = head_of(file) if head is None else head
        try:
            refuse_foreign(head)
        except CfstreamError as error:
            raise CfstreamError(f"{file.name}: {error}") from None
        try:
            layout = self._reading.layout(head, self._bookmark, final)
            if layout is None and head.count(b"\n") > 1:
                # It may be only a title so far, but a wrong header should not pass in silence.
                self._reading.layout(head, self._bookmark, final=True)
        except CfstreamError as error:
            raise _BlockedError(f"{file.name}: {error}") from None
        return Generation(file, head, layout, self._reading, self._bookmark) if layout else None

    def _describe(self, error: Exception) -> str:
        if isinstance(error, _BlockedError):
            return str(error)
        if isinstance(error, OSError) and error.strerror:
            return f"{error.filename or self._path}: {error.strerror}"
        return f"a rotated copy of {self._path} is damaged: {error}"
