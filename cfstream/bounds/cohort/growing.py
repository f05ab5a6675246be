"""Limits that hold together on growing sets of an ended cohort, such as those of its cut-offs."""

from dataclasses import replace

import numpy as np

from cfstream.arrays import Floats
from cfstream.bounds.cohort import betting
from cfstream.bounds.cohort.slab_bets import ROUNDING, SlabBets

_MULTIPLES = np.array([1.0, 4.0])
"""Of the bet that suits the largest set. The greater one serves the smaller sets."""
_SHARES = np.array([0.9, 0.1])


def growing_limits(sample: betting.BettingSample, delta: float) -> tuple[Floats, Floats]:
    """Lower limits on each set's total of label 1, and on that of label 0. The last is the largest.

    The slabs are of the largest set's total, and the limits are the least that any slab gives
    which its own bets do not reject. Some limit misses with chance `delta` at most.
    """

    def by_slab(masses: Floats, slabs: SlabBets) -> Floats:
        excess = np.einsum("sgk,cbgk->scb", masses, slabs.terms(_MULTIPLES), optimize=True)
        excess += np.log(_SHARES * slabs.misses[:, None])
        limits = betting.mixture_root(excess, slabs.bets[:, None] * _MULTIPLES)
        # The cases that a set lacks can add no more than those of them not seen with label 0.
        most = (masses[..., betting.CASES] - masses[..., betting.ZEROS].sum(axis=-1)) @ sample.each
        whole = np.fmax(limits[-1], slabs.edges[:-1])
        found: Floats = np.fmax(limits, whole - (most[-1] - most)[:, None])
        return found

    sides = SlabBets.for_each_label(replace(sample, masses=sample.masses[-1]), delta)
    ones = by_slab(sample.masses, sides[0])
    zeros = by_slab(betting.flipped(sample.masses), sides[1])[:, ::-1]
    most = sides[0].edges[1:] + ROUNDING * sides[0].edges[-1]
    possible = (ones[-1] <= most) & (zeros[-1] <= most[::-1])
    if not possible.any():
        return np.zeros(len(ones)), np.zeros(len(ones))
    return ones[:, possible].min(axis=1), zeros[:, possible].min(axis=1)
