"""Figures under a range that the user declares for the censored cases. None is certified."""

from dataclasses import replace

import msgspec
import numpy as np

from cfstream.arrays import Bools, Floats, Ints
from cfstream.bounds.cohort.cases import UNKNOWN
from cfstream.bounds.cohort.figure import Figure, rate
from cfstream.bounds.cohort.rates import rates
from cfstream.bounds.cohort.totals import total_of
from cfstream.monitor.cohorts.cutoffs import best_cutoff, cutoffs
from cfstream.monitor.cohorts.figure_settings import FigureSettings
from cfstream.monitor.cohorts.money import Money, Valued
from cfstream.monitor.cohorts.reading import CohortCases
from cfstream.monitor.cohorts.records import Assumed, ReferenceBand
from cfstream.monitor.counting.cohorts.kinds import Answer

_NO_REFERENCE = "There are no assumed figures, since no band lies wholly beyond the censored cases."
_LEAST_REFERENCE = 100
_OF_THE_BOOK = ("booked_profit", "booked_loss")


def assumed(
    cohort: CohortCases, money: Money, edges: Floats, settings: FigureSettings
) -> tuple[Assumed | None, tuple[str, ...]]:
    """With any note. The usual figures are made, of cases that bear the assumed labels."""
    cases, bad, blind = cohort.cases, settings.bad_label, _blind(cohort)
    if settings.censored_odds is None or not blind.any():
        return None, ()
    low, high = settings.censored_odds
    band = np.searchsorted(edges, cases.first[cases.cell], "right")
    if not (near := _nearest(cohort, band if bad == 0 else -band)).any():
        return None, (_NO_REFERENCE,)
    if (near & cases.sampled).any():
        settings = replace(
            settings, method=replace(settings.method, delta=settings.method.delta / 2)
        )
    known = rate(total_of(cases, near, bad, settings.method))
    assert known is not None
    least, most = _times_odds(known.lower, low), _times_odds(known.upper, high)

    def revalued(valued: Valued | None) -> Valued | None:
        return valued and replace(valued, cohort=_labelled(valued.cohort, least, most, bad))

    everyone = _labelled(cohort, least, most, bad)
    money = Money(money.counts, revalued(money.amounts), revalued(money.priced), ())
    figures = rates(everyone.cases, settings.method, bad, audited=settings.audits)
    figures |= money.figures(everyone, settings.method, bad, settings.prices)
    rows = tuple(
        msgspec.structs.replace(
            row,
            bad_rate_accepted=_plain(row.bad_rate_accepted),
            profit_change=_plain(row.profit_change),
        )
        for row in cutoffs(everyone, money.priced, edges, settings)
    )
    limits = [None, *edges.tolist(), None]
    start, end = limits[int(band[near].min())], limits[int(band[near].max()) + 1]
    found = Assumed(
        odds=(low, high),
        reference=ReferenceBand(
            start=start, end=end, cases=round(cases.count[near].sum()), bad_rate=known
        ),
        cases=round(cases.count[blind].sum()),
        bad_rate=Figure.within(least, most, None, (most - least) / 2, None),
        figures={name: _plain(each) for name, each in figures.items() if name not in _OF_THE_BOOK},
        cutoffs=rows,
        best_cutoff=best_cutoff(rows),
    )
    return found, ()


def _blind(cohort: CohortCases) -> Bools:
    meaning = cohort.meaning
    found: Bools = (
        meaning["censored"] & (meaning["label"] == UNKNOWN) & (meaning["booked"] != Answer.YES)
    )
    return found


def _nearest(cohort: CohortCases, band: Ints) -> Bools:
    """Bands rise toward the accepted side. No coin or label has a say in the choice."""
    beyond: Bools = band > band[cohort.meaning["censored"]].max()
    for last in np.unique(band[beyond]).tolist():
        near: Bools = beyond & (band <= last)
        if cohort.cases.count[near].sum() >= _LEAST_REFERENCE:
            return near
    return beyond


def _times_odds(share: float, factor: float) -> float:
    return factor * share / (1 - share + factor * share)


def _labelled(cohort: CohortCases, least: float, most: float, bad: int) -> CohortCases:
    """Each blind group becomes a bad part, a good part, and a part that may be either."""
    cases, at = cohort.cases, np.flatnonzero(_blind(cohort))
    groups, added = np.r_[np.arange(len(cases.count)), at, at], np.ones(len(at))
    share = np.r_[np.where(_blind(cohort), most - least, 1), least * added, (1 - most) * added]
    same = ("cell", "accepted", "stratum", "light", "explored", "unsure")
    split = replace(
        cases,
        **{name: getattr(cases, name)[groups] for name in same},
        count=cases.count[groups] * share,
        label=np.r_[cases.label, bad * added, (1 - bad) * added].astype(np.int8),
        unknowable=np.r_[cases.unknowable, np.zeros(2 * len(at), np.bool_)],
        value=None if cases.value is None else cases.value[groups],
    )
    return replace(cohort, cases=split, meaning=cohort.meaning[groups])


def _plain(figure: Figure | None) -> Figure | None:
    """Assumed labels were never seen."""
    return figure and msgspec.structs.replace(figure, labelled_only=None)
