"""Cohorts through any order of events, restarts, shards and changes of settings."""

from dataclasses import replace

import msgspec
import numpy as np
import pytest

from cfstream import CfstreamError
from cfstream.events.batch import Batch, Categories
from cfstream.monitor.engine import Engine
from tests.support.cases import DAY, START, batch_of, engine_of, normal, restored, spec_of
from tests.support.cohorts import cohorts_of, lender

SETTINGS = {"epsilon": 0.2, "maturity": "20d", "segment_by": "group", "missing_label": 1}
POLICY = {"policy": [{"from": "2023-12-10", "threshold": 0.45}]}


def events(count=3000, seed=0, *, ids=True):
    """Decisions over 70 days with chances of their own, and the outcomes of the bad ones."""
    rng = np.random.default_rng(seed)
    book = lender(count, lambda score: 0.05 + score / 2, seed)
    groups = {"group": Categories.of(rng.choice(["a", "b"], count).tolist())}
    times = START + DAY * np.sort(rng.uniform(0, 70, count))
    inline = book.logged(book.toss(rng), time=times, attributes=groups)
    if not ids:
        return replace(inline, digest=np.zeros(count, np.uint64)), inline[:0]
    outcomes = Batch.of(
        np.full(count, np.nan), digest=inline.digest, label=inline.label, time=times + DAY
    )
    return replace(inline, label=np.full(count, -1, np.int8)), outcomes[inline.label == 0]


def fed(engine, *batches, days=None):
    for batch in batches:
        engine.ingest(batch)
    if days is not None:
        engine.advance_to(START + days * DAY)
    return engine


def bits(engine, days=80):
    return msgspec.json.encode(cohorts_of(engine, days))


@pytest.fixture(scope="module")
def undisturbed():
    return bits(fed(engine_of(**SETTINGS, **POLICY), *events()))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_any_order_batches_repeats_and_restarts_give_the_same_bits(undisturbed, seed):
    rng, engine = np.random.default_rng(seed), engine_of(**SETTINGS, **POLICY)
    pieces = [
        batch[rows]
        for batch in events()
        for rows in np.split(rng.permutation(len(batch)), np.sort(rng.integers(0, len(batch), 12)))
    ]
    for step, at in enumerate(rng.permutation([*range(len(pieces)), 0, 5, 20])):
        fed(engine, pieces[at], days=2 * step)
        engine = restored(engine) if rng.random() < 0.2 else engine
    assert bits(engine) == undisturbed


@pytest.mark.slow
@pytest.mark.parametrize("workers", [2, 5])
def test_any_number_of_workers_gives_the_same_bits(undisturbed, workers):
    dumps = []
    for worker in range(workers):
        own = [batch[batch.digest % workers == worker] for batch in events()]
        dumps.append(fed(engine_of(**SETTINGS, **POLICY), *own, days=80).dump())
    assert bits(Engine.merged([spec_of(**SETTINGS, **POLICY)], dumps)) == undisturbed


@pytest.mark.slow
@pytest.mark.parametrize("restart", ["2023-11-20", "2023-12-20", "2024-06-01"])
@pytest.mark.parametrize("from_the_start", [False, True])
def test_a_restart_keeps_the_cohorts(undisturbed, restart, from_the_start):
    (decisions, outcomes), later = events(), spec_of(**SETTINGS, **POLICY, restart=restart)
    engine = Engine([later]) if from_the_start else engine_of(**SETTINGS, **POLICY)
    fed(engine, decisions[::2], outcomes[::3], days=40).reconfigure([later])
    assert bits(fed(restored(engine), decisions, outcomes)) == undisturbed


def test_a_restart_keeps_cases_without_an_id():
    decisions, _ = events(ids=False)
    engine = fed(engine_of(**SETTINGS), decisions[:1500], days=40)
    engine.reconfigure([spec_of(**SETTINGS, restart="2024-01-10")])
    assert bits(fed(engine, decisions[1500:])) == bits(fed(engine_of(**SETTINGS), decisions))


def test_a_restart_under_a_new_policy_leaves_earlier_cases_under_their_own(undisturbed):
    decisions, outcomes = events()
    engine = fed(engine_of(**SETTINGS), decisions[::2], days=40)
    engine.reconfigure([spec_of(**SETTINGS, threshold=0.45, restart="2023-12-10")])
    assert bits(fed(engine, decisions, outcomes)) == undisturbed


