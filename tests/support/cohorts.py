"""Fixed sets of cases with a known truth, each logged again and again with new coins."""

from dataclasses import dataclass, field

import numpy as np
from scipy.stats import rankdata

from cfstream.events.batch import Batch
from cfstream.monitor.cohorts.reporter import CohortReporter, Selection
from tests.support.cases import DAY, START


@dataclass
class Book:
    """One cohort's cases. `chance` applies on the declined side."""

    score: np.ndarray
    label: np.ndarray
    chance: np.ndarray | float
    threshold: float = 0.5
    accept: str = "above"
    columns: dict = field(default_factory=dict)

    @property
    def accepted(self):
        return (self.score >= self.threshold) == (self.accept == "above")

    @property
    def propensity(self):
        return np.where(self.accepted, 1.0, self.chance)

    def toss(self, rng):
        return ~self.accepted & (rng.random(len(self.score)) < self.propensity)

    def logged(self, coins, day=0, **columns):
        """Decisions with ids of their own for each day, and inline labels where they are seen."""
        count = len(self.score)
        given = {
            "digest": digests(day, count),
            "time": START + DAY * (day + np.linspace(0, 0.5, count)),
            "label": np.where(self.accepted | coins, self.label, -1).astype(np.int8),
            "explored": coins.astype(np.int8),
            "propensity": self.propensity,
        }
        return Batch.of(self.score, **(given | self.columns | columns))

    def truth(self):
        """Each figure from its definition. One that is undefined is NaN."""
        score, label, accepted = self.score, self.label == 1, self.accepted
        bad, positive = label == (self.accept == "below"), score >= self.threshold
        ones, zeros = np.sort(score[label]), np.sort(score[~label])
        auc = ks = np.nan
        if len(ones) and len(zeros):
            auc = (rankdata(score)[label].mean() - (len(ones) + 1) / 2) / len(zeros)
            ks = np.abs(cdf(ones, score) - cdf(zeros, score)).max()
        return {
            "bad_rate": bad.mean(),
            "acceptance_rate": accepted.mean(),
            "error_rate": (positive != label).mean(),
            "precision": mean(label[positive]),
            "recall": mean(positive[label]),
            "false_positive_rate": mean(positive[~label]),
            "bad_rate_accepted": mean(bad[accepted]),
            "bad_rate_declined": mean(bad[~accepted]),
            "good_turned_away": mean(~accepted[~bad]),
            "bad_cases_accepted": mean(accepted[bad]),
            "auc": auc,
            "gini": 2 * auc - 1,
            "ks": ks,
            "calibration_gap": score.mean() - label.mean()
            if 0 <= score.min() <= score.max() <= 1
            else np.nan,
        }

    def misses(self, cohort):
        """Whether each figure, band and distribution of a cohort's entry misses its truth."""
        found = {name: missed(cohort.figures[name], true) for name, true in self.truth().items()}
        bad = self.label == (self.accept == "below")
        for band in cohort.bands:
            inside = (self.score >= _or(band.start, -np.inf)) & (self.score < _or(band.end, np.inf))
            assert band.cases == inside.sum()
            found[f"band from {band.start}"] = missed(band.bad_rate, mean(bad[inside]))
        found["distributions"] = False
        for label, band in cohort.labels.items():
            if len(own := np.sort(self.score[self.label == int(label)])):
                true = cdf(own, band.score)
                outside = (true < np.array(band.lower) - 1e-9) | (
                    true > np.array(band.upper) + 1e-9
                )
                found["distributions"] |= bool(outside.any())
        return found


def lender(count=1500, chance=0.2, seed=0, *, base=0.0, digits=None, **more):
    """`base` moves the log-odds of label 1. `chance` may be a function of the scores."""
    rng = np.random.default_rng(seed)
    score = rng.beta(2, 2, count)
    odds = np.exp(base) * score / (1 - score)
    label = (rng.random(count) < odds / (1 + odds)).astype(np.int8)
    score = score if digits is None else score.round(digits)
    return Book(score, label, chance(score) if callable(chance) else chance, **more)


def digests(day, count):
    return (np.arange(count, dtype=np.uint64) + np.uint64((day << 24) + 1)) * np.uint64(
        0x9E3779B97F4A7C15
    )


def cohorts_of(engine, days=10_000, **selection):
    """The first monitor's entry, with the clock this many days after START."""
    engine.advance_to(START + DAY * days)
    engine.check()
    return CohortReporter().report(engine.cohort_sources(), Selection(**selection)).monitors[0]


def missed(figure, truth):
    if np.isnan(truth):
        return False
    return figure is None or not figure.lower - 1e-8 <= truth <= figure.upper + 1e-8


def mean(values):
    return values.mean() if len(values) else np.nan


def cdf(ordered, at):
    return np.searchsorted(ordered, at, "right") / len(ordered)


def _or(edge, otherwise):
    return otherwise if edge is None else edge
