"""The sum of several shards' counts. Bounds cannot be averaged, but what they rest on adds up."""

from collections.abc import Sequence

import msgspec

from cfstream.errors import CfstreamError
from cfstream.monitor import dating, saved
from cfstream.monitor.ledger import Ledger, Marks
from cfstream.monitor.saved import SavedMonitor
from cfstream.monitor.snapshot import HistoryPoint
from cfstream.monitor.spec import MonitorSpec


class Memory(msgspec.Struct):
    """Checks on the sum latch, and keep their splits, although the sum is made anew each time."""

    marks: Marks
    restart: float | None
    history: list[HistoryPoint]


def remember(ledgers: dict[str, Ledger], history: dict[str, list[HistoryPoint]]) -> bytes:
    memories = {
        name: Memory(ledger.marks, ledger.spec.settings.restart_seconds, history[name])
        for name, ledger in ledgers.items()
    }
    return msgspec.msgpack.encode(memories)


def recall(memory: bytes) -> dict[str, Memory]:
    return msgspec.msgpack.decode(memory, type=dict[str, Memory]) if memory else {}


def merge(spec: MonitorSpec, shards: Sequence[SavedMonitor], earlier: Memory | None) -> Ledger:
    """A monitor without open cases, for reading only."""
    _require_alike(spec, shards)
    # The shard that is furthest behind sets the clock, and so where the window ends.
    first, *others = sorted(shards, key=lambda shard: shard.marks.as_of)
    ledger = saved.load(first)
    counts, marks = ledger.counts, ledger.marks
    counts.spec = spec
    counts.trails.clear()
    counts.roster = counts.roster.under(spec)
    if any(shard.cohorts is None for shard in shards):
        counts.cohorts = None
    for shard in others:
        theirs = counts.emptied()
        saved.load_counts(theirs, shard)
        for own, more in zip(counts.accumulators, theirs.accumulators, strict=True):
            own.merge(more)
        counts.roster.admit(shard.segment_names)
        counts.roster.overflowed |= shard.segments_overflowed
        marks.closed_until = min(marks.closed_until, shard.marks.closed_until)
        marks.unmatched += shard.marks.unmatched
        marks.conflicting_scores += shard.marks.conflicting_scores
        marks.conflicting_labels += shard.marks.conflicting_labels
        marks.earliest = min(marks.earliest, shard.marks.earliest)
        marks.latest = max(marks.latest, shard.marks.latest)
        marks.has_untimed |= shard.marks.has_untimed
        _add_failures(ledger, shard.marks)
    counts.keep_segments(counts.roster)
    ledger.drift.include([shard.drift for shard in others])
    epoch = marks.baseline, spec.settings.restart_seconds
    if earlier and epoch == (earlier.marks.baseline, earlier.restart):
        marks.splits |= earlier.marks.splits
        _add_failures(ledger, earlier.marks)
    return ledger


def _add_failures(ledger: Ledger, more: Marks) -> None:
    failures, voided = ledger.marks.failures, ledger.marks.voided
    for name, date in more.voided.items():
        voided[name] = min(date, voided.get(name, date), key=dating.order)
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
