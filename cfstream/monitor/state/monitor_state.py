"""One monitor's state, and how events and the passing of time change it."""

import copy
import math
import time

import msgspec
import numpy as np

from cfstream.arrays import Bools, Digests, Floats, Ints
from cfstream.events.batch import ABSENT, NO_ID, Batch
from cfstream.interfaces import spelt
from cfstream.monitor.counting import time_blocks
from cfstream.monitor.counting.cohorts.counts import CohortCounts, CohortLayout
from cfstream.monitor.counting.counts import EARLIER, Counts
from cfstream.monitor.counting.score_drift import ScoreDrift
from cfstream.monitor.counting.selection import DecidedWithin
from cfstream.monitor.joining import coins, first_events
from cfstream.monitor.joining.case_table import (
    ANONYMOUS,
    DECIDED,
    HELD_ELSEWHERE,
    INELIGIBLE,
    NOT_COUNTED,
    CaseTable,
    Rows,
    has,
    names_of,
    pick,
    put,
)
from cfstream.monitor.joining.conflicts import count_conflicts
from cfstream.monitor.joining.join import as_columns, is_unmatched, join
from cfstream.monitor.joining.repeats import DecisionSettings
from cfstream.monitor.joining.row_columns import AnyRows, RowColumns
from cfstream.monitor.setup.oriented_policy import facing_scores
from cfstream.monitor.setup.timeline import Timeline
from cfstream.monitor.spec import MonitorSpec
from cfstream.monitor.state.addressing import IngestResult
from cfstream.monitor.state.clock import credible_until, latest_of
from cfstream.monitor.state.marks import JoinProblems, Latched, Numbering, TimeMarks
from cfstream.monitor.state.view import StateView
from cfstream.times import format_moment


