"""What must hold for every accumulator, so that order, restarts and shards change nothing."""

import msgspec
import numpy as np
import pytest

from cfstream.events.batch import Categories
from cfstream.monitor.joining.case_table import layout_with, pick
from cfstream.monitor.joining.join import as_rows
from cfstream.monitor.state.monitor_state import MonitorState
from tests.support.cases import DAY, START, spec_of
from tests.support.cohorts import lender

SPEC = spec_of(
    epsilon=0.2,
    segment_by="group",
    window="90d",
    maturity="10d",
    cohort="week",
    bands=[0.12345],
    challenger_threshold=0.55,
    policy=[{"from": "2023-12-01", "threshold": 0.4321}],
)
KINDS = [type(each).__name__ for each in MonitorState.empty(SPEC).counts.accumulators]


class Subject:
    def __init__(self, kind):
        self.counts = MonitorState.empty(SPEC).counts
        self.counts.horizon = START + 40 * DAY
        self.counts.tracked.fields["group"].admit("abc")
        self.accumulator = self.counts.accumulators[KINDS.index(kind)]

    def add(self, rows, sign=1):
        for cases in self.counts.counted(rows):
            self.accumulator.add(cases, sign)
        return self

    def saved(self):
        return msgspec.msgpack.encode(self.accumulator.save())


def some_rows(count, seed=0):
    rng = np.random.default_rng(seed)
    book = lender(count, lambda score: np.where(score < 0.2, 0.0, score), seed)
    optional = {
        "amount": rng.lognormal(5, 2, count).round(2),
        "net_loss": rng.lognormal(4, 2, count).round(2),
        "challenger": rng.random(count),
    }
    for column in optional.values():
        column[rng.random(count) < 0.1] = np.nan
    batch = book.logged(book.toss(rng), time=START + DAY * rng.uniform(0, 60, count), **optional)
    rows = as_rows(batch, layout_with(optional))
    counts = Subject(KINDS[0]).counts
    rows["segment"] = counts.tracked.fields["group"].codes(
        Categories.of(rng.choice([*"abc", None], count))
    )
    counts.place(rows)
    return rows


@pytest.fixture(scope="module")
def rows():
    return some_rows(40_000)


@pytest.mark.parametrize("kind", KINDS)
class TestEveryAccumulator:
    def test_it_counts(self, kind, rows):
        assert Subject(kind).add(rows).saved() != Subject(kind).add(rows[:-500]).saved()

    def test_order_and_batches_change_no_bit(self, kind, rows):
        rng, subject = np.random.default_rng(1), Subject(kind)
        ends = np.sort(rng.integers(0, 20_000, 60))
        for part in np.split(rng.permutation(len(rows)), ends):
            subject.add(pick(rows, part))
        assert subject.saved() == Subject(kind).add(rows).saved()

    def test_taking_back_leaves_no_trace(self, kind, rows):
        subject = Subject(kind).add(rows).add(rows[1000:], -1)
        assert subject.saved() == Subject(kind).add(rows[:1000]).saved()
        assert subject.add(rows[:1000], -1).saved() == Subject(kind).saved()

    def test_a_label_may_come_later(self, kind, rows):
        without = rows.copy()
        without["label"] = -1
        subject = Subject(kind).add(without)
        for part in (rows[:900], rows[900:]):
            for cases in subject.counts.counted(part):
                subject.accumulator.label(cases)
        assert subject.saved() == Subject(kind).add(rows).saved()

    def test_a_merge_is_the_count_of_both(self, kind, rows):
        first, second = Subject(kind).add(rows[:9000]), Subject(kind).add(rows[9000:])
        before = second.saved()
        first.accumulator.merge(second.accumulator)
        assert first.saved() == Subject(kind).add(rows).saved()
        assert second.saved() == before

    def test_what_is_saved_loads_and_counts_on(self, kind, rows):
        subject = Subject(kind)
        form = subject.accumulator.save.__annotations__["return"]
        saved = msgspec.msgpack.decode(Subject(kind).add(rows[:9000]).saved(), type=form)
        subject.accumulator.load(saved)
        subject.add(rows[9000:]).add(rows[:100], -1)
        assert subject.saved() == Subject(kind).add(rows[100:]).saved()

    def test_rows_may_change_once_they_are_counted(self, kind, rows):
        mine = rows[:500].copy()
        subject = Subject(kind).add(mine)
        mine["label"], mine["score"] = 1, 0.9
        assert subject.saved() == Subject(kind).add(rows[:500]).saved()
