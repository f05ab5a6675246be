"""The cohort report, in the user's own scores and labels.

Field names are the JSON names, which other programs rely on. What is undefined is None.
"""

from typing import Literal, TypeAlias

import msgspec

from cfstream.bounds.cohort.distributions import Distribution
from cfstream.bounds.cohort.figure import Figure

CohortState: TypeAlias = Literal["open", "maturing", "final"]
Role: TypeAlias = Literal["open", "ended", "final"]
"""Of one of a monitor's latest cohorts."""
Verdict: TypeAlias = Literal["better", "worse", "unknown"]
TargetStatus: TypeAlias = Literal["met", "breached", "blocked", "undecided"]
Figures: TypeAlias = dict[str, Figure | None]


class _Record(msgspec.Struct, frozen=True, kw_only=True):
    pass


class CaseCounts(_Record, frozen=True, kw_only=True):
    all: int
    accepted: int
    """By the threshold."""
    explored: int
    censored: int
    """Declined with no chance of exploration."""
    pending: int
    """They owe a label that may still come."""
    lost: int
    """They owe a label that will never come."""
    overrides: int
    declined_by_person: int = 0


class ScoreBand(_Record, frozen=True, kw_only=True):
    start: float | None = msgspec.field(name="from")
    end: float | None = msgspec.field(name="to")
    cases: int
    bad_rate: Figure | None
    calibration_gap: Figure | None


class AmountCounts(_Record, frozen=True, kw_only=True):
    """Cases, by whether they have an amount. Figures in money are of the `known` alone."""

    known: int
    missing: int
    """Or unreadable."""
    unusable: int
    """Negative or too large."""


class LossCounts(_Record, frozen=True, kw_only=True):
    """The booked cases that are bad, by whether their outcome has a `net_loss`."""

    known: int
    missing: int
    """Or unreadable."""
    unusable: int
    """Negative or too large."""
    total: float
    """The sum of the known ones."""


class CutOff(_Record, frozen=True, kw_only=True):
    """What another threshold would have done with the same cases."""

    threshold: float
    accepted: int
    censored: int
    """Of the cases that it would add, those whose label nothing can tell."""
    bad_rate_accepted: Figure | None
    profit_change: Figure | None
    verdict: Verdict | None
    """By profit. None without one, or if it would decide every case as it was decided."""


class Swapped(_Record, frozen=True, kw_only=True):
    cases: int
    bad_rate: Figure | None


class Challenger(_Record, frozen=True, kw_only=True):
    threshold: float
    cases: int
    """Those that have its score. All its figures are of these."""
    accepted: int
    swap_in: Swapped
    swap_out: Swapped
    error_rate_change: Figure
    profit_change: Figure | None
    auc_change: Figure | None
    verdict: Verdict
    judged_by: Literal["profit_change", "error_rate_change"]
    next_step: str | None
    """What would settle an unknown verdict."""


class ExplorationSpend(_Record, frozen=True, kw_only=True):
    cases: int
    cost: Figure | None
    """The losses less the gains on the explored cases that were really accepted."""
    realised_cost: float | None = None
    """The same, of those whose outcomes are in."""
    exposure: float | None = None
    pending_exposure: float | None = None
    """The amount lent to them, and the part of it that has no outcome yet."""
    budget: float | None = None
    expected_cost: float | None = None
    """With any audits, and a forecast for the pending cases. It needs a budget, as the rest do."""
    budget_share: float | None = None
    projected_cost: float | None = None
    """By the cohort's end, at its pace so far."""


class TargetResult(_Record, frozen=True, kw_only=True):
    """A target as it was set, and how a cohort stands against it."""

    figure: str
    status: TargetStatus
    name: str
    at_most: float | None
    at_least: float | None
    within: float | None
    over: int
    segment: str | None
    all_cohorts: bool
    value: Figure | None
    cases: int
    delta: float
    provisional: bool = False
    """Too many of its cases are missing for it to raise or clear an alert."""
    next_step: str | None


class ReferenceBand(_Record, frozen=True, kw_only=True):
    start: float | None = msgspec.field(name="from")
    end: float | None = msgspec.field(name="to")
    cases: int
    bad_rate: Figure


class Assumed(_Record, frozen=True, kw_only=True):
    """What follows if `censored_odds` is right. None of it is certified."""

    odds: tuple[float, float]
    reference: ReferenceBand
    cases: int
    bad_rate: Figure
    """Of the censored cases without a label."""
    figures: Figures
    cutoffs: tuple[CutOff, ...]
    best_cutoff: float | None


class VintagePoint(_Record, frozen=True, kw_only=True):
    days: int
    reached: int
    """The cases that are this old."""
    bad_rate: Figure
    """The share of all the curve's cases that is reported bad by this age."""


class Vintage(_Record, frozen=True, kw_only=True):
    cases: int
    """Those that the threshold accepted and no person declined."""
    untimed: int
    """They may have gone bad at any age."""
    points: tuple[VintagePoint, ...]


class CohortSegment(_Record, frozen=True, kw_only=True):
    segment: dict[str, str]
    valid: bool
    cases: CaseCounts
    figures: Figures
    bands: tuple[ScoreBand, ...]
    labels: dict[str, Distribution | None]
    amounts: AmountCounts | None = None
    losses: LossCounts | None = None
    gaps: Figures = {}
    """Its figures less those of the cases that it is compared with. Empty for a reference group."""
    compared_with: str | None = None
    """The reference group, or None for all the other cases."""
    notes: tuple[str, ...] = ()


class Cohort(_Record, frozen=True, kw_only=True):
    name: str
    start: str | None
    end: str | None
    state: CohortState
    valid: bool
    partial: bool
    cases: CaseCounts
    figures: Figures
    bands: tuple[ScoreBand, ...]
    labels: dict[str, Distribution | None]
    amounts: AmountCounts | None = None
    losses: LossCounts | None = None
    cutoffs: tuple[CutOff, ...] = ()
    best_cutoff: float | None = None
    """The one that is shown to gain the most, if any is shown to gain."""
    challenger: Challenger | None = None
    exploration: ExplorationSpend | None = None
    vintage: Vintage | None = None
    assumed: Assumed | None = None
    segments: tuple[CohortSegment, ...] = ()
    targets: tuple[TargetResult, ...] = ()
    notes: tuple[str, ...] = ()


Latest: TypeAlias = dict[Role, Cohort]


class MonitorCohorts(_Record, frozen=True, kw_only=True):
    name: str
    cohort: str
    zone: str
    delta: float
    bad_label: int
    profit_per: Literal["amount", "case"] | None = None
    """What `gain` and `loss` are for."""
    break_even_bad_rate: float | None = None
    whole_since: str | None
    """The first cohort that lacks no case, where earlier ones do."""
    cohorts: tuple[Cohort, ...]
    overall: Cohort | None
    notes: tuple[str, ...] = ()


class CohortReport(_Record, frozen=True, kw_only=True):
    """Certified figures about the cases of each calendar period. See docs/guides/cohorts.md."""

    schema: int = 1
    as_of: str | None
    monitors: tuple[MonitorCohorts, ...]

    def to_json(self) -> str:
        return msgspec.json.encode(self).decode()
