from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cfstream.monitor.counting.sparse_counts import SparseCounts

steps = st.lists(
    st.tuples(st.lists(st.integers(0, 20)), st.sampled_from([1, -1]), st.booleans()), max_size=12
)


@given(steps)
def test_adding_subtracting_and_merging_agree_with_a_counter(steps):
    tally, expected = SparseCounts(), Counter()
    for keys, sign, by_merging in steps:
        keys = np.array(keys, np.int64)
        if by_merging:
            other = SparseCounts()
            other.add(keys)
            tally.merge(other, sign)
        else:
            tally.add(keys, sign)
        expected.update({key: sign * count for key, count in Counter(keys.tolist()).items()})
    assert list(zip(*tally.items(), strict=True)) == sorted(
        (key, count) for key, count in expected.items() if count
    )


def test_wide_keys_and_great_sums_are_exact():
    rng, tally, expected = np.random.default_rng(0), SparseCounts(backlog=500), Counter()
    for bits in rng.integers(1, 54, 60).tolist():
        keys, amounts = rng.integers(300, size=200) << bits, rng.integers(2**56, size=200)
        tally.add(keys)
        tally.add_sums(keys, amounts)
        tally.add_sums(keys[::-1], 5 - amounts[::-1])
        expected.update(keys.tolist() * 6)
    assert list(zip(*tally.items(), strict=True)) == sorted(expected.items())


def test_what_was_read_does_not_change_afterwards():
    tally = SparseCounts()
    tally.add(np.array([3, 3, 5]))
    _, counts = tally.items()
    tally.add(np.array([3]))
    assert tally.items(0, 4)[1].tolist() == [3]
    assert counts.tolist() == [2, 1]
