"""What each case is to its cohort's figures.

A kind packs what the events said into nine bits, which are part of the state's format. What the
user declares about labels is applied only on reading, so that it can change at any time.
"""

from enum import IntEnum
from functools import cache
from itertools import product
from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cfstream.arrays import Bools, Ints
from cfstream.bounds.cohort.cases import UNKNOWN
from cfstream.events.batch import ABSENT
from cfstream.monitor.counting.cohorts.tables import KIND_BITS
from cfstream.monitor.joining.case_table import ACCEPTED_LATER, ANONYMOUS, COIN_IN_DOUBT, has
from cfstream.monitor.joining.row_columns import RowColumns

_COIN_SHIFT: Final = 2
_ACCEPTED_SHIFT: Final = 4
ACCEPTED_SIDE: Final = 64
_IMMATURE: Final = 128
NO_ID: Final = 256


class Answer(IntEnum):
    """Two bits each give the label, the coin, and whether the case was really accepted."""

    NO = 0
    YES = 1
    UNSTATED = 2
    IN_DOUBT = 3


_REVIEWER_DECLINED: Final = 3
"""In place of whether it was really accepted, which is never in doubt."""


class Chance(IntEnum):
    NONE = 0
    COIN = 1
    CERTAIN = 2


class Declared(NamedTuple):
    missing_label: int | None
    labels_complete: bool
    audits: bool
    """The coin chooses whom to ask, and not whom to accept."""
    closed: bool
    """No label can reach the cohort any more."""
    verdicts: str = "none"
    bad_label: int = 0
    reports_losses: bool = False
    """Some outcome of the monitor's has carried a `net_loss`."""
    buys_labels: bool = False
    """An explored case that is not accepted is audited, and so still gets its label."""


MEANING: Final = np.dtype(
    [
        ("label", "i1"),
        ("explored", "?"),
        ("unsure", "?"),
        ("pending", "?"),
        ("lost", "?"),
        ("censored", "?"),
        ("override", "?"),
        ("booked", "i1"),
        ("declined_by_person", "?"),
        ("may_come", "?"),
    ]
)
"""`booked` is whether it was really accepted, as an Answer. `may_come` adds to `pending` the
overrides whose labels only the book waits for.
"""


def kinds_of(
    rows: RowColumns, accepted_side: Bools, immature: Bools, *, audits: bool
) -> NDArray[np.uint16]:
    stated = 9 * rows["explored"] + 3 * rows["accepted"] + rows["label"] + 13
    if (rows["flags"] & (ACCEPTED_LATER | COIN_IN_DOUBT)).any():
        stated += np.int8(27) * has(rows, ACCEPTED_LATER) + np.int8(54) * has(rows, COIN_IN_DOUBT)
    kinds: NDArray[np.uint16] = _stated_kinds(audits=audits).take(stated)
    kinds |= accepted_side * np.uint8(ACCEPTED_SIDE) | immature * np.uint8(_IMMATURE)
    kinds |= has(rows, ANONYMOUS) * np.uint16(NO_ID)
    return kinds


def without_label(keys: Ints) -> Ints:
    """A label changes no other bit of a kind."""
    return keys & (-1 << _COIN_SHIFT) | int(Answer.UNSTATED)


def mark_reviewed(
    kinds: NDArray[np.uint16], rows: RowColumns, reviewed: Bools, has_coin: Bools
) -> None:
    """In a review band a person accepts or declines, so only `explored` tells of the coin."""
    unstated = reviewed & has_coin & (rows["explored"] == ABSENT)
    kinds[unstated] |= np.uint16(Answer.IN_DOUBT << _COIN_SHIFT)
    declined = reviewed & (kinds >> _ACCEPTED_SHIFT & 3 == Answer.NO)
    kinds[declined] |= np.uint16(_REVIEWER_DECLINED << _ACCEPTED_SHIFT)


@cache
def meanings(declared: Declared) -> NDArray[np.void]:
    """By chance and kind."""
    found = [_meaning(c, kind, declared) for c in Chance for kind in range(1 << KIND_BITS)]
    return np.array(found, MEANING).reshape(len(Chance), -1)


