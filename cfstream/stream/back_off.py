"""Waits that double while attempts fail."""


class BackOff:
    """Times are seconds on the caller's clock.

    >>> back_off = BackOff(first=1, longest=3)
    >>> [back_off.failed(now=10) for _ in range(3)], back_off.due
    ([1, 2, 3], 13)
    """

    def __init__(self, first: float, longest: float) -> None:
        self.due = 0.0
        self._first = self._delay = first
        self._longest = longest

    def failed(self, now: float, jitter: float = 1) -> float:
        """Returns the wait until the next attempt is due."""
        wait = self._delay * jitter
        self.due, self._delay = now + wait, min(2 * self._delay, self._longest)
        return wait

    def succeeded(self) -> None:
        self._delay = self._first
