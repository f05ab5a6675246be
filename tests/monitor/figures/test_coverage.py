"""The published bounds, through the whole engine, against a known truth, watched throughout."""

from dataclasses import replace

import numpy as np
import pytest

from cfstream.events.batch import Batch
from cfstream.monitor.setup.baseline import Baseline
from tests.support.cases import DAY, START, engine_of, normal, populations, served, spec_of

pytestmark = pytest.mark.slow

DELTA = 0.05
RUNS = 40
STEPS = (100, 400, 1500, 4000, 10_000)
POPULATION = normal()


def miss_rates(population, reports, runs=RUNS):
    """The shares of runs in which a band, and the error-rate interval, ever missed."""
    misses = np.zeros((runs, 2), bool)
    for run in range(runs):
        for report in reports(np.random.default_rng(run)):
            misses[run] |= population.band_misses(report), population.error_misses(report)
    return misses.mean(axis=0)


def look(engine, batch):
    engine.ingest(batch)
    engine.advance()
    return engine.snapshot().monitors[0]


def watch(population, stream, *, baseline=True, **settings):
    def reports(rng):
        sample = population.baseline(rng) if baseline else None
        engine = engine_of(sample, threshold=population.threshold, **settings)
        return (look(engine, stream(rng, count)) for count in STEPS)

    return miss_rates(population, reports)


@pytest.mark.parametrize("kind", populations())
def test_on_each_kind_of_population(kind):
    population = populations()[kind]

    def stream(rng, count):
        return served(population, rng, count, lambda x: 0.2 * (x >= 0))

    assert (watch(population, stream, epsilon=0.2, explore_limit=0.0) <= DELTA).all()


def favouring(scores):
    return np.clip(0.3 + 0.25 * scores, 0.1, 0.9)


def logged(rng, count):
    batch = served(POPULATION, rng, count, favouring)
    return replace(batch, propensity=favouring(batch.score))


@pytest.mark.parametrize(("epsilon", "baseline"), [(0.1, False), (0.3, True)])
def test_with_logged_propensities_even_under_epsilon(epsilon, baseline):
    assert (watch(POPULATION, logged, baseline=baseline, epsilon=epsilon) <= DELTA).all()


def test_the_same_watch_sees_the_misses_when_propensities_go_unlogged():
    def stream(rng, count):
        return served(POPULATION, rng, count, favouring)

    assert (watch(POPULATION, stream, baseline=False, epsilon=0.1) > 0.9).all()


def test_with_tiers():
    def stream(rng, count):
        return served(POPULATION, rng, count, lambda x: np.where(x >= 0.5, 0.6, 0.1))

    tiers = [{"limit": 0.5, "epsilon": 0.6}, {"epsilon": 0.1}]
    assert (watch(POPULATION, stream, baseline=False, tiers=tiers) <= DELTA).all()


def test_when_five_percent_of_labels_all_of_one_class_never_come():
    def stream(rng, count):
        batch = served(POPULATION, rng, count, 0.5)
        lost = (batch.label == 1) & (batch.score > 2.5) & (rng.random(count) < 0.53)
        assert count < 4000 or 0.04 < lost.sum() / (batch.label >= 0).sum() < 0.09
        return replace(batch, label=np.where(lost, -1, batch.label).astype(np.int8))

    assert (watch(POPULATION, stream, epsilon=0.5) <= DELTA).all()


@pytest.mark.parametrize("settings", [{}, {"maturity": "30d"}])
def test_when_bad_outcomes_arrive_sooner_than_good_ones(settings):
    def reports(rng):
        engine = engine_of(POPULATION.baseline(rng), threshold=1.5, epsilon=0.5, **settings)
        times = START + DAY * np.linspace(0, 100, 15_000)
        cases = served(POPULATION, rng, len(times), 0.5, first=0, time=times)
        known = times + DAY * np.where(cases.label == 0, 2, 28)
        decisions = replace(cases, label=np.full(len(cases), -1, np.int8))
        outcomes = Batch.of(
            np.full(len(cases), np.nan), digest=cases.digest, label=cases.label, time=known
        )
        for start in START + DAY * np.arange(0, 100, 20):
            engine.ingest(
                outcomes[(cases.label >= 0) & (known >= start) & (known < start + 20 * DAY)]
            )
            yield look(engine, decisions[(times >= start) & (times < start + 20 * DAY)])

    assert (miss_rates(POPULATION, reports) <= DELTA).all()


def test_across_reloads_that_turn_exploration_on_and_move_the_threshold():
    def reports(rng):
        baseline = POPULATION.baseline(rng)
        engine = engine_of(baseline, threshold=1.5)
        for threshold, epsilon in (
            (1.5, 0),
            (1.5, 0.2),
            (1.5, 0.2),
            (0.87654, 0.4),
            (0.87654, 0.4),
        ):
            engine.reconfigure([spec_of(baseline, threshold=threshold, epsilon=epsilon)])
            yield look(engine, served(POPULATION, rng, 5000, epsilon, threshold=threshold))

    assert (miss_rates(POPULATION, reports) <= DELTA).all()


def test_with_a_baseline_sampled_for_each_label():
    def reports(rng):
        scores = [rng.choice(POPULATION.score[POPULATION.label == y], 500) for y in (0, 1)]
        baseline = Baseline(np.concatenate(scores), np.repeat(np.int8([0, 1]), 500))
        declared = {"stratified_baseline": True, "prevalence": float(POPULATION.label.mean())}
        engine = engine_of(baseline, threshold=1.5, **declared)
        for count in STEPS[2:]:
            report = look(engine, served(POPULATION, rng, count))
            engine.check()
            assert report.valid
            yield report

    assert (miss_rates(POPULATION, reports) <= DELTA).all()


def test_the_error_rate_of_a_model_that_is_retrained_every_week():
    missed = 0
    for run in range(RUNS):
        rng, errors = np.random.default_rng(run), []
        engine, ever = engine_of(threshold=1.5, epsilon=0.3, retrained=True), False
        for week in range(10):
            deployed = POPULATION.shifted(-1 + week / 4)
            errors.append(deployed.error_rate())
            error = look(engine, served(deployed, rng, 3000, 0.3)).error_rate
            ever |= not error.lower <= np.mean(errors) <= error.upper
        missed += ever
    assert missed <= DELTA * RUNS
    assert not error.lower <= errors[-1] <= error.upper
