from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cfstream.monitor.engine import Engine
from tests.support.cases import batch_of, engine_of, feed, restored

PAYMENT = {"id": 1, "score": 0.9, "time": 5.5, "label": 1}


def label_of(engine):
    ((_, rows),) = engine.cases(changed_only=False)
    return int(rows["label"][0])


@pytest.mark.parametrize(
    ("outcomes", "label"),
    [
        ([{"label": 0}], 0),
        ([{"label": 0, "time": 5}], 0),
        ([{"label": 0, "time": 4.5}], 1),
        ([{"label": 0, "time": 6}, {"label": 1, "time": 7}], 1),
        ([{"label": 0}, {"label": 0, "time": 2}], 1),
    ],
)
def test_an_outcome_overrules_the_decisions_label_unless_it_is_a_day_earlier(outcomes, label):
    for events in permutations([PAYMENT, *({"id": 1} | outcome for outcome in outcomes)]):
        engine = engine_of()
        report = feed(engine, *map(batch_of, events))
        assert (label_of(engine), engine.events.conflicting_labels) == (label, 1)
        assert any("1 id repeats with another label" in note for note in report.notes)


times = {"time": st.sampled_from([0, 0.5, 1, 2, 3])}
labels = {"label": st.integers(0, 1)}
decisions = st.fixed_dictionaries({"score": st.sampled_from([0.2, 0.8])}, optional=times | labels)
outcomes = st.fixed_dictionaries(labels, optional=times)


@pytest.mark.slow
@settings(derandomize=True, max_examples=150, deadline=None)
@given(decisions, st.lists(decisions | outcomes, max_size=5), st.data())
def test_labels_and_counts_follow_the_rule_in_any_order_and_batches(decision, others, data):
    events = [{"id": 1} | event for event in (decision, *others)]
    engine, left = engine_of(), data.draw(st.permutations(events))
    while left:
        size = data.draw(st.integers(1, len(left)))
        engine.ingest(batch_of(*left[:size]))
        engine, left = restored(engine), left[size:]

    def latest(on_decision):
        offers = (e for e in events if "label" in e and ("score" in e) == on_decision)
        return max(((e.get("time", -99), e["label"]) for e in offers), default=None)

    own, outcome = latest(True), latest(False)
    if own and outcome and -99 < outcome[0] <= own[0] - 1:
        outcome = None
    assert label_of(engine) == (outcome or own or (0, -1))[1]
    scores, heard = ({e[key] for e in events if key in e} for key in ("score", "label"))
    counts = engine.snapshot().events
    assert (counts.conflicting_scores, counts.conflicting_labels) == (
        len(scores) > 1,
        len(heard) > 1,
    )


def test_the_conflicts_of_shards_add_up():
    shards = [engine_of(), engine_of()]
    for id, shard in enumerate(shards):
        feed(shard, batch_of({"id": id, "score": 0.1}, {"id": id, "score": 0.2}))
    whole = Engine.merged(shards[0].specs, [shard.dump() for shard in shards])
    assert whole.events.conflicting_scores == 2
    assert "2 ids repeat with another score" in whole.stream_warnings("default")[0]


def test_retention_names_a_newest_first_file_as_a_cause():
    engine = engine_of(retention="2d")
    feed(engine, batch_of({"id": 1, "score": 0.9, "time": 9}))
    (rejection,) = engine.ingest(batch_of({"id": 2, "score": 0.9, "time": 1})).rejections
    assert "newest cases first" in rejection.cause
