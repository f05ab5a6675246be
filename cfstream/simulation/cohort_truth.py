"""What really happened in each period. It shares no code with the cohorts that it judges."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property

import numpy as np

from cfstream.arrays import Bools, Floats, Ints

_SPELLINGS: dict[str, Callable[[date], str]] = {
    "day": date.isoformat,
    "week": lambda day: "{:04}-W{:02}".format(*day.isocalendar()[:2]),
    "month": lambda day: day.isoformat()[:7],
    "quarter": lambda day: f"{day.year:04}-Q{(day.month - 1) // 3 + 1}",
    "year": lambda day: day.isoformat()[:4],
}


def rows_by_period(days: Floats, length: str) -> dict[str, Ints]:
    """`days` count from 1970, and NaN is in no period."""
    dated = np.flatnonzero(~np.isnan(days))
    dated = dated[np.argsort(days[dated], kind="stable")]
    distinct, starts = np.unique(days[dated], return_index=True)
    parts = defaultdict(list)
    for day, rows in zip(distinct.tolist(), np.split(dated, starts[1:]), strict=True):
        parts[_SPELLINGS[length](date(1970, 1, 1) + timedelta(day))].append(rows)
    return {name: np.concatenate(rows) for name, rows in parts.items()}


@dataclass(frozen=True)
class KnownCases:
    """Some cases with all their labels. A figure that they leave undefined is None."""

    score: Floats
    is_one: Bools
    threshold: float
    bad_label: int

    @cached_property
    def accepted(self) -> Bools:
        return self.score < self.threshold if self.bad_label else self.score >= self.threshold

    @cached_property
    def bad(self) -> Bools:
        return self.is_one if self.bad_label else ~self.is_one

    @cached_property
    def figures(self) -> dict[str, float | None]:
        one, bad, accepted = self.is_one, self.bad, self.accepted
        predicted, auc = self.score >= self.threshold, self._auc()
        return {
            "bad_rate": _mean(bad),
            "acceptance_rate": _mean(accepted),
            "error_rate": _mean(predicted != one),
            "precision": _mean(one[predicted]),
            "recall": _mean(predicted[one]),
            "false_positive_rate": _mean(predicted[~one]),
            "bad_rate_accepted": _mean(bad[accepted]),
            "bad_rate_declined": _mean(bad[~accepted]),
            "good_turned_away": _mean(~accepted[~bad]),
            "bad_cases_accepted": _mean(accepted[bad]),
            "auc": auc,
            "gini": None if auc is None else 2 * auc - 1,
            "ks": self._ks(),
            "calibration_gap": _mean(self.score - one),
        }

    def bad_rate(self, among: Bools) -> float | None:
        return _mean(self.bad[among])

    def band(self, start: float | None, end: float | None) -> dict[str, float | None]:
        low, high = -np.inf if start is None else start, np.inf if end is None else end
        inside = (self.score >= low) & (self.score < high)
        gap = _mean(self.score[inside] - self.is_one[inside])
        return {"bad_rate": self.bad_rate(inside), "calibration_gap": gap}

    def cdf(self, label: int, at: Floats) -> Floats | None:
        scores = self._by_label[label]
        return scores.searchsorted(at, "right") / len(scores) if len(scores) else None

    @cached_property
    def _by_label(self) -> tuple[Floats, Floats]:
        return np.sort(self.score[~self.is_one]), np.sort(self.score[self.is_one])

    def _auc(self) -> float | None:
        zeros, ones = self._by_label
        beaten = (zeros.searchsorted(ones, "left") + zeros.searchsorted(ones, "right")) / 2
        return _mean(beaten / len(zeros)) if len(zeros) else None

    def _ks(self) -> float | None:
        zeros, ones = self.cdf(0, self.score), self.cdf(1, self.score)
        return None if zeros is None or ones is None else float(np.abs(zeros - ones).max())


def _mean(values: Floats | Bools) -> float | None:
    return float(values.mean()) if len(values) else None
