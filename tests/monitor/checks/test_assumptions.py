"""The checks catch what they should, in time, and leave steady streams alone."""

from dataclasses import replace
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cfstream.monitor.counting.time_blocks import MOST_BLOCKS, TimeBlocks
from cfstream.monitor.engine import ReportDetail
from tests.support.cases import (
    DAY,
    START,
    engine_of,
    feed,
    normal,
    populations,
    restored,
    served,
    spec_of,
)

POPULATION = normal()
EPSILON = 0.2
MEDIAN_DECLINED = np.median(POPULATION.score[POPULATION.score < 1.5])


def steady(rng, count, **columns):
    return served(POPULATION, rng, count, EPSILON, **columns)


def flipped(rng, count):
    batch = steady(rng, count)
    flip = (batch.score >= 1.5) & (batch.label == 1) & (rng.random(count) < 0.5)
    return replace(batch, label=np.where(flip, 0, batch.label).astype(np.int8))


FAULTS = {
    "shift": ("BaselineStale", lambda rng, n: served(POPULATION.shifted(0.5), rng, n, EPSILON)),
    "half rate": ("ExplorationRateMismatch", lambda rng, n: served(POPULATION, rng, n, 0.1)),
    "favouritism": (
        "ExplorationRateMismatch",
        lambda rng, n: served(POPULATION, rng, n, lambda x: 0.1 + 0.2 * (x > MEDIAN_DECLINED)),
    ),
    "flip": ("OutcomeDrift", flipped),
}


def monitor(rng, population=POPULATION, **settings):
    defaults = {"threshold": population.threshold, "epsilon": EPSILON}
    return engine_of(population.baseline(rng), **defaults | settings)


def alerts(engine):
    engine.check()
    return {alert.name for alert in engine.snapshot(ReportDetail.METRICS).monitors[0].alerts}


@pytest.mark.slow
@pytest.mark.parametrize(("before", "within"), [(0, 2000), (45_000, 30_000)])
@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_caught_in_time(fault, before, within):
    name, faulty = FAULTS[fault]
    for seed in range(10):
        rng = np.random.default_rng(seed)
        engine = monitor(rng)
        engine.ingest(steady(rng, before))
        assert not alerts(engine) - {"ScoreDrift"}
        engine.ingest(faulty(rng, within))
        assert name in alerts(engine), f"seed {seed}"
    report = engine.snapshot().monitors[0]
    assert (report.valid, report.status) == (False, "invalid")
    assert name in report.verdict


@pytest.mark.slow
@pytest.mark.parametrize("kind", populations())
def test_steady_streams_stay_valid(kind):
    population, voided, drifted = populations()[kind], 0, 0
    for seed in range(67):
        rng = np.random.default_rng([seed, 1])
        engine = monitor(rng, population)
        for count in (300, 1700, 8000, 30_000, 60_000):
            engine.ingest(served(population, rng, count, EPSILON))
            engine.check()
        report = engine.snapshot(ReportDetail.METRICS).monitors[0]
        voided += not report.valid
        drifted += "ScoreDrift" in {alert.name for alert in report.alerts}
    assert voided == 0
    assert drifted <= 1


def test_a_failure_outlasts_its_cause_and_a_restart_unless_streams_were_behind():
    rng = np.random.default_rng(0)
    latched, tentative = (monitor(np.random.default_rng(0)) for _ in range(2))
    batch = steady(rng, 8000, time=START + np.arange(8000.0))
    for engine in (latched, tentative):
        # One topic carries the approvals, and another, read later, the rest.
        engine.ingest(batch[batch.score >= 1.5][:1000])
        engine.check(latch=engine is latched)
        assert not engine.snapshot().monitors[0].valid
        engine.ingest(batch[batch.score >= 1.5][1000:])
        engine.ingest(batch[batch.score < 1.5])
    assert not feed(restored(latched)).valid
    assert feed(tentative).valid


def test_a_file_sorted_by_score_is_steady_if_it_has_times():
    rng = np.random.default_rng(0)
    engine, batch = monitor(rng), steady(rng, 30_000, time=START + np.arange(30_000.0))
    assert feed(engine, batch[np.argsort(batch.score)]).valid


def test_labels_that_come_late_and_bad_first_are_no_drift():
    rng = np.random.default_rng(0)
    engine, batch = monitor(rng), steady(rng, 30_000, first=0)
    early = np.where(batch.label == 0, 0, -1).astype(np.int8)
    assert feed(engine, replace(batch, label=early)).valid
    assert feed(engine, batch).valid


def test_outcome_drift_is_found_without_a_baseline_and_in_labels_that_come_later():
    rng, engine = np.random.default_rng(0), engine_of(threshold=1.5, epsilon=EPSILON, maturity="9d")
    times = START + DAY * np.linspace(0, 60, 60_000)
    batches = [
        steady(rng, 45_000, first=0, time=times[:45_000]),
        replace(
            flipped(rng, 15_000),
            time=times[45_000:],
            digest=steady(rng, 15_000, first=45_000).digest,
        ),
    ]
    unlabelled = [replace(batch, label=np.full(len(batch), -1, np.int8)) for batch in batches]
    assert feed(engine, *unlabelled).valid
    engine = restored(engine)
    feed(engine, *batches)
    assert alerts(engine) == {"OutcomeDrift"}


