"""State that an earlier release left behind in a crash must still open."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from cfstream import CfstreamError
from cfstream.config import load_config
from cfstream.daemon import Daemon
from cfstream.events.batch import Batch
from cfstream.storage import checkpoint, journal
from cfstream.storage.checkpoint import FORMAT_VERSION, read_checkpoint, read_engine
from cfstream.times import parse_moment
from tests.support.applicants import DAY
from tests.support.running.daemon import Client, wait_for
from tests.support.saved import includes


@pytest.mark.slow
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_format_opens_with_its_counts_cases_positions_and_journal(version, tmp_path, caplog):
    fixture = Path(__file__).parent / "fixtures" / f"format-{version}"
    folder = shutil.copytree(fixture, tmp_path / "copy")
    counts = json.loads((folder / "counts.json").read_text())
    assert any(path.stat().st_size for path in folder.glob("state/journal-*"))
    with Daemon(folder / "cfstream.toml") as daemon:
        client = Client(daemon.url)
        wait_for(lambda: all(one["connected"] for one in client.snapshot()["streams"]))
        snapshot = client.snapshot()
        assert snapshot["as_of"] == counts["as_of"]
        assert includes(snapshot["events"], counts["events"])
        for expected in counts["monitors"]:
            assert any(includes(actual, expected) for actual in snapshot["monitors"]), expected
        [monitor] = client.cohorts()["monitors"]
        if version == 1:  # It has no counts by cohort.
            assert monitor["whole_since"] == "2024-02" and "from 2024-02 on" in monitor["notes"][0]
        else:
            assert monitor["whole_since"] is None
        partial = {cohort["name"]: cohort["partial"] for cohort in monitor["cohorts"]}
        earlier = {} if version == 1 else {"2023-11": False, "2023-12": False}
        assert partial == earlier | {"2024-01": version == 1, "2024-02": False}

        time = parse_moment(counts["as_of"]) + DAY
        client.post({"id": id, "label": 1, "time": time} for id in ("in-checkpoint", "in-journal"))
        unmatched = client.snapshot()["monitors"][0]["outcomes"]["unmatched"]
        assert unmatched == counts["monitors"][0]["outcomes"]["unmatched"]
    assert "damaged" not in caplog.text


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_state_is_read_alike_when_a_new_setting_changes_the_digest(version, monkeypatch):
    folder = Path(__file__).parent / "fixtures" / f"format-{version}"
    specs, saved = load_config(folder / "cfstream.toml").specs(), read_checkpoint(folder / "state")
    snapshots = []
    for digest in (saved.specs, saved.specs ^ 1):
        monkeypatch.setattr(checkpoint, "digest_of", lambda _, digest=digest: digest)
        snapshots.append(read_engine(folder / "state", specs).snapshot())
    whole, again = (snapshot.monitors[0] for snapshot in snapshots)
    assert whole == again
    assert whole.open_cases > 0


def test_a_journal_with_a_field_of_a_later_release_asks_for_an_upgrade(tmp_path, monkeypatch):
    written = journal.Journal(tmp_path, 0)
    written.append("http", 0, [Batch.of(np.array([0.7]), amount=np.array([5.0]))])
    written.close()
    monkeypatch.delitem(journal.FIELDS, "amount")
    with pytest.raises(CfstreamError, match=r'"amount".*Upgrade'):
        list(journal.Journal(tmp_path, 0).uncounted())
