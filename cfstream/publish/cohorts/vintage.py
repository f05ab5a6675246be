"""Vintage curves as tables."""

from collections.abc import Sequence

import numpy as np

from cfstream.monitor.cohorts.records import Cohort
from cfstream.publish.cohorts.wording import limits
from cfstream.publish.tables import DisplayTable
from cfstream.words import counted, percent

_TITLE = "Accepted cases that had gone bad"
_NAME_WIDTH, _COLUMN_WIDTH = 12, 13


def side_by_side(cohorts: Sequence[Cohort], width: int) -> DisplayTable:
    """Only at ages that the whole of a cohort has reached, so that a column compares like ones."""
    curves = {
        each.name: {p.days: p.bad_rate for p in curve.points if p.reached == curve.cases}
        for each in cohorts
        if (curve := each.vintage)
    }
    every = sorted({age for curve in curves.values() for age in curve})
    ages = [age for age in every if any(c[age].upper for c in curves.values() if age in c)]
    if len(ages) > (room := max(2, (width - _NAME_WIDTH) // _COLUMN_WIDTH)):
        ages = [ages[at] for at in np.linspace(0, len(ages) - 1, room).round().astype(int)]
    rows = [
        [
            name,
            *(limits("bad_rate", curve[age], short=True) if age in curve else "" for age in ages),
        ]
        for name, curve in curves.items()
        if curve.keys() & ages
    ]
    caption = "Compare down a column. A cell is empty until the whole cohort is that old."
    header = ["", *(counted(age, "day") for age in ages)]
    return DisplayTable(f"{_TITLE}, by age", header, rows, caption + _on_untimed(cohorts))


def of_one(cohort: Cohort) -> DisplayTable:
    rows = [
        [counted(p.days, "day"), limits("bad_rate", p.bad_rate), percent(p.reached / curve.cases)]
        for curve in filter(None, [cohort.vintage])
        for p in curve.points
    ]
    caption = "A case that is not yet that old may still go bad by then." + _on_untimed([cohort])
    return DisplayTable(f"{_TITLE} in {cohort.name}", ["By", "Bad", "Old enough"], rows, caption)


def _on_untimed(cohorts: Sequence[Cohort]) -> str:
    untimed = sum(each.vintage.untimed for each in cohorts if each.vintage)
    return (
        f" The ranges allow any age for {counted(untimed, 'case')} without a dated outcome. Send "
        "each outcome as an event with an id and its own time."
    ) * bool(untimed)
