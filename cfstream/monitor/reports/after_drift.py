"""Where a reader goes on to when drift has voided the population figures."""

from msgspec.structs import replace

from cfstream.monitor.cohorts.latest import latest_cohorts
from cfstream.monitor.cohorts.records import Cohort
from cfstream.monitor.cohorts.reporter import CohortReporter
from cfstream.monitor.cohorts.source import CohortSource
from cfstream.monitor.reports.verdict import DRIFT
from cfstream.snapshot import MonitorReport
from cfstream.words import counted, interval, percent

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
    longer = replace(last, detail=" ".join([last.detail, *sentences]).strip())
    return replace(report, alerts=tuple(longer if each is last else each for each in report.alerts))


def _described(cohort: Cohort) -> str:
    about = [cohort.state, counted(cohort.cases.all, "case")]
    about += ["partial"] * cohort.partial + ["coin failed"] * (not cohort.valid)
    figures = [
        f"{words} {_percentages(figure.lower, figure.upper)}"
        for name, words in _HEADLINE.items()
        if (figure := cohort.figures[name])
    ]
    return f"{cohort.name} ({', '.join(about)}): {', '.join(figures)}"


def _percentages(lower: float, upper: float) -> str:
    # Or 1 − 0.7 would be rounded up to 30.1%.
    return percent(lower) if lower == upper else interval(round(lower, 12), round(upper, 12))
