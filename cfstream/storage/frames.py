"""Checksummed frames, of which every state file is made, and the steps that make them durable."""

import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, Final, TypeVar

import msgspec
from xxhash import xxh3_64_intdigest

from cfstream.errors import CfstreamError

_Record = TypeVar("_Record")

_SIZE_AND_CHECKSUM: Final = struct.Struct("<QQ")
# The header has a checksum of its own, so that a damaged size cannot pass for a short write.
_HEADER: Final = struct.Struct("<QQQ")


class DamagedStateError(CfstreamError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(
            f"{path} is damaged: {cause}. Nothing was changed. Restore the state directory from a "
            "backup, or move it aside to start again from the sources"
        )


class UnfinishedFrameError(DamagedStateError):
    """What a crash leaves at the end of a file."""


def frame(record: object) -> bytes:
    payload = msgspec.msgpack.encode(record)
    fields = len(payload), xxh3_64_intdigest(payload)
    return _HEADER.pack(*fields, xxh3_64_intdigest(_SIZE_AND_CHECKSUM.pack(*fields))) + payload


def read_frames(file: BinaryIO, kind: type[_Record], end: int | None = None) -> Iterator[_Record]:
    """The records from the file's present position to `end`, or to the end of the file."""
    path = Path(file.name)
    if end is None:
        end = os.fstat(file.fileno()).st_size
    while (start := file.tell()) < end:
        header = file.read(_HEADER.size)
        if len(header) < _HEADER.size:
            raise UnfinishedFrameError(path, f"it is cut short at byte {file.tell()}")
        size, checksum, header_checksum = _HEADER.unpack(header)
        if xxh3_64_intdigest(header[: _SIZE_AND_CHECKSUM.size]) != header_checksum:
            # After a power cut some file systems show zeros in place of an unfinished write.
            if not any(header) and _only_zeros_follow(file):
                raise UnfinishedFrameError(path, f"it holds only zeros from byte {start}")
            raise DamagedStateError(path, f"the checksum fails at byte {start}")
        payload = file.read(size)
        if len(payload) < size:
            raise UnfinishedFrameError(path, f"it is cut short at byte {file.tell()}")
        if xxh3_64_intdigest(payload) != checksum:
            raise DamagedStateError(path, f"the checksum fails at byte {start}")
        try:
            yield msgspec.msgpack.decode(payload, type=kind)
        except msgspec.DecodeError as error:
            raise DamagedStateError(path, f"byte {start} begins no known record") from error


def _only_zeros_follow(file: BinaryIO) -> bool:
    return not any(block.strip(b"\0") for block in iter(lambda: file.read(1 << 20), b""))


def private(path: str, flags: int) -> int:
    """An `opener` for files that only their owner may read."""
    return os.open(path, flags, 0o600)


def sync(path: Path) -> None:
    """Wait until a file's content, or a directory's list of names, is on disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def replace_file(path: Path, content: bytes) -> None:
    """After a crash at any moment, the file holds the old content or the new."""
    draft = path.with_name(path.name + ".tmp")
    try:
        with open(draft, "wb", opener=private) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync(path.parent)
