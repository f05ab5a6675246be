"""The short way for first decisions and first outcomes leaves the same bits as the join's rules."""

import numpy as np
import pytest

from cfstream.events.batch import Batch
from cfstream.events.ids import digest_ids
from cfstream.monitor.joining.first_events import FirstEvents
from cfstream.monitor.state.monitor_state import MonitorState
from tests.support.cases import DAY, START, engine_of
from tests.support.untidy import SETTINGS, batches


def all_that_is_kept(settings, events):
    engine, kept = engine_of(epsilon=0.2, **settings), []
    for batch in events:
        kept.append(engine.ingest(batch))
        engine.advance()
        kept += [rows.tobytes() for _, rows in engine.cases(changed_only=True)]
    return [*kept, engine.dump()]


@pytest.mark.parametrize("settings", SETTINGS)
@pytest.mark.parametrize(
    ("seed", "cases"),
    [(0, 60), (1, 900), (2, 900), pytest.param(3, 200_000, marks=pytest.mark.slow)],
)
def test_it_equals_the_general_join(monkeypatch, settings, seed, cases):
    monkeypatch.setattr("time.time", lambda: START + 99.0 * DAY)
    monkeypatch.setattr("cfstream.monitor.joining.first_events._WORTH_SPLITTING", 0)
    events = batches(seed, cases)
    quick = all_that_is_kept(settings, events)
    monkeypatch.setattr(
        FirstEvents, "among", lambda rows, *_: FirstEvents(*np.zeros((2, len(rows)), np.bool_))
    )
    assert quick == all_that_is_kept(settings, events)


def test_a_decision_and_its_outcome_need_no_general_join(monkeypatch):
    monkeypatch.delattr(MonitorState, "_join")
    engine, digest = engine_of(), digest_ids("ab")
    engine.ingest(Batch.of(np.array([0.6, 0.7]), digest=digest))
    engine.ingest(Batch.of(np.full(2, np.nan), digest=digest[::-1], label=np.ones(2, np.int8)))
    assert engine.snapshot().monitors[0].outcomes.labelled == 2
