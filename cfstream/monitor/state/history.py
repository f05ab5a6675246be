"""A bounded record of a monitor's bounds over its whole life."""

from collections.abc import Sequence

from cfstream.snapshot import HistoryPoint, MonitorReport
from cfstream.times import parse_moment

MOST_POINTS = 512


def point_of(report: MonitorReport, time: float | None) -> HistoryPoint:
    by_label = [report.labels[label] for label in ("0", "1")]
    bounds = [
        (label.theorem if report.method == "theorem" else None)
        or label.certified
        or report.error_rate.certified
        for label in by_label
    ]
    zero, one = bounds
    return HistoryPoint(
        time=time,
        arrivals=report.arrivals.total,
        status=report.status,
        eta=(zero.eta, one.eta) if zero and one else None,
        floor=(zero.floor, one.floor) if zero and one else None,
        error_lower=report.error_rate.lower,
        error_upper=report.error_rate.upper,
        labelled_only=report.error_rate.labelled_only,
    )


def ending_with(
    points: Sequence[HistoryPoint], report: MonitorReport, as_of: str | None
) -> Sequence[HistoryPoint]:
    """Points are recorded now and then, but a chart must end on the figures beside it."""
    if not points or points[-1] == point_of(report, points[-1].time):
        return points
    times = [time for time in (points[-1].time, as_of and parse_moment(as_of)) if time]
    return [*points, point_of(report, max(map(float, times), default=None))]


def record(points: list[HistoryPoint], point: HistoryPoint) -> None:
    """Append, and make room by dropping the point whose neighbours lie closest together."""
    if points and points[-1] == point:
        return
    points.append(point)
    if len(points) <= MOST_POINTS:
        return

    def loss(index: int) -> tuple[bool, int]:
        before, here, after = points[index - 1 : index + 2]
        return not before.status == here.status == after.status, abs(
            after.arrivals - before.arrivals
        )

    del points[min(range(1, len(points) - 1), key=loss)]
