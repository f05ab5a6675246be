"""What a reader should know about a whole monitor's figures."""

import math
from collections.abc import Iterable, Iterator

from cfstream.arrays import Bools
from cfstream.convert import quoted
from cfstream.interfaces import spelt
from cfstream.monitor.cohorts.notes import no_segment_field
from cfstream.monitor.counting import columns
from cfstream.monitor.figures import entries
from cfstream.monitor.figures.scope import Scope
from cfstream.monitor.joining.case_kinds import ChosenBy, Contribution
from cfstream.monitor.setup.settings import Settings
from cfstream.monitor.state.marks import JoinProblems
from cfstream.monitor.state.view import StateView
from cfstream.snapshot import Outcomes
from cfstream.times import format_moment

_WORRYING_SHARE = 0.01
_ENOUGH_TO_TELL = 100
_TOO_MANY_FOR_CHANCE = 15
# An export of accepted cases has a few on the declined side: those that a person let through.
_MOST_OVERRIDES = 0.1
_EXPLORED_BY_NOW = 10

NOT_SERVED = (
    "Serving has probably not changed: make it draw with the same `cfstream.Policy`, and log "
    "`explored` with each decision."
)
WINDOW_NOTE = (
    "A window's bounds are valid for one look, not for watching: read again and again, they will "
    "miss sooner or later. To follow the model over time, use the cohorts (cfstream cohorts)."
)


def notes(state: StateView, scope: Scope) -> Iterator[str]:
    spec, settings = state.spec, state.spec.settings
    yield from stream_warnings(scope, state.problems)
    yield from spec.warnings
    if unserved := not_served(scope):
        yield unserved
    outcomes = entries.outcomes(scope, state.problems.unmatched)
    if outcomes.thinned:
        yield _thinned(scope, outcomes.thinned)
    if unused := outcomes.unused:
        yield (
            f"{unused:,} labels are kept out of the bounds, because neither the threshold "
            "nor the exploration coin chose their cases. If those were explored at random, set "
            "epsilon and log `explored`."
        )
    for each in state.segments:
        if each.overflowed:
            yield (
                f'"{each.field}" has more than max_segments = {settings.max_segments:,} '
                "values. The others count in the whole only."
            )
        if scope.totals.any() and not each.names:
            yield no_segment_field(each.field)
        if alike := _alike(each.names.values()):
            yield (
                f"{', '.join(map(quoted, alike))} differ only in letter case or spacing, and are "
                f'{len(alike)} segments. If they are one, spell "{each.field}" in one way.'
            )
    if settings.sample < 1:
        yield f"All counts are of a sample of {settings.sample * 100:g}% of the cases."
    if state.marks.since > -math.inf:
        untimed = " Cases without a time count if they were read after restart was set."
        restart = format_moment(math.floor(state.marks.since))
        yield f"Counting restarted at {restart}.{untimed * state.marks.has_untimed}"
    if settings.restart is not None and state.arrivals:
        yield (
            "If the restart date was picked after looking at the cases that follow it, or at "
            "figures or alerts about them, these figures have no guarantee. A date that was set "
            "in advance, or by an outside event such as a release, keeps it."
        )
    for start, _ in state.policies[state.policy_period + 1 :][:1]:
        yield f"The policy is due to change at {format_moment(start)}, by event time."


def not_served(scope: Scope) -> str | None:
    """A warning if the policy in force explores, and no case shows a sign of it."""
    cells = scope.periods[-1]
    if scope.spec.settings.kind.is_self_selected:
        return None
    silent = columns.EXPLORATION & (columns.ROLE == ChosenBy.UNSURE)
    cases = int(cells.totals @ (silent & columns.MATURE))
    if cases * cells.rule.epsilon < _EXPLORED_BY_NOW or cells.totals @ (
        columns.EXPLORATION & ~silent
    ):
        return None
    return (
        f"The config explores, but none of the {cases:,} declined cases that it covers is marked "
        f"as explored or has an outcome. {NOT_SERVED}"
    )


def stream_warnings(scope: Scope, problems: JoinProblems) -> Iterator[str]:
    """Signs that the events are not what the settings take them for."""
    settings, outcomes = scope.spec.settings, entries.outcomes(scope, problems.unmatched)
    yield from _conflicts(problems)
    if outcomes.unmatched > _WORRYING_SHARE * (outcomes.labelled + outcomes.missing):
        yield _unmatched(settings, outcomes)
    if settings.kind.is_self_selected:
        return
    yield from _doubts_about_labels(scope, outcomes)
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


def _conflicts(problems: JoinProblems) -> Iterator[str]:
    def ids(count: int) -> str:
        return "1 id repeats" if count == 1 else f"{count:,} ids repeat"

    if problems.conflicting_scores:
        yield (
            f"{ids(problems.conflicting_scores)} with another score. An id counts once, as its "
            "earliest decision, which is right if the case was scored again. Otherwise cases are "
            "lost: the ids may start again in each file, name a customer and not a case, or have "
            "lost their last digits in a spreadsheet. Name a better id, or none "
            f"({spelt('no_id')})."
        )
    if problems.conflicting_labels:
        yield (
            f"{ids(problems.conflicting_labels)} with another label. An outcome overrules a label "
            "on the decision, and otherwise the later one counts. If these are not corrections, "
            "check that the id names one case, and the same one in every file."
        )


def _doubts_about_labels(scope: Scope, outcomes: Outcomes) -> Iterator[str]:
    def labels(side: Bools) -> dict[int, int]:
        counts = {k: int(scope.totals @ (side & (k == columns.LABEL))) for k in (0, 1)}
        return {label: count for label, count in counts.items() if count}

    accepted, declined = labels(columns.DISCLOSED), labels(~columns.DISCLOSED)
    if len(accepted) != 1 or sum(accepted.values()) < _TOO_MANY_FOR_CHANCE:
        return
    if len(declined) == 1 and accepted.keys() != declined.keys():
        if sum(declined.values()) >= _TOO_MANY_FOR_CHANCE:
            yield (
                "The labels equal the decisions: every case above the threshold has one label, "
                "and every case below it the other. If the label is the model's prediction or the "
                "decision, the bounds are wrong. Name the real outcome "
                f"({spelt('field', 'label')})."
            )
    elif outcomes.missing and 0 in accepted and scope.spec.settings.missing_label is None:
        yield (
            "Every label of an accepted case is the bad one. If the outcomes list only bad cases, "
            "such as chargebacks or defaults, set missing_label to the good label, and maturity."
        )


def _alike(names: Iterable[str]) -> list[str]:
    """The first group of names that a person would take for one."""
    groups: dict[str, list[str]] = {}
    for name in sorted(names):
        groups.setdefault("".join(name.casefold().split()), []).append(name)
    return next((group for group in groups.values() if len(group) > 1), [])


def _thinned(scope: Scope, thinned: int) -> str:
    part = scope.spec.parts[columns.KIND]
    labelled = (
        columns.EXPLORATION
        & columns.MATURE
        & ((part == Contribution.BAD) | (part == Contribution.GOOD))
    )
    return (
        f"{thinned:,} of {int(scope.totals @ labelled):,} explored labels are set aside, which "
        "widens these figures. They need one chance of exploration for all cases, so likelier "
        "cases are thinned at random to the least chance. `cfstream cohorts` uses every label."
    )


def _lacks_declined_cases(scope: Scope) -> bool:
    arrivals, declined_side = scope.totals.sum(), ~columns.DISCLOSED
    not_accepted = (columns.ROLE != ChosenBy.CHOSEN) & (columns.ROLE != ChosenBy.OVERRIDE)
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
