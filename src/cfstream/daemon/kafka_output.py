"""[kafka_output]: snapshots, and the webhook's messages, on topics."""

from collections.abc import Callable

import msgspec

from cfstream.monitor.engine import Detail
from cfstream.monitor.snapshot import Snapshot
from cfstream.publish.webhook import Message, State, Subject, changes, observe
from cfstream.stream.kafka.settings import KafkaSinkSettings
from cfstream.stream.kafka.sink import KafkaSink


class KafkaOutput:
    """It sends states, not a queue: after a start or an outage, each subject's present one."""

    def __init__(self, settings: KafkaSinkSettings, snapshot: Callable[[Detail], Snapshot]) -> None:
        self.sink = KafkaSink(settings)
        self._snapshot = snapshot
        self._sent: dict[Subject, State] | None = None

    def publish(self) -> None:
        snapshot = self._snapshot(Detail.METRICS)
        if not snapshot.monitors:
            # Another worker publishes, and may change what the topic says meanwhile.
            self._sent = None
            return
        now = observe(snapshot)
        before = dict.fromkeys(now, State()) if self._sent is None else self._sent
        messages = changes(before, now, snapshot.as_of)
        if self.sink.send_alerts({_key(one): msgspec.json.encode(one) for one in messages}):
            self._sent = {subject: seen.state for subject, seen in now.items()}
        self.sink.send_snapshot_if_due(lambda: self._snapshot(Detail.FULL))


def _key(message: Message) -> bytes:
    return msgspec.json.encode([message.monitor, message.segment, message.window])
