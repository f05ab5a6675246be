"""Other cut-offs and a challenger, in words and tables."""

from collections.abc import Iterator

from cfstream.interfaces import spelt
from cfstream.monitor.cohorts.records import Cohort, CutOff, MonitorCohorts
from cfstream.publish.cohorts.wording import label, limits
from cfstream.publish.tables import DisplayTable
from cfstream.words import counted, percent, setting

_VERDICTS = {"better": "better", "worse": "worse", "unknown": "not known", None: ""}
_CHANGES = ("profit_change", "error_rate_change", "auc_change")


def on_cutoffs(monitor: MonitorCohorts, cohort: Cohort) -> Iterator[str]:
    """Nothing without `gain` and `loss`, since no cut-off is better than another without them."""
    rows = [row for row in cohort.cutoffs if row.verdict is not None]
    if not rows:
        return
    if best := next((row for row in rows if row.threshold == cohort.best_cutoff), None):
        yield (
            f"A cut-off of {setting(best.threshold)} would have earned "
            f"{limits('profit_change', best.profit_change)} more, and accepted "
            f"{percent(best.accepted / cohort.cases.all)} of the cases."
        )
    elif all(row.verdict == "worse" for row in rows):
        yield "Every other cut-off in the table would have earned less."
    else:
        yield "No other cut-off is shown to earn more."
    if open_rows := [row for row in rows if row.verdict == "unknown"]:
        yield _unknown(min(open_rows, key=lambda row: abs(row.accepted - cohort.cases.accepted)))
    if monitor.break_even_bad_rate is not None:
        rate = "bad rate by amount" if monitor.profit_per == "amount" else "bad rate"
        yield f"Accepting pays where the {rate} is under {percent(monitor.break_even_bad_rate)}."


def cutoffs(cohort: Cohort) -> DisplayTable:
    priced = any(row.profit_change for row in cohort.cutoffs)
    blind = any(row.censored for row in cohort.cutoffs)
    rows = [
        [
            setting(row.threshold),
            percent(row.accepted / cohort.cases.all),
            limits("bad_rate_accepted", row.bad_rate_accepted, short=True),
            *[f"{row.censored:,}"] * blind,
            *[limits("profit_change", row.profit_change), _VERDICTS[row.verdict]] * priced,
        ]
        for row in cohort.cutoffs
    ]
    header = ["Cut-off", "Accepted", "Their bad rate", *["Unknowable"] * blind]
    caption = "The ranges of a column hold together, so you may pick the best row."
    caption += ' "Unknowable" cases would be added, but nothing tells how they turn out.' * blind
    if not priced:
        caption += f" Give {spelt('gain')} and {spelt('loss')} to see the change in profit."
    title = f"{cohort.name} at other cut-offs"
    return DisplayTable(
        title, header + ["Change in profit", ""] * priced, rows if len(rows) > 1 else [], caption
    )


def on_challenger(cohort: Cohort) -> Iterator[str]:
    if (rival := cohort.challenger) is None:
        return
    verdict = "not yet known to be better or worse" if rival.verdict == "unknown" else rival.verdict
    change = limits(rival.judged_by, getattr(rival, rival.judged_by))
    yield (
        f"The challenger, cut at {setting(rival.threshold)}, is {verdict}: the "
        f"{label(rival.judged_by).name.lower()} is {change}."
    )
    if rival.next_step:
        yield rival.next_step


def challenger(cohort: Cohort) -> DisplayTable:
    title = f"The challenger in {cohort.name}"
    if (rival := cohort.challenger) is None:
        return DisplayTable(title, [], [])
    rows = [["It accepts", f"{percent(rival.accepted / rival.cases)} of {rival.cases:,}"]]
    for verb, swapped in (("adds", rival.swap_in), ("drops", rival.swap_out)):
        name = f"Bad rate of the {counted(swapped.cases, 'case')} that it {verb}"
        rows += [[name, limits("bad_rate", swapped.bad_rate)]] if swapped.cases else []
    changes = ((name, getattr(rival, name)) for name in _CHANGES)
    rows += [[label(name).name, limits(name, figure)] for name, figure in changes if figure]
    return DisplayTable(title, [], rows)


def _unknown(row: CutOff) -> str:
    start = f"Whether {setting(row.threshold)} would have earned more is not known"
    change = row.profit_change
    if row.censored and change is not None and 4 * change.floor > change.upper - change.lower:
        return (
            f"{start}: it adds {counted(row.censored, 'case')} whose outcome nothing can tell. "
            "Explore a random share of them."
        )
    return f"{start}. More outcomes, more exploration or a longer span would narrow its range."
