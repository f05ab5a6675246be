import errno
import os

import numpy as np
import pytest

from cfstream.errors import CfstreamError
from cfstream.events.batch import Batch
from cfstream.events.ids import digest_ids
from cfstream.monitor.engine import MonitorSpec
from cfstream.monitor.setup.settings import Settings
from cfstream.storage import case_log, read_engine
from cfstream.storage.checkpoint import FORMAT_VERSION
from cfstream.storage.store import Store

SPECS = [MonitorSpec(Settings(name="loans", threshold=0.5), None)]


def decided(ids):
    return Batch.of(np.full(len(ids), 0.7), digest=digest_ids(list(ids)))


def labelled(ids, label=1):
    columns = {"digest": digest_ids(list(ids)), "label": np.full(len(ids), label, np.int8)}
    return Batch.of(np.full(len(ids), np.nan), **columns)


def files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


class Run:
    """A store and its engine, as the daemon holds them from a start to a crash."""

    def __init__(self, directory, specs=SPECS):
        self.store = Store(directory)
        try:
            self.engine = self.store.restore(specs, adopt=False)
            self.save()
        except BaseException:
            self.store.close()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.store.close()

    def capture(self, *batches):
        for batch in batches:
            self.engine.ingest(batch)
        return self.store.capture(self.engine, {"s": {"read": self.read}}, journal=0)

    def save(self, *batches):
        self.store.commit(self.capture(*batches))

    @property
    def read(self):
        return self.engine.snapshot().events.read


@pytest.fixture
def saved(tmp_path):
    with Run(tmp_path) as run:
        run.save(decided(range(3)))
        run.save(decided(range(3, 5)), labelled([0]))
    return tmp_path


def test_open_cases_and_positions_come_back(saved):
    with Run(saved) as run:
        assert run.store.saved.positions == {"s": {"read": 6}}
        assert run.engine.ingest(labelled(range(5))).duplicates == 1
        outcomes = run.engine.snapshot().monitors[0].outcomes
        assert (outcomes.labelled, outcomes.unmatched) == (5, 0)


def test_a_checkpoint_appends_only_what_changed(tmp_path):
    with Run(tmp_path) as run:
        run.save(decided(range(1000)))
        run.save(labelled([7]))
        assert run.store.saved.cases.rows == 1001


def test_a_log_that_outgrows_the_open_cases_is_compacted(tmp_path, monkeypatch):
    monkeypatch.setattr(case_log, "_SPARE_ROWS", 0)
    with Run(tmp_path) as run:
        for batch in (decided(range(50)), labelled(range(50), 0), labelled(range(50), 1)):
            run.save(batch)
        assert run.store.saved.cases.rows == 150
        run.save()
        assert run.store.saved.cases.rows == 50
        before = run.engine.snapshot()
    assert len(list(tmp_path.glob("cases-*"))) == 1
    with Run(tmp_path) as run:
        assert run.engine.snapshot() == before


@pytest.mark.parametrize("rewrite", [False, True])
def test_a_crash_between_capture_and_commit_leaves_the_earlier_state(saved, rewrite):
    with Run(saved) as run:
        if rewrite:
            run.store.rewrite_next_time()
        run.capture(decided(range(10, 20)))
    with Run(saved) as run:
        assert (run.read, run.engine.open_cases) == (6, 5)
        run.save(decided([30]))
    with Run(saved) as run:
        assert run.engine.open_cases == 6


@pytest.mark.slow
@pytest.mark.parametrize("rewrite", [False, True])
@pytest.mark.parametrize("failing", range(4))
@pytest.mark.parametrize("then", ["crash", "retry"])
def test_a_failure_at_any_step_of_a_commit_loses_nothing(
    saved, monkeypatch, rewrite, failing, then
):
    calls = iter(range(100))

    def fsync(_):
        if next(calls) == failing:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with Run(saved) as run:
        if rewrite:
            run.store.rewrite_next_time()
        monkeypatch.setattr(os, "fsync", fsync)
        with pytest.raises(OSError, match="No space"):
            run.save(decided(range(10, 20)))
        if then == "retry":
            run.save()
    with Run(saved) as run:
        states = [(16, 15)] if then == "retry" else [(6, 5), (16, 15)]
        assert (run.read, run.engine.open_cases) in states
        assert run.store.saved.positions == {"s": {"read": run.read}}


def test_a_reader_with_other_settings_sees_what_a_reload_would_give(tmp_path):
    def waiting(maturity):
        return [MonitorSpec(Settings(name="loans", threshold=0.5, maturity=maturity), None)]

    with Run(tmp_path, waiting("100s")) as run:
        run.engine.ingest(Batch.of(np.full(3, 0.7), time=1e9 + np.array([0, 10, 50])))
        run.engine.advance([])
        run.save()
    for maturity, immature in (("100s", 3), ("30s", 1)):
        report = read_engine(tmp_path, waiting(maturity)).snapshot().monitors[0]
        assert report.outcomes.immature == immature


@pytest.mark.parametrize("pattern", ["checkpoint", "cases-*"])
def test_any_damage_is_refused_by_name_and_destroys_nothing(saved, pattern):
    path = next(saved.glob(pattern))
    whole = path.read_bytes()
    places = [*range(40), *range(40, len(whole), 37), len(whole) - 1]
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in places]
    for damaged in [*flipped, *(whole[:at] for at in places), bytes(len(whole)), None]:
        path.unlink() if damaged is None else path.write_bytes(damaged)
        before = files(saved)
        with pytest.raises(CfstreamError, match=rf"{path.name}.*Nothing was changed"):
            Run(saved)
        assert files(saved) == before


def test_a_later_format_is_told_from_damage(saved):
    content = (saved / "checkpoint").read_bytes()
    (saved / "checkpoint").write_bytes(content[:8] + bytes([FORMAT_VERSION + 1]) + content[9:])
    with pytest.raises(CfstreamError, match=rf"format version {FORMAT_VERSION + 1}.*Upgrade"):
        Run(saved)


def test_a_config_that_contradicts_the_state_destroys_nothing(saved):
    before = files(saved)
    with pytest.raises(CfstreamError, match="accept"):
        Run(saved, [MonitorSpec(Settings(name="loans", threshold=0.5, accept="below"), None)])
    assert files(saved) == before


def test_a_second_writer_is_refused_but_a_reader_is_not(saved):
    with Run(saved):
        with pytest.raises(CfstreamError, match="in use by another"):
            Run(saved)
        assert read_engine(saved, SPECS).snapshot().events.read == 6


def test_reading_an_empty_directory_says_what_fills_it(tmp_path):
    with pytest.raises(CfstreamError, match="no saved state yet"):
        read_engine(tmp_path / "state", SPECS)


def test_only_the_owner_can_read_the_state(tmp_path):
    with Run(tmp_path / "state") as run:
        run.save(decided([1]))
    for path in (tmp_path / "state", *(tmp_path / "state").iterdir()):
        assert path.stat().st_mode & 0o077 == 0
