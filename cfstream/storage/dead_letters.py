"""Rejected events, in two files of bounded size."""

import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Final

from cfstream.events.batch import Rejection
from cfstream.storage.frames import private
from cfstream.times import format_moment

FILE_LIMIT: Final = 5 * 2**20


class DeadLetters:
    """The newest rejections are kept: a full file replaces the one before it."""

    def __init__(self, directory: Path, limit: int = FILE_LIMIT) -> None:
        self.path = directory / "dead-letters.jsonl"
        self._previous = directory / "dead-letters.1.jsonl"
        self._limit = limit

    def write(self, stream: str, rejections: Sequence[Rejection]) -> None:
        now = format_moment(int(time.time()))
        lines: list[bytes] = []
        size = 0
        for rejection in reversed(rejections):
            # Escaped to ASCII, so that no input can fail to encode or act on a terminal.
            line = json.dumps(
                {
                    "time": now,
                    "stream": stream,
                    "place": rejection.place,
                    "cause": rejection.cause,
                    "fields": dict(rejection.fields),
                }
            ).encode()
            if size + len(line) + 1 > self._limit:
                break
            size += len(line) + 1
            lines.append(line + b"\n")
        if self.path.exists() and self.path.stat().st_size + size > self._limit:
            self.path.replace(self._previous)
        with open(self.path, "ab", opener=private) as file:
            file.writelines(reversed(lines))
