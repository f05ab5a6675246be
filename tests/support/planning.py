"""Monitors to plan for, drawn from known populations."""

import tomllib
from dataclasses import replace
from functools import cache

import msgspec
import numpy as np

from cfstream.config.addressed import delivered
from cfstream.monitor.engine import Engine, MonitorSpec
from cfstream.monitor.setup.settings import UNNAMED, Settings
from cfstream.planning.planner import Question, make_plan
from cfstream.planning.settings import PlanSettings
from cfstream.planning.start import PlanStart
from tests.support.scenarios import Scenario

QUICK = 19
"""Runs enough for tests of what a plan says, as against how often it comes true."""


@cache
def lender():
    """Scores are calibrated chances, and mostly so low that the best plan has a limit."""
    rng = np.random.default_rng(7)
    score = rng.beta(0.3, 1.1, 100_000)
    label = (rng.random(len(score)) < score).astype(np.int8)
    return Scenario("Lender", score, label, 1000, 40_000, {"threshold": 0.5, "target_eta": 0.08})


def monitor(scenario=None, seed=0, **settings):
    scenario = scenario or lender()
    return scenario.varied(scenario.name, settings).monitor(np.random.default_rng(seed))


def planned(engine, budget=None, cost=None, now=None, runs=QUICK, **plan_settings):
    if "days" not in plan_settings:
        plan_settings.setdefault("arrivals", lender().arrivals)
    question = Question(PlanSettings(**plan_settings), budget, cost, runs)
    return make_plan(PlanStart.of(engine, UNNAMED, now), question)


def with_baseline(baseline, **settings):
    return Engine([MonitorSpec(Settings(**lender().settings | settings), baseline)])


def pasted(spec, lines):
    """The spec after a user has followed the comments in a plan's config lines."""
    table = msgspec.to_builtins(spec.settings)
    change = tomllib.loads(lines)
    if dated := change.pop("monitor", None):
        change["policy"] = [*table["policy"], *dated["policy"]]
    else:
        table |= {"epsilon": 0.0, "explore_limit": None, "tiers": ()}
    (table,) = delivered([table | change])
    return replace(spec, settings=msgspec.convert(table, Settings))


def report(engine):
    return engine.snapshot().monitors[0]


def worst_eta(engine):
    return max(label.certified.eta for label in report(engine).labels.values())
