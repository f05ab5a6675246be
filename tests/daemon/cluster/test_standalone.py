"""One daemon on a real broker."""

import json
import random
import signal
import time

import pytest
from click.testing import CliRunner
from confluent_kafka import Consumer, TopicPartition

from cfstream.cli import main
from cfstream.times import format_moment
from tests.support import targets
from tests.support.applicants import DAY, START, counts_and_bounds, decisions, with_late_outcomes
from tests.support.running.daemon import json_lines, wait_for, write_config
from tests.support.running.kafka import CLIENTS, ONE_BROKER, PATIENCE, unique
from tests.support.running.kafka_daemons import (
    MONITOR,
    alert_names,
    kafka_source,
    replayed,
    send_split,
    settled,
)
from tests.support.running.served_cohorts import caught_up, undisturbed

pytestmark = [pytest.mark.slow, ONE_BROKER]
either_client = pytest.mark.parametrize("client", CLIENTS)


@either_client
def test_split_shuffled_and_repeated_events_equal_inline_labels(kafka, serve, tmp_path, client):
    cases = decisions(4000, epsilon=0.2)
    events = with_late_outcomes(cases)
    decided = {event["id"]: event["time"] for event in events if "score" in event}
    inline = [case | {"time": decided[case["id"]]} for case in cases]
    expected = replayed(tmp_path, inline, as_of=format_moment(events[-1]["time"]))

    rng = random.Random(0)
    events += rng.sample(events, 1000)
    rng.shuffle(events)
    topics = [kafka.topic(3), kafka.topic(2)]
    # A single daemon does not need an id's events to share a partition number.
    kafka.send_by_id(topics[0], [event for event in events if "score" in event], 3)
    kafka.send_by_id(topics[1], [event for event in events if "score" not in event], 2)
    daemon = serve(MONITOR, kafka_source(kafka, *topics, client=client))
    snapshot = settled([daemon], len(events), expected["as_of"])
    assert counts_and_bounds(snapshot) == counts_and_bounds(expected)
    assert snapshot["events"]["duplicates"] == 1000


@either_client
def test_a_file_of_history_then_a_topic_that_overlaps_it(kafka, serve, tmp_path, client):
    events = with_late_outcomes(decisions(4000, epsilon=0.2))
    expected = replayed(tmp_path, events)
    history, live = events[:4000], events[3000:]
    (tmp_path / "history.jsonl").write_bytes(json_lines(history))
    topic = kafka.topic(2)
    kafka.send_by_id(topic, live, 2)
    backfill = '\n[[source]]\nkind = "file"\npath = "history.jsonl"\nbackfill = true'
    daemon = serve(MONITOR, kafka_source(kafka, topic, client=client) + backfill)
    snapshot = settled([daemon], len(history) + len(live), expected["as_of"])
    assert counts_and_bounds(snapshot) == counts_and_bounds(expected)
    assert snapshot["events"]["duplicates"] == 1000


@either_client
def test_a_lagging_partition_holds_the_clock(kafka, serve, client):
    """Were the clock to follow the short partition, the outcomes would find their cases closed."""
    cases = [{"id": number, "score": 0.9, "time": START} for number in range(25_000)]
    outcomes = [{"id": case["id"], "label": 1, "time": START + DAY} for case in cases]
    topic = kafka.topic(2)
    kafka.send(topic, cases + outcomes, partition=0)
    # Five, since fewer would be taken for strays.
    new = [{"id": f"new-{n}", "score": 0.9, "time": START + 300 * DAY} for n in range(5)]
    kafka.send(topic, new, partition=1)
    monitor = 'threshold = 0.5\nmaturity = "7d"\nretention = "10d"'
    daemon = serve(monitor, kafka_source(kafka, topic, client=client, idle_after="0.01s"))
    [report] = settled([daemon], 50_005, format_moment(START + 300 * DAY))["monitors"]
    assert report["outcomes"] | {"labelled": 25_000, "missing": 0} == report["outcomes"]
    assert report["open_cases"] == 5


def events_some_without_ids(count):
    """Nothing but the saved offsets keeps those from counting twice."""
    events = with_late_outcomes(decisions(count, epsilon=0.2))
    for index in range(0, len(events), 10):
        time = events[index]["time"]
        events[index] = {"score": index % 97 / 97, "label": index % 2, "time": time}
        events[index]["explored"] = True
    return events


def send_in_turn(kafka, topic, events):
    for partition in range(2):
        kafka.send(topic, events[partition::2], partition)


