"""Card payments with a known truth: rare fraud, late chargebacks and a model that is retrained."""

from dataclasses import dataclass

import numpy as np

from cfstream.events.batch import Batch, Categories
from cfstream.times import parse_moment
from tests.support.cases import DAY
from tests.support.cohorts import Book, digests

NEW_YEAR = parse_moment("2024-01-01")
THRESHOLD = 0.05
FRAUD = 0.005
LONGEST_DELAY = 60
PRICES = {"gain": 0.02, "loss": 1.0}
SETTINGS = PRICES | {
    "threshold": THRESHOLD,
    "accept": "below",
    "missing_label": 0,
    "maturity": f"{LONGEST_DELAY}d",
    "retrained": True,
    "reactive": True,
}
"""Each week's model learns from the chargebacks so far, so coins change later scores."""

_SIGNS = np.array([1.7, 1.3, 0.9])
"""How far fraud moves each feature."""


@dataclass
class Payments:
    book: Book
    coins: np.ndarray
    time: np.ndarray
    charged_back: np.ndarray
    """When, or infinity."""

    def decisions(self, since=-np.inf, until=np.inf):
        book, kept = self.book, (self.time >= since) & (self.time < until)
        columns = book.columns | {
            "digest": digests(0, len(kept)),
            "time": self.time,
            "explored": self.coins.astype(np.int8),
            "propensity": book.propensity,
        }
        columns = {name: each[kept] for name, each in columns.items()}
        sizes = Categories(is_large(columns["amount"]).astype(np.int32), ("small", "large"))
        return Batch.of(book.score[kept], attributes={"size": sizes}, **columns)

    def chargebacks(self, since=-np.inf, until=np.inf):
        kept = (self.charged_back >= since) & (self.charged_back < until)
        return Batch.of(
            np.full(kept.sum(), np.nan),
            digest=digests(0, len(kept))[kept],
            time=self.charged_back[kept],
            label=np.ones(kept.sum(), np.int8),
        )

    def feed(self, engine, since=-np.inf, until=np.inf):
        """The events between two times. The clock moves to the second, or past every maturity."""
        engine.ingest(self.decisions(since, until))
        engine.ingest(self.chargebacks(since, until))
        engine.advance_to(min(until, self.time[-1] + DAY * (LONGEST_DELAY + 100)))
        engine.check()
        return engine

    def during(self, cohort):
        """The book of a cohort of the report."""
        book = self.book
        kept = (self.time >= parse_moment(cohort.start)) & (self.time < parse_moment(cohort.end))
        columns = {name: each[kept] for name, each in book.columns.items()}
        return Book(
            book.score[kept], book.label[kept], book.chance[kept], THRESHOLD, "below", columns
        )


def is_large(amounts):
    """The segment that a payment's `size` names."""
    return amounts > 50


def simulated_payments(seed=0, days=366, per_day=1000, attack=None, *, retrain=True):
    """From `NEW_YEAR` on. `attack` is a range of days with four times the fraud among the allowed.

    The attack's payments look like good ones. Without `retrain`, no coin changes any score.
    """
    rng, count = np.random.default_rng(seed), days * per_day
    day = np.sort(rng.uniform(0, days, count))
    label = rng.random(count) < FRAUD
    features = rng.normal(size=(count, len(_SIGNS))) + np.outer(label, _SIGNS)
    if attack is not None:
        allowed = _scores(features, _SIGNS) < THRESHOLD
        during = (day >= attack.start) & (day < attack.stop)
        label |= during & allowed & (rng.random(count) < 3 * label[allowed].mean())
    amount = (20 * (1 + rng.pareto(1.4, count)) * (1 + 2 * label)).round(2)
    delay = np.minimum(1 + rng.gamma(2, 9, count), LONGEST_DELAY - 1)
    toss = rng.random(count)

    score, chance, paid = np.zeros(count), np.zeros(count), np.zeros(count, bool)
    weights = _SIGNS
    for week in range(0, days, 7):
        now = slice(*np.searchsorted(day, [week, week + 7]))
        if retrain:
            known = np.flatnonzero(paid & label & (day + delay < week))[-300:]
            worth = 1 / np.where(score[known] < THRESHOLD, 1, chance[known])
            weights = (300 * _SIGNS + worth @ features[known]) / (300 + worth.sum())
        score[now] = _scores(features[now], weights)
        chance[now] = np.clip(0.5 * (1 - score[now]) * (40 / amount[now]) ** 0.5, 0.02, 0.6)
        paid[now] = (score[now] < THRESHOLD) | (toss[now] < chance[now])

    rival = _scores(features + rng.normal(0, 0.3, features.shape), _SIGNS)
    columns = {"amount": amount, "challenger": rival}
    book = Book(score, label.astype(np.int8), chance, THRESHOLD, "below", columns)
    charged_back = np.where(paid & label, NEW_YEAR + DAY * (day + delay), np.inf)
    return Payments(book, paid & ~book.accepted, NEW_YEAR + DAY * day, charged_back)


def _scores(features, weights):
    """The chance of fraud, if `weights` is how far fraud moves each feature."""
    log_odds = features @ weights - weights @ weights / 2 + np.log(FRAUD / (1 - FRAUD))
    return 1 / (1 + np.exp(-log_odds))
