"""A cohort report's targets, for a terminal."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import get_args

from cfstream.monitor.cohorts.records import Cohort, TargetResult, TargetStatus
from cfstream.monitor.cohorts.targets.wording import interval
from cfstream.publish.cohorts.wording import UNDEFINED
from cfstream.publish.printer import Printer
from cfstream.publish.tables import DisplayTable

_MOST_ROWS = 12


def print_targets(out: Printer, cohorts: Sequence[Cohort]) -> None:
    """A table for each target, of the latest cohorts and of any earlier one that breached it."""
    names = dict.fromkeys(result.name for cohort in cohorts for result in cohort.targets)
    for name in names:
        found = {c.name: each for c in cohorts for each in c.targets if each.name == name}
        latest = list(found)[-_MOST_ROWS:]
        rows = [
            [cohort, each.status + " so far" * each.provisional, _value(each)]
            for cohort, each in found.items()
            if cohort in latest or each.status == "breached"
        ]
        header = ["", "Status", "Certified"]
        out.table(DisplayTable(f"Target: {name}", header, rows, " ".join(_caption(found))))


def _value(result: TargetResult) -> str:
    if result.value is None:
        return UNDEFINED
    goals = result.at_most, result.at_least, result.within
    return interval(result.figure, result.value, next(g for g in goals if g is not None))


def _caption(found: dict[str, TargetResult]) -> Iterator[str]:
    dated = {name: each for name, each in found.items() if name != "overall"} or found
    counts = Counter(each.status for each in dated.values())
    if len(dated) > 1:
        tally = (f"{counts[each]:,} {each}" for each in get_args(TargetStatus) if counts[each])
        yield f"Of {len(dated):,} cohorts: {', '.join(tally)}."
    status = next((each for each in ("breached", "blocked", "undecided") if each in counts), None)
    for name, each in reversed(dated.items()):
        if each.status == status and each.next_step:
            yield f"{name} is {status}. {each.next_step.replace('COHORT', name)}"
            break
