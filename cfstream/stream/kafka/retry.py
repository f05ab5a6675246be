"""Back-off between attempts to connect."""

import logging
import random
import time

from cfstream.stream.back_off import BackOff

log = logging.getLogger(__name__)


class Retry:
    """Spaces attempts out, and logs a fault when it begins, changes or ends."""

    def __init__(self, subject: str) -> None:
        self._subject = subject
        self._back_off = BackOff(first=0.2, longest=10)
        self.problem: str | None = None

    def wait(self, timeout: float) -> bool:
        """Wait up to `timeout` seconds for the next attempt to be due, and say if it is."""
        remaining = self._back_off.due - time.monotonic()
        if remaining > 0:
            time.sleep(min(remaining, timeout))
        return remaining <= timeout

    def failed(self, error: Exception | str) -> None:
        if str(error) != self.problem:
            log.warning("%s: %s; retrying", self._subject, error)
        self.problem = str(error)
        # Jitter keeps the workers of a group from all coming back at once.
        self._back_off.failed(time.monotonic(), jitter=random.uniform(0.7, 1))

    def succeeded(self) -> None:
        if self.problem is not None:
            log.info("%s: working again", self._subject)
        self.problem = None
        self._back_off.succeeded()
