"""A second score on the same cases. Only those on which the two policies differ matter."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cfstream.arrays import Bools
from cfstream.bounds.cohort.auc_change import auc_change
from cfstream.bounds.cohort.cases import UNKNOWN, Cases, Method, round_scores
from cfstream.bounds.cohort.coin import coin_mismatch
from cfstream.bounds.cohort.figure import Figure, rate, summed
from cfstream.bounds.cohort.totals import Total, total_of
from cfstream.monitor.cohorts import notes
from cfstream.monitor.cohorts.cutoffs import accepted_at, verdict_of
from cfstream.monitor.cohorts.figure_settings import FigureSettings
from cfstream.monitor.cohorts.money import Valued
from cfstream.monitor.cohorts.reading import CohortCases, TablesToRead, read, sides_chosen_by_coin
from cfstream.monitor.cohorts.records import Challenger, Swapped
from cfstream.monitor.counting.cohorts import tables

_MOST_TIMES = 1000


def challenger(
    parts: Sequence[TablesToRead], size: int, settings: FigureSettings, false_alarm: float
) -> tuple[Challenger | None, tuple[str, ...]]:
    """With any notes. `size` is the number of all the cohort's cases."""
    scored = read(parts, tables.CHALLENGER)
    cases, method, bad = scored.cases, settings.method, settings.bad_label
    if not (count := round(cases.count.sum())):
        return None, ('No decision has a "challenger" score.',)
    if mismatch := coin_mismatch(cases, false_alarm / 2):
        return None, (notes.challenger_follows_coin(mismatch),)
    if sides_chosen_by_coin(parts, tables.CHALLENGER):
        return None, (notes.CHALLENGER_FOLLOWED_COIN,)
    threshold = settings.challenger_threshold
    if not isinstance(threshold, float):
        threshold = _at_same_rate(scored, bad)
        # Later cases move this choice, so it must hold for every score that it could be.
        method = (
            method if method.ended else replace(method, delta=method.delta / len(round_scores()))
        )
    if not scored.scores.parted_at(np.array([threshold])).all():
        return None, (notes.CHALLENGER_NOT_CUT,)

    taken = accepted_at(cases, threshold, bad)
    added, dropped = (
        total_of(cases, (taken == now) & (cases.accepted != now), bad, method)
        for now in (True, False)
    )
    errors = summed(_mistakes(cases, threshold, bad, method), 1, -1).mapped(0, 1 / count)
    profit = _profit_change(parts, scored, threshold, method, settings, false_alarm / 2)
    gain = errors.mapped(0, -1) if profit is None else profit
    assert scored.by_champion is not None
    found = Challenger(
        threshold=threshold,
        cases=count,
        accepted=round(cases.count[taken].sum()),
        swap_in=Swapped(cases=round(added.cases), bad_rate=rate(added)),
        swap_out=Swapped(cases=round(dropped.cases), bad_rate=rate(dropped)),
        error_rate_change=errors,
        profit_change=profit,
        auc_change=auc_change(scored.by_champion, cases, settings.method),
        verdict=verdict_of(gain),
        judged_by="error_rate_change" if profit is None else "profit_change",
        next_step=_next_step(scored, taken != cases.accepted, gain),
    )
    note = f"The challenger's figures leave out {size - count:,} cases that lack its score."
    return found, (note,) if count < size else ()


def _at_same_rate(scored: CohortCases, bad: int) -> float:
    """The round score that accepts most nearly as many cases as were accepted."""
    scores, cases = scored.scores, scored.cases
    choices = round_scores()[scores.parted_at(round_scores())]
    below = np.r_[0, np.cumsum(scores.cases)][np.searchsorted(scores.first, choices)]
    wanted = cases.count[cases.accepted == (bad == 1)].sum()
    return float(choices[np.abs(below - wanted).argmin()])


def _mistakes(cases: Cases, threshold: float, bad: int, method: Method) -> Total:
    """Where the two differ, the bad cases that it accepts and the good that it declines."""
    taken = accepted_at(cases, threshold, bad)
    wrong = np.where(taken, bad, 1 - bad).astype(np.int8)
    return total_of(cases, taken != cases.accepted, wrong, method)


def _profit_change(
    parts: Sequence[TablesToRead],
    scored: CohortCases,
    threshold: float,
    method: Method,
    settings: FigureSettings,
    false_alarm: float,
) -> Figure | None:
    if (prices := settings.prices) is None:
        return None
    cases, bad = scored.cases, settings.bad_label
    if prices.per_amount:
        failed = sides_chosen_by_coin(parts, tables.AMOUNTS)
        amounts = Valued.by_amount(
            read(parts, tables.CHALLENGER_AMOUNTS), scored, false_alarm, failed
        )
        if not amounts.covers(cases.accepted[accepted_at(cases, threshold, bad) != cases.accepted]):
            return None
        cases = amounts.cohort.cases
    # Each case that it adds may gain, each that it drops may save a loss, and a mistake costs both.
    taken = accepted_at(cases, threshold, bad)
    added, dropped = (
        cases.size[(taken == now) & (cases.accepted != now)].sum() for now in (True, False)
    )
    change = summed(_mistakes(cases, threshold, bad, method))
    change = change.mapped(
        float(prices.gain * added + prices.loss * dropped), -prices.gain - prices.loss
    )
    seen = cases.size * (cases.label != UNKNOWN) * (taken.astype(int) - cases.accepted)
    naive = seen @ np.where(cases.label == bad, -prices.loss, prices.gain)
    return Figure.within(change.lower, change.upper, change.estimate, change.floor, naive)


def _next_step(scored: CohortCases, differs: Bools, gain: Figure) -> str | None:
    if verdict_of(gain) != "unknown":
        return None
    count, half_width = scored.cases.count * differs, (gain.upper - gain.lower) / 2
    if half_width == 0:
        return "Nothing: on these cases the two do exactly as well."
    if gain.floor >= min(abs(gain.estimate), half_width / 2) > 0 or gain.floor > half_width / 2:
        return (
            "Explore among the cases that only the challenger accepts. Nothing can tell the "
            f"outcomes of {round(count[scored.cases.unknowable].sum()):,} cases on which the two "
            "differ."
        )
    if (pending := round(count[scored.meaning["pending"]].sum())) > math.sqrt(count.sum()):
        return f"Wait for the outcomes of {pending:,} cases on which the two differ."
    to_zero = gain.estimate - gain.lower if gain.estimate > 0 else gain.upper - gain.estimate
    if not gain.estimate or (times := (to_zero / gain.estimate) ** 2) > _MOST_TIMES:
        return "The two look too close for more cases to tell them apart."
    return (
        f"If the difference is as it looks, about {max(2, math.ceil(times)):,} times as many cases "
        "would show it, as would more exploration among those that only the challenger accepts."
    )
