"""Each score cell's labels as they probably are. Nothing here carries a guarantee."""

import numpy as np

from cfstream.arrays import Floats
from cfstream.bounds.cohort.cases import UNKNOWN, Cases


def labelled(cases: Cases) -> tuple[Floats, Floats]:
    """The zeros and the ones that were seen."""
    zeros, ones = (cases.by_cell(cases.count * (cases.label == y)) for y in (0, 1))
    return zeros, ones


def weighted(cases: Cases) -> tuple[Floats, Floats]:
    """The zeros and the ones, where each label stands for the like cases that have none."""
    weight = cases.weight * cases.represents
    for alike in (cases.sampled, ~cases.sampled & cases.accepted):
        if total := weight[alike].sum():
            weight[alike] *= cases.count[alike].sum() / total
    zeros, ones = (cases.by_cell(weight * (cases.label == y)) for y in (0, 1))
    return zeros, ones


def filled(cases: Cases) -> tuple[Floats, Floats, Floats]:
    """All cases, the ones and the unknowable, where any other takes the rate of its side."""
    ones = cases.count * (cases.label == 1)
    for side in (cases.accepted, ~cases.accepted):
        weight = cases.weight * (cases.represents & side)
        rate = weight[cases.label == 1].sum() / weight.sum() if weight.any() else 0.5
        ones += rate * cases.count * (side & (cases.label == UNKNOWN) & ~cases.unknowable)
    unknowable = cases.count * cases.unknowable
    return cases.by_cell(cases.count), cases.by_cell(ones), cases.by_cell(unknowable)


def cdf(counts: Floats) -> Floats:
    """The share below each boundary."""
    running = np.concatenate([[0.0], np.cumsum(counts)])
    shares: Floats = running / running[-1]
    return shares
