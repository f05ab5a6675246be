"""The cohort report, in the user's own scores and labels.

Field names are the JSON names, which other programs rely on. What is undefined is None.
"""

from typing import Literal, TypeAlias

import msgspec

from cfstream.bounds.cohort.distributions import Distribution
from cfstream.bounds.cohort.figure import Figure

CohortState: TypeAlias = Literal["open", "maturing", "final"]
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


class ScoreBand(_Record, frozen=True, kw_only=True):
    start: float | None = msgspec.field(name="from")
    end: float | None = msgspec.field(name="to")
    cases: int
    bad_rate: Figure | None
    calibration_gap: Figure | None


class CohortSegment(_Record, frozen=True, kw_only=True):
    segment: dict[str, str]
    valid: bool
    cases: CaseCounts
    figures: Figures
    bands: tuple[ScoreBand, ...]
    labels: dict[str, Distribution | None]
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
    segments: tuple[CohortSegment, ...] = ()
    notes: tuple[str, ...] = ()


class MonitorCohorts(_Record, frozen=True, kw_only=True):
    name: str
    cohort: str
    zone: str
    delta: float
    bad_label: int
    whole_since: str | None
    """The first cohort that lacks no case, where earlier ones do."""
    cohorts: tuple[Cohort, ...]
    overall: Cohort | None
    notes: tuple[str, ...] = ()


class CohortReport(_Record, frozen=True, kw_only=True):
    """Certified figures about the cases of each calendar period. See docs/cohorts.md."""

    schema: int = 1
    as_of: str | None
    monitors: tuple[MonitorCohorts, ...]

    def to_json(self) -> str:
        return msgspec.json.encode(self).decode()
