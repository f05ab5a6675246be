import math
import pickle
from dataclasses import replace
from datetime import date, timedelta
from decimal import Decimal
from functools import cache, partial
from itertools import pairwise

import msgspec
import numpy as np
import pytest

import cfstream.planning
from cfstream.errors import CfstreamError
from cfstream.monitor.setup.baseline import Baseline
from cfstream.monitor.setup.settings import UNNAMED
from cfstream.planning.advice import advise
from cfstream.planning.planner import RUNS
from cfstream.planning.settings import PlanSettings
from cfstream.planning.start import PlanStart
from tests.support.planning import lender, monitor, planned, report, with_baseline

pytestmark = pytest.mark.slow


@cache
def usual():
    return planned(monitor())


def test_the_recommendation_meets_the_target_that_waiting_cannot():
    plan = usual()
    assert plan.feasible and plan.forecast and not plan.remedies
    assert plan.recommended.expected_eta <= plan.recommended.cautious_eta <= 0.08
    assert plan.current.expected_eta > 0.08
    assert 0 < plan.expected.arrivals <= plan.deadline.arrivals == 40_000
    assert 0 < plan.break_even_epsilon < plan.recommended.epsilon
    assert "forecast" in plan.summary


def test_the_frontier_trades_cost_for_eta_and_holds_the_recommendation():
    frontier = usual().frontier
    assert len(frontier) >= 5 and usual().recommended in frontier
    assert (frontier[0].epsilon, frontier[-1].epsilon) == (0, 1)
    for cheaper, dearer in pairwise(frontier):
        assert cheaper.expected_cost < dearer.expected_cost
        assert cheaper.cautious_eta > dearer.cautious_eta


def test_a_target_that_waiting_meets_needs_no_exploration():
    plan = planned(monitor(target_eta=0.2))
    assert (plan.recommended.epsilon, plan.recommended.expected_cost, plan.config) == (0, 0, None)


def test_a_monitor_that_has_met_its_target_is_told_to_stop_exploring():
    engine = monitor(replace(lender(), history=40_000), epsilon=0.5)
    plan = planned(engine)
    assert report(engine).status == "met"
    assert (plan.recommended.epsilon, plan.expected.arrivals) == (0, 0)
    assert "epsilon = 0.0" in plan.config and plan.current.expected_cost > 0


def test_a_monitor_that_follows_its_plan_is_told_to_carry_on():
    # The least ε is at the very margin, where any new case may tip it. This is one step above.
    found = planned(monitor(), runs=RUNS).recommended
    policy = {"epsilon": found.epsilon * 1.04, "explore_limit": found.explore_limit}
    engine = monitor(replace(lender(), history=2000), **policy)
    plan = planned(engine, arrivals=38_000, runs=RUNS)
    assert (plan.recommended, plan.config) == (plan.current, None)
    assert "No change is needed" in plan.summary


def test_a_policy_that_is_a_little_slow_is_offered_more_time():
    plan = planned(monitor(replace(lender(), history=10_000), epsilon=0.1), arrivals=10_000)
    assert plan.config is not None
    assert "With more time no change is needed" in plan.notes[0]


def test_a_risk_score_gets_the_mirrored_plan():
    baseline = monitor().specs[0].baseline
    mirrored = Baseline(-baseline.score, 1 - baseline.label)
    found = planned(with_baseline(mirrored, threshold=-0.5, accept="below")).recommended
    assert -found.explore_limit == pytest.approx(usual().recommended.explore_limit, abs=0.02)
    assert found.expected_cost == pytest.approx(usual().recommended.expected_cost, rel=0.12)


def test_a_budget_buys_as_much_as_the_plan_that_costs_it():
    budget = usual().recommended.expected_cost
    bought = planned(monitor(target_eta=None), budget=budget)
    assert bought.feasible and bought.recommended.expected_cost <= budget
    assert bought.recommended.cautious_eta == pytest.approx(0.08, rel=0.03)


