import errno
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cfstream.errors import CfstreamError
from cfstream.events.batch import Batch
from cfstream.storage.journal import Journal
from cfstream.stream.decoding import JsonDecoder
from cfstream.stream.formats import InputFormat
from tests.support.running.daemon import json_lines

EVENT = st.fixed_dictionaries(
    {},
    optional={
        "score": st.floats(-9, 9),
        "id": st.integers(0, 9),
        "label": st.integers(0, 2),
        "time": st.integers(1_600_000_000, 1_700_000_000),
        "explored": st.booleans(),
        "accepted": st.booleans(),
        "eligible": st.booleans(),
        "propensity": st.floats(0.1, 1),
        "amount": st.floats(0, 9),
        "monitor": st.sampled_from(["a", "b"]),
        "region": st.text(max_size=3),
    },
)


def decode(events):
    return JsonDecoder(InputFormat(), {"region"}).lines(json_lines(events), "request line")


def append(journal, *scores):
    for score in scores:
        journal.append("http", 0, [Batch.of(np.array([float(score)]))])


def replayed(directory, counted=0):
    return [entry.batches[0].score[0] for entry in Journal(directory, counted).uncounted()]


@pytest.fixture
def journal(tmp_path):
    yield (journal := Journal(tmp_path, counted=0))
    journal.close()


def text(column):
    return column and [None if code < 0 else column.names[code] for code in column.codes]


@given(st.lists(EVENT, max_size=6))
def test_a_batch_comes_back_as_it_went_in(tmp_path_factory, events):
    directory, batch = tmp_path_factory.mktemp("journal"), decode(events)
    journal = Journal(directory, counted=0)
    journal.append("http", 3, [batch])
    journal.close()
    (entry,) = Journal(directory, counted=0).uncounted()
    (back,) = entry.batches
    assert (entry.stream, entry.seed, len(back.rejections)) == ("http", 3, len(batch.rejections))
    for name in set(Batch.__slots__) - {"place", "origin", "monitor", "attributes", "rejections"}:
        np.testing.assert_array_equal(getattr(back, name), getattr(batch, name), strict=True)
    assert text(back.monitor) == text(batch.monitor)
    assert text(back.attributes.get("region")) == text(batch.attributes.get("region"))


def test_it_holds_neither_ids_nor_fields_that_are_not_read(journal, tmp_path):
    event = {"id": "P-1234", "score": 0.5, "surname": "Okafor", "region": "north"}
    journal.append("http", 0, [decode([event, event | {"score": "n/a"}])])
    content = next(tmp_path.iterdir()).read_bytes()
    assert [word in content for word in (b"north", b"P-1234", b"Okafor")] == [True, False, False]


def test_an_append_is_synced_before_it_returns(journal, monkeypatch, tmp_path):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor)))
    append(journal, 1)
    file = next(tmp_path.iterdir()).stat()
    assert [one.st_ino for one in synced] == [tmp_path.stat().st_ino, file.st_ino]
    assert synced[1].st_size == file.st_size


def test_only_what_a_checkpoint_counts_is_deleted(journal, tmp_path):
    append(journal, 1, 2, 3)
    journal.release(counted=2)
    append(journal, 4)
    assert replayed(tmp_path, counted=2) == [3, 4]
    journal.release(counted=3)
    assert (len(list(tmp_path.iterdir())), replayed(tmp_path, counted=3)) == (1, [4])
    journal.release(counted=4)
    assert not list(tmp_path.iterdir())


def test_a_write_cut_off_at_any_byte_is_left_out(journal, tmp_path):
    append(journal, 1)
    path = next(tmp_path.iterdir())
    first = path.read_bytes()
    append(journal, 2)
    both = path.read_bytes()
    for content in [first + bytes(500), *(both[:at] for at in range(len(first), len(both)))]:
        path.write_bytes(content)
        assert replayed(tmp_path) == [1]
    restarted = Journal(tmp_path, counted=0)
    list(restarted.uncounted())
    append(restarted, 3)
    restarted.close()
    assert replayed(tmp_path) == [1, 3]


def test_a_flipped_bit_anywhere_is_damage(journal, tmp_path):
    append(journal, 1, 2)
    path = next(tmp_path.iterdir())
    whole = path.read_bytes()
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 16]) + whole[at + 1 :])
        with pytest.raises(CfstreamError, match=f"{path.name} is damaged"):
            replayed(tmp_path)


def test_a_missing_file_is_damage(journal, tmp_path):
    append(journal, 1, 2)
    journal.release(counted=0)
    append(journal, 3)
    min(tmp_path.iterdir()).unlink()
    with pytest.raises(CfstreamError, match="lacks entries 1 to 2"):
        replayed(tmp_path)


def test_a_failed_write_is_not_replayed_even_if_it_cannot_be_undone(journal, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(errno.EIO, os.strerror(errno.EIO))

    append(journal, 1)
    with monkeypatch.context() as broken, pytest.raises(OSError, match="Input/output"):
        broken.setattr(os, "fsync", fail)
        broken.setattr(os, "ftruncate", fail)
        append(journal, 2)
    append(journal, 3)
    assert replayed(tmp_path) == [1, 3]
