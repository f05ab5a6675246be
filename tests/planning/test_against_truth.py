"""A small version of benchmarks/planner.py: plans are followed through the real monitor."""

import numpy as np
import pytest

from tests.support.needs import adult_folder
from tests.support.planning import lender, monitor, planned
from tests.support.scenarios import adult, fraud, scorecard, trials, variants

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "scenario",
    [scorecard, fraud, lambda: adult(adult_folder() / "scored.csv")],
    ids=["scorecard", "fraud", "adult"],
)
def test_following_the_plan_meets_the_target(scenario):
    # Runs from one baseline share its luck, so it is the number of baselines that counts.
    done = list(trials(scenario(), baselines=20, runs=3))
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
        scenario.name: list(trials(scenario, baselines=3, runs=3, forecast_runs=29))
        for scenario in variants(lender())
    }
    # One baseline in ten misleads, so the share that meets the target is taken over all kinds.
    assert np.mean([trial.met for each in done.values() for trial in each]) >= 0.8
    for name, each in done.items():
        assert all(trial.cost > 0 for trial in each), name
        assert np.mean([t.eta_accuracy for t in each]) == pytest.approx(1, abs=0.08), name
        assert np.mean([t.forecast_cost / t.cost for t in each]) == pytest.approx(1, abs=0.2), name
