"""A monitor as configured: its settings and its baseline, and what follows from the two."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from cfstream.arrays import Floats, Ternary
from cfstream.bounds.evidence import Guarantee
from cfstream.errors import CfstreamError
from cfstream.monitor.joining.case_kinds import parts
from cfstream.monitor.setup.baseline import Baseline, baseline_warnings
from cfstream.monitor.setup.oriented_policy import facing_label, facing_labels, facing_scores
from cfstream.monitor.setup.settings import Settings

ScoresByLabel: TypeAlias = tuple[Floats, Floats]
"""The sorted scores of the bad cases and of the good ones, facing the rule's way."""

_PERHAPS_MONTHS = re.compile(r" *([1-9]|1[0-28]|24|36) ?m *")


@dataclass(frozen=True)
class MonitorSpec:
    settings: Settings
    baseline: Baseline | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        settings, where = self.settings, f'monitor "{self.settings.name}"'
        if self.baseline is None:
            if settings.method == "theorem":
                raise CfstreamError(f'{where}: method = "theorem" needs a baseline')
            if settings.stratified_baseline:
                raise CfstreamError(f"{where}: stratified_baseline needs a baseline")
        elif not settings.kind.has_bands:
            raise CfstreamError(f"{where}: a {settings.kind.name} monitor takes no baseline")

    @cached_property
    def guarantee(self) -> Guarantee:
        return guarantee_of(self.settings)

    @cached_property
    def parts(self) -> NDArray[np.uint8]:
        silent = self.settings.missing_label
        facing = None if silent is None else facing_label(silent, self.settings.accept)
        # Where silence is an outcome, a silent case may have been explored after all.
        return parts(
            self.settings.labels_complete and silent is None, facing, self.settings.verdict_labels
        )

    @cached_property
    def fingerprint(self) -> str | None:
        return None if self.baseline is None else self.baseline.fingerprint()

    @cached_property
    def scores(self) -> ScoresByLabel | None:
        if self.baseline is None:
            return None
        return self._by_label(self.baseline.score, self.baseline.label)

    @cached_property
    def segment_scores(self) -> dict[str, dict[str, ScoresByLabel]]:
        """By field and value."""
        return {by: self._scores_by(by) for by in self.settings.segment_fields}

    def _scores_by(self, by: str) -> dict[str, ScoresByLabel]:
        baseline = self.baseline
        if baseline is None or by not in baseline.attributes:
            return {}
        column = baseline.attributes[by]
        order = np.argsort(column.codes, kind="stable")
        starts = np.searchsorted(column.codes[order], np.arange(len(column.names) + 1))
        members = zip(column.names, np.split(order, starts)[1:], strict=False)
        return {
            name: self._by_label(baseline.score[rows], baseline.label[rows])
            for name, rows in members
            if len(rows)
        }

    @cached_property
    def warnings(self) -> list[str]:
        settings = self.settings
        warnings = [] if self.baseline is None else baseline_warnings(self.baseline, settings)
        warnings += [
            f'The baseline has no "{by}" field, so the segments are monitored without one.'
            for by, scores in self.segment_scores.items()
            if self.baseline is not None and not scores
        ]
        if settings.missing_label is not None and settings.maturity is None:
            warnings.append(
                f"missing_label counts every case without a label as {settings.missing_label} at "
                "once. Unless all outcomes are already in, set maturity too, or the bounds are "
                "wrong."
            )
        if settings.labels_complete and settings.missing_label is not None:
            warnings.append(
                "labels_complete is ignored, since missing_label says that some explored cases "
                "get no label. Log `explored` with each decision instead."
            )
        elif settings.labels_complete and settings.maturity is None:
            warnings.append(
                "labels_complete takes a case with neither `explored` nor a label as declined. "
                "Unless all outcomes are already in, set maturity too, or the bounds are wrong."
            )
        for name in ("maturity", "window", "retention"):
            if months := _PERHAPS_MONTHS.fullmatch(getattr(settings, name) or ""):
                count = int(months[1])
                warnings.append(
                    f'{name} = "{count}m" is minutes. For months write "{30 * count}d", and for '
                    f'minutes without this warning "{60 * count}s".'
                )
        if settings.stratified_baseline and settings.prevalence is None:
            warnings.append(
                "A baseline that was sampled for each label says nothing about how common the "
                "labels are. Set prevalence to get an interval for the error rate."
            )
        return warnings

    def _by_label(self, scores: Floats, labels: Ternary) -> ScoresByLabel:
        scores = facing_scores(scores, self.settings.accept)
        labels = facing_labels(labels, self.settings.accept)
        return np.sort(scores[labels == 0]), np.sort(scores[labels == 1])


def guarantee_of(settings: Settings) -> Guarantee:
    return Guarantee(
        delta=settings.delta,
        single_look=settings.single_look,
        fixed_cutoffs=settings.fixed_cutoffs,
        drift_tolerance=settings.drift_tolerance,
        monotone=settings.monotone,
        retrained=settings.retrained,
    )