def test_twenty_kills_leave_the_counts_of_an_undisturbed_run(kafka, process, serve, tmp_path):
    events, topic, rng = events_some_without_ids(20_000), kafka.topic(2), random.Random(0)
    daemon = process("killed", kafka_source(kafka, topic, client=CLIENTS[0]))
    step = len(events) // 20 + 1
    for kill in range(20):
        # The clients take turns, so each also resumes from the other's checkpoint.
        config = daemon.config.read_text()
        daemon.config.write_text(config.replace(CLIENTS[kill % 2], CLIENTS[1 - kill % 2]))
        daemon.start()
        send_in_turn(kafka, topic, events[kill * step : (kill + 1) * step])
        if kill % 4:
            daemon.wait_until_read(kill * step + 1)
        time.sleep(rng.uniform(0, 0.25))
        assert daemon.stop(signal.SIGKILL) == -signal.SIGKILL, daemon.stderr
    expected = replayed(tmp_path, events)
    snapshot = settled([daemon.start()], len(events), expected["as_of"])
    assert snapshot["events"] == expected["events"]
    for report, replayed_report in zip(snapshot["monitors"], expected["monitors"], strict=True):
        assert all(report[key] == replayed_report[key] for key in ("arrivals", "outcomes"))
    assert caught_up(daemon) == undisturbed(tmp_path, events, MONITOR)
    # A case without an id takes its coins from its stream, so the bounds need the same topic.
    calm = settled([serve(MONITOR, kafka_source(kafka, topic))], len(events), expected["as_of"])
    assert counts_and_bounds(snapshot) == counts_and_bounds(calm)


def test_a_crash_of_the_broker_leaves_the_counts_of_an_undisturbed_run(kafka, process, tmp_path):
    """One restart serves both clients, and a worker whose state is on the broker."""
    events = with_late_outcomes(decisions(6000, epsilon=0.2))
    topics = [kafka.topic(2), kafka.topic(2)]
    sources = [kafka_source(kafka, *topics, client=client) for client in CLIENTS]
    sources.append(kafka_source(kafka, *topics, scale_out=True, session_timeout="6s"))
    daemons = [process(f"daemon-{n}", source).start() for n, source in enumerate(sources)]
    send_split(kafka, topics, events[:2000], 2)
    for daemon in daemons:
        daemon.wait_until_read(2000)
    send_split(kafka, topics, events[2000:4000], 2)
    kafka.broker.stop()
    try:
        for daemon in daemons[:2]:
            wait_for(lambda: not any(s["connected"] for s in daemon.snapshot()["streams"]))  # noqa: B023
    finally:
        kafka.broker.start()
    send_split(kafka, topics, events[4000:], 2)
    expected = replayed(tmp_path, events)
    for daemon in daemons:
        snapshot = settled([daemon], len(events), expected["as_of"])
        assert snapshot["events"] == expected["events"]
        assert counts_and_bounds(snapshot) == counts_and_bounds(expected)


def test_offsets_follow_the_checkpoint_and_a_loss_raises_an_alert(kafka, process):
    topic, group = kafka.topic(), unique("group")
    daemon = process("daemon", kafka_source(kafka, topic, group_id=group), "threshold = 0.5")
    kafka.send(topic, decisions(10))
    daemon.start().wait_until_read(10)
    wait_for(lambda: kafka.committed(group) == {(topic, 0): 10})
    assert daemon.stop() == 0

    kafka.send(topic, decisions(10, seed=2))
    kafka.remove_before(topic, 17)
    daemon.start().wait_until_read(13)
    [alert] = wait_for(lambda: daemon.snapshot()["alerts"])
    assert alert["name"] == "RecordsLost"
    assert "Up to 7 records" in alert["message"]
    [stream] = daemon.snapshot()["streams"]
    assert (stream["lag"], stream["lost"]) == (0, 7)


def test_snapshots_and_changes_of_state_go_to_their_topics(kafka, serve, monkeypatch):
    monkeypatch.setattr("cfstream.stream.kafka.writer.CONNECT_SECONDS", 1)
    snapshots, alerts = kafka.topic(), unique("topic")
    output = (
        f'[kafka_output]\nbootstrap_servers = "{kafka.address}"\nsnapshot_every = "0.1s"\n'
        f'snapshot_topic = "{snapshots}"\nalert_topic = "{alerts}"'
    )
    daemon = serve('threshold = 0.5\nbaseline = "baseline.csv"\ntarget_eta = 0.01', more=output)
    daemon.post(decisions(100))
    wait_for(lambda: daemon.metric("cfstream_notifications_failed_total", receiver="kafka"))
    kafka.topic(name=alerts)

    key, message = first_record(kafka, alerts, lambda _: True)
    assert (json.loads(key), message["status"]) == (["loans", None, None], "blocked")
    assert alert_names(message) == ["TargetBlocked"]
    _, snapshot = first_record(kafka, snapshots, lambda value: value["events"]["read"] == 100)
    assert counts_and_bounds(snapshot) == counts_and_bounds(daemon.snapshot())


