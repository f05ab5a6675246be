"""A cohort's amounts and profit."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cfstream.arrays import Bools
from cfstream.bounds.cohort.cases import UNKNOWN, Cases, Method
from cfstream.bounds.cohort.coin import coin_mismatch
from cfstream.bounds.cohort.figure import Figure, rate, summed
from cfstream.bounds.cohort.totals import Total, seen_total, total_of
from cfstream.monitor.cohorts import notes
from cfstream.monitor.cohorts.losses import Losses, by_exploration, every_case
from cfstream.monitor.cohorts.reading import (
    CohortCases,
    TablesToRead,
    read,
    sides_chosen_by_coin,
    sum_of,
)
from cfstream.monitor.cohorts.records import AmountCounts, ExplorationSpend, Figures
from cfstream.monitor.counting.cohorts import tables
from cfstream.monitor.counting.cohorts.kinds import Answer

_LEAST_SHARE_KNOWN = 0.5


class Prices(NamedTuple):
    """What accepting a good case earns and a bad one costs."""

    gain: float
    loss: float
    per_amount: bool

    @property
    def break_even(self) -> float | None:
        """The bad rate at which accepting neither gains nor loses."""
        return self.gain / (self.gain + self.loss) if self.gain + self.loss else None

    def profit(self, bad: Total) -> Figure:
        return summed(bad, -self.loss, self.gain)

    def change(self, added: Total, dropped: Total) -> Figure:
        """From the bad among the cases that a change adds and among those that it drops."""
        gained, lost = self.profit(added), self.profit(dropped)
        naive = (gained.labelled_only or 0) - (lost.labelled_only or 0)
        limits = gained.lower - lost.upper, gained.upper - lost.lower
        return Figure.within(
            *limits, gained.estimate - lost.estimate, gained.floor + lost.floor, naive
        )


def amounts_follow_coin(cases: Cases, accepted: bool, false_alarm: float) -> bool:
    """On one side of the threshold. `false_alarm` is for both."""
    assert cases.value is not None
    # An amount of 0 for each case that was not lent to follows the coin too.
    count = cases.count * ((cases.accepted == accepted) & (cases.value > 0))
    if not np.count_nonzero(count[cases.sampled]):
        return False
    positive = replace(cases, count=count, light=np.minimum(cases.light, count))
    return coin_mismatch(positive, false_alarm / 2) is not None


@dataclass(frozen=True, slots=True)
class Valued:
    """Cases as profit or a sum of money counts them, and the sides on which that can be done."""

    cohort: CohortCases
    accepted: bool = True
    declined: bool = True

    @classmethod
    def by_amount(
        cls,
        amounts: CohortCases,
        everyone: CohortCases,
        false_alarm: float,
        failed: Collection[bool] = (),
    ) -> "Valued":
        """A side needs amounts for most of its cases, and none that the coin brought about.

        `failed` has the sides on which some cohort among these has shown that already.
        """
        cases, usable = amounts.cases, []
        for accepted in (True, False):
            side = cases.accepted == accepted
            size = everyone.cases.count[everyone.cases.accepted == accepted].sum()
            enough = cases.count[side].sum() >= _LEAST_SHARE_KNOWN * size
            passes = accepted not in failed and not amounts_follow_coin(
                cases, accepted, false_alarm
            )
            usable.append(bool(enough) and passes)
        return cls(amounts, *usable)

    def covers(self, among: Bools) -> bool:
        """Whether these groups of any family lie on usable sides. `among` is their sides."""
        return bool((self.accepted or not among.any()) and (self.declined or among.all()))


@dataclass(frozen=True, slots=True)
class Money:
    counts: AmountCounts | None
    amounts: Valued | None
    priced: Valued | None
    """What `gain` and `loss` apply to."""
    notes: tuple[str, ...]
    losses: Losses | None = None

    @classmethod
    def of(
        cls,
        parts: Sequence[TablesToRead],
        cohort: CohortCases,
        prices: Prices | None,
        false_alarm: float,
    ) -> "Money":
        size, known = round(cohort.cases.count.sum()), sum_of(parts, tables.CASES, tables.AMOUNTS)
        unusable = sum_of(parts, tables.UNUSABLE_AMOUNTS)
        counts = AmountCounts(known=known, missing=size - known - unusable, unusable=unusable)
        per_amount = prices is not None and prices.per_amount
        if not (known or unusable or per_amount):
            return cls(None, None, None if prices is None else Valued(cohort), ())._with_losses(
                parts, cohort
            )
        failed = sides_chosen_by_coin(parts, tables.AMOUNTS)
        amounts = Valued.by_amount(read(parts, tables.AMOUNTS), cohort, false_alarm, failed)
        priced = None if prices is None else amounts if per_amount else Valued(cohort)
        remarks = notes.on_amounts(counts, accepted=amounts.accepted, declined=amounts.declined)
        return cls(counts, amounts, priced, tuple(remarks))._with_losses(parts, cohort)

    def _with_losses(self, parts: Sequence[TablesToRead], everyone: CohortCases) -> "Money":
        if not any(part.declared.reports_losses for part in parts):
            return self
        losses = Losses.of(parts, everyone, self.amounts.cohort if self.amounts else None)
        remarks = notes.on_losses(losses.counts, is_limited=losses.figure() is not None)
        return replace(self, losses=losses, notes=(*self.notes, *remarks))

    def figures(
        self, everyone: CohortCases, method: Method, bad: int, prices: Prices | None
    ) -> Figures:
        accepted = declined = both = booked = None
        if (amounts := self.amounts) is not None:
            cases = amounts.cohort.cases
            if amounts.accepted:
                accepted = total_of(cases, cases.accepted, bad, method)
            if amounts.declined:
                declined = total_of(cases, ~cases.accepted, bad, method)
            if amounts.accepted and amounts.declined:
                both = total_of(cases, np.ones_like(cases.accepted), bad, method)
        profit = None
        if prices is not None and (priced := self.priced) is not None:
            cases = priced.cohort.cases
            if priced.accepted:
                own = (
                    accepted if priced is amounts else total_of(cases, cases.accepted, bad, method)
                )
                profit = None if own is None else prices.profit(own)
            booked = _booked_profit(priced, everyone, bad, prices, self.losses, explored_only=False)
        return {
            "bad_amount_accepted": None if accepted is None else summed(accepted),
            "good_amount_accepted": None if accepted is None else summed(accepted.others()),
            "bad_amount_declined": None if declined is None else summed(declined),
            "good_amount_declined": None if declined is None else summed(declined.others()),
            "bad_rate_by_amount": None if both is None else rate(both),
            "bad_rate_accepted_by_amount": None if accepted is None else rate(accepted),
            "bad_rate_declined_by_amount": None if declined is None else rate(declined),
            "profit": profit,
            "booked_profit": booked,
            "booked_loss": self.losses.figure() if self.losses else None,
        }

    def spend(self, everyone: CohortCases, bad: int, prices: Prices | None) -> ExplorationSpend:
        profit = None
        if prices is not None and self.priced is not None:
            profit = _booked_profit(
                self.priced, everyone, bad, prices, self.losses, explored_only=True
            )
        explored = int(everyone.cases.count[everyone.cases.explored].sum())
        cost, exposure, pending = None if profit is None else profit.mapped(0, -1), None, None
        if self.amounts is not None:
            cases, meaning = self.amounts.cohort.cases, self.amounts.cohort.meaning
            lent = cases.size * (
                cases.explored & ~cases.accepted & (meaning["booked"] == Answer.YES)
            )
            exposure, pending = (round(float(x.sum()), 6) for x in (lent, lent[meaning["pending"]]))
        return ExplorationSpend(
            cases=explored,
            cost=cost,
            realised_cost=None if cost is None else cost.labelled_only,
            exposure=exposure,
            pending_exposure=pending,
        )


def _booked_profit(
    priced: Valued,
    everyone: CohortCases,
    bad: int,
    prices: Prices,
    losses: Losses | None,
    *,
    explored_only: bool,
) -> Figure | None:
    """No coin stands in for anything here, so an amount that only lent cases have will do."""
    choice = by_exploration if explored_only else every_case

    def booked(cohort: CohortCases, answer: Answer) -> Bools:
        found: Bools = choice(cohort.meaning, cohort.cases.accepted) == answer
        return found

    cohort, cases = priced.cohort, priced.cohort.cases
    surely, maybe = booked(cohort, Answer.YES), booked(cohort, Answer.UNSTATED)
    size = everyone.cases.count[booked(everyone, Answer.YES)].sum()
    if cases.count[surely].sum() < _LEAST_SHARE_KNOWN * size:
        return None
    never = (cases.label == UNKNOWN) & ~cohort.meaning["may_come"]
    sure = prices.profit(seen_total(replace(cases, unknowable=never), surely, bad))
    lower = sure.lower - prices.loss * cases.size[maybe & (cases.label != 1 - bad)].sum()
    upper = sure.upper + prices.gain * cases.size[maybe & (cases.label != bad)].sum()
    if losses is None:
        return Figure.within(lower, upper, sure.estimate, sure.floor, sure.labelled_only)

    # Reported losses take the place of `loss`, which still limits the others if it is greater.
    owed = losses.owed(choice, with_amounts_only=prices.per_amount)
    open_size = owed.open_amount if prices.per_amount else owed.open_cases - owed.without_amounts
    worst = owed.possibly + max(owed.open_amount, prices.loss * open_size)
    if not prices.per_amount:
        worst += prices.loss * owed.without_amounts
    good = surely & (cases.label == 1 - bad), (surely | maybe) & (cases.label != bad)
    least, most = (prices.gain * round(float(cases.size[each].sum()), 6) for each in good)
    reported_size = owed.reported_amount if prices.per_amount else owed.reported_cases
    shift = prices.loss * reported_size - owed.surely
    naive = None if sure.labelled_only is None else sure.labelled_only + shift
    return Figure.within(
        least - worst, most - owed.surely, sure.estimate + shift, sure.floor, naive
    )