def test_a_budget_too_small_to_help_is_not_spent():
    plan = planned(monitor(target_eta=None), budget=3)
    assert plan.recommended.epsilon == 0
    assert "buys nothing" in plan.summary


def test_a_budget_too_small_for_the_target_says_what_would_do():
    needed = usual().recommended.expected_cost
    plan = planned(monitor(), budget=0.6 * needed)
    more, looser = plan.remedies
    assert not plan.feasible
    assert (more.change, more.value) == ("budget", pytest.approx(needed, rel=0.01))
    assert looser.value > 0.08 and looser.forecast.expected_cost <= 0.6 * needed


def test_each_remedy_makes_the_plan_feasible_and_much_less_does_not():
    limits = {"arrivals": 8000, "max_epsilon": 0.25}
    plan = planned(monitor(), **limits)
    value = {remedy.change: remedy.value for remedy in plan.remedies}
    assert (plan.feasible, plan.recommended, plan.config) == (False, None, None)
    assert list(value) == ["arrivals", "baseline", "max_epsilon", "target_eta"]
    for key in ("arrivals", "max_epsilon"):
        assert planned(monitor(), **limits | {key: value[key]}).feasible
    assert planned(monitor(target_eta=value["target_eta"]), **limits).feasible
    assert not planned(monitor(), **limits | {"arrivals": int(0.8 * value["arrivals"])}).feasible

    def met(size):
        scenario, first = replace(lender(), arrivals=8000), monitor().specs[0].baseline
        found = next(remedy.forecast for remedy in plan.remedies if remedy.change == "baseline")
        policy = found.explore_limit, found.epsilon
        for run in range(10):
            score, label = scenario.draw(int(size) - 1000, np.random.default_rng(100 + run))
            larger = Baseline(np.append(first.score, score), np.append(first.label, label))
            yield scenario.meets(with_baseline(larger), *policy, (run,))

    assert sum(met(value["baseline"])) >= 8
    assert sum(met((1000 + value["baseline"]) / 2)) <= 4


def test_no_plan_goes_beyond_the_furthest_limit():
    plan = planned(monitor(), furthest_limit=0.4)
    further = next(remedy for remedy in plan.remedies if remedy.change == "furthest_limit")
    assert further.value < 0.4
    assert all(point.epsilon == 0 or point.explore_limit >= 0.4 for point in plan.frontier)
    assert "arrivals" not in [remedy.change for remedy in plan.remedies]


def test_missing_labels_are_named_when_they_are_what_stands_in_the_way():
    plan = planned(monitor(replace(lender(), history=10_000, missing=0.2)))
    fewer = next(remedy for remedy in plan.remedies if remedy.change == "missing_labels")
    assert fewer.value < 0.1


def test_with_no_deadline_the_plan_allows_time_for_a_modest_epsilon():
    plan = planned(monitor(target_eta=0.02), arrivals=None)
    assert plan.feasible and plan.recommended.epsilon <= 0.2
    assert "No deadline" in plan.notes[0]


@pytest.mark.parametrize(
    ("score", "label", "threshold"),
    [
        ([0.3], [0], 0.5),
        ([0.5] * 60, [0, 1] * 30, 0.5),
        (np.linspace(0, 1, 60), [1] * 60, 0.5),
        (np.linspace(0, 1, 60), [0, 1] * 30, 7.0),
        (np.linspace(-1, 1, 60) * 1e308, [0, 1] * 30, 0.0),
    ],
    ids=["one case", "one score", "one label", "none accepted", "huge scores"],
)
def test_an_odd_baseline_still_gets_an_answer(score, label, threshold):
    baseline = Baseline(np.array(score), np.array(label, np.int8))
    plan = planned(with_baseline(baseline, threshold=threshold), runs=9)
    assert plan.feasible or plan.remedies
    assert all(math.isfinite(point.expected_cost + point.cautious_eta) for point in plan.frontier)


