"""The shards' latest summaries, as read from the topic, and the time that they allow."""

import math
import time
from collections.abc import Collection, Mapping
from typing import Final

from cfstream.daemon.cluster.checkpoint import ShardSummary, SummaryReader
from cfstream.daemon.cluster.topics import entries_of
from cfstream.stream.kafka.admin import Admin
from cfstream.stream.kafka.records import Fetcher, Partition, UnavailableError
from cfstream.stream.kafka.settings import KafkaSourceSettings
from cfstream.stream.kafka.source import new_fetcher

_SURVEY_SECONDS: Final = 5.0


class SummaryFeed:
    """After an error, only `close` may be called."""

    def __init__(self, settings: KafkaSourceSettings, numbers: Collection[int]) -> None:
        self.numbers = numbers
        self._topic = [settings.summary_topic]
        self._readers = {Partition(settings.summary_topic, n): SummaryReader() for n in numbers}
        self._admin = Admin(settings.brokers)
        try:
            self._identity = self._admin.topics(self._topic)
            first = self._admin.first_offsets(self._readers)
            ends = self._admin.end_offsets(self._readers)
            self._fetcher: Fetcher = new_fetcher(settings, first)
        except BaseException:
            self._admin.close()
            raise
        self._backlog = {key: end for key, end in ends.items() if first[key] < end}
        self._surveyed_at = time.monotonic()

    def read(self, timeout: float) -> dict[int, ShardSummary] | None:
        """None until it has read what was there at the start, which is mostly out of date."""
        for records in self._fetcher.fetch(timeout):
            for entry in entries_of(records):
                self._readers[records.partition].take(entry)
            if records.next_offset >= self._backlog.get(records.partition, math.inf):
                del self._backlog[records.partition]
        if time.monotonic() > self._surveyed_at + _SURVEY_SECONDS:
            self._surveyed_at = time.monotonic()
            if self._admin.topics(self._topic) != self._identity:
                raise UnavailableError(f"topic {self._topic[0]} has changed")
        if self._backlog:
            return None
        return {key.number: one.latest for key, one in self._readers.items() if one.latest}

    def close(self) -> None:
        self._fetcher.close()
        self._admin.close()


def are_in_step(summaries: Mapping[int, ShardSummary], shards: int) -> bool:
    """Every shard has a summary, and all are at one `as_of`."""
    return (
        len(summaries) == shards and len({s.head.progress.as_of for s in summaries.values()}) == 1
    )


def next_time(summaries: Collection[ShardSummary]) -> float | None:
    """A single daemon's rule: the slowest stream that holds the clock, or the latest if none."""
    streams = [one for summary in summaries for one in summary.head.progress.streams]
    times = [(one, -math.inf if one.latest is None else one.latest) for one in streams]
    holding = [latest for one, latest in times if one.holds_clock]
    moment = min(holding) if holding else max(latest for _, latest in times)
    return None if moment == -math.inf else min(moment, time.time())
