"""New settings over old state."""

from dataclasses import replace

import numpy as np
import pytest

from cfstream import CfstreamError
from cfstream.monitor.engine import Engine
from tests.support.cases import (
    DAY,
    START,
    batch_of,
    engine_of,
    feed,
    figures,
    normal,
    restored,
    served,
    spec_of,
)

DAY_10, DAY_20 = "2023-11-25", "2023-12-05"


def cases(days, ids=True):
    events = [
        {"score": n % 10 / 10, "label": n % 3 % 2, "explored": n % 7 < 3, "time": n / 10}
        | {"group": "ab"[n % 2], "id": n if ids else None}
        for n in range(10 * days.start, 10 * days.stop)
    ]
    return batch_of(*events)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({}, {"policy": [{"from": DAY_10, "epsilon": 0.4}]}),
        ({"policy": [{"from": DAY_10, "epsilon": 0.4}]}, {}),
        (
            {"policy": [{"from": DAY_10, "threshold": 0.3}], "window": "25d"},
            {"policy": [{"from": DAY_20, "threshold": 0.7}], "window": "25d"},
        ),
        ({}, {"maturity": "5d"}),
        ({"maturity": "5d"}, {}),
        ({"maturity": "5d", "window": "9d"}, {"maturity": "8d", "window": "9d"}),
        ({"maturity": "8d"}, {"maturity": "5d", "window": "9d"}),
        ({"window": "9d"}, {"window": "20d"}),
        ({"window": "9d"}, {}),
        ({}, {"restart": DAY_10, "threshold": 0.3, "accept": "below"}),
        ({"restart": DAY_20}, {"restart": DAY_10}),
        ({}, {"delta": 0.01, "missing_label": 0, "target_eta": 0.3}),
        ({"segment_by": "group"}, {"segment_by": "group", "max_segments": 1}),
        ({"segment_by": "group"}, {}),
    ],
)
def test_while_all_cases_are_open_a_change_is_as_if_it_had_always_held(before, after):
    expected, reloaded = engine_of(**after), engine_of(**before)
    feed(reloaded, cases(range(30)))
    restarted = restored(reloaded, [spec_of(**after)])
    reloaded.reconfigure([spec_of(**after)])
    relabelled = batch_of(*({"id": n, "label": 1, "time": 34} for n in range(0, 300, 3)))
    for engine in (expected, reloaded, restarted):
        feed(engine, cases(range(35)), relabelled)
    assert figures(reloaded) == figures(restarted) == figures(expected)


def test_an_undated_change_starts_with_the_next_case_and_keeps_what_was_learnt():
    engine = engine_of()
    feed(engine, batch_of({"id": "old", "score": 0.3}, {"id": "old-2", "score": 0.7}))
    engine.reconfigure([spec_of(epsilon=0.5)])
    engine = restored(engine)
    events = [{"id": "old", "score": 0.3}, {"id": "old-2", "label": 1}]
    report = feed(engine, batch_of(*events, {"score": 0.3, "label": 0}))
    assert (report.arrivals.censored, report.arrivals.exploration) == (1, 1)
    assert (report.outcomes.labelled, report.policy.epsilon) == (2, 0.5)
    assert (report.labels["0"].k1, report.labels["1"].k2) == (1, 0)


def test_an_undated_change_can_be_written_down_with_its_date_later():
    engine, dated = engine_of(), {"policy": [{"from": DAY_10, "epsilon": 0.4}]}
    feed(engine, cases(range(10)))
    engine.reconfigure([spec_of(epsilon=0.4)])
    feed(engine, cases(range(10, 20)))
    engine.reconfigure([spec_of(**dated)])
    expected = engine_of(**dated)
    feed(expected, cases(range(20)))
    assert figures(engine) == figures(expected)


def test_a_scheduled_policy_waits_for_its_date():
    engine = engine_of(policy=[{"from": DAY_10, "threshold": 0.6}])
    assert feed(engine, cases(range(10))).policy.threshold == 0.5
    policy = feed(engine, cases(range(10, 11))).policy
    assert (policy.threshold, policy.since) == (0.6, f"{DAY_10}T00:00:00Z")


@pytest.mark.parametrize(
    ("after", "message"),
    [
        ({"threshold": 0.6}, "adopt the change"),
        ({"accept": "below"}, "accept is 'below'"),
        ({"sample": 0.5}, "sample is 0.5"),
        ({"name": "renamed"}, "that the config lacks"),
        ({"policy": [{"from": DAY_10, "epsilon": 0.4}]}, "can no longer be routed again"),
        ({"threshold": 0.6, "policy": [{"from": "2024-01-01"}]}, "no longer listed"),
    ],
)
def test_a_contradiction_is_named_and_changes_nothing(after, message):
    engine = Engine([spec_of(name="other"), spec_of()])
    engine.ingest(batch_of({"score": 0.7, "time": 15, "monitor": "default"}))
    before = engine.dump()
    with pytest.raises(CfstreamError, match=message):
        engine.reconfigure([spec_of(name="other", delta=0.01), spec_of(**after)], adopt=False)
    assert engine.dump() == before


def test_counts_without_their_cases_refuse_what_would_need_them():
    engine = engine_of()
    feed(engine, cases(range(5)))
    assert Engine.restore([spec_of(target_eta=0.1)], engine.dump(), None).open_cases == 50
    with pytest.raises(CfstreamError, match="differ in maturity"):
        Engine.restore([spec_of(maturity="1d")], engine.dump(), None)


