from dataclasses import replace

import numpy as np
import pytest

from cfstream.errors import CfstreamError
from cfstream.monitor.setup.baseline import Baseline
from cfstream.monitor.setup.settings import UNNAMED
from cfstream.planning.forecast.forecaster import AVERAGE_RUN, Exploration, Forecaster
from cfstream.planning.forecast.score_bins import ScoreBins
from cfstream.planning.start import PlanStart
from tests.support.planning import lender, monitor, with_baseline, worst_eta
from tests.support.scenarios import fraud, scorecard

PURE = Exploration(-np.inf, 0.2)


def forecaster(engine, arrivals=40_000, runs=19, **changes):
    origin = replace(PlanStart.of(engine, UNNAMED), **changes)
    cells = ScoreBins.of(origin.evidence, origin.policy, None)
    return Forecaster.of(origin, cells, runs, arrivals)


@pytest.mark.parametrize(
    ("scenario", "policy"),
    [
        (lender(), {}),
        (lender(), {"epsilon": 0.2}),
        (lender(), {"epsilon": 1.0}),
        (lender(), {"epsilon": 0.2, "explore_limit": 0.1}),
        (replace(lender(), baseline_size=0), {"epsilon": 0.2}),
        (scorecard(), {"epsilon": 0.2}),
    ],
)
def test_the_forecast_for_no_further_arrival_is_what_the_monitor_says(scenario, policy):
    engine = monitor(replace(scenario, history=45_000), **policy)
    now = forecaster(engine, arrivals=0)
    assert 0.99 < now.eta(AVERAGE_RUN, now.current) / worst_eta(engine) < 1.02


def test_runs_differ_as_much_as_the_baseline_leaves_open():
    baseline = lender().baseline(np.random.default_rng(0))
    joint = forecaster(with_baseline(baseline), runs=400).populations.joint
    good, share = joint[1:, 1].sum(axis=1), baseline.label.mean()
    assert good.mean() == pytest.approx(share, abs=0.005)
    assert good.std() == pytest.approx(np.sqrt(share * (1 - share) / 1000), rel=0.15)


def test_a_new_limit_gets_only_the_delta_that_is_left():
    def eta(**policy):
        return forecaster(monitor(replace(lender(), history=50), **policy)).eta(AVERAGE_RUN, PURE)

    assert eta(epsilon=0.5, explore_limit=0.4) > 1.05 * eta(epsilon=0.2)


def test_cases_that_have_yet_to_mature_count_toward_the_target():
    engine = monitor(replace(lender(), history=10_000), epsilon=0.2)
    waiting = forecaster(engine, arrivals=0, immature=(30_000,)).eta(AVERAGE_RUN, PURE)
    assert waiting == pytest.approx(forecaster(engine, 30_000).eta(AVERAGE_RUN, PURE), rel=0.02)
    assert waiting < 0.7 * worst_eta(engine)


def stratified(**settings):
    scenario = lender().varied("Stratified", {"stratified_baseline": True})
    return monitor(replace(scenario, history=settings.pop("history", 0)), **settings)


def test_a_stratified_baseline_takes_its_prevalence_from_the_stream():
    joint = forecaster(stratified(history=30_000)).populations.joint[AVERAGE_RUN]
    assert joint[1].sum() == pytest.approx(lender().label.mean(), abs=0.05)


def test_a_stratified_baseline_alone_needs_a_prevalence():
    with pytest.raises(CfstreamError, match="set prevalence"):
        forecaster(stratified())


def test_no_baseline_and_no_labels_is_nothing_to_plan_from():
    with pytest.raises(CfstreamError, match="nothing to plan from"):
        forecaster(with_baseline(None))


def test_limits_on_a_scorecard_are_its_own_points():
    engine = monitor(scorecard())
    limits = [reach.limit for reach in forecaster(engine).cells.reaches]
    assert limits[0] is None
    assert len(limits) > 8
    assert set(limits[1:]) <= set(np.arange(300.0, 620, 10))


def test_labels_that_separate_perfectly_give_finite_populations():
    score = np.linspace(0, 1, 400)
    engine = with_baseline(Baseline(score, (score > 0.5).astype(np.int8)))
    joint = forecaster(engine).populations.joint
    assert joint.sum(axis=(1, 2)) == pytest.approx(1)


@pytest.mark.slow
@pytest.mark.parametrize("history", [0, 30_000])
def test_a_rare_label_is_as_common_in_the_forecast_as_in_the_baseline(history):
    scenario, ratios = fraud().varied("Fraud", history=history), []
    for seed in range(12):
        engine = monitor(scenario, seed)
        frauds = forecaster(engine, runs=99).populations.joint[AVERAGE_RUN, 0].sum()
        ratios.append(frauds / engine.specs[0].baseline.label.mean())
    assert np.mean(ratios) == pytest.approx(1, abs=0.07)
