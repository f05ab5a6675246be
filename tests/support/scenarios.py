"""Known populations to plan for, and plans followed through the real monitor."""

import time
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from cfstream.events.batch import Batch
from cfstream.monitor.engine import Engine, MonitorSpec
from cfstream.monitor.figures.status import judged_eta, judged_labels
from cfstream.monitor.setup.baseline import Baseline
from cfstream.monitor.setup.settings import UNNAMED, Settings
from cfstream.planning.planner import RUNS, Question, make_plan
from cfstream.planning.settings import PlanSettings
from cfstream.planning.start import PlanStart

# The search stops once it knows a limit's cheapest ε to within this factor.
RESOLUTION = 1.02


@dataclass(frozen=True)
class Scenario:
    name: str
    score: np.ndarray
    label: np.ndarray
    baseline_size: int
    arrivals: int
    settings: dict
    history: int = 0
    """Arrivals that the monitor has read before the plan is made."""
    missing: float = 0.0

    def varied(self, name, settings=(), **changes):
        return replace(self, name=name, settings=self.settings | dict(settings), **changes)

    def draw(self, size, rng):
        rows = rng.integers(len(self.score), size=size)
        return self.score[rows], self.label[rows]

    def baseline(self, rng):
        """With at least 50 cases of each label."""
        if self.settings.get("stratified_baseline"):
            groups = (np.flatnonzero(self.label == label) for label in (0, 1))
            rows = np.concatenate([rng.choice(group, self.baseline_size // 2) for group in groups])
            return Baseline(self.score[rows], self.label[rows])
        while self.baseline_size:
            score, label = self.draw(self.baseline_size, rng)
            if np.bincount(label, minlength=2).min() >= 50:
                return Baseline(score, label)
        return None

    def monitor(self, rng):
        """As it stands when the plan is made."""
        settings = Settings(**self.settings)
        engine = Engine([MonitorSpec(settings, self.baseline(rng))])
        if self.history:
            engine.ingest(self.events(settings.explore_limit, settings.epsilon, self.history, rng))
        return engine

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
        labelled = (disclosed | explored) & (rng.random(size) >= self.missing)
        label = np.where(labelled, label, -1).astype(np.int8)
        return Batch.of(score, label=label, explored=explored.astype(np.int8))

    def meets(self, monitor, limit, epsilon, seed):
        return self.eta(monitor, limit, epsilon, seed) <= self.settings["target_eta"]

    def eta(self, monitor, limit, epsilon, seed, switched_off=()):
        """What decides the status of a copy of the monitor, after one run under a policy."""
        policy = {"explore_limit": limit, "epsilon": epsilon} | dict.fromkeys(switched_off, False)
        spec = replace(monitor.specs[0], settings=Settings(**self.settings | policy))
        engine = Engine([spec])
        if self.history:
            engine = Engine.restore([spec], monitor.dump(), (), adopt=True)
        events = self.events(limit, epsilon, self.arrivals, np.random.default_rng(seed))
        engine.ingest(events, "planned", seed=1 + seed[-1])
        evidence, settings = engine.scope(UNNAMED).evidence, spec.settings
        return max(judged_eta(evidence, label, settings) for label in judged_labels(settings))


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


def best_cost(scenario, monitor, limits, runs, seed, ceiling):
    """The least cost, up to a ceiling, at which a limit meets the target in 9 runs out of 10."""
    seeds = [(*seed, run) for run in range(runs)]

    def passes(limit, epsilon):
        missed = 0
        for run in list(seeds):
            if not scenario.meets(monitor, limit, epsilon, run):
                # A run that misses once is likely to again, so asking it first saves time.
                seeds.insert(0, seeds.pop(seeds.index(run)))
                missed += 1
                if missed > runs // 10:
                    return False
        return True

    if passes(None, 0.0):
        return 0.0
    best = ceiling
    for limit in limits:
        whole = max(scenario.true_cost(limit, 1.0), 1e-9)
        enough = min(1.0, best / whole / RESOLUTION)
        if not passes(limit, enough):
            continue
        too_little = enough / 1.1
        while passes(limit, too_little):
            enough, too_little = too_little, too_little / 1.2
        while enough / too_little > RESOLUTION:
            middle = (enough * too_little) ** 0.5
            too_little, enough = (too_little, middle) if passes(limit, middle) else (middle, enough)
        best = whole * enough
    return best


@dataclass(frozen=True)
class Trial:
    met: float
    """The share of runs that met the target by following the plan."""
    eta_accuracy: float
    """The forecast of the median η, over the median of those runs."""
    cost: float
    forecast_cost: float
    best_cost: float
    seconds: float


def trials(
    scenario, baselines, runs, searched=0, limits=40, forecast_runs=RUNS, seed=0
) -> Iterator[Trial]:
    """The best policy is searched for with the first `searched` baselines."""
    for index in range(baselines):
        monitor = scenario.monitor(np.random.default_rng((seed, index)))
        started = time.process_time()
        question = Question(PlanSettings(arrivals=scenario.arrivals), runs=forecast_runs)
        plan = make_plan(PlanStart.of(monitor, UNNAMED), question)
        seconds = time.process_time() - started
        if plan.recommended is None:
            raise RuntimeError(f"{scenario.name}: {plan.summary}")
        policy = plan.recommended.explore_limit, plan.recommended.epsilon
        off = [key for key, value in tomllib.loads(plan.config or "").items() if value is False]
        etas = [scenario.eta(monitor, *policy, (seed, index, 0, run), off) for run in range(runs)]
        met = float(np.mean(np.array(etas) <= plan.target_eta))
        accuracy = plan.recommended.expected_eta / float(np.median(etas))
        cost, best = scenario.true_cost(*policy), np.nan
        if index < searched:
            tried = [policy[0], *limits_to_try(scenario, monitor.specs[0].baseline, limits)]
            best = best_cost(scenario, monitor, tried, runs, (seed, index, 1), 1.1 * cost)
        yield Trial(met, accuracy, cost, plan.recommended.expected_cost, best, seconds)


def variants(base):
    """Other kinds of monitor, on one population."""
    prevalence = float(base.label.mean())
    pure = {"epsilon": 0.02}
    return [
        base.varied("Running", history=30_000),
        base.varied("Running, exploring", pure, history=30_000),
        base.varied("No baseline", baseline_size=0, history=30_000),
        base.varied("2% of labels missing", history=30_000, missing=0.02),
        base.varied(
            "Stratified",
            {"stratified_baseline": True, "prevalence": prevalence, "target_eta": 0.05},
        ),
        base.varied("Theorem", {"method": "theorem", "target_eta": 0.04}),
        base.varied("Single look", {"single_look": True}),
        base.varied("Fixed cut-offs", {"fixed_cutoffs": True, "target_eta": 0.06}),
        base.varied("Half sampled", {"sample": 0.5}),
        base.varied(
            "Retrained",
            {"retrained": True, "epsilon": 0.1, "target_eta": 0.015},
            baseline_size=0,
            history=10_000,
        ),
    ]
