"""One figure of some cohorts, without the work of all the others."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from cfstream.arrays import Bools, Floats
from cfstream.bounds.cohort.auc import auc
from cfstream.bounds.cohort.auc_change import auc_change
from cfstream.bounds.cohort.cases import Cases, Method
from cfstream.bounds.cohort.distributions import ks
from cfstream.bounds.cohort.figure import Figure
from cfstream.bounds.cohort.gaps import Group, gaps
from cfstream.bounds.cohort.prefixes import logical_prefixes, sampled_prefixes
from cfstream.bounds.cohort.rates import rates
from cfstream.monitor.cohorts.challenger import challenger
from cfstream.monitor.cohorts.figure_settings import FigureSettings
from cfstream.monitor.cohorts.figures import booked_bad_rate, findings
from cfstream.monitor.cohorts.groups import FieldGroups
from cfstream.monitor.cohorts.money import Money
from cfstream.monitor.cohorts.reading import CohortCases, ScoreCounts, TablesToRead, read
from cfstream.monitor.counting.cohorts import tables
from cfstream.monitor.counting.segments import segment_code
from cfstream.monitor.setup.target import CHANGES, OF_SCORES, RATES

_RATIOS = ("recall", "false_positive_rate", "good_turned_away", "bad_cases_accepted")
"""Their denominators hold censored cases."""
_CUTS = (0.0, 0.5, 0.25, 0.75)
"""Where the censored cases, in order of score, change from one label to the other."""


class Measured(NamedTuple):
    """The arguments of `status_of`."""

    figure: Figure | None
    filled: Iterable[Figure] = ()
    by_floor: bool = True


def measure(
    name: str,
    parts: list[TablesToRead],
    cohort: CohortCases,
    settings: FigureSettings,
    false_alarm: float,
    reference: Callable[[], ScoreCounts | None],
) -> Measured:
    """The parts have had their coins checked, and `cohort` is their cases."""
    cases, method, bad = cohort.cases, settings.method, settings.bad_label
    if name == "booked_bad_rate":
        return Measured(booked_bad_rate(cohort, bad))
    if name in RATES:

        def rate(cases: Cases) -> Figure | None:
            return rates(cases, method, bad, audited=settings.audits)[name]

        # Such a ratio is at its extremes where every censored case was decided rightly or wrongly.
        choices = (cases.accepted, ~cases.accepted) if name in _RATIOS else ()
        return Measured(rate(cases), _filled(cases, choices, rate))
    if name in ("auc_accepted", "gini_accepted", "ks_accepted"):
        if not cases.accepted.any():
            return Measured(None)
        cases, name = cases.only(cases.accepted), name.removesuffix("_accepted")
    if name in ("auc", "gini", "ks"):
        ranked = partial(ranking, name, method=method)
        return Measured(ranked(cases), _filled(cases, _splits(cases), ranked), by_floor=False)
    if name in OF_SCORES:
        return Measured(findings(cohort, settings, reference(), 1).figures[name])
    if name in CHANGES:
        rival, _ = challenger(parts, round(cases.count.sum()), settings, false_alarm)
        if rival and name == "auc_change":
            return Measured(rival.auc_change, _filled_changes(parts, method), by_floor=False)
        return Measured(getattr(rival, name, None))
    money = Money.of(parts, cohort, settings.prices, false_alarm)
    if name == "exploration_cost":
        return Measured(money.spend(cohort, bad, settings.prices).cost)
    return Measured(money.figures(cohort, method, bad, settings.prices)[name])


def measure_gap(
    name: str,
    parts: list[TablesToRead],
    segment: tuple[str, int],
    compared_with: str | None,
    settings: FigureSettings,
) -> Measured:
    """`parts` holds all the cases, and not the segment's alone."""
    field, code = segment
    groups = FieldGroups(parts, field)
    named = code if compared_with is None else segment_code(compared_with)
    if compared_with is not None and named == code:  # Two names can share a code.
        return Measured(None)
    own, other = groups.cases(code), groups.cases(named, others=compared_with is None)

    def gap(own: Cases, other: Cases) -> Figure | None:
        how = settings.method, settings.bad_label, settings.audits
        return gaps(Group(own, *how), Group(other, *how))[name]

    def filled() -> Iterator[Figure | None]:
        if name in _RATIOS and (own.unknowable.any() or other.unknowable.any()):
            yield gap(_with_labels(own, own.accepted), _with_labels(other, ~other.accepted))
            yield gap(_with_labels(own, ~own.accepted), _with_labels(other, other.accepted))

    return Measured(gap(own, other), filter(None, filled()))


def ranking(name: str, cases: Cases, method: Method) -> Figure | None:
    sampled = sampled_prefixes(cases, method)
    if name == "ks":
        return ks(cases, sampled + logical_prefixes(cases, ~cases.sampled))
    area = auc(cases, method, sampled)
    return area.mapped(-1, 2) if area and name == "gini" else area


def _filled(
    cases: Cases, choices: Iterable[Bools], figure_of: Callable[[Cases], Figure | None]
) -> Iterator[Figure]:
    """Each choice says which groups take label 1, if they are censored."""
    if cases.unknowable.any():
        yield from filter(None, (figure_of(_with_labels(cases, ones)) for ones in choices))


def _with_labels(cases: Cases, ones: Bools) -> Cases:
    label = np.where(cases.unknowable, ones, cases.label).astype(np.int8)
    return replace(cases, label=label, unknowable=np.zeros_like(cases.unknowable))


def _splits(cases: Cases) -> Iterator[Bools]:
    censored = cases.by_cell(cases.count * cases.unknowable)
    below = (np.cumsum(censored) - censored / 2)[cases.cell]
    for cut in _CUTS:
        above = below >= cut * censored.sum()
        yield from (above, ~above)


def _filled_changes(parts: list[TablesToRead], method: Method) -> Iterator[Figure]:
    scored = read(parts, tables.CHALLENGER)
    first, second = scored.by_champion, scored.cases
    if first is not None and second.unknowable.any():
        raised, everyone = _ranks(second) > _ranks(first), np.ones_like(second.accepted)
        for ones in (raised, ~raised, everyone, ~everyone):
            if change := auc_change(_with_labels(first, ones), _with_labels(second, ones), method):
                yield change


def _ranks(cases: Cases) -> Floats:
    sizes = cases.by_cell(cases.count)
    return (np.cumsum(sizes) - sizes / 2)[cases.cell]
