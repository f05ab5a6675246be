"""Groups of workers on a real broker."""

import shutil
import signal
from pathlib import Path

import msgspec
import pytest
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from cfstream.config import load_config
from cfstream.daemon import Daemon
from cfstream.daemon.cluster import ClusterBackend
from cfstream.daemon.cluster.topics import TOPIC_CONFIG
from cfstream.daemon.runtime.engine_lock import EngineLock
from cfstream.daemon.runtime.health import Health
from cfstream.errors import CfstreamError
from cfstream.stream.kafka.writer import Record
from cfstream.times import format_moment
from tests.support.applicants import (
    DAY,
    START,
    counts_and_bounds,
    decisions,
    with_late_outcomes,
    write_baseline,
)
from tests.support.running.daemon import wait_for, write_config
from tests.support.running.kafka import CLIENTS, ONE_BROKER, partition_of, unique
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


def worker_source(kafka, *topics, **more):
    return kafka_source(kafka, *topics, scale_out=True, **more)


def quick_source(kafka, *topics, **more):
    """For a test that waits for partitions to move. A lone worker is safer with the default."""
    return worker_source(kafka, *topics, **{"session_timeout": "4s"} | more)


def owned(worker):
    shards = set()
    for entry in worker.logs():
        if entry["event"] == "shard_taken":
            shards.add(entry["shard"])
        elif entry["event"] == "shard_dropped":
            shards.discard(entry["shard"])
    return shards


def wait_until_shared(workers, shards):
    def is_shared():
        shares = [owned(worker) for worker in workers]
        return all(shares) and sorted(n for share in shares for n in share) == list(range(shards))

    wait_for(is_shared, "every worker to own a share")


def publisher(workers):
    def only_one():
        publishing = [worker for worker in workers if worker.snapshot()["monitors"]]
        return publishing[0] if len(publishing) == 1 else None

    return wait_for(only_one, "one publisher")


