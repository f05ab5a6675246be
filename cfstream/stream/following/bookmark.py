"""A followed file's position, as it is saved."""

from typing import Final

import msgspec

from cfstream.errors import CfstreamError
from cfstream.stream.source import Position

_VERSION: Final = 1
_REMEMBERED_FILES: Final = 16


class Bookmark(msgspec.Struct, frozen=True):
    """Files are known by their content, since names move on and inodes are used again."""

    version: int = _VERSION
    since: int = 0
    """Rotated files last changed before this, in nanoseconds, are done with."""
    done: str = ""
    """Digests of the starts of the last files finished, whose copies must not be read again."""
    header: str = ""
    """The last CSV separator and names, for a file that is truncated and goes on without them."""
    lost: int = 0
    """At least 1 for each time that lines may have gone unread."""
    awaited: int = 0
    """The length of `head`, where the first start saw a file that is yet to be read."""

    # The file being read. The offset is 0 until one of its lines has been delivered.
    offset: int = 0
    line: int = 1
    inode: str = ""
    head: str = ""
    tail: str = ""
    """Digests of the first and the last bytes before the offset."""
    recent: str = ""
    """Digests of the last lines, in pairs, by which to find the place in an edited file."""

    @classmethod
    def of(cls, position: Position) -> "Bookmark":
        if position.get("version") not in range(1, _VERSION + 1):
            raise CfstreamError("a file's position was saved by a later cfstream; upgrade this one")
        return msgspec.convert(dict(position), cls)

    def position(self) -> Position:
        return msgspec.structs.asdict(self)

    def after_file(self, head: str, modified: int = 0) -> "Bookmark":
        done = [*self.done.split(), head][-_REMEMBERED_FILES:]
        since = max(self.since, modified)
        return Bookmark(since=since, done=" ".join(done), header=self.header, lost=self.lost)

    def after_loss(self, lines: int = 1) -> "Bookmark":
        return msgspec.structs.replace(self, lost=self.lost + lines)
