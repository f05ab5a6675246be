"""One answer, whatever the order, the batches, the restarts or the workers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cfstream import CfstreamError
from cfstream.monitor.engine import Engine
from cfstream.monitor.state.saved import decode
from tests.support.cases import (
    DAY,
    START,
    batch_of,
    engine_of,
    feed,
    figures,
    normal,
    restored,
    spec_of,
)

days = st.integers(0, 12)
common = {"id": st.integers(0, 7), "time": days}
decisions = st.fixed_dictionaries(
    common | {"score": st.sampled_from([0.1, 0.2, 0.3, 0.5, 0.77777])},
    optional={
        "label": st.integers(0, 1),
        "explored": st.integers(0, 1),
        "accepted": st.integers(0, 1),
        "propensity": st.sampled_from([0.1, 0.5, 1.0]),
        "eligible": st.booleans(),
        "group": st.sampled_from("abc"),
    },
)
outcomes = st.fixed_dictionaries(
    {"id": common["id"], "label": st.integers(0, 1)}, optional={"time": days}
)
EVERYTHING = {
    "epsilon": 0.5,
    "explore_limit": 0.2,
    "maturity": "2d",
    "window": "5d",
    "segment_by": "group",
    "policy": [{"from": "2023-11-21", "threshold": 0.3}],
}


def counted(engine):
    """The counts themselves: far quicker to compare than the bounds that follow from them."""
    state = decode(engine.dump())
    monitor = state.monitors["default"]
    tallies = [*monitor.whole.items(), *monitor.segments.items(), *monitor.buckets]
    kept = sorted((*key, sparse.keys, sparse.counts) for *key, sparse in tallies if sparse.keys)
    return (
        state.events,
        state.clock.as_of,
        monitor.marks["unmatched"],
        monitor.open_cases,
        repr(kept),
    )


@pytest.mark.slow
@given(st.lists(decisions | outcomes, min_size=1, max_size=25), st.data())
def test_order_batches_and_restarts_change_nothing(events, data):
    at_once = engine_of(**EVERYTHING)
    at_once.ingest(batch_of(*events))
    at_once.advance()

    engine, log, left = engine_of(**EVERYTHING), [], data.draw(st.permutations(events))
    while left:
        size = data.draw(st.integers(1, len(left)))
        engine.ingest(batch_of(*left[:size]))
        engine.advance()
        left = left[size:]
        if data.draw(st.booleans()):
            log += engine.cases(changed_only=True)
            engine = Engine.restore(engine.specs, engine.dump(), log)
    assert counted(engine) == counted(at_once)


def inline_and_split(count=3000):
    rng = np.random.default_rng(0)
    inline, split = [], []
    for id, (score, label) in enumerate(zip(*normal().draw(rng, count), strict=True)):
        explored = bool(score < 1.5 and rng.random() < 0.3)
        case = {
            "id": id,
            "score": score,
            "explored": explored,
            "time": id / 100,
            "group": "ab"[id % 2],
        }
        split.append(case)
        if score >= 1.5 or explored:
            split.append({"id": str(id), "label": label, "time": id / 100})
            case = case | {"label": label}
        inline.append(case)
    return inline, split


SETTINGS = {
    "threshold": 1.5,
    "epsilon": 0.3,
    "maturity": "3d",
    "window": "9d",
    "segment_by": "group",
}


def test_split_shuffled_and_repeated_events_give_the_bounds_of_inline_labels():
    rng = np.random.default_rng(1)
    baseline, (inline, split) = normal().baseline(rng), inline_and_split()
    expected, engine = engine_of(baseline, **SETTINGS), engine_of(baseline, **SETTINGS)
    feed(expected, batch_of(*inline))
    events = split + split[::3]
    rng.shuffle(events)
    for start in range(0, len(events), 700):
        engine.ingest(batch_of(*events[start : start + 700]))
        engine.advance()
    assert figures(engine) == figures(expected) == figures(restored(engine))
    assert engine.events.duplicates == len(split[::3])


def test_the_sum_of_shards_is_the_whole():
    baseline, (_, split) = normal().baseline(np.random.default_rng(1)), inline_and_split()
    whole = engine_of(baseline, **SETTINGS)
    feed(whole, batch_of(*split))
    shards = [engine_of(baseline, **SETTINGS) for _ in range(3)]
    for number, shard in enumerate(shards):
        shard.ingest(batch_of(*(event for event in split if int(event["id"]) % 3 == number)))
        shard.advance_to(whole.as_of)
    merged = Engine.merged(whole.specs, [shard.dump() for shard in shards])
    assert figures(merged) == figures(whole)
    assert (merged.events, merged.open_cases) == (whole.events, whole.open_cases)
    with pytest.raises(CfstreamError, match="differ in maturity"):
        Engine.merged([spec_of(baseline, **SETTINGS | {"maturity": "1d"})], [shards[0].dump()])


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("labels", "winner"),
    [
        ([{"label": 1, "time": 1}, {"label": 0, "time": 2}], "0"),
        ([{"label": 0, "time": 2}, {"label": 1, "time": 2}], "1"),
        ([{"label": 1}, {"label": 0, "time": 2}], "0"),
        ([{"label": 0}, {"label": 1}], "1"),
    ],
)
def test_the_later_label_wins_and_then_label_one(labels, winner, step):
    events = [{"id": "a", "score": 0.7}, *({"id": "a"} | label for label in labels)][::step]
    engine = engine_of()
    report = feed(engine, *map(batch_of, events))
    assert (report.labels[winner].k2, report.outcomes.labelled) == (1, 1)
    assert engine.events.duplicates == 0


def test_an_id_is_its_text():
    events = [{"id": 42, "score": 0.7}, {"id": "42", "label": 1}, {"id": "042", "label": 0}]
    outcomes = feed(engine_of(), batch_of(*events)).outcomes
    assert (outcomes.labelled, outcomes.unmatched) == (1, 1)


def test_state_holds_no_id():
    engine = engine_of()
    feed(engine, batch_of({"id": "jane-doe-1984", "score": 0.7}))
    stored = engine.dump() + b"".join(rows.tobytes() for _, rows in engine.cases(False))
    assert b"jane" not in stored and engine.open_cases == 1


@pytest.mark.parametrize("step", [1, -1])
def test_an_outcome_without_a_monitor_goes_to_each_that_holds_its_id(step):
    engine = Engine([spec_of(name="a"), spec_of(name="b")])
    events = [
        {"id": 1, "score": 0.7, "monitor": "a"},
        {"id": 2, "score": 0.7, "monitor": "a"},
        {"id": 2, "score": 0.7, "monitor": "b"},
        *({"id": id, "label": 1} for id in (1, 2, 2, 3)),
    ]
    feed(engine, *map(batch_of, events[::step]))
    outcomes = [report.outcomes for report in engine.snapshot().monitors]
    assert [(each.labelled, each.unmatched) for each in outcomes] == [(2, 1), (1, 1)]
    assert engine.events.duplicates == 1


def test_an_event_for_no_monitor_is_rejected_alone():
    engine = Engine([spec_of(name="a"), spec_of(name="b", maturity="1d")])
    events = [{"score": 0.7, "monitor": name} for name in ("a", "c", None, "b")]
    ingested = engine.ingest(batch_of(*events))
    assert sorted(map(str, ingested.rejections)) == [
        "event 2: there is no monitor 'c' (there are: a, b)",
        'event 3: a decision needs a "monitor" field where there are several monitors',
        'event 4: a decision needs a "time", since the monitor has a maturity; if it has another '
        'name, give that with time = "NAME" in [input.fields]',
    ]
    assert (ingested.taken, engine.events.read, engine.events.rejected) == (1, 4, 3)


def test_an_unnamed_monitor_never_mixes_two_monitors_events():
    ingested = engine_of().ingest(batch_of(*({"score": 0.7, "monitor": name} for name in "aba")))
    assert [rejection.place for rejection in ingested.rejections] == ["event 2"]


def test_cases_without_ids_give_one_answer_for_any_batch_size():
    events = [{"score": n % 97 / 97, "label": n % 2, "time": n / 50} for n in range(600)]
    engines = [engine_of(epsilon=0.5, maturity="2d") for _ in range(2)]
    feed(engines[0], batch_of(*events))
    for start in range(0, 600, 70):
        engines[1].ingest(batch_of(*events[start : start + 70]))
        engines[1].advance()
        engines[1] = restored(engines[1])
    assert figures(engines[0]) == figures(engines[1])
    assert engines[1].open_cases == 100
    assert engines[1].as_of == START + 599 / 50 * DAY


@pytest.mark.parametrize("step", [1, -1])
def test_an_outcome_that_repeats_the_score_takes_nothing_from_the_decision(step):
    decisions = [
        {"id": 1, "score": 0.3, "explored": 0, "accepted": 1, "group": "a"},
        {"id": 2, "score": 0.7, "eligible": False},
    ]
    repeats = [{"id": e["id"], "score": e["score"], "label": 1, "time": 9} for e in decisions]
    engine = engine_of(epsilon=0.5, segment_by="group")
    feed(engine, *map(batch_of, (decisions + repeats)[::step]))
    for report in engine.snapshot().monitors[:2]:
        assert (report.arrivals.total, report.outcomes.overrides, report.outcomes.labelled) == (
            1,
            1,
            0,
        )
    assert report.segment == {"group": "a"}


def test_many_unmatched_outcomes_are_noted_with_their_danger():
    events = [{"id": "007", "score": 0.7}, {"id": 7, "label": 0}]
    notes = feed(engine_of(missing_label=1), batch_of(*events)).notes
    assert any("match no decision" in note and "may be wrong" in note for note in notes)
