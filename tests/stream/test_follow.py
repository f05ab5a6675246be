import bz2
import gzip
import lzma
import os
import random
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from cfstream.errors import CfstreamError
from cfstream.stream.following import follower
from tests.support.running.following import Consumer, Writer


@pytest.fixture(autouse=True, scope="module")
def no_waiting():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(follower, "GRACE_SECONDS", 0.0)
        patch.setattr(follower, "_RETRY_SECONDS", 0.0)
        yield


ACTIONS = ("write", "half", "rename", "copytruncate", "compress", "step", "drain", "save", "kill")


@pytest.mark.slow
@settings(max_examples=100)
@example(["copytruncate", "write", "rename"], True)
@given(st.lists(st.sampled_from(ACTIONS), max_size=14), st.booleans())
def test_each_line_is_read_once_through_any_rotations_and_kills(actions, csv):
    with tempfile.TemporaryDirectory() as folder:
        writer = Writer(Path(folder), csv)
        consumer = Consumer(writer.path)
        consumer.step()
        consumer.save()
        act = {
            "write": lambda: writer.write(3),
            "half": lambda: writer.write(1, hold=3),
            "rename": writer.rotate,
            "copytruncate": lambda: writer.rotate(copy=True),
            "compress": writer.compress,
            "step": consumer.step,
            "drain": consumer.drain,
            "save": consumer.save,
            "kill": consumer.restart,
        }
        for action in [*actions, "write"]:
            act[action]()
        assert (consumer.drain(), consumer.rejections) == (list(range(writer.count)), [])
        assert (consumer.status.caught_up, consumer.status.lost) == (True, 0)
        consumer.source.close()


@pytest.fixture
def log(tmp_path):
    """A writer, and a consumer that has read and saved its first three lines."""
    writer = Writer(tmp_path)
    writer.write(3)
    consumer = Consumer(writer.path)
    assert consumer.drain() == [0, 1, 2]
    consumer.save()
    yield writer, consumer
    consumer.source.close()


def test_a_file_that_does_not_exist_yet_is_waited_for(tmp_path):
    writer = Writer(tmp_path / "later")
    consumer = Consumer(writer.path)
    assert consumer.drain() == []
    assert (consumer.status.connected, consumer.status.caught_up) == (False, True)
    assert "does not exist yet" in consumer.status.problem
    writer.path.parent.mkdir()
    writer.write()
    assert (consumer.drain(), consumer.status.connected) == ([0], True)


def test_half_a_line_waits_and_is_rejected_only_when_its_file_is_over(log):
    writer, consumer = log
    writer.append('{"score":9')
    assert (consumer.drain(), consumer.rejections) == ([0, 1, 2], [])
    writer.rotate()
    writer.write()
    assert consumer.drain() == [0, 1, 2, 3]
    assert "line 4: the JSON is cut short" in consumer.rejections[0]


def test_a_writer_may_go_on_with_a_renamed_file_until_it_starts_the_new_one(log):
    writer, consumer = log
    writer.rotate()
    writer.path.touch()
    consumer.drain()
    with writer.numbered(1).open("a") as file:
        file.write('{"score":-1}\n')
    writer.write()
    assert consumer.drain() == [0, 1, 2, -1, 3]


def test_a_renamed_file_that_has_just_been_written_to_is_not_left(log, monkeypatch):
    writer, consumer = log
    monkeypatch.setattr(follower, "GRACE_SECONDS", 3600.0)
    writer.rotate()
    writer.numbered(1).touch()
    writer.write()
    assert (consumer.drain(), consumer.status.caught_up) == ([0, 1, 2], False)


@pytest.mark.parametrize("down", [False, True])
def test_truncation_is_seen_even_once_the_file_has_outgrown_the_offset(log, down, caplog):
    writer, consumer = log
    os.truncate(writer.path, 0)
    writer.write(9)
    if down:
        consumer.restart()
    assert consumer.drain() == list(range(12))
    assert "no rotated copy was found" in caplog.text
    consumer.save()
    consumer.restart()
    assert consumer.status.lost == 1


