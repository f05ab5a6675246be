"""Reports say which cases their figures describe, and when and why to doubt them."""

import re
from dataclasses import replace
from io import StringIO

import numpy as np
import pytest
from rich.console import Console

from cfstream.monitor.engine import Engine
from cfstream.publish.history_charts import error_rate_chart
from cfstream.publish.metrics import render_metrics
from cfstream.publish.page import render_page
from cfstream.publish.terminal import print_report
from cfstream.publish.webhook import changes, observe
from cfstream.times import format_moment, parse_moment
from tests.support.cases import (
    DAY,
    START,
    batch_of,
    engine_of,
    feed,
    normal,
    restored,
    served,
    spec_of,
)

POPULATION = normal()
SETTINGS = {"threshold": 1.5, "epsilon": 0.2}
EACH_DAY = 200
CHANGE = 60


def days(first, last, population=POPULATION, chance=0.2, seed=0, **columns):
    count, rng = (last - first) * EACH_DAY, np.random.default_rng([seed, first])
    time = START + DAY * (first + np.arange(count) / EACH_DAY)
    return served(population, rng, count, chance, time=time, first=first * EACH_DAY, **columns)


def baseline(size=1000):
    return POPULATION.baseline(np.random.default_rng(1), size)


def day_of(moment):
    return (parse_moment(moment) - START) / DAY


def printed(engine):
    console = Console(file=StringIO(), width=100)
    print_report(engine.snapshot(), console)
    return " ".join(console.file.getvalue().split())


def test_every_output_says_since_when():
    engine = engine_of(baseline(), threshold=1.5, target_eta=0.01, window="10d")
    report = feed(engine, days(20, 30, chance=0), days(0, 20, chance=0))
    snapshot = engine.snapshot()
    assert (report.since, snapshot.monitors[-1].since) == (
        "2023-11-15T00:00:00Z",
        "2023-12-05T00:00:00Z",
    )
    for text in (printed(engine), render_page(snapshot, {}, {})):
        assert "average since 2023-11-15" in text
        assert "Window (one look) since 2023-12-05" in text
        assert "cfstream cohorts" in text
    assert "since 2023-11-15" in report.verdict
    assert "since 2023-11-15" in report.alerts[0].message
    assert "since 2023-11-15" in next(changes({}, observe(snapshot), None)).text
    assert "one look" in snapshot.monitors[-1].notes[0]
    metrics = render_metrics(snapshot).decode()
    found = re.findall(r"^cfstream_(?:window_)?since_timestamp_seconds\S+ (\S+)", metrics, re.M)
    assert list(map(float, found)) == [START, START + 20 * DAY]


def test_cases_without_a_time_leave_the_date_unknown():
    engine = engine_of()
    assert feed(engine, batch_of({"score": 0.7}, {"score": 0.7, "time": 3})).since is None
    assert "all cases so far" in printed(engine)


def test_one_workers_cases_without_a_time_leave_the_sums_date_unknown():
    spec = spec_of()
    timed, mixed = (Engine([spec], shards=2) for _ in range(2))
    feed(timed, batch_of({"score": 0.7, "time": 1}))
    feed(mixed, batch_of({"score": 0.7}, {"score": 0.7, "time": 3}))
    assert Engine.merged([spec], [timed.dump(), mixed.dump()]).snapshot().monitors[0].since is None


def test_a_segment_that_starts_late_has_its_own_date():
    engine = engine_of()
    feed(engine, batch_of({"score": 0.7, "time": 0}, {"score": 0.7, "time": 5}))
    engine.reconfigure([spec_of(segment_by="group")])
    feed(engine, batch_of({"score": 0.7, "time": 6, "group": "a"}))
    assert [day_of(report.since) for report in restored(engine).snapshot().monitors] == [0, 5]


def test_a_restart_moves_the_date_and_warns_against_picking_it_from_the_figures():
    engine = engine_of(**SETTINGS)
    assert not feed(engine, days(0, 20)).notes
    engine.reconfigure([spec_of(**SETTINGS, restart="2023-11-25")])
    report = feed(engine)
    assert day_of(report.since) == 10
    assert "picked after looking" in report.notes[-1]


def test_labels_that_thinning_sets_aside_are_counted():
    batch = days(0, 20, chance=0.5, propensity=np.full(20 * EACH_DAY, 0.5))
    engine = engine_of(threshold=1.5, epsilon=0.05)
    report, explored = feed(engine, batch), int(batch.explored.sum())
    thinned = explored - sum(label.k1 for label in report.labels.values())
    assert report.outcomes.thinned == thinned > 0.8 * explored
    assert f"{thinned:,} of {explored:,} explored labels are set aside" in printed(engine)
    assert feed(engine_of(**SETTINGS), days(0, 20)).outcomes.thinned == 0


