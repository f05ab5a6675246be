"""A target and its result in plain words."""

from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal

from cfstream.bounds.cohort.figure import Figure
from cfstream.monitor.cohorts.records import CaseCounts, TargetStatus
from cfstream.monitor.setup.target import RATES, RATES_BY_AMOUNT, Target

_PERCENTAGES = (*RATES, *RATES_BY_AMOUNT, "error_rate_change")
_DIGITS, _ALL_DIGITS = 3, 13
NO_WAITING = "Waiting will not settle it."


def described(target: Target) -> str:
    """It tells one target from another, in alerts and in metrics.

    >>> described(Target(figure="recall", at_least=0.4, over=3))
    'recall at least 40% over 3 cohorts'
    """
    kind, goal = target.goal
    value = "±" * (kind == "within") + _number(target.figure, goal, _ALL_DIGITS)
    words = f"{target.figure} {kind.replace('_', ' ')} {value}"
    words += f" over {target.over} cohorts" * (target.over > 1)
    words += f" for {target.segment}" * (target.segment is not None)
    return words + " in all cohorts at once" * target.all_cohorts


def interval(name: str, figure: Figure, goal: float) -> str:
    """Rounded outward, with as many digits as it takes to tell the limits from the goal."""
    for digits in range(_DIGITS, _ALL_DIGITS + 1):
        if figure.lower == figure.upper:
            shown = [_number(name, figure.lower, digits)]
        else:
            limits = (figure.lower, ROUND_FLOOR), (figure.upper, ROUND_CEILING)
            shown = [_number(name, limit, digits, way) for limit, way in limits]
        if _number(name, goal, digits) not in shown:
            break
    return " to ".join(shown)


def next_step(
    name: str, status: TargetStatus, figure: Figure | None, cases: CaseCounts | None
) -> str | None:
    """`cases` is None if there are none to judge."""
    if status == "met":
        return None
    if cases is None:
        return (
            "This segment has no figures. Check its spelling, and that declined cases carry its "
            "field as accepted ones do."
        )
    if figure is None:
        return "The figure is undefined for these cases. The cohort's notes may say why."
    if status == "breached":
        return (
            "Find the scores and segments that moved, on the review page or with `cfstream cohorts "
            "--config FILE --show COHORT`, and weigh another threshold in its table of cut-offs."
        )
    if status == "blocked":
        if name == "booked_loss":
            return f"{NO_WAITING} Log a net_loss with each bad outcome."
        if cases.censored + cases.lost == 0:
            return (
                f"{NO_WAITING} See in the cohort's notes whether exploration failed "
                "its check, and explore at every score."
            )
        steps = [
            f"Explore at every score: {cases.censored:,} of the cases had no chance of it."
            * (cases.censored > 0),
            f"Find out why {cases.lost:,} of the cases never got the label that they owed."
            * (cases.lost > 0),
        ]
        return " ".join(filter(None, [NO_WAITING, *steps]))
    if cases.pending:
        return f"Wait: labels are still to come for {cases.pending:,} of the cases."
    return "Explore more, or judge several cohorts together with `over`."


def _number(name: str, value: float, digits: int, way: str = ROUND_HALF_EVEN) -> str:
    is_share = name in _PERCENTAGES or name.endswith("_gap")
    exact = Decimal(repr(round(value, 12) + 0.0)).scaleb(2 * is_share)
    rounded = Context(max(digits, exact.adjusted() + 1), way).create_decimal(exact)
    return f"{rounded.normalize():,f}" + "%" * is_share
