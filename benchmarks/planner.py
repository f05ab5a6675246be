"""Does a plan meet its target, and how near the best policy's cost does it come?

Each baseline is drawn from a known population. Its plan is followed through the real monitor, and
compared with the cheapest policy that a search over simulated runs of that population finds.
"""

import argparse
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.special import expit

from cfstream.monitor.baseline import Baseline
from cfstream.monitor.batch import Batch
from cfstream.monitor.engine import Detail, Engine, MonitorSpec
from cfstream.monitor.settings import Settings
from cfstream.planning import plan

# The search stops once it knows a limit's cheapest ε to within this factor.
RESOLUTION = 1.02


@dataclass(frozen=True)
class Scenario:
    name: str
    score: np.ndarray
    label: np.ndarray
    baseline_size: int
    arrivals: int
    settings: dict = field(default_factory=dict)

    def draw(self, size, rng):
        rows = rng.integers(len(self.score), size=size)
        return self.score[rows], self.label[rows]

    def baseline(self, rng):
        """With at least 50 cases of each label."""
        while True:
            score, label = self.draw(self.baseline_size, rng)
            if np.bincount(label, minlength=2).min() >= 50:
                return Baseline(score, label)

    def within(self, score, limit):
        if limit is None:
            return np.ones(len(score), bool)
        return score < limit if self.settings.get("accept") == "below" else score >= limit

    def true_cost(self, limit, epsilon):
        """The bad cases that exploration is expected to accept."""
        bad = self.label == (self.settings.get("accept") == "below")
        declined = ~self.within(self.score, self.settings["threshold"])
        return epsilon * self.arrivals * np.mean(bad & declined & self.within(self.score, limit))

    def events(self, limit, epsilon, size, rng):
        score, label = self.draw(size, rng)
        disclosed = self.within(score, self.settings["threshold"])
        explored = ~disclosed & self.within(score, limit) & (rng.random(size) < epsilon)
        return Batch.of(
            score,
            label=np.where(disclosed | explored, label, -1).astype(np.int8),
            explored=explored.astype(np.int8),
        )

    def meets(self, baseline, limit, epsilon, seed):
        """Whether the monitor says so, after one run under a policy."""
        settings = Settings(**self.settings, explore_limit=limit, epsilon=epsilon)
        engine = Engine([MonitorSpec(settings, baseline)])
        events = self.events(limit, epsilon, self.arrivals, np.random.default_rng(seed))
        engine.ingest(events, salt=seed[-1])
        return engine.snapshot(Detail.METRICS).monitors[0].status == "met"


def adult(path):
    score, label = np.loadtxt(path, delimiter=",", skiprows=1, usecols=(0, 1), unpack=True)
    settings = {"threshold": 0.5, "target_eta": 0.08}
    return Scenario("Adult", score, label.astype(np.int8), 1000, 45_000, settings)


def scorecard():
    """Points in steps of 10, and a bad rate that levels off instead of following a logistic."""
    rng = np.random.default_rng(1)
    score = np.round(rng.normal(640, 60, 200_000), -1)
    label = rng.random(len(score)) > 0.02 + 0.5 * expit((570 - score) / 25)
    settings = {"threshold": 620.0, "target_eta": 0.08}
    return Scenario("Scorecard", score, label.astype(np.int8), 1000, 40_000, settings)


def fraud():
    """A risk score, 3% fraud, and a fifth of that fraud looking like any other case."""
    rng = np.random.default_rng(2)
    label = rng.random(200_000) < 0.03
    shows = label & (rng.random(len(label)) < 0.8)
    score = expit(rng.normal(np.where(shows, 0.5, -3), 1.3))
    settings = {"threshold": 0.3, "accept": "below", "target_eta": 0.12}
    return Scenario("Fraud", score, label.astype(np.int8), 2500, 60_000, settings)