@pytest.mark.parametrize("down", [False, True])
def test_a_file_saved_again_with_more_lines_is_not_read_twice(log, down):
    writer, consumer = log
    shutil.copyfile(writer.path, writer.path.with_name("new"))
    writer.path.with_name("new").replace(writer.path)
    writer.write()
    if down:
        consumer.restart()
    assert consumer.drain() == [0, 1, 2, 3]


def test_a_folder_that_is_away_for_a_while_keeps_its_place(log, tmp_path_factory):
    writer, consumer = log
    away = tmp_path_factory.mktemp("away") / "folder"
    writer.path.parent.rename(away)
    consumer.restart()
    consumer.drain()
    assert not consumer.status.connected
    away.rename(writer.path.parent)
    assert consumer.drain() == [0, 1, 2]


@pytest.mark.parametrize("name", ["events-2026-03-04.log", "events.log-20260304", "yesterday"])
def test_a_file_renamed_while_down_is_finished_first_and_strangers_are_left(log, name):
    writer, consumer = log
    writer.write()
    writer.path.rename(writer.path.with_name(name))
    for stranger in ("events.log.bak", "events-other.log"):
        writer.path.with_name(stranger).write_text('{"score":-1}\n')
    writer.write()
    consumer.restart()
    assert consumer.drain() == [0, 1, 2, 3, 4]


def test_files_rotated_before_the_first_start_are_not_read(tmp_path):
    writer = Writer(tmp_path)
    writer.write()
    writer.rotate()
    writer.write()
    assert Consumer(writer.path).drain() == [1]


def test_a_wrong_header_is_a_problem_that_uses_nothing_up(tmp_path):
    path = tmp_path / "events.csv"
    path.write_text("risk,paid\n0.5,1\n")
    consumer = Consumer(path)
    assert consumer.drain() == []
    assert 'no column is named "score"' in consumer.status.problem
    path.write_text("score,label\n0.5,1\n")
    assert consumer.drain() == [0.5]


def test_a_backlog_shows_as_lag_and_resumes_from_the_middle(tmp_path):
    writer = Writer(tmp_path)
    writer.write(200_000)
    consumer = Consumer(writer.path)
    consumer.step()
    assert not consumer.status.caught_up
    assert consumer.status.lag == pytest.approx(200_000 - len(consumer.scores), rel=0.1)
    consumer.save()
    writer.rotate()
    writer.compress()
    writer.write()
    consumer.restart()
    assert consumer.drain() == list(range(200_001))


def test_what_cannot_be_followed_is_refused(tmp_path):
    (tmp_path / "events.gz").write_bytes(gzip.compress(b"score\n1\n"))
    with pytest.raises(CfstreamError, match="backfill = true"):
        Consumer(tmp_path / "events.gz").step()
    with pytest.raises(CfstreamError, match="not an ordinary file"):
        Consumer(tmp_path)


def test_a_position_of_the_first_format_still_resumes(tmp_path):
    writer = Writer(tmp_path)
    writer.write(3)
    consumer = Consumer(writer.path)
    consumer.saved[2]["log"] = {
        "version": 1,
        "since": 0,
        "done": "",
        "header": "",
        "offset": 24,
        "line": 3,
        "inode": "1",
        "head": "bb608ab9b447c94d",
        "tail": "bb608ab9b447c94d",
    }
    consumer.restart()
    assert consumer.drain() == [2]


@pytest.fixture
def history(tmp_path):
    rows = "".join("bad\n" if n % 10_000 == 1 else f"{n}\n" for n in range(70_000))
    (tmp_path / "history.csv.gz").write_bytes(gzip.compress(f"score\n{rows}".encode(), 1))
    return tmp_path / "history.csv.gz"


def test_a_backfill_resumes_once_and_stays_finished_without_its_file(history):
    consumer = Consumer(history, backfill=True)
    consumer.step()
    consumer.save()
    consumer.step()
    consumer.restart()
    assert not consumer.status.finished
    assert consumer.drain() == [n for n in range(70_000) if n % 10_000 != 1]
    assert len(consumer.rejections) == 7
    consumer.save()
    history.unlink()
    consumer.restart()
    assert (len(consumer.drain()), consumer.status.finished) == (69_993, True)


