"""What an earlier release pickled must still open. scripts/write_fixtures.py writes the files."""

import pickle
from pathlib import Path

import msgspec
import numpy as np
import pytest

from cfstream import CfstreamError, Monitor
from cfstream.events.packing import rows_from_bytes, rows_to_bytes
from cfstream.monitor.joining.case_table import ROW, converted
from cfstream.monitor.state import saved
from cfstream.monitor.state.saved import VERSION
from tests.support.saved import includes

every_version = pytest.mark.parametrize("version", range(1, VERSION + 1))


def opened(name, version):
    """The object, and what it held when it was pickled."""
    pickles = pickle.loads(Path(__file__).with_name(f"objects-{version}.pickle").read_bytes())
    pickled, held = pickles[name]
    return pickle.loads(pickled), held


@every_version
def test_a_pickle_of_every_format_opens_with_its_counts_baseline_and_open_cases(version):
    monitor = pickle.loads(Path(__file__).with_name(f"monitor-{version}.pickle").read_bytes())
    monitor.update(id="open", label=0)
    whole, *segments = monitor.snapshot().monitors
    assert (whole.arrivals.total, whole.outcomes.labelled, whole.outcomes.unmatched) == (3, 2, 0)
    assert [label.n for label in whole.labels.values()] == [1, 2]
    assert sorted(each.segment["team"] for each in segments) == ["a", "b"]


@every_version
@pytest.mark.parametrize("optional", [[], ["amount"]])
def test_every_late_outcome_finds_its_case_in_any_layout(version, optional):
    monitor, arrivals = opened("Monitor", version)
    monitor._engine._states["default"].cases.widen(optional)
    monitor = pickle.loads(pickle.dumps(monitor))
    monitor.update_many({"id": id, "label": 1} for id in range(90))
    report = monitor.report()
    assert includes(msgspec.to_builtins(report.arrivals), arrivals)
    outcomes = report.outcomes
    assert (outcomes.labelled + outcomes.unused, outcomes.unmatched) == (90, 0)
    assert (outcomes.missing, report.open_cases) == (0, 90)


@every_version
@pytest.mark.parametrize("name", ["Snapshot", "Plan", "Decision"])
def test_a_record_keeps_every_value(name, version):
    record, held = opened(name, version)
    assert type(record).__name__ == name
    assert includes(msgspec.to_builtins(record), held)


@every_version
def test_a_policy_tosses_the_same_coins(version):
    policy, held = opened("Policy", version)
    assert [policy.decide(id, 0.4) for id in range(20)] == held


@every_version
def test_the_river_classes_carry_on(version):
    pytest.importorskip("river")
    classifier, _ = opened("MonitoredClassifier", version)
    for id in range(90):
        classifier.learn_one({}, True, id=id)
    outcomes = classifier.report().outcomes
    assert (outcomes.labelled, outcomes.unmatched) == (90, 0)

    bound, upper = opened("ErrorBound", version)
    assert bound.get() == pytest.approx(upper)
    bound.update(True, 0.9)
    assert bound.get() < upper


def later_counts(change):
    def changed(state):
        counts = saved.decode(state["counts"])
        change(counts)
        return {"counts": msgspec.msgpack.encode(counts)}

    return changed


def later_setting(**settings):
    return later_counts(lambda counts: counts.monitors["default"].settings.update(settings))


def later_field(state):
    rows = rows_from_bytes(state["cases"][0], VERSION)
    return {"cases": [rows_to_bytes(converted(rows, np.dtype([*ROW.descr, ("colour", "u1")])))]}


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (later_counts(lambda counts: setattr(counts, "version", VERSION + 1)), "format version"),
        (later_setting(colour="red"), '"colour"'),
        (later_setting(method="a new one"), "method"),
        (later_field, '"colour"'),
    ],
)
def test_what_a_later_release_pickled_asks_for_an_upgrade(change, named):
    monitor = Monitor(threshold=0.5)
    monitor.update(id="a", score=0.7)
    state = monitor.__getstate__()
    with pytest.raises(CfstreamError, match=f"{named}.*upgrade cfstream"):
        monitor.__setstate__(state | change(state))