def limits_to_try(scenario, baseline, count):
    """Pure exploration, and limits spread over the baseline's declined cases of each label."""
    declined = ~scenario.within(baseline.score, scenario.settings["threshold"])
    shares = np.linspace(0, 1, count // 2 + 2)[1:-1]
    by_label = [baseline.score[declined & (baseline.label == label)] for label in (0, 1)]
    spread = [np.quantile(scores, shares, method="nearest") for scores in by_label if len(scores)]
    return [None, *(set(np.concatenate(spread).tolist()) - {scenario.settings["threshold"]})]


def best_cost(scenario, baseline, limits, runs, seed):
    """The least cost at which any of the limits meets the target in nine runs out of ten."""
    seeds = [(*seed, run) for run in range(runs)]

    def passes(limit, epsilon):
        missed = 0
        for run in list(seeds):
            if not scenario.meets(baseline, limit, epsilon, run):
                # A run that misses once is likely to again, so asking it first saves time.
                seeds.insert(0, seeds.pop(seeds.index(run)))
                missed += 1
                if missed > runs // 10:
                    return False
        return True

    if passes(None, 0.0):
        return 0.0
    best = np.inf
    for limit in limits:
        whole = max(scenario.true_cost(limit, 1.0), 1e-9)
        enough = min(1.0, best / whole / RESOLUTION)
        if not passes(limit, enough):
            continue
        too_little = enough / 1.3
        while passes(limit, too_little):
            enough, too_little = too_little, too_little / 2
        while enough / too_little > RESOLUTION:
            middle = (enough * too_little) ** 0.5
            too_little, enough = (too_little, middle) if passes(limit, middle) else (middle, enough)
        best = whole * enough
    return best


@dataclass(frozen=True)
class Trial:
    met: float
    """The share of runs that met the target by following the plan."""
    cost: float
    forecast_cost: float
    best_cost: float
    seconds: float


def trials(scenario, baselines, runs, limits, seed=0) -> Iterator[Trial]:
    """With no limits to try, the search for the best policy is left out."""
    for index in range(baselines):
        baseline = scenario.baseline(np.random.default_rng((seed, index)))
        started = time.process_time()
        found = plan(
            baseline.score, baseline.label, arrivals=scenario.arrivals, **scenario.settings
        )
        seconds = time.process_time() - started
        if found.recommended is None:
            raise RuntimeError(f"{scenario.name}: {found.summary}")
        policy = found.recommended.explore_limit, found.recommended.epsilon
        met = [scenario.meets(baseline, *policy, (seed, index, 0, run)) for run in range(runs)]
        best = np.nan
        if limits:
            tried = [policy[0], *limits_to_try(scenario, baseline, limits)]
            best = best_cost(scenario, baseline, tried, runs, (seed, index, 1))
        cost = scenario.true_cost(*policy)
        yield Trial(float(np.mean(met)), cost, found.recommended.expected_cost, best, seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--adult", type=Path, help="a CSV whose first columns are score and label")
    parser.add_argument("--baselines", type=int, default=20)
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--limits", type=int, default=40)
    options = parser.parse_args()
    print("population  met    worst  cost/best  median  worst  forecast/true cost  plan, CPU s")
    for scenario in [*([adult(options.adult)] if options.adult else []), scorecard(), fraud()]:
        done = list(trials(scenario, options.baselines, options.runs, options.limits))
        met, cost, forecast, best, seconds = np.array([list(vars(t).values()) for t in done]).T
        # Where the best policy is free, a plan that is free too is as good.
        ratios, accuracy = (cost + 1e-9) / (best + 1e-9), (forecast + 1e-9) / (cost + 1e-9)
        print(
            f"{scenario.name:<10}  {met.mean():.3f}  {met.min():.2f}   "
            f"{cost.sum() / best.sum():<9.2f}  {np.median(ratios):<6.2f}  {ratios.max():<5.2f}  "
            f"{accuracy.min():.2f} to {accuracy.max():<10.2f}  {seconds.max():.1f} at most",
            flush=True,
        )


if __name__ == "__main__":
    main()
