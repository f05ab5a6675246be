"""State that an earlier release left behind in a crash must still open."""

import json
import shutil
from pathlib import Path

import pytest

from cfstream.daemon import Daemon
from cfstream.monitor.durations import parse_moment
from cfstream.stream.state.checkpoint import FORMAT_VERSION
from tests.support.applicants import DAY
from tests.support.daemon import Client, wait_for
from tests.support.saved import includes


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

        time = parse_moment(counts["as_of"]) + DAY
        client.post({"id": id, "label": 1, "time": time} for id in ("in-checkpoint", "in-journal"))
        unmatched = client.snapshot()["monitors"][0]["outcomes"]["unmatched"]
        assert unmatched == counts["monitors"][0]["outcomes"]["unmatched"]
    assert "damaged" not in caplog.text