def test_a_backfill_refuses_a_file_that_changed_half_way_or_a_change_of_mode(history):
    consumer = Consumer(history, backfill=True)
    consumer.step()
    consumer.save()
    history.write_text("score\n1\n")
    with pytest.raises(CfstreamError, match="has changed since part of it was read"):
        consumer.restart()
    with pytest.raises(CfstreamError, match="backfill has changed"):
        Consumer(history).source.open(consumer.positions)


def test_a_backfill_with_no_usable_event_is_an_error_and_uses_nothing_up(history):
    history.write_text("score,label\n1,Paid\n")
    consumer = Consumer(history, backfill=True)
    with pytest.raises(CfstreamError, match=r"no usable event.*not a known label"):
        consumer.drain()
    assert consumer.positions == {}


EDITS = {
    "an early line goes": (lambda lines: lines[:4] + lines[5:], 0),
    "a late line goes": (lambda lines: lines[:-4] + lines[-3:], 0),
    "most lines go": (lambda lines: lines[:1] + lines[-12:], 0),
    "a line changes": (lambda lines: [*lines[:4], lines[4].replace("\n", " \n"), *lines[5:]], 0),
    "two lines come": (lambda lines: lines[:6] + lines[4:], 2),
    "the last line goes": (lambda lines: lines[:-1], 1),
}


@pytest.mark.parametrize("how", ["replaced", "backed up", "in place", "down", "down and rotated"])
@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("csv", [False, True])
def test_an_edited_file_is_not_counted_twice(tmp_path, edit, how, csv):
    writer, (change, lost) = Writer(tmp_path, csv), EDITS[edit]
    writer.write(300)
    consumer = Consumer(writer.path)
    consumer.drain()
    consumer.save()
    edited = "".join(change(writer.path.read_text().splitlines(keepends=True)))
    if how == "backed up":
        writer.path.rename(tmp_path / "events.log.bak")
    elif how != "in place":
        writer.path.unlink()
    writer.path.write_text(edited)
    writer.write(2)
    if "rotated" in how:
        writer.rotate()
        writer.write()
    if "down" in how:
        consumer.restart()
    assert (consumer.drain(), consumer.status.lost) == (list(range(writer.count)), lost)
    consumer.source.close()


def test_a_new_file_of_the_same_few_scores_is_not_taken_for_an_edit(tmp_path):
    path, draw = tmp_path / "events.csv", random.Random(1)
    consumer = Consumer(path)
    for count in (3000, 6000):
        path.unlink(missing_ok=True)
        path.write_text("score\n" + "".join(f"{draw.randrange(4)}\n" for _ in range(3000)))
        assert len(consumer.drain()) == count
    consumer.source.close()


@pytest.mark.parametrize(("suffix", "packer"), [(".xz", lzma), (".bz2", bz2), (".zst", None)])
def test_other_compressions_are_read_or_count_as_a_loss(log, suffix, packer):
    writer, consumer = log
    for _ in range(2):
        writer.write()
        writer.rotate()
    writer.write()
    for plain in map(writer.numbered, (1, 2)):
        packed = plain.with_name(plain.name + suffix)
        packed.write_bytes(packer.compress(plain.read_bytes()) if packer else b"\x28\xb5\x2f\xfd")
        shutil.copystat(plain, packed)
        plain.unlink()
    consumer.restart()
    assert consumer.drain() == ([0, 1, 2, 3, 4, 5] if packer else [0, 1, 2, 5])
    assert bool(consumer.status.lost) == (packer is None)


def test_a_first_file_as_old_as_the_last_rotated_one_is_still_read_after_a_rotation(tmp_path):
    writer = Writer(tmp_path)
    writer.write()
    writer.rotate()
    writer.write()
    shutil.copystat(writer.numbered(1), writer.path)
    consumer = Consumer(writer.path)
    writer.numbered(1).rename(writer.numbered(2))
    writer.path.rename(writer.numbered(1))
    writer.write()
    assert (consumer.drain(), consumer.status.lost) == ([1, 2], 0)
    consumer.source.close()
