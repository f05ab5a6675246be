"""What a cohort's exploration has cost so far, and what it is likely to cost by its end.

Outcomes come months after the lending, so an alert that waited for them would be too late.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Final

import numpy as np
from msgspec.structs import replace

from cfstream.arrays import Floats
from cfstream.bounds.cohort.cases import UNKNOWN, Cases
from cfstream.monitor.cohorts.bad_rates import BadRates, Tallies
from cfstream.monitor.cohorts.money import Prices
from cfstream.monitor.cohorts.reading import TablesToRead, read
from cfstream.monitor.cohorts.records import Cohort, ExplorationSpend, Role
from cfstream.monitor.counting.cohorts import tables
from cfstream.monitor.counting.cohorts.kinds import Answer
from cfstream.monitor.setup.oriented_policy import facing_cut, facing_label, facing_scores
from cfstream.monitor.spec import MonitorSpec
from cfstream.snapshot import Alert

PRIOR_COHORTS: Final = 3
_ENOUGH_TIME, _ENOUGH_CASES = 0.25, 20
_MARGIN = 1.2
"""A pace is a guess, and a budget that holds on average is passed by a little half the time."""
_WATCHED: tuple[Role, ...] = ("open", "ended")
_DRAWS = 64
_LARGEST_SCORE = 1e13


def bad_rates_of(spec: MonitorSpec, mature: Sequence[TablesToRead]) -> BadRates | None:
    """From the labels of some cohorts and of the baseline. None if there is none."""
    settings, cases = spec.settings, read(mature).cases
    bad, told = facing_label(0, settings.accept), cases.count * cases.represents
    columns = [
        middles(cases),
        cases.count,
        told * (cases.label == bad),
        told * (cases.label != bad),
    ]
    if (baseline := spec.baseline) is not None and not settings.stratified_baseline:
        is_bad = baseline.label == bad
        more = baseline.score, np.ones(len(is_bad)), is_bad, ~is_bad
        columns = [np.concatenate(pair) for pair in zip(columns, more, strict=True)]
    scores, count, bads, goods = columns
    if not (bads + goods).any():
        return None
    ages, others = np.zeros(len(count), np.int64), np.empty((len(count), 0))
    seen = Tallies(facing_scores(scores, settings.accept), count, bads, goods, ages, others)
    return BadRates.fit(seen, facing_cut(settings.timeline()[-1].policy.threshold, settings.accept))


def against_budget(
    spend: ExplorationSpend,
    part: TablesToRead,
    spec: MonitorSpec,
    prices: Prices | None,
    rates: BadRates | None,
) -> tuple[ExplorationSpend, float]:
    """With the cost to expect of as many explored cases again. Neither is only of a sample."""
    settings, parts = spec.settings, [part.whole()]
    everyone = read(parts)
    audited = everyone.cases.explored & (everyone.meaning["booked"] == Answer.NO)
    if settings.kind.is_self_selected:
        audited = everyone.cases.explored
    audits = (settings.audit_price or 0.0) * float(everyone.cases.count[audited].sum())
    expected, again = audits + (spend.realised_cost or 0.0), audits
    if prices is not None and not settings.kind.is_self_selected:
        cohort = read(parts, tables.AMOUNTS) if prices.per_amount else everyone
        cases, rate = cohort.cases, np.ones(len(cohort.cases.count))
        if rates is not None and len(rate):
            scores, others = (
                facing_scores(middles(cases), settings.accept),
                np.empty((len(rate), 0)),
            )
            rate = rates.draw(scores, others, _DRAWS, np.random.default_rng(0)).mean(axis=0)
        lent = cases.explored & ~cases.accepted & (cohort.meaning["booked"] == Answer.YES)
        # Where the coin is not logged, a case without a label was explored with its chance.
        share = lent + cases.unsure * cases.count / cases.weight
        each = share * cases.size * (rate * prices.loss - (1 - rate) * prices.gain)
        expected += float(each[cases.label == UNKNOWN].sum())
        again += float(each[lent].sum() if lent.any() else each.sum())
    budget, expected = settings.cohort_budget, expected / settings.sample
    share_used = expected / budget if budget else None
    found = replace(spend, budget=budget, expected_cost=expected, budget_share=share_used)
    return found, again / settings.sample


def projected(spend: ExplorationSpend, again: float, passed: float) -> ExplorationSpend:
    """`passed` is the share of the cohort's period that is over."""
    if passed < _ENOUGH_TIME or spend.expected_cost is None:
        return spend
    rest = again * max(1 / passed - 1, 0) * (spend.cases >= _ENOUGH_CASES)
    return replace(spend, projected_cost=spend.expected_cost + rest)


def budget_alerts(latest: Mapping[Role, Cohort]) -> Iterator[Alert]:
    """The cohort that has ended speaks until the open one has a pace of its own."""
    for cohort in (latest[role] for role in _WATCHED if role in latest):
        spend = cohort.exploration
        if spend is None or spend.budget is None or spend.expected_cost is None:
            return
        by_the_end = spend.projected_cost
        if spend.expected_cost > spend.budget:
            finding = f"is expected to cost {spend.expected_cost:,.0f}"
        elif by_the_end is not None and by_the_end > _MARGIN * spend.budget:
            finding = f"will cost about {by_the_end:,.0f} by its end at this pace"
        elif by_the_end is None:
            continue
        else:
            return
        pending = ""
        if spend.pending_exposure:
            pending = f", and outcomes are still to come on {spend.pending_exposure:,.0f} lent"
        yield Alert(
            "BudgetExceeded",
            f"Exploration in {cohort.name} {finding}, over its budget of {spend.budget:,.10g}, "
            f"and its {spend.cases:,} explored cases have lost {spend.realised_cost or 0:,.0f} so "
            f"far{pending}. Explore less: `cfstream plan` finds a policy within the budget.",
        )
        return


def middles(cases: Cases) -> Floats:
    """A score for each group, from the middle of its cell."""
    first, last = (end.clip(-_LARGEST_SCORE, _LARGEST_SCORE) for end in (cases.first, cases.last))
    scores: Floats = ((first + last) / 2)[cases.cell]
    return scores
