"""Finding the place again in a file that was edited, so that its lines do not count twice."""

import os
from collections import deque
from collections.abc import Iterator
from itertools import pairwise
from typing import IO, Final, NamedTuple

import msgspec
from xxhash import xxh32_hexdigest

from cfstream.stream.files import CHUNK_BYTES
from cfstream.stream.following.bookmark import Bookmark
from cfstream.stream.following.rotation import HEAD, TAIL, digest, read_at

RECENT_BYTES: Final = 2**14
_RECENT_LINES: Final = 16


class _Place(NamedTuple):
    offset: int
    line: int
    is_sure: bool
    """What precedes it ends as what was read did."""


def recent_of(before: bytes) -> str:
    """Empty where lines repeat so much that another file could match by chance."""
    lines = before.rsplit(b"\n", _RECENT_LINES + 1)[-_RECENT_LINES - 1 : -1]
    if 4 * len(set(lines)) < 3 * len(lines):
        return ""
    return " ".join(xxh32_hexdigest(first + second) for first, second in pairwise(lines))


def relocated(file: IO[bytes], bookmark: Bookmark) -> Bookmark | None:
    """The bookmark's place in this file, if that is an edited copy of the bookmark's own."""
    if not bookmark.offset or (place := _place(file, bookmark)) is None:
        return None
    start = max(place.offset - RECENT_BYTES, 0)
    before = read_at(file, start, place.offset - start)
    inserted = max(place.line - bookmark.line, 0)
    return msgspec.structs.replace(
        bookmark.after_loss(inserted or int(not place.is_sure)),
        offset=place.offset,
        line=place.line,
        inode=str(os.fstat(file.fileno()).st_ino),
        head=digest(read_at(file, 0, min(place.offset, HEAD))),
        tail=digest(before[-TAIL:]),
        recent=recent_of(before),
    )


def _place(file: IO[bytes], bookmark: Bookmark) -> _Place | None:
    head = read_at(file, 0, HEAD)
    pairs = bookmark.recent.split()
    known, matches = set(pairs), deque[bool](maxlen=len(pairs))
    best, by_number, previous = None, None, b""
    best_rank = (len(pairs) / 2, -float("inf"))
    for number, (offset, line, tail) in enumerate(_line_ends(file, b"\0" in head), start=2):
        pair, previous = xxh32_hexdigest(previous + line), line
        matches.append(pair in known)
        if number <= bookmark.line:
            by_number = _Place(offset, number, False)
        is_same = digest(tail) == bookmark.tail
        if is_same or pair in known:
            rank = (len(pairs) + 1 if is_same else sum(matches), -abs(number - bookmark.line))
            if rank > best_rank:
                best, best_rank = _Place(offset, number, is_same or pair == pairs[-1]), rank
    # A long start in common shows that it is the same file, though not where the place is.
    starts_alike = bookmark.offset >= HEAD and digest(head) == bookmark.head
    return best or (by_number if starts_alike else None)


def _line_ends(file: IO[bytes], is_utf16: bool) -> Iterator[tuple[int, bytes, bytes]]:
    """For each line: the offset after it, its content, and the last bytes before that offset."""
    start, data, at = 0, b"", 0
    while chunk := read_at(file, start + len(data), CHUNK_BYTES):
        dropped = max(len(data) - RECENT_BYTES, 0)
        start, data, at = start + dropped, data[dropped:] + chunk, max(at - dropped, 0)
        while end := data.find(b"\n", at) + 1:
            stop = end + (start + end) % 2 * is_utf16
            yield start + stop, data[at : end - 1], data[max(stop - TAIL, 0) : stop]
            at = end
