"""Finding where rotation has put a file, and which files came after it."""

import bz2
import gzip
import lzma
import os
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Final, NamedTuple, cast

from xxhash import xxh3_64_hexdigest

HEAD: Final = 4096
TAIL: Final = 1024
READ_FAULTS: Final = (OSError, EOFError, zlib.error, lzma.LZMAError)


class _Xz(lzma.LZMAFile):
    name = ""


class _Bzip2(bz2.BZ2File):
    name = ""


_OPENERS: Final = {".gz": gzip.GzipFile, ".xz": _Xz, ".lzma": _Xz, ".bz2": _Bzip2}
UNREADABLE: Final = (".zst", ".zstd", ".lz4", ".lz", ".lzo", ".br", ".zip", ".7z", ".Z")


class Rotated(NamedTuple):
    """Sorts with the oldest first."""

    modified: int
    rank: int
    """Among files of one age, "events.2" is older than "events.1"."""
    path: Path
    inode: int


def rotated_files(path: Path) -> list[Rotated]:
    """Such as events.csv.1, events.csv-20260304.gz and events-2026-03-04.csv, the oldest first."""
    found = _list_rotated(path)
    # A rotation renames several files in turn; a listing from the middle of one could miss some.
    while (again := _list_rotated(path)) is None or found is None or _names(again) != _names(found):
        found = again
    return again


def _names(files: list[Rotated]) -> set[tuple[Path, int]]:
    return {(file.path, file.inode) for file in files}


def _list_rotated(path: Path) -> list[Rotated] | None:
    stamp = r"[._-]([0-9][0-9T._:-]*Z?)"
    name, stem, suffix = map(re.escape, (path.name, path.stem, path.suffix))
    packed = "|".join(map(re.escape, (*_OPENERS, *UNREADABLE)))
    pattern = re.compile(rf"(?:{name}{stamp}|{stem}{stamp}{suffix})({packed})?")
    names = set(_names_beside(path))
    files = []
    for found in filter(None, map(pattern.fullmatch, names)):
        if found[3] and found[0].removesuffix(found[3]) in names:
            continue  # It is still being compressed.
        sibling, number = path.with_name(found[0]), found[1] or found[2]
        if not sibling.is_file():
            if os.path.lexists(sibling):
                continue
            return None
        try:
            stat = sibling.stat()
        except FileNotFoundError:
            return None
        rank = -int(number) if number.isdigit() and len(number) < 4 else 0
        files.append(Rotated(stat.st_mtime_ns, rank, sibling, stat.st_ino))
    return sorted(files)


def _names_beside(path: Path) -> list[str]:
    try:
        return [sibling.name for sibling in path.parent.iterdir()]
    except FileNotFoundError:
        return []


def possible_homes(path: Path, inode: int) -> Iterator[Path]:
    """Where a file that was at `path` may be now, the likeliest first."""
    siblings = [path.with_name(name) for name in sorted(_names_beside(path))]
    yield from (sibling for sibling in siblings if inode_of(sibling) == inode)
    yield path
    yield from (file.path for file in reversed(rotated_files(path)))
    yield from (sibling for sibling in siblings if sibling.name.startswith(path.name))


def inode_of(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except OSError:
        return None


def open_generation(path: Path, live: Path) -> IO[bytes]:
    if path.suffix in _OPENERS and path != live:
        file = _OPENERS[path.suffix](path)
        file.name = str(path)
        return cast(IO[bytes], file)
    return path.open("rb", buffering=0)


def read_at(file: IO[bytes], offset: int, size: int) -> bytes:
    file.seek(offset)
    return file.read(size)


def digest(data: bytes) -> str:
    return xxh3_64_hexdigest(data)
