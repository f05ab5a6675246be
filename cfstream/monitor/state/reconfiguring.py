"""Carrying a monitor's state over to new settings, or saying why that cannot be done."""

import math
from collections.abc import Callable

import numpy as np

from cfstream.arrays import Bools
from cfstream.errors import CfstreamError, UndatedChangeError
from cfstream.monitor.counting.counts import EARLIER, Counts
from cfstream.monitor.counting.population_counts import Window
from cfstream.monitor.counting.score_drift import ScoreDrift
from cfstream.monitor.counting.segments import CODE_BITS, WHOLE, FieldSegments
from cfstream.monitor.joining.case_table import (
    DECIDED,
    INELIGIBLE,
    NOT_COUNTED,
    Rows,
    has,
    names_of,
    pick,
    put,
)
from cfstream.monitor.setup.settings import MOST_POLICIES, DatedPolicy, Settings
from cfstream.monitor.setup.timeline import Timeline, first_difference
from cfstream.monitor.spec import MonitorSpec
from cfstream.monitor.state import cohort_changes
from cfstream.monitor.state.marks import Latched
from cfstream.monitor.state.monitor_state import MonitorState
from cfstream.times import format_moment

_FIXED = ("accept", "feedback", "sample", "retrained")


def prepare(
    state: MonitorState, spec: MonitorSpec, *, adopt: bool, shards: int
) -> Callable[[], None]:
    """Check that the state can follow `spec`, and return the step that makes it so."""
    old, new, marks = state.spec.settings, spec.settings, state.marks
    new_baseline = spec.fingerprint != marks.baseline
    if problem := cohort_changes.objection(state, new):
        raise _contradiction(new, problem)
    if EARLIER + len(state.counts.earlier.periods) + 2 * MOST_POLICIES >= NOT_COUNTED and (
        new_baseline or new.restart != old.restart
    ):
        raise _contradiction(new, "it has had too many policies to restart: give it a new name")
    if (restart := new.restart_seconds) not in (None, old.restart_seconds):
        assert restart is not None
        # Only the state knows when undated changes began; any other timeline is as declared.
        unchanged = _routing(new) == _routing(old) and restart >= marks.since
        declared = state.counts.timeline if unchanged else Timeline(new.timeline())
        return lambda: _restart(state, spec, declared, restart, recount=not marks.has_untimed)
    if state.counts.summary.arrivals == 0 and (new_baseline or _routing(new) != _routing(old)):
        return lambda: _restart(state, spec, Timeline(new.timeline()), marks.since, recount=False)

    if new_baseline and shards > 1:
        raise _contradiction(new, "with several partitions, a new baseline needs a new restart too")
    for name in _FIXED:
        if getattr(old, name) != getattr(new, name):
            raise _contradiction(
                new,
                f"{name} is {getattr(new, name)!r} but the saved counts were made with "
                f"{getattr(old, name)!r}. Change it back, or set restart to a date to count afresh",
            )
    if new.kind.is_self_selected and new.threshold != old.threshold:
        raise _contradiction(new, "a self-selected monitor keeps one threshold until a restart")
    timeline, changed_from = _reconciled(state, old, new, adopt)
    if new_baseline and WHOLE in state.latched.failures:
        # The stream so far may mix two populations, so only cases that have yet to enter count.
        horizon = state.counts.horizon
        waiting = new.maturity is not None and horizon < marks.latest
        since = max(_just_after(horizon) if waiting else marks.latest, marks.since)
        return lambda: _restart(state, spec, timeline, since, recount=waiting)
    return lambda: _carry_over(state, spec, timeline, changed_from)


def _routing(settings: Settings) -> tuple[object, ...]:
    return (settings.timeline(), *(getattr(settings, name) for name in _FIXED))


