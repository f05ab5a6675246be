"""The snapshot: all that cfstream publishes, in the user's own scores and labels.

Field names are the JSON names, which other programs rely on. What is undefined is None.
"""

import math
from typing import Literal, TypeAlias

import msgspec

from cfstream.times import parse_moment

Status: TypeAlias = Literal["invalid", "met", "blocked", "stalled", "pending"]
Agreement: TypeAlias = Literal["agree", "barely_overlap", "cross"]


class _Record(msgspec.Struct, frozen=True):
    pass


class Alert(_Record, frozen=True, omit_defaults=True):
    name: str
    message: str
    target: str | None = None
    """Which target it is about, where several can raise an alert of one name."""
    detail: str = ""
    """What there is to say beyond the message, which is a sentence or two."""


class EventCounts(_Record, frozen=True):
    read: int = 0
    """Counts the others as well."""
    rejected: int = 0
    duplicates: int = 0
    skipped: int = 0
    """Ineligible, left out by `sample`, or decided before a restart."""
    conflicting_scores: int = 0
    """Ids that came with more than one score."""
    conflicting_labels: int = 0
    """Ids that came with both labels."""


class TierReport(_Record, frozen=True):
    limit: float | None
    epsilon: float


class PolicyReport(_Record, frozen=True):
    threshold: float
    explore_limit: float | None
    epsilon: float
    accept: Literal["above", "below"]
    tiers: tuple[TierReport, ...] = ()
    since: str | None = None


class Arrivals(_Record, frozen=True):
    censored: int
    exploration: int
    disclosed: int

    @property
    def total(self) -> int:
        return self.censored + self.exploration + self.disclosed


class Outcomes(_Record, frozen=True):
    labelled: int
    missing: int
    immature: int
    overrides: int
    unmatched: int
    unused: int
    """Labels of cases that neither the threshold nor the coin chose, so kept out of the bounds."""
    thinned: int = 0
    """Of `labelled`, explored cases that thinning to the least chance sets aside."""


class RegionTerms(_Record, frozen=True):
    censored: float
    exploration: float
    disclosed: float


class TheoremReport(_Record, frozen=True):
    eta: float
    floor: float
    nominal: bool
    terms: RegionTerms | None
    """At the target η, or at `eta` where there is no target."""


class CertifiedReport(_Record, frozen=True):
    eta: float
    floor: float
    """A forecast, as `reachable` is."""
    reachable: float


class Band(_Record, frozen=True):
    score: list[float]
    estimate: list[float | None]
    lower: list[float]
    upper: list[float]


class LabelReport(_Record, frozen=True):
    n: int
    l: int  # noqa: E741 - the paper's symbol
    m: int
    k1: int
    k2: int
    alpha: float | None
    beta: float | None
    theorem: TheoremReport | None
    certified: CertifiedReport | None
    band: Band | None
    blocked: bool | None
    """Whether this label's floor, by the monitor's method, lies above the target."""


class Rate(_Record, frozen=True):
    estimate: float | None
    lower: float
    upper: float


class NominalErrorRate(_Record, frozen=True):
    """Theorem 4 of the censored-feedback paper with estimates for its unknowns: no guarantee."""

    estimate: float
    lower: float
    upper: float
    nominal: bool = True


class ErrorRate(_Record, frozen=True):
    estimate: float | None
    lower: float | None
    upper: float | None
    labelled_only: float | None
    upper_if_monotone: float | None = None
    theorem: NominalErrorRate | None = None
    certified: CertifiedReport | None = None
    """Half the interval's width, where the target applies to it and not to the bands."""


class Rates(_Record, frozen=True):
    precision: Rate | None
    recall: Rate | None
    false_positive_rate: Rate | None
    bad_rate_accepted: Rate | None
    bad_rate_explored: Rate | None
    bad_rate_declined: Rate | None
    good_turned_away: Rate | None
    """The share of all good cases that the threshold declines."""


class SelfSelection(_Record, frozen=True):
    volunteered: int
    audited: int
    lemma_bound: float | None
    """Lemma 2.2's upper limit on the error rate."""


class Check(_Record, frozen=True):
    name: str
    """The alert that it raises."""
    assumption: str
    state: Literal["passing", "failed", "unchecked"]
    voids_guarantee: bool


class Voided(_Record, frozen=True):
    """When the guarantee was lost, by the cases' own times and not by when a check ran."""

    since: str | None
    """The start of the block of time whose cases first fail a check."""
    arrivals: int | None
    """The cases up to the end of that block."""
    changed_around: str | None = None
    """An estimate of when the stream changed, if it shows one clear change."""


def earliest_first(voided: Voided) -> tuple[float, float]:
    return parse_moment(voided.since) if voided.since else math.inf, voided.arrivals or math.inf


class Recommendation(_Record, frozen=True):
    """A forecast, with no guarantee."""

    explore_limit: float | None
    epsilon: float
    expected_eta: float
    expected_cost: float
    arrivals: int


class MonitorReport(_Record, frozen=True, kw_only=True):
    name: str
    segment: dict[str, str] | None = None
    window: str | None = None
    target_eta: float | None
    delta: float
    method: Literal["certified", "theorem"]
    feedback: Literal["censored", "self-selected"]
    single_look: bool
    """The bounds hold for one reading, not at all times at once. True for every window."""
    policy: PolicyReport
    status: Status | None
    verdict: str
    """The status in one sentence."""
    valid: bool
    alerts: tuple[Alert, ...]
    notes: tuple[str, ...] = ()
    """What a reader should know about these figures, such as a suspicious baseline."""
    checks: tuple[Check, ...] = ()
    arrivals: Arrivals
    outcomes: Outcomes
    open_cases: int | None = None
    labels: dict[str, LabelReport]
    error_rate: ErrorRate
    rates: Rates | None = None
    self_selection: SelfSelection | None = None
    arrivals_to_target: int | None = None
    """While pending, a forecast of the further arrivals that the target needs."""
    recommendation: Recommendation | None = None
    since: str | None = None
    """The figures describe the average over the cases decided from this moment on."""
    voided: Voided | None = None
    limits: Agreement | None = None
    """How the limits from the baseline and from each policy's cases fit together."""


def is_whole(report: MonitorReport) -> bool:
    return report.segment is None and report.window is None


def has_baseline(report: MonitorReport) -> bool:
    return any(figures.n for figures in report.labels.values())


class StreamReport(_Record, frozen=True):
    source: str
    stream: str
    connected: bool
    lag: int | None
    """Records not yet read, estimated for a file."""
    lost: int = 0
    """Records that were removed before they were read."""


class Snapshot(_Record, frozen=True, kw_only=True):
    schema: int = 1
    as_of: str | None
    events: EventCounts
    monitors: tuple[MonitorReport, ...]
    """Each monitor's whole, then its segments from the least known down, then its window."""
    streams: tuple[StreamReport, ...] = ()
    alerts: tuple[Alert, ...] = ()
    """About the daemon and its sources, not about one monitor."""

    def to_json(self) -> str:
        return msgspec.json.encode(self).decode()


class HistoryPoint(_Record, frozen=True):
    """A monitor's bounds at one moment. Pairs are for labels 0 and 1."""

    time: float | None
    """`as_of` in seconds since 1970, or None where events carry no time."""
    arrivals: int
    status: Status | None
    eta: tuple[float, float] | None
    floor: tuple[float, float] | None
    error_lower: float | None
    error_upper: float | None
    labelled_only: float | None
