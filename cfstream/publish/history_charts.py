"""A monitor's bounds over time."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import groupby

from cfstream.publish.chart import (
    DASHED,
    Chart,
    ChartValue,
    Json,
    Key,
    Position,
    axis,
    filled,
    line,
    shade,
    target_line,
)
from cfstream.publish.tables import is_nominal
from cfstream.snapshot import HistoryPoint, MonitorReport, Voided
from cfstream.times import parse_moment
from cfstream.words import bound, counted, interval, percent, setting

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LABELS = {"label0": "Label 0", "label1": "Label 1"}


@dataclass(frozen=True, slots=True)
class _Timeline:
    points: Sequence[HistoryPoint]
    x: list[Position]
    dated: bool
    voided: Voided | None

    @classmethod
    def of(cls, points: Sequence[HistoryPoint], report: MonitorReport) -> "_Timeline | None":
        """By event time where that passes, and else by arrivals."""
        timed = [(point, point.time) for point in points if point.time is not None]
        if len({time for _, time in timed}) < max(2, len(points) // 2):
            arrivals: list[Position] = [point.arrivals for point in points]
            return cls(points, arrivals, False, report.voided) if len(set(arrivals)) > 1 else None
        x: list[Position] = [_position(time) for _, time in timed]
        return cls([point for point, _ in timed], x, dated=True, voided=report.voided)

    def layout(self, y_axis: Json) -> Json:
        x_axis = axis("Event time (UTC)", type="date") if self.dated else axis("Arrivals")
        x_axis |= {"range": [min(self.x), max(self.x)], "showgrid": False}
        shapes = [shade(start, end, "void") for start, end in self.void_spans()]
        return {"xaxis": x_axis, "yaxis": y_axis, "shapes": shapes}

    def void_spans(self) -> list[tuple[Position, Position]]:
        """Earlier failures as they were seen, and the present one from the date of its evidence."""
        spans = []
        start, first = self._void_start()
        places = range(first)
        for void, run in groupby(places, lambda place: self.points[place].status == "invalid"):
            if void:
                inside = list(run)
                spans.append((self.x[max(inside[0] - 1, 0)], self.x[inside[-1]]))
        if start is not None:
            if spans and self.points[first - 1].status == "invalid":
                start = spans.pop()[0]
            spans.append((start, self.x[-1]))
        return spans

    def _void_start(self) -> tuple[Position | None, int]:
        """Where the present failure starts, and how many points come before it."""
        voided, size = self.voided, len(self.points)
        start: Position
        if voided and self.dated and voided.since:
            time = parse_moment(voided.since)
            start, later = _position(time), [(each.time or 0) >= time for each in self.points]
        elif voided and not self.dated and voided.arrivals:
            start = voided.arrivals
            # A restart counts arrivals afresh, so only the last rising stretch is this count.
            counts = [each.arrivals for each in self.points]
            fresh = max((n for n in range(1, size) if counts[n] < counts[n - 1]), default=0)
            later = [n >= fresh and count >= voided.arrivals for n, count in enumerate(counts)]
        else:
            return None, size
        return (start, later.index(True)) if any(later) else (None, size)

    def void_key(self) -> list[Key]:
        return [Key("region void", "Guarantee void")] if self.void_spans() else []

    def heading(self, place: int) -> str:
        arrivals = counted(self.points[place].arrivals, "arrival")
        return f"{str(self.x[place])[:16]}, {arrivals}" if self.dated else arrivals


def eta_chart(report: MonitorReport, history: Sequence[HistoryPoint]) -> Chart | None:
    """η against the target and the floor, or None until there are two points to join."""
    if not (timeline := _Timeline.of([one for one in history if one.eta and one.floor], report)):
        return None
    target = report.target_eta
    etas = [point.eta for point in timeline.points if point.eta]
    floors = [point.floor for point in timeline.points if point.floor]
    # Where the target applies to the error rate, both of a pair are that one figure.
    names = _LABELS if report.error_rate.certified is None else {"certified": "Error rate"}
    traces, legend = [], []
    for label, (tone, name) in enumerate(names.items()):
        traces.append(line(timeline.x, [eta[label] for eta in etas], tone))
        traces.append(line(timeline.x, [floor[label] for floor in floors], tone, **DASHED))
        legend += [Key(f"line {tone}", f"{name} η"), Key(f"dashes {tone}", "its forecast floor")]
    readings = []
    for place, (x, eta, floor) in enumerate(zip(timeline.x, etas, floors, strict=True)):
        lines = [
            f"{name}: η {bound(eta[label], target)}, floor {bound(floor[label], target)}"
            for label, name in enumerate(names.values())
        ]
        readings.append(ChartValue(x, max(eta), [timeline.heading(place), *lines]))
    top = _top([max(eta) for eta in etas], target or 0)
    layout = timeline.layout(axis("η (nominal)" if is_nominal(report) else "η", range=[0, top]))
    if target is not None:
        layout["shapes"].append(target_line(target))
        legend.append(Key("dots", f"Target {setting(target)}"))
    first, last = (bound(max(eta), target) for eta in (etas[0], etas[-1]))
    title = f"η over time: from {first} to {last}"
    return Chart(title, traces, layout, legend + timeline.void_key(), readings)


def error_rate_chart(report: MonitorReport, history: Sequence[HistoryPoint]) -> Chart | None:
    bounded = [point for point in history if point.error_upper is not None]
    if not (timeline := _Timeline.of(bounded, report)):
        return None
    points = timeline.points
    traces = filled(
        line(timeline.x, [point.error_lower for point in points], "certified", width=1),
        line(timeline.x, [point.error_upper for point in points], "certified", width=1),
        "certified",
    )
    traces.append(line(timeline.x, [point.labelled_only for point in points], "biased"))
    legend = [Key("area certified", "All cases"), Key("line biased", "Labelled only")]
    readings = [
        ChartValue(
            x,
            point.error_upper or 0,
            [
                timeline.heading(place),
                f"All cases {interval(point.error_lower, point.error_upper)}",
                f"Labelled only {percent(point.labelled_only)}",
            ],
        )
        for place, (x, point) in enumerate(zip(timeline.x, points, strict=True))
    ]
    top = _top([max(point.error_upper or 0, point.labelled_only or 0) for point in points], 0)
    layout = timeline.layout(axis("Error rate", range=[0, min(top, 1.01)], tickformat=".3~%"))
    title = f"Error rate over time: now {interval(points[-1].error_lower, points[-1].error_upper)}"
    return Chart(title, traces, layout, legend + timeline.void_key(), readings)


def _position(time: float) -> str:
    return (_EPOCH + timedelta(seconds=time)).replace(tzinfo=None).isoformat(" ", "milliseconds")


def _top(heights: Sequence[float], least: float) -> float:
    """The first points, from few cases, may run off the top rather than flatten the rest."""
    return 1.2 * max(*heights[len(heights) // 10 :], least) or 1.0
