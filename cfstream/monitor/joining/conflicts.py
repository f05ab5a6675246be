"""Events that disagree about one case: which label stands, and which cases to warn of.

An outcome overrules a label that came on a decision, unless it is dated a day or more earlier.
Otherwise the later label wins, and then label 1. An outcome without a time loses to one with a
time, so the three cannot be put in one order. A row therefore keeps the winner by time, with
`label_time`, and shows an undated outcome in its place for as long as no dated one has come.
"""

from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cfstream.arrays import Bools, Floats, Ints, Ternary
from cfstream.monitor.joining.case_table import DECIDED, OUTCOME_SEEN, Rows, has, names_of
from cfstream.monitor.joining.row_columns import AnyRows
from cfstream.times import DAY

# The bits of a row's `heard`. A row with one label has none of the first five.
_LABEL_0, _LABEL_1 = 1, 2
_BOTH_LABELS = _LABEL_0 | _LABEL_1
_DATED_OUTCOME = 4
_WINNER_ON_DECISION = 8
_WINNER_IS_1 = 16
OTHER_SCORES: Final = 32

_MINUTES_BEFORE_1970 = 354_300 * 24 * 60
"""From just before the year 1000, so that the minutes of every time fit in 32 bits."""


class Labels(NamedTuple):
    cases: Ints
    label: Ternary
    label_time: Floats
    heard: NDArray[np.uint8]
    first_bad: Ints
    net_loss: Floats | None


def minutes(times: Floats) -> Ints:
    """Rounded up. 0 for no time."""
    counted: Floats = np.fmax(np.ceil(times / 60) + _MINUTES_BEFORE_1970, 0)
    return counted.astype(np.int64)


def first_reported_bad(rows: AnyRows, bad: int, at: Ints) -> Ints:
    """For these rows, the minute of the earliest dated outcome with the bad label, or 0.

    A feed that restates a status each month moves `label_time`, and leaves this as it is.
    """
    heard = rows["heard"][at] & (_BOTH_LABELS | _DATED_OUTCOME | _WINNER_ON_DECISION)
    by_outcome = (rows["flags"][at] & OUTCOME_SEEN[bad] != 0) & (heard & _WINNER_ON_DECISION == 0)
    own = minutes(rows["label_time"][at]) * (by_outcome & (rows["label"][at] == bad))
    kept = rows["first_bad"][at]
    return np.where(kept > 0, kept, own)


def settle_labels(rows: Rows, case_of: Ints, bad: int) -> Labels:
    """One label for each case, from labelled rows whose flags say which outcomes they hold."""
    heard, time = rows["heard"] & ~np.uint8(OTHER_SCORES), rows["label_time"]
    outcomes = (rows["flags"] // OUTCOME_SEEN[0] & _BOTH_LABELS).astype(np.uint8)
    is_one = rows["label"] == 1
    of_one_label = (
        np.where(is_one, _LABEL_1 | _WINNER_IS_1, _LABEL_0)
        | outcomes
        | np.where(outcomes == 0, _WINNER_ON_DECISION, (time > -np.inf) * _DATED_OUTCOME)
    )
    heard = np.where(heard == 0, of_one_label, heard).astype(np.uint8)

    on_decision, is_one = heard & _WINNER_ON_DECISION != 0, heard & _WINNER_IS_1 != 0
    order = np.lexsort((~is_one, ~on_decision, DAY * on_decision - time, case_of))
    starts = np.flatnonzero(np.diff(case_of[order], prepend=-1))
    winners = order[starts]
    ever = np.bitwise_or.reduceat(heard[order], starts) & (_BOTH_LABELS | _DATED_OUTCOME)
    is_outcome, outcomes = outcomes != 0, np.bitwise_or.reduceat(outcomes[order], starts)
    only_undated = (outcomes != 0) & (ever & _DATED_OUTCOME == 0)
    label = np.where(only_undated, outcomes & _LABEL_1 != 0, is_one[winners])
    heard = ever | heard[winners] & (_WINNER_ON_DECISION | _WINNER_IS_1)
    reported = first_reported_bad(rows, bad, order)
    first_bad = np.fmin.reduceat(np.where(reported > 0, reported, np.nan), starts)
    first_bad = np.nan_to_num(first_bad).astype(np.int64)
    net_loss = None
    if "net_loss" in names_of(rows.dtype):
        # The greatest among the events that tie. A decision's gives way to any outcome, even one
        # whose label loses, since a row has room for only one.
        case = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(order)))
        ties = (time[order] == time[winners][case]) & (on_decision[order] == (outcomes == 0)[case])
        ties &= (on_decision[winners] == (outcomes == 0))[case]
        stands = np.where(only_undated[case], is_outcome[order], ties)
        stands &= rows["label"][order] == label[case]
        net_loss = np.fmax.reduceat(np.where(stands, rows["net_loss"][order], np.nan), starts)
    return Labels(
        case_of[winners], label.astype(np.int8), time[winners], heard, first_bad, net_loss
    )


def count_conflicts(rows: Rows) -> tuple[int, int]:
    """How many of the decided cases have had several scores, and how many both labels."""
    heard = rows["heard"]
    if not heard.any():
        return 0, 0
    both: Bools = (heard & _BOTH_LABELS == _BOTH_LABELS) & has(rows, DECIDED)
    return int(np.count_nonzero(heard & OTHER_SCORES)), int(np.count_nonzero(both))
