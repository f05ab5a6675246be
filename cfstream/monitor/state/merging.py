"""The sum of several shards' counts. Bounds cannot be averaged, but what they rest on adds up."""

from collections.abc import Sequence
from typing import Any, TypeVar

import msgspec

from cfstream.errors import CfstreamError
from cfstream.monitor.spec import MonitorSpec
from cfstream.monitor.state import saved
from cfstream.monitor.state.marks import JoinProblems, Latched, TimeMarks
from cfstream.monitor.state.monitor_state import MonitorState
from cfstream.monitor.state.saved import SavedMonitor
from cfstream.snapshot import HistoryPoint, earliest_first

_Counts = TypeVar("_Counts", bound=msgspec.Struct)


class Memory(msgspec.Struct):
    """Checks on the sum latch, and keep their splits, although the sum is made anew each time."""

    marks: dict[str, Any]
    restart: float | None
    history: list[HistoryPoint]


def remember(states: dict[str, MonitorState], history: dict[str, list[HistoryPoint]]) -> bytes:
    memories = {
        name: Memory(saved.flat_marks(state), state.spec.settings.restart_seconds, history[name])
        for name, state in states.items()
    }
    return msgspec.msgpack.encode(memories)


def recall(memory: bytes) -> dict[str, Memory]:
    return msgspec.msgpack.decode(memory, type=dict[str, Memory]) if memory else {}


def merge(
    spec: MonitorSpec, shards: Sequence[SavedMonitor], earlier: Memory | None
) -> MonitorState:
    """A monitor without open cases, for reading only."""
    _require_alike(spec, shards)
    # The shard that is furthest behind sets the clock, and so where the window ends.
    first, *others = sorted(shards, key=lambda shard: saved.part_of(shard.marks, TimeMarks).as_of)
    state = saved.load(first)
    counts, marks = state.counts, state.marks
    counts.spec = spec
    counts.blocks_by_period.clear()
    counts.tracked = counts.tracked.under(spec)
    if any(shard.cohorts is None for shard in shards):
        counts.cohorts = None
    for shard in others:
        theirs = counts.emptied()
        saved.load_counts(theirs, shard)
        for own, more in zip(counts.accumulators, theirs.accumulators, strict=True):
            own.merge(more)
        counts.tracked.include(shard.saved_fields)
        times = saved.part_of(shard.marks, TimeMarks)
        marks.closed_until = min(marks.closed_until, times.closed_until)
        marks.earliest = min(marks.earliest, times.earliest)
        marks.latest = max(marks.latest, times.latest)
        marks.has_untimed |= times.has_untimed
        state.problems = added(state.problems, saved.part_of(shard.marks, JoinProblems))
        _add_failures(state, saved.part_of(shard.marks, Latched))
    counts.keep_segments(counts.tracked)
    state.drift.include([shard.drift for shard in others])
    epoch = marks.baseline, spec.settings.restart_seconds
    if earlier and epoch == (earlier.marks["baseline"], earlier.restart):
        latched = saved.part_of(saved.keyed(earlier.marks, spec.settings.segment_by), Latched)
        state.latched.splits |= latched.splits
        _add_failures(state, latched)
    return state


def added(one: _Counts, other: _Counts) -> _Counts:
    pairs = zip(*map(msgspec.structs.astuple, (one, other)), strict=True)
    return type(one)(*map(sum, pairs))


def _add_failures(state: MonitorState, more: Latched) -> None:
    failures, voided = state.latched.failures, state.latched.voided
    for name, date in more.voided.items():
        voided[name] = min(date, voided.get(name, date), key=earliest_first)
    for segment, found in more.failures.items():
        failures[segment] = found | failures.get(segment, {})


def _require_alike(spec: MonitorSpec, shards: Sequence[SavedMonitor]) -> None:
    for shard in shards:
        differing = shard.counted_otherwise(spec.settings)
        if shard.periods != shards[0].periods:
            differing = "policy"
        if shard.baseline_cuts != shards[0].baseline_cuts:
            differing = "baseline"
        if differing:
            raise CfstreamError(
                f'monitor "{spec.settings.name}": the workers\' counts cannot be added, because '
                f"they differ in {differing}. Give every worker the same config, with a date on "
                "each change of policy"
            )
