"""What each case is to the bounds: its region, how it came by a label, and its fair-sample coin.

A kind packs these into seven bits, which are part of the state's format.
"""

from enum import IntEnum
from functools import cache
from itertools import product
from typing import Final, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cfstream.arrays import Floats, Ternary
from cfstream.events.batch import ABSENT
from cfstream.monitor.joining import coins
from cfstream.monitor.joining.case_table import ACCEPTED_LATER, COIN_IN_DOUBT, has, names_of
from cfstream.monitor.joining.row_columns import AnyRows
from cfstream.monitor.setup.oriented_policy import OrientedPolicy

Kinds: TypeAlias = NDArray[np.uint8]


class Region(IntEnum):
    CENSORED = 0
    EXPLORATION = 1
    DISCLOSED = 2


class ChosenBy(IntEnum):
    PASSED = 0
    """Neither the threshold nor the coin chose it."""
    OVERRIDE = 1
    """The same, but a person accepted it."""
    CHOSEN = 2
    """The threshold or the coin chose it, so it owes a label."""
    UNSURE = 3
    """In the exploration region, with no label and no word on the coin."""
    DECLINED = 4
    """Chosen, but a person declined it."""
    SHORTFALL = 5
    """Its propensity was under ε, and a coin with chance ε would have chosen it."""
    IN_DOUBT = 6
    """Its first coin cannot be told from that of a repeat, so its label is not used."""


KIND_BITS: Final = 7
UNKNOWN: Final = 2
LABEL_MASK: Final = 3
ROLE_SHIFT: Final = 2
ROLE_MASK: Final = 7 << ROLE_SHIFT
FAIR: Final = 32
IMMATURE: Final = 64


def _role(region: int, explored: int, accepted: int, label: int) -> ChosenBy:
    if region == Region.EXPLORATION:
        coin = accepted if explored == ABSENT else explored
        if coin == ABSENT:
            return ChosenBy.UNSURE if label == ABSENT else ChosenBy.CHOSEN
        chosen = coin == 1
    else:
        chosen = region == Region.DISCLOSED
    if chosen:
        return ChosenBy.DECLINED if accepted == 0 else ChosenBy.CHOSEN
    was_accepted = (explored if accepted == ABSENT else accepted) == 1
    return ChosenBy.OVERRIDE if was_accepted else ChosenBy.PASSED


def _kind(region: int, explored: int, accepted: int, label: int) -> int:
    known = UNKNOWN if label == ABSENT else label
    return _role(region, explored, accepted, label) << ROLE_SHIFT | known


_STATES = (ABSENT, 0, 1)
_KINDS = np.array([_kind(*case) for case in product(Region, _STATES, _STATES, _STATES)], np.uint8)


def regions(scores: Floats, rule: OrientedPolicy) -> NDArray[np.int8]:
    return (scores >= rule.edge).view(np.int8) + (scores >= rule.threshold).view(np.int8)


def route(rows: AnyRows, scores: Floats, labels: Ternary, rule: OrientedPolicy) -> Kinds:
    """The kinds of cases under one rule, whose way `scores` and `labels` already face."""
    region = regions(scores, rule)
    kinds: Kinds = _KINDS.take(
        27 * region + 9 * rows["explored"] + 3 * rows["accepted"] + labels + 13
    )
    if len(at := np.flatnonzero(has(rows, ACCEPTED_LATER | COIN_IN_DOUBT))):
        kinds[at] = _repeated(kinds[at], rows["flags"][at], region[at])
    if rule.epsilon == 0:
        kinds |= FAIR
        return kinds

    coin = coins.toss(rows["digest"], coins.FAIR_SAMPLE)
    fair = (coin < rule.epsilon) | (region != Region.DISCLOSED)
    if len(rule.chances) > 1 or rule.tiers_by_amount or not np.isnan(rows["propensity"]).all():
        at = np.flatnonzero(region == Region.EXPLORATION)
        logged = rows["propensity"][at]
        amounts = rows["amount"][at] if "amount" in names_of(rows.dtype) else None
        chance = np.where(np.isnan(logged), rule.chance(scores[at], amounts), logged)
        # Thin the likelier cases down to ε, and top the less likely ones up to it as unknowns.
        fair[at] = coin[at] * chance < rule.epsilon
        roles = kinds[at] >> ROLE_SHIFT
        passed = (roles != int(ChosenBy.CHOSEN)) & (roles != int(ChosenBy.DECLINED))
        short = at[passed & (coin[at] * (1 - chance) < rule.epsilon - chance)]
        kinds[short] = ChosenBy.SHORTFALL << ROLE_SHIFT | kinds[short] & LABEL_MASK
        # Chosen with no chance: its amount was not logged, or its label came in another way.
        unclear = at[~passed & np.isnan(logged) & (chance == 0)]
        kinds[unclear] = ChosenBy.IN_DOUBT << ROLE_SHIFT | kinds[unclear] & LABEL_MASK
    routed: Kinds = kinds | fair * np.uint8(FAIR)
    return routed


