"""All of one process's monitors, behind one clock. Not safe to share between threads."""

import math
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import msgspec
import numpy as np

from cfstream.errors import CfstreamError, UndatedChangeError
from cfstream.events.batch import NO_ID, Admission, Batch
from cfstream.events.fields import FIELDS
from cfstream.monitor.checks.checker import Checker
from cfstream.monitor.cohorts.latest import latest_cohorts
from cfstream.monitor.cohorts.records import Cohort
from cfstream.monitor.cohorts.reporter import CohortReporter
from cfstream.monitor.cohorts.source import CohortSource
from cfstream.monitor.cohorts.targets.standing import require_amounts, with_alerts
from cfstream.monitor.figures.scope import Scope
from cfstream.monitor.joining.case_table import Rows
from cfstream.monitor.reports import notes
from cfstream.monitor.reports.after_drift import cohorts_to_name, has_drifted, with_latest_cohorts
from cfstream.monitor.reports.report import Advised, ReportDetail
from cfstream.monitor.reports.reporter import Reporter
from cfstream.monitor.spec import MonitorSpec
from cfstream.monitor.state import history, merging, reconfiguring, saved
from cfstream.monitor.state.addressing import Addresses, IngestResult, within_limits
from cfstream.monitor.state.clock import LEAP, Clock
from cfstream.monitor.state.monitor_state import MonitorState
from cfstream.snapshot import (
    EventCounts,
    HistoryPoint,
    MonitorReport,
    Recommendation,
    Snapshot,
)
from cfstream.times import format_moment

__all__ = ["Engine", "IngestResult", "MonitorSpec", "ReportDetail"]

_MOST_CAUSES = 100
_SEGMENT_SECONDS = 1.0
"""What one scrape may spend on renewing segments' bounds."""
_CASES_FOR_A_SEGMENT = 200
"""With fewer on average, checking every segment would cost far more than counting them."""


