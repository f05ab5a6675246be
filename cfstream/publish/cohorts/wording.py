"""A cohort report's figures and findings in plain words."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Decimal
from typing import Final, NamedTuple

from cfstream.bounds.cohort.figure import Figure
from cfstream.interfaces import spelt
from cfstream.monitor.cohorts.records import CaseCounts, Cohort, MonitorCohorts
from cfstream.words import counted, percent, some_of

UNDEFINED: Final = "n/a"
_WHOLE_MONEY = 100
# A change is slight if it is under a twentieth of a small rate, or under a point of a large one.
_SLIGHT, _LARGE_RATE = 0.05, 0.2


class Label(NamedTuple):
    name: str
    heading: str
    is_share: bool = True
    is_money: bool = False


def _money(name: str) -> Label:
    return Label(name, name, is_share=False, is_money=True)


LABELS: Final = {
    "bad_rate": Label("Bad rate", "Bad rate"),
    "acceptance_rate": Label("Share accepted", "Accepted"),
    "bad_rate_accepted": Label("Bad rate among accepted", "Bad: accepted"),
    "bad_rate_declined": Label("Bad rate among declined", "Bad: declined"),
    "booked_bad_rate": Label("Bad rate among booked", "Bad: booked"),
    "good_turned_away": Label("Good cases turned away", "Good refused"),
    "bad_cases_accepted": Label("Bad cases accepted", "Bad accepted"),
    "error_rate": Label("Error rate", "Error rate"),
    "precision": Label("Precision", "Precision"),
    "recall": Label("Recall", "Recall"),
    "false_positive_rate": Label("False-positive rate", "False pos."),
    "auc": Label("AUC", "AUC", is_share=False),
    "gini": Label("Gini", "Gini", is_share=False),
    "ks": Label("KS", "KS", is_share=False),
    "auc_accepted": Label("AUC among accepted", "AUC: accepted", is_share=False),
    "gini_accepted": Label("Gini among accepted", "Gini: accepted", is_share=False),
    "ks_accepted": Label("KS among accepted", "KS: accepted", is_share=False),
    "calibration_gap": Label("Calibration gap", "Calibration gap"),
    "psi": Label("PSI", "PSI", is_share=False),
    "bad_rate_by_amount": Label("Bad rate, by amount", "Bad, by amount"),
    "bad_rate_accepted_by_amount": Label("Bad rate among accepted, by amount", "Bad: accepted"),
    "bad_rate_declined_by_amount": Label("Bad rate among declined, by amount", "Bad: declined"),
    "good_amount_accepted": _money("Good amount accepted"),
    "bad_amount_accepted": _money("Bad amount accepted"),
    "good_amount_declined": _money("Good amount declined"),
    "bad_amount_declined": _money("Bad amount declined"),
    "profit": _money("Profit"),
    "booked_profit": _money("Booked profit"),
    "booked_loss": _money("Booked loss"),
    "profit_change": _money("Change in profit"),
    "error_rate_change": Label("Change in error rate", "Errors"),
    "auc_change": Label("Change in AUC", "AUC", is_share=False),
}
_HEADLINE = ("bad_rate", "bad_rate_accepted", "good_turned_away", "auc", "profit")
_COMPARED = (*_HEADLINE[:-1], "acceptance_rate")


def label(name: str) -> Label:
    """A figure that is not listed goes by its JSON name, as a plain number."""
    return LABELS.get(name, Label(name, name, is_share=False))


def number(name: str, value: float | None, rounding: str = ROUND_HALF_EVEN) -> str:
    if value is None:
        return UNDEFINED
    # Or 1 − 0.7 would be rounded up to 30.1%.
    value = round(value, 12) + 0.0
    if label(name).is_share:
        return percent(value, rounding)
    places = 0 if label(name).is_money and (abs(value) >= _WHOLE_MONEY or not value) else 2
    # Through a whole number, since a sum of money may have more digits than `quantize` takes.
    units = int(Decimal(repr(value)).scaleb(places).to_integral_value(rounding))
    return f"{Decimal(units).scaleb(-places):,f}"


def limits(name: str, figure: Figure | None, *, short: bool = False) -> str:
    """One number if the figure is exact.

    >>> limits("recall", Figure(0.3, 0.2519, 0.3411, 0.0, None), short=True)
    '25.1–34.2%'
    """
    if figure is None:
        return UNDEFINED
    if figure.lower == figure.upper:
        return number(name, figure.lower)
    low, high = number(name, figure.lower, ROUND_FLOOR), number(name, figure.upper, ROUND_CEILING)
    return f"{low.rstrip('%')}–{high}" if short and figure.lower >= 0 else f"{low} to {high}"


def is_guess(figure: Figure, cases: CaseCounts) -> bool:
    """Whether the estimate rests mostly on cases without a label that no coin stands in for."""
    half_width = (figure.upper - figure.lower) / 2
    mostly_pending = 2 * cases.pending > cases.accepted + cases.explored
    return half_width > 0 and (2 * figure.floor > half_width or mostly_pending)


def featured(monitor: MonitorCohorts) -> Cohort | None:
    """The latest final cohort, or else the latest that has ended, or else the latest."""
    latest_first = monitor.cohorts[::-1]
    ranks = {"final": 0, "maturing": 1, "open": 2}
    return min(latest_first, key=lambda cohort: ranks[cohort.state], default=monitor.overall)


def with_overall(monitor: MonitorCohorts) -> list[Cohort]:
    """Without `overall` where it would only repeat a lone cohort."""
    cohorts, overall = list(monitor.cohorts), monitor.overall
    if overall is None or (len(cohorts) == 1 and cohorts[0].cases == overall.cases):
        return cohorts
    return [*cohorts, overall]


def named(monitor: MonitorCohorts, name: str | None) -> Cohort | None:
    every = filter(None, (*monitor.cohorts, monitor.overall))
    return next((each for each in every if each.name.lower() == (name or "").lower()), None)


def flags(cohort: Cohort) -> list[str]:
    return ["partial"] * cohort.partial + ["coin failed"] * (not cohort.valid)


def finding(monitor: MonitorCohorts, cohort: Cohort) -> str:
    subject = "All cases together" if cohort is monitor.overall else cohort.name
    if len(monitor.cohorts) > 1 and cohort.state == "final" and cohort is featured(monitor):
        subject += f", the latest final {monitor.cohort}"
    about = [counted(cohort.cases.all, "case"), *flags(cohort)]
    if cohort.state != "final" and cohort is not monitor.overall:
        about.append(f"still {cohort.state}")
    figures = [
        f"{in_sentence(name)} {limits(name, figure)}"
        for name in _HEADLINE
        if (figure := cohort.figures.get(name))
    ]
    return f"{subject} ({', '.join(about)}): {', '.join(figures)}."


def compared_with(monitor: MonitorCohorts, cohort: Cohort) -> list[Cohort]:
    """The cohort before, and the first."""
    earlier = monitor.cohorts[: monitor.cohorts.index(cohort)] if cohort in monitor.cohorts else ()
    return [*earlier[-1:], *earlier[:-1][:1]]


def changes(monitor: MonitorCohorts, cohort: Cohort) -> Iterator[str]:
    for other in compared_with(monitor, cohort):
        moved = (change(n, other.figures.get(n), cohort.figures.get(n)) for n in _COMPARED)
        said = "; ".join(filter(None, moved)) or "no main figure is certain to differ much"
        about = ", ".join([counted(other.cases.all, "case"), *flags(other)])
        yield f"Against {other.name} ({about}): {said}."


def no_times() -> str:
    return (
        "No case has a time, so there are no cohorts and all cases are shown together. Give each "
        f"decision a `time`, or name its column with {spelt('field', 'time')}."
    )


def segment_name(segment: Mapping[str, str] | None) -> str:
    return ", ".join(value or '""' for value in (segment or {}).values())


def never_known(cohort: Cohort) -> int:
    """The censored cases, less those whose label came all the same."""
    rate = cohort.figures.get("bad_rate")
    return min(cohort.cases.censored, round(2 * rate.floor * cohort.cases.all)) if rate else 0


def unknowns(cohort: Cohort) -> Iterator[str]:
    """Why its intervals are wide, and what would narrow them."""
    cases = cohort.cases
    if censored := never_known(cohort):
        yield (
            f"{counted(censored, 'case')} ({percent(censored / cases.all)}) had no "
            "chance of being explored. Any of them could be good or bad, and waiting will not "
            "tell. Exploring at every score (epsilon with no explore_limit) narrows later cohorts."
        )
    if cases.pending:
        yield (
            f"Labels are still to come for {counted(cases.pending, 'case')}. The intervals allow "
            "for either label, and narrow as they arrive."
        )
    if cases.lost:
        yield (
            f"Labels will never come for {counted(cases.lost, 'case')} that owed one. The "
            "intervals allow for either label."
        )


def notes(monitor: MonitorCohorts, cohorts: Sequence[Cohort]) -> Iterator[str]:
    """A note that several cohorts share is given once."""
    yield from monitor.notes
    holders = defaultdict(list)
    for cohort in cohorts:
        for note in cohort.notes:
            holders[note].append(cohort.name)
    for note, names in holders.items():
        yield f"{some_of(names)}: {note}"


def how_to_read(monitor: MonitorCohorts, cohorts: Sequence[Cohort]) -> Iterator[str]:
    yield (
        f"Bad means label {monitor.bad_label}. A single number is exact, and a range holds with "
        f"{(1 - monitor.delta) * 100:.10g}% confidence. That is for each figure by itself "
        f"(δ = {monitor.delta:g}), so expect a long table to miss somewhere."
    )
    yield (
        "The figures say what happened to these cases, and are no forecast. A small cohort can "
        "differ from the next by luck, even where its figures are exact."
    )
    states = {cohort.state for cohort in cohorts if cohort is not monitor.overall}
    if "open" in states:
        yield (
            f"An open {monitor.cohort} has not ended, so its ranges are wider. If your files hold "
            f"all its cases, give {spelt('as_of')} a date after it."
        )
    if "maturing" in states:
        yield f"A maturing {monitor.cohort} has ended, and its labels may still come."


def change(name: str, old: Figure | None, new: Figure | None) -> str | None:
    if old is None or new is None:
        return None
    gap = max(new.lower - old.upper, old.lower - new.upper)
    if gap <= _SLIGHT * min(max(old.lower, new.lower, 0), _LARGE_RATE):
        return None
    was, now = limits(name, old, short=True), limits(name, new, short=True)
    way = "rose" if new.lower > old.upper else "fell"
    return None if was == now else f"{in_sentence(name)} {way} from {was} to {now}"


def in_sentence(name: str) -> str:
    words = label(name).name
    return words if words.isupper() else words.lower()
