"""An engine's state, apart from its open cases, as bytes.

Every released version of this format must keep opening: add fields with defaults, or migrate.
"""

import math
from typing import Any, TypeVar

import msgspec
import numpy as np

from cfstream.errors import CfstreamError
from cfstream.monitor.counting.cohorts.counts import CohortCounts, SavedCohorts
from cfstream.monitor.counting.counts import Counts
from cfstream.monitor.counting.score_drift import DriftState, ScoreDrift
from cfstream.monitor.counting.segments import CODE_BITS, SavedField, TrackedSegments, field_key
from cfstream.monitor.counting.sparse_counts import SavedSparseCounts
from cfstream.monitor.counting.time_blocks import COLUMNS, SCORE_BINS, TimeBlocks
from cfstream.monitor.joining.case_table import SEGMENT
from cfstream.monitor.setup.settings import DatedPolicy, Settings
from cfstream.monitor.setup.timeline import Timeline
from cfstream.monitor.spec import MonitorSpec
from cfstream.monitor.state.clock import Clock
from cfstream.monitor.state.marks import JoinProblems, Latched, Numbering, TimeMarks
from cfstream.monitor.state.monitor_state import MonitorState
from cfstream.policy import Direction, PolicyRecord, Tier
from cfstream.snapshot import EventCounts, HistoryPoint

_Part = TypeVar("_Part")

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
    max_exposure: float | None = None


class _SavedTimeBlocks(msgspec.Struct):
    level: int
    blocks: list[int]
    scores: SavedSparseCounts
    kinds: SavedSparseCounts


class SavedMonitor(
    msgspec.Struct, rename={"blocks_by_period": "trails", "first_with_blocks": "first_trail"}
):
    settings: dict[str, Any]
    marks: dict[str, Any]
    periods: list[_Period]
    baseline_cuts: bytes
    horizon: float
    whole: dict[int, SavedSparseCounts]
    buckets: list[tuple[int, int, SavedSparseCounts]]
    blocks_by_period: dict[int, _SavedTimeBlocks]
    first_with_blocks: int
    drift: DriftState
    open_cases: int
    history: list[HistoryPoint]
    retired: bool = False
    """It has left the config, and is kept in case it returns."""
    earlier_periods: list[_Period] = []
    cohorts: SavedCohorts | None = None
    saved_fields: dict[str, SavedField] = {}
    by_field: dict[str, dict[int, SavedSparseCounts]] = {}
    segments: dict[int, SavedSparseCounts] = {}
    segment_names: list[str] = []
    segments_overflowed: bool = False
    """These three hold format 1's one field, until it has been moved to the two before them."""

    def __post_init__(self) -> None:
        if isinstance(field := self.settings.get("segment_by"), str) and not self.saved_fields:
            self.saved_fields = {
                field: SavedField(SEGMENT, self.segment_names, self.segments_overflowed)
            }
            self.by_field, self.segments, self.segment_names = {field: self.segments}, {}, []
            self.marks = keyed(self.marks, field)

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


def flat_marks(state: MonitorState) -> dict[str, Any]:
    parts = msgspec.to_builtins([state.marks, state.numbering, state.problems, state.latched])
    return {name: value for part in parts for name, value in part.items()}


def keyed(marks: dict[str, Any], field: object) -> dict[str, Any]:
    """Format 1 had one field to segment by, and knew its segments by their codes."""
    if not isinstance(field, str):
        return marks

    def key(code: int) -> int:
        return code if code >> CODE_BITS else field_key(field) + code

    failures, starts = part_of(marks, Latched).failures, part_of(marks, TimeMarks).segments_since
    return marks | {
        "failures": {code and key(code): found for code, found in failures.items()},
        "segments_since": {key(code): since for code, since in starts.items()},
    }


def part_of(marks: dict[str, Any], part: type[_Part]) -> _Part:
    try:
        return msgspec.convert(marks, part)
    except msgspec.ValidationError as error:
        raise CfstreamError(f"the saved counts are damaged: {error}") from None


