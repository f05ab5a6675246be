"""The format of the state topics, with a list of records in place of a broker."""

from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cfstream.daemon.cluster import checkpoint, wire
from cfstream.daemon.cluster.checkpoint import (
    COUNTS,
    MEMORY,
    CheckpointWriter,
    StatePartitions,
    SummaryReader,
    saved_cases,
)
from cfstream.errors import CfstreamError
from cfstream.events.batch import Batch
from cfstream.events.ids import digest_ids
from cfstream.monitor.engine import Engine, MonitorSpec
from cfstream.monitor.setup.settings import Settings
from cfstream.stream.kafka.records import Partition
from cfstream.stream.kafka.writer import Record

DAY = 86_400
PLACES = StatePartitions(Partition("g.summaries", 0), Partition("g.cases", 0))
SPECS = [MonitorSpec(Settings(name="loans", threshold=0.5, maturity="1d", retention="2d"))]


def decide(engine, ids, day):
    columns = {"digest": digest_ids(list(ids)), "time": np.full(len(ids), day * DAY, float)}
    engine.ingest(Batch.of(np.full(len(ids), 0.9), **columns))
    engine.advance()


def save(writer, engine, **blobs):
    progress = wire.Progress(engine.as_of, {}, ())
    return list(writer.records(engine, progress, {COUNTS: engine.dump(), **blobs}))


def compacted(log, until=None):
    """As the brokers leave it when they have compacted the records before `until`."""
    old = log[:until]
    last = {record[:2]: index for index, record in enumerate(old)}
    kept = [one for index, one in enumerate(old) if last[one[:2]] == index and one.value]
    return kept + log[len(old) :]


def entries(log, place):
    return [wire.decode(one.value, "") for one in log if one.topic == place.topic and one.value]


def summary_of(log):
    reader = SummaryReader()
    for entry in entries(log, PLACES.summaries):
        reader.take(entry)
    return reader.latest


def restored(log, specs=SPECS):
    summary = summary_of(log)
    cases = saved_cases(entries(log, PLACES.cases), summary.head.cases, PLACES.cases)
    return Engine.restore(specs, summary.blobs[COUNTS], cases)


def open_ids(engine):
    return sorted(int(one) for _, rows in engine.cases(False) for one in rows["digest"])


@pytest.mark.slow
@given(
    steps=st.lists(st.tuples(st.integers(1, 40), st.booleans()), min_size=1, max_size=8),
    share=st.floats(0, 1),
)
def test_any_run_of_saves_moves_and_compactions_restores_the_last_save(steps, share):
    with pytest.MonkeyPatch.context() as small:
        small.setattr(wire, "RECORD_BYTES", 300)
        small.setattr(checkpoint, "SPARE_ROWS", 5)
        engine, undisturbed, log = Engine(SPECS), Engine(SPECS), []
        writer = CheckpointWriter(PLACES, 1, None)
        for day, (count, moves) in enumerate(steps):
            for each in (engine, undisturbed):
                decide(each, range(100 * day, 100 * day + count), day)
            log += save(writer, engine)
            log = compacted(log, round(share * len(log)))
            if moves:
                engine, writer = restored(log), CheckpointWriter(PLACES, 1, summary_of(log).head)
    assert open_ids(restored(log)) == open_ids(undisturbed)
    assert restored(log).snapshot() == undisturbed.snapshot()


@pytest.mark.parametrize(("count", "days_of_uptime"), [(120_000, 0), (10, 2)])
def test_closed_cases_leave_the_topic_when_many_or_old(count, days_of_uptime, monkeypatch):
    engine, writer = Engine(SPECS), CheckpointWriter(PLACES, 1, None)
    decide(engine, range(count), day=0)
    log = save(writer, engine)
    assert max(len(record.value or b"") for record in log) < 1_000_000
    late = [f"late {number}" for number in range(5)]  # Fewer would not move the clock so far.
    decide(engine, late, day=10)
    later = checkpoint.time.time() + days_of_uptime * DAY
    monkeypatch.setattr(checkpoint.time, "time", lambda: later)
    [segment] = entries(compacted(log + save(writer, engine)), PLACES.cases)
    assert set(segment.unpack()["digest"]) == set(digest_ids(late))


def test_a_blob_that_shrinks_leaves_no_pieces_and_one_that_stays_is_not_written_again():
    engine, writer = Engine(SPECS), CheckpointWriter(PLACES, 1, None)
    log = save(writer, engine, memory=np.random.default_rng(0).bytes(2 << 20))
    log += save(writer, engine, memory=b"small")
    assert {one.key for one in compacted(log)} == {b"counts/0", b"memory/0", b"head"}
    assert [one.key for one in save(writer, engine, memory=b"small")] == [b"beat", b"head"]


