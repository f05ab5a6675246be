"""The policy that the sample decisions show."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cfstream.arrays import Bools, Floats
from cfstream.cli.guessing.findings import Finding
from cfstream.events.batch import ABSENT, Batch

# Twice the log-likelihood ratio that a cut-off must gain over none. Noise stays under about 20.
_CLEAR_STEP = 25.0
# Beyond this share of the other side, accepted cases are not a few overrides.
_OVERRIDES = 0.02
_WIDEST_GAP = 0.05

_ASK_ACCEPT = (
    'Are the scores "above" the threshold accepted, or those "below" it, as with a risk score? '
    "(--accept)"
)
_ASK_THRESHOLD = "At what score do you cut off? The samples do not show it. (--threshold)"


@dataclass(frozen=True, slots=True)
class _Step:
    """Cases are taken far more often on one side of a cut that lies in (low, high]."""

    low: float
    high: float
    rate_below: float
    rate_above: float

    @property
    def accept(self) -> str:
        return "above" if self.rate_above > self.rate_below else "below"

    @property
    def leak(self) -> float:
        return min(self.rate_below, self.rate_above)


def guess_policy(decisions: Batch, given: Mapping[str, Any]) -> dict[str, Finding]:
    """accept, threshold, epsilon and explore_limit, where the user has not given them."""
    known = decisions.accepted != ABSENT
    logged = bool(known.any())
    taken = decisions.accepted == 1 if logged else decisions.label != ABSENT
    rows = (decisions.explored != 1) & (known | (not logged))
    what = "accepted" if logged else "labelled"
    step = _step(decisions.score[rows], taken[rows], given.get("threshold"))

    found = {}
    if "accept" not in given:
        found["accept"] = _accept(
            step, what, decisions.score[known | (not logged)], taken[known | (not logged)]
        )
    if "threshold" not in given:
        found["threshold"] = _threshold(step, decisions.score, what)
    chosen = dict(given) | {key: one.value for key, one in found.items() if not one.is_question}
    if "epsilon" not in given and {"threshold", "accept"} <= set(chosen):
        beyond = (decisions.score < chosen["threshold"]) == (chosen["accept"] == "above")
        exploration = _exploration(decisions[beyond], taken[beyond])
        found |= {key: one for key, one in exploration.items() if key not in given}
    return found


def _accept(step: _Step | None, what: str, scores: Floats, taken: Bools) -> Finding:
    """The shares are of all cases, although the step was found without the explored ones."""
    if step is None:
        return Finding.question(_ASK_ACCEPT)
    above = scores >= _roundest(step.low, step.high)
    return Finding(
        step.accept,
        f"In the samples, {taken[above].mean():.1%} of the cases above the cut-off are {what}, "
        f"and {taken[~above].mean():.1%} of those below it.",
    )


def _threshold(step: _Step | None, scores: Floats, what: str) -> Finding:
    if step is None:
        return Finding.question(_ASK_THRESHOLD)
    cut = _roundest(step.low, step.high)
    between = f"between {step.low:.10g} and {step.high:.10g}"
    in_doubt = np.mean((scores > step.low) & (scores < step.high))
    if step.leak > _OVERRIDES or in_doubt > _WIDEST_GAP:
        return Finding.question(
            f"At what score do you cut off? The share of {what} cases jumps {between}, "
            "but not cleanly. (--threshold)"
        )
    return Finding(cut, f"A guess, so check it: the {what} cases end {between}.")


def _exploration(declined: Batch, taken: Bools) -> dict[str, Finding]:
    """A wrong ε would make the bounds wrong, so only a logged one is adopted."""
    chances = declined.propensity[declined.propensity > 0]
    explored = declined.explored == 1
    if not (declined.explored != ABSENT).any():
        explored = taken if taken.sum() > _OVERRIDES * len(taken) else explored
    if not len(chances) and not explored.any():
        return {}
    if len(chances):
        reason = "The least propensity that the samples log on the declined side."
        found = {"epsilon": Finding(float(chances.min()), reason)}
        reached = declined.propensity > 0
    else:
        ask = (
            f"{explored.mean():.1%} of the cases on the declined side were let through. With what "
            "chance does your coin do that? Say 0 if they were chosen by hand. (--epsilon)"
        )
        found, reached = {"epsilon": Finding.question(ask)}, explored
    limit = _step(declined.score, reached, None)
    if (limit and not limit.leak) or (declined.propensity == 0).any():
        span = f"{declined.score[reached].min():.10g} to {declined.score[reached].max():.10g}"
        found["explore_limit"] = Finding.question(
            f"How far does exploration reach? In the samples it covers {span}. (--explore-limit)"
        )
    return found


def _step(scores: Floats, taken: Bools, cut: float | None) -> _Step | None:
    """The likeliest single step in the share taken, or the one at `cut`, if it is clear."""
    values, index = np.unique(scores, return_inverse=True)
    if len(values) < 2:
        return None
    cases, hits = np.cumsum(np.bincount(index)), np.cumsum(np.bincount(index, taken))
    below, above = (hits[:-1], cases[:-1]), (hits[-1] - hits[:-1], cases[-1] - cases[:-1])
    gain = 2 * (_fit(*below) + _fit(*above) - _fit(hits[-1:], cases[-1:]))
    at = int(gain.argmax()) if cut is None else int(np.searchsorted(values, cut)) - 1
    if not 0 <= at < len(gain):
        return None
    rates = float(below[0][at] / below[1][at]), float(above[0][at] / above[1][at])
    if gain[at] < _CLEAR_STEP or min(rates) > max(rates) / 1.5:
        return None
    # Every cut that fits nearly as well is in the running.
    near = np.flatnonzero(gain >= gain[at] - 6) if cut is None else np.array([at])
    if {*rates} == {0.0, 1.0}:
        near = np.array([at])
    return _Step(float(values[near[0]]), float(values[near[-1] + 1]), *rates)


def _fit(hits: Any, cases: Any) -> Any:
    """The log-likelihood of a binomial count at its best rate."""
    counts = np.stack([hits, cases - hits])
    return (counts * np.log(np.maximum(counts, 1) / cases)).sum(axis=0)


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits in (low, high]; policies are written in round numbers."""
    if low < 0 <= high:
        return 0
    top = math.ceil(math.log10(max(abs(low), abs(high))))
    for places in range(-top, min(18 - top, 300)):
        for multiple in (10, 5):
            unit = multiple * 10.0 ** (-places - 1)
            candidate = round(math.floor(high / unit + 1e-9) * unit, places + 1)
            if low < candidate <= high:
                return int(candidate) if candidate.is_integer() and top < 16 else candidate
    return high
