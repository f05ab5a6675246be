"""How much of something nearly all runs need, found with few forecasts.

Each forecast is a call to the bounds, so the planner's speed is the number of calls made here.
"""

import heapq
from bisect import bisect_left
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeAlias

SHARE_THAT_MEETS = 0.9

Meets: TypeAlias = Callable[[int, int], bool]
"""Whether a run meets the target at a step."""


@dataclass
class RunQuantile:
    """Some runs, of which a few may miss the target. Those that missed lately are asked first."""

    runs: list[int]
    may_miss: int

    @classmethod
    def of(cls, runs: Iterable[int], share: float = SHARE_THAT_MEETS) -> "RunQuantile":
        """A fresh run does no worse than the k-th best of n with chance k/(n + 1)."""
        listed = list(runs)
        return cls(listed, max(0, len(listed) - round(share * (len(listed) + 1))))

    def level(self, value: Callable[[int], float]) -> float:
        """The value that only the runs that may miss exceed."""
        return sorted(map(value, self.runs))[-1 - self.may_miss]

    def least_step(self, meets: Meets, steps: int) -> int | None:
        """The first of `steps` at which enough runs meet the target."""
        # Most questions get a quick no, from the runs that are likeliest to give one.
        if steps == 0 or self._refuses(meets, steps - 1, asked=4 * (self.may_miss + 1)):
            return None
        step = 0
        needs: list[int] = []
        for run in list(self.runs):
            if meets(run, step):
                continue
            heapq.heappush(needs, _first(meets, run, step, steps))
            self._ask_first(run)
            if len(needs) > self.may_miss:
                step = max(step, heapq.heappop(needs))
            if step == steps:
                return None
        return step

    def confirmed(self, meets: Meets, step: int, steps: int) -> int | None:
        """The first step from `step` on that passes with every run asked.

        `least_step` trusts that more never hurts, but a bound can rise a little as cases come in.
        """
        asked = len(self.runs)
        return next((s for s in range(step, steps) if not self._refuses(meets, s, asked)), None)

    def _refuses(self, meets: Meets, step: int, asked: int) -> bool:
        missed = 0
        for run in self.runs[:asked]:
            if not meets(run, step):
                missed += 1
                self._ask_first(run)
            if missed > self.may_miss:
                return True
        return False

    def _ask_first(self, run: int) -> None:
        self.runs.remove(run)
        self.runs.insert(0, run)


def _first(meets: Meets, run: int, missed: int, steps: int) -> int:
    """The first step after `missed` at which a run meets the target, or `steps`."""
    return bisect_left(range(steps), True, lo=missed + 1, key=lambda step: meets(run, step))
