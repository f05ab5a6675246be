import math
import random

import numpy as np

from cfstream.stream.decoding.numbers import numbers_or_gaps

POOLS = [
    [None, 1_700_000_000, 2**16, 2**32 - 2],
    [None, 0.5, -0.0, 1e300],
    [1_700_000_000],
    [None],
]
ODD = [None, 2**32 - 1, 2**32, 2**16 - 1, -(2**20), 7, 0.25, math.nan, math.inf, True, "abcd", [1]]


def test_the_quick_ways_give_each_number_or_give_up():
    rng = random.Random(0)
    for _ in range(3000):
        cells = rng.choices(rng.choice(POOLS), k=rng.choice([1, 3, 40]))
        for _ in range(rng.randrange(3)):
            cells[rng.randrange(len(cells))] = rng.choice(ODD)
        found = numbers_or_gaps(cells)
        if all(c is None or (type(c) in (int, float) and math.isfinite(c)) for c in cells):
            assert found.tobytes() == np.array(cells, np.float64).tobytes()
        else:
            assert found is None
