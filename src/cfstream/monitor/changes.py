"""Carrying a monitor's state over to new settings, or saying why that cannot be done."""

import math
from collections.abc import Callable

import numpy as np

from cfstream.arrays import Bools
from cfstream.errors import CfstreamError
from cfstream.monitor import cohort_changes
from cfstream.monitor.cases import DECIDED, INELIGIBLE, NOT_COUNTED, Rows, has, pick, put
from cfstream.monitor.counts import EARLIER, Counts
from cfstream.monitor.drift import ScoreDrift
from cfstream.monitor.durations import format_moment
from cfstream.monitor.ledger import Ledger
from cfstream.monitor.segments import WHOLE
from cfstream.monitor.settings import MOST_POLICIES, DatedPolicy, Settings
from cfstream.monitor.spec import MonitorSpec
from cfstream.monitor.summary import Window
from cfstream.monitor.timeline import Timeline, first_difference

_FIXED = ("accept", "feedback", "sample", "retrained")


def prepare(ledger: Ledger, spec: MonitorSpec, *, adopt: bool, shards: int) -> Callable[[], None]:
    """Check that the state can follow `spec`, and return the step that makes it so."""
    old, new, marks = ledger.spec.settings, spec.settings, ledger.marks
    new_baseline = spec.fingerprint != marks.baseline
    if problem := cohort_changes.objection(ledger, new):
        raise _contradiction(new, problem)
    if EARLIER + len(ledger.counts.earlier.periods) + 2 * MOST_POLICIES >= NOT_COUNTED and (
        new_baseline or new.restart != old.restart
    ):
        raise _contradiction(new, "it has had too many policies to restart: give it a new name")
    if (restart := new.restart_seconds) not in (None, old.restart_seconds):
        assert restart is not None
        # Only the state knows when undated changes began; any other timeline is as declared.
        unchanged = _routing(new) == _routing(old) and restart >= marks.since
        declared = ledger.counts.timeline if unchanged else Timeline(new.timeline())
        return lambda: _restart(ledger, spec, declared, restart, recount=not marks.has_untimed)
    if ledger.counts.summary.arrivals == 0 and (new_baseline or _routing(new) != _routing(old)):
        return lambda: _restart(ledger, spec, Timeline(new.timeline()), marks.since, recount=False)

    if new_baseline and shards > 1:
        raise _contradiction(new, "with several partitions, a new baseline needs a new restart too")
    for name in _FIXED:
        if getattr(old, name) != getattr(new, name):
            raise _contradiction(
                new,
                f"{name} is {getattr(new, name)!r} but the saved counts were made with "
                f"{getattr(old, name)!r}. Change it back, or set restart to a date to count afresh",
            )
    if new.feedback == "self-selected" and new.threshold != old.threshold:
        raise _contradiction(new, "a self-selected monitor keeps one threshold until a restart")
    timeline, changed_from = _reconciled(ledger, old, new, adopt)
    if new_baseline and WHOLE in marks.failures:
        # The stream so far may mix two populations, so only cases that have yet to enter count.
        horizon = ledger.counts.horizon
        waiting = new.maturity is not None and horizon < marks.latest
        since = max(_just_after(horizon) if waiting else marks.latest, marks.since)
        return lambda: _restart(ledger, spec, timeline, since, recount=waiting)
    return lambda: _carry_over(ledger, spec, timeline, changed_from)


def _routing(settings: Settings) -> tuple[object, ...]:
    return (settings.timeline(), *(getattr(settings, name) for name in _FIXED))


