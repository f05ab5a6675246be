"""The search over limits and chances of exploration."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np

from cfstream.errors import CfstreamError
from cfstream.monitor.setup.oriented_policy import OrientedPolicy, facing_cut
from cfstream.planning.forecast.costs import ExplorationPrices
from cfstream.planning.forecast.forecaster import AVERAGE_RUN, Exploration, Forecaster
from cfstream.planning.forecast.quantiles import Meets, RunQuantile
from cfstream.planning.forecast.score_bins import Reach
from cfstream.planning.numbers import ladder
from cfstream.planning.results import Forecast
from cfstream.planning.settings import PlanSettings
from cfstream.policy import Policy, PolicyRecord, Tier, all_tiers
from cfstream.snapshot import TierReport

_LEAST_EPSILON = 1e-9
_FINALISTS = 5
_FEW_RUNS = 19
_SAVING = 0.05
# A smaller change in η than this share is not worth paying for.
NOTICEABLE = 0.02


class PolicyChoice(NamedTuple):
    reach: Reach | None
    """None is no exploration."""
    epsilon: float


NO_EXPLORATION = PolicyChoice(None, 0.0)


@dataclass(frozen=True)
class Search:
    forecaster: Forecaster
    prices: ExplorationPrices
    settings: PlanSettings

    def changed(self, **forecaster: object) -> "Search":
        return replace(self, forecaster=replace(self.forecaster, **forecaster))  # type: ignore[arg-type]

    def allowing(self, **limits: float | None) -> "Search":
        return replace(self, settings=msgspec.structs.replace(self.settings, **limits))

    @cached_property
    def reaches(self) -> tuple[Reach, ...]:
        """Those that the settings allow, from the furthest inward."""
        limit, policy = self.settings.furthest_limit, self.forecaster.origin.policy
        furthest = facing_cut(limit, policy.accept)
        if furthest > self.forecaster.no_exploration.edge:
            raise CfstreamError(
                f"furthest_limit ({limit:g}) must lie on the declined side of the threshold "
                f"({policy.threshold:g})"
            )
        return tuple(reach for reach in self.forecaster.cells.reaches if reach.edge >= furthest)

    @cached_property
    def epsilons(self) -> tuple[float, ...]:
        return ladder(_LEAST_EPSILON, self.settings.max_epsilon)

    @cached_property
    def quantile(self) -> RunQuantile:
        return RunQuantile.of(self.forecaster.runs)

    @cached_property
    def few_runs(self) -> RunQuantile:
        """For figures that are shown but decide nothing."""
        return RunQuantile.of(self.forecaster.runs[:_FEW_RUNS])

    @cached_property
    def in_force(self) -> PolicyChoice | None:
        """The present exploration, if allowed. No other keeps its cases and its δ."""
        edge, epsilon = self.forecaster.current
        reach = next((reach for reach in self.reaches if reach.edge == edge), None)
        allowed = reach and self.forecaster.origin.running and epsilon <= self.epsilons[-1]
        return PolicyChoice(reach, epsilon) if allowed else None

    def cheapest(self, target: float) -> PolicyChoice | None:
        """The cheapest choice that meets the target in nine runs out of ten."""
        if self.passes(NO_EXPLORATION, target):
            return NO_EXPLORATION
        kept = self.in_force if self.in_force and self.passes(self.in_force, target) else None
        # A change of policy is not worth a saving that the forecast cannot be sure of.
        ceiling = math.inf if kept is None else self.cost(kept) - abs(self.cost(kept)) * _SAVING
        reaches = self._likeliest_first(target, ceiling)
        while (found := self._cheapest(target, reaches, self.quantile, ceiling)) and found.reach:
            confirmed = self._confirmed(target, found.reach, found.epsilon)
            if confirmed and self.cost(confirmed) < ceiling:
                return confirmed
            reaches.remove(found.reach)
        return kept

    def tightest(self, budget: float) -> PolicyChoice:
        """The least η within a budget, which is spent only as far as that helps."""
        choices = [choice for reach in self.reaches if (choice := self.dearest(reach, budget))]
        if self.in_force and self.cost(self.in_force) <= budget:
            choices.append(self.in_force)
        choices.sort(key=lambda choice: (self.average_eta(choice), self.cost(choice)))
        best = min([NO_EXPLORATION, *choices[:_FINALISTS]], key=self.cautious_eta)
        least = self.cautious_eta(best)
        if self.passes(NO_EXPLORATION, least * (1 + NOTICEABLE)):
            return NO_EXPLORATION
        return min(self.cheapest(least * (1 + NOTICEABLE / 4)) or best, best, key=self.cost)

    def least_epsilon(self, target: float, reach: Reach) -> PolicyChoice | None:
        step = self.quantile.least_step(
            self._meets(target, reach, self.epsilons), len(self.epsilons)
        )
        return None if step is None else self._confirmed(target, reach, self.epsilons[step])

    def boldest(self, epsilon: float = 1.0) -> list[PolicyChoice]:
        """The few choices among which the least η is found, whatever it costs."""
        epsilon = min(epsilon, self.settings.max_epsilon)
        # The edge in force has its cases so far and a larger share of δ than a new one.
        kept = [reach for reach in self.reaches[1:] if reach.edge == self.forecaster.current.edge]
        choices = [PolicyChoice(reach, epsilon) for reach in [*self.reaches[:1], *kept]]
        if self.in_force and self.in_force.epsilon < epsilon:
            choices.append(self.in_force)
        return [*choices, NO_EXPLORATION]

    def dearest(self, reach: Reach, budget: float) -> PolicyChoice | None:
        steps = self._steps_under(reach, math.nextafter(budget, math.inf))
        return PolicyChoice(reach, self.epsilons[steps - 1]) if steps else None

    def passes(self, choice: PolicyChoice, target: float) -> bool:
        exploration = self.exploration(choice)
        step = self.quantile.least_step(
            lambda run, _: self.forecaster.meets(run, exploration, target), 1
        )
        return step is not None

    def average_eta(self, choice: PolicyChoice) -> float:
        return self.forecaster.eta(AVERAGE_RUN, self.exploration(choice))

    def cautious_eta(self, choice: PolicyChoice) -> float:
        return self.quantile.level(lambda run: self.forecaster.eta(run, self.exploration(choice)))

    def exploration(self, choice: PolicyChoice) -> Exploration:
        if choice.reach is None:
            return self.forecaster.no_exploration
        return Exploration(choice.reach.edge, choice.epsilon)

    def cost(self, choice: PolicyChoice) -> float:
        if choice.reach is None:
            return 0.0
        fixed, slope = self._price(choice.reach)
        return fixed + slope * choice.epsilon

    def policy(self, choice: PolicyChoice) -> Policy:
        reach, epsilon = choice
        plain = replace(self.forecaster.origin.policy, epsilon=0.0, explore_limit=None, tiers=())
        if reach is None:
            return plain
        if (inner := self._inner_tier(reach)) and epsilon < self.settings.max_epsilon:
            near = Tier(limit=inner.limit, epsilon=self.settings.max_epsilon)
            return replace(plain, tiers=(near, Tier(limit=reach.limit, epsilon=epsilon)))
        return replace(plain, epsilon=epsilon, explore_limit=reach.limit)

    def forecast(self, policy: Policy, quantile: RunQuantile | None = None) -> Forecast:
        quantile = quantile or self.quantile
        rule, tiers = OrientedPolicy.of(policy), all_tiers(policy)
        exploration, bill = Exploration(rule.edge, rule.epsilon), self.prices.bill(policy)
        etas = {run: self.forecaster.eta(run, exploration) for run in quantile.runs}
        return Forecast(
            explore_limit=tiers[-1].limit if tiers else None,
            epsilon=rule.epsilon,
            policy=PolicyRecord.of(policy),
            tiers=tuple(TierReport(tier.limit, tier.epsilon) for tier in policy.tiers),
            expected_eta=float(np.median(list(etas.values()))),
            cautious_eta=quantile.level(etas.__getitem__),
            expected_cost=bill.cost * self.forecaster.arrivals,
            expected_explored=bill.explored * self.forecaster.arrivals,
            expected_bad=bill.bad * self.forecaster.arrivals,
        )

    def _likeliest_first(self, target: float, ceiling: float) -> list[Reach]:
        # In scattered order few reaches beat all those before them, and only those take many calls.
        order = np.random.default_rng(0).permutation(len(self.reaches))
        scattered = [self.reaches[index] for index in order]
        likely = self._cheapest(target, scattered, RunQuantile([AVERAGE_RUN], may_miss=0), ceiling)
        first = self.reaches.index(likely.reach) if likely and likely.reach else 0
        return [self.reaches[index] for index in sorted(order, key=lambda i: abs(i - first))]

    def _cheapest(
        self, target: float, reaches: Sequence[Reach], quantile: RunQuantile, ceiling: float
    ) -> PolicyChoice | None:
        """Branch and bound: a reach is tried only at chances that would beat the best so far."""
        best = None
        for reach in reaches:
            steps = self._steps_under(reach, ceiling if best is None else self.cost(best))
            earns = self._price(reach)[1] < 0
            epsilons = self.epsilons[steps - 1 : steps] if earns else self.epsilons[:steps]
            step = quantile.least_step(self._meets(target, reach, epsilons), len(epsilons))
            best = best if step is None else PolicyChoice(reach, epsilons[step])
        return best

    def _confirmed(self, target: float, reach: Reach, least: float) -> PolicyChoice | None:
        meets = self._meets(target, reach, self.epsilons)
        step = self.quantile.confirmed(meets, self.epsilons.index(least), len(self.epsilons))
        return None if step is None else PolicyChoice(reach, self.epsilons[step])

    def _meets(self, target: float, reach: Reach, epsilons: Sequence[float]) -> Meets:
        meets = self.forecaster.meets
        return lambda run, step: meets(run, Exploration(reach.edge, epsilons[step]), target)

    def _steps_under(self, reach: Reach, cost: float) -> int:
        """One more than the last of `epsilons` that costs less."""
        if self.cost(PolicyChoice(reach, self.epsilons[-1])) < cost:
            return len(self.epsilons)
        if self._price(reach)[1] <= 0:
            return 0
        return bisect_left(
            self.epsilons, cost, key=lambda chance: self.cost(PolicyChoice(reach, chance))
        )

    def _price(self, reach: Reach) -> tuple[float, float]:
        """The cost at ε = 0, and its rise from there to ε = 1."""
        inner, arrivals = self._inner_tier(reach), self.forecaster.arrivals
        near = self.prices.of_all_from(inner.edge) * arrivals if inner else 0.0
        whole = self.prices.of_all_from(reach.edge) * arrivals
        return near * self.settings.max_epsilon, whole - near

    def _inner_tier(self, reach: Reach) -> Reach | None:
        """The monitor thins each tier to the least ε, so a higher one helps only where it earns."""
        inner = self.most_profitable
        return inner if self.settings.allow_tiers and inner and inner.edge > reach.edge else None

    @cached_property
    def most_profitable(self) -> Reach | None:
        best = min(self.reaches, key=lambda r: self.prices.of_all_from(r.edge), default=None)
        return best if best and self.prices.of_all_from(best.edge) < 0 else None
