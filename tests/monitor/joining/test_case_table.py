import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cfstream.events.ids import digest_ids
from cfstream.monitor.joining.case_table import CHUNK, DECIDED, ROW, CaseTable


def add(table, digests, time=np.nan):
    rows = np.zeros(len(digests), ROW)
    rows["digest"], rows["flags"], rows["time"] = digests, DECIDED, time
    table.write(table.locate(digests), rows)


# Few bits differ, so that most digests share a first slot and a stride.
colliding = st.integers(1, 300).map(lambda n: n << 20)


@given(st.lists(st.lists(colliding | st.integers(1, 2**64 - 1)), max_size=6))
def test_a_digest_keeps_its_place_and_shares_it_with_no_other(batches):
    table, expected = CaseTable(), {}
    for batch in batches:
        for digest, place in zip(batch, table.locate(np.array(batch, np.uint64)), strict=True):
            assert expected.setdefault(digest, place) == place
    assert sorted(expected.values()) == list(range(len(expected)))
    assert table.find(np.array([7 << 10 | 301 << 20], np.uint64)).tolist() == [-1]


def test_many_digests_that_share_a_tag_are_told_apart():
    rng, table, expected = np.random.default_rng(0), CaseTable(), {}
    digests = rng.integers(1, 2**64, 90_000, np.uint64) & np.uint64(0xC000_00FF_FFFF_FFFF)
    for batch in rng.choice(digests, (12, 9000)):
        for digest, place in zip(batch.tolist(), table.locate(batch).tolist(), strict=True):
            assert expected.setdefault(digest, place) == place
    assert sorted(expected.values()) == list(range(len(expected)))
    assert table.find(np.array(list(expected), np.uint64)).tolist() == list(expected.values())


def test_closed_cases_are_reclaimed_and_the_others_still_found():
    table, digests = CaseTable(), digest_ids(range(3 * CHUNK))
    add(table, digests, np.arange(3.0 * CHUNK))
    for places in table.between(-np.inf, 2 * CHUNK - 1):
        table.close(places)
    table.sweep()
    places = table.find(digests)
    assert len(table) == CHUNK
    assert (places[: 2 * CHUNK] == -1).all()
    assert (table.read(places[2 * CHUNK :])["digest"] == digests[2 * CHUNK :]).all()
    assert sum(map(len, table.between(3 * CHUNK - 11, np.inf))) == 10
    assert not table.read(table.locate(digests[:CHUNK]))["flags"].any()


def test_a_case_that_changed_and_closed_between_saves_does_not_return():
    table, digests = CaseTable(), digest_ids(range(2 * CHUNK))
    add(table, digests, 100.0)
    log = list(table.export(changed_only=True))
    add(table, digests, 1.0)
    for places in table.between(-np.inf, 1):
        table.close(places)
    table.sweep()
    log += table.export(changed_only=True)

    loaded = CaseTable()
    loaded.load(np.concatenate(log), lambda rows: rows["time"] <= 1)
    assert len(loaded) == 0
    assert list(table.export(changed_only=True)) == []
