"""What the monitor would publish after further arrivals under some policy.

Nothing here knows how the bounds work: a run is future evidence, handed to the monitor's own code.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cfstream.arrays import Floats
from cfstream.bounds.evidence import BaselineCounts, Cumulative, Evidence, Period, Sample
from cfstream.monitor.figures.status import judged_eta, judged_labels
from cfstream.monitor.setup.oriented_policy import OrientedPolicy
from cfstream.planning.forecast.populations import Populations
from cfstream.planning.forecast.resolution import blurred, doubt_factor
from cfstream.planning.forecast.score_bins import ScoreBins
from cfstream.planning.start import PlanStart

AVERAGE_RUN = 0
_SEED = 2404_09247
_FUTURE, _IMMATURE, _BASELINE, _RESOLUTION = _USES = range(4)


class Exploration(NamedTuple):
    """All that the bounds see of a policy: with tiers, the monitor thins to the least ε."""

    edge: float
    epsilon: float


@dataclass(frozen=True)
class Forecaster:
    """Runs 1 to `runs` each have a population and noise of their own; run 0 has neither.

    A run keeps both whatever the policy, so that policies are compared on equal terms.
    """

    origin: PlanStart
    cells: ScoreBins
    populations: Populations
    noise: Floats
    """Standard normal, by run, use, coin, kind of label and cell."""
    arrivals: float
    extra_baseline: float = 0.0
    _etas: dict[tuple[int, Exploration, int], float] = field(default_factory=dict, init=False)
    _pasts: dict[int, list[Period]] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, origin: PlanStart, cells: ScoreBins, runs: int, arrivals: float) -> "Forecaster":
        rng = np.random.default_rng(_SEED)
        populations = Populations.draw(cells, runs, rng)
        noise = rng.standard_normal((runs + 1, len(_USES), 2, 3, len(cells)))
        noise[AVERAGE_RUN] = 0
        return cls(origin, cells, populations, noise, arrivals)

    @property
    def runs(self) -> range:
        return range(1, len(self.noise))

    @cached_property
    def current(self) -> Exploration:
        rule = OrientedPolicy.of(self.origin.policy)
        return Exploration(rule.edge, rule.epsilon)

    @cached_property
    def no_exploration(self) -> Exploration:
        return Exploration(OrientedPolicy.of(self.origin.policy).threshold, 0.0)

    def eta(self, run: int, exploration: Exploration) -> float:
        """The η that decides the monitor's status."""
        return self._worst(run, exploration, enough=math.inf)

    def meets(self, run: int, exploration: Exploration, target: float) -> bool:
        return self._worst(run, exploration, enough=target) <= target

    def _worst(self, run: int, exploration: Exploration, enough: float) -> float:
        worst, evidence = 0.0, None
        for label in self._labels:
            key = (run, exploration, label)
            if key not in self._etas:
                evidence = evidence or self._evidence(run, exploration)
                settings = self.origin.settings_under(*exploration)
                self._etas[key] = judged_eta(evidence, label, settings)
            worst = max(worst, self._etas[key])
            if worst > enough:
                break
        return worst

    @cached_property
    def _labels(self) -> list[int]:
        """The rarer first, since it is the likelier to settle a question alone."""
        shares = self.populations.joint[AVERAGE_RUN].sum(axis=1)
        return sorted(judged_labels(self.origin.settings), key=shares.__getitem__)

    @cached_property
    def _so_far(self) -> Evidence:
        return self.cells.ranked()

    @cached_property
    def _untied(self) -> Floats:
        return self.cells.untied()

    def _blurred(self, run: int, period: Period) -> Period:
        doubt = self._untied * doubt_factor(self.noise[run, _RESOLUTION].flat[0])
        return blurred(period, self._so_far.knots, doubt)

    def _evidence(self, run: int, exploration: Exploration) -> Evidence:
        origin, so_far = self.origin, self._so_far
        counted = self.arrivals * origin.settings.sample
        planned = (self.no_exploration.edge, *exploration)
        future = self._blurred(run, self._period(run, planned, counted, self.noise[run, _FUTURE]))
        if not origin.running:
            return Evidence(so_far.knots, self._baseline(run), (future,))
        *earlier, latest = self._matured(run)
        last = [_joined(latest, future)] if exploration == self.current else [latest, future]
        return Evidence(so_far.knots, self._baseline(run), (*earlier, *last))

    def _matured(self, run: int) -> list[Period]:
        """The periods so far, once the cases that are waiting have entered them."""
        if run not in self._pasts:
            periods = list(self._so_far.periods)
            for index, waiting in enumerate(self.origin.immature):
                if waiting:
                    real = self.cells.fine.periods[index]
                    rule = (real.threshold, real.edge, real.epsilon)
                    more = self._period(run, rule, waiting, self.noise[run, _IMMATURE])
                    periods[index] = _joined(periods[index], more)
            self._pasts[run] = [self._blurred(run, period) for period in periods]
        return self._pasts[run]

    def _period(
        self, run: int, rule: tuple[float, float, float], arrivals: float, noise: Floats
    ) -> Period:
        threshold, edge, epsilon = rule
        joint, missing = self.populations.joint[run], self.populations.missing[run]
        kinds = np.vstack([joint * (1 - missing), joint.sum(axis=0) * missing])
        coin = epsilon or 1.0
        # By coin (heads, tails), kind of label (bad, good, missing) and knot.
        counts = _cumulative(
            np.multiply.outer([coin * arrivals, (1 - coin) * arrivals], kinds), noise
        )
        first, cut = self.cells.below(edge), self.cells.below(threshold)
        from_cut = np.maximum(counts - counts[..., cut, None], 0)
        explored = np.maximum(counts[0] - counts[0, :, first, None], 0)
        return Period(
            self.cells.rank(threshold),
            self.cells.rank(edge),
            epsilon,
            arrivals=Cumulative.exact(counts.sum(axis=(0, 1))),
            explored=_sample(np.minimum(explored, explored[:, cut, None])),
            disclosed=_sample(from_cut.sum(axis=0)),
            disclosed_fair=_sample(from_cut[0]),
        )

    def _baseline(self, run: int) -> BaselineCounts | None:
        baseline = self._so_far.baseline
        if not self.extra_baseline:
            return baseline
        joint = self.populations.joint[run]
        if baseline and baseline.stratified:
            sizes = np.array([counts[-1:] for counts in baseline.by_label])
            joint = joint / joint.sum(axis=1, keepdims=True) * sizes / sizes.sum()
        bad, good = _cumulative(self.extra_baseline * joint, self.noise[run, _BASELINE, 0, :2])
        if baseline is None:
            return BaselineCounts((bad, good))
        return replace(baseline, by_label=(baseline.by_label[0] + bad, baseline.by_label[1] + good))


def _cumulative(expected: Floats, noise: Floats) -> Floats:
    """Counts at the ranked knots. Normal noise, unlike Poisson's, moves smoothly with the mean."""
    counts = np.zeros((*expected.shape[:-1], expected.shape[-1] + 2))
    np.cumsum(expected + np.sqrt(expected) * noise, axis=-1, out=counts[..., 1:-1])
    return np.maximum.accumulate(counts, axis=-1)


def _sample(counts: Floats) -> Sample:
    bad, good, unknown = map(Cumulative.exact, counts)
    return Sample((bad, good), unknown)


def _joined(period: Period, more: Period) -> Period:
    return replace(
        period,
        arrivals=period.arrivals + more.arrivals,
        explored=period.explored + more.explored,
        disclosed=period.disclosed + more.disclosed,
        disclosed_fair=period.disclosed_fair + more.disclosed_fair,
    )
