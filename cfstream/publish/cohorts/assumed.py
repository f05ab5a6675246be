"""The figures that rest on a declared range for the censored cases, beside the certified ones."""

from cfstream.monitor.cohorts.records import Cohort
from cfstream.publish.cohorts.wording import label, limits
from cfstream.publish.tables import DisplayTable
from cfstream.words import counted, setting

_HEADER = ["Certified", "Assumed"]


def figures(cohort: Cohort) -> DisplayTable:
    """Those that the assumption changes."""
    title = f"{cohort.name} if your assumption is right"
    if (found := cohort.assumed) is None:
        return DisplayTable(title, [], [])
    rows = [
        [label(name).name, certified, limits(name, figure)]
        for name, figure in found.figures.items()
        if figure and (certified := limits(name, cohort.figures[name])) != limits(name, figure)
    ]
    low, high = map(setting, found.odds)
    caption = (
        "The assumed column has no guarantee. It takes the odds of being bad for the "
        f"{counted(found.cases, 'censored case')} to be {low} to {high} times those of the nearest "
        f"{counted(found.reference.cases, 'case')} that can have labels, whose bad rate is "
        f"{limits('bad_rate', found.reference.bad_rate)}. That makes theirs "
        f"{limits('bad_rate', found.bad_rate)}. Only exploration can test it."
    )
    return DisplayTable(title, ["", *_HEADER], rows, caption)


def cutoffs(cohort: Cohort) -> DisplayTable:
    """Those that reach censored cases."""
    certified = {row.threshold: row for row in cohort.cutoffs if row.censored}
    priced = any(row.profit_change for row in certified.values())
    name = "profit_change" if priced else "bad_rate_accepted"
    rows = [
        [setting(row.threshold), *(limits(name, getattr(each, name)) for each in (own, row))]
        for row in (cohort.assumed.cutoffs if cohort.assumed else ())
        if (own := certified.get(row.threshold))
    ]
    title = f"{label(name).name} at looser cut-offs, if your assumption is right"
    return DisplayTable(title, ["Cut-off", *_HEADER], rows)