@pytest.mark.slow
def test_a_policy_that_is_declared_late_routes_open_cases_again(undisturbed):
    for more in ({}, {"restart": "2024-01-05"}):
        engine = fed(engine_of(**SETTINGS), *events())
        engine.reconfigure([spec_of(**SETTINGS, **POLICY, **more)])
        assert bits(engine) == undisturbed


@pytest.mark.slow
def test_a_new_baseline_changes_nothing_but_psi():
    engine = fed(engine_of(**SETTINGS), *events())
    before = cohorts_of(engine, 80)
    for seed in (0, 1):
        engine.reconfigure([spec_of(normal().baseline(np.random.default_rng(seed)), **SETTINGS)])
        for old, new in zip(before.cohorts, cohorts_of(engine, 80).cohorts, strict=True):
            assert [name for name in old.figures if old.figures[name] != new.figures[name]] == [
                "psi"
            ]


@pytest.mark.slow
@pytest.mark.parametrize(
    "first",
    [
        {"cohort": "none"},
        {"cohort": "week", "cohort_zone": "Asia/Tokyo"},
        {"bands": [0.12345]},
        {"maturity": "5d", "missing_label": None},
        {"accept": "below", "restart": "2023-01-01"},
    ],
)
def test_open_cases_follow_new_settings(undisturbed, first):
    decisions, outcomes = events()
    engine = fed(engine_of(**SETTINGS | POLICY | first), decisions, outcomes[::2], days=50)
    restart = {"restart": "2023-02-01"} if "restart" in first else {}
    engine.reconfigure([spec_of(**SETTINGS, **POLICY, **restart)])
    assert bits(fed(engine, outcomes)) == undisturbed


def test_a_calendar_cannot_change_under_closed_cases():
    engine = fed(engine_of(retention="30d"), *events(), days=70)
    with pytest.raises(CfstreamError, match='closed cases were counted with cohort = "month"'):
        engine.reconfigure([spec_of(retention="30d", cohort="week")])


def test_an_edge_that_closed_cases_were_not_cut_at_is_left_out_of_their_cohorts():
    engine = engine_of()
    fed(engine, batch_of({"score": 0.7001, "time": 0}), days=1)
    engine.reconfigure([spec_of(bands=[0.3, 0.7002])])
    fed(engine, batch_of({"score": 0.7001, "time": 30}))
    edges = [[band.start for band in cohort.bands] for cohort in cohorts_of(engine).cohorts]
    assert edges == [[None, 0.3, 0.5], [None, 0.3, 0.5, 0.7002]]


def test_cohorts_that_begin_late_say_from_when_they_are_whole():
    """Only the lent cases have an id, so the open ones of a closed stretch would mislead."""
    book = lender(3000)
    batch = book.logged(
        book.toss(np.random.default_rng(0)), time=START + DAY * np.linspace(0, 70, 3000)
    )
    batch = replace(batch, digest=np.where(batch.label == -1, 0, batch.digest).astype(np.uint64))
    engine = fed(engine_of(cohort="none"), batch[:1500], days=35)
    engine.reconfigure([spec_of()])
    found = cohorts_of(fed(restored(engine), batch[1500:]))
    assert found.whole_since == "2024-01" and "whole from 2024-01" in found.notes[0]
    assert [(c.name, c.partial, c.valid) for c in found.cohorts] == [
        ("2023-12", True, True),
        ("2024-01", False, True),
    ]
    assert 1500 <= found.overall.cases.all < 1510


def test_ten_times_the_cases_do_not_enlarge_a_full_cohort():
    engine, rng, sizes = engine_of(epsilon=0.2), np.random.default_rng(0), []
    book = lender(200_000)
    book.score, book.label = (
        rng.uniform(0.05, 0.95, 200_000),
        rng.integers(0, 2, 200_000).astype("i1"),
    )
    for times in (1, 9):
        for _ in range(times):
            engine.ingest(book.logged(book.toss(rng), digest=np.zeros(200_000, np.uint64)))
        (tables,) = engine.cohort_sources()[0].counts.tables.values()
        sizes.append(sum(len(keys) for keys, _ in tables.by_name.values()))
    assert sizes[0] == sizes[1] < 2000
