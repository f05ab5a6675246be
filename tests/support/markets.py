"""Lenders whose applicants are drawn month by month, served by a policy and monitored."""

from dataclasses import dataclass, field, replace
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from cfstream.events.batch import Batch, Categories
from cfstream.monitor.cohorts.figure_settings import FigureSettings, prices_of
from cfstream.monitor.cohorts.reading import TablesToRead, read
from cfstream.monitor.cohorts.reporter import CohortReporter, Selection
from cfstream.monitor.cohorts.targets.measuring import measure
from cfstream.monitor.counting.cohorts.kinds import Declared
from cfstream.monitor.engine import Engine
from cfstream.monitor.setup.baseline import Baseline
from cfstream.monitor.setup.calendar import Calendar
from cfstream.monitor.setup.oriented_policy import OrientedPolicy, facing_scores
from cfstream.monitor.setup.settings import Settings
from cfstream.monitor.setup.target import Target
from cfstream.monitor.spec import MonitorSpec
from cfstream.planning.cohorts.planner import plan_cohorts
from cfstream.planning.cohorts.question import CohortQuestion
from cfstream.planning.settings import PlanSettings
from cfstream.policy import Policy
from cfstream.times import parse_moment

MONTHS = Calendar("month")
FIRST = MONTHS.number(parse_moment("2024-01-01"))


class Applicants(NamedTuple):
    score: np.ndarray
    label: np.ndarray
    amount: np.ndarray
    challenger: np.ndarray


@dataclass(frozen=True)
class Market:
    draw: object
    """From a generator and a size to scores and labels."""
    settings: dict
    size: int = 5000
    sigma: float = 1.3
    """Of the amounts' logarithm."""

    def applicants(self, rng):
        size = rng.poisson(self.size)
        score, label = self.draw(rng, size)
        rival = (score + rng.normal(0.06 * (label - 0.5), 0.05)).round(4)
        amounts = rng.lognormal(8, self.sigma, size).round(2)
        return Applicants(score, label.astype(np.int8), amounts, rival)


def _credit(rng, size):
    score = expit(rng.normal(2.2, 1.0, size)).round(4)
    return score, rng.random(size) < score


def _fraud(rng, size):
    """A risk score that is no probability, and a fifth of the fraud looks like any other case."""
    label = rng.random(size) < 0.03
    shows = label & (rng.random(size) < 0.8)
    return expit(rng.normal(np.where(shows, 0.5, -3), 1.3)).round(4), label


def _scorecard(rng, size):
    """Points in steps of 10, and a bad rate that levels off."""
    score = np.round(rng.normal(640, 60, size), -1)
    return score, rng.random(size) > 0.02 + 0.5 * expit((570 - score) / 25)


def _with_arrears(rng, size):
    """Most applicants are much alike, and one in twenty is already behind on another loan."""
    odds = np.where(
        rng.random(size) < 0.05, rng.normal(-0.6, 0.5, size), rng.normal(1.9, 0.3, size)
    )
    return expit(odds).round(4), rng.random(size) < expit(odds)


BREAK_EVEN = Market(_with_arrears, {"threshold": 0.85, "gain": 0.12, "loss": 0.6})
"""A loan breaks even at a bad rate of 16.7%, which is about that of most declined cases."""
THIN_MARGIN = Market(_credit, {"threshold": 0.84, "gain": 0.12, "loss": 0.6})
"""Only the cases at the very threshold break even."""
STRICT = Market(_credit, {"threshold": 0.87, "gain": 0.12, "loss": 0.6})
"""The cases just under the threshold would earn a little."""
CREDIT = Market(_credit, {"threshold": 0.8, "gain": 0.05, "loss": 0.7})
FRAUD = Market(_fraud, {"threshold": 0.3, "accept": "below", "gain": 0.02, "loss": 1.0}, 20_000)
SCORECARD = Market(_scorecard, {"threshold": 620.0, "gain": 0.02, "loss": 0.7})


