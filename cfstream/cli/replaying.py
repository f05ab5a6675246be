"""An engine from event files or from saved state, for the commands that report on one."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import chain, islice
from typing import TypeAlias

import click
import msgspec
import numpy as np

from cfstream.cli.inputs import NO_LIMITS, in_words
from cfstream.cli.options import Setup
from cfstream.cli.progress import reading, warn
from cfstream.errors import CfstreamError
from cfstream.events.batch import Batch, Rejection
from cfstream.monitor.cohorts.reporter import Selection
from cfstream.monitor.engine import Engine
from cfstream.monitor.setup.target import Target
from cfstream.planning.cohorts.advice import blocked_targets, with_plans
from cfstream.planning.cohorts.results import CohortPlan
from cfstream.planning.results import Advice
from cfstream.publish.review.material import CohortMaterial
from cfstream.snapshot import Snapshot, Status, is_whole
from cfstream.storage import read_engine
from cfstream.stream.files import read_events
from cfstream.times import describe_moment, format_moment

_REJECTIONS_SHOWN = 20
_WORRYING_SHARE = 0.01
_HISTORY_GROWTH = 1.08
_FIRST_POINT = 200

TargetPlans: TypeAlias = dict[str, dict[Target, CohortPlan]]
_Turn: TypeAlias = tuple[int, Batch, list[str]]
"""A file's index, its next batch, and the streams that hold the clock back."""


def replay_files(setup: Setup, *, with_history: bool = False, cohorts_only: bool = False) -> Engine:
    """Read every file, and return the engine with its clock set and its checks run."""
    files, as_of = setup.files, setup.as_of
    engine = new_engine(setup)
    engine.limit_cases(*setup.limits)
    if cohorts_only:
        engine.keep_cohorts_only()
    for warning in engine.warnings:
        warn(warning)
    if as_of is not None and as_of > time.time():
        warn("--as-of lies in the future, so the present is used")
    ceiling = math.inf if as_of is None else as_of

    first_rejection: Rejection | None = None
    next_point, charted = _FIRST_POINT, 0
    lowest, highest, untimed, scored = math.inf, -math.inf, 0, 0
    with reading(inputs=files) as bar, ExitStack() as stack:
        readers = [
            stack.enter_context(
                closing(read_events(file, setup.format_of(file), engine.attributes, bar.add_bytes))
            )
            for file in files
        ]
        for index, batch, unfinished in _batches(engine, readers, with_history=with_history):
            bar.add_events(len(batch) + len(batch.rejections))
            batch = _without(setup.other_names, batch)
            lowest = float(np.fmin.reduce(batch.score, initial=lowest))
            highest = float(np.fmax.reduce(batch.score, initial=highest))
            is_decision = ~np.isnan(batch.score)
            untimed += int(np.count_nonzero(np.isnan(batch.time) & is_decision))
            scored += int(np.count_nonzero(is_decision))
            is_charted = with_history and (engine.has_cases or batch.has_decisions)
            for part in _parts(batch, charted) if is_charted else (batch,):
                shown = engine.events.rejected
                rejections = engine.ingest(part, str(index), index).rejections
                for rejection in rejections[: max(0, _REJECTIONS_SHOWN - shown)]:
                    warn(str(rejection))
                first_rejection = first_rejection or next(iter(rejections), None)
                engine.advance_to(min(engine.clock_reading(unfinished), ceiling))
                charted += len(part) * is_charted
                if charted >= next_point:
                    engine.record_history()
                    next_point = math.ceil(charted * _HISTORY_GROWTH)

    if (unshown := engine.events.rejected - _REJECTIONS_SHOWN) > 0:
        warn(f"{unshown:,} more events were rejected")
    engine.advance_to(engine.clock_reading(()) if as_of is None else as_of)
    engine.check()
    _require_cases(engine, first_rejection, setup)
    if as_of is not None and as_of < (latest := max(engine.latest.values(), default=as_of)):
        warn(
            f"--as-of hides nothing: the events after it, up to {_day(latest)}, are read all the "
            "same. To leave out later decisions, give --to; their outcomes go with them"
        )
    if untimed and setup.limits != NO_LIMITS:
        warn(f"--from and --to leave out {untimed:,} decisions that have no time")
    elif cohorts_only and 0 < untimed < scored:
        warn(
            f"{untimed:,} of the {scored:,} decisions have no time, and count only in the overall "
            "figures. In a workbook, look for merged cells"
        )
    if engine.events.rejected > _WORRYING_SHARE * engine.events.read:
        warn(
            f"{engine.events.rejected / engine.events.read:.0%} of the events were rejected. If "
            "that has anything to do with their scores or labels, the bounds are wrong"
        )
    for spec in engine.specs:
        if lowest < highest and not lowest <= spec.settings.threshold <= highest:
            warn(
                f"the threshold {spec.settings.threshold:g} lies beyond every score: they run from "
                f"{lowest:g} to {highest:g}. Check that both are on one scale; 12.5% is 0.125"
            )
        for warning in engine.stream_warnings(spec.settings.name):
            warn(warning)
    if with_history:
        engine.record_history()
    return engine


def _without(monitors: set[str], batch: Batch) -> Batch:
    """Another monitor's events are not faulty, so they are left unread and not rejected."""
    if batch.monitor is None or monitors.isdisjoint(batch.monitor.names):
        return batch
    codes = [code for code, name in enumerate(batch.monitor.names) if name in monitors]
    return replace(batch[~np.isin(batch.monitor.codes, codes)], rejections=batch.rejections)


def new_engine(setup: Setup) -> Engine:
    with reading("Reading the baseline"):
        return Engine(setup.specs())


