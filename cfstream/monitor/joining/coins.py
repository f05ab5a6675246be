"""Randomness that a replay repeats: every coin is a hash of the case."""

import numpy as np

from cfstream.arrays import Digests, Floats

FAIR_SAMPLE = np.uint64(0x6A09E667F3BCC909)
KEPT_SHARE = np.uint64(0xBB67AE8584CAA73B)
_STEP = np.uint64(0x9E3779B97F4A7C15)


def toss(digests: Digests, purpose: np.uint64) -> Floats:
    """A number in [0, 1) for each case, unrelated to those for other purposes."""
    return (_mix(digests ^ purpose) >> np.uint64(11)).view(np.int64) * np.float64(2.0**-53)


def digests_by_position(seed: int, first: int, count: int) -> Digests:
    """Stand-ins for the digests of cases without an id, numbered within their stream."""
    start = _mix(np.array([seed + 1], np.uint64))
    return _mix(start + np.arange(first, first + count, dtype=np.uint64) * _STEP)


def _mix(values: Digests) -> Digests:
    """SplitMix64's finaliser: a bijection in which each bit moves every other."""
    mixed = values ^ (values >> np.uint64(30))
    mixed *= np.uint64(0xBF58476D1CE4E5B9)
    mixed ^= mixed >> np.uint64(27)
    mixed *= np.uint64(0x94D049BB133111EB)
    mixed ^= mixed >> np.uint64(31)
    return mixed