def _reconciled(
    ledger: Ledger, old: Settings, new: Settings, adopt: bool
) -> tuple[Timeline, float]:
    """The timeline to use from now on, and the time from which cases must be routed again."""
    actual, before, declared = ledger.counts.timeline.periods, old.timeline(), new.timeline()
    if declared == before:
        return ledger.counts.timeline, math.inf
    if len(before) == len(declared) == 1:
        if not adopt:
            raise _contradiction(
                new,
                f"the policy is {_described(declared[0])} but the saved cases were decided under "
                f"{_described(before[0])}. Add the new one as a [[monitor.policy]] with a date, or "
                "pass --adopt-policy if it starts now",
            )
        if len(actual) >= MOST_POLICIES:
            raise _contradiction(new, "it has had too many policies: set restart to a date")
        start = max(ledger.marks.latest, actual[-1].start)
        return Timeline([*actual, declared[0]._replace(start=start)]), math.inf

    moment = first_difference(before if declared[0] == before[0] else actual, declared)
    if moment <= ledger.marks.since:
        moment = first_difference(actual, Timeline(declared).since(ledger.marks.since).periods)
    if moment == -math.inf:
        raise _contradiction(
            new,
            f"the saved cases began under {_described(actual[0])}, which is no longer listed. "
            "Keep the old policies and add the new one with its date, or set restart to a date",
        )
    if moment <= ledger.complete_after:
        raise _contradiction(
            new,
            f"the policy changes from {format_moment(moment)}, but cases up to "
            f"{format_moment(ledger.complete_after)} are counted and can no longer be routed "
            "again. Give it a later date, or set restart to a date",
        )
    if declared[0] == before[0] and any(p.start >= moment and p not in before for p in actual):
        raise _contradiction(
            new,
            f"the policy changes from {format_moment(moment)}, which is before its last undated "
            "change. List every policy from the first on, each with its date",
        )
    kept = [period for period in actual if period.start < moment]
    return Timeline(kept + [period for period in declared if period.start >= moment]), moment


def _carry_over(ledger: Ledger, spec: MonitorSpec, timeline: Timeline, changed_from: float) -> None:
    counts, old, new = ledger.counts, ledger.spec.settings, spec.settings
    if spec.fingerprint != ledger.marks.baseline:
        ledger.marks.baseline, ledger.marks.failures = spec.fingerprint, {}
        ledger.marks.voided = {}
        counts.forget_bins()
    _renew_roster(ledger, spec)
    counts.spec = spec
    if changed_from < math.inf:
        _route_again(ledger, timeline, changed_from)
    counts.timeline = timeline
    goes_back = (new.maturity_seconds or 0) > (old.maturity_seconds or 0)
    if old.window_seconds != new.window_seconds or (new.window and goes_back):
        _renew_window(ledger)
    if old.maturity_seconds != new.maturity_seconds:
        # Cases that are no longer held cannot become immature again.
        wanted = max(ledger.mature_until, ledger.marks.latest_closed)
        ledger.move_horizon(math.inf if new.maturity is None else wanted)
    cohort_changes.follow(ledger)
    ledger.advance(ledger.marks.as_of)


def _renew_roster(ledger: Ledger, spec: MonitorSpec) -> None:
    """A segment that is new to the roster starts with the cases that arrive from now on."""
    counts, same_field = ledger.counts, ledger.spec.settings.segment_by == spec.settings.segment_by
    counts.keep_segments(counts.roster.under(spec))
    failures = ledger.marks.failures
    for code in failures.keys() - counts.roster.names.keys() - {WHOLE}:
        del failures[code]
    if same_field and not counts.roster.overflowed:
        return
    starts = ledger.marks.segments_since
    kept = counts.roster.names if same_field else {}
    ledger.marks.segments_since = {
        code: starts.get(code, starts.get(WHOLE, -math.inf)) for code in kept
    } | {WHOLE: ledger.marks.latest}
    for places in ledger.cases.everywhere():
        rows = ledger.cases.read(places)
        stale = (rows["segment"] != WHOLE) & ~counts.roster.has(rows["segment"])
        rows["segment"] = WHOLE
        ledger.cases.write(places[stale], pick(rows, stale))


def _renew_window(ledger: Ledger) -> None:
    """It starts with the open cases, as far back as none is missing."""
    counts, length = ledger.counts, ledger.spec.settings.window_seconds
    counts.summary.window = None
    for places in ledger.cases.everywhere():
        counts.add(ledger.cases.read(places), -1)
    if length is not None:
        counts.summary.window = Window(length)
        counts.summary.window.since = ledger.marks.window_since = ledger.complete_after
        counts.summary.window.slide(ledger.mature_until)
    for places in ledger.cases.everywhere():
        counts.add(ledger.cases.read(places))