def test_a_head_without_its_pieces_is_not_believed():
    engine, writer, reader = Engine(SPECS), CheckpointWriter(PLACES, 1, None), SummaryReader()
    log = save(writer, engine)
    decide(engine, ["a"], day=0)
    log += [one for one in save(writer, engine) if one.key == b"head"]
    for entry in entries(log, PLACES.summaries):
        reader.take(entry)
    assert not reader.is_whole
    assert reader.latest.head.progress.as_of is None


def test_a_later_format_asks_for_an_upgrade():
    with pytest.raises(
        CfstreamError, match=rf"offset 5 has format version {wire.VERSION + 1}.*upgrade"
    ):
        wire.decode(bytes([wire.VERSION + 1, 0x80]), "offset 5")


@given(st.binary(max_size=40), st.sampled_from([b"", b"\x01", b"\x02", b'{"']))
def test_anything_else_on_a_state_topic_is_refused_by_its_place(noise, start):
    with pytest.raises(CfstreamError, match="offset 5 "):
        wire.decode(start + noise, "offset 5")


@pytest.mark.parametrize("version", range(1, wire.VERSION + 1))
@pytest.mark.parametrize("read", [list, compacted])
def test_topics_of_every_format_open_and_take_further_checkpoints(version, read):
    fixture = Path(__file__).parents[2] / "compatibility" / f"topics-{version}.msgpack"
    settings, log = msgspec.msgpack.decode(fixture.read_bytes(), type=tuple[dict, list[Record]])
    assert {one.value[0] for one in log if one.value} == {version}
    kinds = {type(entry) for place in PLACES for entry in entries(log, place)}
    assert kinds == {wire.Head, wire.Piece, wire.CaseChunk}
    specs, log = [MonitorSpec(msgspec.convert(settings, Settings))], read(log)
    engine, summary = restored(log, specs), summary_of(log)
    assert summary.head.progress.positions == {"kafka/loans/0": {"offset": 90}}
    total = Engine.merged(specs, [summary.blobs[COUNTS]], summary.blobs[MEMORY])
    assert (total.report("loans").arrivals.total, len(total.history()["loans"])) == (90, 1)

    def label(ids):
        ones = np.ones(len(ids), np.int8)
        engine.ingest(Batch.of(np.full(len(ids), np.nan), digest=digest_ids(ids), label=ones))

    label(range(0, 90, 2))
    # Without a rewrite, the topic holds the segments of two formats.
    recent = msgspec.structs.replace(summary.head.cases, rewritten_at=checkpoint.time.time())
    log += save(
        CheckpointWriter(PLACES, 1, msgspec.structs.replace(summary.head, cases=recent)), engine
    )
    engine = restored(log, specs)
    label(range(1, 90, 2))
    outcomes = engine.report("loans").outcomes
    assert (outcomes.labelled + outcomes.unused, outcomes.unmatched) == (90, 0)


def test_topics_written_in_format_1_still_open():
    """Two checkpoints of one shard, with a window, segments and a dated policy."""
    fixture = Path(__file__).with_name("format-1.msgpack").read_bytes()
    settings, log = msgspec.msgpack.decode(fixture, type=tuple[dict, list[Record]])
    specs = [MonitorSpec(msgspec.convert(settings, Settings))]
    engine, summary = restored(log, specs), summary_of(log)
    assert summary.head.progress.positions == {
        "kafka/loans/0": {"offset": 60, "topic_id": "t", "lost": 0}
    }
    assert (engine.events.read, engine.open_cases, engine.as_of) == (
        60,
        40,
        1_700_000_000 + 39 * DAY,
    )

    whole, *parts = engine.snapshot().monitors
    assert [(one.segment, one.window) for one in parts if one.window] == [(None, "20d")]
    assert sorted(one.segment["region"] for one in parts if one.segment) == ["north", "south"]
    assert (whole.policy.threshold, whole.outcomes.labelled, whole.outcomes.missing) == (
        0.6,
        20,
        13,
    )

    label = {"digest": digest_ids([25]), "label": np.ones(1, np.int8)}
    engine.ingest(Batch.of(np.full(1, np.nan), **label))
    assert engine.snapshot().monitors[0].outcomes.labelled == 21
    total = Engine.merged(specs, [summary.blobs[COUNTS]], summary.blobs[MEMORY])
    assert len(total.history()["loans"]) == 1
