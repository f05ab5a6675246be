"""Each kind of source, and a writer that hands it a round's events piece by piece."""

import contextlib
import csv
import gzip
import http.client
import io
import os
import sqlite3
from collections import deque
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from tests.support.applicants import decisions, with_late_outcomes
from tests.support.running.daemon import json_lines
from tests.support.running.kafka_daemons import MONITOR, kafka_source

STEPS = 150
COLUMNS = ("id", "score", "label", "explored", "region", "time")


class Feed:
    monitor = MONITOR
    source = ""
    has_started = False
    """A daemon has been ready."""
    surely_sent = 0
    """So many events can be read by now."""

    def __init__(self, folder, rng, tally, without_ids=True, cases=3000):
        self.folder, self.rng, self.tally = folder, rng, tally
        self.events = with_late_outcomes(decisions(cases, rng.randrange(10**6), epsilon=0.2))
        # Nothing but the saved position keeps these from counting twice.
        for index in range(0, len(self.events) if without_ids else 0, 10):
            case = {"score": 0.5 + index % 97 / 200, "label": index % 3 % 2}
            self.events[index] = case | {"time": self.events[index]["time"]}
        self.pieces = _pieces(self.events)

    def step(self, daemon):
        if self.pieces:
            self.send(self.pieces[0])
            self.surely_sent += len(self.pieces.popleft())

    def send(self, events):
        raise NotImplementedError

    def read_once(self, counts):
        return counts["read"]


class Posts(Feed):
    monitor = MONITOR + 'retention = "20d"'
    source = 'kind = "http"'

    def __init__(self, folder, rng, tally, _):
        super().__init__(folder, rng, tally, without_ids=False)

    def step(self, daemon):
        with contextlib.suppress(OSError, http.client.HTTPException):
            if self.pieces and daemon.url and daemon.post(self.pieces[0]).status == 200:
                self.surely_sent += len(self.pieces.popleft())

    def read_once(self, counts):
        """A post that got no answer is sent again."""
        return counts["read"] - counts["duplicates"]


class Log(Feed):
    """A followed file, whose writer stops in the middle of lines and rotates it in three ways."""

    monitor = MONITOR + 'retention = "20d"'

    def __init__(self, folder, rng, tally, _, suffix="jsonl", cases=3000):
        super().__init__(folder, rng, tally, cases=cases)
        self._path = folder / f"events.{suffix}"
        self.source = f'kind = "file"\npath = "{self._path.name}"'
        self._encode = _csv_rows if suffix == "csv" else json_lines
        self._header = (",".join(COLUMNS) + "\n").encode() if suffix == "csv" else b""
        self._path.write_bytes(self._header)
        self._written = self._rotations = 0

    def send(self, events):
        self._append(self._encode(events)[self._written :])
        self._written = 0
        if len(self.pieces) == 1:
            return
        # Files that were rotated before the first start are not read.
        if self.has_started and self.rng.random() < 0.06:
            self._rotate()
        following = self._encode(self.pieces[1])
        self._written = self.rng.randrange(len(following))
        self._append(following[: self._written])

    def _append(self, content):
        with self._path.open("ab") as file:
            file.write(content)

    def _rotate(self):
        self._rotations += 1
        old = self._path.with_name(f"{self._path.name}.{self._rotations}")
        way = self.rng.choice(["renaming", "renaming and gzip", "copying and truncating"])
        self.tally[f"rotations by {way}"] += 1
        if way == "copying and truncating":
            old.write_bytes(self._path.read_bytes())
        else:
            self._path.rename(old)
        self._path.write_bytes(self._header)
        if way == "renaming and gzip":
            packed, before = old.with_name(f"{old.name}.gz"), old.stat()
            packed.write_bytes(gzip.compress(old.read_bytes()))
            os.utime(packed, ns=(before.st_atime_ns, before.st_mtime_ns))
            old.unlink()


class Backfill(Log):
    """History in Parquet and in CSV, and then a followed file."""

    def __init__(self, folder, rng, tally, _):
        super().__init__(folder, rng, tally, _, cases=30_000)
        third = len(self.events) // 3
        first, second = self.events[:third], self.events[third : 2 * third]
        table = pa.table({name: [event.get(name) for event in first] for name in COLUMNS})
        pq.write_table(table, folder / "first.parquet", row_group_size=1000)
        (folder / "second.csv").write_bytes((",".join(COLUMNS) + "\n").encode() + _csv_rows(second))
        for name in ("first.parquet", "second.csv"):
            self.source += f'\n[[source]]\nkind = "file"\npath = "{name}"\nbackfill = true'
        self.pieces, self.surely_sent = _pieces(self.events[2 * third :]), 2 * third


class Topic(Feed):
    def __init__(self, folder, rng, tally, kafka, **settings):
        super().__init__(folder, rng, tally)
        self._kafka, self._topic = kafka, kafka.topic(2)
        self.source = kafka_source(kafka, self._topic, **settings)

    def send(self, events):
        self._kafka.send_by_id(self._topic, [one for one in events if "id" in one], 2)
        self._kafka.send(self._topic, [one for one in events if "id" not in one])


class Table(Feed):
    """In SQLite, with several rows to each value of the rising column."""

    def __init__(self, folder, rng, tally, _):
        super().__init__(folder, rng, tally)
        self.source = (
            'kind = "sql"\nurl = "sqlite:///events.db"\nquery = "SELECT * FROM events"\n'
            'rising = "written"\npoll_every = "0.1s"'
        )
        self._write(f"CREATE TABLE events (written, {', '.join(COLUMNS)})", [()])

    def send(self, events):
        rows = [
            (number // 7, *map(event.get, COLUMNS))
            for number, event in enumerate(events, self.surely_sent)
        ]
        self._write(f"INSERT INTO events VALUES (?{', ?' * len(COLUMNS)})", rows)

    def _write(self, statement, rows):
        with contextlib.closing(sqlite3.connect(self.folder / "events.db", 60)) as base, base:
            for row in rows:
                base.execute(statement, row)


def _pieces(events):
    size = len(events) // STEPS + 1
    return deque(events[at : at + size] for at in range(0, len(events), size))


def _csv_rows(events):
    text = io.StringIO()
    csv.DictWriter(text, COLUMNS, lineterminator="\n").writerows(events)
    return text.getvalue().encode()


FEEDS = {
    "json-lines": Log,
    "http": Posts,
    "kafka-python": Topic,
    "sql": Table,
    "csv": partial(Log, suffix="csv"),
    "confluent-kafka": partial(Topic, client="confluent-kafka"),
    "backfill": Backfill,
    "scale-out": partial(Topic, scale_out=True, session_timeout="2s"),
}