def _route_again(ledger: Ledger, timeline: Timeline, moment: float) -> None:
    counts = ledger.counts
    kept = sum(period.start < moment for period in counts.timeline.periods)

    def affected(rows: Rows) -> Bools:
        counted: Bools = has(rows, DECIDED) & (rows["period"] < EARLIER)
        later: Bools = (rows["period"] >= kept) | (rows["time"] >= moment)
        return counted & later

    for places in ledger.cases.everywhere():
        rows = ledger.cases.read(places)
        counts.add(pick(rows, affected(rows)), -1)
    counts.summary.drop_periods(kept)
    counts.trails = {period: trail for period, trail in counts.trails.items() if period < kept}
    counts.first_trail = min(counts.first_trail, kept)
    ledger.marks.splits = {
        period: at for period, at in ledger.marks.splits.items() if period < kept
    }
    counts.timeline = timeline
    for places in ledger.cases.everywhere():
        rows = ledger.cases.read(places)
        which = affected(rows)
        rows = pick(rows, which)
        rows["period"] = np.where(rows["time"] >= moment, 0, NOT_COUNTED)
        ledger.enter(rows)
        counts.add(rows)
        ledger.cases.write(places[which], rows)


def _restart(
    ledger: Ledger, spec: MonitorSpec, timeline: Timeline, since: float, *, recount: bool
) -> None:
    """Count afresh. Every open case stays, so that its outcome and its repeats still find it."""
    marks = ledger.marks
    since = max(since, _just_after(marks.latest_closed)) if recount else since
    # Cases at the very moment of an undated change may lie on either side of it.
    ended = timeline.period_at(since) if timeline is ledger.counts.timeline else None
    _renew_roster(ledger, spec)
    before, counts = ledger.counts, Counts(spec, timeline.since(since))
    counts.roster, counts.earlier = before.roster, before.earlier.then(before.timeline, marks.since)
    old, new = before.spec.settings, spec.settings
    # Cohorts that were counted facing the wrong way, or with the wrong coin, begin again.
    misread = (old.accept, old.feedback) != (new.accept, new.feedback)
    counts.cohorts = None if misread else before.cohorts
    # A list of policies that still begins with the old first one tells the past as well.
    retold = misread or (ended is None and timeline.periods[0] == old.timeline()[0])
    if retold:
        counts.earlier = counts.earlier.then(timeline, -math.inf)
    ledger.counts = counts
    if spec.settings.maturity is not None:
        counts.horizon = max(ledger.mature_until, marks.latest_closed)
    marks.baseline, marks.since, marks.earliest = spec.fingerprint, since, math.inf
    marks.failures, marks.voided, marks.splits = {}, {}, {}
    marks.has_untimed, marks.window_since = False, -math.inf
    ledger.drift = ScoreDrift()
    for places in ledger.cases.everywhere():
        rows = ledger.cases.read(places)
        decided = np.flatnonzero(has(rows, DECIDED))
        cases = pick(rows, decided)
        if counts.cohorts is not None:
            cohort_changes.add(before, cases, -1)
        former = cases["period"].astype(np.int64)
        kept = ~has(cases, INELIGIBLE) & ledger.is_sampled(cases)
        counted = recount & kept & (cases["time"] >= since)
        if ended is not None:
            counted &= (former >= ended) & (former < EARLIER)
        cases["period"] = np.where(counted, 0, NOT_COUNTED)
        ledger.enter(cases)
        if ended is not None:
            cases["period"][counted] = former[counted] - ended
        earlier = np.where(former < EARLIER, former + EARLIER + len(before.earlier.periods), former)
        if retold:
            earlier = EARLIER + counts.earlier.periods_at(cases["time"])
        early = kept & ~counted & (former != NOT_COUNTED)
        cases["period"][early] = earlier[early]
        counts.add(cases)
        put(rows, decided, cases)
        rows["flags"][ledger.is_closed(rows)] = 0
        ledger.cases.write(places, rows)
    cohort_changes.follow(ledger)
    ledger.advance(marks.as_of)


def _just_after(moment: float) -> float:
    return math.nextafter(moment, math.inf) if math.isfinite(moment) else moment


def _described(period: DatedPolicy) -> str:
    policy = period.policy
    given = {
        "threshold": policy.threshold,
        "epsilon": policy.epsilon or None,
        "explore_limit": policy.explore_limit,
        "tiers": len(policy.tiers) or None,
    }
    return ", ".join(f"{name} {value:g}" for name, value in given.items() if value is not None)


def _contradiction(settings: Settings, problem: str) -> CfstreamError:
    return CfstreamError(f'monitor "{settings.name}" contradicts its saved state: {problem}')
