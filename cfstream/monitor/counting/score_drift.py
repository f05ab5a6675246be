"""ADWIN on the means of blocks of scores: quick to notice a change, but with no guarantee."""

import time
from collections import deque
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from cfstream.arrays import Floats

if TYPE_CHECKING:
    from river.drift import ADWIN

_BLOCK = 128
_CALIBRATION = 1024
_REMEMBERED_BLOCKS = 2048
_LEAST_BLOCKS = 32
_SENSITIVITY = 1e-4
# An alert outlasts both, so that it is seen on a fast stream and on a slow one.
_ALERT_ARRIVALS = 50_000
_ALERT_SECONDS = 86_400


class DriftState(msgspec.Struct):
    seen: int = 0
    calibration: list[float] = []
    """The first scores, sorted. Their range scales later ones."""
    partial: list[float] = []
    means: list[float] = []
    """Those since the last change, from which the detector is rebuilt after a restart."""
    found_at: int | None = None
    found_when: float = 0.0


class ScoreDrift:
    def __init__(self, state: DriftState | None = None) -> None:
        self._state = state or DriftState()
        self._waiting = deque(self._state.means)
        self._recent: deque[float] = deque(maxlen=_REMEMBERED_BLOCKS)
        self._detector: ADWIN | None = None

    def observe(self, scores: Floats) -> None:
        state = self._state
        state.seen += len(scores)
        if (wanted := _CALIBRATION - len(state.calibration)) > 0:
            state.calibration = sorted(state.calibration + scores[:wanted].tolist())
            scores = scores[wanted:]
        if len(scores) == 0:
            return
        # Clipping to the first scores' range keeps a heavy tail from passing for a change.
        low, high = state.calibration[_CALIBRATION // 200], state.calibration[-_CALIBRATION // 200]
        scaled = (np.clip(scores, low, high) / 2 - low / 2) / ((high / 2 - low / 2) or 1.0)
        pending = np.concatenate([state.partial, scaled])
        whole = len(pending) - len(pending) % _BLOCK
        # ADWIN's margin has a fixed part, which would swamp means that vary as little as these.
        self._waiting.extend((pending[:whole].reshape(-1, _BLOCK).sum(axis=1) / 2).tolist())
        state.partial = pending[whole:].tolist()
        if len(self._waiting) > _REMEMBERED_BLOCKS:
            self._detect()

    def found_at(self) -> int | None:
        """The arrival at which a recent change was noticed."""
        if self._detector is not None or len(self._waiting) >= _LEAST_BLOCKS:
            self._detect()
        state = self._state
        if state.found_at is None:
            return None
        recent = state.seen - state.found_at < _ALERT_ARRIVALS
        return state.found_at if recent or time.time() - state.found_when < _ALERT_SECONDS else None

    def include(self, others: list[DriftState]) -> None:
        """Show a change that any other shard has noticed."""
        state = self._state
        for other in others:
            if other.found_when > state.found_when:
                state.seen, state.found_at = other.seen, other.found_at
                state.found_when = other.found_when

    def saved(self) -> DriftState:
        return msgspec.structs.replace(self._state, means=[*self._recent, *self._waiting])

    def _detect(self) -> None:
        while self._waiting:
            if self._detector is None:
                from river.drift import ADWIN

                self._detector = ADWIN(delta=_SENSITIVITY, clock=4)
            self._recent.append(mean := self._waiting.popleft())
            self._detector.update(mean)
            if self._detector.drift_detected:
                self._state.found_at = self._state.seen - _BLOCK * len(self._waiting)
                self._state.found_when = time.time()
                self._detector = None
                self._recent.clear()
