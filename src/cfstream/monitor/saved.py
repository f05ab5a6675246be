"""An engine's state, apart from its open cases, as bytes.

Every released version of this format must keep opening: add fields with defaults, or migrate.
"""

from typing import Any

import msgspec
import numpy as np

from cfstream.arrays import Ints
from cfstream.errors import CfstreamError
from cfstream.monitor.clock import Clock
from cfstream.monitor.counts import Counts
from cfstream.monitor.drift import DriftState, ScoreDrift
from cfstream.monitor.ledger import Ledger, Marks
from cfstream.monitor.policy import Policy, Tier
from cfstream.monitor.segments import Roster
from cfstream.monitor.settings import DatedPolicy, Settings
from cfstream.monitor.snapshot import EventCounts, HistoryPoint
from cfstream.monitor.spec import MonitorSpec
from cfstream.monitor.summary import Summary
from cfstream.monitor.tally import Tally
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
)


class _Sparse(msgspec.Struct, array_like=True):
    """Little-endian 64-bit keys, rising, and the count of each."""

    keys: bytes
    counts: bytes

    @classmethod
    def of(cls, keys: Ints, counts: Ints) -> "_Sparse":
        return cls(keys.astype("<i8").tobytes(), counts.astype("<i8").tobytes())

    @classmethod
    def of_table(cls, table: Ints) -> "_Sparse":
        keys = np.flatnonzero(table)
        return cls.of(keys, table.reshape(-1)[keys])

    def tally(self) -> Tally:
        return Tally(np.frombuffer(self.keys, "<i8"), np.frombuffer(self.counts, "<i8"))

    def table(self, rows: int, columns: int) -> Ints:
        table, (keys, counts) = np.zeros(rows * columns, np.int64), self.tally().items()
        table[keys] = counts
        return table.reshape(rows, columns)


class _Period(msgspec.Struct):
    start: float
    threshold: float
    epsilon: float
    explore_limit: float | None
    tiers: tuple[Tier, ...]


class _Trail(msgspec.Struct):
    level: int
    blocks: list[int]
    scores: _Sparse
    kinds: _Sparse


class SavedMonitor(msgspec.Struct):
    settings: dict[str, Any]
    marks: Marks
    periods: list[_Period]
    baseline_cuts: bytes
    horizon: float
    whole: dict[int, _Sparse]
    segments: dict[int, _Sparse]
    buckets: list[tuple[int, int, _Sparse]]
    segment_names: list[str]
    segments_overflowed: bool
    trails: dict[int, _Trail]
    first_trail: int
    drift: DriftState
    open_cases: int
    history: list[HistoryPoint]
    retired: bool = False
    """It has left the config, and is kept in case it returns."""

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
    buckets = summary.window.buckets if summary.window else {}
    return SavedMonitor(
        settings=msgspec.to_builtins(ledger.spec.settings),
        marks=ledger.marks,
        periods=[
            _Period(start, p.threshold, p.epsilon, p.explore_limit, tuple(p.tiers))
            for start, p in counts.timeline.periods
        ],
        baseline_cuts=counts.grid.baseline_cuts.astype("<f8").tobytes(),
        horizon=counts.horizon,
        whole={period: _Sparse.of(*tally.items()) for period, tally in summary.whole.items()},
        segments={period: _Sparse.of(*tally.items()) for period, tally in summary.segments.items()},
        buckets=[(*key, _Sparse.of(*tally.items())) for key, tally in buckets.items()],
        segment_names=list(counts.roster.names.values()),
        segments_overflowed=counts.roster.overflowed,
        trails={
            period: _Trail(
                t.level,
                t.blocks.tolist(),
                *map(_Sparse.of_table, (t.scores, t.kinds)),
            )
            for period, t in counts.trails.items()
        },
        first_trail=counts.first_trail,
        drift=ledger.drift.saved(),
        open_cases=len(ledger.cases),
        history=history,
        retired=retired,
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
    add_counts(counts.summary, saved)
    return ledger


def add_counts(summary: Summary, saved: SavedMonitor) -> None:
    for tallies, kept in ((summary.whole, saved.whole), (summary.segments, saved.segments)):
        for period, sparse in kept.items():
            tallies[period].merge(sparse.tally())
    if summary.window is not None:
        for bucket, period, sparse in saved.buckets:
            summary.window.include(bucket, period, sparse.tally())


def _dated(period: _Period, settings: Settings) -> DatedPolicy:
    policy = Policy(
        period.threshold,
        epsilon=period.epsilon,
        explore_limit=period.explore_limit,
        tiers=period.tiers,
        accept=settings.accept,
    )
    return DatedPolicy(period.start, policy)
