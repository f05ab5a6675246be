import subprocess
import sys

import pytest

from cfstream.errors import CfstreamError, UndatedChangeError
from tests.support.applicants import decisions, write_baseline
from tests.support.running.daemon import RunningDaemon, json_lines, wait_for, write_config

TARGET = 'threshold = 0.5\nbaseline = "baseline.csv"\ntarget_eta = 0.1\n'
FILE = 'kind = "file"\npath = "events.jsonl"'


def whole(client):
    return client.snapshot()["monitors"][0]


@pytest.mark.slow
def test_a_blocked_daemon_meets_its_target_after_a_reload_turns_exploration_on(tmp_path):
    write_baseline(tmp_path, 200)
    with RunningDaemon(write_config(tmp_path, TARGET)) as daemon:
        daemon.post(decisions(5000))
        assert whole(daemon)["status"] == "blocked"
        assert daemon.metric("cfstream_target_blocked", label="0") == 1
        advice = daemon.wait_for_log("advice", "advice_failed")
        assert advice["event"] == "advice", advice
        assert wait_for(lambda: whole(daemon)["recommendation"])["epsilon"] > 0
        assert advice["message"] in whole(daemon)["alerts"][0]["detail"]
        assert advice["message"] in daemon.wait_for_log("state_changed")["message"]

        write_config(tmp_path, TARGET + "epsilon = 0.3")
        assert daemon.reload()["event"] == "reloaded"
        assert whole(daemon)["status"] == "pending"
        daemon.post(decisions(30_000, seed=2, epsilon=0.3))
        met = whole(daemon)
        assert (met["status"], met["alerts"], met["recommendation"]) == ("met", [], None)
        assert sum(met["arrivals"].values()) == 35_000

        daemon.kill()
        assert whole(daemon.start())["labels"] == met["labels"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("threshold = 0.5", "treshold = 0.6", 'did you mean "threshold"'),
        ("threshold = 0.5", 'threshold = 0.6\nbaseline = "gone.csv"', "gone.csv"),
        ("threshold = 0.5", 'threshold = 0.5\naccept = "below"', "accept"),
        ("127.0.0.1:0", "localhost:0", "[server] listen needs a restart"),
        ('"state"', '"elsewhere"', "[state] needs a restart"),
        ('kind = "http"', FILE, "[[source]]"),
    ],
)
def test_a_bad_reload_keeps_the_old_config_until_a_good_one(
    serve, tmp_path, logged, old, new, message
):
    client, config = serve(), tmp_path / "cfstream.toml"
    client.post(decisions(50))
    before, good = whole(client), config.read_text()
    config.write_text(good.replace(old, new))
    assert not client.daemon.reload()
    assert message in logged("reload_failed")[0]
    assert whole(client) == before
    assert client.metric("cfstream_config_last_reload_successful") == 0
    assert [alert["name"] for alert in client.snapshot()["alerts"]] == ["ConfigReloadFailed"]

    config.write_text(good)
    assert client.daemon.reload()
    assert client.metric("cfstream_config_last_reload_successful") == 1
    assert client.snapshot()["alerts"] == []


def test_a_new_monitor_and_its_segment_field_reach_every_decoder(serve, tmp_path):
    sources = f'kind = "http"\n[[source]]\n{FILE}'
    events = tmp_path / "events.jsonl"
    events.write_bytes(json_lines(decisions(30, ids=False)))
    client = serve(source=sources)
    client.wait_until_read(30)
    cards = '[[monitor]]\nname = "cards"\nthreshold = 0.5\nsegment_by = "region"'
    write_config(tmp_path, "threshold = 0.5\n" + cards, sources)
    assert client.daemon.reload()
    client.post([{"monitor": "cards", "score": 0.7, "region": "posted"}])
    with events.open("ab") as file:
        file.write(json_lines([{"monitor": "cards", "score": 0.7, "region": "followed"}]))
    snapshot = client.wait_until_read(32)
    assert snapshot["events"]["read"] == 32
    segments = [one["segment"]["region"] for one in snapshot["monitors"] if one["segment"]]
    assert sorted(segments) == ["followed", "posted"]


def test_a_start_refuses_a_changed_policy_unless_told_to_adopt_it(serve):
    first = serve()
    first.post(decisions(50))
    first.daemon.stop()
    with pytest.raises(UndatedChangeError, match="adopt the change"):
        serve("threshold = 0.6")
    adopted = serve("threshold = 0.6", adopt_policy=True)
    assert whole(adopted)["policy"]["threshold"] == 0.6
    adopted.daemon.stop()
    assert serve("threshold = 0.6").snapshot()["events"]["read"] == 50


@pytest.mark.slow
def test_the_command_line_names_the_flag_that_adopts_a_change(serve, tmp_path):
    first = serve()
    first.post(decisions(50))
    first.daemon.stop()
    command = [sys.executable, "-m", "cfstream", "run", "--config"]
    config = write_config(tmp_path, "threshold = 0.6")
    refused = subprocess.run(
        [*command, config], capture_output=True, text=True, timeout=60, check=False
    )
    assert "if it starts now (cfstream run --adopt-policy)" in refused.stderr


def test_a_failure_that_nobody_saw_is_kept_by_a_stop(serve):
    settings = "threshold = 0.5\nepsilon = 0.5"
    first = serve(settings)
    first.post(decisions(400, epsilon=1.0))
    first.daemon.stop()
    second = serve(settings)
    second.post(decisions(400, seed=2, epsilon=0.0))
    [alert] = [one for one in whole(second)["alerts"] if one["name"] == "ExplorationRateMismatch"]
    assert alert["message"].startswith("Cases were explored at a rate of 1,")


@pytest.mark.slow
def test_posts_in_the_journal_are_never_counted_under_a_later_policy(tmp_path, serve):
    config = write_config(tmp_path)
    config.write_text(config.read_text().replace("0.2s", "1h"))
    with RunningDaemon(config) as crashing:
        crashing.post([{"score": 0.55}])
    with pytest.raises(CfstreamError, match="start once with the previous config"):
        serve("threshold = 0.6", adopt_policy=True)
    assert whole(serve(adopt_policy=True))["arrivals"]["disclosed"] == 1
