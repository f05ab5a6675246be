"""Plans that nobody asked for: for a blocked target, and for the next cohort's budget."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import msgspec

from cfstream.monitor.cohorts.source import CohortSource
from cfstream.monitor.cohorts.targets.standing import BLOCKED
from cfstream.monitor.cohorts.targets.wording import described
from cfstream.monitor.setup.settings import Settings
from cfstream.monitor.setup.target import Target
from cfstream.planning.cohorts.results import CohortPlan
from cfstream.snapshot import Alert, MonitorReport, is_whole

_MOST_TARGETS = 3


def blocked_targets(alerts: Iterable[Alert], monitor: Settings) -> list[Target]:
    """The first few, since each plan takes seconds."""
    blocked = {alert.target for alert in alerts if alert.name == BLOCKED}
    return [target for target in monitor.target if described(target) in blocked][:_MOST_TARGETS]


def with_plans(report: MonitorReport, plans: Mapping[Target, CohortPlan]) -> MonitorReport:
    """Each FigureBlocked alert's detail ends with its target's plan."""
    by_name = {described(target): plan for target, plan in plans.items()}

    def advised(alert: Alert) -> Alert:
        if alert.name != BLOCKED or (plan := by_name.get(alert.target or "")) is None:
            return alert
        sentences = [alert.detail, plan.summary, *(one.message for one in plan.remedies[:1])]
        if plan.first_step is not None and plan.recommended is not None:
            sentences.append("The cost is a guess, so begin with the plan's small first step.")
        return msgspec.structs.replace(alert, detail=" ".join(sentences).strip())

    if not (plans and is_whole(report)):
        return report
    return msgspec.structs.replace(report, alerts=tuple(map(advised, report.alerts)))


def without_segments(source: CohortSource) -> CohortSource:
    """Far smaller to send to another process."""
    if (counts := source.counts) is None:
        return source
    kept = {number: tables.whole() for number, tables in counts.tables.items()}
    return replace(source, counts=replace(counts, tables=kept))
