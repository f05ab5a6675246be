"""XXH3-64 of many short texts at once, which spares a Python object for each.

It follows the published algorithm for up to 128 bytes, with the default secret and seed.
"""

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from cfstream.arrays import Digests, Ints

_SECRET = bytes.fromhex(
    "b8fe6c3923a44bbe7c01812cf721ad1cded46de9839097db7240a4a4b7b3671f"
    "cb79e64eccc0e578825ad07dccff7221b8084674f743248ee03590e6813a264c"
    "3c2852bb91c300cb88d0658b1b532ea371644897a20df94e3819ef46a9deacd8"
    "a8fa763fe39c343ff9dcbbc7c70b4f1d8a51e04bcdb45931c89f7ec9d9787364"
)
_LOW = 0xFFFFFFFF
_ROWS = 8192
"""So that the arrays of one step are still in the processor's cache for the next."""
_LONGEST = (0, 3, 8, 16, 32, 64, 96, 128)
"""The algorithm has a variant for the lengths up to each of these."""


def xxh3_64(data: NDArray[np.uint8], offsets: Ints) -> Digests:
    """The digest of the bytes between each offset and the next."""
    digests = np.empty(len(offsets) - 1, np.uint64)
    for first in range(0, len(digests), _ROWS):
        edges, found = offsets[first : first + _ROWS + 1], digests[first : first + _ROWS]
        starts, lengths = edges[:-1], np.diff(edges)
        least, most = np.searchsorted(_LONGEST, (lengths.min(), lengths.max())).tolist()
        if least == most:
            found[:] = _variant(least, _Texts(data, starts, lengths))
            continue
        variants = np.searchsorted(_LONGEST, lengths)
        for variant in range(least, most + 1):
            if len(rows := np.flatnonzero(variants == variant)):
                found[rows] = _variant(variant, _Texts(data, starts[rows], lengths[rows]))
    return digests


class _Texts:
    def __init__(self, data: NDArray[np.uint8], starts: Ints, lengths: Ints) -> None:
        self.data, self.starts, self.lengths = data, starts, lengths
        self.sizes = lengths.astype(np.uint64)
        width = int(lengths[0])
        is_even = starts[-1] - starts[0] == width * (len(starts) - 1) and (lengths == width).all()
        self._width = width if is_even else None

    def word(self, at: int, size: int = 8) -> Digests:
        """The little-endian number at this place in each text, from its end if negative."""
        kind, width = f"<u{size}", self._width
        words: NDArray[np.uint64]
        if width:
            first = int(self.starts[0]) + at % width
            words = np.ndarray(len(self.starts), kind, self.data, first, (width,))
        else:
            words = np.ndarray(len(self.data) - size + 1, kind, self.data, 0, (1,))
            words = words[self.starts + (at if at >= 0 else self.lengths + at)]
        return words.astype(np.uint64)


def _variant(variant: int, texts: _Texts) -> Digests:
    if 0 < variant < 4:
        return (_up_to_3, _up_to_8, _up_to_16)[variant - 1](texts)
    if 4 <= variant < len(_LONGEST):
        return _up_to_128(texts, variant - 3)
    if variant == 0:
        return np.full(len(texts.starts), xxh3_64_intdigest(b""), np.uint64)
    data, spans = texts.data.data, zip(texts.starts.tolist(), texts.lengths.tolist(), strict=True)
    return np.array([xxh3_64_intdigest(data[at : at + size]) for at, size in spans], np.uint64)


def _key(at: int, size: int = 8) -> np.uint64:
    return np.uint64(int.from_bytes(_SECRET[at : at + size], "little"))


def _up_to_3(texts: _Texts) -> Digests:
    middle = texts.data[texts.starts + texts.lengths // 2].astype(np.uint64)
    value = texts.word(-1, 1)
    value |= texts.word(0, 1) << 16 | middle << 24 | texts.sizes << 8
    value ^= _key(0, 4) ^ _key(4, 4)
    for shift, prime in ((33, 0xC2B2AE3D27D4EB4F), (29, 0x165667B19E3779F9)):
        value ^= value >> shift
        value *= prime
    value ^= value >> 32
    return value


def _up_to_8(texts: _Texts) -> Digests:
    value = texts.word(-4, 4)
    value |= texts.word(0, 4) << 32
    value ^= _key(8) ^ _key(16)
    value ^= (value << 49 | value >> 15) ^ (value << 24 | value >> 40)
    value *= 0x9FB21C651E98DF25
    value ^= (value >> 35) + texts.sizes
    value *= 0x9FB21C651E98DF25
    value ^= value >> 28
    return value


def _up_to_16(texts: _Texts) -> Digests:
    first, last = texts.word(0), texts.word(-8)
    first ^= _key(24) ^ _key(32)
    last ^= _key(40) ^ _key(48)
    return _mixed(texts.sizes + first.byteswap() + last + _folded(first, last))


def _up_to_128(texts: _Texts, rounds: int) -> Digests:
    value = texts.sizes * 0x9E3779B185EBCA87
    for turn in range(rounds):
        for at, key in ((16 * turn, 32 * turn), (-16 * (turn + 1), 32 * turn + 16)):
            value += _folded(texts.word(at) ^ _key(key), texts.word(at + 8) ^ _key(key + 8))
    return _mixed(value)


def _folded(a: Digests, b: Digests) -> Digests:
    """The two halves of the 128-bit product, joined by exclusive or."""
    a_low, a_high, b_low, b_high = a & _LOW, a >> 32, b & _LOW, b >> 32
    first = a_high * b_low + (a_low * b_low >> 32)
    second = a_low * b_high + (first & _LOW)
    high = a_high * b_high + (first >> 32) + (second >> 32)
    folded: Digests = high ^ a * b
    return folded


def _mixed(value: Digests) -> Digests:
    value ^= value >> 37
    value *= 0x165667919E3779F9
    value ^= value >> 32
    return value