class MonitorState(StateView):
    def __init__(self, counts: Counts, marks: TimeMarks, drift: ScoreDrift) -> None:
        self.counts, self.marks, self.drift = counts, marks, drift
        self.problems, self.latched = JoinProblems(), Latched()
        self.numbering, self.cases = Numbering(), CaseTable()
        self.is_for_cohorts_only = False

    @classmethod
    def empty(cls, spec: MonitorSpec) -> "MonitorState":
        restart = spec.settings.restart_seconds
        marks = TimeMarks(spec.fingerprint, since=-math.inf if restart is None else restart)
        declared, layout = Timeline(spec.settings.timeline()), CohortLayout.of(spec.settings)
        counts = Counts(spec, declared.since(marks.since))
        counts.cohorts = CohortCounts(layout) if layout else None
        if restart is not None:
            counts.earlier = declared
        return cls(counts, marks, ScoreDrift())

    @property
    def complete_after(self) -> float:
        """Every later case is open. Earlier open ones may be a biased part: only loans, say."""
        marks = self.marks
        return max(marks.latest_closed, marks.latest if marks.has_untimed else -math.inf)

    def limit_cases(self, first: str | None, last: str | None) -> None:
        self.counts.within = DecidedWithin.of(self.spec.settings.cohort_zone, first, last)
        if self.counts.cohorts is not None:
            self.counts.cohorts.span = self.counts.within.span

    def keep_cohorts_only(self) -> None:
        """Of the population it then keeps only the totals, from which warnings are drawn."""
        self.is_for_cohorts_only = True
        self.counts.grid.forget_points()
        self.counts.first_with_blocks = EARLIER

    def is_sampled(self, rows: AnyRows) -> Bools | np.bool_:
        share = self.spec.settings.sample
        return np.True_ if share == 1 else coins.toss(rows["digest"], coins.KEPT_SHARE) < share

    def ingest(self, batch: Batch, stream: str, seed: int) -> IngestResult:
        ingested = IngestResult()
        batch = self._screen(batch, ingested)
        if not len(batch):
            return ingested
        self.revision += 1
        self._make_room(batch)
        rows = as_columns(batch, self.cases.layout)
        anonymous = batch.digest == NO_ID
        wanted = ~anonymous | batch.eligible
        if anonymous.any():
            self._number(rows, anonymous & wanted, stream, seed)
        wanted &= self.is_sampled(rows)
        early = has(rows, DECIDED) & (batch.time < self.marks.since)
        ineligible = has(rows, INELIGIBLE)
        rows["period"][early] = EARLIER
        rows["period"][ineligible] = NOT_COUNTED
        selected = self.counts.selects(rows)
        outside = has(rows, DECIDED) & ~selected
        ingested.skipped = int(np.count_nonzero(early | ineligible | outside | ~wanted))
        counted = wanted & ~ineligible & has(rows, DECIDED) & selected
        is_new = counted & ~early
        self._assign_segments(rows, batch, is_new if self.counts.cohorts is None else counted)
        self._assign_runs(rows, is_new & np.isnan(batch.time))

        if (alone := anonymous & wanted).any():
            self._count_anonymous(rows.only(alone))
        if (named := ~anonymous & wanted).any():
            ingested.duplicates, is_news = self._take_named(rows.only(named))
            is_new[named] &= is_news
        if not self.is_for_cohorts_only:
            self.drift.observe(batch.score.compress(is_new))
        return ingested

    def advance(self, as_of: float) -> None:
        settings = self.spec.settings
        self.marks.as_of = as_of
        self.revision += 1
        if self.counts.summary.window is not None:
            self.counts.summary.window.slide(self.mature_until)
        if self.mature_until > self.counts.horizon:
            self.move_horizon(self.mature_until)
        if (retention := settings.retention_seconds) is not None:
            self._close_until(as_of - retention)
        self.cases.sweep()

    def move_horizon(self, horizon: float) -> None:
        before = self.counts.horizon
        for places in self.cases.between(min(before, horizon), max(before, horizon)):
            rows = self.cases.read(places)
            self.counts.recount(rows, before, horizon)
            done = self.is_closed(rows)
            self._close(places[done], pick(rows, done))
        self.counts.horizon = horizon

    def matured_by(self, moment: float) -> StateView:
        """The population as if the clock stood there. Only `latched` is shared, to be changed."""
        view, before = copy.copy(self), self.counts.horizon
        as_of = max(self.marks.as_of, min(moment, time.time()))
        view.marks = msgspec.structs.replace(self.marks, as_of=as_of)
        if view.mature_until > before:
            view.counts = self.counts.emptied()
            view.counts.cohorts = view.counts.summary.window = None
            view.counts.summary.merge(self.counts.summary)
            view.counts.blocks_by_period = copy.deepcopy(self.counts.blocks_by_period)
            for places in self.cases.between(before, view.mature_until):
                view.counts.recount(self.cases.read(places), before, view.mature_until)
        return view

    def is_closed(self, rows: Rows) -> Bools:
        matured = has(rows, ANONYMOUS) & ~(rows["time"] > self.counts.horizon)
        return matured | (rows["time"] <= self.marks.closed_until)

    def has_decided(self, digests: Digests) -> Bools:
        places = self.cases.find(digests)
        decided = places >= 0
        decided[decided] = has(self.cases.read(places[decided]), DECIDED)
        return decided

    def disown(self, digests: Digests) -> None:
        """Stop counting these outcomes as unmatched, since another monitor has their decisions."""
        places = self.cases.find(digests)
        places = np.unique(places[places >= 0])
        rows = self.cases.read(places)
        unmatched = is_unmatched(rows)
        if unmatched.any():
            rows["flags"] |= HELD_ELSEWHERE
            self.cases.write(places[unmatched], pick(rows, unmatched))
            self.problems.unmatched -= int(np.count_nonzero(unmatched))
            self.revision += 1

    def enter(self, rows: AnyRows) -> None:
        """Note decisions that are about to be counted for the first time."""
        self.counts.place(rows)
        times = rows["time"][(rows["period"] < EARLIER) & self.counts.selects(rows)]
        self.marks.has_untimed |= bool(np.isnan(times).any())
        self.marks.latest = max(self.marks.latest, latest_of(times))
        self.marks.earliest = float(np.fmin.reduce(times, initial=self.marks.earliest))

    def _screen(self, batch: Batch, ingested: IngestResult) -> Batch:
        settings = self.spec.settings
        if (setting := settings.needs_time_for) is not None:
            batch = ingested.refuse(
                batch,
                np.isnan(batch.time) & ~np.isnan(batch.score) & batch.eligible,
                f'a decision needs a "time", since the monitor has a {setting}; if it has '
                f"another name, give that with {spelt('field', 'time')}",
            )
        if self.marks.closed_until > -math.inf:
            batch = ingested.refuse(
                batch,
                (batch.time <= self.marks.closed_until) & ~np.isnan(batch.score),
                f"it was decided by {format_moment(self.marks.closed_until)}, which retention has "
                "closed, so it cannot be told from a repeat; if the file has its newest cases "
                "first, sort it by time or leave retention out",
            )
        return batch

    def _make_room(self, batch: Batch) -> None:
        """An optional field takes bytes only once an event has it and cohorts can use it."""
        for each in self.counts.tracked:
            if each.column not in names_of(self.cases.layout) and each.field in batch.attributes:
                self.cases.widen([each.column])
        if (cohorts := self.counts.cohorts) is None:
            return
        for name in (
            "net_loss",
            "amount",
            *["challenger"] * (cohorts.layout.challenger is not None),
        ):
            column = getattr(batch, name)
            if name in names_of(self.cases.layout) or (
                column.strides == (0,) and np.isnan(column[0])
            ):
                continue
            unused = batch.label == ABSENT if name == "net_loss" else np.isnan(batch.score)
            if not (np.isnan(column) | unused).all():
                self.cases.widen([name])

    def _number(self, rows: RowColumns, anonymous: Bools, stream: str, seed: int) -> None:
        first, count = self.numbering.positions.get(stream, 0), int(np.count_nonzero(anonymous))
        self.numbering.positions[stream] = first + count
        seeds = self.numbering.seeds
        while stream not in seeds and seed in seeds.values():
            seed += 1
        where = slice(None) if count == len(rows) else anonymous
        rows["digest"] = rows["digest"].copy()
        rows["digest"][where] = coins.digests_by_position(
            seeds.setdefault(stream, seed), first, count
        )
        rows["flags"][where] |= ANONYMOUS

    def _assign_segments(self, rows: RowColumns, batch: Batch, counted: Bools) -> None:
        for tracked in self.counts.tracked:
            if (column := batch.attributes.get(tracked.field)) is None:
                continue
            used = np.flatnonzero(np.bincount(column.codes[counted] + 1, minlength=1)[1:])
            if tracked.admit(column.names[code] for code in used.tolist()):
                self.counts.keep_segments(self.counts.tracked)
            rows[tracked.column] = tracked.codes(column)

    def _assign_runs(self, rows: RowColumns, untimed: Bools) -> None:
        if count := int(np.count_nonzero(untimed)):
            where = slice(None) if count == len(rows) else untimed
            rows["run"][where] = time_blocks.runs(self.numbering.untimed_events, count)
            self.numbering.untimed_events += count

    def _count_anonymous(self, rows: RowColumns) -> None:
        self.enter(rows)
        self.counts.add(rows)
        waiting = rows["time"] > self.counts.horizon
        self._note_gone(rows["time"][~waiting])
        if waiting.any():
            held = rows.only(waiting)
            self.cases.write(self.cases.locate(held["digest"]), held)

    def _take_named(self, events: RowColumns) -> tuple[int, Bools]:
        """The number of duplicates, and which events are about a case that had no decision."""
        end, places = self.cases.end, self.cases.locate(events["digest"])
        first = first_events.FirstEvents.among(events, places, self.cases, end)
        duplicates, is_news = 0, first.decisions.copy()
        if first.decisions.any():
            cases = first_events.decided(events.only(first.decisions))
            self.enter(cases)
            self.counts.add(cases)
            self.cases.write(places.compress(first.decisions), cases)
        if first.outcomes.any():
            theirs = places.compress(first.outcomes)
            cases = first_events.labelled(self.cases.columns(theirs), events.only(first.outcomes))
            self.counts.label(cases)
            self.cases.write_labels(theirs, cases)
        if (others := ~(first.decisions | first.outcomes)).any():
            duplicates, is_news[others] = self._join(events.only(others).packed(), places[others])
        return duplicates, is_news

    def _join(self, events: Rows, places: Ints) -> tuple[int, Bools]:
        case_of = np.arange(len(places))
        if not (places[1:] > places[:-1]).all():
            places, case_of = np.unique(places, return_inverse=True)
        before = self.cases.read(places)
        before["heard"] *= before["flags"] != 0  # A closed case's row is used again.
        settings = self.spec.settings
        reading = DecisionSettings(
            settings.accept, not settings.kind.is_self_selected, self._is_disclosed
        )
        joined = join(before, events, case_of, reading)
        after = joined.cases

        if len(joined.newly_decided):
            fresh = pick(after, joined.newly_decided)
            # A case from before a restart stays there, whatever time a repeat gives it.
            was = before["period"][joined.newly_decided]
            fresh["period"][(was >= EARLIER) & (fresh["period"] < EARLIER)] = EARLIER
            self.enter(fresh)
            put(after, joined.newly_decided, fresh)
        # An outcome waits for its decision as long as a decision waits for its outcome.
        parked = np.flatnonzero(~has(after, DECIDED))
        waits_from = np.maximum(after["label_time"][parked], self.marks.as_of)
        # One that is dated in the future would outlive retention.
        now = credible_until()
        waits_from[waits_from > now] = self.marks.as_of if self.marks.as_of > -np.inf else now
        after["time"][parked] = np.where(waits_from > -np.inf, waits_from, np.nan)

        self.counts.add(before, -1)
        self.counts.add(after)
        self.cases.write(places, after)
        self.problems.unmatched += int(is_unmatched(after).sum()) - int(is_unmatched(before).sum())
        (scores, labels), known = count_conflicts(after), count_conflicts(before)
        self.problems.conflicting_scores += scores - known[0]
        self.problems.conflicting_labels += labels - known[1]
        return joined.duplicates, ~has(before, DECIDED)[case_of]

    def _is_disclosed(self, rows: Rows) -> Bools:
        def thresholds(timeline: Timeline) -> Floats:
            by_period = np.array([rule.threshold for rule in timeline.rules])
            return by_period[timeline.periods_at(rows["time"])]

        least = thresholds(self.counts.timeline)
        if (early := rows["time"] < self.marks.since).any():
            least = np.where(early, thresholds(self.counts.earlier), least)
        return facing_scores(rows["score"], self.spec.settings.accept) >= least

    def _close_until(self, moment: float) -> None:
        # A case that is closed can never mature.
        moment = min(moment, self.counts.horizon)
        if moment > self.marks.closed_until:
            for places in self.cases.between(self.marks.closed_until, moment):
                self._close(places, self.cases.read(places))
            self.marks.closed_until = moment

    def _close(self, places: Ints, rows: Rows) -> None:
        self.cases.close(places)
        self._note_gone(rows["time"][has(rows, DECIDED)])

    def _note_gone(self, times: Floats) -> None:
        self.marks.latest_closed = max(self.marks.latest_closed, latest_of(times))
