"""What goes missing from the state is noticed, and what makes the engine fail is set aside."""

import json
import os
import shutil
import threading

import pytest

from cfstream.config import load_config
from cfstream.daemon import Daemon
from cfstream.daemon.diagnosis import diagnose
from cfstream.errors import CfstreamError
from cfstream.events.ids import digest_ids
from cfstream.monitor.engine import Engine
from cfstream.stream.follow import FileSource
from tests.support.running.daemon import Client, json_lines, wait_for, write_config

FILE = 'kind = "file"\npath = "events.jsonl"'


def configure(folder, state="", every="1h", **parts):
    folder.mkdir(exist_ok=True)
    config = write_config(folder, **parts)
    config.write_text(config.read_text().replace('"0.2s"', f'"{every}"\n{state}'))
    return config


def crash(daemon, folder, to):
    """Keep the state as a kill at this moment would leave it."""
    shutil.copytree(folder / "state", to)
    daemon.stop()
    shutil.rmtree(folder / "state")
    to.rename(folder / "state")


def started(config):
    (daemon := Daemon(config)).start()
    return daemon, Client(daemon.url)


@pytest.mark.parametrize("kept", [None, 0, 0.5, 0.9])
def test_a_deleted_or_shortened_journal_refuses_the_start(tmp_path, kept):
    daemon, client = started(config := configure(tmp_path))
    client.post([{"score": 0.7}]), client.post([{"score": 0.2}])
    crash(daemon, tmp_path, tmp_path / "copy")
    (journal,) = (tmp_path / "state").glob("journal-*")
    journal.unlink() if kept is None else os.truncate(journal, int(journal.stat().st_size * kept))
    for _ in range(2):
        with pytest.raises(CfstreamError, match=r"lacks entries . to 2, which hold posts"):
            Daemon(config).start()
    (tmp_path / "state" / "acknowledged").unlink()
    with Daemon(config) as daemon:
        assert daemon.snapshot().events.read == (1 if kept else 0)


@pytest.mark.slow
@pytest.mark.parametrize("harm", [os.unlink, lambda path: os.truncate(path, 10)])
@pytest.mark.parametrize("name", ["cases-*.log", "checkpoint"])
def test_a_file_that_is_harmed_while_running_is_written_again(tmp_path, harm, name):
    config = configure(tmp_path)
    with Daemon(config) as daemon:
        Client(daemon.url).post([{"id": n, "score": 0.7} for n in range(9)])
    with Daemon(config):
        harm(*(tmp_path / "state").glob(name))
    with Daemon(config) as daemon:
        assert daemon.snapshot().monitors[0].open_cases == 9


@pytest.mark.slow
@pytest.mark.parametrize("source", ['kind = "http"', FILE])
@pytest.mark.parametrize("together", [False, True])
def test_only_the_event_that_makes_the_engine_fail_is_set_aside(
    tmp_path, monkeypatch, source, together
):
    ingest = Engine.ingest

    def fragile(engine, batch, *rest):
        if 0.13 in batch.score and (not together or 0.01 in batch.score):
            raise OverflowError
        return ingest(engine, batch, *rest)

    monkeypatch.setattr(Engine, "ingest", fragile)
    events = [{"id": n, "score": n / 100} for n in range(20)]
    (tmp_path / "events.jsonl").write_bytes(json_lines(events))
    daemon, client = started(config := configure(tmp_path, source=source))
    client.post(events)
    wait_for(lambda: daemon.has_failed)
    with pytest.raises(OverflowError):
        daemon.stop()
    with Daemon(config) as daemon:
        snapshot = Client(daemon.url).wait_until_read(20)
    assert (snapshot["events"]["rejected"], snapshot["monitors"][0]["open_cases"]) == (1, 19)
    letter = json.loads((tmp_path / "state" / "dead-letters.jsonl").read_text())
    assert (letter["fields"]["score"], "set aside" in letter["cause"]) == ("0.13", True)


def test_with_a_key_no_file_holds_a_digest_that_an_id_gives_away(tmp_path):
    (tmp_path / "key").write_text("k" * 32)
    (tmp_path / "events.jsonl").touch()
    sources = f'kind = "http"\n[[source]]\n{FILE}'
    daemon, client = started(config := configure(tmp_path, 'id_key_file = "key"', source=sources))
    client.post([{"id": 7, "score": 0.7}])
    held = [path.read_bytes() for path in (tmp_path / "state").iterdir()]
    daemon.stop()
    held += [path.read_bytes() for path in (tmp_path / "state").iterdir()]
    assert digest_ids([7]).tobytes() not in b"".join(held)
    (tmp_path / "events.jsonl").write_bytes(json_lines([{"id": 7, "label": 1}]))
    with Daemon(config) as daemon:
        assert Client(daemon.url).wait_until_read(2)["monitors"][0]["outcomes"]["labelled"] == 1

    for key, complaint in (("x" * 32, "an id key that the config"), ("short", "at least 16")):
        (tmp_path / "key").write_text(key)
        with pytest.raises(CfstreamError, match=complaint):
            Daemon(config).start()
        assert any(complaint in finding.text for finding in diagnose(load_config(config), 1))
    with pytest.raises(CfstreamError, match="an id key that the config"):
        Daemon(configure(tmp_path)).start()


