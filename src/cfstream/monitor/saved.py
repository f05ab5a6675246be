"""An engine's state, apart from its open cases, as bytes.

Every released version of this format must keep opening: add fields with defaults, or migrate.
"""

import math
from typing import Any

import msgspec
import numpy as np

from cfstream.errors import CfstreamError
from cfstream.monitor.clock import Clock
from cfstream.monitor.cohorts.counts import CohortCounts, SavedCohorts
from cfstream.monitor.counts import Counts
from cfstream.monitor.drift import DriftState, ScoreDrift
from cfstream.monitor.ledger import Ledger, Marks
from cfstream.monitor.policy import Direction, Policy, Tier
from cfstream.monitor.segments import Roster
from cfstream.monitor.settings import DatedPolicy, Settings
from cfstream.monitor.snapshot import EventCounts, HistoryPoint
from cfstream.monitor.spec import MonitorSpec
from cfstream.monitor.tally import SavedTally
from cfstream.monitor.timeline import Timeline
from cfstream.monitor.trail import COLUMNS, SCORE_BINS, Trail

VERSION = 2
_SHAPE_COUNTS = (
    "accept",
    "feedback",
    "sample",
    "retrained",
    "segment_by",
    "maturity_seconds",
    "window_seconds",
    "restart_seconds",
    "cohort",
    "cohort_zone",
)


class _Period(msgspec.Struct):
    start: float
    threshold: float
    epsilon: float
    explore_limit: float | None
    tiers: tuple[Tier, ...]
    accept: Direction | None = None
    """None for the settings' own."""


class _Trail(msgspec.Struct):
    level: int
    blocks: list[int]
    scores: SavedTally
    kinds: SavedTally


class SavedMonitor(msgspec.Struct):
    settings: dict[str, Any]
    marks: Marks
    periods: list[_Period]
    baseline_cuts: bytes
    horizon: float
    whole: dict[int, SavedTally]
    segments: dict[int, SavedTally]
    buckets: list[tuple[int, int, SavedTally]]
    segment_names: list[str]
    segments_overflowed: bool
    trails: dict[int, _Trail]
    first_trail: int
    drift: DriftState
    open_cases: int
    history: list[HistoryPoint]
    retired: bool = False
    """It has left the config, and is kept in case it returns."""
    earlier_periods: list[_Period] = []
    cohorts: SavedCohorts | None = None

    def saved_settings(self) -> Settings:
        return settings_from(self.settings)

    def counted_otherwise(self, settings: Settings) -> str | None:
        """A setting that these counts could follow only with their open cases at hand."""
        saved = self.saved_settings()
        if saved.timeline() != settings.timeline():
            return "policy"
        differing = (n for n in _SHAPE_COUNTS if getattr(saved, n) != getattr(settings, n))
        return next((name.removesuffix("_seconds") for name in differing), None)


class SavedEngine(msgspec.Struct):
    version: int
    events: EventCounts
    clock: Clock
    alias: str | None
    monitors: dict[str, SavedMonitor]
    backlog_from: float = -math.inf


class _Versioned(msgspec.Struct):
    version: int


def settings_from(kept: dict[str, Any]) -> Settings:
    """Settings were valid when they were saved, so what is refused comes from a later release."""
    try:
        return msgspec.convert(kept, Settings)
    except msgspec.ValidationError as error:
        unknown = sorted(kept.keys() - set(Settings.__struct_fields__))
        what = f'the setting "{unknown[0]}"' if unknown else f"a setting ({error})"
        raise CfstreamError(
            f"the saved state has {what} that this release does not know: upgrade cfstream"
        ) from None


def decode(dumped: bytes) -> SavedEngine:
    try:
        version = msgspec.msgpack.decode(dumped, type=_Versioned).version
        if version > VERSION:
            raise CfstreamError(
                f"the saved counts have format version {version}, but this release reads up to "
                f"{VERSION}: upgrade cfstream"
            )
        return msgspec.msgpack.decode(dumped, type=SavedEngine)
    except msgspec.DecodeError as error:
        raise CfstreamError(f"the saved counts are damaged: {error}") from None


