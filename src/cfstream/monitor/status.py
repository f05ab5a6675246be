"""Whether the target is met, and if not, what stands in its way."""

import math
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from cfstream.bounds.certified import certify_cdf, certify_error_rate
from cfstream.bounds.evidence import Evidence, Sample
from cfstream.bounds.theorems import nominal_bound
from cfstream.monitor.evidence import region_counts
from cfstream.monitor.settings import Settings
from cfstream.monitor.snapshot import ErrorRate, LabelReport, Status
from cfstream.monitor.spec import guarantee_of

_LEAST_TO_FORECAST = 100
_GREATEST_GROWTH = 4096
_FORECAST_STEPS = 7


class Reading(NamedTuple):
    """A figure that the target applies to."""

    label: str | None
    """None for half the error-rate interval's width."""
    eta: float
    floor: float
    reachable: float


def readings(settings: Settings, labels: dict[str, LabelReport], error: ErrorRate) -> list[Reading]:
    found = []
    for label, report in labels.items():
        if settings.method == "theorem" and (theorem := report.theorem):
            found.append(Reading(label, theorem.eta, theorem.floor, theorem.floor))
        elif certified := report.certified:
            found.append(Reading(label, certified.eta, certified.floor, certified.reachable))
    if certified := error.certified:
        found.append(Reading(None, certified.eta, certified.floor, certified.reachable))
    return found


def status_of(found: list[Reading], target: float | None, *, valid: bool) -> Status | None:
    if not valid:
        return "invalid"
    if target is None or not found:
        return None
    if all(reading.eta <= target for reading in found):
        return "met"
    if any(reading.floor > target for reading in found):
        return "blocked"
    return "stalled" if any(reading.reachable > target for reading in found) else "pending"


def deciding(
    settings: Settings, evidence: Evidence, figure: Literal["eta", "reachable"] = "eta"
) -> float:
    """The greatest of the figures that set the status, for evidence that may be a forecast."""
    guarantee = guarantee_of(settings)
    if not settings.has_bands:
        error = certify_error_rate(evidence, guarantee)
        assert error is not None
        half_width = (error.interval.upper - error.interval.lower) / 2
        return float(half_width if figure == "eta" else error.reachable or 0.0)
    figures = []
    for label in (0, 1):
        counts = region_counts(evidence, label) if settings.method == "theorem" else None
        if counts is None:
            figures.append(getattr(certify_cdf(evidence, label, guarantee), figure))
        else:
            theorem = nominal_bound(counts, settings.delta / 2)
            figures.append(theorem.eta if figure == "eta" else theorem.floor)
    return float(max(figures))


def missing_labels_matter(settings: Settings, evidence: Evidence, target: float) -> bool:
    """Whether they, and not the summary's resolution, are most of what keeps the target away."""

    def known(sample: Sample) -> Sample:
        return replace(sample, unknown=sample.unknown.changed(np.zeros_like))

    periods = tuple(
        replace(
            period,
            explored=known(period.explored),
            disclosed=known(period.disclosed),
            disclosed_fair=known(period.disclosed_fair),
        )
        for period in evidence.periods
    )
    without = deciding(settings, replace(evidence, periods=periods), "reachable")
    return without <= max(target, deciding(settings, evidence, "reachable") / 2)


def arrivals_to_target(settings: Settings, evidence: Evidence, target: float) -> int | None:
    """A forecast of the further mature arrivals needed, if they resemble those so far."""
    so_far = evidence.periods[-1].arrivals.total
    if so_far < _LEAST_TO_FORECAST or settings.feedback != "censored":
        return None

    def is_met(growth: float) -> bool:
        return deciding(settings, evidence.scaled(growth)) <= target

    low, high = 1.0, float(_GREATEST_GROWTH)
    for _ in range(_FORECAST_STEPS):
        middle = math.sqrt(low * high)
        low, high = (low, middle) if is_met(middle) else (middle, high)
    return None if high == _GREATEST_GROWTH else two_digits(so_far * (high - 1))


def two_digits(count: float) -> int:
    """Rounded up, so that a forecast does not look exact."""
    unit = 10 ** max(0, math.floor(math.log10(max(count, 1))) - 1)
    return int(math.ceil(count / unit) * unit)
