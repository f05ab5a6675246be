from itertools import pairwise
from uuid import UUID

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from xxhash import xxh3_64_intdigest

from cfstream.errors import CfstreamError
from cfstream.events.batch import NO_ID
from cfstream.events.ids import digest_ids, id_text
from cfstream.events.xxh3 import xxh3_64


def test_digests_never_change_because_saved_state_holds_them():
    assert digest_ids(["4", "1"]).tolist() == [16323597026812985407, 7335560060985733464]


def test_a_number_is_the_same_id_as_its_text_but_not_as_padded_text():
    digests = digest_ids([42, "42", 42.0, np.int64(42), "042"]).tolist()
    assert len(set(digests[:4])) == 1
    assert digests[4] != digests[0]


def test_a_uuid_is_the_same_id_as_its_text():
    assert id_text(UUID(int=5)) == "00000000-0000-0000-0000-000000000005"


def test_none_and_empty_text_are_no_id():
    assert digest_ids([None, ""]).tolist() == [NO_ID, NO_ID]


@pytest.mark.parametrize("id", [True, 1.5, 2.0**60, [1], {"a": 1}])
def test_other_values_are_refused(id):
    with pytest.raises(CfstreamError, match="id is"):
        digest_ids([id])


@pytest.mark.slow
@given(st.lists(st.none() | st.integers() | st.text(st.characters())))
def test_a_digest_does_not_depend_on_its_neighbours(ids):
    assert digest_ids(ids).tolist() == [int(digest_ids([id])[0]) for id in ids]


def test_every_bit_is_fair_on_consecutive_ids():
    bits = np.unpackbits(digest_ids(range(40_000)).view(np.uint8)).reshape(-1, 64)
    assert np.abs(bits.mean(axis=0) - 0.5).max() < 0.012


@pytest.mark.parametrize("lengths", [range(260), *([size] for size in (1, 4, 9, 16, 17, 36, 128))])
def test_texts_in_one_buffer_get_the_digests_of_the_library(lengths):
    random = np.random.default_rng(0)
    offsets = np.cumsum([3, *random.choice(lengths, 9000)])
    data = random.integers(0, 256, offsets[-1], np.uint8)
    expected = [xxh3_64_intdigest(data[a:b].tobytes()) for a, b in pairwise(offsets)]
    assert xxh3_64(data, offsets).tolist() == expected
