"""A shard's checkpoint as records, and back."""

import time
from collections.abc import Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Final, NamedTuple

from cfstream.daemon.cluster import wire
from cfstream.daemon.cluster.wire import Blob, CaseChunk, CaseRange, Head, Piece, Progress
from cfstream.events.packing import PackedArray
from cfstream.monitor.engine import Engine
from cfstream.monitor.joining.case_table import ROW, Rows
from cfstream.stream.kafka.records import Partition
from cfstream.stream.kafka.writer import Record

COUNTS: Final = "counts"
"""The blob with the shard's engine."""
MEMORY: Final = "memory"
"""Shard 0's blob with the history and the failed checks of the sum, for the next publisher."""

SPARE_ROWS: Final = 100_000
MOST_SEGMENTS_PER_REWRITE: Final = 5_000
LONGEST_STAY_SECONDS: Final = 86_400


class StatePartitions(NamedTuple):
    summaries: Partition
    cases: Partition


@dataclass(frozen=True, slots=True)
class ShardSummary:
    head: Head
    blobs: Mapping[str, bytes]


@dataclass(slots=True)
class SummaryReader:
    """Follows one partition of the summaries topic."""

    latest: ShardSummary | None = None
    is_whole: bool = True
    """False after a head whose pieces are gone. If compaction took them, a later head follows."""
    _pieces: dict[tuple[str, int], bytes] = field(default_factory=dict)

    def take(self, entry: wire.Entry) -> None:
        if isinstance(entry, Piece):
            self._pieces[entry.blob, entry.index] = entry.data
        elif isinstance(entry, Head):
            joined = {name: self._joined(name, blob) for name, blob in entry.blobs.items()}
            blobs = {name: data for name, data in joined.items() if data is not None}
            self.is_whole = len(blobs) == len(joined)
            if self.is_whole:
                self.latest = ShardSummary(entry, blobs)

    def _joined(self, name: str, blob: Blob) -> bytes | None:
        if self.latest is not None and self.latest.head.blobs.get(name) == blob:
            return self.latest.blobs[name]
        return wire.join(blob, [self._pieces.get((name, i), b"") for i in range(blob.pieces)])


def saved_cases(
    entries: Iterable[wire.Entry], log: CaseRange, place: Partition
) -> Iterator[tuple[str, Rows]]:
    expected = log.first
    for entry in entries:
        if not isinstance(entry, CaseChunk) or entry.number < log.first:
            continue
        if entry.number >= log.stop:
            raise wire.DamagedError(f"{place} holds cases that the summaries topic does not know")
        if entry.number != expected:
            break
        expected += 1
        yield entry.monitor, entry.unpack()
    if expected != log.stop:
        raise wire.DamagedError(f"{place} lacks the record cases/{expected}")


class CheckpointWriter:
    """Each checkpoint holds what has changed since the last, so none may be left out."""

    def __init__(self, places: StatePartitions, shards: int, last: Head | None) -> None:
        self._places = places
        self._shards = shards
        self._blobs = dict(last.blobs) if last else {}
        self._log = last.cases if last else CaseRange(rewritten_at=time.time())

    def records(
        self, engine: Engine, progress: Progress, blobs: Mapping[str, bytes]
    ) -> Iterator[Record]:
        """One transaction. A blob that is not given stays as it was."""
        yield self.beat()
        self._log = yield from self._cases(engine)
        for name, data in blobs.items():
            yield from self._blob(name, data)
        head = Head(self._shards, time.time(), progress, self._blobs, self._log)
        yield _record(self._places.summaries, "head", head)

    def beat(self) -> Record:
        """It changes nothing, but the brokers compact a partition only while it is written to."""
        return _record(self._places.cases, "beat", None)

    def _cases(self, engine: Engine) -> Generator[Record, None, CaseRange]:
        """The changed cases; or all the open ones, with tombstones for every earlier segment."""
        log, rewrite = self._log, self._is_due_for_rewrite(engine.open_cases)
        number, count = log.stop, 0
        for monitor, rows in engine.cases(changed_only=not rewrite):
            count += len(rows)
            step = wire.RECORD_BYTES // rows.itemsize
            for start in range(0, len(rows), step):
                segment = CaseChunk(number, monitor, PackedArray.of(rows[start : start + step]))
                yield _record(self._places.cases, f"cases/{number}", segment)
                number += 1
        if not rewrite:
            return CaseRange(log.first, number, log.rows + count, log.rewritten_at)
        for old in range(log.first, log.stop):
            yield _record(self._places.cases, f"cases/{old}", None)
        return CaseRange(log.stop, number, count, time.time())

    def _is_due_for_rewrite(self, open_cases: int) -> bool:
        log = self._log
        needed = open_cases * ROW.itemsize // wire.RECORD_BYTES
        return (
            log.rows > 2 * open_cases + SPARE_ROWS
            or log.stop - log.first > 2 * needed + MOST_SEGMENTS_PER_REWRITE
            or (log.rows > 0 and time.time() - log.rewritten_at > LONGEST_STAY_SECONDS)
        )

    def _blob(self, name: str, data: bytes) -> Iterator[Record]:
        before, checksum = self._blobs.get(name), wire.checksum(data)
        if before is not None and before.checksum == checksum:
            return
        pieces = list(wire.cut(name, data))
        for piece in pieces:
            yield _record(self._places.summaries, f"{name}/{piece.index}", piece)
        for index in range(len(pieces), before.pieces if before else 0):
            yield _record(self._places.summaries, f"{name}/{index}", None)
        self._blobs[name] = Blob(len(pieces), checksum)


def _record(place: Partition, key: str, entry: wire.Entry | None) -> Record:
    value = None if entry is None else wire.encode(entry)
    return Record(place.topic, key.encode(), value, place.number)
