"""A monitor inside your own Python program."""

import math
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import Any, Protocol, TypeAlias, cast

import msgspec
from numpy.typing import ArrayLike

from cfstream.convert import as_toml, convert
from cfstream.errors import CfstreamError
from cfstream.events.batch import Admission
from cfstream.events.packing import rows_from_bytes, rows_to_bytes
from cfstream.interfaces import PYTHON, using
from cfstream.monitor.checks.score_order import NO_SCORES, UNSORTED, extended
from cfstream.monitor.cohorts.reporter import CohortReporter, Selection
from cfstream.monitor.cohorts.targets.standing import require_amounts
from cfstream.monitor.engine import Engine, MonitorSpec
from cfstream.monitor.setup.baseline import Baseline
from cfstream.monitor.setup.settings import Settings
from cfstream.monitor.state import saved
from cfstream.policy import Policy, PolicyRecord
from cfstream.publish.cohorts.notebook import CohortTable
from cfstream.snapshot import MonitorReport, Snapshot
from cfstream.stream.baseline import read_baseline
from cfstream.stream.decoding.columnar.frames import is_frame
from cfstream.stream.feed import Feed
from cfstream.stream.formats import InputFormat
from cfstream.times import parse_moment


class Frame(Protocol):
    """pandas, polars, Arrow and their like."""

    @property
    def columns(self) -> Any: ...


BaselineSource: TypeAlias = str | os.PathLike[str] | Frame | tuple[ArrayLike, ArrayLike]
Events: TypeAlias = Iterable[Mapping[str, Any]] | Frame | str | os.PathLike[str]

_INPUT_KEYS = InputFormat.__struct_fields__
# Checks grow rarer as the events mount up, so that they take little of the time.
_FIRST_CHECK, _CHECK_GROWTH = 100, 1.5


