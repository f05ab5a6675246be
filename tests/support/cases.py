"""Populations with a known truth, and their cases as an engine takes them."""

from dataclasses import dataclass

import msgspec
import numpy as np

from cfstream.events.batch import Batch, Categories
from cfstream.events.ids import digest_ids
from cfstream.monitor.engine import Engine, MonitorSpec
from cfstream.monitor.setup.baseline import Baseline
from cfstream.monitor.setup.settings import Settings
from tests.support.needs import adult_folder

START = 1_700_006_400  # 2023-11-15T00:00:00Z
DAY = 86_400


@dataclass
class Population:
    """Finite, and drawn from with replacement, so that every true figure is a count."""

    score: np.ndarray
    label: np.ndarray
    threshold: float

    def draw(self, rng, count):
        rows = rng.integers(len(self.score), size=count)
        return self.score[rows], self.label[rows]

    def baseline(self, rng, count=1000):
        return Baseline(*self.draw(rng, count))

    def shifted(self, deviations):
        return Population(self.score + deviations * self.score.std(), self.label, self.threshold)

    def cdf(self, label, at):
        scores = np.sort(self.score[self.label == label])
        return np.searchsorted(scores, at, "right") / len(scores)

    def error_rate(self, threshold=None):
        threshold = self.threshold if threshold is None else threshold
        return np.mean((self.score >= threshold) != self.label)

    def band_misses(self, report):
        def misses(label, band):
            truth = self.cdf(label, band.score)
            lower, upper = np.array(band.lower), np.array(band.upper)
            return bool(((truth < lower - 1e-9) | (truth > upper + 1e-9)).any())

        return any(misses(int(label), entry.band) for label, entry in report.labels.items())

    def error_misses(self, report):
        error = report.error_rate
        return not error.lower <= self.error_rate(report.policy.threshold) <= error.upper


def normal(share_good=0.25, size=50_000, threshold=1.5, digits=None):
    rng = np.random.default_rng(7)
    label = (rng.random(size) < share_good).astype(np.int8)
    score = rng.normal(1.8 * label)
    return Population(score if digits is None else score.round(digits), label, threshold)


def populations():
    return {
        "continuous": normal(),
        "tied": normal(threshold=1.0, digits=0),
        "rare": normal(share_good=0.01, threshold=2.0),
    }


def adult():
    path = adult_folder() / "scored.csv"
    score, label = np.loadtxt(path, delimiter=",", skiprows=1, usecols=(0, 1)).T
    return Population(score, label.astype(np.int8), 0.5)


def served(population, rng, count, chance=0.0, *, first=None, threshold=None, **columns):
    """Decisions with inline labels. `chance` of exploration may be a function of the scores."""
    score, label = population.draw(rng, count)
    disclosed = score >= (population.threshold if threshold is None else threshold)
    explored = ~disclosed & (rng.random(count) < (chance(score) if callable(chance) else chance))
    if first is not None:
        columns["digest"] = digest_ids(range(first, first + count))
    return Batch.of(
        score,
        label=np.where(disclosed | explored, label, -1).astype(np.int8),
        explored=explored.astype(np.int8),
        **columns,
    )


def batch_of(*events):
    """From dicts of well-formed fields; `time` is in days after START."""

    def column(name, absent, kind):
        return np.array([event.get(name, absent) for event in events], kind)

    return Batch.of(
        column("score", np.nan, float),
        digest=digest_ids([event.get("id") for event in events]),
        time=START + DAY * column("time", np.nan, float),
        propensity=column("propensity", np.nan, float),
        eligible=column("eligible", True, bool),
        monitor=Categories.of(event.get("monitor") for event in events),
        attributes={"group": Categories.of(event.get("group") for event in events)},
        **{name: column(name, -1, np.int8) for name in ("label", "explored", "accepted")},
    )


def spec_of(baseline=None, **settings):
    return MonitorSpec(msgspec.convert({"threshold": 0.5} | settings, Settings), baseline)


def engine_of(baseline=None, **settings):
    return Engine([spec_of(baseline, **settings)])


def feed(engine, *batches):
    """Ingest, move the clock, check, and return the first monitor's report."""
    for batch in batches:
        engine.ingest(batch)
    engine.advance()
    engine.check()
    return engine.snapshot().monitors[0]


def figures(engine):
    """All that may not depend on order, batches or restarts."""
    snapshot = engine.snapshot()
    keys = ("name", "segment", "window", "arrivals", "outcomes", "labels", "error_rate", "rates")
    return [{key: getattr(report, key) for key in keys} for report in snapshot.monitors]


def restored(engine, specs=None, **options):
    cases = list(engine.cases(changed_only=False))
    return Engine.restore(specs or engine.specs, engine.dump(), cases, **options)
