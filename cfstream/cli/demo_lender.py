"""The demo's simulated lender, which serves a policy and posts its events to the daemon."""

import time
import urllib.request
from pathlib import Path

import msgspec
import numpy as np
from scipy.special import expit, ndtr

from cfstream.arrays import Floats, Ints
from cfstream.policy import Policy
from cfstream.times import UNITS, format_moment

_SHARE_GOOD = 0.24
_SEPARATION = 1.85
"""Between the two labels' normal distributions, in standard deviations: an AUC of 0.9."""
_PRIOR = float(np.log(_SHARE_GOOD / (1 - _SHARE_GOOD)))
_SECONDS_APART = 60
_DAYS_AGO = 200


class Lender:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self._random = np.random.default_rng(0)
        self._sent = 0
        self._start = (time.time() // UNITS["d"] - _DAYS_AGO) * UNITS["d"]

    @property
    def now(self) -> str:
        """When the next applicant arrives."""
        return format_moment(self._time(self._sent))

    def true_error_rate(self) -> float:
        threshold = self.policy.threshold
        cut = (np.log(threshold / (1 - threshold)) - _PRIOR) / _SEPARATION
        turned_away, let_in = ndtr(cut - _SEPARATION / 2), ndtr(-cut - _SEPARATION / 2)
        return float(_SHARE_GOOD * turned_away + (1 - _SHARE_GOOD) * let_in)

    def write_baseline(self, path: Path, count: int) -> None:
        rows = np.column_stack(self._applicants(count))
        np.savetxt(path, rows, ("%.6f", "%d"), ",", header="score,label", comments="")

    def send(self, url: str, count: int) -> None:
        events = []
        for score, label in zip(*(each.tolist() for each in self._applicants(count)), strict=True):
            case = f"application-{self._sent}"
            decision = self.policy.decide(case, score)
            events.append({"id": case, "time": self._time(self._sent), "score": score, **decision})
            if decision.accepted:
                events.append({"id": case, "label": label})
            self._sent += 1
        body = msgspec.json.Encoder().encode_lines(events)
        without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        without_proxy.open(f"{url}/api/v1/events", body, timeout=60).close()

    def _time(self, applicant: int) -> float:
        return min(self._start + applicant * _SECONDS_APART, time.time())

    def _applicants(self, count: int) -> tuple[Floats, Ints]:
        """Calibrated scores, and whether each would repay."""
        labels = (self._random.random(count) < _SHARE_GOOD).astype(np.int64)
        feature = self._random.normal(_SEPARATION * (labels - 0.5))
        return expit(_SEPARATION * feature + _PRIOR).round(6), labels