@dataclass
class Lender:
    market: Market
    rng: np.random.Generator
    more: dict = field(default_factory=dict)
    baseline: bool = False
    with_amounts: bool = True

    def __post_init__(self):
        self.settings, baseline = Settings(**self.market.settings | self.more), None
        if self.baseline:
            cases = self.market.applicants(self.rng)
            baseline = replace(Baseline.of(cases[:2]), amount=cases.amount)
        self.engine = Engine([MonitorSpec(self.settings, baseline)])
        self._months = count(FIRST)

    @property
    def plain(self):
        return Policy(self.settings.threshold, accept=self.settings.accept)

    def serve(self, policy=None, cases=None):
        """One month, to its end. Returns its applicants, and which of them were explored."""
        policy, month = policy or self.plain, next(self._months)
        cases = cases or self.market.applicants(self.rng)
        size, (accepted, chance) = len(cases.score), chances(policy, cases)
        explored = ~accepted & (self.rng.random(size) < chance)
        start, end = MONTHS.start(month), MONTHS.start(month + 1)
        batch = Batch.of(
            cases.score,
            digest=self.rng.integers(1, 2**63, size).astype(np.uint64),
            time=np.linspace(start, end - 1, size),
            label=np.where(accepted | explored, cases.label, -1).astype(np.int8),
            explored=explored.astype(np.int8),
            propensity=chance,
            challenger=cases.challenger,
            attributes={
                "region": Categories(np.arange(size, dtype=np.int32) % 3 // 2, ("south", "north"))
            },
            **({"amount": cases.amount} if self.with_amounts else {}),
        )
        assert not self.engine.ingest(batch).rejections
        self.engine.advance_to(end)
        self.engine.end_backlog()
        return cases, explored

    def bad(self, cases):
        return cases.label == (self.settings.accept == "below")

    def costs(self, cases):
        each = np.where(self.bad(cases), self.settings.loss, -self.settings.gain)
        return each * (cases.amount if self.with_amounts else 1)

    def cost(self, cases, explored):
        return float(self.costs(cases)[explored].sum())

    def cohort(self):
        report = CohortReporter().report(self.engine.cohort_sources(), Selection(latest=1))
        return report.monitors[0].cohorts[0]

    def figure(self, name):
        """The latest month's, without the work of its whole report."""
        kept = self.engine.cohort_sources()[0].counts.tables
        parts = [TablesToRead(kept[max(kept)], Declared(None, False, False, False))]
        prices = prices_of(self.settings, has_amounts=self.with_amounts)
        asked = FigureSettings.of(self.settings, (), prices, ended=not self.settings.reactive)
        return measure(name, parts, read(parts), asked, 1e-6, lambda: None).figure

    def plan(self, target, budget=None, cutoff=None, **settings):
        question = CohortQuestion(Target(**target), PlanSettings(**settings), budget, cutoff)
        return plan_cohorts(self.engine.cohort_sources()[0], question)

    def follow(self, policy, runs, figure=None):
        """Each run's cohort, or one figure, and its true cost, in a monitor of its own."""
        for _ in range(runs):
            alone = replace(self, baseline=False)
            cost = alone.cost(*alone.serve(policy))
            yield alone.cohort() if figure is None else alone.figure(figure), cost


def half_width(figure):
    return (figure.upper - figure.lower) / 2


def chances(policy, cases):
    """Whether the threshold accepts each case, and its chance of being accepted."""
    rule, facing = OrientedPolicy.of(policy), facing_scores(cases.score, policy.accept)
    accepted = facing >= rule.threshold
    return accepted, np.where(accepted, 1.0, rule.chance(facing, cases.amount))


class Year(NamedTuple):
    costs: list
    misses: dict


def steered_year(seed, budget, plan_every=3):
    """From a month without exploration, with a safe budget for each month."""
    lender = Lender(replace(CREDIT, size=2000), np.random.default_rng(seed))
    lender.serve()
    year = Year([], {"bad_amount_declined": [], "bad_rate": [], "good_turned_away": []})
    for month in range(12):
        if month % plan_every == 0:
            plan = lender.plan(
                {"figure": "bad_amount_declined", "within": 0}, budget, safe_budget=True
            )
        cases, explored = lender.serve(plan.recommended.policy.policy())
        year.costs.append(lender.cost(cases, explored))
        bad, declined = lender.bad(cases), cases.score < lender.settings.threshold
        truths = cases.amount[bad & declined].sum(), bad.mean(), declined[~bad].mean()
        for (name, misses), true in zip(year.misses.items(), truths, strict=True):
            figure = lender.figure(name)
            misses.append(not figure.lower - 1e-6 <= true <= figure.upper + 1e-6)
    return year