def test_a_key_cannot_be_added_to_old_state(tmp_path, monkeypatch):
    monkeypatch.setenv("ID_KEY", "k" * 32)
    started(configure(tmp_path))[0].stop()
    with pytest.raises(CfstreamError, match="only new state"):
        Daemon(configure(tmp_path, 'id_key_env = "ID_KEY"')).start()


def test_outcomes_that_match_nothing_raise_an_alert_until_their_decisions_come(serve):
    client = serve()
    client.post([{"id": f"0{n}", "score": 0.7} for n in range(2000)])
    client.post([{"id": n + 1, "label": 1} for n in range(100)])
    assert [alert["name"] for alert in client.snapshot()["alerts"]] == ["OutcomesUnmatched"]
    client.post([{"id": 1, "score": 0.7}])
    assert client.snapshot()["alerts"] == []


@pytest.mark.parametrize("left", [30, 20])
def test_counters_wait_until_what_a_crash_undid_is_counted_again(tmp_path, monkeypatch, left):
    (tmp_path / "events.jsonl").write_bytes(json_lines([{"score": 0.7}] * 30))
    daemon, client = started(config := configure(tmp_path, source=FILE))
    wait_for(lambda: client.metric("cfstream_events_read_total") == 30)
    crash(daemon, tmp_path, tmp_path / "copy")
    (tmp_path / "events.jsonl").write_bytes(json_lines([{"score": 0.7}] * left))
    go_on, poll = threading.Event(), FileSource.poll
    monkeypatch.setattr(FileSource, "poll", lambda *given: go_on.wait(60) and poll(*given))
    with Daemon(config) as daemon:
        client = Client(daemon.url)
        held = [client.metric(f"cfstream_{name}") for name in ("events_read_total", "open_cases")]
        go_on.set()
        assert held == [None, 0]
        assert wait_for(lambda: client.metric("cfstream_events_read_total")) == left


@pytest.mark.slow
@pytest.mark.parametrize("deleted", [False, True])
def test_a_file_rotated_before_any_of_it_is_saved_is_read_or_reported(tmp_path, deleted):
    path, config = tmp_path / "events.jsonl", configure(tmp_path, source=FILE)
    path.write_bytes(json_lines({"score": n} for n in range(300)))
    crash(started(config)[0], tmp_path, tmp_path / "copy")
    path.unlink() if deleted else path.rename(tmp_path / "events.jsonl.1")
    path.write_bytes(json_lines({"score": -n} for n in range(100)))
    with Daemon(config) as daemon:
        snapshot = Client(daemon.url).wait_until_read(100 if deleted else 400)
    assert [alert["name"] for alert in snapshot["alerts"]] == ["RecordsLost"] * deleted


@pytest.mark.slow
def test_a_file_rotated_during_a_backfill_is_read(tmp_path, monkeypatch):
    path, go_on, poll = tmp_path / "events.jsonl", threading.Event(), FileSource.poll
    path.write_bytes(json_lines({"score": n} for n in range(300)))
    (tmp_path / "history.jsonl").write_bytes(json_lines([{"score": 0.7}]))
    monkeypatch.setattr(FileSource, "poll", lambda *given: go_on.wait(60) and poll(*given))
    sources = f'{FILE}\n[[source]]\nkind = "file"\npath = "history.jsonl"\nbackfill = true'
    with Daemon(configure(tmp_path, source=sources)) as daemon:
        path.rename(tmp_path / "events.jsonl.1")
        path.write_bytes(json_lines({"score": -n} for n in range(100)))
        go_on.set()
        snapshot = Client(daemon.url).wait_until_read(401)
    assert (snapshot["events"]["read"], snapshot["alerts"]) == (401, [])


@pytest.mark.slow
def test_a_file_replaced_while_the_daemon_is_down_is_a_loss(tmp_path):
    path, config = tmp_path / "events.jsonl", configure(tmp_path, source=FILE)
    path.write_bytes(json_lines({"score": n} for n in range(300)))
    with Daemon(config) as daemon:
        Client(daemon.url).wait_until_read(300)
    (tmp_path / "new").write_bytes(json_lines({"score": -n} for n in range(1, 101)))
    (tmp_path / "new").replace(path)
    with Daemon(config) as daemon:
        snapshot = Client(daemon.url).wait_until_read(400)
    assert [alert["name"] for alert in snapshot["alerts"]] == ["RecordsLost"]
    assert snapshot["streams"][0]["lost"] > 0
