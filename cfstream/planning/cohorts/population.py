"""The cases to expect in the next cohort, in rows of like score and amount."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Final

import numpy as np

from cfstream.arrays import Bools, Floats, Ints
from cfstream.monitor.cohorts.bad_rates import BadRates, Tallies, quantiles
from cfstream.monitor.setup.oriented_policy import OrientedPolicy, facing_cut, facing_scores
from cfstream.planning.cohorts.history import PastCases
from cfstream.planning.numbers import roundest
from cfstream.policy import Direction, Policy

DRAWS: Final = 1000
_BINS_ACCEPTED, _BINS_DECLINED, _BINS_RIVAL = 12, 20, 10
_ZONE_SHARES = np.array([0.06, 0.15, 0.3, 0.5, 0.7, 0.88])
"""Of the declined cases, from the threshold outward, where a policy's chance may change."""
_LEEWAY = 0.025
_NO_AMOUNT = -1.0


@dataclass(frozen=True)
class Zones:
    accept: Direction
    threshold: float
    """Facing the rule's way, as `cuts` do."""
    limits: tuple[float | None, ...]
    """Where each zone of exploration ends, from the threshold outward, in the user's scores."""
    cuts: Floats
    largest: float | None
    """An amount that rows do not straddle."""

    @classmethod
    def of(
        cls,
        everyone: PastCases,
        policy: Policy,
        furthest: float | None,
        largest: float | None,
        also: Sequence[float],
    ) -> "Zones":
        """`also` has scores at which a zone must end, if they are declined."""
        accept, rule = policy.accept, OrientedPolicy.of(policy)
        facing = facing_scores(everyone.score, accept)
        declined = facing < rule.threshold
        cuts, wanted = [rule.cuts, np.array([facing_cut(x, accept) for x in also])], set(also)
        for side, bins in ((declined, _BINS_DECLINED), (~declined, _BINS_ACCEPTED)):
            if side.any():
                cuts.append(quantiles(facing[side], everyone.cases[side], np.arange(bins) / bins))
        for share in 1 - _ZONE_SHARES if declined.any() else ():
            near = quantiles(
                facing[declined], everyone.cases[declined], (share - _LEEWAY, share + _LEEWAY)
            )
            low, high = sorted(facing_scores(near, accept).tolist())
            if low < high:
                wanted.add(roundest(low, high))
        end = facing_cut(furthest, accept)
        inside = [x for x in wanted if end < facing_cut(x, accept) < rule.threshold]
        limits = (*sorted(inside, reverse=accept == "above"), furthest)
        cuts.append(np.array([facing_cut(limit, accept) for limit in limits]))
        return cls(accept, rule.threshold, limits, np.unique(np.concatenate(cuts)), largest)

    def zones(self, scores: Floats) -> Ints:
        """Of declined facing scores. One past the last zone is beyond reach."""
        ends = np.array([facing_cut(limit, self.accept) for limit in self.limits])
        zones: Ints = (scores[:, None] < ends).sum(axis=1)
        return zones


