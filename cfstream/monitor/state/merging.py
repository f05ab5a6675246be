"""The sum of several shards' counts. Bounds cannot be averaged, but what they rest on adds up."""

from collections.abc import Sequence

import msgspec

from cfstream.errors import CfstreamError
from cfstream.monitor.spec import MonitorSpec
from cfstream.monitor.state import saved
from cfstream.monitor.state.monitor_state import Marks, MonitorState
from cfstream.monitor.state.saved import SavedMonitor
from cfstream.snapshot import HistoryPoint, earliest_first


class Memory(msgspec.Struct):
    """Checks on the sum latch, and keep their splits, although the sum is made anew each time."""

    marks: Marks
    restart: float | None
    history: list[HistoryPoint]


def remember(states: dict[str, MonitorState], history: dict[str, list[HistoryPoint]]) -> bytes:
    memories = {
        name: Memory(state.marks, state.spec.settings.restart_seconds, history[name])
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
    first, *others = sorted(shards, key=lambda shard: shard.marks.as_of)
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
        counts.tracked.admit(shard.segment_names)
        counts.tracked.overflowed |= shard.segments_overflowed
        marks.closed_until = min(marks.closed_until, shard.marks.closed_until)
        marks.unmatched += shard.marks.unmatched
        marks.conflicting_scores += shard.marks.conflicting_scores
        marks.conflicting_labels += shard.marks.conflicting_labels
        marks.earliest = min(marks.earliest, shard.marks.earliest)
        marks.latest = max(marks.latest, shard.marks.latest)
        marks.has_untimed |= shard.marks.has_untimed
        _add_failures(state, shard.marks)
    counts.keep_segments(counts.tracked)
    state.drift.include([shard.drift for shard in others])
    epoch = marks.baseline, spec.settings.restart_seconds
    if earlier and epoch == (earlier.marks.baseline, earlier.restart):
        marks.splits |= earlier.marks.splits
        _add_failures(state, earlier.marks)
    return state


def _add_failures(state: MonitorState, more: Marks) -> None:
    failures, voided = state.marks.failures, state.marks.voided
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
