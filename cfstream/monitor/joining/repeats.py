"""One decision from several for the same case, whatever their order and however they are grouped.

The earliest decision counts. Of those at one time, or without a time, it is the one whose score is
furthest to the declined side: a case is scored again because it was declined. Repeats fill in what
the earliest left out, unless the case's decisions differ in their score or in a detail. A row has
no room for each score's details, so any finer rule would depend on the order of arrival.

Where the first coin cannot be told from a later one, it is in doubt. Neither answer will do: only
declined cases try again, so "up" would count second chances, and a draw would count half of them.

A row that stands for several decisions keeps only minima and unions, so it can be merged again.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cfstream.arrays import Bools, Ints, Ternary
from cfstream.events.fields import ABSENT
from cfstream.monitor.joining.case_table import (
    ACCEPTED_LATER,
    COIN_IN_DOUBT,
    DATE_FLAGS,
    DECIDED,
    DISPUTED,
    IMPLIED_ACCEPTANCE,
    TIE_DECLINED,
    Rows,
    details,
    has,
    pick,
)
from cfstream.monitor.joining.conflicts import OTHER_SCORES
from cfstream.monitor.setup.oriented_policy import facing_scores
from cfstream.policy import Direction

_Bits: TypeAlias = NDArray[np.uint8]

# A row's `said` holds four sets of the answers no and yes, each in two bits. From the lowest: the
# earliest decisions' `explored` and `accepted`, then those of all decisions.
_NO, _YES, _BOTH = 1, 2, 3
_ANSWER = np.array([ABSENT, 0, 1, ABSENT], np.int8)


@dataclass(frozen=True, slots=True)
class DecisionSettings:
    """What a monitor's settings say about its decisions."""

    accept: Direction
    accepted_stands_in: bool
    """For the coin, where `explored` is absent."""
    is_disclosed: Callable[[Rows], Bools]


