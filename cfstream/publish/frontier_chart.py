"""The planner's frontier of cost against η."""

from cfstream.planning import wording
from cfstream.planning.results import Forecast, Plan
from cfstream.publish.chart import (
    DASHED,
    Chart,
    ChartValue,
    Json,
    Key,
    axis,
    colour,
    line,
    marks,
    target_line,
)
from cfstream.snapshot import MonitorReport
from cfstream.words import amount, bound, chance, setting

_OUTLINE = {"color": colour("card"), "width": 1.5}


def frontier_chart(report: MonitorReport, plan: Plan) -> Chart | None:
    marked = filter(None, (*plan.frontier, plan.current, plan.recommended))
    if not plan.frontier or len({forecast.expected_cost for forecast in marked}) < 2:
        return None
    costs = [forecast.expected_cost for forecast in plan.frontier]
    cautious = line(costs, [forecast.cautious_eta for forecast in plan.frontier], "certified")
    median = [forecast.expected_eta for forecast in plan.frontier]
    traces = [
        cautious | {"mode": "lines+markers", "marker": {"size": 5}},
        line(costs, median, "certified", **DASHED),
    ]
    legend = [
        Key("line certified", "Reached in nine runs of ten"),
        Key("dashes certified", "In half of all runs"),
    ]
    forecasts = list(plan.frontier)
    for forecast, name, tone, symbol in (
        (plan.current, "Today's policy", "muted", "square"),
        (plan.recommended, "Recommended", "met", "diamond"),
    ):
        if forecast is not None:
            at = [forecast.expected_cost], [forecast.cautious_eta]
            traces.append(marks(*at, tone, symbol=symbol, size=13, line=_OUTLINE))
            legend.append(Key(f"{symbol} {tone}", name))
            forecasts += [] if forecast in forecasts else [forecast]
    top = 1.2 * max(plan.target_eta or 0, *(forecast.cautious_eta for forecast in forecasts))
    layout: Json = {
        "xaxis": axis(f"Expected cost ({plan.cost_unit})", showgrid=False),
        "yaxis": axis("Forecast η", range=[0, top]),
    }
    if plan.target_eta is not None:
        layout["shapes"] = [target_line(plan.target_eta)]
        legend.append(Key("dots", f"Target {setting(plan.target_eta)}"))
    forecasts.sort(key=lambda forecast: forecast.expected_cost)
    readings = [_reading(forecast, report) for forecast in forecasts]
    best = min(plan.frontier, key=lambda forecast: forecast.cautious_eta)
    title = (
        f"What each cost buys: η can come down to {bound(best.cautious_eta, plan.target_eta)}, "
        f"for {amount(best.expected_cost)}"
    )
    return Chart(title, traces, layout, legend, readings)


def _reading(forecast: Forecast, report: MonitorReport) -> ChartValue:
    action = (
        wording.action(forecast, report.policy.accept) if forecast.epsilon else "no exploration"
    )
    if report.self_selection is not None:
        action = f"auditing {chance(forecast.epsilon)} of cases"
    lines = [
        action.capitalize(),
        f"η {bound(forecast.cautious_eta, report.target_eta)} in nine runs of ten",
        f"Cost about {amount(forecast.expected_cost)}",
    ]
    return ChartValue(forecast.expected_cost, forecast.cautious_eta, lines)
