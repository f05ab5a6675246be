"""Censor a known population, run the real monitor on what is left, and compare with the truth."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Final

import msgspec
import numpy as np

from cfstream.bounds.primitives import rate_interval
from cfstream.errors import CfstreamError
from cfstream.interfaces import spelt
from cfstream.monitor.engine import Engine, MonitorSpec
from cfstream.monitor.setup.baseline import Baseline
from cfstream.monitor.setup.settings import Settings
from cfstream.simulation.cohorts import CohortSimulation
from cfstream.simulation.world import Behaviour, Population, Truth, as_logged, outside
from cfstream.snapshot import ErrorRate, LabelReport, MonitorReport, Status

_BATCH = 1 << 16
RATES: Final = ("precision", "recall", "false_positive_rate")
_LIMITS: Final = {
    "baseline_size": (0, 10**7),
    "arrivals": (1, 10**9),
    "looks": (1, 1000),
    "runs": (1, 10_000),
    "seed": (0, 2**63 - 1),
}


@dataclass(frozen=True, slots=True)
class Experiment:
    settings: Settings
    baseline_size: int
    arrivals: int
    looks: int
    runs: int
    seed: int
    behaviour: Behaviour = field(default_factory=Behaviour)

    def __post_init__(self) -> None:
        for name, (least, most) in _LIMITS.items():
            if not least <= getattr(self, name) <= most:
                raise CfstreamError(f"{spelt(name)} must lie between {least} and {most:,}")

    @property
    def stops(self) -> list[int]:
        """The arrivals at each look: early ones close together, and the last at the end."""
        looks = 1 if self.settings.single_look else self.looks
        shares = np.geomspace(1, 0.01, looks)
        return sorted({max(1, round(self.arrivals * share)) for share in shares})


class LabelLook(msgspec.Struct, frozen=True):
    eta: float
    floor: float
    true_error: float
    """Of the band's midline, at the scores that the snapshot publishes."""


class Look(msgspec.Struct, frozen=True):
    arrivals: int
    status: Status | None
    error_rate: ErrorRate
    labels: dict[str, LabelLook]


class Simulation(msgspec.Struct, frozen=True, kw_only=True):
    """Field names are the JSON names of `cfstream simulate`."""

    schema: int = 1
    truth: Truth
    runs: int
    misses: dict[str, int]
    """For each figure that was published, the runs in which it missed the truth at any look."""
    invalid: int
    """The runs in which an assumption check failed."""
    looks: list[Look]
    """Of the first run."""
    monitor: MonitorReport
    """At the end of the first run."""
    cohorts: CohortSimulation | None = None
    """Of a dated file's own cases, where all the rest is of cases drawn from it."""


def simulate(
    population: Population, experiment: Experiment, progress: Callable[[int], None] = lambda _: None
) -> Simulation:
    """`progress` is told of each further batch of arrivals."""
    truth = population.truth(experiment.settings.threshold)
    misses: Counter[str] = Counter()
    invalid, looks, last = 0, [], None
    for run in range(experiment.runs):
        missed: dict[str, bool] = {}
        for report in _watch(population, experiment, run, progress):
            for figure, is_miss in _judged(report, population, truth):
                missed[figure] = missed.get(figure, False) or is_miss
            if run == 0:
                looks.append(_look(report, population))
                last = report
        misses.update({figure: int(is_miss) for figure, is_miss in missed.items()})
        invalid += not report.valid
    assert last is not None
    return Simulation(
        truth=truth,
        runs=experiment.runs,
        misses=dict(misses),
        invalid=invalid,
        looks=looks,
        monitor=last,
    )


def _watch(
    population: Population, experiment: Experiment, run: int, progress: Callable[[int], None]
) -> Iterator[MonitorReport]:
    rng = np.random.default_rng([experiment.seed, run])
    settings, size = experiment.settings, experiment.baseline_size
    if run:
        # Only the first run's status is shown, and a target costs a forecast at every look.
        settings = msgspec.structs.replace(settings, target_eta=None)
    engine = Engine(
        [MonitorSpec(settings, Baseline(*population.draw(rng, size)) if size else None)]
    )
    arrived = 0
    for stop in experiment.stops:
        while arrived < stop:
            cases = population.draw(rng, min(_BATCH, stop - arrived))
            batch = as_logged(cases, settings, experiment.behaviour, rng)
            engine.ingest(batch, seed=run)
            arrived += len(batch)
            progress(len(batch))
        engine.check()
        yield engine.snapshot().monitors[0]


def _judged(
    report: MonitorReport, population: Population, truth: Truth
) -> Iterator[tuple[str, bool]]:
    """Each published figure, and whether it misses the truth."""
    error = report.error_rate
    if error.lower is not None and error.upper is not None:
        yield "error_rate", outside(truth.error_rate, error.lower, error.upper)
    for label, figures in report.labels.items():
        if figures.band and (cdf := population.cdf(int(label), figures.band.score)) is not None:
            yield "bands", outside(cdf, np.array(figures.band.lower), np.array(figures.band.upper))
            if figures.theorem:
                estimate = np.array(figures.band.estimate, np.float64)
                yield "theorem", bool(np.any(np.abs(estimate - cdf) > figures.theorem.eta))
    for name in RATES:
        rate, true_rate = getattr(report.rates, name, None), getattr(truth, name)
        if rate is not None and true_rate is not None:
            yield name, outside(true_rate, rate.lower, rate.upper)
    if error.labelled_only is not None:
        labelled = report.outcomes.labelled
        wrong = round(error.labelled_only * labelled)
        ordinary = rate_interval(wrong, labelled, report.delta)
        yield "labelled_only", outside(truth.error_rate, ordinary.lower, ordinary.upper)


def _look(report: MonitorReport, population: Population) -> Look:
    labels = {
        label: look
        for label, figures in report.labels.items()
        if (look := _label_look(figures, int(label), population))
    }
    return Look(report.arrivals.total, report.status, report.error_rate, labels)


def _label_look(figures: LabelReport, label: int, population: Population) -> LabelLook | None:
    band, certified = figures.band, figures.certified
    if band is None or certified is None or (cdf := population.cdf(label, band.score)) is None:
        return None
    error = np.abs(np.add(band.lower, band.upper) / 2 - cdf).max(initial=0.0)
    return LabelLook(certified.eta, certified.floor, float(error))