def test_a_deadline_beyond_the_calendar_has_days_but_no_date():
    deadline = planned(monitor(target_eta=0.3), now=0, arrivals_per_day=0.001, runs=9).deadline
    assert (deadline.days, deadline.date) == (40_000_000, None)


def test_advice_is_the_same_in_another_process():
    question = PlanStart.of(monitor(replace(lender(), history=5000)), UNNAMED), PlanSettings()
    advice = advise(*question)
    assert pickle.loads(pickle.dumps(advise(*pickle.loads(pickle.dumps(question))))) == advice
    assert advice.recommendation.epsilon == advice.plan.recommended.epsilon > 0
    assert advice.recommendation.arrivals == advice.plan.deadline.arrivals


def test_advice_says_why_there_is_none():
    origin = PlanStart.of(monitor(), UNNAMED)
    hurried = advise(origin, PlanSettings(arrivals=100))
    assert hurried.recommendation is None and "More time" in hurried.sentence
    assert "arrivals_per_day" in advise(origin, PlanSettings(days=30)).sentence


def test_the_public_function_takes_numpy_values_and_a_cost_function():
    baseline = monitor().specs[0].baseline
    plan = cfstream.planning.plan(
        baseline.score,
        baseline.label == 1,
        threshold=np.float64(0.5),
        target_eta=0.08,
        arrivals=np.int64(40_000),
        cost=lambda scores, labels, amounts: 3.0 * (labels == 0),
    )
    assert plan.recommended.expected_cost == pytest.approx(3 * plan.recommended.expected_bad)
    assert msgspec.json.decode(msgspec.json.encode(plan), type=cfstream.planning.Plan) == plan


def test_the_public_function_takes_the_python_values_that_a_monitor_takes():
    baseline = monitor().specs[0].baseline
    plan = partial(cfstream.planning.plan, baseline.score, baseline.label, threshold=0.5)
    python = {"maturity": timedelta(days=30), "restart": date(2020, 1, 1), "delta": None}
    python |= {"target_eta": Decimal("0.08"), "tiers": [cfstream.Tier(epsilon=np.float32(0.25))]}
    toml = {"maturity": "30d", "restart": "2020-01-01", "tiers": [{"epsilon": 0.25}]}
    assert cfstream.Monitor(threshold=0.5, **python).report().target_eta == 0.08
    assert plan(arrivals=4e4, **python) == plan(arrivals=40_000, target_eta=0.08, **toml)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"labels": [0, 0.5]}, "0 or 1"),
        ({"scores": ["high", "low"]}, "scores must be numbers"),
        ({"scores": [[0.1, 0.9]]}, "flat"),
        ({"amounts": [1]}, "amounts"),
        ({"target_eta": None}, "target_eta"),
        ({"target": 0.1}, "target"),
        ({"arivals": 10}, 'did you mean "arrivals"'),
        ({"delta": np.array([0.1, 0.2])}, "delta"),
        ({"budget": -1}, "budget"),
        ({"arrivals": 0}, "arrivals"),
        ({"arrivals": 10, "days": 3}, "one of them"),
        ({"gain": 1}, "gain needs loss"),
        ({"loss": math.nan}, "loss"),
        ({"max_epsilon": 0}, "max_epsilon"),
        ({"furthest_limit": math.inf}, "furthest_limit"),
        ({"furthest_limit": 0.7}, "declined side"),
        ({"loss": 1e308}, "loss"),
        ({"arrivals_per_day": 1e-320}, "arrivals_per_day"),
    ],
)
def test_the_public_function_names_a_mistake(given, message):
    arguments = {"scores": [0.1, 0.9], "labels": [0, 1], "threshold": 0.5, "target_eta": 0.1}
    with pytest.raises(CfstreamError, match=message):
        cfstream.planning.plan(**arguments | given)


def test_a_cost_that_is_no_function_is_refused():
    with pytest.raises(CfstreamError, match="cost must be a function"):
        planned(monitor(), cost=5)