def _reconciled(
    state: MonitorState, old: Settings, new: Settings, adopt: bool
) -> tuple[Timeline, float]:
    """The timeline to use from now on, and the time from which cases must be routed again."""
    actual, before, declared = state.counts.timeline.periods, old.timeline(), new.timeline()
    if declared == before:
        return state.counts.timeline, math.inf
    if len(before) == len(declared) == 1:
        if not adopt:
            raise _contradiction(
                new,
                f"the policy is {_described(declared[0])} but the saved cases were decided under "
                f"{_described(before[0])}. Add the new one as a [[monitor.policy]] with a date, or "
                "adopt the change if it starts now",
                UndatedChangeError,
            )
        if len(actual) >= MOST_POLICIES:
            raise _contradiction(new, "it has had too many policies: set restart to a date")
        start = max(state.marks.latest, actual[-1].start)
        return Timeline([*actual, declared[0]._replace(start=start)]), math.inf

    moment = first_difference(before if declared[0] == before[0] else actual, declared)
    if moment <= state.marks.since:
        moment = first_difference(actual, Timeline(declared).since(state.marks.since).periods)
    if moment == -math.inf:
        raise _contradiction(
            new,
            f"the saved cases began under {_described(actual[0])}, which is no longer listed. "
            "Keep the old policies and add the new one with its date, or set restart to a date",
        )
    if moment <= state.complete_after:
        why = ", since some decisions have no time" * (moment > state.marks.latest_closed)
        raise _contradiction(
            new,
            f"the policy changes from {format_moment(moment)}, but cases up to "
            f"{format_moment(state.complete_after)} are counted and can no longer be routed "
            f"again{why}. Give it a later date, or set restart to a date",
        )
    if declared[0] == before[0] and any(p.start >= moment and p not in before for p in actual):
        raise _contradiction(
            new,
            f"the policy changes from {format_moment(moment)}, which is before its last undated "
            "change. List every policy from the first on, each with its date",
        )
    kept = [period for period in actual if period.start < moment]
    return Timeline(kept + [period for period in declared if period.start >= moment]), moment


def _carry_over(
    state: MonitorState, spec: MonitorSpec, timeline: Timeline, changed_from: float
) -> None:
    counts, old, new = state.counts, state.spec.settings, spec.settings
    if spec.fingerprint != state.marks.baseline:
        state.marks.baseline, state.latched = spec.fingerprint, Latched(state.latched.splits)
        counts.forget_bins()
    _renew_tracked(state, spec)
    counts.spec = spec
    if changed_from < math.inf:
        _route_again(state, timeline, changed_from)
    counts.timeline = timeline
    goes_back = (new.maturity_seconds or 0) > (old.maturity_seconds or 0)
    if old.window_seconds != new.window_seconds or (new.window and goes_back):
        _renew_window(state)
    if old.maturity_seconds != new.maturity_seconds:
        # Cases that are no longer held cannot become immature again.
        wanted = max(state.mature_until, state.marks.latest_closed)
        state.move_horizon(math.inf if new.maturity is None else wanted)
    cohort_changes.follow(state)
    state.advance(state.marks.as_of)


def _renew_tracked(state: MonitorState, spec: MonitorSpec) -> None:
    """A segment that is newly tracked starts with the cases that arrive from now on."""
    counts, marks, before = state.counts, state.marks, state.counts.tracked
    counts.keep_segments(before.under(spec))
    for key in state.latched.failures.keys() - {WHOLE, *counts.tracked.segment_keys()}:
        del state.latched.failures[key]
    starts, marks.segments_since = marks.segments_since, {}
    for each in counts.tracked:
        own = {key: at for key, at in starts.items() if key >> CODE_BITS == each.key >> CODE_BITS}
        if each.field not in before.fields or each.overflowed:
            keys, otherwise = (each.key + code for code in each.names), own.get(each.key, -math.inf)
            own = {key: own.get(key, otherwise) for key in keys} | {each.key: marks.latest}
        marks.segments_since |= own
    for each in before:
        kept = counts.tracked.fields.get(each.field)
        if (kept is None or kept.overflowed) and each.column in names_of(state.cases.layout):
            _forget_codes(state, each.column, kept)


def _forget_codes(state: MonitorState, column: str, kept: FieldSegments | None) -> None:
    """Or a segment that is tracked later would take back cases that it never counted."""
    for places, rows in state.cases.everywhere():
        stale = rows[column] != WHOLE
        if kept is not None:
            stale &= ~kept.has(rows[column])
        rows[column] = WHOLE
        state.cases.write(places[stale], pick(rows, stale))


def _renew_window(state: MonitorState) -> None:
    """It starts with the open cases, as far back as none is missing."""
    counts, length = state.counts, state.spec.settings.window_seconds
    counts.summary.window = None
    for _, rows in state.cases.everywhere():
        counts.add(rows, -1)
    if length is not None:
        counts.summary.window = Window(length)
        counts.summary.window.since = state.marks.window_since = state.complete_after
        counts.summary.window.slide(state.mature_until)
    for _, rows in state.cases.everywhere():
        counts.add(rows)


