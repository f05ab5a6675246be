"""Following one path through growth, rotation and restarts, so that each line is read once."""

import gzip
import logging
import lzma
import os
import time
from collections.abc import Collection, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

import msgspec
import numpy as np

from cfstream.errors import CfstreamError, placed
from cfstream.events.batch import Batch
from cfstream.stream.decoding.layout import refuse_foreign
from cfstream.stream.files import CHUNK_BYTES
from cfstream.stream.following.bookmark import Bookmark
from cfstream.stream.following.edits import relocated
from cfstream.stream.following.generation import (
    Generation,
    ReadProgress,
    RewrittenError,
    head_of,
    holds,
)
from cfstream.stream.following.rotation import (
    HEAD,
    READ_FAULTS,
    UNREADABLE,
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


def first_bookmark(path: Path) -> Bookmark:
    """The start of the file that is there now, however often it is rotated before it is read."""
    head, modified = b"", None
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                head, modified = file.read(HEAD), os.fstat(file.fileno()).st_mtime_ns
    with placed(path.parent):
        earlier = rotated_files(path)
    bookmark = Bookmark(since=earlier[-1].modified + 1 if earlier else 0)
    if head and modified is not None and modified < bookmark.since:
        # Its age does not set it apart from these files, so their content must.
        bookmark = Bookmark(since=modified)
        for rotated in earlier:
            if rotated.modified >= modified:
                with suppress(*READ_FAULTS), open_generation(rotated.path, path) as other:
                    if not (start := read_at(other, 0, HEAD)).startswith(head):
                        bookmark = bookmark.after_file(digest(start))
    return msgspec.structs.replace(bookmark, awaited=len(head), head=digest(head) if head else "")


class Follower:
    def __init__(
        self, stream: str, path: Path, input_format: InputFormat, attributes: Collection[str]
    ) -> None:
        self._stream = stream
        self._path = path
        self._reading = ReadProgress(path, input_format, attributes)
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
        else:
            self._bookmark = first_bookmark(self._path)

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
        return StreamStatus(
            self._stream,
            connected=self._problem is None,
            caught_up=self._caught_up,
            lag=lag,
            lost=self._bookmark.lost,
            problem=self._problem,
            may_have_lost_more=True,
        )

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
        if not self._was_replaced_by_a_copy(current):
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

    def _was_replaced_by_a_copy(self, current: Generation) -> bool:
        """Editors, sed and rsync save a new file, and delete the old one or keep it as a backup."""
        stat, rotated = current.stat(), rotated_files(self._path)
        if not self._bookmark.offset or any(file.inode == stat.st_ino for file in rotated):
            return False
        if not stat.st_nlink and self._holds(self._path):
            return True
        later = (file.path for file in rotated if file.modified >= self._bookmark.since)
        return not any(map(self._holds, later)) and self._relocate()

    def _holds(self, path: Path) -> bool:
        with suppress(*READ_FAULTS), open_generation(path, self._path) as file:
            return holds(file, self._bookmark)
        return False

    def _relocate(self) -> bool:
        """Move the bookmark to an edited copy of its file, if there is one."""
        since, done = self._bookmark.since, self._bookmark.done.split()
        unread = [file.path for file in rotated_files(self._path) if file.modified >= since]
        for path in filter(Path.is_file, (*unread, self._path)):
            with suppress(*READ_FAULTS), open_generation(path, self._path) as file:
                if digest(read_at(file, 0, HEAD)) in done and path != self._path:
                    continue
                if moved := relocated(file, self._bookmark):
                    message = "%s was edited. What was counted stays; reading goes on at line %d"
                    log.warning(message, path, moved.line)
                    self._bookmark = moved
                    return True
        return False

    def _find_again(self) -> Generation | None:
        """The bookmark's file, under whatever name it has now."""
        for path in possible_homes(self._path, int(self._bookmark.inode)):
            if not path.is_file():
                continue
            with ExitStack() as stack:
                file = stack.enter_context(open_generation(path, self._path))
                with suppress(EOFError, gzip.BadGzipFile, lzma.LZMAError):
                    if holds(file, self._bookmark) and (found := self._start(file, final=True)):
                        stack.pop_all()
                        self._missing_since = None
                        return found
        self._missing_since = self._missing_since or time.monotonic()
        if not self._path.exists() and not rotated_files(self._path):
            # Perhaps a volume is not mounted yet; giving up the place would read it all twice.
            self._problem, self._caught_up = f"{self._path} does not exist", True
        elif time.monotonic() - self._missing_since >= GRACE_SECONDS:
            if not self._relocate():
                log.warning(
                    "%s was truncated or replaced, and no rotated copy was found; "
                    "whatever followed line %d of the old content was not read",
                    self._path,
                    self._bookmark.line - 1,
                )
                self._bookmark = self._bookmark.after_file(self._bookmark.head).after_loss()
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
            if rotated.path.suffix in UNREADABLE:
                if rotated.modified > self._bookmark.since:
                    log.warning("%s was not read: rotate with gzip, bzip2 or xz", rotated.path)
                    lossy = self._bookmark.after_loss()
                    self._bookmark = msgspec.structs.replace(lossy, since=rotated.modified)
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
        with placed(file.name):
            refuse_foreign(head)
        try:
            layout = self._reading.layout(head, self._bookmark, final)
            if layout is None and head.count(b"\n") > 1:
                # It may be only a title so far, but a wrong header should not pass in silence.
                self._reading.layout(head, self._bookmark, final=True)
        except CfstreamError as error:
            # Mending the file changes its start, which is no loss.
            self._bookmark = msgspec.structs.replace(self._bookmark, awaited=0)
            raise _BlockedError(f"{file.name}: {error}") from None
        if layout is None:
            return None
        if awaited := self._bookmark.awaited:
            self._bookmark = msgspec.structs.replace(self._bookmark, awaited=0)
            if digest(head[:awaited]) != self._bookmark.head:
                log.warning("What %s held at the first start was gone when it was read", self._path)
                self._bookmark = self._bookmark.after_loss()
        return Generation(file, head, layout, self._reading, self._bookmark)

    def _describe(self, error: Exception) -> str:
        if isinstance(error, _BlockedError):
            return str(error)
        if isinstance(error, OSError) and error.strerror:
            return f"{error.filename or self._path}: {error.strerror}"
        return f"a rotated copy of {self._path} is damaged: {error}"
