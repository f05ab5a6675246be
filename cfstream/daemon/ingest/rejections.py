"""Where rejected events are reported."""

import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Final

from cfstream.daemon.runtime import logs
from cfstream.events.batch import Rejection
from cfstream.storage.dead_letters import DeadLetters

LOGGED_PER_MINUTE: Final = 20


class RejectionReporter:
    """All go to the dead-letter file, if there is a directory for it, and a few to the log."""

    def __init__(self, directory: Path | None) -> None:
        self._dead_letters = None if directory is None else DeadLetters(directory)
        self._mutex = threading.Lock()
        self._minute_ends = 0.0
        self._allowance = 0
        self._unlogged = 0
        self._unwritten: OSError | None = None

    def report(self, stream: str, rejections: Sequence[Rejection]) -> None:
        if not rejections:
            return
        self.summarise_if_due()
        with self._mutex:
            if not self._minute_ends:
                self._minute_ends, self._allowance = time.monotonic() + 60, LOGGED_PER_MINUTE
            logged = rejections[: self._allowance]
            self._allowance -= len(logged)
            self._unlogged += len(rejections) - len(logged)
            for one in logged:
                logs.warning("rejected", str(one), stream=stream, place=one.place, cause=one.cause)
            if self._dead_letters is not None:
                try:
                    self._dead_letters.write(stream, rejections)
                except OSError as error:
                    self._unwritten = error

    def summarise_if_due(self) -> None:
        if 0 < self._minute_ends <= time.monotonic():
            self.summarise()

    def summarise(self) -> None:
        with self._mutex:
            if self._unlogged:
                message = f"{self._unlogged:,} more events were rejected"
                if self._dead_letters is not None:
                    message += f": see {self._dead_letters.path}"
                logs.warning("rejected_more", message, count=self._unlogged)
            if self._unwritten is not None:
                message = f"The dead-letter file could not be written: {self._unwritten.strerror}"
                logs.error("dead_letters_failed", message)
            self._minute_ends, self._unlogged, self._unwritten = 0.0, 0, None
