"""One monitor's checks. Only `run` changes what is saved, so reading never does."""

import copy
import time
from collections.abc import Callable
from functools import partial

from cfstream.monitor.checks import assumptions, dating
from cfstream.monitor.counting import columns
from cfstream.monitor.counting.segments import WHOLE
from cfstream.monitor.figures.scope import Scope
from cfstream.monitor.state.view import StateView
from cfstream.snapshot import Voided

_GROWTH = 1.1
"""A segment without alerts is latched anew each time its changes have grown by this factor."""
_NEVER = 0.0, -1


class Checker:
    """Unless latched, a failure lasts only while the counts show it: they may be incomplete."""

    def __init__(self, state: StateView, shards: int) -> None:
        self._state, self._shards = state, shards
        self._scope: tuple[int, Scope] | None = None
        self._seen: dict[str, str] = {}
        self._seen_dates: dict[str, Voided] = {}
        self._segments_run_at: dict[int, tuple[float, int]] = {}
        self._found: tuple[int, dict[int, dict[str, str]]] = state.revision, {}

    @property
    def failures(self) -> dict[str, str]:
        return self._seen | self.latched(WHOLE)

    @property
    def dates(self) -> dict[str, Voided]:
        return self._seen_dates | self._state.latched.voided

    @property
    def awaits_outcomes(self) -> bool:
        """A case without a label counts as evidence, and no case has one yet."""
        settings = self._state.spec.settings
        silence_counts = settings.missing_label is not None or settings.labels_complete
        return silence_counts and not self.scope().totals @ columns.HAS_LABEL

    def latched(self, segment: int) -> dict[str, str]:
        return self._state.latched.failures.get(segment, {})

    def scope(self) -> Scope:
        if self._scope is None or self._scope[0] != self._state.revision:
            self._scope = self._state.revision, Scope.of(self._state)
        return self._scope[1]

    def failures_of(self, segment: int, scope: Callable[[], Scope]) -> dict[str, str]:
        """What the counts show now, which is kept until they change."""
        if self._found[0] != self._state.revision:
            self._found = self._state.revision, {}
        found = self._found[1]
        if segment not in found:
            splits = assumptions.splits(self.scope(), self._state.latched.splits)
            found[segment] = assumptions.failures(self._state, scope(), splits, self._shards)
        return found[segment]

    def look(self, *, redate: bool = False) -> None:
        """Bring `failures` and `dates` up to the counts. `redate` forgets earlier looks."""
        self._seen = self.failures_of(WHOLE, self.scope)
        self._seen_dates = self._dated(self._state.latched.voided if redate else self.dates)

    def run(self, *, latch: bool, deadline: float) -> bool:
        """True if there is something new to save. Segments past the deadline go first next time."""
        state, latched = self._state, self._state.latched
        before = copy.deepcopy(latched)
        latched.splits = assumptions.splits(self.scope(), latched.splits)
        self.look(redate=latch)
        if not latch:
            return latched != before
        self._latch(WHOLE, self._seen)
        latched.voided = self._seen_dates
        keys = state.segments.segment_keys()
        run_at = {key: self._segments_run_at.get(key, _NEVER) for key in keys}
        self._segments_run_at = run_at
        growth = 1 if state.spec.settings.segment_alerts else _GROWTH
        for key in sorted(run_at, key=run_at.__getitem__):
            changes = state.segment_changes(key)
            if changes > growth * run_at[key][1] and time.monotonic() < deadline:
                self._latch(key, self.failures_of(key, partial(Scope.of, state, key)))
                run_at[key] = time.monotonic(), changes
        return latched != before

    def _dated(self, known: dict[str, Voided]) -> dict[str, Voided]:
        """Dating runs a check many times, so it is done when a failure appears and latches."""
        return {
            name: known.get(name) or dating.date(name, self._state, self.scope(), self._shards)
            for name in self.failures
        }

    def _latch(self, segment: int, found: dict[str, str]) -> None:
        if found:
            self._state.latched.failures[segment] = found | self.latched(segment)
