"""The few cohorts of a monitor that are worth watching."""

from cfstream.monitor.cohorts.records import Cohort, Latest, Role
from cfstream.monitor.cohorts.reporter import CohortReporter, Selection
from cfstream.monitor.cohorts.source import CohortSource
from cfstream.monitor.setup.calendar import UNDATED


def latest_cohorts(reporter: CohortReporter, source: CohortSource) -> Latest:
    """The open one, the latest that has ended and the latest that is final, without segments."""
    if source.counts is None:
        return {}
    calendar, maturity = source.counts.calendar, source.settings.maturity_seconds or 0
    numbers: dict[Role, int] = {}
    for number in source.counts.tables:
        if number != UNDATED and calendar.start(number) <= source.as_of:
            end = calendar.start(number + 1)
            numbers["open" if source.as_of < end else "ended"] = number
            if source.as_of >= end + maturity:
                numbers["final"] = number

    def cohort(number: int) -> Cohort:
        only = Selection(last=calendar.name(number), latest=1, segments=False, targets=False)
        return reporter.report([source], only).monitors[0].cohorts[0]

    return {role: cohort(number) for role, number in numbers.items()}
