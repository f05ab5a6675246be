"""The cost of decoding alone, for each kind of input: `python benchmarks/decoding.py`.

Times are CPU time, the best of several passes. Ratios are to `json.loads` on the plain lines.
"""

import csv
import io
import json
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cfstream.events.batch import Batch
from cfstream.stream.decoding import JsonDecoder
from cfstream.stream.files import read_events
from cfstream.stream.formats import FieldNames, InputFormat

EVENTS = 200_000
PASSES = 7
KAFKA_BATCH = 10_000
BAD_LINES = (b'{"score": "n/a"}', b'{"score": 0.', b"not json", b'{"score": 0.5, "label": 7}')

Event = dict[str, Any]


def make_events() -> tuple[list[Event], list[Event]]:
    """Plain events, and the same with a text id and an RFC 3339 time."""
    random = np.random.default_rng(0)
    scores = random.random(EVENTS).round(6).tolist()
    explored = (random.random(EVENTS) < 0.2).tolist()
    plain = [
        {"score": score, "label": int(draw < score) if score >= 0.5 or coin else None}
        | {"explored": coin}
        for score, coin, draw in zip(scores, explored, random.random(EVENTS).tolist(), strict=True)
    ]
    moments = np.datetime64("2026-01-01", "ms") + np.arange(EVENTS) * 1237
    times = np.datetime_as_string(moments, timezone="UTC").tolist()
    full = [
        {"id": f"case-{index:09}", "time": times[index], **event}
        for index, event in enumerate(plain)
    ]
    return plain, full


def json_lines(events: Iterable[Event]) -> list[bytes]:
    return [json.dumps(event).encode() for event in events]


def csv_lines(events: list[Event], **dialect: Any) -> list[bytes]:
    text = io.StringIO()
    writer = csv.DictWriter(text, events[0], **dialect)
    writer.writeheader()
    writer.writerows(events)
    return text.getvalue().encode().splitlines()


def spoiled(lines: list[bytes], bad: tuple[bytes, ...]) -> list[bytes]:
    return [
        bad[index // 100 % len(bad)] if index % 100 == 99 else line
        for index, line in enumerate(lines)
    ]


def from_values(values: list[bytes]) -> Iterable[Batch]:
    decoder = JsonDecoder(InputFormat())
    for start in range(0, len(values), KAFKA_BATCH):
        chunk = values[start : start + KAFKA_BATCH]
        yield decoder.values(chunk, "offset", np.arange(start, start + len(chunk)))


def cases(folder: Path, plain: list[Event], full: list[Event]) -> dict[str, Callable[[], Any]]:
    def file(lines: list[bytes], **fields: str) -> Callable[[], Iterable[Batch]]:
        path = folder / str(len(list(folder.iterdir())))
        path.write_bytes(b"\n".join(lines) + b"\n")
        return partial(read_events, path, InputFormat(fields=FieldNames(**fields)))

    nested = (
        {"model": {"risk": e["score"]}, "paid": e["label"], "coin": e["explored"]} for e in plain
    )
    split = (
        {key: e[key] for key in ("id", "time", "score" if index % 2 else "explored")}
        | ({} if index % 2 else {"label": index // 2 % 2})
        for index, e in enumerate(full)
    )
    european = [line.replace(b".", b",") for line in csv_lines(plain, delimiter=";")]
    return {
        "JSON Lines": file(json_lines(plain)),
        "JSON Lines, 1% bad": file(spoiled(json_lines(plain), BAD_LINES)),
        "JSON Lines, mapped and nested": file(
            json_lines(nested), score="model.risk", label="paid", explored="coin"
        ),
        "JSON Lines, ids and times": file(json_lines(full)),
        "JSON Lines, ids and times, 1% bad": file(spoiled(json_lines(full), BAD_LINES)),
        "JSON Lines, decisions and outcomes": file(json_lines(split)),
        "Kafka values": partial(from_values, json_lines(plain)),
        "Kafka values, ids and times": partial(from_values, json_lines(full)),
        "CSV": file(csv_lines(plain)),
        "CSV, 1% bad": file(spoiled(csv_lines(plain), (b"n/a,1,True", b"0.5", b'"0.5,1,True'))),
        "CSV, decimal commas": file(european),
        "CSV, ids and times": file(csv_lines(full)),
        "CSV, ids and times, all quoted": file(csv_lines(full, quoting=csv.QUOTE_ALL)),
    }


def microseconds(works: dict[str, Callable[[], int]]) -> dict[str, float]:
    """For each event. The cases take turns, so that a busy spell does not fall on one alone."""
    best = dict.fromkeys(works, float("inf"))
    for _ in range(PASSES):
        for name, work in works.items():
            start = time.process_time()
            taken = work()
            best[name] = min(best[name], (time.process_time() - start) / EVENTS * 1e6)
            if taken < 0.989 * EVENTS:
                raise SystemExit(f"{name}: only {taken:,} of {EVENTS:,} events were taken")
    return best


def main() -> None:
    plain, full = make_events()
    texts = [line.decode() for line in json_lines(plain)]
    works = {"json.loads": lambda: sum(1 for _ in map(json.loads, texts))}
    with tempfile.TemporaryDirectory() as folder:
        for name, read in cases(Path(folder), plain, full).items():
            works[name] = lambda read=read: sum(map(len, read()))
        costs = microseconds(works)
    for name, cost in costs.items():
        print(f"{name:40}{cost:6.2f} µs an event {costs['json.loads'] / cost:5.1f} times as fast")


if __name__ == "__main__":
    main()
