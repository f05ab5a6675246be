"""The HTTP source, from a request's body to its answer."""

import re
import threading
import zlib
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Final

from cfstream.daemon.runtime.engine_lock import EngineLock
from cfstream.events.batch import Batch
from cfstream.monitor.engine import IngestResult
from cfstream.stream.decoding import JsonDecoder
from cfstream.stream.decoding.lines import Text

MAX_BODY_BYTES: Final = 16 * 2**20
MAX_BODY_LINES: Final = 500_000

_PIECE_BYTES: Final = 2**20
_GROUP_BYTES: Final = 4 * 2**20
_ZIPPED_PIECE_BYTES: Final = 2**10
_NOT_PADDING: Final = re.compile(rb"[^\0]")


class PostRefusedError(Exception):
    """None of the request's events were taken."""

    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


def too_large() -> PostRefusedError:
    return PostRefusedError(
        HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
        f"a body may hold at most {MAX_BODY_BYTES // 2**20} MiB and {MAX_BODY_LINES:,} lines, "
        "after any gzip is undone: split it",
    )


@dataclass(frozen=True, slots=True)
class _Post:
    body: bytes
    gzipped: bool
    answer: Future[Sequence[IngestResult]] = field(default_factory=Future)


class PostQueue:
    """The posts that arrive during one write to the journal share the next."""

    def __init__(self, engine_lock: EngineLock) -> None:
        self.decoder: JsonDecoder | None = None
        self.is_open = False
        """False until the state is restored and the backfill is read."""
        self._engine_lock = engine_lock
        self._waiting: deque[_Post] = deque()
        self._arrival = threading.Condition()
        self._closed = False

    def submit(self, body: bytes, gzipped: bool) -> Future[Sequence[IngestResult]]:
        """The caller bounds how much may wait."""
        post = _Post(body, gzipped)
        with self._arrival:
            if self._closed:
                raise _stopping()
            self._waiting.append(post)
            self._arrival.notify()
        return post.answer

    def run(self, take: Callable[[Sequence[Batch]], Sequence[IngestResult]]) -> None:
        """Until `close`. `take` makes batches durable and counts them, or raises RefusedError."""
        self.is_open = True
        try:
            while self._await_post():
                self._answer_group(take)
        finally:
            self.close()

    def close(self) -> None:
        """Posts that are still waiting are refused, and their clients try again."""
        with self._arrival:
            self._closed = True
            self._arrival.notify()
            while (post := self._next_post()) is not None:
                post.answer.set_exception(_stopping())

    def _await_post(self) -> bool:
        with self._arrival:
            self._arrival.wait_for(lambda: self._waiting or self._closed)
            return not self._closed

    def _next_post(self) -> _Post | None:
        with self._arrival:
            while self._waiting:
                post = self._waiting.popleft()
                if post.answer.set_running_or_notify_cancel():
                    return post
        return None

    def _answer_group(self, take: Callable[[Sequence[Batch]], Sequence[IngestResult]]) -> None:
        group: list[tuple[_Post, list[Batch]]] = []
        try:
            self._gather(group)
            if not group:
                return
            each_ingested = iter(take([batch for _, batches in group for batch in batches]))
            for post, batches in group:
                post.answer.set_result([next(each_ingested) for _ in batches])
        except PostRefusedError as refusal:
            for post, _ in group:
                post.answer.set_exception(refusal)
        except BaseException:
            for post, _ in group:
                post.answer.set_exception(_stopping())
            raise

    def _gather(self, group: list[tuple[_Post, list[Batch]]]) -> None:
        """Decode the posts that wait now; those that arrive meanwhile would delay them."""
        size = 0
        for _ in range(len(self._waiting)):
            if size >= _GROUP_BYTES or (post := self._next_post()) is None:
                return
            try:
                body = _plain_body(post)
            except PostRefusedError as refusal:
                post.answer.set_exception(refusal)
                continue
            size += len(body)
            batches: list[Batch] = []
            group.append((post, batches))
            batches.extend(self._decode(body))

    def _decode(self, body: bytes) -> Iterator[Batch]:
        """In pieces, between which a scrape can get through."""
        assert self.decoder is not None
        start, line = 0, 1
        while start < len(body):
            end = body.find(b"\n", start + _PIECE_BYTES) + 1 or len(body)
            piece = body[start:end]
            self._engine_lock.stand_back()
            yield self.decoder.lines(piece, "request line", first_line=line)
            start, line = end, line + piece.count(b"\n")


def _plain_body(post: _Post) -> bytes:
    body = post.body
    if post.gzipped:
        try:
            body = _gunzip(body)
        except (EOFError, zlib.error):
            raise PostRefusedError(HTTPStatus.BAD_REQUEST, "the body is not valid gzip") from None
    if len(body) > MAX_BODY_BYTES:
        raise too_large()
    text = Text.of(body, None)
    body = text.to_utf8(body[text.start :])
    if body.count(b"\n") > MAX_BODY_LINES:
        raise too_large()
    return body


def _gunzip(zipped: bytes) -> bytes:
    """The gzip module takes far longer over each member, and each byte of padding."""
    plain, at, members = bytearray(), 0, 0
    while found := _NOT_PADDING.search(zipped, at):
        member, at, members = zlib.decompressobj(16 + zlib.MAX_WBITS), found.start(), members + 1
        while not member.eof:
            if not (piece := zipped[at : at + _ZIPPED_PIECE_BYTES]):
                raise EOFError
            plain += member.decompress(piece)
            at += len(piece) - len(member.unused_data)
            if len(plain) > MAX_BODY_BYTES or members > MAX_BODY_LINES:
                raise too_large()
    return bytes(plain)


def _stopping() -> PostRefusedError:
    return PostRefusedError(HTTPStatus.SERVICE_UNAVAILABLE, "cfstream is stopping")