def test_a_breached_target_goes_to_the_alert_topic_and_is_resolved_there(kafka, serve):
    topic = kafka.topic()
    output = f'[kafka_output]\nbootstrap_servers = "{kafka.address}"\nalert_topic = "{topic}"'
    output += f'\nsnapshot_topic = "{kafka.topic()}"'
    daemon = serve('threshold = 0.5\ntarget = [{figure = "bad_rate", at_most = 0.1}]', more=output)
    daemon.post(targets.month(1, bad=20))
    _, message = first_record(kafka, topic, lambda value: "FigureBreached" in alert_names(value))
    assert message["alerts"][-1]["target"] == "bad_rate at most 10%"
    daemon.post(targets.month(2, bad=0))
    first_record(kafka, topic, lambda value: "FigureBreached" in value["resolved"])


def test_a_snapshot_over_the_topics_limit_goes_without_bands_and_segments(kafka, serve):
    topic = kafka.topic(max_message_bytes=5000)
    output = f'[kafka_output]\nbootstrap_servers = "{kafka.address}"\nsnapshot_topic = "{topic}"'
    serve('threshold = 0.5\nbaseline = "baseline.csv"', more=output)
    [report] = first_record(kafka, topic, lambda _: True)[1]["monitors"]
    assert report["labels"]["1"]["band"] is None
    assert report["labels"]["1"]["certified"]["eta"] > 0


def test_each_cohort_goes_to_its_key_when_it_changes_and_fits_the_topic(kafka, serve):
    topic = kafka.topic(cleanup_policy="compact", max_message_bytes=12_000)
    output = (
        f'[kafka_output]\nbootstrap_servers = "{kafka.address}"\nsnapshot_every = "0.1s"\n'
        f'cohort_topic = "{topic}"'
    )
    daemon = serve('threshold = 0.5\nepsilon = 0.2\nsegment_by = "region"', more=output)

    def post(count, day, regions):
        cases = enumerate(decisions(count, seed=count, epsilon=0.2))
        time = f"2024-{day}T00:00:00Z"
        daemon.post(case | {"time": time, "region": f"r{n % regions}"} for n, case in cases)

    def cohort_of(value):
        [cohort] = value["monitors"][0]["cohorts"]
        return cohort

    def until(name, cases):
        seen = []

        def is_wanted(value):
            seen.append(cohort_of(value))
            return (seen[-1]["name"], seen[-1]["cases"]["all"]) == (name, cases)

        key, _ = first_record(kafka, topic, is_wanted)
        assert json.loads(key) == ["loans", name]
        return seen

    post(100, "01-10", regions=1)
    post(1500, "02-10", regions=30)
    *earlier, crowded = until("2024-02", 1500)
    january, february = daemon.cohorts()["monitors"][0]["cohorts"]
    assert earlier[-1] == january
    assert crowded["figures"] == february["figures"]
    assert 0 < len(crowded["segments"]) < 30 and "are left out" in crowded["notes"][-1]

    post(1, "02-11", regions=1)
    assert len(until("2024-02", 1501)) == len(earlier) + 2


def first_record(kafka, topic, wanted):
    with Consumer({"bootstrap.servers": kafka.address, "group.id": unique("group")}) as consumer:
        consumer.assign([TopicPartition(topic, 0, 0)])
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            record = consumer.poll(0.1)
            if record is not None and not record.error() and wanted(json.loads(record.value())):
                return record.key(), json.loads(record.value())
    pytest.fail(f"no such record in {topic}")


def test_check_tries_the_topics_and_commits_nothing(kafka, tmp_path):
    topic, group = kafka.topic(2), unique("group")
    kafka.send(topic, decisions(5))

    def check(*topics, **more):
        config = write_config(tmp_path, source=kafka_source(kafka, *topics, group_id=group, **more))
        return CliRunner().invoke(main, ["check", "--config", str(config), "--timeout", "90"])

    assert check(topic).exit_code == 0
    assert kafka.committed(group) == {}
    assert "topic absent does not exist" in check("absent").output
    assert "same number of partitions" in check(topic, kafka.topic(3), scale_out=True).output
