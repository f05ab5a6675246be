"""The corners of a small bounded polytope in three dimensions."""

from functools import cache
from itertools import combinations

import numpy as np

from cfstream.arrays import Floats, Ints

_SLACK = 1e-10


def corners(forms: Floats) -> Floats:
    """Each corner (x, y, z, 1) of the set where every row of `forms` has a product ≥ 0 with it.

    There are none if the set is empty. Corners may repeat, and rounding errs toward keeping one.
    """
    planes = forms[_triples(len(forms))]
    planes = planes[np.abs(np.linalg.det(planes[:, :, :3])) > 1e-15]
    meeting = np.linalg.solve(planes[:, :, :3], -planes[:, :, 3:])[:, :, 0]
    points = np.column_stack([meeting, np.ones(len(meeting))])
    inside: Floats = points[(points @ forms.T).min(axis=1) >= -_SLACK]
    return inside


@cache
def _triples(count: int) -> Ints:
    return np.array(list(combinations(range(count), 3)))
