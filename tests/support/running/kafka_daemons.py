"""Daemons that read Kafka, and the replay to compare them with."""

import json

from click.testing import CliRunner

from cfstream.cli import main
from tests.support.running.daemon import json_lines, wait_for, write_config
from tests.support.running.kafka import unique

MONITOR = """\
threshold = 0.5
epsilon = 0.2
baseline = "baseline.csv"
segment_by = "region"
maturity = "7d"
window = "30d"
"""


def kafka_source(kafka, *topics, **more):
    table = {"kind": "kafka", "bootstrap_servers": kafka.address, "topics": topics}
    table |= {"group_id": unique("group"), "idle_after": "1s"} | more
    return "\n".join(f"{key} = {json.dumps(value)}" for key, value in table.items())


def replayed(folder, events, monitor=MONITOR, as_of=None):
    """The snapshot of `cfstream replay`. The folder holds the baseline, and its config is lost."""
    path = folder / "replayed.jsonl"
    path.write_bytes(json_lines(events))
    config = write_config(folder, monitor, state=False)
    arguments = ["replay", str(path), "--config", str(config), "--json"]
    result = CliRunner().invoke(main, arguments + (["--as-of", as_of] if as_of else []))
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def settled(daemons, read, as_of):
    """The first snapshot, from any of these, that has read so many events and reached `as_of`."""

    def find():
        for snapshot in (daemon.snapshot() for daemon in daemons):
            if snapshot["events"]["read"] >= read and snapshot["as_of"] == as_of:
                return snapshot
        return None

    return wait_for(find, f"{read} events as of {as_of}")


def alert_names(snapshot):
    return [alert["name"] for alert in snapshot["alerts"]]


def send_split(kafka, topics, events, partitions):
    """Decisions to the first topic and outcomes to the second, both by id."""
    kafka.send_by_id(topics[0], [event for event in events if "score" in event], partitions)
    kafka.send_by_id(topics[1], [event for event in events if "score" not in event], partitions)