class Monitor:
    """Rolling error bounds for one classifier. Not safe to share between threads.

    It takes a `Policy` or a `threshold`, and any other key of [[monitor]] or [input] by name.
    `baseline` is a path, a frame, or a pair of scores and labels.

    >>> policy = Policy(threshold=0.5, epsilon=0.2)
    >>> monitor = Monitor(policy, baseline=([0.1, 0.4, 0.6, 0.9], [0, 0, 1, 1]), target_eta=0.1)
    >>> monitor.update(id="a", score=0.8, **policy.decide("a", 0.8))
    >>> monitor.update(id="a", label=1)
    >>> report = monitor.report()
    >>> report.status, report.outcomes.labelled
    ('pending', 1)
    """

    _admission: Admission | None

    @using(PYTHON)
    def __init__(
        self,
        policy: Policy | None = None,
        /,
        *,
        baseline: BaselineSource | None = None,
        **settings: Any,
    ) -> None:
        spelling = {key: settings.pop(key) for key in _INPUT_KEYS if key in settings}
        input_format = _input_format(spelling, "Monitor")
        own = as_toml(settings.pop("baseline_input", None) or {})
        baseline_format = input_format.merged(_input_format(own, "baseline_input"))
        spec = _spec(_with_policy(settings, policy), baseline, baseline_format)
        engine = Engine([spec])
        self._start(engine, Feed(input_format, engine.attributes))
        self._check_at, self._score_range = _FIRST_CHECK, NO_SCORES

    def update(self, event: Mapping[str, Any] | None = None, /, **fields: Any) -> None:
        """Take one decision or outcome. A bad event is counted, and raises CfstreamError."""
        record = fields if event is None else _record(event, fields)
        if self._admission is None or self._feed.is_full:
            self._admission = self._engine.admission()
        is_held = self._feed.hold(record, self._admission, self._check_at)
        if not is_held and (problems := self._take([record])):
            raise CfstreamError(problems[0])

    def update_many(self, events: Events) -> list[str]:
        """Take mappings, a frame or a path. Returns the place and cause of each rejected event.

        If there is any, it also warns.
        """
        problems = self._take(events)
        _warn_of(problems)
        return problems

    @using(PYTHON)
    def snapshot(self, as_of: datetime | date | str | None = None) -> Snapshot:
        """All figures, for the whole, its segments and its window.

        The clock moves to `as_of`, or else to the latest event, and never goes back.
        """
        self._advance(as_of)
        self._engine.look(redate=True)
        return self._engine.with_target_alerts(self._engine.snapshot())

    @using(PYTHON)
    def report(self, as_of: datetime | date | str | None = None) -> MonitorReport:
        """The snapshot's entry for the whole, without the work of the segments."""
        self._advance(as_of)
        self._engine.look(redate=True)
        return self._engine.with_target_alerts(self._engine.snapshot(parts=False)).monitors[0]

    @using(PYTHON)
    def cohorts(
        self,
        as_of: datetime | date | str | None = None,
        *,
        first: datetime | date | str | None = None,
        last: datetime | date | str | None = None,
    ) -> CohortTable:
        """Certified figures about each period's own cases, from `first` to `last` if given.

        A period that `as_of` has passed is taken to have all its decisions.

        >>> monitor = Monitor(threshold=0.5)
        >>> monitor.update(score=0.9, label=0, time="2026-03-04")
        >>> march = monitor.cohorts().monitors[0].cohorts[0]
        >>> march.name, march.figures["bad_rate_accepted"].lower
        ('2026-03', 1.0)
        """
        self._advance(as_of)
        require_amounts(sources := self._engine.cohort_sources())
        report = self._cohorts.report(sources, Selection(*_as_text(first, last)))
        return CohortTable(**msgspec.structs.asdict(report))

    def __getstate__(self) -> dict[str, Any]:
        """In the daemon's own formats, so that a pickle opens in later releases too."""
        (spec,) = self._engine.specs
        baseline = spec.baseline
        return {
            # The counts hold them all. With more here, release 0.1.0 fails before it says why.
            "settings": {"threshold": spec.settings.threshold},
            "baseline": baseline and baseline.to_builtins(),
            "counts": self._engine.dump(),
            "cases": [rows_to_bytes(rows) for _, rows in self._engine.cases(changed_only=False)],
            "check_at": self._check_at,
            "score_range": self._score_range,
            **self._feed.to_builtins(),
        }

    @using(PYTHON)
    def __setstate__(self, state: dict[str, Any]) -> None:
        counts = saved.decode(state["counts"])
        (settings,) = (monitor.saved_settings() for monitor in counts.monitors.values())
        baseline = state["baseline"] and Baseline.from_builtins(state["baseline"])
        cases = ((settings.name, rows_from_bytes(rows, counts.version)) for rows in state["cases"])
        engine = Engine.restore([MonitorSpec(settings, baseline)], state["counts"], cases)
        self._start(engine, Feed.from_builtins(state, engine.attributes))
        self._check_at = state.get("check_at", 0)
        self._score_range = state.get("score_range", UNSORTED)

    def _start(self, engine: Engine, feed: Feed) -> None:
        self._behind, self._feed, self._cohorts = engine, feed, CohortReporter()
        self._admission = None

    @property
    @using(PYTHON)
    def _engine(self) -> Engine:
        """With every event that `update` has held back."""
        self._admission = None
        if (batch := self._feed.release()) is not None:
            self._score_range = extended(self._score_range, batch.score, one_by_one=True)
            _warn_of([str(each) for each in self._behind.ingest(batch).rejections])
        return self._behind

    def _advance(self, as_of: datetime | date | str | None) -> None:
        if as_of is None:
            self._engine.advance()
        else:
            self._engine.advance_to(parse_moment(str(as_of)))
        self._engine.end_backlog()

    def _check_if_due(self, events: int, *, is_sorted: bool = False) -> None:
        if events >= self._check_at:
            if not is_sorted:
                self._behind.check_between_events()
            self._check_at = math.ceil(max(events * _CHECK_GROWTH, _FIRST_CHECK))

    @using(PYTHON)
    def _take(self, events: Events, name: str | None = None, *, checks: bool = True) -> list[str]:
        """The checks run before a call that brings decisions, and never within one.

        Its events may be in any order, and those of a call without decisions complete earlier ones.
        """
        problems: list[str] = []
        engine, earlier = self._engine, self._feed.count
        for batch in self._feed.batches(events, name):
            self._score_range = extended(self._score_range, batch.score, one_by_one=False)
            if checks and batch.has_decisions:
                self._check_if_due(earlier, is_sorted=self._score_range != UNSORTED)
            checks = checks and not len(batch)
            problems += map(str, engine.ingest(batch).rejections)
        return problems