def _route_again(state: MonitorState, timeline: Timeline, moment: float) -> None:
    counts = state.counts
    kept = sum(period.start < moment for period in counts.timeline.periods)

    def affected(rows: Rows) -> Bools:
        counted: Bools = has(rows, DECIDED) & (rows["period"] < EARLIER)
        later: Bools = (rows["period"] >= kept) | (rows["time"] >= moment)
        return counted & later

    for _, rows in state.cases.everywhere():
        counts.add(pick(rows, affected(rows)), -1)
    counts.summary.drop_periods(kept)
    counts.blocks_by_period = {
        period: time_blocks
        for period, time_blocks in counts.blocks_by_period.items()
        if period < kept
    }
    counts.first_with_blocks = min(counts.first_with_blocks, kept)
    state.latched.splits = {p: at for p, at in state.latched.splits.items() if p < kept}
    counts.timeline = timeline
    for places, every in state.cases.everywhere():
        which = affected(every)
        rows = pick(every, which)
        rows["period"] = np.where(rows["time"] >= moment, 0, NOT_COUNTED)
        state.enter(rows)
        counts.add(rows)
        state.cases.write(places[which], rows)


def _restart(
    state: MonitorState, spec: MonitorSpec, timeline: Timeline, since: float, *, recount: bool
) -> None:
    """Count afresh. Every open case stays, so that its outcome and its repeats still find it."""
    marks = state.marks
    since = max(since, _just_after(marks.latest_closed)) if recount else since
    # Cases at the very moment of an undated change may lie on either side of it.
    ended = timeline.period_at(since) if timeline is state.counts.timeline else None
    _renew_tracked(state, spec)
    before, counts = state.counts, Counts(spec, timeline.since(since))
    counts.tracked, counts.earlier = (
        before.tracked,
        before.earlier.then(before.timeline, marks.since),
    )
    old, new = before.spec.settings, spec.settings
    # Cohorts that were counted facing the wrong way, or with the wrong coin, begin again.
    misread = (old.accept, old.feedback) != (new.accept, new.feedback)
    counts.cohorts = None if misread else before.cohorts
    # A list of policies that still begins with the old first one tells the past as well.
    retold = misread or (ended is None and timeline.periods[0] == old.timeline()[0])
    if retold:
        counts.earlier = counts.earlier.then(timeline, -math.inf)
    state.counts = counts
    if spec.settings.maturity is not None:
        counts.horizon = max(state.mature_until, marks.latest_closed)
    marks.baseline, marks.since, marks.earliest = spec.fingerprint, since, math.inf
    state.latched = Latched()
    marks.has_untimed, marks.window_since = False, -math.inf
    state.drift = ScoreDrift()
    for places, rows in state.cases.everywhere():
        decided = np.flatnonzero(has(rows, DECIDED))
        cases = pick(rows, decided)
        if counts.cohorts is not None:
            cohort_changes.add(before, cases, -1)
        former = cases["period"].astype(np.int64)
        kept = ~has(cases, INELIGIBLE) & state.is_sampled(cases)
        counted = recount & kept & (cases["time"] >= since)
        if ended is not None:
            counted &= (former >= ended) & (former < EARLIER)
        cases["period"] = np.where(counted, 0, NOT_COUNTED)
        state.enter(cases)
        if ended is not None:
            cases["period"][counted] = former[counted] - ended
        earlier = np.where(former < EARLIER, former + EARLIER + len(before.earlier.periods), former)
        if retold:
            earlier = EARLIER + counts.earlier.periods_at(cases["time"])
        early = kept & ~counted & (former != NOT_COUNTED)
        cases["period"][early] = earlier[early]
        counts.add(cases)
        put(rows, decided, cases)
        rows["first_bad"] *= old.accept == new.accept
        rows["flags"][state.is_closed(rows)] = 0
        state.cases.write(places, rows)
    cohort_changes.follow(state)
    state.advance(marks.as_of)


def _just_after(moment: float) -> float:
    return math.nextafter(moment, math.inf) if math.isfinite(moment) else moment


def _described(period: DatedPolicy) -> str:
    policy = period.policy
    given = {
        "threshold": policy.threshold,
        "epsilon": policy.epsilon or None,
        "explore_limit": policy.explore_limit,
        "tiers": len(policy.tiers) or None,
        "max_exposure": policy.max_exposure,
    }
    return ", ".join(f"{name} {value:g}" for name, value in given.items() if value is not None)


def _contradiction(
    settings: Settings, problem: str, kind: type[CfstreamError] = CfstreamError
) -> CfstreamError:
    return kind(f'monitor "{settings.name}" contradicts its saved state: {problem}')