def test_three_workers_with_one_killed_and_one_added_equal_a_replay(kafka, process, tmp_path):
    events = with_late_outcomes(decisions(12_000, epsilon=0.2))
    events += events[-500:]
    quarters = [events[at * len(events) // 4 : (at + 1) * len(events) // 4] for at in range(4)]
    topics, group = [kafka.topic(6), kafka.topic(6)], unique("group")
    *workers, added = [
        process(f"worker-{n}", quick_source(kafka, *topics, group_id=group, client=CLIENTS[n % 2]))
        for n in range(4)
    ]
    for worker in workers:
        worker.start()
    wait_until_shared(workers, 6)
    send_split(kafka, topics, quarters[0], 6)
    killed = publisher(workers)
    killed.wait_until_read(len(quarters[0]))

    send_split(kafka, topics, quarters[1], 6)
    killed.kill()
    shutil.rmtree(killed.config.parent / "state")
    workers.remove(killed)
    send_split(kafka, topics, quarters[2], 6)
    wait_until_shared(workers, 6)
    workers.append(added.start())
    send_split(kafka, topics, quarters[3], 6)
    wait_until_shared(workers, 6)

    expected = replayed(tmp_path, events)
    snapshot = settled(workers, len(events), expected["as_of"])
    assert snapshot["events"] == expected["events"]
    assert counts_and_bounds(snapshot) == counts_and_bounds(expected)
    assert len(snapshot["streams"]) == 1 + 12

    assert caught_up(publisher(workers)) == undisturbed(tmp_path, events, MONITOR)
    assert sorted(worker.request("/api/v1/cohorts").status for worker in workers) == [200, 503, 503]
    valid = [worker.metric("cfstream_cohort_valid", cohort="final") for worker in workers]
    assert [one for one in valid if one is not None] == [1]
    bounds = [w.metric("cfstream_cdf_error_bound", label="1", method="certified") for w in workers]
    assert sum(bound is not None for bound in bounds) == 1
    assert sorted(worker.request("/").status for worker in workers) == [200, 503, 503]
    wait_for(lambda: sum(kafka.committed(group).values()) == len(events), "committed offsets")
    assert [worker.stop() for worker in workers] == [0, 0, 0]


def test_a_frozen_worker_that_wakes_cannot_undo_its_successor(kafka, process, tmp_path):
    events = with_late_outcomes(decisions(3000, epsilon=0.2))
    topic = kafka.topic()
    source = quick_source(kafka, topic)
    zombie, successor = process("zombie", source), process("successor", source)
    kafka.send(topic, events[:1000])
    zombie.start().wait_until_read(1000)
    zombie.process.send_signal(signal.SIGSTOP)
    kafka.send(topic, events[1000:3000])
    successor.start().wait_until_read(3000)
    zombie.process.send_signal(signal.SIGCONT)
    zombie.wait_for_log("shard_dropped")
    kafka.send(topic, events[3000:])

    expected = replayed(tmp_path, events)
    snapshot = settled([zombie, successor], len(events), expected["as_of"])
    assert snapshot["events"] == expected["events"]
    assert counts_and_bounds(snapshot) == counts_and_bounds(expected)
    publisher([zombie, successor])


def test_no_bounds_are_published_without_every_partitions_summary(kafka, serve):
    topic, group = kafka.topic(2), unique("group")
    kafka.send_by_id(topic, decisions(100), 2)
    summaries = kafka.topic(2, f"{group}.summaries", **TOPIC_CONFIG)
    # A member that owns partition 1 and never reports: the range assignor goes by member id.
    with kafka.member(summaries, group, client_id="zzz") as absent:
        source = quick_source(kafka, topic, group_id=group, session_timeout="2s")
        daemon = serve("threshold = 0.5", source)

        def complaint():
            absent.poll(0)
            snapshot = daemon.snapshot()
            assert not snapshot["monitors"]
            # On a slow machine, partition 0 is behind at first too.
            return "partition 1." in str(snapshot["alerts"]) and snapshot["alerts"]

        [alert] = wait_for(complaint)
        assert alert["name"] == "PartitionsBehind"
        assert "partition 1." in alert["message"]
    assert not daemon.wait_until_read(100)["alerts"]


def test_all_partitions_mature_by_the_slowest(kafka, serve):
    topic = kafka.topic(2)
    for partition, days in enumerate([(0, 2), (0, 300)]):
        cases = [{"id": f"{partition}-{d}", "score": 0.9, "time": START + d * DAY} for d in days]
        kafka.send(topic, cases, partition)
    monitor = 'threshold = 0.5\nmaturity = "7d"'
    daemon = serve(monitor, worker_source(kafka, topic, idle_after="1h"))
    [report] = settled([daemon], 4, format_moment(START + 2 * DAY))["monitors"]
    assert (report["outcomes"]["immature"], report["outcomes"]["missing"]) == (4, 0)

    kafka.send(topic, [{"id": "later", "score": 0.9, "time": START + 8 * DAY}], partition=0)
    [report] = settled([daemon], 5, format_moment(START + 8 * DAY))["monitors"]
    assert (report["outcomes"]["immature"], report["outcomes"]["missing"]) == (3, 2)


@pytest.mark.parametrize("shift", [0, 1])
def test_outcomes_keyed_by_another_hash_raise_an_alert(kafka, serve, shift):
    events, topic = with_late_outcomes(decisions(600)), kafka.topic(2)
    for partition in range(2):
        own = [e for e in events if partition_of(e, 2) ^ (shift * ("label" in e)) == partition]
        kafka.send(topic, own, partition)
    daemon = serve("threshold = 0.5", worker_source(kafka, topic))
    snapshot = settled([daemon], len(events), format_moment(events[-1]["time"]))
    assert alert_names(snapshot) == ["OutcomesUnmatched"] * shift


def test_a_few_outcomes_among_many_silent_cases_raise_it_too(kafka, serve):
    """As with chargebacks, which would otherwise pass for "not fraud"."""
    topic = kafka.topic(2)
    kafka.send(topic, [{"id": n, "score": 0.9, "time": START} for n in range(8000)], partition=0)
    kafka.send(topic, [{"id": n, "label": 0, "time": START + DAY} for n in range(400)], partition=1)
    monitor = 'threshold = 0.5\nmissing_label = 1\nmaturity = "1h"\nsample = 0.5'
    daemon = serve(monitor, worker_source(kafka, topic))
    assert alert_names(settled([daemon], 8400, format_moment(START + DAY))) == ["OutcomesUnmatched"]


def test_there_are_no_bounds_while_a_worker_lacks_a_topic(kafka, process, tmp_path):
    events = with_late_outcomes(decisions(1000, epsilon=0.2))
    topics, group = [kafka.topic(2), kafka.topic(2)], unique("group")
    send_split(kafka, topics, events, 2)
    workers = whole, partial = [
        process(f"reads-{count}", quick_source(kafka, *topics[:count], group_id=group)).start()
        for count in (2, 1)
    ]
    wait_until_shared(workers, 2)
    wait_for(lambda: any("WorkersDisagree" in alert_names(one.snapshot()) for one in workers))
    assert not any(worker.snapshot()["monitors"] for worker in workers)

    assert partial.stop() == 0
    expected = replayed(tmp_path, events)
    snapshot = settled([whole], len(events), expected["as_of"])
    assert counts_and_bounds(snapshot) == counts_and_bounds(expected)


def test_a_reload_takes_a_new_baseline_only_with_a_restart(kafka, serve, tmp_path, logged):
    topic = kafka.topic(2)
    kafka.send_by_id(topic, with_late_outcomes(decisions(100))[:100], 2)
    running = serve('threshold = 0.5\nbaseline = "baseline.csv"', worker_source(kafka, topic))
    running.wait_until_read(100)
    write_baseline(tmp_path, count=300, seed=5)
    assert not running.daemon.reload()
    assert "needs a new restart" in logged("reload_failed")[0]
    assert not running.daemon.has_failed

    config = tmp_path / "cfstream.toml"
    config.write_text(config.read_text().replace("threshold", 'restart = "2020-01-01"\nthreshold'))
    assert running.daemon.reload()

    def baseline_sizes():
        return [
            sum(x["n"] for x in one["labels"].values()) for one in running.snapshot()["monitors"]
        ]

    wait_for(lambda: baseline_sizes() == [300])


def test_a_reload_removes_a_monitor(kafka, serve, tmp_path):
    topic, cards = kafka.topic(2), '[[monitor]]\nname = "cards"\nthreshold = 0.5'
    kafka.send_by_id(topic, [case | {"monitor": "cards"} for case in decisions(10)], 2)
    running = serve(f"threshold = 0.5\n{cards}", worker_source(kafka, topic))
    running.wait_until_read(10)
    config = tmp_path / "cfstream.toml"
    config.write_text(config.read_text().replace(cards, ""))
    assert running.daemon.reload()
    kafka.send_by_id(topic, decisions(10, seed=2), 2)
    assert [one["name"] for one in running.wait_until_read(20)["monitors"]] == ["loans"]


def test_a_reload_takes_a_dated_policy_and_refuses_an_undated_one(kafka, process, tmp_path):
    events, topic = with_late_outcomes(decisions(2000, epsilon=0.2)), kafka.topic(2)
    worker = process("worker", worker_source(kafka, topic))
    kafka.send_by_id(topic, events[:1000], 2)
    worker.start().wait_until_read(1000)
    config = worker.config.read_text()
    worker.config.write_text(config.replace("threshold = 0.5", "threshold = 0.6"))
    assert worker.reload()["event"] == "reload_failed"

    policy = f'[[monitor.policy]]\nfrom = "{format_moment(START + 80 * DAY)}"\nthreshold = 0.6\n'
    worker.config.write_text(config.replace(MONITOR, MONITOR + policy))
    assert worker.reload()["event"] == "reloaded"
    kafka.send_by_id(topic, events[1000:], 2)
    expected = replayed(tmp_path, events, MONITOR + policy)
    snapshot = settled([worker], len(events), expected["as_of"])
    assert counts_and_bounds(snapshot) == counts_and_bounds(expected)


def test_the_planners_advice_outlasts_a_round(kafka, serve):
    topic = kafka.topic()
    kafka.send(topic, decisions(500))
    monitor = 'threshold = 0.5\nbaseline = "baseline.csv"\ntarget_eta = 0.1'
    daemon = serve(monitor, worker_source(kafka, topic))
    daemon.wait_until_read(500)
    advice = wait_for(lambda: daemon.snapshot()["monitors"][0]["recommendation"])
    kafka.send(topic, decisions(1, seed=2))
    assert daemon.wait_until_read(501)["monitors"][0]["recommendation"] == advice


def test_the_history_passes_to_the_next_publisher(kafka, tmp_path):
    topic = kafka.topic()
    config = load_config(write_config(tmp_path, source=worker_source(kafka, topic)))

    def arrivals_in_history(total):
        backend = ClusterBackend(config, EngineLock(), Health())

        def history():
            with backend.engine() as engine:
                arrivals = [point.arrivals for point in engine.history()["loans"]] if engine else []
            return arrivals if total in arrivals else None

        backend.start(config.specs(), adopt=False)
        try:
            return wait_for(history)
        finally:
            backend.stop()

    kafka.send(topic, decisions(100))
    before = arrivals_in_history(100)
    kafka.send(topic, decisions(100, seed=2))
    assert arrivals_in_history(200)[: len(before)] == before


def test_on_the_releases_topics_a_worker_says_from_when_cohorts_are_whole(kafka, serve):
    """Release 0.1.0 saved a case a day from January to March, and had closed the first 46."""
    fixture, group = Path(__file__).with_name("format-1-closed.msgpack"), unique("group")
    log = msgspec.msgpack.decode(fixture.read_bytes(), type=list[Record])
    for kind in ("cases", "summaries"):
        name = kafka.topic(name=f"{group}.{kind}", **TOPIC_CONFIG)
        for record in (record for record in log if record.topic.endswith(kind)):
            kafka.send(name, [record.value], key=record.key)
    monitor = 'threshold = 0.5\nmaturity = "7d"\nretention = "45d"'
    worker = serve(monitor, worker_source(kafka, kafka.topic(), group_id=group))
    worker.wait_until_read(91)
    wait_for(lambda: worker.cohorts()["monitors"][0]["cohorts"])
    [report] = worker.cohorts()["monitors"]
    assert report["whole_since"] == "2024-03" and "from 2024-03 on" in report["notes"][0]
    found = [(one["name"], one["partial"], one["cases"]["all"]) for one in report["cohorts"]]
    assert found == [("2024-02", True, 14), ("2024-03", False, 31)]


def test_a_worker_whose_last_save_fails_exits_with_1(kafka, process):
    topic, group = kafka.topic(), unique("group")
    kafka.send(topic, decisions(100))
    worker = process("worker", worker_source(kafka, topic, group_id=group)).start()
    worker.wait_until_read(100)
    limit = ConfigEntry("max.message.bytes", "100", incremental_operation=AlterConfigOpType.SET)
    change = ConfigResource("topic", f"{group}.summaries", incremental_configs=[limit])
    kafka.admin.incremental_alter_configs([change])[change].result()
    worker.wait_for_log("shard_dropped")
    assert worker.stop() == 1
    assert "Partition 0 could not be saved" in worker.stderr.splitlines()[-1]


def failure_of(config, meanwhile=lambda daemon: None, **options):
    with pytest.raises(CfstreamError) as failure, Daemon(config, **options) as daemon:
        meanwhile(daemon)
        wait_for(lambda: daemon.has_failed)
    return str(failure.value)


def test_topics_whose_partition_counts_differ_are_refused(kafka, tmp_path):
    topics = [kafka.topic(2), kafka.topic(3)]
    failure = failure_of(write_config(tmp_path, source=worker_source(kafka, *topics)))
    assert f"{topics[0]} has 2" in failure
    assert f"{topics[1]} has 3" in failure


def test_a_topic_that_gains_partitions_is_refused_then_and_later(kafka, tmp_path):
    topic = kafka.topic(1)
    config = write_config(tmp_path, source=worker_source(kafka, topic))

    def grow(daemon):
        wait_for(lambda: daemon.snapshot().monitors)
        kafka.grow_topic(topic, 2)

    for failure in (failure_of(config, grow), failure_of(config)):
        assert f"divided into 1 partitions, but {topic} has 2" in failure


def test_a_state_topic_that_the_brokers_would_empty_is_refused(kafka, tmp_path):
    group = unique("group")
    kafka.topic(name=f"{group}.cases", **TOPIC_CONFIG | {"cleanup.policy": "compact,delete"})
    config = write_config(tmp_path, source=worker_source(kafka, kafka.topic(), group_id=group))
    assert "cleanup.policy=compact,delete" in failure_of(config)


def test_what_cannot_work_across_partitions_is_refused(kafka, tmp_path):
    source = worker_source(kafka, "loans")
    two_sources = write_config(tmp_path, source=source + '\n[[source]]\nkind = "http"')
    assert "must be the only one" in failure_of(two_sources)
    assert "with a date" in failure_of(write_config(tmp_path, source=source), adopt_policy=True)


def test_a_single_daemons_state_is_not_silently_left_behind(kafka, tmp_path):
    with Daemon(write_config(tmp_path)):
        pass
    failure = failure_of(write_config(tmp_path, source=worker_source(kafka, "loans")))
    assert "holds a single daemon's checkpoint" in failure
