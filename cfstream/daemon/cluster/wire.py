"""The records of the two state topics: a version byte, then MessagePack.

Every released version must keep opening: add fields with defaults, or migrate.
"""

import zlib
from collections.abc import Iterator, Sequence
from typing import Final, TypeAlias

import msgspec
import xxhash

from cfstream.errors import CfstreamError
from cfstream.events.packing import PackedArray, rows_from_bytes
from cfstream.monitor.joining.case_table import Rows

VERSION: Final = 3
RECORD_BYTES: Final = 1 << 19
"""Half of the brokers' default limit on a record."""


class Blob(msgspec.Struct, frozen=True):
    """Bytes that are compressed and cut into pieces, to fit in records."""

    pieces: int
    checksum: int


class Piece(msgspec.Struct, frozen=True, tag="Piece"):
    """On the summaries topic, under the key `<blob>/<index>`."""

    blob: str
    index: int
    data: bytes


class CaseChunk(msgspec.Struct, frozen=True, tag="Segment"):
    """On the cases topic, under the key `cases/<number>`: rows that replace earlier ones."""

    number: int
    monitor: str
    rows: PackedArray | bytes
    """Bare bytes in format 1."""

    def unpack(self) -> Rows:
        rows = self.rows
        return rows_from_bytes(rows, version=1) if isinstance(rows, bytes) else rows.unpack()


class CaseRange(msgspec.Struct, frozen=True):
    """The segments in force, from `first` up to but not including `stop`."""

    first: int = 0
    stop: int = 0
    rows: int = 0
    rewritten_at: float = 0.0


class StreamState(msgspec.Struct, frozen=True):
    stream: str
    connected: bool
    caught_up: bool
    holds_clock: bool
    latest: float | None
    lag: int | None
    lost: int
    problem: str | None


class Progress(msgspec.Struct, frozen=True):
    as_of: float | None
    positions: dict[str, dict[str, int | str]]
    streams: tuple[StreamState, ...]
    topics: tuple[str, ...] = ()
    monitors: tuple[str, ...] = ()
    """What the owner reads, and what it counts for."""
    outcomes: int = 0
    """How many of the events read were outcomes."""
    id_key: str = ""
    """The fingerprint of the key that the digests were made with, if any."""


class Head(msgspec.Struct, frozen=True, tag="Head"):
    """On the summaries topic, under the key `head`. It ends a checkpoint and names its parts."""

    shards: int
    written_at: float
    progress: Progress
    blobs: dict[str, Blob]
    cases: CaseRange


Entry: TypeAlias = Head | Piece | CaseChunk

_decoder = msgspec.msgpack.Decoder(Entry)


class DamagedError(CfstreamError):
    """A state topic does not hold what its head says it does."""


def encode(entry: Entry) -> bytes:
    return bytes([VERSION]) + msgspec.msgpack.encode(entry)


def decode(value: bytes, place: str) -> Entry:
    # No text starts with a byte this low, so anything higher is someone else's record.
    if value and VERSION < value[0] < 9:
        raise CfstreamError(
            f"{place} has format version {value[0]}, but this release reads up to {VERSION}: "
            "upgrade cfstream"
        )
    try:
        if value and 1 <= value[0] <= VERSION:
            entry: Entry = _decoder.decode(memoryview(value)[1:])
            return entry
    except msgspec.DecodeError:
        pass
    raise CfstreamError(f"{place} is not cfstream's state: nothing else may write to this topic")


def checksum(data: bytes) -> int:
    return xxhash.xxh3_64_intdigest(data)


def cut(name: str, data: bytes) -> Iterator[Piece]:
    packed = zlib.compress(data, 1)
    for index, start in enumerate(range(0, len(packed), RECORD_BYTES)):
        yield Piece(name, index, packed[start : start + RECORD_BYTES])


def join(blob: Blob, pieces: Sequence[bytes]) -> bytes | None:
    """None if these are not the blob's pieces."""
    try:
        data = zlib.decompress(b"".join(pieces))
    except zlib.error:
        return None
    return data if checksum(data) == blob.checksum else None
