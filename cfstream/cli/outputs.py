"""Files that commands write must never replace what they read."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from cfstream.cli.options import Setup
from cfstream.errors import CfstreamError
from cfstream.stream.containers.folders import files_of, sheet_of
from cfstream.stream.sql.database import sqlite_file
from cfstream.stream.sql.query import Query


def check_output(flag: str, path: Path, setup: Setup) -> None:
    """Before the reading, which can take long."""
    if not path.parent.is_dir():
        raise CfstreamError(f"cannot write {path}: there is no folder {path.parent}")
    config = setup.config.path if setup.config else None
    given = [*setup.files, config, *(monitor.baseline for monitor in setup.monitors)]
    if is_among(path, filter(None, given)):
        raise CfstreamError(f"{flag} {path} is one of the inputs, which it would replace")


def is_among(path: Path, inputs: Iterable[str | Path | Query]) -> bool:
    read = (file for each in inputs for file in _files_behind(each))
    return path.exists() and any(file.exists() and file.samefile(path) for file in read)


def _files_behind(given: str | Path | Query) -> Iterator[Path]:
    # An input that cannot be found gets its own error when it is read.
    with suppress(CfstreamError):
        if isinstance(given, Query):
            yield from filter(None, [sqlite_file(given)])
        else:
            yield from (Path(sheet_of(file)[0]) for file in files_of(given))