def cohorts(
    decisions: Events,
    outcomes: Events | None = None,
    *,
    policy: Policy | None = None,
    as_of: datetime | date | str | None = None,
    first: datetime | date | str | None = None,
    last: datetime | date | str | None = None,
    **settings: Any,
) -> CohortTable:
    """Certified figures about each period's cases, from frames or paths. See `Monitor`.

    >>> import pandas as pd
    >>> loans = pd.DataFrame({"loan": [1, 2], "score": [0.7, 0.9], "time": "2026-03-04"})
    >>> paid = pd.DataFrame({"loan": [1, 2], "label": [0, 1]})
    >>> table = cohorts(loans, paid, threshold=0.5, fields={"id": "loan"}).to_pandas()
    >>> table.query("cohort == '2026-03' and figure == 'bad_rate_accepted'").upper.tolist()
    [0.5]
    """
    monitor = Monitor(policy, **settings)
    limits = _as_text(first, last)
    monitor._engine.limit_cases(*limits)
    monitor._engine.keep_cohorts_only()
    problems = monitor._take(decisions, "decisions")
    if outcomes is not None:
        problems += monitor._take(outcomes, "outcomes")
    if not monitor._engine.has_cases:
        why = problems[0] if problems else "no event has a score, or none is eligible"
        why += " and decided between first and last" if any(limits) and not problems else ""
        raise CfstreamError(f"there is no usable decision: {why}")
    _warn_of(problems)
    table = monitor.cohorts(as_of, first=first, last=last)
    with using(PYTHON):
        doubts = monitor._engine.warnings + monitor._engine.stream_warnings(table.monitors[0].name)
    for doubt in doubts:
        warnings.warn(doubt, stacklevel=2)
    return table


def _as_text(first: object, last: object) -> tuple[str | None, str | None]:
    return None if first is None else str(first), None if last is None else str(last)


def _warn_of(problems: Sequence[str]) -> None:
    if problems:
        count = f"{len(problems):,} events were" if problems[1:] else "1 event was"
        warnings.warn(
            f"{count} rejected, which makes the bounds wrong if it has anything to do with scores "
            f"or labels. The first: {problems[0]}",
            stacklevel=3,
        )


def _input_format(given: Any, place: str) -> InputFormat:
    if isinstance(given, Mapping) and isinstance(labels := given.get("labels"), Mapping):
        given = {**given, "labels": {str(key): words for key, words in labels.items()}}
    return convert(as_toml(given), InputFormat, place, Path())


def _record(event: Mapping[str, Any], fields: dict[str, Any]) -> dict[str, Any]:
    try:
        return {**event, **fields}
    except TypeError:
        raise CfstreamError(f"an event must be a mapping, not {type(event).__name__}") from None


def _with_policy(settings: dict[str, Any], policy: Policy | None) -> dict[str, Any]:
    if policy is None:
        return settings
    if not isinstance(policy, Policy):
        raise CfstreamError("Monitor takes a Policy first; give a threshold as threshold=…")
    names = PolicyRecord.__struct_fields__
    if repeated := [name for name in names if name in settings]:
        raise CfstreamError(f"{repeated[0]} is given by the policy already")
    return settings | {name: getattr(policy, name) for name in names}


def _spec(
    given: dict[str, Any], baseline: BaselineSource | None, input_format: InputFormat
) -> MonitorSpec:
    settings = convert(as_toml(given), Settings, "Monitor", Path(), also=_INPUT_KEYS)
    if baseline is None:
        return MonitorSpec(settings)
    if isinstance(baseline, str | os.PathLike) or is_frame(baseline):
        return MonitorSpec(settings, read_baseline(baseline, input_format, settings.segment_fields))
    return MonitorSpec(settings, Baseline.of(cast(Any, baseline)))
