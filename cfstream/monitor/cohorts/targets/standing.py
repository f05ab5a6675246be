"""Where each target stands today, and the alerts that follow."""

import math
import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from cfstream.errors import CfstreamError
from cfstream.interfaces import spelt
from cfstream.monitor.cohorts.records import Latest, TargetResult, TargetStatus
from cfstream.monitor.cohorts.source import CohortSource
from cfstream.monitor.cohorts.spend import budget_alerts
from cfstream.monitor.cohorts.targets import wording
from cfstream.monitor.cohorts.targets.judging import TargetJudge
from cfstream.monitor.counting.cohorts.tables import has_amounts
from cfstream.monitor.setup.calendar import UNDATED
from cfstream.monitor.setup.target import AMOUNTS, PROFITS, RATES_BY_AMOUNT, Target
from cfstream.snapshot import Alert, MonitorReport, is_whole
from cfstream.words import counted

BREACHED, BLOCKED = "FigureBreached", "FigureBlocked"


class CohortResult(NamedTuple):
    cohort: str
    start: float | None
    result: TargetResult
    is_open: bool = False


class Standing(NamedTuple):
    target: Target
    results: dict[TargetStatus, CohortResult]
    """The latest cohort that is met or breached, and the latest blocked one after it."""
    lacks_amounts: bool
    provisional: frozenset[float | None] = frozenset()
    """The starts of the cohorts that were passed over, since they have too few cases."""

    @property
    def statuses(self) -> set[TargetStatus]:
        found = set(self.results)
        if self.lacks_amounts or "blocked" in found:
            return found - {"met"} | {"blocked"}
        return found or {"undecided"}

    def after(self, earlier: "Standing | None") -> "Standing":
        """A figure near its limit crosses it again and again, which must not repeat an alert."""
        if earlier is None or self.lacks_amounts:
            return self
        was, decided = (s.results.get("breached") or s.results.get("met") for s in (earlier, self))
        if was and was.result.status == "met" and was.start in self.provisional:
            # It looked large enough only until the history before it came.
            was = None
        if was and was.start is not None:
            same_and_open = decided and decided.start == was.start and decided.is_open
            unsure = same_and_open and was.result.status == "breached" and "met" in self.results
            if unsure or _start(decided) < was.start:
                decided = was
        blocked = max(self.results.get("blocked"), earlier.results.get("blocked"), key=_start)
        if decided and _start(blocked) <= _start(decided):
            blocked = None
        return self._replace(results={one.result.status: one for one in (decided, blocked) if one})


def _start(found: CohortResult | None) -> float:
    """Cases without a time come before every cohort."""
    if found is None:
        return -math.inf
    return -sys.float_info.max if found.start is None else found.start


def standing_of(judge: TargetJudge, target: Target) -> Standing:
    results: dict[TargetStatus, CohortResult] = {}
    lacking, provisional = _lacks_amounts(judge.source, target), set()
    for found in () if lacking else _latest_first(judge, target):
        if found.result.provisional:
            provisional.add(found.start)
        elif (status := found.result.status) != "undecided":
            results.setdefault(status, found)
            if status != "blocked":
                break
    return Standing(target, results, lacking, frozenset(provisional))


def with_alerts(
    report: MonitorReport, standings: Iterable[Standing], latest: Latest
) -> MonitorReport:
    """Those about its targets and its budget."""
    alerts = (*_alerts(standings), *budget_alerts(latest)) if is_whole(report) else ()
    return replace(report, alerts=report.alerts + alerts) if alerts else report


def _alerts(standings: Iterable[Standing]) -> Iterator[Alert]:
    for target, results, lacks_amounts, _ in standings:
        name = wording.described(target)
        if lacks_amounts:
            yield Alert(BLOCKED, f'The target "{name}" {_no_amounts()}.', name)
        if found := results.get("breached"):
            yield _alert(BREACHED, target, found, "breaches")
        if found := results.get("blocked"):
            yield _alert(BLOCKED, target, found, "cannot be judged against")


def require_amounts(sources: Iterable[CohortSource]) -> None:
    """A daemon cannot refuse what it has yet to read, so it raises an alert instead."""
    for source in sources:
        for target in source.settings.target:
            if _lacks_amounts(source, target):
                problem = target.refusal(_no_amounts())
                raise CfstreamError(f'monitor "{source.settings.name}": {problem}')


def _no_amounts() -> str:
    return (
        "needs amounts, and no decision has one. Give each decision an `amount`, or name its "
        f"column with {spelt('field', 'amount')}"
    )


def _lacks_amounts(source: CohortSource, target: Target) -> bool:
    needs = target.figure in (*AMOUNTS, *RATES_BY_AMOUNT) or (
        target.figure in PROFITS and source.settings.per_amount
    )
    kept = source.counts.tables.values() if source.counts else ()
    return bool(needs and kept) and not has_amounts(kept)


def _latest_first(judge: TargetJudge, target: Target) -> Iterator[CohortResult]:
    calendar = judge.counts.calendar
    for number in reversed(judge.dated):
        if (start := calendar.start(number)) <= judge.source.as_of:
            is_open = judge.source.as_of < calendar.start(number + 1)
            yield CohortResult(
                calendar.name(number), start, judge.of_cohort(target, number), is_open
            )
    if not judge.dated and UNDATED in judge.counts.tables:
        result = judge.of_overall([UNDATED])[judge.source.settings.target.index(target)]
        yield CohortResult("overall", None, result)


def _alert(name: str, target: Target, found: CohortResult, verb: str) -> Alert:
    result = found.result
    assert result.value is not None
    assert result.next_step is not None
    _, no_waiting, steps = result.next_step.rpartition(wording.NO_WAITING)
    step, stop, later = steps.strip().replace("COHORT", found.cohort).partition(". ")
    message = (
        f'Cohort {found.cohort} {verb} the target "{result.name}": {target.figure} is '
        f"{wording.interval(target.figure, result.value, target.goal[1])}, on "
        f"{counted(result.cases, 'case')}. {step}{stop.strip()}"
    )
    return Alert(name, message, wording.described(target), f"{no_waiting} {later}".strip())
