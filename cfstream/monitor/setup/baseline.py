"""The fully labelled sample from before the censoring, and the likeliest mistakes in one."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xxhash
from numpy.typing import ArrayLike

from cfstream.arrays import Floats, Ternary, as_written
from cfstream.errors import CfstreamError
from cfstream.events.batch import ABSENT, Categories
from cfstream.monitor.setup.settings import Settings

# Standard errors by which the labels must rank backwards before we say so.
_CLEARLY = 2.0
_CENSORED_SHARE = 0.01


@dataclass(frozen=True, slots=True)
class Baseline:
    """Eligible cases only, in the user's own scores and labels."""

    score: Floats
    label: Ternary
    attributes: Mapping[str, Categories] = field(default_factory=dict)
    amount: Floats | None = None

    def __post_init__(self) -> None:
        if len(self.score) == 0 or len(self.score) != len(self.label):
            raise CfstreamError("a baseline needs at least one case, and a label for each score")
        if not np.isfinite(self.score).all():
            raise CfstreamError("a baseline's scores must be finite numbers")
        if not np.isin(self.label, (0, 1)).all():
            raise CfstreamError("a baseline's labels must all be 0 or 1")

    @classmethod
    def of(cls, scores_and_labels: tuple[ArrayLike, ArrayLike]) -> "Baseline":
        try:
            scores, labels = (np.array(each, np.float64) for each in scores_and_labels)
        except (TypeError, ValueError):
            scores = labels = np.empty((0, 0))
        if scores.ndim != 1 or labels.ndim != 1:
            raise CfstreamError("baseline must be a file, or a pair of scores and labels")
        labels = np.where(np.isin(labels, (0, 1)), labels, ABSENT)
        return cls(as_written(scores), labels.astype(np.int8))

    def to_builtins(self) -> dict[str, Any]:
        columns = {
            n: (each.codes.tolist(), list(each.names)) for n, each in self.attributes.items()
        }
        return {"score": self.score.tolist(), "label": self.label.tolist(), "attributes": columns}

    @classmethod
    def from_builtins(cls, kept: dict[str, Any]) -> "Baseline":
        columns = {
            name: Categories(np.array(codes, np.int32), names)
            for name, (codes, names) in kept["attributes"].items()
        }
        return cls(np.array(kept["score"], np.float64), np.array(kept["label"], np.int8), columns)

    def fingerprint(self) -> str:
        """The same for the same cases in any order."""
        digest = xxhash.xxh3_128()
        for label in (0, 1):
            scores = np.sort(self.score[self.label == label] + 0.0).astype("<f8")
            digest.update(len(scores).to_bytes(8) + scores.tobytes())
        return digest.hexdigest()


def baseline_warnings(baseline: Baseline, settings: Settings) -> list[str]:
    warnings = []
    below = baseline.score < settings.threshold
    declined = int(np.count_nonzero(below if settings.accept == "above" else ~below))
    if declined <= _CENSORED_SHARE * len(below):
        warnings.append(
            f"The baseline looks censored itself: {declined:,} of its {len(below):,} cases lie on "
            f"the declined side of the threshold {settings.threshold:g}. It must be a random "
            "sample of all arrivals, or the bounds are wrong. If you have only accepted cases, "
            "monitor without a baseline."
        )
    absent = [label for label in (0, 1) if not (baseline.label == label).any()]
    auc, sureness = ranking(*(baseline.score[baseline.label == label] for label in (1, 0)))
    if absent:
        warnings.append(f"The baseline has no case with label {absent[0]}, so it says little.")
    elif sureness < -_CLEARLY:
        warnings.append(
            f"The baseline ranks the labels backwards (AUC {auc:.2f}): a higher score must make "
            "label 1 more likely. Check which outcome is label 1; for a risk score, label 1 is the "
            'bad outcome and accept is "below".'
        )
    return warnings


def ranking(first: Floats, second: Floats) -> tuple[float, float]:
    """The chance that a score of the first outranks one of the second, and its z-score."""
    if not len(first) or not len(second):
        return 0.5, 0.0
    ordered = np.sort(second)
    beaten = np.searchsorted(ordered, first, "left") + np.searchsorted(ordered, first, "right")
    auc = float(beaten.mean()) / (2 * len(second))
    variance = (len(first) + len(second) + 1) / (12 * len(first) * len(second))
    return auc, (auc - 0.5) / math.sqrt(variance)