@dataclass(frozen=True, slots=True)
class _Rivals:
    """Decisions by case, with each case's earliest first."""

    rows: Rows
    starts: Ints
    same_time: Bools
    same_score: Bools

    @property
    def earliest(self) -> Bools:
        return self.same_time & self.same_score

    def union(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.bitwise_or.reduceat(values, self.starts)


def settle(decisions: Rows, case_of: Ints, reading: DecisionSettings) -> tuple[Ints, Rows]:
    """The cases, rising, and the decision of each. Its flags are only those about decisions."""
    order = np.lexsort(
        (facing_scores(decisions["score"], reading.accept), decisions["time"], case_of)
    )
    rows, case_of = pick(decisions, order), case_of[order]
    starts = np.flatnonzero(np.diff(case_of, prepend=-1))
    first = np.repeat(starts, np.diff(starts, append=len(rows)))
    time, score = rows["time"], rows["score"]
    same_time = (time == time[first]) | np.isnan(time[first])
    rivals = _Rivals(rows, starts, same_time, score == score[first])

    settled = pick(rows, starts)
    settled["flags"] = rivals.union(rows["flags"] * rivals.earliest) & DATE_FLAGS | DECIDED
    settled["heard"] = rivals.union(rows["heard"] | ~rivals.same_score * np.uint8(OTHER_SCORES))
    _settle_details(settled, rivals)
    _settle_coin(settled, rivals, reading)
    return case_of[starts], settled


def _settle_details(settled: Rows, rivals: _Rivals) -> None:
    rows, starts = rivals.rows, rivals.starts
    disputed = rivals.union(has(rows, DISPUTED) | ~rivals.same_score)
    found = []
    for detail in details(rows.dtype):
        values = np.where(rows[detail.name] == detail.absent, np.nan, rows[detail.name])
        is_own = rivals.earliest & (rows[detail.marks] & detail.filled == 0)
        least = np.fmin.reduceat(values, starts)
        disputed |= least < np.fmax.reduceat(values, starts)
        found.append((detail, np.fmin.reduceat(np.where(is_own, values, np.nan), starts), least))
    for detail, own, least in found:
        fills = np.isnan(own) & ~np.isnan(least) & ~disputed
        value = np.where(fills, least, own)
        settled[detail.name] = np.where(np.isnan(value), detail.absent, value)
        marks = settled[detail.marks] | detail.filled
        settled[detail.marks] = np.where(fills, marks, marks ^ detail.filled)
    _raise(settled, DISPUTED, disputed)


def _settle_coin(settled: Rows, rivals: _Rivals, reading: DecisionSettings) -> None:
    said, implied, declined = _statements(rivals.rows, reading)
    own, ever = rivals.union((said & 15) * rivals.earliest), rivals.union(said >> 4)
    implied, tie_declined = rivals.union(implied), rivals.union(declined & rivals.same_time)
    disputed = has(settled, DISPUTED)
    offered = np.where(disputed, own, ever)

    own_explored, own_accepted = own & _BOTH, own >> 2
    offered_explored, offered_accepted = offered & _BOTH, offered >> 2
    # A repeat that ended otherwise tossed a coin of its own, and says nothing of the first.
    tossed_again = offered_explored == _BOTH
    accepted = np.where((own_accepted != 0) | tossed_again, own_accepted, offered_accepted)
    stands_in = (own_accepted != 0) & reading.accepted_stands_in
    tossed_again |= (offered_accepted == _BOTH) | ((own_accepted == _NO) & implied)
    is_stated = (own_explored != 0) | (stands_in & tossed_again)
    explored = np.where(is_stated, own_explored, offered_explored)

    coin = np.where((explored == 0) & reading.accepted_stands_in, accepted, explored)
    doubt = (coin == _BOTH) | ((coin == _YES) & tie_declined)
    # A label shows that an unlogged coin came up, unless another decision may have brought it.
    doubt |= (coin == 0) & disputed & reading.accepted_stands_in

    settled["said"] = own | ever << 4
    settled["explored"] = np.where(doubt, ABSENT, _ANSWER[explored])
    settled["accepted"] = np.where(own_accepted == _BOTH, 0, _ANSWER[accepted])
    chosen = reading.is_disclosed(settled) | (settled["explored"] == 1)
    was_accepted = np.where(settled["accepted"] == ABSENT, chosen, settled["accepted"] == 1)
    ever_accepted = ((ever >> 2) & _YES != 0) | (implied & ~chosen)
    _raise(settled, ACCEPTED_LATER, ever_accepted & ~was_accepted)
    _raise(settled, COIN_IN_DOUBT, doubt)
    _raise(settled, IMPLIED_ACCEPTANCE, implied)
    _raise(settled, TIE_DECLINED, tie_declined)


def _statements(rows: Rows, reading: DecisionSettings) -> tuple[_Bits, Bools, Bools]:
    """Each row's `said`, IMPLIED_ACCEPTANCE and TIE_DECLINED, which a lone decision leaves out."""
    explored, accepted, lone = rows["explored"], rows["accepted"], rows["said"] == 0
    own = _as_set(explored) | _as_set(accepted) << 2
    disclosed = reading.is_disclosed(rows)
    implied = (accepted == ABSENT) & (disclosed | (explored == 1))
    declined = explored == 0
    if reading.accepted_stands_in:
        declined |= (explored == ABSENT) & (accepted == 0)
        declined &= (accepted != 1) & ~implied
    return (
        np.where(lone, own | own << 4, rows["said"]),
        has(rows, IMPLIED_ACCEPTANCE) | (lone & implied),
        has(rows, TIE_DECLINED) | (lone & declined),
    )


def _as_set(answers: Ternary) -> _Bits:
    return (answers + 1).astype(np.uint8)


def _raise(rows: Rows, flag: int, where: Bools) -> None:
    rows["flags"] |= where * np.uint16(flag)
