"""Folding events into cases, so that neither their order nor their repetition matters.

repeats.py makes one decision of several, and conflicts.py one label.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cfstream.arrays import Bools, Ints
from cfstream.events.batch import ABSENT, Batch
from cfstream.events.fields import FIELDS, Kept, kept_as
from cfstream.monitor.joining.case_table import (
    DATE_FLAGS,
    DATE_SHIFT,
    DECIDED,
    HELD_ELSEWHERE,
    INELIGIBLE,
    LABELLED,
    NOT_COUNTED,
    OUTCOME_SEEN,
    Layout,
    Rows,
    copied,
    has,
    names_of,
    pick,
    put,
    stacked,
)
from cfstream.monitor.joining.conflicts import OTHER_SCORES, settle_labels
from cfstream.monitor.joining.repeats import DecisionSettings, settle
from cfstream.monitor.joining.row_columns import RowColumns
from cfstream.monitor.setup.oriented_policy import facing_label

_KEPT_FLAGS = LABELLED | OUTCOME_SEEN[0] | OUTCOME_SEEN[1] | INELIGIBLE


@dataclass(frozen=True, slots=True)
class Joined:
    cases: Rows
    newly_decided: Ints
    """The cases whose decision is new, or has turned out to be earlier."""
    duplicates: int


def as_rows(batch: Batch, layout: Layout) -> Rows:
    return as_columns(batch, layout).packed()


def as_columns(batch: Batch, layout: Layout) -> RowColumns:
    """Each event as a case of its own. A column of the batch is shared: replace it to change it."""

    def fetch(name: str) -> NDArray[Any]:
        if name in FIELDS:
            return np.ascontiguousarray(getattr(batch, name), layout[name])
        if name == "label_time":
            return np.fmax(batch.time, -np.inf, dtype=np.float64)
        return np.zeros(len(batch), layout[name])

    rows = RowColumns(layout, len(batch), fetch)
    decided = ~np.isnan(batch.score)
    rows["flags"] = (
        decided * np.uint8(DECIDED)
        | (batch.label != ABSENT) * np.uint8(LABELLED)
        | (decided & ~batch.eligible) * np.uint8(INELIGIBLE)
    )
    # A column that repeats one value is most often an absent one.
    if (batch.dated[:1] if batch.dated.strides == (0,) else batch.dated).any():
        rows["flags"] |= (batch.dated * decided).astype(np.uint16) << DATE_SHIFT
    return rows


def join(before: Rows, events: Rows, case_of: Ints, reading: DecisionSettings) -> Joined:
    """Apply each event to the case that `case_of` names."""
    cases, flags = copied(before), before["flags"].copy()
    is_decision = has(events, DECIDED)

    offers, rivals, holders = _offers(before, events, case_of, DECIDED)
    decided = case_of[offers]
    put(cases, decided, pick(events, offers))
    flags[decided] = (flags[decided] & _KEPT_FLAGS) | cases["flags"][decided] & (
        DECIDED | DATE_FLAGS
    )
    if len(rivals):
        decisions = stacked(pick(before, holders), pick(events, rivals))
        rival_case = np.concatenate([holders, case_of[rivals]])
        repeated, settled = settle(decisions, rival_case, reading)
        put(cases, repeated, settled)
        flags[repeated] = (flags[repeated] & _KEPT_FLAGS) | settled["flags"]
        stayed = holders[~(cases["time"][holders] < before["time"][holders])]
        for name in ("period", "run"):
            cases[name][stayed] = before[name][stayed]
        cases["period"][rival_case[decisions["period"] == NOT_COUNTED]] = NOT_COUNTED
        decided = np.concatenate([decided, np.setdiff1d(repeated, stayed, assume_unique=True)])
    flags[case_of[has(events, INELIGIBLE)]] |= INELIGIBLE

    _join_labels(cases, before, events, case_of, facing_label(0, reading.accept))
    flags[case_of[has(events, LABELLED)]] |= LABELLED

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


def _offers(before: Rows, events: Rows, case_of: Ints, flag: int) -> tuple[Ints, Ints, Ints]:
    """The events with this flag that have no rival, the others, and their cases that have it."""
    offers = np.flatnonzero(has(events, flag))
    cases = case_of[offers]
    held = has(before, flag)
    offered = np.bincount(cases, minlength=len(before))
    contested = (offered + held)[cases] > 1
    if not contested.any():
        return offers, offers[:0], offers[:0]
    return offers[~contested], offers[contested], np.flatnonzero(held & (offered > 0))


def _join_labels(cases: Rows, before: Rows, events: Rows, case_of: Ints, bad: int) -> None:
    held = has(before, LABELLED)
    cases["label"] = np.where(held, before["label"], ABSENT)
    cases["first_bad"] = before["first_bad"] * held
    cases["label_time"] = before["label_time"]
    cases["heard"] |= before["heard"]
    offers, rivals, holders = _offers(before, events, case_of, LABELLED)
    with_label = [name for name in kept_as(Kept.WITH_LABEL) if name in names_of(cases.dtype)]
    for name in with_label:
        cases[name] = np.where(held, before[name], FIELDS[name].absent)
    for name in ("label", "label_time", *with_label):
        cases[name][case_of[offers]] = events[name][offers]
    if len(rivals):
        offered = pick(events, rivals)
        seen = np.array(OUTCOME_SEEN, np.uint16)[offered["label"]]
        offered["flags"] |= seen * ~has(offered, DECIDED)
        settled = settle_labels(
            stacked(pick(before, holders), offered), np.concatenate([holders, case_of[rivals]]), bad
        )
        where = settled.cases
        cases["first_bad"][where] = settled.first_bad
        for name in with_label:
            cases[name][where] = getattr(settled, name)
        cases["label"][where], cases["label_time"][where] = settled.label, settled.label_time
        cases["heard"][where] = cases["heard"][where] & OTHER_SCORES | settled.heard
