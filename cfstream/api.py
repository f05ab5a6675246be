"""A monitor inside your own Python program."""

import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from cfstream.convert import as_toml, convert
from cfstream.errors import CfstreamError
from cfstream.events.batch import Batch
from cfstream.events.packing import rows_from_bytes, rows_to_bytes
from cfstream.monitor.cohorts.records import CohortReport
from cfstream.monitor.cohorts.reporter import CohortReporter, Selection
from cfstream.monitor.cohorts.targets.standing import require_amounts
from cfstream.monitor.engine import Engine, MonitorSpec
from cfstream.monitor.setup.baseline import Baseline
from cfstream.monitor.setup.settings import Settings
from cfstream.monitor.state import saved
from cfstream.policy import Policy, PolicyRecord
from cfstream.snapshot import MonitorReport, Snapshot
from cfstream.stream.baseline import read_baseline
from cfstream.stream.decoding import JsonDecoder
from cfstream.stream.decoding.times import NO_ZONE
from cfstream.stream.formats import InputFormat
from cfstream.times import parse_moment

BaselineSource: TypeAlias = str | os.PathLike[str] | tuple[ArrayLike, ArrayLike]

_BATCH = 8192
_GIVE_A_ZONE = "has no zone; give it one, as datetime's tzinfo or pandas's tz_localize does"


class Monitor:
    """Rolling error bounds for one classifier. Not safe to share between threads.

    It takes a `Policy` or a `threshold`, and any other setting of a [[monitor]] table by name.
    `baseline` is a file, or a pair of scores and labels.

    >>> policy = Policy(threshold=0.5, epsilon=0.2)
    >>> monitor = Monitor(policy, baseline=([0.1, 0.4, 0.6, 0.9], [0, 0, 1, 1]), target_eta=0.1)
    >>> monitor.update(id="a", score=0.8, **policy.decide("a", 0.8))
    >>> monitor.update(id="a", label=1)
    >>> report = monitor.report()
    >>> report.status, report.outcomes.labelled
    ('pending', 1)
    """

    def __init__(
        self,
        policy: Policy | None = None,
        /,
        *,
        baseline: BaselineSource | None = None,
        **settings: Any,
    ) -> None:
        spec = _spec(_with_policy(settings, policy), baseline)
        self._engine = Engine([spec])
        self._decoder = JsonDecoder(InputFormat(), self._engine.attributes)
        self._cohorts = CohortReporter()
        self._seen = 0

    def update(self, event: Mapping[str, Any] | None = None, /, **fields: Any) -> None:
        """Take one decision or outcome. A bad event is counted, and raises CfstreamError."""
        if problems := self.update_many([fields if event is None else _record(event, fields)]):
            raise CfstreamError(problems[0])

    def update_many(self, events: Iterable[Mapping[str, Any]]) -> list[str]:
        """Take many, or a pandas DataFrame. Returns the place and cause of each rejected one."""
        problems: list[str] = []
        # A later frame may go on with a count of seconds that an earlier one began.
        whole = hasattr(events, "to_dict") and not self._seen
        remaining = iter(events.to_dict("records") if hasattr(events, "to_dict") else events)
        while records := list(islice(remaining, _BATCH)):
            problems += map(str, self._engine.ingest(self._decoded(records, whole)).rejections)
        return [problem.replace(NO_ZONE, _GIVE_A_ZONE) for problem in problems]

    def snapshot(self, as_of: datetime | date | str | None = None) -> Snapshot:
        """All figures, for the whole, its segments and its window.

        The clock moves to `as_of`, or else to the latest event, and never goes back.
        """
        self._advance(as_of)
        return self._engine.with_target_alerts(self._engine.snapshot())

    def report(self, as_of: datetime | date | str | None = None) -> MonitorReport:
        """The snapshot's entry for the whole."""
        return self.snapshot(as_of).monitors[0]

    def cohorts(
        self,
        as_of: datetime | date | str | None = None,
        *,
        first: datetime | date | str | None = None,
        last: datetime | date | str | None = None,
    ) -> CohortReport:
        """Certified figures about each period's own cases, from `first` to `last` if given.

        A period that `as_of` has passed is taken to have all its decisions.

        >>> monitor = Monitor(threshold=0.5)
        >>> monitor.update(score=0.9, label=0, time="2026-03-04")
        >>> march = monitor.cohorts().monitors[0].cohorts[0]
        >>> march.name, march.figures["bad_rate_accepted"].lower
        ('2026-03', 1.0)
        """
        self._advance(as_of)
        require_amounts(self._engine.cohort_sources())
        limits = (None if limit is None else str(limit) for limit in (first, last))
        return self._cohorts.report(
            self._engine.cohort_sources(), Selection(next(limits), next(limits))
        )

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
            "seen": self._seen,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        counts = saved.decode(state["counts"])
        (settings,) = (monitor.saved_settings() for monitor in counts.monitors.values())
        baseline = state["baseline"] and Baseline.from_builtins(state["baseline"])
        cases = ((settings.name, rows_from_bytes(rows, counts.version)) for rows in state["cases"])
        self._engine = Engine.restore([MonitorSpec(settings, baseline)], state["counts"], cases)
        self._decoder = JsonDecoder(InputFormat(), self._engine.attributes)
        self._cohorts = CohortReporter()
        self._seen = state["seen"]

    def _advance(self, as_of: datetime | date | str | None) -> None:
        if as_of is None:
            self._engine.advance()
        else:
            self._engine.advance_to(parse_moment(str(as_of)))
        self._engine.check()

    def _decoded(self, records: Sequence[Mapping[str, Any]], whole: bool) -> Batch:
        places = np.arange(self._seen + 1, self._seen + len(records) + 1)
        batch = self._decoder.records(records, "event", places, whole)
        self._seen += len(records)
        return batch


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


def _spec(given: dict[str, Any], baseline: BaselineSource | None) -> MonitorSpec:
    settings = convert(as_toml(given), Settings, "Monitor", Path())
    if baseline is None:
        return MonitorSpec(settings)
    if isinstance(baseline, str | os.PathLike):
        attributes = settings.segment_fields
        return MonitorSpec(settings, read_baseline(baseline, InputFormat(), attributes))
    return MonitorSpec(settings, Baseline.of(baseline))
