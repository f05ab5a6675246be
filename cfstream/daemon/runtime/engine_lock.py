"""Who may use the engine, and when."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Final

_LONGEST_PAUSE: Final = 2.0


class EngineLock:
    """A lock on which queries jump the queue.

    Threads share one interpreter, so a query that merely held the engine would still compete
    with every thread that decodes. Those stand back instead, but for no more than half the time.
    """

    def __init__(self) -> None:
        self._engine = threading.Lock()
        self._changing = threading.Lock()
        self._calm = threading.Condition()
        self._urgent = 0
        self._no_pause_until = 0.0

    @contextmanager
    def urgently(self) -> Iterator[None]:
        """Ask ingest to pause. This does not block, so an event loop may call it."""
        with self._calm:
            self._urgent += 1
        try:
            yield
        finally:
            with self._calm:
                self._urgent -= 1
                self._calm.notify_all()

    @contextmanager
    def query(self) -> Iterator[None]:
        """Hold the engine for work that leaves its cases and counts alone."""
        with self.urgently(), self._engine:
            yield

    @contextmanager
    def change(self) -> Iterator[None]:
        with self._changing:
            self.stand_back()
            with self._engine:
                yield

    def let_queries_through(self) -> None:
        """Within a long `change`, at a point where the engine is whole. No other change gets in."""
        if self._should_pause():
            self._engine.release()
            try:
                self._wait_for_calm()
            finally:
                self._engine.acquire()

    def stand_back(self) -> None:
        """Call before a piece of heavy work, without the engine."""
        if self._should_pause():
            self._wait_for_calm()

    def _should_pause(self) -> bool:
        return self._urgent > 0 and time.monotonic() >= self._no_pause_until

    def _wait_for_calm(self) -> None:
        start = time.monotonic()
        with self._calm:
            self._calm.wait_for(lambda: not self._urgent, _LONGEST_PAUSE)
        end = time.monotonic()
        self._no_pause_until = end + (end - start)
