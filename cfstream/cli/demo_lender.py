"""The demo's simulated lender, which serves a policy and posts its events to the daemon."""

import time
import urllib.request
from dataclasses import dataclass

import msgspec
import numpy as np

from cfstream.policy import Policy

THRESHOLD = 0.7
GAIN, LOSS = 200, 500
"""For each loan. At these prices the threshold is about right for the first applicants."""
LOOSER = 0.55


@dataclass(frozen=True)
class DemoTruth:
    """What only a simulation knows about the cases that were sent."""

    error_rate: float
    good_turned_away: float
    looser_gain: float


class Lender:
    def __init__(self) -> None:
        self.policy = Policy(THRESHOLD)
        self.newcomers = 0.0
        """The share of applicants who score just under the threshold, yet mostly repay."""
        self._random = np.random.default_rng(0)
        self._sent = 0

    def send(self, url: str, count: int, start: float, end: float) -> DemoTruth:
        """The applicants arrive evenly between those times."""
        is_new = self._random.random(count) < self.newcomers
        usual = self._random.beta(3, 1.4, count)
        scores = np.where(is_new, self._random.uniform(LOOSER, THRESHOLD, count), usual).round(4)
        repays = self._random.random(count) < np.where(is_new, 0.96, scores)
        moments = np.linspace(start, end, count, endpoint=False)
        events = []
        for score, label, moment in np.column_stack((scores, repays, moments)).tolist():
            case = f"application-{self._sent}"
            decision = self.policy.decide(case, score)
            events.append({"id": case, "time": moment, "score": score, **decision})
            if decision.accepted:
                events.append({"id": case, "label": int(label)})
            self._sent += 1
        body = msgspec.json.Encoder().encode_lines(events)
        without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        without_proxy.open(f"{url}/api/v1/events", body, timeout=60).close()
        declined = scores < THRESHOLD
        return DemoTruth(
            error_rate=float(np.mean(declined == repays)),
            good_turned_away=float((declined & repays).sum() / max(repays.sum(), 1)),
            looser_gain=float(np.where(repays, GAIN, -LOSS)[declined & (scores >= LOOSER)].sum()),
        )


def month_starts(past: int) -> list[float]:
    """Of that many whole months in UTC, and of the present one."""
    present = np.datetime64(int(time.time()), "s").astype("datetime64[M]")
    starts = (present + np.arange(-past, 1)).astype("datetime64[s]")
    return [float(start) for start in starts.astype(np.int64)]
