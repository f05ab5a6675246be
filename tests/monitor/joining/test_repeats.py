"""A case that is decided several times counts as its earliest decision."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cfstream.events.ids import digest_ids
from cfstream.monitor.counting.segments import segment_code
from cfstream.monitor.engine import Engine
from cfstream.monitor.joining.case_table import ACCEPTED_LATER, COIN_IN_DOUBT, ROW
from tests.support.cases import DAY, START, batch_of, engine_of, feed, normal, restored, served

UP = {"score": 0.3, "explored": 1, "accepted": 1}
DOWN = {"score": 0.3, "explored": 0, "accepted": 0}
TERSE = {"score": 0.3}
SETTINGS = {"epsilon": 0.2, "segment_by": "group"}


def with_amounts(**settings):
    engine = engine_of(**SETTINGS | settings)
    engine._states["default"].cases.widen(["amount"])
    return engine


def case_after(batches, **settings):
    engine = with_amounts(**settings)
    for events in batches:
        amounts = np.array([event.get("amount", np.nan) for event in events], float)
        engine.ingest(replace(batch_of(*({"id": 1} | e for e in events)), amount=amounts))
    ((_, rows),) = restored(engine).cases(changed_only=False)
    names = ("score", "time", "propensity", "amount", "segment", "explored", "accepted")
    return {name: None if np.isnan(rows[name][0]) else rows[name][0] for name in names} | {
        "later": bool(rows["flags"][0] & ACCEPTED_LATER),
        "doubt": bool(rows["flags"][0] & COIN_IN_DOUBT),
    }


decisions = st.fixed_dictionaries(
    {"score": st.sampled_from([0.3, 0.3, 0.3, 0.2, 0.6])},
    optional={
        "time": st.integers(0, 2),
        "explored": st.integers(0, 1),
        "accepted": st.integers(0, 1),
        "propensity": st.sampled_from([0.2, 0.2, 0.5]),
        "amount": st.sampled_from([10, 10, 20]),
        "group": st.sampled_from("aab"),
    },
)
monitors = st.sampled_from([{}, {"accept": "below"}, {"feedback": "self-selected"}])


@pytest.mark.slow
@given(st.lists(decisions, min_size=1, max_size=5), monitors, st.randoms())
def test_order_batches_and_copies_change_nothing(events, settings, rng):
    shuffled = events + rng.choices(events, k=2)
    rng.shuffle(shuffled)
    cuts = [0, *sorted(rng.sample(range(1, len(shuffled)), 2)), len(shuffled)]
    expected = case_after([events], **settings)
    assert case_after([[event] for event in shuffled], **settings) == expected
    assert case_after(map(shuffled.__getitem__, map(slice, cuts, cuts[1:])), **settings) == expected


@pytest.mark.slow
@given(st.lists(decisions, min_size=1, max_size=4), st.sampled_from([UP, DOWN]))
def test_no_later_decision_changes_what_the_earliest_states(later, coin):
    first = coin | {"time": -1, "propensity": 0.3, "amount": 15, "group": "c"}
    assert case_after([later, [first]]) | {"later": False} == case_after([[first]])


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("first", "repeats", "expected"),
    [
        (DOWN, [UP], {"explored": 0, "accepted": 0, "later": True, "doubt": False}),
        (UP, [DOWN], {"explored": 1, "accepted": 1, "later": False, "doubt": False}),
        (DOWN, [{"score": 0.6}], {"score": 0.3, "later": True}),
        (DOWN, [{"score": 0.4}], {"later": False}),
        (TERSE | {"accepted": 0}, [UP], {"explored": -1, "accepted": 0, "later": True}),
        (TERSE | {"accepted": 0}, [TERSE | {"explored": 1}], {"explored": -1, "later": True}),
        (TERSE | {"accepted": 1}, [DOWN], {"explored": -1, "accepted": 1, "doubt": False}),
        (TERSE | {"explored": 1}, [DOWN], {"explored": 1, "accepted": -1}),
        (TERSE | {"explored": 1}, [TERSE | {"accepted": 0}], {"accepted": 0, "later": False}),
        (TERSE, [UP], {"explored": 1, "accepted": 1, "later": False, "doubt": False}),
        (TERSE, [DOWN, UP], {"doubt": True, "later": True}),
        (TERSE, [{"score": 0.6}], {"doubt": True, "later": True}),
        (TERSE, [TERSE | {"amount": 5, "group": "a"}], {"amount": 5, "segment": segment_code("a")}),
        (TERSE, [TERSE | {"amount": 5}, TERSE | {"amount": 6}], {"amount": None}),
        (DOWN, [{"score": 0.6, "propensity": 1, "group": "a"}], {"propensity": None, "segment": 0}),
    ],
)
def test_what_a_later_decision_adds(first, repeats, expected, step):
    events = [event | {"time": day} for day, event in enumerate([first, *repeats])]
    assert expected.items() <= case_after([[event] for event in events[::step]]).items()


@pytest.mark.parametrize("time", [{}, {"time": 3}])
@pytest.mark.parametrize(
    ("events", "settings", "expected"),
    [
        ([UP, UP], {}, {"explored": 1, "doubt": False}),
        ([UP, DOWN], {}, {"explored": -1, "doubt": True, "later": True}),
        ([TERSE | {"accepted": 0}, TERSE | {"accepted": 1}], {}, {"doubt": True}),
        ([UP, DOWN | {"score": 0.4}], {}, {"score": 0.3, "doubt": True}),
        ([UP, {"score": 0.6, "explored": 0}], {}, {"explored": 1, "doubt": False}),
        ([DOWN, {"score": 0.6, "accepted": 1}], {}, {"explored": 0, "doubt": False}),
        ([DOWN | {"score": 0.6}, TERSE], {"accept": "below"}, {"score": 0.6, "later": True}),
    ],
)
def test_a_tie_goes_to_the_declined_side_and_never_picks_a_coin(events, settings, expected, time):
    assert expected.items() <= case_after([[e | time] for e in events], **settings).items()


@pytest.mark.parametrize(
    ("events", "settings", "expected"),
    [
        ([DOWN, UP | {"time": 1}], {}, {"overrides", "unused"}),
        ([UP | {"accepted": 0}, UP | {"time": 1}], {}, {"labelled"}),
        ([DOWN, UP], {}, {"missing", "unused"}),
        ([DOWN, UP], {"labels_complete": True}, {"missing", "unused"}),
    ],
)
def test_routing_follows_the_first_coin_and_what_really_happened(events, settings, expected):
    batch = batch_of(*({"id": 1, "time": 0, "label": 1} | event for event in events))
    outcomes = feed(engine_of(epsilon=0.2, **settings), batch).outcomes
    assert {name for name in outcomes.__struct_fields__ if getattr(outcomes, name)} == expected


def applicants(rng, count=20_000):
    batch = served(normal(), rng, count, 0.2, first=0, time=np.full(count, float(START)))
    return replace(batch, propensity=np.where(batch.score < 1.5, 0.2, 1.0))


def report_on(*batches):
    return feed(engine_of(threshold=1.5, epsilon=0.2), *batches)


@pytest.mark.parametrize("delay", [0, DAY])
@pytest.mark.parametrize("step", [1, -1])
def test_low_scores_that_are_rescored_above_the_threshold_leave_a_fair_coin_valid(delay, step):
    rng = np.random.default_rng(0)
    first = applicants(rng)
    picked = (first.score < 1.5) & (rng.random(len(first)) < 0.1)
    again = first[picked]
    ones = np.ones(len(again), np.int8)
    again = replace(again, score=2.0 * ones, time=again.time + delay, propensity=1.0 * ones)
    again = replace(again, explored=0 * ones, accepted=ones)
    overridden = report_on(replace(first, accepted=np.where(picked, 1, -1).astype(np.int8)))
    rescored = report_on(*[first, again][::step])
    assert rescored.valid
    assert rescored.labels == overridden.labels
    assert rescored.error_rate == report_on(first).error_rate
    assert rescored.outcomes.overrides == np.count_nonzero(again.label < 0) > 1000


@pytest.mark.parametrize("delay", [0, DAY])
def test_bad_cases_that_try_again_with_a_new_coin_never_narrow_an_interval(delay):
    rng = np.random.default_rng(1)
    first = applicants(rng)
    won = first[(first.label < 0) & (rng.random(len(first)) < 0.1)]
    ones = np.ones(len(won), np.int8)
    won = replace(won, time=won.time + delay, explored=ones, label=0 * ones)
    plain, retried = report_on(first), report_on(won, first)
    assert retried.valid
    assert retried.error_rate.lower <= plain.error_rate.lower
    assert retried.error_rate.upper >= plain.error_rate.upper
    assert (retried.error_rate == plain.error_rate) == bool(delay)


def test_an_audit_in_doubt_counts_as_unanswered():
    def report(*events):
        batch = batch_of(*({"id": 1, "score": 0.7} | event for event in events))
        return feed(engine_of(epsilon=0.5, feedback="self-selected"), batch).error_rate

    assert report({"explored": 0}, {"explored": 1, "label": 1}) == report({"explored": 1})


def test_amounts_take_room_only_once_asked_for_and_survive_a_log_of_both_layouts():
    def decide(id, amount):
        engine.ingest(replace(batch_of({"id": id, "score": 0.7}), amount=np.array([amount])))
        return list(engine.cases(changed_only=True))

    engine = engine_of()
    narrow = decide("early", np.nan)
    wide = decide("late", 250.0)
    assert (narrow[0][1].dtype, narrow[0][1].itemsize) == (ROW, 64)
    for log in (narrow + wide, wide + narrow):
        again = Engine.restore(engine.specs, engine.dump(), log)
        outcomes = feed(again, batch_of({"id": "early", "label": 1}, {"id": "late", "label": 0}))
        assert outcomes.outcomes.labelled == 2
        table = again._states["default"].cases
        amounts = table.read(table.find(digest_ids(["early", "late"])))["amount"]
        np.testing.assert_array_equal(amounts, [np.nan, 250])