def save(ledger: Ledger, history: list[HistoryPoint], *, retired: bool) -> SavedMonitor:
    counts, summary = ledger.counts, ledger.counts.summary
    (whole, segments), accept = summary.save(), ledger.spec.settings.accept
    return SavedMonitor(
        settings=msgspec.to_builtins(ledger.spec.settings),
        marks=ledger.marks,
        periods=_saved_periods(counts.timeline, accept),
        baseline_cuts=counts.grid.baseline_cuts.astype("<f8").tobytes(),
        horizon=counts.horizon,
        whole=whole,
        segments=segments,
        buckets=summary.window.save() if summary.window else [],
        segment_names=list(counts.roster.names.values()),
        segments_overflowed=counts.roster.overflowed,
        trails={
            period: _Trail(
                t.level,
                t.blocks.tolist(),
                *map(SavedTally.of_table, (t.scores, t.kinds)),
            )
            for period, t in counts.trails.items()
        },
        first_trail=counts.first_trail,
        drift=ledger.drift.saved(),
        open_cases=len(ledger.cases),
        history=history,
        retired=retired,
        earlier_periods=_saved_periods(counts.earlier, accept),
        cohorts=counts.cohorts.save() if counts.cohorts else None,
    )


def load(saved: SavedMonitor) -> Ledger:
    """The monitor under its saved settings, without its baseline and its open cases."""
    settings = saved.saved_settings()
    settings = msgspec.structs.replace(
        settings, method="certified", stratified_baseline=False, prevalence=None
    )
    spec = MonitorSpec(settings)
    timeline = Timeline([_dated(period, settings) for period in saved.periods])
    counts = Counts(spec, timeline, np.frombuffer(saved.baseline_cuts, "<f8"))
    counts.earlier = Timeline([_dated(period, settings) for period in saved.earlier_periods])
    if saved.marks.since > -math.inf and not saved.earlier_periods:
        counts.earlier = Timeline(settings.timeline())
    counts.cohorts = CohortCounts(saved.cohorts.layout) if saved.cohorts else None
    counts.horizon, counts.first_trail = saved.horizon, saved.first_trail
    counts.roster = Roster(spec, saved.segment_names, saved.segments_overflowed)
    for period, kept in saved.trails.items():
        trail = counts.trails[period] = Trail()
        trail.level = kept.level
        trail.blocks = np.array(kept.blocks, np.int64)
        trail.scores = kept.scores.table(len(kept.blocks), SCORE_BINS)
        trail.kinds = kept.kinds.table(len(kept.blocks), COLUMNS)
    ledger = Ledger(counts, saved.marks, ScoreDrift(saved.drift))
    if counts.summary.window is not None:
        counts.summary.window.since = saved.marks.window_since
        counts.summary.window.slide(ledger.mature_until)
    load_counts(counts, saved)
    return ledger


def load_counts(counts: Counts, saved: SavedMonitor) -> None:
    """Into accumulators that are empty."""
    counts.summary.load((saved.whole, saved.segments))
    if counts.summary.window is not None:
        counts.summary.window.load(saved.buckets)
    if counts.cohorts is not None and saved.cohorts is not None:
        counts.cohorts.load(saved.cohorts)


def _saved_periods(timeline: Timeline, accept: Direction) -> list[_Period]:
    return [
        _Period(
            start,
            p.threshold,
            p.epsilon,
            p.explore_limit,
            tuple(p.tiers),
            None if p.accept == accept else p.accept,
        )
        for start, p in timeline.periods
    ]


def _dated(period: _Period, settings: Settings) -> DatedPolicy:
    policy = Policy(
        period.threshold,
        epsilon=period.epsilon,
        explore_limit=period.explore_limit,
        tiers=period.tiers,
        accept=period.accept or settings.accept,
    )
    return DatedPolicy(period.start, policy)
