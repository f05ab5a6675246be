"""The daemon's rate from a real broker, against the rate at which the same client discards.

python benchmarks/kafka_rate.py [--cases 1500000] [--rounds 3]

The daemon decodes, joins, checkpoints and is scraped every second. Both are timed from their
first record to their last, so start-up is left out. Each figure is the best of the rounds.
"""

import argparse
import gc
import multiprocessing
import tempfile
import time
import zlib
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import confluent_kafka
import kafka
from daemon_setup import cpu_seconds, daemon_in, event_blocks

from cfstream.stream.kafka.fetching import confluent_fetcher, python_fetcher
from cfstream.stream.kafka.records import FETCH_RECORDS
from scripts.kafka.broker import Broker
from tests.support.running.kafka import CLIENTS, Kafka, unique
from tests.support.running.kafka_daemons import kafka_source

PARTITIONS = 4
OUTCOME_LAG = 300_000


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float


def fill(cluster, cases):
    """A topic of decisions and their outcomes, keyed by id and compressed with lz4."""
    topic = cluster.topic(PARTITIONS)
    producer = cluster.producer(compression_type="lz4", linger_ms=50)
    for block in event_blocks(cases, OUTCOME_LAG):
        for line in block.encode().splitlines():
            key = line.split(b'"', 4)[3]
            producer.produce(topic, line, key, zlib.crc32(key) % PARTITIONS)
        producer.flush()
    return topic


def discarded(client, address, topic, events):
    """The client alone at its best: the daemon's options, and no garbage collector."""
    gc.disable()
    if client == "kafka-python":
        consumer = kafka.KafkaConsumer(bootstrap_servers=address, **python_fetcher.OPTIONS)
        consumer.assign([kafka.TopicPartition(topic, n) for n in range(PARTITIONS)])
        consumer.seek_to_beginning()

        def read():
            return sum(map(len, consumer.poll(100).values()))
    else:
        options = {"bootstrap.servers": address, "group.id": unique("group")}
        options["enable.partition.eof"] = False
        consumer = confluent_kafka.Consumer(confluent_fetcher.OPTIONS | options)
        consumer.assign([confluent_kafka.TopicPartition(topic, n, 0) for n in range(PARTITIONS)])

        def read():
            return len(consumer.consume(min(FETCH_RECORDS, left), 0.1))

    left = events
    while left == events:
        start = Cost(time.perf_counter(), time.process_time())
        left -= read()
    while left:
        left -= read()
    cost = Cost(time.perf_counter() - start.seconds, time.process_time() - start.cpu_seconds)
    consumer.close()
    return cost


def ingested(source, events):
    with tempfile.TemporaryDirectory() as folder, daemon_in(Path(folder), source) as daemon:
        start = daemon.wait_for_log("stream_connected", "shard_taken")["time"]
        cpu_before = cpu_seconds(daemon)
        while (daemon.metric("cfstream_events_read_total") or 0) < events:
            time.sleep(1)
        end = daemon.metric("cfstream_last_ingest_timestamp_seconds")
        seconds = end - datetime.fromisoformat(start).timestamp()
        return Cost(seconds, cpu_seconds(daemon) - cpu_before)


def report(what, cost, alone, events):
    print(
        f"{what:<34}{events / cost.seconds:>12,.0f} events/s{alone.seconds / cost.seconds:>7.0%}"
        f"{1e6 * cost.cpu_seconds / events:>8.2f} µs of CPU each"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=1_500_000)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    events, fresh = 2 * arguments.cases, multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder)) as broker:
        cluster = Kafka(broker, Path(folder))
        topic = fill(cluster, arguments.cases)
        for client in CLIENTS:
            rounds = []
            for _ in range(arguments.rounds):
                with ProcessPoolExecutor(1, fresh) as process:
                    alone = process.submit(discarded, client, cluster.address, topic, events)
                sources = [
                    kafka_source(cluster, topic, client=client, scale_out=scale_out)
                    for scale_out in (False, True)
                ]
                rounds.append([alone.result(), *(ingested(one, events) for one in sources)])
            best = [min(costs) for costs in zip(*rounds, strict=True)]
            for what, cost in zip(("discarding", "daemon", "scale-out worker"), best, strict=True):
                report(f"{client}, {what}", cost, best[0], events)


if __name__ == "__main__":
    main()
