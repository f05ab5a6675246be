"""What the review shows of one monitor's cohorts."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from cfstream.monitor.cohorts.records import Cohort, MonitorCohorts
from cfstream.monitor.cohorts.reporter import CohortReporter, Selection
from cfstream.monitor.cohorts.source import CohortSource
from cfstream.monitor.setup.oriented_policy import OrientedPolicy
from cfstream.monitor.setup.settings import DatedPolicy, Settings
from cfstream.planning.cohorts.results import CohortPlan
from cfstream.publish.review.terms import Vocabulary
from cfstream.stream.formats import LabelValues

_SPANS = (3, 12)


@dataclass(frozen=True, slots=True)
class Provenance:
    """Where the figures come from."""

    sources: Sequence[str] = ()
    live: bool = False
    """A daemon serves the page, and so can work out any span."""
    rejected: Mapping[str, int] = field(default_factory=dict)
    """The causes that are known, with their counts."""
    shared: bool = False
    """The counts of events take in monitors that are not shown."""


@dataclass(frozen=True, slots=True)
class CohortMaterial:
    monitor: MonitorCohorts
    spans: Mapping[str, Cohort]
    """Several cohorts together, by the name that the page gives them."""
    settings: Settings
    terms: Vocabulary
    scheduled: DatedPolicy | None = None
    """Exploration that is in the config, and has yet to begin."""
    plans: Sequence[CohortPlan] = ()
    """For blocked targets, and for the next cohort's budget."""

    @classmethod
    def gather(
        cls,
        reporter: CohortReporter,
        source: CohortSource,
        labels: LabelValues,
        selection: Selection,
        most_segments: int | None = None,
    ) -> "CohortMaterial":
        """Past `most_segments` in all cohorts together, only the latest cohorts get theirs."""

        def report(
            first: str | None, *, segments: bool, latest: int | None = None
        ) -> MonitorCohorts:
            asked = Selection(first, selection.last, latest, segments)
            return reporter.report([source], asked).monitors[0]

        monitor = report(selection.first, segments=False)
        each, spans = source.segment_count * bool(selection.segments), {}
        finished = [cohort.name for cohort in monitor.cohorts if cohort.state == "final"]
        for size in (size for size in _SPANS if size < len(finished)):
            asked = Selection(finished[-size], finished[-1], segments=False)
            if together := reporter.report([source], asked).monitors[0].overall:
                name = f"{finished[-size]} to {finished[-1]}"
                spans[name] = replace(together, name=name)
        if each and most_segments is not None and each * len(monitor.cohorts) > most_segments:
            latest = report(selection.first, segments=True, latest=max(most_segments // each, 2))
            monitor = _with_segments(monitor, latest.cohorts)
        elif each:
            monitor = report(selection.first, segments=True)
        last = source.settings.timeline()[-1]
        is_due = last.start > source.as_of and OrientedPolicy.of(last.policy).epsilon > 0
        terms = Vocabulary.of(source.settings, labels)
        return cls(monitor, spans, source.settings, terms, last if is_due else None)

    def with_plans(self, plans: Iterable[CohortPlan]) -> "CohortMaterial":
        return dataclasses.replace(self, plans=tuple(plans))


def _with_segments(monitor: MonitorCohorts, latest: Sequence[Cohort]) -> MonitorCohorts:
    known = {cohort.name: cohort for cohort in latest}
    note = f"Only the latest {len(latest)} cohorts have segments here. Choose a span for others."
    cohorts = tuple(known.get(cohort.name, cohort) for cohort in monitor.cohorts)
    return replace(monitor, cohorts=cohorts, notes=(*monitor.notes, note))
