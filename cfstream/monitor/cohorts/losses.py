"""What the booked cases really lost, where outcomes say so."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cfstream.arrays import Bools, Floats, Ternary
from cfstream.bounds.cohort.figure import Figure
from cfstream.monitor.cohorts.reading import CohortCases, TablesToRead, meaning_of, split_keys
from cfstream.monitor.cohorts.records import LossCounts
from cfstream.monitor.counting.cohorts import tables
from cfstream.monitor.counting.cohorts.amounts import LossCell
from cfstream.monitor.counting.cohorts.kinds import ACCEPTED_SIDE, MEANING, Answer

Choice: TypeAlias = Callable[[NDArray[np.void], Bools], Ternary]
"""Whether each group is booked and counts, as an Answer, from its meaning and its side."""

_REPORTED = np.dtype(
    [("meaning", MEANING), ("accepted", "?"), ("cell", "i8")]
    + [(name, "f8") for name in ("cases", "lost", "lent")]
)


class Owed(NamedTuple):
    """Some booked cases' losses."""

    surely: float
    """Reported, for the cases that were surely booked."""
    possibly: float
    """With those that may have been."""
    reported_cases: float
    reported_amount: float
    """Of the surely booked."""
    open_cases: float
    """They are or may be bad, and have no usable loss."""
    open_amount: float
    without_amounts: float
    """How many of those have no amount to limit their loss."""


@dataclass(frozen=True, slots=True)
class Losses:
    groups: NDArray[np.void]
    """The bad cases whose outcome has a `net_loss`."""
    everyone: CohortCases
    amounts: CohortCases | None
    bad: int

    @classmethod
    def of(
        cls, parts: Sequence[TablesToRead], everyone: CohortCases, amounts: CohortCases | None
    ) -> "Losses":
        found = [_groups(p, n) for p in parts for n in p.tables.names(tables.CASES, tables.LOSSES)]
        groups, bad = np.concatenate([np.empty(0, _REPORTED), *found]), parts[0].declared.bad_label
        return cls(groups[groups["meaning"]["label"] == bad], everyone, amounts, bad)

    @property
    def counts(self) -> LossCounts:
        groups = self.groups[self.groups["meaning"]["booked"] == Answer.YES]
        cases, booked = self.everyone.cases, self.everyone.meaning["booked"] == Answer.YES
        given = round(groups["cases"].sum())
        unusable = round(groups["cases"][groups["cell"] == LossCell.UNUSABLE].sum())
        return LossCounts(
            known=given - unusable,
            missing=round(cases.count[booked & (cases.label == self.bad)].sum()) - given,
            unusable=unusable,
            total=_sum(groups["lost"]),
        )

    def figure(self) -> Figure | None:
        """None if a case may yet lose a sum that no amount limits."""
        owed = self.owed(every_case, with_amounts_only=False)
        if owed.without_amounts:
            return None
        never = self.owed(_not_awaited, with_amounts_only=False)
        # The open cases are taken to lose the same share of their amounts as the others did.
        known = self._amount(every_case) - owed.open_amount
        guess = owed.surely * (1 + owed.open_amount / known) if known > 0 else None
        most = owed.possibly + owed.open_amount
        return Figure.within(owed.surely, most, guess, never.open_amount / 2, owed.surely)

    def owed(self, choice: Choice, *, with_amounts_only: bool) -> Owed:
        def may_lose(meaning: NDArray[np.void], accepted: Bools) -> Ternary:
            return _only(choice(meaning, accepted), meaning["label"] != 1 - self.bad)

        cell, booked = self.groups["cell"], choice(self.groups["meaning"], self.groups["accepted"])
        taken = cell == LossCell.WITH_AMOUNT if with_amounts_only else cell != LossCell.UNUSABLE
        taken &= booked != Answer.NO
        possibly, surely = self.groups[taken], self.groups[taken & (booked == Answer.YES)]
        cases = _count(self.everyone, may_lose) - float(possibly["cases"].sum())
        with_amounts = _count(self.amounts, may_lose)
        with_amounts -= round(possibly["cases"][possibly["cell"] == LossCell.WITH_AMOUNT].sum())
        amount = max(0.0, round(self._amount(may_lose) - _sum(possibly["lent"]), 6))
        return Owed(
            _sum(surely["lost"]),
            _sum(possibly["lost"]),
            float(surely["cases"].sum()),
            _sum(surely["lent"]),
            cases,
            amount if with_amounts else 0.0,
            cases - with_amounts,
        )

    def _amount(self, choice: Choice) -> float:
        amounts = self.amounts
        return 0.0 if amounts is None else _sum(amounts.cases.size[_maybe_booked(amounts, choice)])


def every_case(meaning: NDArray[np.void], _accepted: Bools) -> Ternary:
    return meaning["booked"]


def by_exploration(meaning: NDArray[np.void], accepted: Bools) -> Ternary:
    booked = _only(meaning["booked"], (meaning["explored"] | meaning["unsure"]) & ~accepted)
    # Where the coin is in doubt, it may have been a person who accepted the case.
    booked[meaning["unsure"] & (booked == Answer.YES)] = Answer.UNSTATED
    return booked


def _not_awaited(meaning: NDArray[np.void], _accepted: Bools) -> Ternary:
    return _only(meaning["booked"], ~meaning["may_come"])


def _only(booked: Ternary, among: Bools) -> Ternary:
    return np.where(among, booked, Answer.NO).astype(np.int8)


def _maybe_booked(cohort: CohortCases, choice: Choice) -> Bools:
    booked: Bools = choice(cohort.meaning, cohort.cases.accepted) != Answer.NO
    return booked


def _count(cohort: CohortCases | None, choice: Choice) -> int:
    return (
        0
        if cohort is None
        else round(float(cohort.cases.count[_maybe_booked(cohort, choice)].sum()))
    )


def _sum(money: Floats) -> float:
    return round(math.fsum(money), 6)


def _groups(part: TablesToRead, name: tables.TableName) -> NDArray[np.void]:
    keys, count = part.tables.by_name[name]
    groups = np.zeros(len(keys), _REPORTED)
    groups["meaning"], groups["accepted"] = meaning_of(part, keys), keys & ACCEPTED_SIDE != 0
    groups["cell"], groups["cases"] = split_keys(keys)[1], count
    for column, purposes in (("lost", tables.LOST), ("lent", tables.LENT)):
        for purpose, scale in zip(purposes, (1.0, 2.0**tables.LOW_BITS), strict=True):
            if table := part.tables.by_name.get(name._replace(purpose=purpose)):
                groups[column][np.searchsorted(keys, table[0])] += table[1] * scale
        groups[column] /= tables.MILLIONTHS
    return groups
