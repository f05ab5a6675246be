"""What a reader should know about a whole monitor's figures."""

import math
from collections.abc import Iterator

from cfstream.monitor import columns, figures
from cfstream.monitor.durations import format_moment
from cfstream.monitor.ledger import Ledger
from cfstream.monitor.routing import Part, Role
from cfstream.monitor.scope import Scope
from cfstream.monitor.settings import Settings
from cfstream.monitor.snapshot import Outcomes

_WORRYING_SHARE = 0.01
_ENOUGH_TO_TELL = 100
# An export of accepted cases has a few on the declined side: those that a person let through.
_MOST_OVERRIDES = 0.1

WINDOW_NOTE = (
    "A window's bounds are valid for one look, not for watching: read again and again, they will "
    "miss sooner or later. To follow the model over time, use the cohorts (cfstream cohorts)."
)


def notes(ledger: Ledger, scope: Scope) -> Iterator[str]:
    spec, marks, counts = ledger.spec, ledger.marks, ledger.counts
    settings = spec.settings
    yield from stream_warnings(scope, marks.unmatched)
    yield from spec.warnings
    outcomes = figures.outcomes(scope, marks.unmatched)
    if outcomes.thinned:
        yield _thinned(scope, outcomes.thinned)
    if unused := outcomes.unused:
        yield (
            f"{unused:,} labels are kept out of the bounds, because neither the threshold "
            "nor the exploration coin chose their cases. If those were explored at random, set "
            "epsilon and log `explored`."
        )
    if counts.roster.overflowed:
        yield (
            f'"{settings.segment_by}" has more than max_segments = {settings.max_segments:,} '
            "values. The others count in the whole only."
        )
    if settings.segment_by and scope.totals.any() and not counts.roster.names:
        yield f'No decision has had a "{settings.segment_by}" field to segment by.'
    if settings.sample < 1:
        yield f"All counts are of a sample of {settings.sample * 100:g}% of the cases."
    if marks.since > -math.inf:
        untimed = " Cases without a time count if they were read after restart was set."
        restart = format_moment(math.floor(marks.since))
        yield f"Counting restarted at {restart}.{untimed * marks.has_untimed}"
    if settings.restart is not None and counts.summary.arrivals:
        yield (
            "If the restart date was picked after looking at the cases that follow it, or at "
            "figures or alerts about them, these figures have no guarantee. A date that was set "
            "in advance, or by an outside event such as a release, keeps it."
        )
    for start, _ in counts.timeline.periods[ledger.period + 1 :][:1]:
        yield f"The policy is due to change at {format_moment(start)}, by event time."


def stream_warnings(scope: Scope, unmatched: int) -> Iterator[str]:
    """Signs that the events are not what the settings take them for."""
    settings, outcomes = scope.spec.settings, figures.outcomes(scope, unmatched)
    if outcomes.unmatched > _WORRYING_SHARE * (outcomes.labelled + outcomes.missing):
        yield _unmatched(settings, outcomes)
    if settings.feedback != "censored":
        return
    if _lacks_declined_cases(scope):
        yield (
            "No declined case has been seen, so the events look like accepted cases only. Log "
            "every decision, the declined too, or the bounds are wrong: they describe the "
            "accepted, not all arrivals."
        )
    if outcomes.unused >= _ENOUGH_TO_TELL and not scope.totals @ (
        columns.DISCLOSED & columns.HAS_LABEL
    ):
        yield (
            "Every label lies on the declined side of the threshold. Check threshold, and whether "
            f'accept is really "{settings.accept}".'
        )
    elif outcomes.labelled >= _ENOUGH_TO_TELL and not scope.totals @ columns.HAS_LABEL:
        yield (
            f"No outcome has been seen: missing_label made all {outcomes.labelled:,} labels "
            f"{settings.missing_label}. If outcomes exist and are not being read, the bounds are "
            "wrong."
        )


def _thinned(scope: Scope, thinned: int) -> str:
    part = scope.spec.parts[columns.KIND]
    labelled = columns.EXPLORATION & columns.MATURE & ((part == Part.BAD) | (part == Part.GOOD))
    return (
        f"{thinned:,} of {int(scope.totals @ labelled):,} explored labels are set aside, which "
        "widens these figures. They need one chance of exploration for all cases, so likelier "
        "cases are thinned at random to the least chance. `cfstream cohorts` uses every label."
    )


def _lacks_declined_cases(scope: Scope) -> bool:
    arrivals, declined_side = scope.totals.sum(), ~columns.DISCLOSED
    not_accepted = (columns.ROLE != Role.CHOSEN) & (columns.ROLE != Role.OVERRIDE)
    return bool(
        arrivals >= _ENOUGH_TO_TELL
        and scope.totals @ declined_side <= _MOST_OVERRIDES * arrivals
        and not scope.totals @ (declined_side & not_accepted & ~columns.HAS_LABEL)
        and scope.periods[-1].rule.epsilon < 1
    )


def _unmatched(settings: Settings, outcomes: Outcomes) -> str:
    warning = (
        f"{outcomes.unmatched:,} outcomes match no decision. Check that both spell their ids alike"
    )
    if settings.retention:
        warning += ", and that outcomes are read before retention closes their cases"
    if settings.missing_label is not None:
        warning += (
            f". Meanwhile their cases count as {settings.missing_label}, so the bounds may be wrong"
        )
    return f"{warning}."
