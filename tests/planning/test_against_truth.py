"""A small version of benchmarks/planner.py: plans are followed through the real monitor."""

import numpy as np
import pytest

from benchmarks.planner import adult, fraud, scorecard, trials, variants
from tests.support.needs import adult_folder
from tests.support.planning import lender, monitor, planned


@pytest.mark.parametrize(
    "scenario",
    [scorecard, fraud, lambda: adult(adult_folder() / "scored.csv")],
    ids=["scorecard", "fraud", "adult"],
)
def test_following_the_plan_meets_the_target(scenario):
    done = list(trials(scenario(), baselines=4, runs=10))
    assert np.mean([trial.met for trial in done]) >= 0.85
    assert sum(t.forecast_cost for t in done) == pytest.approx(sum(t.cost for t in done), rel=0.2)


def test_the_plan_costs_little_more_than_the_best_policy():
    done = list(trials(lender(), baselines=1, runs=10, searched=1, limits=8))
    assert 0 < sum(trial.cost for trial in done) <= 1.25 * sum(trial.best_cost for trial in done)


def test_a_third_less_exploration_than_planned_misses_the_target():
    engine = monitor()
    found = planned(engine).recommended
    policy = found.explore_limit, found.epsilon * 2 / 3
    assert sum(lender().meets(engine, *policy, (0, run)) for run in range(10)) <= 2


def test_plans_for_other_kinds_of_monitor_come_true_too():
    done = {
        scenario.name: next(trials(scenario, baselines=1, runs=5, forecast_runs=29))
        for scenario in variants(lender())
    }
    # One baseline in ten misleads, so the share that meets the target is taken over all kinds.
    assert np.mean([trial.met for trial in done.values()]) >= 0.8
    for name, trial in done.items():
        assert trial.cost > 0, name
        assert trial.eta_accuracy == pytest.approx(1, abs=0.08), name
        assert trial.forecast_cost == pytest.approx(trial.cost, rel=0.2), name
