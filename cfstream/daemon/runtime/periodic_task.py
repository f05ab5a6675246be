"""Background threads."""

import threading
import time
from collections.abc import Callable
from typing import Final

from cfstream.daemon.runtime import logs
from cfstream.daemon.runtime.health import Health

_REST_PER_SECOND_OF_WORK: Final = 20
_SECONDS_AFTER_A_BUG: Final = 60.0


def spawn(name: str, work: Callable[[], object], health: Health) -> threading.Thread:
    """No thread dies unnoticed: its failure stops the daemon."""

    def guarded() -> None:
        try:
            work()
        except BaseException as error:
            health.fail(error)

    thread = threading.Thread(target=guarded, name=f"cfstream {name}", daemon=True)
    thread.start()
    return thread


def forgiving(name: str, work: Callable[[], None]) -> Callable[[], None]:
    """For work that only reports: a bug in it is logged, and does not stop events being counted."""
    next_try = 0.0

    def attempt() -> None:
        nonlocal next_try
        if time.monotonic() < next_try:
            return
        try:
            work()
        except Exception as error:
            next_try = time.monotonic() + _SECONDS_AFTER_A_BUG
            logs.error("bug", f"The {name} met a fault. Please report it", bug=error)

    return attempt


class PeriodicTask:
    """Work that repeats every so many seconds, or less often if it would take over 5% of a core."""

    def __init__(self, name: str, work: Callable[[], None], every: float, health: Health) -> None:
        self._work = work
        self._every = every
        self._stopping = threading.Event()
        self._thread = spawn(name, self._repeat, health)

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _repeat(self) -> None:
        rest, previous_cost = self._every, 0.0
        while not self._stopping.wait(min(rest, threading.TIMEOUT_MAX)):
            start = time.thread_time()
            self._work()
            cost = time.thread_time() - start
            # The lesser of two, so that one import or one compaction causes no long silence.
            rest = max(self._every, _REST_PER_SECOND_OF_WORK * min(cost, previous_cost))
            previous_cost = cost
