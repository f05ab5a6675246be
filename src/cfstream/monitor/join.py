"""Folding events into cases, so that neither their order nor their repetition matters.

Of two labels the later wins, and then label 1. Of two decisions the earlier gives the time and the
score, and what only one of them states is kept, so that a terse repeat takes nothing away.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cfstream.arrays import Bools, Ints
from cfstream.monitor.batch import ABSENT, Batch
from cfstream.monitor.cases import (
    DECIDED,
    HELD_ELSEWHERE,
    INELIGIBLE,
    LABELLED,
    NOT_COUNTED,
    OUTCOME_SEEN,
    ROW,
    Rows,
    copied,
    has,
    pick,
    put,
)

_Precedence = Callable[[Rows], Sequence[NDArray[Any]]]
_KEPT_FLAGS = LABELLED | OUTCOME_SEEN[0] | OUTCOME_SEEN[1] | INELIGIBLE
_STATED = {
    "explored": np.maximum,
    "accepted": np.maximum,
    "segment": np.maximum,
    "propensity": np.fmax,
}


@dataclass(frozen=True, slots=True)
class Joined:
    cases: Rows
    newly_decided: Ints
    """The cases whose decision is new, or has turned out to be earlier."""
    duplicates: int


def as_rows(batch: Batch) -> Rows:
    """Each event as a case of its own."""
    rows = np.zeros(len(batch), ROW)
    for name in ("digest", "score", "time", "propensity", "explored", "accepted", "label"):
        rows[name] = getattr(batch, name)
    rows["label_time"] = np.fmax(batch.time, -np.inf)
    decided = ~np.isnan(batch.score)
    rows["flags"] = (
        decided * np.uint8(DECIDED)
        | (batch.label != ABSENT) * np.uint8(LABELLED)
        | (decided & ~batch.eligible) * np.uint8(INELIGIBLE)
    )
    return rows


def join(before: Rows, events: Rows, case_of: Ints) -> Joined:
    """Apply each event to the case that `case_of` names."""
    cases, flags = copied(before), before["flags"].copy()
    is_decision = has(events, DECIDED)

    decided, winners = _winners(before, events, case_of, DECIDED, _earliest_decision)
    put(cases, decided, pick(events, winners))
    flags[decided] = (flags[decided] & _KEPT_FLAGS) | DECIDED
    flags[case_of[has(events, INELIGIBLE)]] |= INELIGIBLE
    repeated = np.flatnonzero(has(before, DECIDED)) if is_decision.any() else decided
    if len(repeated) or len(decided) < np.count_nonzero(is_decision):
        stayed = repeated[~(cases["time"][repeated] < before["time"][repeated])]
        for name in ("period", "run"):
            cases[name][stayed] = before[name][stayed]
        decided = np.setdiff1d(decided, stayed, assume_unique=True)
        _keep_what_is_stated(cases, pick(before, repeated), repeated)
        _keep_what_is_stated(cases, pick(events, is_decision), case_of[is_decision])

    labelled, winners = _winners(before, events, case_of, LABELLED, _latest_label)
    cases["label"] = np.where(has(before, LABELLED), before["label"], ABSENT)
    cases["label_time"] = before["label_time"]
    for name in ("label", "label_time"):
        cases[name][labelled] = events[name][winners]
    flags[labelled] |= LABELLED

    for label, seen in enumerate(OUTCOME_SEEN):
        flags[case_of[~is_decision & (events["label"] == label)]] |= seen
    cases["flags"] = flags

    # An event is news if it is its case's first decision, or its first outcome with that label.
    gained = flags & ~before["flags"]
    news = sum(np.count_nonzero(gained & flag) for flag in (DECIDED, *OUTCOME_SEEN))
    return Joined(cases, decided, len(events) - int(news))


def is_unmatched(rows: Rows) -> Bools:
    unmatched: Bools = (rows["flags"] & (LABELLED | DECIDED | HELD_ELSEWHERE)) == LABELLED
    return unmatched


def _keep_what_is_stated(cases: Rows, decisions: Rows, case_of: Ints) -> None:
    for name, greater in _STATED.items():
        column = cases[name].copy()
        greater.at(column, case_of, decisions[name])
        cases[name] = column
    cases["period"][case_of[decisions["period"] == NOT_COUNTED]] = NOT_COUNTED


def _winners(
    before: Rows, events: Rows, case_of: Ints, flag: int, precedence: _Precedence
) -> tuple[Ints, Ints]:
    """The cases in which an event with this flag takes over, and that event."""
    offers = np.flatnonzero(has(events, flag))
    cases = case_of[offers]
    held = has(before, flag)
    contested = (np.bincount(cases, minlength=len(before)) + held)[cases] > 1
    if not contested.any():
        return cases, offers
    holders = np.unique(cases[contested])
    holders = holders[held[holders]]
    # Holders come first, and the sort is stable, so an exact repeat changes nothing.
    rivals = np.concatenate([pick(before, holders), pick(events, offers[contested])])
    rival_case = np.concatenate([holders, cases[contested]])
    order = np.lexsort((*precedence(rivals)[::-1], rival_case))
    first = order[np.diff(rival_case[order], prepend=-1) != 0]
    won = offers[contested][first[first >= len(holders)] - len(holders)]
    winners = np.sort(np.concatenate([offers[~contested], won]))
    return case_of[winners], winners


def _earliest_decision(rows: Rows) -> Sequence[NDArray[Any]]:
    return rows["time"], rows["score"]


def _latest_label(rows: Rows) -> Sequence[NDArray[Any]]:
    return -rows["label_time"], -rows["label"]
