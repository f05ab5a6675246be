"""An ended cohort's bets, on a few sorts of like cases, where every outcome has an exact chance."""

from dataclasses import replace
from functools import reduce
from itertools import product
from typing import NamedTuple

import numpy as np
import pytest
from scipy.stats import binom

from cfstream.bounds.cohort import betting
from cfstream.bounds.cohort.slab_bets import SlabBets, least_of_each


class Sort(NamedTuple):
    """Like cases, with the share of each that counts at the upper value and the light weight."""

    cases: int
    value: float
    heavy: float
    light: float
    upper: float = 0.0
    lighter: float = 0.0
    lean: float = 0.0

    @property
    def chance(self):
        return 1 / (self.heavy + self.lighter * (self.light - self.heavy))

    @property
    def amount(self):
        return self.value * (1 + self.upper / 2)

    def masses(self, zeros, ones):
        """Its two rows, when so many of each label were explored."""
        drawn = np.outer([1 - self.lighter, self.lighter], [zeros, ones, 0]).ravel()
        return np.outer(
            [1 - self.upper, self.upper], [self.cases, self.cases / self.chance, *drawn]
        )


def sample_of(sorts, drawn):
    masses = np.concatenate([sort.masses(*own) for sort, own in zip(sorts, drawn, strict=True)])
    rows = [(s.heavy, s.light, s.value * times, s.lean) for s in sorts for times in (1, 1.5)]
    used = masses[:, betting.CASES] > 0
    return betting.BettingSample(masses[used], *np.array(rows)[used].T, split_ratio=1.5)


def random_sorts(rng):
    def one():
        heavy = rng.choice([1.3, 2, 5, 10, 50])
        light = max(heavy / rng.choice([1, 1.5]), 1)
        shares = rng.uniform(0, 0.9, 2) * (rng.random(2) < 0.7)
        cases = int(rng.choice([3, 30, 300, 3000]))
        value = rng.lognormal(0, 1) / cases**0.5
        return Sort(cases, value, heavy, light, *shares, rng.choice([-0.8, 0, 0.8]))

    return [one() for _ in range(rng.integers(1, 3))]


def likely(cases, chance):
    """The numbers that may be explored, but for a chance of 1e-9, and the chance of each."""
    drawn = np.arange(binom.ppf(1e-9, cases, chance), binom.isf(1e-9, cases, chance) + 1)
    return drawn, binom.pmf(drawn, cases, chance)


def wealth_by_outcome(sorts, ones, bets, slab):
    """ln M on a fine grid, rounded up, with each value's chance."""
    table, nothing = bets.terms(np.ones(1))[slab, 0], [(0, 0)] * len(sorts)
    start = (sample_of(sorts, nothing).masses * table).sum()
    spreads, least = [], start - bets.bets[slab] * sum(np.multiply(ones, [s.amount for s in sorts]))
    for (at, sort), label in product(enumerate(sorts), (0, 1)):
        one_more = [*nothing[:at], (1 - label, label), *nothing[at + 1 :]]
        reward = (sample_of(sorts, one_more).masses * table).sum() - start
        drawn, odds = likely(ones[at] if label else sort.cases - ones[at], sort.chance)
        places = np.ceil(drawn * reward / 0.005).astype(int)
        spreads.append(np.bincount(places - places.min(), odds))
        least += 0.005 * places.min()
    odds = reduce(np.convolve, spreads)
    return least + 0.005 * np.arange(len(odds)), odds


def spare_share_and_its_use(sorts, ones):
    """K, and the greatest chance of reaching any goal c over K·exp(−c)."""
    bets, _ = SlabBets.for_each_label(sample_of(sorts, [(0, 0)] * len(sorts)), 0.05)
    total = np.dot(ones, [sort.amount for sort in sorts])
    slab = np.clip(bets.edges.searchsorted(total) - 1, 0, len(bets.bets) - 1)
    wealth, odds = wealth_by_outcome(sorts, ones, bets, slab)
    near = (wealth > -5) & (wealth < 12)
    # Each of at most four parts was rounded up by less than one step.
    tails = np.cumsum(odds[::-1])[::-1][near] * np.exp(wealth[near] - 0.02)
    (share,) = bets.spare_shares(np.array([slab]))
    return share, tails.max(initial=0) / share