def _repeated(kinds: Kinds, flags: NDArray[np.uint16], region: NDArray[np.int8]) -> Kinds:
    """A later acceptance changes what really happened, but never whether the coin chose a case."""
    role, later = kinds >> ROLE_SHIFT, flags & ACCEPTED_LATER != 0
    role[later & (role == ChosenBy.PASSED)] = ChosenBy.OVERRIDE
    role[later & (role == ChosenBy.DECLINED)] = ChosenBy.CHOSEN
    role[(flags & COIN_IN_DOUBT != 0) & (region == Region.EXPLORATION)] = ChosenBy.IN_DOUBT
    return (role << ROLE_SHIFT | kinds & LABEL_MASK).astype(np.uint8)


def route_audits(rows: AnyRows) -> Kinds:
    """Under self-selection only a random audit chooses a case; any other label was volunteered."""
    role = np.where(rows["explored"] == 1, ChosenBy.CHOSEN, ChosenBy.PASSED)
    role[has(rows, COIN_IN_DOUBT)] = ChosenBy.IN_DOUBT
    label = np.where(rows["label"] == ABSENT, UNKNOWN, rows["label"])
    kinds: Kinds = (role << ROLE_SHIFT | label | FAIR).astype(np.uint8)
    return kinds


class Contribution(IntEnum):
    """What a mature or waiting case contributes, once the user's declarations are applied."""

    NOTHING = 0
    BAD = 1
    GOOD = 2
    UNKNOWN = 3
    """It owes a label, and takes whichever is worse for each limit."""
    MAYBE = 4
    """The same, if the coin chose it at all."""


@cache
def parts(
    labels_complete: bool, missing_label: int | None, verdicts: str = "none"
) -> NDArray[np.uint8]:
    """The part of every kind. `missing_label` faces the rule's way."""

    def part(kind: int) -> Contribution:
        role, label = (kind & ROLE_MASK) >> ROLE_SHIFT, kind & LABEL_MASK
        if role == ChosenBy.CHOSEN:
            known = missing_label if label >= UNKNOWN else label
            return Contribution.UNKNOWN if known is None else Contribution(Contribution.BAD + known)
        if role == ChosenBy.DECLINED and verdicts != "none":
            unsent = Contribution.BAD if verdicts == "declines" else Contribution.UNKNOWN
            return unsent if label >= UNKNOWN else Contribution(Contribution.BAD + label)
        if role == ChosenBy.UNSURE:
            return (
                Contribution.NOTHING
                if labels_complete and not kind & IMMATURE
                else Contribution.MAYBE
            )
        if role == ChosenBy.IN_DOUBT:
            return Contribution.MAYBE
        return (
            Contribution.UNKNOWN
            if role in (ChosenBy.DECLINED, ChosenBy.SHORTFALL)
            else Contribution.NOTHING
        )

    return np.array([part(kind) for kind in range(1 << KIND_BITS)], np.uint8)