def save(state: MonitorState, history: list[HistoryPoint], *, retired: bool) -> SavedMonitor:
    counts, summary = state.counts, state.counts.summary
    (whole, segments), accept = summary.save(), state.spec.settings.accept
    return SavedMonitor(
        settings=msgspec.to_builtins(state.spec.settings),
        marks=flat_marks(state),
        periods=_saved_periods(counts.timeline, accept),
        baseline_cuts=counts.grid.baseline_cuts.astype("<f8").tobytes(),
        horizon=counts.horizon,
        whole=whole,
        by_field=segments,
        buckets=summary.window.save() if summary.window else [],
        saved_fields=counts.tracked.saved_fields(),
        blocks_by_period={
            period: _SavedTimeBlocks(
                t.level,
                t.blocks.tolist(),
                *map(SavedSparseCounts.of_table, (t.scores, t.kinds)),
            )
            for period, t in counts.blocks_by_period.items()
        },
        first_with_blocks=counts.first_with_blocks,
        drift=state.drift.saved(),
        open_cases=len(state.cases),
        history=history,
        retired=retired,
        earlier_periods=_saved_periods(counts.earlier, accept),
        cohorts=counts.cohorts.save() if counts.cohorts else None,
    )


def load(saved: SavedMonitor) -> MonitorState:
    """The monitor under its saved settings, without its baseline and its open cases."""
    settings = saved.saved_settings()
    settings = msgspec.structs.replace(
        settings, method="certified", stratified_baseline=False, prevalence=None
    )
    spec = MonitorSpec(settings)
    timeline = Timeline([_dated(period, settings) for period in saved.periods])
    counts = Counts(spec, timeline, np.frombuffer(saved.baseline_cuts, "<f8"))
    counts.earlier = Timeline([_dated(period, settings) for period in saved.earlier_periods])
    marks = part_of(saved.marks, TimeMarks)
    if marks.since > -math.inf and not saved.earlier_periods:
        counts.earlier = Timeline(settings.timeline())
    counts.cohorts = CohortCounts(saved.cohorts.layout) if saved.cohorts else None
    counts.horizon, counts.first_with_blocks = saved.horizon, saved.first_with_blocks
    counts.tracked = TrackedSegments(spec, saved.saved_fields)
    for period, kept in saved.blocks_by_period.items():
        time_blocks = counts.blocks_by_period[period] = TimeBlocks()
        time_blocks.level = kept.level
        time_blocks.blocks = np.array(kept.blocks, np.int64)
        time_blocks.scores = kept.scores.table(len(kept.blocks), SCORE_BINS)
        time_blocks.kinds = kept.kinds.table(len(kept.blocks), COLUMNS)
    state = MonitorState(counts, marks, ScoreDrift(saved.drift))
    state.numbering, state.latched = part_of(saved.marks, Numbering), part_of(saved.marks, Latched)
    state.problems = part_of(saved.marks, JoinProblems)
    if counts.summary.window is not None:
        counts.summary.window.since = marks.window_since
        counts.summary.window.slide(state.mature_until)
    load_counts(counts, saved)
    return state


def load_counts(counts: Counts, saved: SavedMonitor) -> None:
    """Into accumulators that are empty."""
    counts.summary.load((saved.whole, saved.by_field))
    if counts.summary.window is not None:
        counts.summary.window.load(saved.buckets)
    if counts.cohorts is not None and saved.cohorts is not None:
        counts.cohorts.load(saved.cohorts)


def _saved_periods(timeline: Timeline, accept: Direction) -> list[_Period]:
    records = ((start, msgspec.structs.asdict(PolicyRecord.of(p))) for start, p in timeline.periods)
    periods = (_Period(start, **record) for start, record in records)
    return [msgspec.structs.replace(p, accept=None) if p.accept == accept else p for p in periods]


def _dated(period: _Period, settings: Settings) -> DatedPolicy:
    own = msgspec.structs.replace(period, accept=period.accept or settings.accept)
    return DatedPolicy(period.start, PolicyRecord.of(own).policy())