def test_a_monitor_that_leaves_the_config_is_kept_for_its_return():
    engine = engine_of()
    feed(engine, cases(range(5)))
    before = figures(engine)
    engine.reconfigure([spec_of(name="other")])
    assert [report.name for report in engine.snapshot().monitors] == ["other"]
    assert figures(restored(restored(engine), [spec_of()], adopt=True)) == before


def test_a_larger_baseline_keeps_the_stream_and_lowers_the_floor():
    population, rng = normal(), np.random.default_rng(0)
    settings = {"threshold": 1.5, "target_eta": 0.05}
    engine = engine_of(population.baseline(rng, 500), **settings)
    before = feed(engine, served(population, rng, 20_000))
    engine.reconfigure([spec_of(population.baseline(rng, 20_000), **settings)])
    after = feed(engine, served(population, rng, 5000))
    assert (before.status, after.status, after.arrivals.total) == ("blocked", "met", 25_000)
    assert not population.band_misses(after)


@pytest.mark.slow
@pytest.mark.parametrize("way_back", ["new baseline", "restart"])
def test_the_way_back_from_invalid_keeps_the_open_cases(way_back):
    rng, old = np.random.default_rng(0), normal()
    new, settings = old.shifted(0.7), {"threshold": 1.5, "maturity": "10d"}
    engine = engine_of(old.baseline(rng), **settings)
    times = START + DAY * np.linspace(0, 30, 30_000, endpoint=False)
    batch = served(new, rng, len(times), first=0, time=times)
    waiting = batch[(times > times[-1] - 10 * DAY) & (batch.label >= 0)]
    batch.label[times > times[-1] - 10 * DAY] = -1
    assert feed(engine, batch).status == "invalid"

    engine = restored(engine, [spec_of(engine.specs[0].baseline, **settings, delta=0.1)])
    assert feed(engine).status == "invalid"
    if way_back == "restart":
        engine.reconfigure([spec_of(**settings, restart=DAY_20)])
    else:
        engine.reconfigure([spec_of(new.baseline(rng), **settings)])
    engine = restored(engine)
    engine.advance_to(START + 40 * DAY)
    late = type(batch).of(np.full(len(waiting), np.nan), digest=waiting.digest, label=waiting.label)
    report = feed(engine, late)
    assert report.valid and not new.band_misses(report)
    assert (report.outcomes.labelled, report.outcomes.unmatched) == (len(waiting), 0)
    assert (report.outcomes.missing, report.open_cases) == (0, 30_000)


@pytest.mark.parametrize("after", [{"restart": DAY_10}, {"window": "25d"}])
def test_open_cases_are_not_counted_again_where_others_of_their_time_are_gone(after):
    rng, engine = np.random.default_rng(0), engine_of(threshold=1.5)
    batch = served(normal(), rng, 5000, first=0, time=START + DAY * np.linspace(0, 30, 5000))
    feed(engine, replace(batch, digest=batch.digest * (batch.label >= 0)))
    engine.reconfigure([spec_of(threshold=1.5, target_eta=0.49, **after)])
    report = restored(engine).snapshot().monitors[-1]
    assert report.arrivals.total < 5 and report.status != "stalled"


def test_a_restart_with_a_smaller_sample_counts_only_that_sample():
    after = {"restart": DAY_10, "sample": 0.3}
    engine, expected = engine_of(), engine_of(**after)
    feed(engine, cases(range(30)))
    engine.reconfigure([spec_of(**after)])
    feed(expected, cases(range(30)))
    assert figures(engine) == figures(expected)


def test_a_restart_leaves_each_case_under_the_policy_that_decided_it():
    engine = engine_of()
    feed(engine, batch_of({"id": 1, "score": 0.3, "time": 15}))
    engine.reconfigure([spec_of(epsilon=0.5)])
    feed(engine, batch_of({"id": 2, "score": 0.3, "time": 15}))
    with pytest.raises(CfstreamError, match="before its last undated change"):
        engine.reconfigure([spec_of(epsilon=0.5, policy=[{"from": DAY_10, "threshold": 0.1}])])
    engine.reconfigure([spec_of(epsilon=0.5, restart=DAY_10)])
    arrivals = feed(engine).arrivals
    assert (arrivals.censored, arrivals.exploration) == (1, 1)


def test_shards_take_a_new_baseline_only_with_a_restart():
    rng, population = np.random.default_rng(0), normal()
    shard, new = Engine([spec_of(population.baseline(rng))], shards=2), population.baseline(rng)
    feed(shard, cases(range(30)))
    with pytest.raises(CfstreamError, match="needs a new restart"):
        shard.reconfigure([spec_of(new)])
    shard.reconfigure([spec_of(new, restart=DAY_10)])
    merged = Engine.merged(shard.specs, [shard.dump(), Engine(shard.specs, shards=2).dump()])
    assert merged.snapshot().monitors[0].arrivals.total == 200


def test_a_new_baseline_before_the_clock_has_started():
    rng, population = np.random.default_rng(0), normal()
    engine = engine_of(population.shifted(2).baseline(rng), maturity="1d")
    engine.ingest(served(population, rng, 3000, time=START + np.arange(3000.0)))
    engine.check()
    assert not engine.snapshot().monitors[0].valid
    engine.reconfigure([spec_of(population.baseline(rng), maturity="1d")])
    report = feed(engine)
    assert report.valid and report.arrivals.total == 3000
