"""The file source: it follows a growing and rotating file, or reads a file of history once."""

import time
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from cfstream.errors import CfstreamError
from cfstream.stream.following.backfill import Backfill
from cfstream.stream.following.follower import Follower, first_bookmark
from cfstream.stream.formats import InputFormat
from cfstream.stream.source import Delivery, Position, SourceSettings, StreamStatus

_POLL_SECONDS = 0.05


class FileSourceSettings(SourceSettings, tag="file", frozen=True, kw_only=True):
    path: Path
    backfill: bool = False
    """Read the file once, in any supported format, and then be finished."""


def first_position(settings: SourceSettings) -> Position | None:
    """Where a new source will start, if that must be saved before it is read."""
    if isinstance(settings, FileSourceSettings) and not settings.backfill:
        return first_bookmark(Path(settings.path)).position()
    return None


class FileSource:
    """A Source with one stream, named as in its settings."""

    def __init__(
        self, settings: FileSourceSettings, input_format: InputFormat, attributes: Collection[str]
    ) -> None:
        self._settings = settings
        reader = Backfill if settings.backfill else Follower
        self._reader = reader(settings.name, Path(settings.path), input_format, attributes)

    def open(self, positions: Mapping[str, Position]) -> None:
        position = positions.get(self._settings.name)
        if position and ("backfilled" in position) != self._settings.backfill:
            raise CfstreamError(
                f'source "{self._settings.name}": backfill has changed since the state was saved; '
                "change it back, or rename the source to read the file from its start"
            )
        self._reader.open(position)

    def poll(self, timeout: float) -> Sequence[Delivery]:
        deadline = time.monotonic() + timeout
        while not (deliveries := self._reader.read()):
            remaining = deadline - time.monotonic()
            if remaining <= 0:
                break
            if not self._reader.is_busy:
                time.sleep(min(remaining, _POLL_SECONDS))
        return deliveries

    def status(self) -> Sequence[StreamStatus]:
        return [self._reader.status()]

    def commit(self, positions: Mapping[str, Position]) -> None:
        """The files belong to their writer, so there is nothing to let go of."""

    def close(self) -> None:
        self._reader.close()