@pytest.mark.slow
def test_as_the_stream_leaves_the_baseline_a_note_comes_first_and_then_the_hull_and_an_alert():
    seen = []
    for shift in np.arange(0, 0.2, 0.02):
        population = POPULATION.shifted(shift)
        engine = engine_of(baseline(3000), **SETTINGS, target_eta=0.03)
        engine.ingest(days(0, 100, population))
        report = engine.snapshot().monitors[0]
        seen.append(report.limits)
        assert report.valid
        assert [a.name for a in report.alerts] == ["LimitsCross"] * (report.limits == "cross")
        assert ("barely agree" in "".join(report.notes)) == (report.limits == "barely_overlap")
        if report.limits == "cross":
            assert report.arrivals_to_target is None
            for truth in (POPULATION, population):
                assert not truth.error_misses(report)
                assert not truth.band_misses(report)
    assert list(dict.fromkeys(seen)) == ["agree", "barely_overlap", "cross"]


def flipped(first, last):
    batch = days(first, last)
    return replace(batch, label=np.where(batch.label >= 0, 1 - batch.label, -1).astype(np.int8))


FAULTS = {
    "OutcomeDrift": lambda: flipped(CHANGE, 200),
    "BaselineStale": lambda: days(CHANGE, 200, POPULATION.shifted(0.7)),
    "ExplorationRateMismatch": lambda: days(CHANGE, 200, chance=0.5),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", FAULTS)
def test_a_failure_that_is_found_late_is_dated_by_its_evidence(name):
    batches = days(0, CHANGE), FAULTS[name]()
    engine, reverse = (engine_of(baseline(), **SETTINGS) for _ in range(2))
    report = feed(engine, *batches)
    voided = report.voided
    assert CHANGE - 2 <= day_of(voided.changed_around) <= day_of(voided.since) <= CHANGE + 3
    assert CHANGE < voided.arrivals / EACH_DAY < CHANGE + 5
    detail = next(alert.detail for alert in report.alerts if alert.name == name)
    assert "changed around 2024-01-1" in detail
    assert ("population changed around" in report.verdict) == (name != "ExplorationRateMismatch")
    assert feed(reverse, *batches[::-1]).voided == voided
    assert feed(restored(engine), days(200, 500)).voided == voided


def test_a_baseline_that_never_fitted_is_not_called_a_dated_change():
    report = feed(engine_of(baseline(), **SETTINGS), days(0, 50, POPULATION.shifted(0.7)))
    assert report.voided.changed_around is None
    assert day_of(report.voided.since) < 3
    assert "or the baseline never matched it" in report.verdict


def test_the_date_goes_with_the_failure():
    engine = engine_of(**SETTINGS)
    assert feed(engine, days(0, CHANGE), flipped(CHANGE, 80)).voided
    engine.reconfigure([spec_of(**SETTINGS, restart=format_moment(START + 80 * DAY))])
    assert engine.snapshot().monitors[0].voided is None
    report = feed(engine, days(80, 120), flipped(120, 130))
    assert 118 <= day_of(report.voided.since) <= 123


def test_a_sum_of_workers_takes_the_earliest_date():
    spec, dumps = spec_of(**SETTINGS), []
    for change in (90, CHANGE):
        engine = Engine([spec], shards=2)
        feed(engine, days(0, change), flipped(change, 100))
        dumps.append(engine.dump())
    voided = Engine.merged([spec], dumps).snapshot().monitors[0].voided
    assert CHANGE - 2 <= day_of(voided.since) <= CHANGE + 3
    assert voided.arrivals is None


@pytest.mark.parametrize("timed", [True, False])
def test_the_page_shades_from_the_evidence_though_the_check_ran_last(timed):
    engine = engine_of(**SETTINGS)
    for first in range(0, 200, 20):
        batch = (days if first < CHANGE else flipped)(first, first + 20)
        engine.ingest(batch if timed else replace(batch, time=np.full(len(batch), np.nan)))
        engine.advance()
        engine.record_history()
    report = feed(engine)
    engine.record_history()
    (shade,) = error_rate_chart(report, engine.history()[report.name]).layout["shapes"]
    start = day_of(f"{shade['x0']}Z") if timed else shade["x0"] / EACH_DAY
    assert CHANGE - 2 <= start <= CHANGE + 3
