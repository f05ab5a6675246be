"""Driving a Kafka source as the daemon does."""

import time

from cfstream.stream.formats import InputFormat
from cfstream.stream.kafka.source import KafkaSource
from tests.support.running.kafka import PATIENCE


def decisions(scores):
    return [{"score": score} for score in scores]


class Reading:
    """A source, and all that it has delivered."""

    def __init__(self, settings, positions=None, attributes=frozenset()):
        self.settings = settings
        self.source = KafkaSource(settings, InputFormat(), attributes)
        self.positions = dict(positions or {})
        self.source.open(self.positions)
        self.batches = []

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, (self.source.status(), len(self.scores))
            for delivery in self.source.poll(0.05):
                self.batches.append(delivery.batch)
                self.positions[delivery.stream] = delivery.position
        return self

    def caught_up(self, events=0):
        """Read until there are this many events and no lag."""

        def done():
            settled = all(s.caught_up and s.lag == 0 for s in self.source.status())
            return settled and len(self.scores) + len(self.rejections) >= events

        return self.until(done)

    def troubled(self, words):
        return self.until(lambda: words in (self.source.status()[0].problem or ""))

    @property
    def scores(self):
        return [score for batch in self.batches for score in batch.score.tolist()]

    @property
    def rejections(self):
        return [str(rejection) for batch in self.batches for rejection in batch.rejections]

    @property
    def lost(self):
        return sum(status.lost for status in self.source.status())
