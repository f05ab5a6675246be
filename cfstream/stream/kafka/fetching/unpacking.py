"""The records of a batch in Kafka's format 2, unpacked a piece at a time.

kafka-python unpacks a batch whole, though a megabyte of zstd can hold gigabytes, and refuses all
of it for one header whose name is not UTF-8.
"""

import gzip
import io
import zlib
from collections.abc import Iterator
from typing import IO, Any, Final, NamedTuple, TypeAlias

import lz4.frame
import zstandard
from kafka.codec import snappy_decode
from kafka.record.util import decode_varint

from cfstream.stream.kafka.records import LARGEST_RECORD, SCHEMA_HEADER, TOO_LARGE

PIECE_BYTES: Final = 1 << 18
_HEAD_BYTES: Final = 32
"""Enough for a record's length, attributes, time and offset."""
_SCHEMA_HEADER: Final = SCHEMA_HEADER.encode()

Unpacked: TypeAlias = tuple[int, bytes | str | None, bytes | None]
"""An offset, its value or why that cannot be read, and its schema header."""


class PackedBatch(NamedTuple):
    first: int
    last: int
    records: int
    codec: int
    epoch: int
    body: bytes


class DamagedBatchError(Exception):
    pass


def unpack(batch: PackedBatch) -> Iterator[Unpacked]:
    try:
        yield from _records(_opened(batch), batch.records, batch.first)
    except (
        IndexError,
        ValueError,
        EOFError,
        OSError,
        RuntimeError,
        zlib.error,
        zstandard.ZstdError,
    ) as error:
        raise DamagedBatchError from error


def _opened(batch: PackedBatch) -> Any:
    packed = io.BytesIO(batch.body)
    match batch.codec:
        case 0:
            return packed
        case 1:
            return gzip.GzipFile(fileobj=packed)
        case 2:
            # Snappy packs by a factor of 22 at most.
            try:
                return io.BytesIO(snappy_decode(batch.body))
            except Exception as error:  # its bindings differ in what they raise
                raise ValueError from error
        case 3:
            return lz4.frame.LZ4FrameFile(packed)
        case 4:
            return zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True)
    raise ValueError


def _records(stream: IO[bytes], count: int, first: int) -> Iterator[Unpacked]:
    """Each is: length, attributes, time, offset, key, value, headers."""
    data, end = b"", 0
    for _ in range(count):
        if len(data) - end < _HEAD_BYTES:
            data, end = data[end:] + stream.read(PIECE_BYTES), 0
        length, at = decode_varint(data, end)
        end = at + length
        _, at = decode_varint(data, at + 1)
        delta, at = decode_varint(data, at)
        if length > LARGEST_RECORD:
            _discard(stream, end - len(data))
            data, end = data[end:], 0
            yield first + delta, TOO_LARGE, None
            continue
        if end > len(data):
            data, at, end = data[at:] + stream.read(end - len(data)), 0, end - at
        length, at = decode_varint(data, at)
        length, at = decode_varint(data, at + length if length > 0 else at)
        value = None
        if length >= 0:
            value, at = data[at : at + length], at + length
        if not at < end <= len(data):
            raise ValueError
        yield first + delta, value, _schema_header(data[at:end]) if data[at] else None


def _discard(stream: IO[bytes], size: int) -> None:
    while size > 0:
        if not (piece := stream.read(min(size, PIECE_BYTES))):
            raise EOFError
        size -= len(piece)


def _schema_header(headers: bytes) -> bytes | None:
    if _SCHEMA_HEADER not in headers:
        return None
    found = None
    count, at = decode_varint(headers, 0)
    for _ in range(count):
        length, start = decode_varint(headers, at)
        name = headers[start : start + length]
        length, start = decode_varint(headers, start + len(name))
        at = start + max(length, 0)
        if name == _SCHEMA_HEADER:
            found = headers[start:at]
    return found
