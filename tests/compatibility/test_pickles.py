"""A monitor that an earlier release pickled must still open. Never write these files again."""

import pickle
from pathlib import Path

import pytest

from cfstream.monitor.saved import VERSION


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_a_pickle_of_every_format_opens_with_its_counts_baseline_and_open_cases(version):
    monitor = pickle.loads(Path(__file__).with_name(f"monitor-{version}.pickle").read_bytes())
    monitor.update(id="open", label=0)
    whole, *segments = monitor.snapshot().monitors
    assert (whole.arrivals.total, whole.outcomes.labelled, whole.outcomes.unmatched) == (3, 2, 0)
    assert [label.n for label in whole.labels.values()] == [1, 2]
    assert sorted(each.segment["team"] for each in segments) == ["a", "b"]
