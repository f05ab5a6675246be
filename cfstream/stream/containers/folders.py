"""The files that a path stands for: itself, those in a folder, or those that a pattern matches."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from cfstream.errors import CfstreamError

_NO_DATA = re.compile(
    r"\..*|_[^=]*|~\$.*|.*_\$folder\$|(readme|license)(\.\w+)?|thumbs\.db|desktop\.ini"
    r"|.*manifest(\.json)?|.*\.(crc|md|toml|html|pdf|png|md5|sha256)",
    re.IGNORECASE | re.DOTALL,
)
_TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_WILDCARD = re.compile(r"[*?[]")


def files_of(path: str | os.PathLike[str]) -> list[str]:
    """In the order of their names, with numbers by their value."""
    if is_one_file(path):
        return [str(path)]
    try:
        found = {file for match in _matches(Path(path)) for file in _within(match, set())}
    except OSError as error:
        raise CfstreamError(f"{error.filename or path}: {error.strerror or error}") from None
    if not found:
        why = "this directory holds no data file" if Path(path).is_dir() else "no data file matches"
        raise CfstreamError(f"{path}: {why}")
    return sorted(map(str, found), key=_natural)


def is_one_file(path: str | os.PathLike[str]) -> bool:
    """Also where it does not exist, and is no pattern."""
    if str(path) == "-" or sheet_of(path)[1] is not None:
        return True
    if os.path.lexists(path):
        return not os.path.isdir(path)  # noqa: PTH112
    return not _WILDCARD.search(str(path))


def sheet_of(path: str | os.PathLike[str]) -> tuple[str, str | None]:
    """The file and the sheet in "book.xlsx#Outcomes"."""
    text = str(path)
    if "#" in text and not os.path.lexists(text):
        for mark in re.finditer("#", text):
            if os.path.isfile(text[: mark.start()]):  # noqa: PTH113
                return text[: mark.start()], text[mark.end() :]
    return text, None


def size_of(path: str | os.PathLike[str]) -> int:
    """The bytes on disk."""
    return sum(Path(sheet_of(file)[0]).stat().st_size for file in files_of(path))


def partitions_of(file: str) -> dict[str, str | None]:
    """The columns that folders such as region=North give, as Hive and Spark write them."""
    pairs = (folder.partition("=") for folder in Path(file).parts[:-1])
    return {
        unquote(key): None if value == _NO_VALUE else unquote(value)
        for key, equals, value in pairs
        if key and equals
    }


def _matches(path: Path) -> Iterator[Path]:
    if path.is_dir():
        yield path
        return
    # A folder that exists is no pattern, whatever is in its name.
    root = next(parent for parent in path.parents if os.path.isdir(parent))  # noqa: PTH112
    pattern = str(path.relative_to(root))
    for match in map(Path, glob.glob(pattern, root_dir=root, recursive=True)):  # noqa: PTH207
        for parent in match.parents:
            _refuse_table(root / parent)
        if not any(map(_NO_DATA.fullmatch, match.parts)):
            yield root / match


def _within(path: Path, seen: set[Path]) -> Iterator[Path]:
    if not path.is_dir():
        yield from [path] * (path.stat().st_size > 0)
    elif path.resolve() not in seen:
        seen.add(path.resolve())
        _refuse_table(path)
        for entry in sorted(path.iterdir()):
            if not _NO_DATA.fullmatch(entry.name):
                yield from _within(entry, seen)


def _refuse_table(folder: Path) -> None:
    for log, kind in _TABLE_LOGS.items():
        if (folder / log).is_dir():
            raise CfstreamError(
                f"{folder}: this is a {kind} table, whose files also hold rows that were deleted "
                "or replaced; export it as plain Parquet"
            )


def _natural(name: str) -> tuple[list[str | int], str]:
    parts = enumerate(re.split(r"([0-9]+)", name))
    return [int(part) if index % 2 else part for index, part in parts], name
