"""A policy for each monitor's next cohort, and for each blocked target. A person adopts it."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Final

from cfstream.daemon.runtime import logs
from cfstream.monitor.cohorts.source import CohortSource
from cfstream.monitor.setup.settings import Settings
from cfstream.monitor.setup.target import Target
from cfstream.planning.cohorts.advice import blocked_targets, without_segments
from cfstream.planning.cohorts.question import own_target
from cfstream.planning.cohorts.results import CohortPlan
from cfstream.planning.settings import PlanSettings
from cfstream.snapshot import Alert

_RETRY_SECONDS: Final = 300.0


@dataclass(frozen=True, slots=True)
class _Answer:
    plan: CohortPlan | str
    """Or why there is none."""
    version: object
    retry_at: float


class Steering:
    """One thread calls `review`, and any may read."""

    def __init__(self, ask: Callable[[object], CohortPlan | str]) -> None:
        self._ask = ask
        self._answers: Mapping[tuple[str, Target], _Answer] = {}

    def plans(self, monitor: str) -> dict[Target, CohortPlan]:
        own = ((key[1], one.plan) for key, one in self._answers.items() if key[0] == monitor)
        return {target: plan for target, plan in own if not isinstance(plan, str)}

    def proposal(self, monitor: Settings) -> CohortPlan | str | None:
        """For the next cohort, within `cohort_budget`. None until it has been worked out."""
        answer = self._answers.get((monitor.name, own_target(monitor)))
        return None if answer is None or monitor.cohort_budget is None else answer.plan

    def has_considered(self, monitor: Settings, alerts: Sequence[Alert]) -> bool:
        return all((monitor.name, one) in self._answers for one in blocked_targets(alerts, monitor))

    def review(self, source: CohortSource, settings: PlanSettings, alerts: Sequence[Alert]) -> None:
        monitor, counts = source.settings, source.counts
        targets = blocked_targets(alerts, monitor)
        if counts is None or not counts.tables or not math.isfinite(source.as_of):
            targets = []
        elif monitor.cohort_budget is not None:
            targets.append(own_target(monitor))
        kept = self._answers.items()
        self._answers = {k: one for k, one in kept if k[0] != monitor.name or k[1] in targets}
        for target in dict.fromkeys(targets):
            assert counts is not None
            # It changes as a cohort ends, and as one becomes final.
            moments = source.as_of, source.as_of - (monitor.maturity_seconds or 0)
            version = *map(counts.calendar.number, moments), monitor, settings
            last = self._answers.get((monitor.name, target))
            failed = last and isinstance(last.plan, str) and time.monotonic() > last.retry_at
            if last is None or last.version != version or failed:
                plan = self._plan(source, target, settings)
                answer = _Answer(plan, version, time.monotonic() + _RETRY_SECONDS)
                self._answers = {**self._answers, (monitor.name, target): answer}

    def _plan(
        self, source: CohortSource, target: Target, settings: PlanSettings
    ) -> CohortPlan | str:
        monitor = source.settings
        sent = without_segments(source) if target.segment is None else source
        plan = self._ask((sent, (target, settings, monitor.cohort_budget)))
        if isinstance(plan, str):
            logs.warning(
                "advice_failed", f"No plan for {monitor.name}: {plan}", monitor=monitor.name
            )
        else:
            logs.info("policy_proposed", plan.summary, monitor=monitor.name)
        return plan
