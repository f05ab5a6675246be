"""Where a reader goes on to when drift has voided the population figures."""

import math

from msgspec.structs import replace

from cfstream.monitor.cohorts.latest import latest_cohorts
from cfstream.monitor.cohorts.records import Cohort
from cfstream.monitor.cohorts.reporter import CohortReporter
from cfstream.monitor.cohorts.source import CohortSource
from cfstream.monitor.reports.verdict import DRIFT
from cfstream.snapshot import MonitorReport

_HEADLINE = {
    "bad_rate": "bad rate",
    "bad_rate_accepted": "bad rate among accepted",
    "error_rate": "error rate",
}


def has_drifted(report: MonitorReport) -> bool:
    return any(alert.name in DRIFT for alert in report.alerts)


def cohorts_to_name(reporter: CohortReporter, source: CohortSource) -> list[Cohort]:
    """The latest that has begun, after the latest final one if that is another."""
    found = latest_cohorts(reporter, source)
    wanted = found.get("final"), found.get("open") or found.get("ended")
    return list({cohort.name: cohort for cohort in wanted if cohort}.values())


def with_latest_cohorts(report: MonitorReport, cohorts: list[Cohort]) -> MonitorReport:
    """Only the last alert about drift tells of them, so that a message says it once."""
    if not cohorts:
        return report
    *final, latest = cohorts
    sentences = [
        f"Drift does not void the cohorts. The latest is {_described(latest)}.",
        *(f"The latest final one is {_described(cohort)}." for cohort in final),
        "`cfstream cohorts` shows them all.",
    ]
    last = [alert for alert in report.alerts if alert.name in DRIFT][-1]
    longer = replace(last, message=" ".join([last.message, *sentences]))
    return replace(report, alerts=tuple(longer if each is last else each for each in report.alerts))


def _described(cohort: Cohort) -> str:
    about = [cohort.state, f"{cohort.cases.all:,} case{'s' * (cohort.cases.all != 1)}"]
    about += ["partial"] * cohort.partial + ["coin failed"] * (not cohort.valid)
    figures = [
        f"{words} {_percentages(figure.lower, figure.upper)}"
        for name, words in _HEADLINE.items()
        if (figure := cohort.figures[name])
    ]
    return f"{cohort.name} ({', '.join(about)}): {', '.join(figures)}"


def _percentages(lower: float, upper: float) -> str:
    if lower == upper:
        return f"{lower:.1%}" if lower >= 0.01 or not lower else f"{lower:.3%}"
    low, high = math.floor(lower * 1000 + 1e-9), math.ceil(upper * 1000 - 1e-9)
    return f"{low / 10:.1f}% to {high / 10:.1f}%"