@cache
def _stated_kinds(*, audits: bool) -> NDArray[np.uint16]:
    def kind(in_doubt: bool, later: bool, explored: int, accepted: int, label: int) -> int:
        coin = accepted if explored == ABSENT else explored
        if audits:
            coin = int(explored == 1)
        # After a later acceptance, a label does not show that the coin came up.
        doubt = in_doubt or (later and coin == ABSENT)
        return (
            _answer(label)
            | (Answer.IN_DOUBT if doubt else _answer(coin)) << _COIN_SHIFT
            | (Answer.YES if later else _answer(accepted)) << _ACCEPTED_SHIFT
        )

    flags, states = (False, True), (ABSENT, 0, 1)
    return np.array([kind(*c) for c in product(flags, flags, states, states, states)], np.uint16)


def _answer(stated: int) -> Answer:
    return Answer.UNSTATED if stated == ABSENT else Answer(stated)


def _meaning(chance: Chance, kind: int, declared: Declared) -> tuple[int, ...]:
    label = kind & 3 if kind & 3 < Answer.UNSTATED else UNKNOWN
    coin, booked = Answer(kind >> _COIN_SHIFT & 3), Answer(kind >> _ACCEPTED_SHIFT & 3)
    by_threshold, mature = bool(kind & ACCEPTED_SIDE), not kind & _IMMATURE
    silent, came_up = declared.missing_label, coin == Answer.YES and chance != Chance.NONE

    audited = declared.audits or (declared.buys_labels and came_up and not by_threshold)
    by_person = booked == _REVIEWER_DECLINED or (
        booked == Answer.NO and (by_threshold or came_up) and not audited
    )
    # Such a case had no outcome, so its label is a verdict, unless the coin chose it for an audit.
    unheeded = by_person and declared.verdicts == "none" and not came_up
    if by_person:
        booked, silent = Answer.NO, silent if declared.verdicts == "none" else None
        if unheeded:
            label = UNKNOWN
        elif declared.verdicts == "declines" and label == UNKNOWN:
            label = declared.bad_label

    if coin == Answer.UNSTATED and chance != Chance.NONE and label != UNKNOWN:
        coin = Answer.YES
    elif coin == Answer.UNSTATED and (
        chance == Chance.NONE or (declared.labels_complete and silent is None and mature)
    ):
        coin = Answer.NO
    if booked == Answer.UNSTATED:
        booked = Answer(by_threshold) if by_threshold or declared.audits else coin
        if booked == Answer.NO and label != UNKNOWN and not declared.audits:
            # Its label may have come from a loan, or from elsewhere.
            booked = Answer.UNSTATED
    has_coin = chance != Chance.NONE and (
        declared.audits or not by_threshold or chance == Chance.COIN
    )
    explored, unsure = has_coin and coin == Answer.YES, has_coin and coin > Answer.YES

    will_be_filled = silent is not None and booked == Answer.YES
    if not mature and label == silent:
        label = UNKNOWN
    elif mature and label == UNKNOWN and silent is not None and will_be_filled:
        label = silent

    chosen = chance == Chance.CERTAIN or explored or unsure
    override = booked == Answer.YES and not chosen and not declared.audits and not by_threshold
    owes = label == UNKNOWN and (chosen or (override and chance == Chance.NONE))
    declined = booked == Answer.NO and not audited and kind & 3 == Answer.UNSTATED
    # Until maturity, a verdict may yet be sent.
    declined = unheeded or (declined and (declared.verdicts != "sent" or mature))
    lost = owes and not will_be_filled and (declined or declared.closed or bool(kind & NO_ID))
    censored = chance == Chance.NONE
    # What a reviewer accepted has a label to come, though no coin chose it.
    awaited = by_threshold and booked == Answer.YES and label == UNKNOWN and not declared.audits
    pending = (owes and not lost) or (awaited and not chosen and not declared.closed)
    reachable = will_be_filled or not (declared.closed or kind & NO_ID)
    may_come = pending or (override and label == UNKNOWN and reachable)
    found = label, explored, unsure, pending, lost, censored, override
    return *found, min(booked, 2), by_person, may_come