@pytest.mark.slow
def test_the_wealth_reaches_any_goal_no_more_often_than_the_spare_share_allows():
    rng, found = np.random.default_rng(0), []
    for _ in range(400):
        sorts = random_sorts(rng)
        rate = rng.choice([0.01, 0.1, 0.5, 0.9, 0.99])
        ones = [rng.binomial(s.cases, rng.choice([rate, rate, rate, 0, 1])) for s in sorts]
        found.append(spare_share_and_its_use(sorts, ones))
    shares, used = np.transpose(found)
    assert 0.9 < used.max() <= 1
    assert shares.min() < 0.2 and (shares < 0.8).sum() > 100


@pytest.mark.slow
def test_so_it_does_where_the_largest_amounts_all_have_the_rarer_label():
    used = [
        spare_share_and_its_use([Sort(few, value, w, w), Sort(3000, 1.0, w, w)], ones)[1]
        for few, value, w in product((5, 20, 60), (15.0, 40.0, 150.0), (2, 5, 20))
        for ones in ([0, 3000], [few, 0])
    ]
    assert 0.9 < max(used) <= 1


@pytest.mark.parametrize("seed", range(20))
def test_at_the_limit_the_wealth_stands_at_its_goal(seed):
    rng = np.random.default_rng(seed)
    sorts = [sort._replace(cases=3000) for sort in random_sorts(rng)]
    drawn = [rng.multinomial(rng.binomial(s.cases, s.chance), [0.3, 0.7]) for s in sorts]
    sample = sample_of(sorts, drawn)
    ones, zeros = SlabBets.for_each_label(sample, 0.05)
    assert ones.misses + zeros.misses[::-1] == pytest.approx(0.05)
    every, limit = np.arange(len(ones.bets)), ones.least()
    excess = (sample.masses * ones.terms(np.ones(1))[:, 0]).sum(axis=(1, 2))
    roots = (excess - np.log(ones.spare_shares(every) / ones.misses)) / ones.bets
    first = np.argmax(roots <= ones.edges[1:])
    assert limit == pytest.approx(max(roots[first], ones.edges[first]), rel=1e-9)


def test_a_sum_that_is_no_number_rejects_nothing():
    sample = sample_of([Sort(3000, 1.0, 5, 5, 0.3)], [(400, 200)])
    bets, _ = SlabBets.for_each_label(sample, 0.05)
    assert bets.least() > 0 == replace(bets, centres=bets.centres * np.nan).least()


@pytest.mark.slow
@pytest.mark.parametrize("ones", [(0, 2), (3, 0), (6, 20), (1, 36), (6, 0), (3, 18)], ids=str)
def test_the_limits_miss_no_more_than_delta(ones):
    sorts, delta = [Sort(6, 4.0, 2, 2, 0.5), Sort(36, 1.0, 5, 10 / 3, 0.3, 0.5, 0.8)], 0.2
    sizes = [n for sort, k in zip(sorts, ones, strict=True) for n in (sort.cases - k, k)]
    truth = np.array([sizes[1::2], sizes[::2]]) @ [sort.amount for sort in sorts]
    chances, missed, narrowed = np.repeat([sort.chance for sort in sorts], 2), 0.0, 0.0
    for drawn in product(*(range(n + 1) for n in sizes)):
        if (odds := binom.pmf(drawn, sizes, chances).prod()) < 1e-4:
            missed += odds
            continue
        limits = least_of_each(sample_of(sorts, np.reshape(drawn, (2, 2))), delta)
        missed += odds * (limits > truth + 1e-9).any()
        narrowed += odds * (sum(limits) > truth.sum() / 2)
    assert missed <= delta and narrowed > 0.3
