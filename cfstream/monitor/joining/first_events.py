"""A case's first decision and its first outcome, which nearly all events are.

They have no rivals, so they need none of the rules in join.py, and give the same rows as those.
"""

from typing import NamedTuple

import numpy as np

from cfstream.arrays import Bools, Ints
from cfstream.events.fields import FIELDS, Kept, kept_as
from cfstream.monitor.joining.case_table import DECIDED, LABELLED, OUTCOME_SEEN, CaseTable, has
from cfstream.monitor.joining.row_columns import RowColumns

_WORTH_SPLITTING = 2048
"""A smaller batch that needs the general join at all is quicker to take whole."""


class FirstEvents(NamedTuple):
    decisions: Bools
    """Those of cases that have never had a row."""
    outcomes: Bools
    """Those of decided cases without a label."""

    @classmethod
    def among(cls, events: RowColumns, places: Ints, cases: CaseTable, end: int) -> "FirstEvents":
        """`end` is the table's from before these events were given their places."""
        alone, is_decision = _is_alone(places), has(events, DECIDED)
        outcomes = alone & ~is_decision & has(events, LABELLED)
        if outcomes.any():
            outcomes &= cases.columns(places)["flags"] & (DECIDED | LABELLED) == DECIDED
        decisions = alone & is_decision & (places >= end)
        if len(events) < _WORTH_SPLITTING and not (decisions | outcomes).all():
            decisions[:] = outcomes[:] = False
        return cls(decisions, outcomes)


def decided(decisions: RowColumns) -> RowColumns:
    """The cases that these decisions open."""
    labelled = has(decisions, LABELLED)
    absent = {"label_time": 0.0} | {name: FIELDS[name].absent for name in _with_label(decisions)}
    return decisions.having(
        **{name: np.where(labelled, decisions[name], value) for name, value in absent.items()}
    )


def labelled(cases: RowColumns, outcomes: RowColumns) -> RowColumns:
    """The cases, each with its outcome."""
    seen = np.uint16(OUTCOME_SEEN[0]) << outcomes["label"].view(np.uint8)
    brought = {name: outcomes[name] for name in ("label", "label_time", *_with_label(cases))}
    return cases.having(flags=cases["flags"] | seen | LABELLED, **brought)


def _with_label(rows: RowColumns) -> list[str]:
    return [name for name in kept_as(Kept.WITH_LABEL) if name in rows.names]


def _is_alone(places: Ints) -> Bools:
    """Whether no other event here is about the same case."""
    if not (places[1:] > places[:-1]).all():
        ordered = np.sort(places.astype(np.int32))
        if len(shared := ordered[1:][ordered[1:] == ordered[:-1]]):
            return ~np.isin(places, shared)
    return np.ones(len(places), np.bool_)