@dataclass(frozen=True)
class ForecastRows:
    """Each array has an entry for each row. Scores face the rule's way."""

    score: Floats
    rival: Floats
    accepted: Bools
    doubling: Floats
    amount: Floats
    """The mean. This and `doubling` are NaN for cases without one."""
    count: Floats
    """In one cohort."""
    seen: Floats
    """The past cases behind `count`."""
    labels: Floats
    bad_rates: Floats
    """A row for each draw."""

    @classmethod
    def of(
        cls,
        groups: PastCases,
        grid: Zones,
        per_case: float,
        rng: np.random.Generator,
        rival_cut: float | None = None,
    ) -> "ForecastRows":
        """`per_case` is the next cohort's cases for each past one. `rival_cut` is facing."""
        groups = _parted_at(groups, grid.largest)
        score, rival = (facing_scores(each, grid.accept) for each in (groups.score, groups.rival))
        rival_cuts = quantiles(rival, groups.cases, np.arange(_BINS_RIVAL) / _BINS_RIVAL)
        keys: list[Floats | Ints] = [
            np.searchsorted(grid.cuts, score, "right"),
            np.searchsorted(np.union1d(rival_cuts, [rival_cut or 0.0]), rival, "right"),
            np.nan_to_num(groups.doubling, nan=_NO_AMOUNT),
        ]
        _, first, row = np.unique(np.column_stack(keys), True, True, axis=0)
        row = row.ravel()

        def summed(values: Floats) -> Floats:
            return np.bincount(row, values, len(first)).astype(np.float64)

        def by_bin(values: Floats, bins: Floats | Ints) -> Floats:
            """One value for each bin, so that its rows are tied. It stays inside the bin."""
            _, into = np.unique(bins, return_inverse=True)
            means = np.bincount(into, values * groups.cases) / np.bincount(into, groups.cases)
            low, high = np.full(len(means), np.inf), np.full(len(means), -np.inf)
            np.minimum.at(low, into, values)
            np.maximum.at(high, into, values)
            found: Floats = means.clip(low, high)[into][first]
            return found

        seen = summed(groups.cases)
        amount = summed(groups.cases * groups.amount) / seen
        scores, rivals = by_bin(score, keys[0]), by_bin(rival, keys[1])
        others = _others(groups.amount, rival, groups.cases, amount, rivals)
        tallies = Tallies(score, groups.cases, groups.bad, groups.good, groups.age, others[0])
        rates = BadRates.fit(tallies, grid.threshold).draw(scores, others[1], DRAWS, rng)
        accepted, doubling = scores >= grid.threshold, groups.doubling[first]
        labels = summed(groups.bad + groups.good)
        return cls(scores, rivals, accepted, doubling, amount, seen * per_case, seen, labels, rates)

    def rows(self, which: Bools | Ints) -> "ForecastRows":
        return ForecastRows(*(column[..., which] for column in vars(self).values()))

    def with_amounts(self, mix: PastCases, share: float) -> "ForecastRows":
        """For tables that keep amounts apart from scores. `mix.rival` is 1 on the accepted side.

        Each row takes its side's mix of amounts, and `share` of the cases have one.
        """
        parts = []
        for side in (True, False):
            own, rows = (mix.rival == side) & (mix.cases > 0), np.flatnonzero(self.accepted == side)
            starts, into = np.unique(mix.doubling[own], return_inverse=True)
            cases = np.bincount(into, mix.cases[own])
            means = np.bincount(into, (mix.cases * mix.amount)[own]) / cases
            each = np.tile(cases / max(cases.sum(), 1e-300) * share, len(rows))
            part = self.rows(np.repeat(rows, len(starts)))
            parts.append(
                replace(
                    part,
                    doubling=np.tile(starts, len(rows)),
                    amount=np.tile(means, len(rows)),
                    count=part.count * each,
                    seen=part.seen * each,
                    labels=part.labels * each,
                )
            )
        return ForecastRows.joined(parts)

    @classmethod
    def joined(cls, parts: Sequence["ForecastRows"]) -> "ForecastRows":
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.concatenate(pair, axis=-1) for pair in columns))

    def chances(self, policy: Policy, *, both_sides: bool = False) -> Floats:
        """Of each row's label being asked for. With `both_sides`, only audits bring labels."""
        if both_sides:
            return np.full(len(self.score), float(policy.epsilon))
        return np.where(
            self.accepted, 1.0, OrientedPolicy.of(policy).chance(self.score, self.amount)
        )


def _parted_at(groups: PastCases, largest: float | None) -> PastCases:
    """The doubling that holds the largest amount becomes two, as if even in its logarithm."""
    if (
        largest is None
        or not (held := (groups.doubling < largest) & (largest < 2 * groups.doubling)).any()
    ):
        return groups
    start = float(groups.doubling[held][0])
    under = np.log2(largest / start)

    def part(share: float, low: float, high: float) -> PastCases:
        own = PastCases._make(column[held] for column in groups)
        counts = {name: getattr(own, name) * share for name in ("cases", "bad", "good")}
        # The start is nudged, so that the two are rows of their own.
        doubling = own.doubling * (1 + 1e-9 * (low > start))
        return own._replace(doubling=doubling, amount=0 * doubling + (low + high) / 2, **counts)

    rest = PastCases._make(column[~held] for column in groups)
    return PastCases.joined(
        [rest, part(under, start, largest), part(1 - under, largest, 2 * start)]
    )


def _others(
    amounts: Floats, rivals: Floats, cases: Floats, new_amounts: Floats, new_rivals: Floats
) -> tuple[Floats, Floats]:
    """The amount's logarithm and the challenger's rank, for the past groups and for the rows."""
    known = amounts > 0
    usual = quantiles(amounts[known], cases[known], (0.5,))[0] if known.any() else 1.0
    shares = np.linspace(0.005, 0.995, 100)
    marks = quantiles(rivals, cases, shares)
    # A challenger may tell as much as the score does, so its column is the larger.
    ranks = np.log(shares / (1 - shares)) * 2 * (marks[0] < marks[-1])

    def columns(amount: Floats, rival: Floats) -> Floats:
        size = np.log(np.maximum(np.nan_to_num(amount, nan=usual), usual / 100) / usual)
        return np.column_stack([size, np.interp(rival, marks, ranks)])

    return columns(amounts, rivals), columns(new_amounts, new_rivals)