def test_propensities_that_vary_by_score_are_no_mismatch_if_they_are_logged():
    def chance(scores):
        return np.clip(0.4 + 0.2 * scores, 0.1, 0.9)

    rng = np.random.default_rng(0)
    batch = served(POPULATION, rng, 30_000, chance)
    assert feed(monitor(rng), replace(batch, propensity=chance(batch.score))).valid
    assert not feed(monitor(rng), batch).valid


def test_score_drift_warns_without_voiding_and_survives_a_restart():
    rng = np.random.default_rng(0)
    engine = engine_of(threshold=1.5, retrained=True)
    feed(engine, steady(rng, 20_000))
    engine = restored(engine)
    report = feed(engine, served(POPULATION.shifted(0.3), rng, 5000))
    assert report.valid
    assert [alert.name for alert in report.alerts] == ["ScoreDrift"]
    assert alerts(restored(engine)) == {"ScoreDrift"}


@pytest.mark.slow
@pytest.mark.parametrize("steady_first", [0, 45_000])
def test_a_shift_inside_the_tolerance_voids_nothing_and_is_covered(steady_first):
    shifted = POPULATION.shifted(0.1)
    at = np.linspace(-4, 6, 500)
    distance = max(np.abs(shifted.cdf(y, at) - POPULATION.cdf(y, at)).max() for y in (0, 1))
    assert 0.04 < distance < 0.06
    reports = {0.06: [], 0.0: []}
    for seed in range(5):
        for tolerance, found in reports.items():
            rng = np.random.default_rng(seed)
            baseline = POPULATION.baseline(rng, 20_000)
            engine = engine_of(baseline, threshold=1.5, epsilon=EPSILON, drift_tolerance=tolerance)
            engine.ingest(steady(rng, steady_first))
            found.append(feed(engine, served(shifted, rng, 100_000, EPSILON)))
    for report in reports[0.06]:
        assert report.valid and not shifted.band_misses(report) and not shifted.error_misses(report)
    assert not any(report.valid for report in reports[0.0])


def flip_explored(rng, count):
    batch = steady(rng, count)
    flip = (batch.explored == 1) & (batch.label == 0) & (rng.random(count) < 0.5)
    return replace(batch, label=np.where(flip, 1, batch.label).astype(np.int8))


def test_a_change_among_explored_cases_is_outcome_drift():
    rng = np.random.default_rng(0)
    against_baseline, against_the_past = monitor(rng), engine_of(threshold=1.5, epsilon=EPSILON)
    against_the_past.ingest(steady(rng, 45_000))
    for engine in (against_baseline, against_the_past):
        engine.ingest(flip_explored(rng, 5000))
        assert "OutcomeDrift" in alerts(engine)


@pytest.mark.parametrize(("faulty", "expected"), [(steady, set()), (flipped, {"OutcomeDrift"})])
@pytest.mark.parametrize("threshold", [1.5, 1.7])
def test_a_change_of_policy_hides_no_change_in_outcomes(faulty, expected, threshold):
    rng, engine = np.random.default_rng(0), engine_of(threshold=1.5, epsilon=EPSILON)
    engine.ingest(steady(rng, 45_000))
    engine.reconfigure([spec_of(threshold=threshold, epsilon=EPSILON, explore_limit=-9.0)])
    batch = faulty(rng, 30_000)
    newly_declined = (batch.score >= 1.5) & (batch.score < threshold)
    explored = np.where(newly_declined, rng.random(len(batch)) < EPSILON, batch.explored)
    engine.ingest(replace(batch, explored=explored.astype(np.int8)))
    assert alerts(engine) == expected


def test_drift_is_found_in_a_file_that_runs_from_newest_to_oldest():
    rng, engine = np.random.default_rng(0), engine_of(threshold=1.5, epsilon=EPSILON)
    times = START + np.arange(75_000.0)[::-1]
    engine.ingest(replace(flipped(rng, 30_000), time=times[:30_000]))
    engine.ingest(steady(rng, 45_000, time=times[30_000:]))
    assert "OutcomeDrift" in alerts(engine)


def test_it_is_no_drift_if_only_accepted_cases_have_ids():
    rng = np.random.default_rng(0)
    engine, batch = monitor(rng), steady(rng, 40_000, first=0)
    engine.ingest(replace(batch, digest=batch.digest * (batch.label >= 0)))
    assert alerts(engine) == set()


@given(st.lists(st.integers(0, 3), max_size=4), st.integers(0, 1000).map(Random))
def test_a_trails_blocks_depend_on_the_ticks_alone(outliers, random):
    ticks = [*(random.randrange(10**6) for _ in range(600)), *(10 ** (4 * n) for n in outliers)]
    blocks_by_period = TimeBlocks(), TimeBlocks()
    for time_blocks, parts in zip(blocks_by_period, (1, 7), strict=True):
        random.shuffle(ticks)
        for part in np.array_split(np.array(ticks), parts):
            time_blocks.add(part, (part % 16).astype(np.uint8), part % 5, 1)
    one, other = blocks_by_period
    assert len(one.blocks) <= MOST_BLOCKS < len({tick >> (one.level - 1) for tick in ticks})
    assert (one.groups(one.kinds) == other.groups(other.kinds)).all()
    assert (
        one.groups(one.scores)[-1].tolist() == np.bincount(np.array(ticks) % 16, None, 16).tolist()
    )
