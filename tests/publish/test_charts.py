import re

import plotly.graph_objects as plotly
import pytest
from msgspec import json
from msgspec.structs import replace

from cfstream.publish.band_chart import band_charts
from cfstream.publish.frontier_chart import frontier_chart
from cfstream.publish.history_charts import error_rate_chart, eta_chart
from cfstream.snapshot import Band, PolicyReport
from tests.support import snapshots


def shaded(chart):
    shapes = [shape for shape in chart.layout["shapes"] if shape["type"] == "rect"]
    return [(shape["fillcolor"][2:], shape["x0"], shape["x1"]) for shape in shapes]


@pytest.mark.parametrize(
    ("policy", "regions"),
    [
        (
            PolicyReport(0.5, 0.2, 0.1, "above"),
            [("censored", 0, 0.2), ("exploration", 0.2, 0.5), ("disclosed", 0.5, 1)],
        ),
        (PolicyReport(0.5, None, 0, "above"), [("censored", 0, 0.5), ("disclosed", 0.5, 1)]),
        (PolicyReport(0.5, None, 0.1, "above"), [("exploration", 0, 0.5), ("disclosed", 0.5, 1)]),
        (
            PolicyReport(0.5, 0.7, 0.1, "below"),
            [("disclosed", 0, 0.5), ("exploration", 0.5, 0.7), ("censored", 0.7, 1)],
        ),
        (PolicyReport(0.5, None, 0.1, "below"), [("disclosed", 0, 0.5), ("exploration", 0.5, 1)]),
    ],
)
def test_the_regions_are_shaded_where_the_policy_puts_them(policy, regions):
    assert shaded(band_charts(snapshots.report(policy=policy))[0]) == regions


def test_the_band_steps_outward_between_its_scores():
    lower, upper, _ = band_charts(snapshots.report())[0].traces
    assert (lower["y"], lower["line"]["shape"]) == ([0.0, 0.1, 0.3, 0.95], "hv")
    assert (upper["y"], upper["line"]["shape"]) == ([0.05, 0.3, 0.5, 1.0], "vh")


def test_one_outlying_score_does_not_crush_the_axis():
    band = Band([0, 0.5, 1, 1e9], [None] * 4, [0, 0.4, 0.95, 0.9501], [0.05, 0.6, 1, 1])
    report = snapshots.report(labels={"1": snapshots.label_report(band=band)})
    assert band_charts(report)[0].layout["xaxis"]["range"] == (0, 1)


@pytest.mark.parametrize("time", [None, 1e9])
def test_where_time_does_not_pass_the_history_is_drawn_by_arrivals(time):
    chart = eta_chart(snapshots.report(), snapshots.history(3, time=time))
    assert chart.traces[0]["x"] == [1500, 3000, 4500]


def test_without_bands_there_is_one_eta_and_one_floor():
    history = snapshots.history(2, eta=(0.25, 0.25), floor=(0.2, 0.2))
    chart = eta_chart(snapshots.retrained(), history)
    assert [trace["y"] for trace in chart.traces] == [[0.25, 0.25], [0.2, 0.2]]


def test_the_time_without_a_guarantee_is_shaded():
    history = snapshots.history(4, time=None)
    history[2:] = [replace(point, status="invalid") for point in history[2:]]
    assert shaded(error_rate_chart(snapshots.report(), history)) == [("void", 3000, 6000)]


def test_too_little_to_draw_gives_no_chart():
    report = snapshots.report()
    assert eta_chart(report, snapshots.history(1)) is None
    assert error_rate_chart(report, snapshots.history(error_lower=None, error_upper=None)) is None
    assert frontier_chart(report, snapshots.advice(frontier=()).plan) is None
    assert band_charts(snapshots.retrained()) == []


def test_the_frontier_draws_the_cautious_forecast_and_marks_the_recommendation():
    cautious, *_, recommended = frontier_chart(snapshots.report(), snapshots.advice().plan).traces
    assert cautious["y"] == [0.11, 0.095, 0.076, 0.05]
    assert (recommended["x"], recommended["y"]) == ([1234.5], [0.076])


def test_every_figure_fits_plotlys_schema():
    """plotly.js ignores a misspelt attribute without a word."""
    report, history = snapshots.report(), snapshots.history()
    for chart in (
        *band_charts(report),
        eta_chart(report, history),
        error_rate_chart(report, history),
        frontier_chart(report, snapshots.advice().plan),
    ):
        coloured = re.sub(rb'"--[\w-]+"', b'"red"', json.encode(chart.figure()))
        assert len(plotly.Figure(json.decode(coloured)).data) == len(chart.traces) + 1
