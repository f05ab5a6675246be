"""Figures that would puzzle a reader if they were shown as they are."""

import pytest
from msgspec.structs import replace

from cfstream.monitor.state.history import ending_with, point_of
from cfstream.publish import tables
from cfstream.publish.frontier_chart import frontier_chart
from cfstream.publish.page import render_page
from cfstream.snapshot import PolicyReport, Rate, Rates
from cfstream.words import interval, percent
from tests.support import snapshots


def test_a_frontier_of_one_point_is_not_drawn():
    only = snapshots.advice().plan.current
    plan = snapshots.advice(frontier=(only,), recommended=None).plan
    assert frontier_chart(snapshots.report(), plan) is None


def test_the_history_ends_on_the_figures_beside_it():
    report = snapshots.report()
    snapshot, history = snapshots.snapshot(report), snapshots.history(error_upper=0.5)
    page = render_page(snapshot, {"loans": history}, {})
    assert f"All cases {interval(report.error_rate.lower, report.error_rate.upper)}" in page
    current = [*history, point_of(report, history[-1].time)]
    assert ending_with(current, report, snapshot.as_of) == current


@pytest.mark.parametrize(("limit", "shown"), [(None, False), (0.2, True)])
def test_the_explored_have_an_interval_only_if_they_are_not_all_the_declined(limit, shown):
    rates = Rates(*[Rate(0.5, 0.4, 0.6)] * 7)
    report = replace(snapshots.report(), rates=rates, policy=PolicyReport(0.5, limit, 0.1, "above"))
    names = [row[0] for row in tables.rates(report).rows]
    assert ("Bad rate among explored" in names, "Bad rate among declined" in names) == (shown, True)


@pytest.mark.parametrize("value", [1e-17, -1e-17, 4e-9])
def test_what_rounds_to_nothing_has_one_decimal(value):
    assert percent(value) == "0.0%"
    assert interval(abs(value), abs(value)) == "0.0% to 0.000001%"
