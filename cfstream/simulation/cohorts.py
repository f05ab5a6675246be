"""Censor a dated file in its own order, and set each cohort's intervals beside its truth."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import msgspec
import numpy as np

from cfstream.arrays import Bools
from cfstream.bounds.cohort.figure import Figure
from cfstream.errors import CfstreamError
from cfstream.events.batch import Batch
from cfstream.events.fields import DATE_CEILING
from cfstream.interfaces import spelt
from cfstream.monitor.cohorts.records import Cohort, MonitorCohorts
from cfstream.monitor.cohorts.reporter import CohortReporter, Selection
from cfstream.monitor.engine import Engine, MonitorSpec
from cfstream.monitor.setup.settings import Settings
from cfstream.simulation.cohort_truth import KnownCases, rows_by_period
from cfstream.simulation.world import Behaviour, as_logged, outside
from cfstream.times import DAY

_BATCH = 1 << 16


class JudgedCohort(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    cases: int
    valid: bool
    figures: dict[str, Figure | None]
    """Of the first run, as is `valid`."""
    truth: dict[str, float | None]
    missed: dict[str, float]
    """For each figure, the share of its intervals over all runs that missed the truth."""


class Coverage(msgspec.Struct, frozen=True, kw_only=True):
    """One figure over every cohort and run."""

    intervals: int
    misses: int
    worst_cohort: str | None
    worst_share: float
    median_half_width: float


class CohortSimulation(msgspec.Struct, frozen=True, kw_only=True):
    """Field names are the JSON names of `cfstream simulate`."""

    cohort: str
    runs: int
    invalid: int
    """How often a cohort's coin failed its check, over all runs."""
    cohorts: list[JudgedCohort]
    overall: JudgedCohort
    coverage: dict[str, Coverage]


@dataclass(slots=True)
class _Tally:
    misses: int = 0
    half_widths: list[float] = field(default_factory=list)

    @property
    def share(self) -> float:
        return self.misses / len(self.half_widths)


class _Verdict(NamedTuple):
    figure: str
    missed: bool
    half_width: float


def simulate_cohorts(
    cases: Batch,
    settings: Settings,
    behaviour: Behaviour,
    *,
    runs: int,
    seed: int,
    progress: Callable[[int], None] = lambda _: None,
) -> CohortSimulation:
    """Every run has the same cases, each with its label and some with a time, and new coins."""
    days = np.where(cases.dated == DATE_CEILING, np.ceil(cases.time / DAY), cases.time // DAY)
    rows = rows_by_period(days, settings.cohort) | {"overall": np.arange(len(cases))}
    bad_label = int(settings.accept == "below")
    known = {
        name: KnownCases(cases.score[at], cases.label[at] == 1, settings.threshold, bad_label)
        for name, at in rows.items()
    }
    tallies: dict[str, dict[str, _Tally]] = {name: defaultdict(_Tally) for name in rows}
    first: list[tuple[Cohort, dict[str, float | None]]] = []
    invalid = 0
    for run in range(runs):
        rng = np.random.default_rng([seed, run, 1])
        logged = as_logged((cases.score, cases.label), settings, behaviour, rng)
        report = _report(replace(logged, time=cases.time, dated=cases.dated), settings)
        invalid += sum(not cohort.valid for cohort in report.cohorts)
        # An audit asks for a label and accepts nobody.
        let_in = (logged.explored == 1) & (not settings.kind.is_self_selected)
        for cohort in filter(None, (*report.cohorts, report.overall)):
            truth = _truth(known[cohort.name], let_in[rows[cohort.name]])
            for verdict in _judged(cohort, known[cohort.name], truth):
                tally = tallies[cohort.name][verdict.figure]
                tally.misses += verdict.missed
                tally.half_widths.append(verdict.half_width)
            if run == 0:
                first.append((cohort, truth))
        progress(len(cases))
    *cohorts, overall = (
        JudgedCohort(
            name=cohort.name,
            cases=cohort.cases.all,
            valid=cohort.valid,
            figures={name: cohort.figures[name] for name in truth},
            truth=truth,
            missed={name: tally.share for name, tally in tallies[cohort.name].items()},
        )
        for cohort, truth in first
    )
    del tallies["overall"]
    return CohortSimulation(
        cohort=settings.cohort,
        runs=runs,
        invalid=invalid,
        cohorts=cohorts,
        overall=overall,
        coverage=_coverage(tallies),
    )


def _report(logged: Batch, settings: Settings) -> MonitorCohorts:
    engine = Engine([MonitorSpec(msgspec.structs.replace(settings, target_eta=None))])
    for start in range(0, len(logged), _BATCH):
        if rejections := engine.ingest(logged[start : start + _BATCH]).rejections:
            raise CfstreamError(f"{rejections[0]} ({spelt('cohort')} none leaves the times unread)")
    # The file is whole, so its last period has all its cases too.
    engine.advance_to(math.inf)
    engine.end_backlog()
    return CohortReporter().report(engine.cohort_sources(), Selection(segments=False)).monitors[0]


def _truth(known: KnownCases, let_in: Bools) -> dict[str, float | None]:
    return known.figures | {"booked_bad_rate": known.bad_rate(known.accepted | let_in)}


def _judged(
    cohort: Cohort, known: KnownCases, truth: dict[str, float | None]
) -> Iterator[_Verdict]:
    pairs = [(name, cohort.figures[name], value) for name, value in truth.items()]
    for band in cohort.bands:
        values = known.band(band.start, band.end)
        pairs += [(f"band_{name}", getattr(band, name), value) for name, value in values.items()]
    for name, figure, value in pairs:
        if figure is not None and value is not None:
            missed = outside(value, figure.lower, figure.upper)
            yield _Verdict(name, missed, (figure.upper - figure.lower) / 2)
    for label, limits in cohort.labels.items():
        if limits and (cdf := known.cdf(int(label), np.array(limits.score))) is not None:
            missed = outside(cdf, np.array(limits.lower), np.array(limits.upper))
            yield _Verdict(f"cdf_{label}", missed, limits.eta)


def _coverage(tallies: dict[str, dict[str, _Tally]]) -> dict[str, Coverage]:
    by_figure: dict[str, dict[str, _Tally]] = defaultdict(dict)
    for cohort, figures in tallies.items():
        for figure, tally in figures.items():
            by_figure[figure][cohort] = tally
    coverage = {}
    for figure, cohorts in by_figure.items():
        name, worst = max(cohorts.items(), key=lambda pair: pair[1].share)
        half_widths = np.concatenate([tally.half_widths for tally in cohorts.values()])
        coverage[figure] = Coverage(
            intervals=len(half_widths),
            misses=sum(tally.misses for tally in cohorts.values()),
            worst_cohort=name if worst.misses else None,
            worst_share=worst.share,
            median_half_width=float(np.median(half_widths)),
        )
    return coverage