def require_files_for_limits(setup: Setup) -> None:
    if setup.limits != NO_LIMITS and not setup.files:
        raise click.UsageError("--from and --to need event files: saved counts cannot be cut.")


def saved_engine(setup: Setup, if_scaled_out: str) -> Engine:
    """As the daemon left it, with no check run: that would take its sources to have caught up."""
    if (config := setup.config) is None:
        raise click.UsageError("Give event files, or --config to review a daemon's saved state.")
    if setup.as_of is not None:
        raise click.UsageError("--as-of needs event files: a saved state has a clock of its own.")
    if config.scales_out:
        raise CfstreamError(f"{config.path} scales out: {if_scaled_out} instead")
    if config.state is None:
        raise CfstreamError(f"{config.path} has no [state] to review: give event files")
    return read_engine(config.state.directory, config.specs())


def with_target_plans(snapshot: Snapshot, plans: TargetPlans) -> Snapshot:
    """Give each FigureBlocked alert its plan."""
    advised = (with_plans(report, plans.get(report.name, {})) for report in snapshot.monitors)
    return msgspec.structs.replace(snapshot, monitors=tuple(advised))


def plan_for_targets(engine: Engine, setup: Setup, snapshot: Snapshot) -> TargetPlans:
    """For the blocked ones, by monitor."""
    sources = {source.settings.name: source for source in engine.cohort_sources()}
    wholes = {report.name: report for report in filter(is_whole, snapshot.monitors)}
    plans: TargetPlans = {}
    for monitor in setup.monitors:
        name, budget = monitor.settings.name, monitor.settings.cohort_budget
        for target in blocked_targets(wholes[name].alerts, monitor.settings):
            from cfstream.planning.cohorts.planner import plan_or_reason

            if not isinstance(
                plan := plan_or_reason(sources[name], target, monitor.plan, budget), str
            ):
                plans.setdefault(name, {})[target] = plan
    return plans


def materials(
    engine: Engine, setup: Setup, plans: TargetPlans, *, segments: bool
) -> dict[str, CohortMaterial]:
    asked, labels = Selection(*setup.limits, segments=segments), setup.input_format.labels
    return {
        source.settings.name: CohortMaterial.gather(
            engine.cohort_reporter, source, labels, asked
        ).with_plans(plans.get(source.settings.name, {}).values())
        for source in setup.sources(engine)
    }


def advise_monitors(engine: Engine, setup: Setup, statuses: Sequence[Status]) -> dict[str, Advice]:
    """Plan for each monitor with one of these statuses, and give its alert the recommendation."""
    plans = {}
    for monitor in setup.monitors:
        name = monitor.settings.name
        if engine.report(name).status in statuses:
            from cfstream.planning.advice import advise
            from cfstream.planning.start import PlanStart

            advice = plans[name] = advise(PlanStart.of(engine, name, time.time()), monitor.plan)
            engine.advise(name, advice.recommendation, advice.sentence)
    return plans


def _batches(
    engine: Engine, readers: Sequence[Iterator[Batch]], *, with_history: bool
) -> Iterator[_Turn]:
    """Unless retention closes cases, every order gives the same figures in the end."""
    if any(spec.settings.retention for spec in engine.specs):
        return _side_by_side(engine, dict(enumerate(readers)))
    if with_history:
        return _outcomes_first(readers)
    return ((index, batch, []) for index, reader in enumerate(readers) for batch in reader)


def _side_by_side(engine: Engine, readers: dict[int, Iterator[Batch]]) -> Iterator[_Turn]:
    """The file that is furthest behind goes next, so that outcomes find their cases open."""
    while readers:
        index = min(readers, key=lambda index: engine.latest.get(str(index), -math.inf))
        if (batch := next(readers[index], None)) is None:
            del readers[index]
        else:
            yield index, batch, [str(other) for other in readers]


def _outcomes_first(readers: Sequence[Iterator[Batch]]) -> Iterator[_Turn]:
    """So that a history shows each decision with its label, by the decisions' clock."""
    heads = [list(islice(reader, 1)) for reader in readers]
    deciding = [str(index) for index, head in enumerate(heads) if head and head[0].has_decisions]
    for index in sorted(range(len(readers)), key=lambda index: str(index) in deciding):
        for batch in chain(heads[index], readers[index]):
            yield index, batch, [str(index)] if str(index) in deciding else deciding


def _parts(batch: Batch, read: int) -> Iterator[Batch]:
    """The batch in pieces small enough for a history to show how the bounds narrowed."""
    yield Batch.of(batch.score[:0], rejections=batch.rejections)
    done = 0
    while done < len(batch):
        size = max(_FIRST_POINT, math.ceil((read + done) * (_HISTORY_GROWTH - 1)))
        yield batch[done : done + size]
        done += size


def _require_cases(engine: Engine, first: Rejection | None, setup: Setup) -> None:
    """A report on nothing would look like a clean one."""
    if engine.has_cases:
        return
    where = ", ".join("standard input" if file == "-" else str(file) for file in setup.files)
    events = engine.events
    if setup.limits != NO_LIMITS and events.skipped:
        there = "No case there has a time: name its column with --field time=NAME."
        if engine.latest:
            there = f"The latest event is from {_day(max(engine.latest.values()))}."
        raise CfstreamError(f"no case in {where} was decided {in_words(setup.limits)}. {there}")
    if first is not None:
        raise CfstreamError(
            f"no usable decision in {where}: {events.rejected:,} of {events.read:,} events were "
            f"rejected. The first: {first}"
        )
    if events.skipped:
        why = "every one is ineligible, outside the sample or from before the restart"
    else:
        why = "there are only outcomes, and no event has a score" if events.read else "no events"
    raise CfstreamError(f"no usable decision in {where}: {why}")


def _day(moment: float) -> str:
    return describe_moment(format_moment(moment))
