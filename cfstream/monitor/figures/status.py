"""Whether the target is met, and if not, what stands in its way."""

import math
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from cfstream.bounds.certified import certify_cdf, certify_error_rate, forecast_eta
from cfstream.bounds.evidence import Evidence, Sample
from cfstream.bounds.papers.theorems import nominal_bound
from cfstream.bounds.results import ErrorRateBound
from cfstream.monitor.figures.evidence import region_counts
from cfstream.monitor.figures.scope import Scope
from cfstream.monitor.figures.self_selected import self_selected_wait
from cfstream.monitor.setup.settings import Settings
from cfstream.monitor.spec import guarantee_of
from cfstream.snapshot import ErrorRate, LabelReport, Status

_LEAST_TO_FORECAST = 100
_GREATEST_GROWTH = 4096
_FORECAST_STEPS = 7


class TargetedFigure(NamedTuple):
    """A figure that the target applies to."""

    label: str | None
    """None for half the error-rate interval's width."""
    eta: float
    floor: float
    reachable: float


def readings(
    settings: Settings, labels: dict[str, LabelReport], error: ErrorRate
) -> list[TargetedFigure]:
    found = []
    for label, report in labels.items():
        if settings.method == "theorem" and (theorem := report.theorem):
            found.append(TargetedFigure(label, theorem.eta, theorem.floor, theorem.floor))
        elif certified := report.certified:
            found.append(TargetedFigure(label, certified.eta, certified.floor, certified.reachable))
    if certified := error.certified:
        found.append(TargetedFigure(None, certified.eta, certified.floor, certified.reachable))
    return found


def status_of(found: list[TargetedFigure], target: float | None, *, valid: bool) -> Status | None:
    if not valid:
        return "invalid"
    if target is None or not found:
        return None
    if all(reading.eta <= target for reading in found):
        return "met"
    if any(reading.floor > target for reading in found):
        return "blocked"
    return "stalled" if any(reading.reachable > target for reading in found) else "pending"


def judged_labels(settings: Settings) -> tuple[int, ...]:
    """Without bands there is one figure for both labels: half the error rate's interval."""
    return (0, 1) if settings.kind.has_bands else (0,)


def judged_eta(evidence: Evidence, label: int, settings: Settings) -> float:
    """The η that sets the status, for evidence that is a forecast."""
    if not settings.kind.has_bands:
        interval = _error_bound(evidence, settings).interval
        return float(interval.upper - interval.lower) / 2
    if settings.method == "theorem" and (counts := region_counts(evidence, label)):
        return nominal_bound(counts, settings.delta / 2).eta
    return forecast_eta(evidence, label, guarantee_of(settings))


def missing_labels_matter(settings: Settings, evidence: Evidence, target: float) -> bool:
    """Whether they, and not the summary's resolution, are most of what keeps the target away."""

    def known(sample: Sample) -> Sample:
        return replace(sample, unknown=sample.unknown.changed(np.zeros_like))

    periods = tuple(period.with_samples(known) for period in evidence.periods)
    without = greatest("reachable", replace(evidence, periods=periods), settings)
    return without <= max(target, greatest("reachable", evidence, settings) / 2)


def greatest(part: Literal["floor", "reachable"], evidence: Evidence, settings: Settings) -> float:
    """Among the figures that are judged. The floor lacks what the declines of people add."""
    if not settings.kind.has_bands:
        return getattr(_error_bound(evidence, settings), part) or 0.0
    bounds = (certify_cdf(evidence, y, guarantee_of(settings)) for y in (0, 1))
    return max(float(getattr(bound, part)) for bound in bounds)


def arrivals_to_target(scope: Scope, target: float) -> int | None:
    """A forecast of the further mature arrivals needed, if they resemble those so far."""
    settings, evidence = scope.spec.settings, scope.evidence
    so_far = evidence.periods[-1].arrivals.total
    if so_far < _LEAST_TO_FORECAST:
        return None
    if settings.kind.is_self_selected:
        wait = self_selected_wait(scope, target)
        return None if wait is None else two_digits(wait)

    def is_met(growth: float) -> bool:
        future = evidence.scaled(growth)
        return all(judged_eta(future, y, settings) <= target for y in judged_labels(settings))

    low, high = 1.0, float(_GREATEST_GROWTH)
    for _ in range(_FORECAST_STEPS):
        middle = math.sqrt(low * high)
        low, high = (low, middle) if is_met(middle) else (middle, high)
    return None if high == _GREATEST_GROWTH else two_digits(so_far * (high - 1))


def two_digits(count: float) -> int:
    """Rounded up, so that a forecast does not look exact."""
    unit = 10 ** max(0, math.floor(math.log10(max(count, 1))) - 1)
    return int(math.ceil(count / unit) * unit)


def _error_bound(evidence: Evidence, settings: Settings) -> ErrorRateBound:
    bound = certify_error_rate(evidence, guarantee_of(settings))
    assert bound is not None, "only a stratified baseline has none"
    return bound