class Engine:
    def __init__(self, specs: Sequence[MonitorSpec], shards: int = 1) -> None:
        """`shards` engines share each check's chance of a false alarm."""
        self._shards = shards
        self._clock = Clock()
        self._events = EventCounts()
        self._addresses = Addresses([])
        self._states: dict[str, MonitorState] = {}
        """Monitors that have left the config stay here, in case they return."""
        self._reporters: dict[str, Reporter] = {}
        self._history: dict[str, list[HistoryPoint]] = {}
        self._cases_elsewhere: dict[str, int] = {}
        self._backlog_from = -math.inf
        """The earliest time of a decision read since every stream was last caught up."""
        self._advice: dict[str, Advised] = {}
        self.rejected: dict[str, int] = {}
        """The first causes of rejection, with their counts. They are not saved."""
        self.cohort_reporter = CohortReporter()
        """For the latest cohorts. Any thread may use it."""
        self.reconfigure(specs)

    @property
    def specs(self) -> list[MonitorSpec]:
        return [state.spec for state in self._live]

    @property
    def attributes(self) -> frozenset[str]:
        """The fields that decoders must read for segments, and requests for optional ones."""
        settings = [spec.settings for spec in self.specs]
        asked = any(each.challenger_threshold is not None for each in settings)
        by = frozenset(field for each in settings for field in each.segment_fields)
        return by | {FIELDS["challenger"].request} if asked else by

    @property
    def warnings(self) -> list[str]:
        return [f'monitor "{s.settings.name}": {text}' for s in self.specs for text in s.warnings]

    @property
    def as_of(self) -> float | None:
        return self._clock.as_of if self._clock.as_of > -math.inf else None

    @property
    def latest(self) -> Mapping[str, float]:
        """The latest credible time in each stream that has had one."""
        return self._clock.latest

    @property
    def events(self) -> EventCounts:
        problems = [state.problems for state in self._states.values()]
        return msgspec.structs.replace(
            self._events,
            conflicting_scores=sum(one.conflicting_scores for one in problems),
            conflicting_labels=sum(one.conflicting_labels for one in problems),
        )

    @property
    def has_cases(self) -> bool:
        return any(state.arrivals for state in self._live)

    @property
    def open_cases(self) -> int:
        return sum(map(self._open_cases, self._states))

    def admission(self) -> Admission:
        (state,) = self._live
        needs_time = state.spec.settings.needs_time_for is not None
        return Admission(self._addresses.known, needs_time, state.marks.closed_until)

    def ingest(self, batch: Batch, stream: str = "", seed: int = 0) -> IngestResult:
        """`seed` sets the coins of the stream's cases without an id."""
        ingested = IngestResult(rejections=list(batch.rejections))
        read = len(batch) + len(batch.rejections)
        batch = self._addresses.screen(within_limits(batch, ingested), ingested)
        if len(self._reporters) == 1:
            ingested.add(self._live[0].ingest(batch, stream, seed))
        else:
            self._share_out(batch, stream, seed, ingested)
        self._clock.observe(stream, batch.time, batch.digest)
        decided = batch.time[~np.isnan(batch.score)]
        self._backlog_from = float(np.fmin.reduce(decided, initial=self._backlog_from))
        ingested.taken = read - len(ingested.rejections)
        for rejection in ingested.rejections:
            if rejection.cause in self.rejected or len(self.rejected) < _MOST_CAUSES:
                self.rejected[rejection.cause] = self.rejected.get(rejection.cause, 0) + 1
        more = EventCounts(read, len(ingested.rejections), ingested.duplicates, ingested.skipped)
        self._events = merging.added(self._events, more)
        return ingested

    def advance(self, active: Collection[str] = ()) -> None:
        """Move the clock. `active` names the streams that are neither idle nor finished."""
        self.advance_to(self.clock_reading(active))

    def clock_reading(self, active: Collection[str]) -> float:
        retentions = (spec.settings.retention_seconds for spec in self.specs)
        return self._clock.reading(active, min([LEAP, *filter(None, retentions)]))

    def advance_to(self, moment: float) -> None:
        if self._clock.move_to(moment):
            for state in self._live:
                state.advance(self._clock.as_of)

    def end_backlog(self) -> bool:
        """Every stream is caught up, so ended cohorts have their decisions. True if it is news."""
        before, self._backlog_from = self._backlog_from, math.inf
        return before < math.inf

    def check(self, latch: bool = True, segment_seconds: float = math.inf) -> bool:
        """The step of ingest that tests the assumptions. True if there is something new to save.

        Latch a failure only when every stream is caught up.
        """
        deadline = time.monotonic() + segment_seconds
        news = [
            one.checker.run(latch=latch, deadline=deadline)
            for name, one in self._reporters.items()
            if not self._states[name].is_for_cohorts_only
        ]
        return (latch and self.end_backlog()) or any(news)

    def check_between_events(self) -> None:
        """Latch what the events so far show, wherever a reader has or has not moved the clock."""
        for state in (state for state in self._live if not state.is_for_cohorts_only):
            checker = Checker(state.matured_by(self.clock_reading(())), self._shards)
            if not checker.awaits_outcomes:
                is_cheap = state.arrivals >= _CASES_FOR_A_SEGMENT * len(
                    state.segments.segment_keys()
                )
                checker.run(latch=True, deadline=math.inf if is_cheap else 0)

    def look(self, *, redate: bool = False) -> None:
        """Let reports show what a check would find now. Nothing that is saved changes."""
        for name, reporter in self._reporters.items():
            if not self._states[name].is_for_cohorts_only:
                reporter.checker.look(redate=redate)

    def snapshot(self, detail: ReportDetail = ReportDetail.FULL, parts: bool = True) -> Snapshot:
        """Without `parts`, it has no entries for segments and windows."""
        deadline = (
            time.monotonic() + _SEGMENT_SECONDS if detail == ReportDetail.METRICS else math.inf
        )
        reports = []
        for name, reporter in self._reporters.items():
            whole = msgspec.structs.replace(
                reporter.whole(detail, self._advice.get(name)), open_cases=self._open_cases(name)
            )
            whole = with_latest_cohorts(whole, self.cohorts_after_drift(whole))
            reports.append(whole)
            if parts:
                reports += reporter.segments(detail, deadline)
                reports += reporter.window(detail)
        as_of = None if self.as_of is None else format_moment(self.as_of)
        return Snapshot(as_of=as_of, events=self.events, monitors=tuple(reports))

    def with_target_alerts(self, snapshot: Snapshot) -> Snapshot:
        """Apart from `snapshot`, since a daemon judges its targets without holding the engine."""
        if not any(s.settings.target or s.settings.cohort_budget is not None for s in self.specs):
            return snapshot
        require_amounts(sources := self.cohort_sources())
        standings = {one.settings.name: self.cohort_reporter.standings(one) for one in sources}
        latest = {
            one.settings.name: latest_cohorts(self.cohort_reporter, one)
            for one in sources
            if one.settings.cohort_budget is not None
        }
        reports = (
            with_alerts(r, standings[r.name], latest.get(r.name, {})) for r in snapshot.monitors
        )
        return msgspec.structs.replace(snapshot, monitors=tuple(reports))

    def report(self, name: str) -> MonitorReport:
        """One whole monitor's status and bounds, without the work of its segments and window."""
        return self._reporters[name].whole(ReportDetail.METRICS, self._advice.get(name))

    def cohort_sources(self) -> list[CohortSource]:
        return [CohortSource.of(state, self._backlog_from) for state in self._live]

    def cohorts_after_drift(self, whole: MonitorReport) -> list[Cohort]:
        """A monitor's latest cohorts, if drift has voided its population figures."""
        if not has_drifted(whole):
            return []
        source = CohortSource.of(self._states[whole.name], self._backlog_from)
        return cohorts_to_name(self.cohort_reporter, source)

    def limit_cases(self, first: str | None, last: str | None) -> None:
        """Before any event: count only the cases first decided in these periods or times."""
        for state in self._states.values() if first or last else ():
            state.limit_cases(first, last)

    def keep_cohorts_only(self) -> None:
        """Before any event. It is quicker, but the engine can give no snapshot and is not saved."""
        for state in self._states.values():
            state.keep_cohorts_only()

    def record_history(self) -> None:
        for name in self._reporters:
            history.record(self._history[name], history.point_of(self.report(name), self.as_of))

    def history(self) -> dict[str, list[HistoryPoint]]:
        return {name: list(self._history[name]) for name in self._reporters}

    def scope(self, name: str) -> Scope:
        """A monitor's counts as they stand. Later events do not change it."""
        return self._reporters[name].checker.scope()

    def stream_warnings(self, name: str) -> list[str]:
        return list(notes.stream_warnings(self.scope(name), self._states[name].problems))

    def arrivals_per_day(self, name: str) -> float | None:
        return self._states[name].arrivals_per_day

    def advise(self, name: str, recommendation: Recommendation | None, sentence: str) -> None:
        """What TargetBlocked carries until the policy or the settings change."""
        state = self._states[name]
        self._advice[name] = Advised(state.spec, state.policy_period, recommendation, sentence)

    def reconfigure(self, specs: Sequence[MonitorSpec], adopt: bool = True) -> None:
        """All or nothing. With `adopt`, undated changes of policy and of monitors start now."""
        names = [spec.settings.name for spec in specs]
        if repeated := sorted({name for name in names if names.count(name) > 1}):
            raise CfstreamError(f'two monitors are named "{repeated[0]}": give each its own name')
        if not adopt and (gone := [name for name in self._addresses.names if name not in names]):
            raise UndatedChangeError(
                f'the saved state has a monitor "{gone[0]}" that the config lacks. Restore its '
                "name, or adopt the change to set it aside; its counts are kept either way"
            )
        steps = [
            reconfiguring.prepare(self._states[name], spec, adopt=adopt, shards=self._shards)
            for name, spec in zip(names, specs, strict=True)
            if name in self._states
        ]
        for step in steps:
            step()
        for name, spec in zip(names, specs, strict=True):
            if name not in self._states:
                self._states[name], self._history[name] = MonitorState.empty(spec), []
            self._states[name].advance(self._clock.as_of)
        self._publish(names)

    def dump(self) -> bytes:
        """All state but the open cases."""
        monitors = {
            name: saved.save(state, self._history[name], retired=name not in self._reporters)
            for name, state in self._states.items()
        }
        alias = self._addresses.alias
        dump = saved.SavedEngine(
            saved.VERSION, self._events, self._clock, alias, monitors, self._backlog_from
        )
        return msgspec.msgpack.encode(dump)

    def cases(self, changed_only: bool) -> Iterator[tuple[str, Rows]]:
        """The open cases in chunks. Read to the end, either form clears the marks of change."""
        for name, state in self._states.items():
            for rows in state.cases.export(changed_only=changed_only):
                yield name, rows

    @classmethod
    def restore(
        cls,
        specs: Sequence[MonitorSpec],
        dumped: bytes,
        cases: Iterable[tuple[str, Rows]] | None,
        adopt: bool = False,
        shards: int = 1,
    ) -> "Engine":
        """`cases` in the order in which they were saved, or None for an engine to read only."""
        dump, engine = saved.decode(dumped), cls([], shards)
        engine._events, engine._clock = dump.events, dump.clock
        engine._backlog_from = dump.backlog_from
        live = [name for name, monitor in dump.monitors.items() if not monitor.retired]
        engine._addresses = Addresses(live, dump.alias)
        for name, monitor in dump.monitors.items():
            engine._states[name], engine._history[name] = saved.load(monitor), monitor.history
            if cases is None:
                engine._cases_elsewhere[name] = monitor.open_cases
        for spec in specs if cases is None else ():
            kept = dump.monitors.get(spec.settings.name)
            if kept and (differing := kept.counted_otherwise(spec.settings)):
                raise CfstreamError(
                    f'monitor "{spec.settings.name}": the config and the saved state differ in '
                    f"{differing}. Reload or start the daemon with this config first"
                )
        for name, rows in cases or ():
            state = engine._states[name]
            state.cases.load(rows, state.is_closed)
        engine.reconfigure(specs, adopt)
        return engine

    @classmethod
    def merged(
        cls, specs: Sequence[MonitorSpec], dumps: Iterable[bytes], memory: bytes = b""
    ) -> "Engine":
        """The sum of shards, to read but not to feed. `memory` is that of the sum before it."""
        dumps_read = [saved.decode(dumped) for dumped in dumps]
        remembered = merging.recall(memory)
        engine = cls([], len(dumps_read) + 1)
        engine._clock = Clock(min(dump.clock.as_of for dump in dumps_read))
        engine._backlog_from = min(dump.backlog_from for dump in dumps_read)
        for dump in dumps_read:
            engine._events = merging.added(engine._events, dump.events)
        for spec in specs:
            name = spec.settings.name
            if not all(name in dump.monitors for dump in dumps_read):
                raise CfstreamError(f'monitor "{name}" is not in every worker\'s config')
            shards, earlier = [dump.monitors[name] for dump in dumps_read], remembered.get(name)
            engine._states[name] = merging.merge(spec, shards, earlier)
            engine._history[name] = earlier.history if earlier else []
            engine._cases_elsewhere[name] = sum(shard.open_cases for shard in shards)
        engine._publish(list(engine._states))
        return engine

    def succeed(self, before: "Engine") -> None:
        """A sum is made anew in each round, and keeps what was learnt about the one before."""
        self._advice, self.cohort_reporter = before._advice, before.cohort_reporter

    def memory(self) -> bytes:
        """What a sum of shards knows that the shards do not: its history and its own checks."""
        return merging.remember(self._states, self._history)

    def _publish(self, names: list[str]) -> None:
        self._addresses.names, self._live = names, [self._states[name] for name in names]
        self._reporters = {name: Reporter(self._states[name], self._shards) for name in names}

    def _open_cases(self, name: str) -> int:
        return len(self._states[name].cases) + self._cases_elsewhere.get(name, 0)

    def _share_out(self, batch: Batch, stream: str, seed: int, ingested: IngestResult) -> None:
        """An outcome that names no monitor goes to all, since its decision may be yet to come."""
        states = self._live
        for name, state in zip(self._reporters, states, strict=True):
            own = self._addresses.addressed_to(name, batch)
            ingested.add(state.ingest(batch[own], stream, seed))
        to_all = batch[self._addresses.unaddressed(batch)]
        each_ingested = [state.ingest(to_all, stream, seed) for state in states]
        ingested.add(each_ingested[0])

        if waiting := [state for state in states if state.problems.unmatched]:
            digests = batch.digest[batch.digest != NO_ID]
            decided = np.any([state.has_decided(digests) for state in states], axis=0)
            for state in waiting:
                state.disown(digests[decided])
