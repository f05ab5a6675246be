"""What a plan for the cohorts is asked, and the search that can answer it."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from msgspec.structs import replace as changed

from cfstream.arrays import Bools, Floats
from cfstream.bounds.cohort.cases import Method
from cfstream.errors import CfstreamError
from cfstream.interfaces import spelt
from cfstream.monitor.cohorts.bad_rates import quantiles
from cfstream.monitor.cohorts.figure_settings import prices_of
from cfstream.monitor.cohorts.money import Prices
from cfstream.monitor.counting.cohorts import tables
from cfstream.monitor.setup.oriented_policy import facing_cut, facing_scores
from cfstream.monitor.setup.settings import Settings
from cfstream.monitor.setup.target import CHANGES, GAPS, Target
from cfstream.monitor.setup.timeline import Timeline
from cfstream.planning.cohorts.costs import CostModel
from cfstream.planning.cohorts.figures import CUT_OFF, OF_WHAT_WAS_SEEN, Gauge, counts_amounts
from cfstream.planning.cohorts.forecaster import WidthForecaster
from cfstream.planning.cohorts.history import History, PastCases
from cfstream.planning.cohorts.population import DRAWS, ForecastRows, Zones
from cfstream.planning.cohorts.search import ChanceSearch, Limits
from cfstream.planning.cohorts.shapes import Shapes
from cfstream.planning.settings import PlanSettings
from cfstream.planning.start import DAY
from cfstream.policy import Policy

_YOUNG = 0.1


@dataclass(frozen=True)
class CohortQuestion:
    target: Target
    settings: PlanSettings = field(default_factory=PlanSettings)
    budget: float | None = None
    """For each cohort."""
    cutoff: float | None = None
    start: float | None = None
    """When the policy would begin. By default, with the next cohort."""

    def __post_init__(self) -> None:
        if self.budget is not None and not 0 <= self.budget < math.inf:
            raise CfstreamError(f"budget must be 0 or a positive number, not {self.budget}")
        if self.target.figure in OF_WHAT_WAS_SEEN:
            raise self.target.refusal("needs no plan: exploration does not narrow that figure")

    @classmethod
    def settling(cls, what: float | str, monitor: Settings, over: int = 1) -> "CohortQuestion":
        """Whether a cut-off, or the "challenger", is better than the threshold."""
        if isinstance(what, str):
            if monitor.challenger_threshold is None:
                raise CfstreamError("to settle a challenger, set challenger_threshold")
            if monitor.loss is None:
                return cls(Target(figure="error_rate_change", at_most=0, over=over))
        elif monitor.loss is None:
            raise CfstreamError("a cut-off is judged by profit: set gain and loss")
        cutoff = None if isinstance(what, str) else what
        return cls(Target(figure="profit_change", at_least=0, over=over), cutoff=cutoff)


def own_target(monitor: Settings) -> Target:
    """The first that exploration can help, or else the narrowest view of the declined cases."""
    narrowest = Target(figure="bad_rate_declined", within=0)
    return next((target for target in monitor.target if is_helped(target, monitor)), narrowest)


def is_helped(target: Target, monitor: Settings) -> bool:
    """Whether exploration narrows its figure."""
    name = target.figure
    if name in (*OF_WHAT_WAS_SEEN, "acceptance_rate", "acceptance_ratio"):
        return False
    of_accepted = name not in (*GAPS, "bad_cases_accepted") and (
        "accepted" in name or name == "profit" or (name, monitor.accept) == ("precision", "above")
    )
    return monitor.kind.is_self_selected or not of_accepted


@dataclass(frozen=True)
class Situation:
    history: History
    question: CohortQuestion
    start: float | None
    in_force: Policy
    cases: float
    """In one cohort, after any sampling."""
    size_spread: float
    prices: Prices | None
    """For figures."""

    @classmethod
    def of(cls, history: History, question: CohortQuestion) -> "Situation":
        source, calendar, own = history.source, history.calendar, question.settings
        start = question.start
        if start is None and math.isfinite(source.as_of):
            begun, end = (calendar.start(calendar.number(source.as_of) + n) for n in (0, 1))
            # A cohort that has hardly begun can still have the new policy.
            is_young = source.as_of - begun < _YOUNG * (end - begun)
            start = min((source.as_of // DAY + 1) * DAY, end) if is_young else end
        timeline = Timeline(source.settings.timeline())
        in_force = timeline.periods[-1 if start is None else timeline.period_at(start)].policy
        has_amounts = history.mean_amount is not None
        prices = prices_of(source.settings, has_amounts=has_amounts)
        return cls(history, question, start, in_force, *history.size(own.arrivals_per_day), prices)

    @property
    def monitor(self) -> Settings:
        return self.history.source.settings

    @property
    def audit_price(self) -> float | None:
        """Under self-selection every explored case is an audit, and by default costs 1."""
        if self.monitor.audit_price is None and self.monitor.kind.is_self_selected:
            return 1.0 if self.question.settings.loss is None else self.question.settings.loss
        return self.monitor.audit_price

    @property
    def cost_prices(self) -> Prices:
        """The monitor's, or else the plan's own. Without any, a bad case loses all it was lent."""
        own, has_amounts = self.question.settings, self.history.mean_amount is not None
        per_amount = has_amounts and own.per_amount and self.monitor.per_amount is not False
        return self.prices or Prices(
            own.gain or 0.0, 1.0 if own.loss is None else own.loss, per_amount
        )

    @property
    def limits(self) -> Limits:
        own, budget = self.question.settings, self.question.budget
        caps = (own.exposure_budget, self.in_force.max_exposure)
        exposure = min((cap for cap in caps if cap is not None), default=math.inf)
        safe = own.safe_budget and budget is not None
        return Limits(math.inf if budget is None else budget, safe, exposure)

    def with_settings(self, **changes: float | None) -> "Situation":
        settings = changed(self.question.settings, **changes)
        return replace(self, question=replace(self.question, settings=settings))

    def search(self) -> ChanceSearch:
        self._check()
        history, question, own = self.history, self.question, self.question.settings
        everyone, rng = history.everyone(), np.random.default_rng(0)
        also = [] if question.cutoff is None else [question.cutoff]
        grid = Zones.of(everyone, self.in_force, own.furthest_limit, own.max_amount, also)
        both_sides = self.monitor.kind.is_self_selected
        if both_sides:
            grid = replace(grid, limits=(None,))
        per_case = self.cases / everyone.cases.sum()
        whole = ForecastRows.of(everyone, grid, per_case, rng)
        # With a mean of 1, so that the spread does not move the expected cost.
        sizes = rng.lognormal(-(self.size_spread**2) / 2, self.size_spread, DRAWS)
        costs = self._costs(whole.rows(~whole.accepted | both_sides), grid, sizes)
        gauge = self._gauge(whole, grid, per_case, rng)

        def by_zone(rows: ForecastRows) -> Floats:
            zones = 0 * rows.accepted if both_sides else grid.zones(rows.score)
            counts = np.bincount(
                zones, rows.count * (~rows.accepted | both_sides), len(grid.limits)
            )
            return counts[: len(grid.limits)].astype(np.float64)

        weights = by_zone(gauge.population.rows(gauge.relevant())) / (by_zone(whole) + 1e-300)
        base = replace(self.in_force, epsilon=0.0, explore_limit=None, tiers=())
        # A case without an amount would have no chance, which only a figure in money can ignore.
        unpriced = costs.population.count[np.isnan(costs.population.amount)].sum()
        by_amount = history.by_amount and not both_sides and (gauge.in_money or unpriced < 0.5)
        shapes = Shapes(base, grid, costs, weights, own.max_epsilon, by_amount, both_sides)
        return ChanceSearch(shapes, WidthForecaster(gauge, question.target, history.lost, sizes))

    def _check(self) -> None:
        own, history, policy = self.question.settings, self.history, self.in_force
        needs = {
            "max_amount": own.max_amount is not None,
            "a limit on exposure": self.limits.exposure < math.inf,
            "this figure": counts_amounts(self._name, self.prices),
        }
        for what in (what for what, needed in needs.items() if needed and not history.by_amount):
            raise CfstreamError(
                f"{what} needs an amount with each decision, the declined ones too. Name its "
                f"column with {spelt('field', 'amount')}"
            )
        if self.cost_prices.per_amount and history.mean_amount is None:
            raise CfstreamError(
                f"per_amount needs amounts, and no case has one: give {spelt('per_case')}"
            )
        limited = own.furthest_limit is not None or own.max_amount is not None
        if limited and self.monitor.kind.is_self_selected:
            raise CfstreamError(
                "audits of self-selected labels take no furthest_limit or max_amount"
            )
        threshold = facing_cut(policy.threshold, policy.accept)
        if facing_cut(own.furthest_limit, policy.accept) >= threshold:
            raise CfstreamError(
                f"furthest_limit ({own.furthest_limit:g}) must lie among the declined scores"
            )
        if self.question.cutoff == policy.threshold:
            raise CfstreamError(f"the cut-off {policy.threshold:g} is the threshold in force")

    @property
    def _name(self) -> str:
        return self.question.target.figure if self.question.cutoff is None else CUT_OFF

    def _costs(self, rows: ForecastRows, grid: Zones, sizes: Floats) -> CostModel:
        rows, ones = replace(rows, count=rows.count / self.monitor.sample), np.ones(len(rows.count))
        if (price := self.audit_price) is not None:
            return CostModel(rows, price * ones, -price * ones, 0 * ones, sizes)
        prices, scale = self.cost_prices, self.question.settings.loss_scale
        amounts = np.nan_to_num(rows.amount, nan=self.history.mean_amount or 0.0)
        units = amounts if prices.per_amount else ones
        growth = np.exp(np.minimum((grid.threshold - rows.score) / (scale or math.inf), 200))
        return CostModel(rows, prices.loss * units * growth, prices.gain * units, amounts, sizes)

    def _gauge(
        self, whole: ForecastRows, grid: Zones, per_case: float, rng: np.random.Generator
    ) -> Gauge:
        history, target, monitor, name = (
            self.history,
            self.question.target,
            self.monitor,
            self._name,
        )
        rows, cut = whole, facing_cut(self.question.cutoff, grid.accept)
        mix: PastCases | None = None
        own = None
        if name in CHANGES:
            groups = history.challenged()
            cut = self._challenger_cut(groups, grid)
            rows = ForecastRows.of(groups, grid, per_case, rng, cut)
            if history.by_amount:
                mix = history.challenged_amounts()
                moved = (facing_scores(mix.score, grid.accept) >= cut) != (mix.rival == 1)
                share = mix.cases.sum() / groups.cases.sum()
                mix = mix._replace(
                    cases=mix.cases * np.where(moved | (name == "auc_change"), 1, 1e-9)
                )
        elif (segment := monitor.segment_of(target)) is not None and name in GAPS:
            rows, own = self._both_groups(segment, grid, per_case, rng)
        elif segment is not None:
            groups = history.segment(*segment)
            rows = ForecastRows.of(groups, grid, per_case, rng)
            if history.by_amount:
                mix = history.segment(*segment, tables.AMOUNTS)
                share = mix.cases.sum() / groups.cases.sum()
        if mix is not None:
            rows = rows.with_amounts(mix, share if counts_amounts(name, self.prices) else 1.0)
        delta = monitor.delta
        if target.all_cohorts:
            place = len(history.source.counts.tables) if history.source.counts else 0
            delta /= (place + 1) * (place + 2)
        ended = target.over == 1 and not (target.all_cohorts or monitor.reactive)
        method, blur = Method(delta, ended), self._blur(whole)
        of_segment = monitor.segment_of(target) is not None
        return Gauge(name, rows, monitor, method, self.prices, cut, blur, own, of_segment)

    def _both_groups(
        self, segment: tuple[str, str], grid: Zones, per_case: float, rng: np.random.Generator
    ) -> tuple[ForecastRows, Bools]:
        """The segment and those that it is compared with, and which rows are the segment's."""
        field, name = segment
        reference = (self.monitor.reference_group or {}).get(field)
        found = []
        for value, others in ((name, False), (reference or name, reference is None)):
            groups = self.history.segment(field, value, others=others)
            rows = ForecastRows.of(groups, grid, per_case, rng)
            if self.history.by_amount:
                rows = rows.with_amounts(
                    self.history.segment(field, value, tables.AMOUNTS, others=others), 1.0
                )
            found.append(rows)
        both = ForecastRows.joined(found)
        return both, np.arange(len(both.count)) < len(found[0].count)

    def _blur(self, whole: ForecastRows) -> float:
        """Half the share of the pairs of a good and a bad case that fall in one cell."""
        name, rates = self._name, whole.bad_rates.mean(axis=0)
        if name not in ("auc", "gini", "ks", "auc_change"):
            return 0.0
        (scores, shares), *others = self.history.unordered(challenger=name == "auc_change")
        if name == "ks":
            return float(shares.max(initial=0)) / 2
        order, overall = np.argsort(whole.score), np.average(rates, weights=whole.count)
        own = np.interp(
            facing_scores(scores, self.in_force.accept), whole.score[order], rates[order]
        )
        hidden = shares**2 @ (own * (1 - own)) / (overall * (1 - overall))
        hidden += sum(shares @ shares for _, shares in others)
        return float(hidden if name == "gini" else hidden / 2)

    def _challenger_cut(self, groups: PastCases, grid: Zones) -> float:
        if isinstance(cut := self.monitor.challenger_threshold, float):
            return facing_cut(cut, grid.accept)
        declined = groups.cases[facing_scores(groups.score, grid.accept) < grid.threshold].sum()
        rivals = facing_scores(groups.rival, grid.accept)
        return float(quantiles(rivals, groups.cases, (declined / groups.cases.sum(),))[0])
