"""Targets in the daemon's snapshot, metrics and messages."""

import pytest

from cfstream.monitor.cohorts.targets import judging
from cfstream.times import parse_moment
from tests.support.running.daemon import wait_for
from tests.support.targets import month

pytestmark = pytest.mark.slow

MONITOR = """threshold = 0.5
gain = 0.1
loss = 1
challenger_threshold = 0.5
[[monitor.target]]
figure = "{}"
at_most = 0.1"""


def test_a_breach_is_announced_once_scraped_and_cleared(serve, logged, monkeypatch):
    client = serve(MONITOR.format("bad_rate_accepted"))
    client.post(
        [*month(1, 20, amount=10, challenger=0.2), *month(2, 30, amount=10, challenger=0.2)]
    )
    wait_for(lambda: "Cohort 2024-02 breaches" in str(client.snapshot()["monitors"][0]["alerts"]))
    assert client.metric("cfstream_alert", alert="FigureBreached") == 1
    for name, value in (
        ("status", 1),
        ("lower", 0.3),
        ("start_timestamp_seconds", parse_moment("2024-02-01")),
    ):
        assert client.metric(f"cfstream_cohort_target_{name}", status="breached") == value
    for figure, value in (
        ("bad_amount_accepted", 300),
        ("profit", -230),
        ("profit_change", 230),
        ("swap_out_bad_rate", 0.3),
        ("exploration_cost", 0),
    ):
        assert client.metric(
            "cfstream_cohort_upper", cohort="open", figure=figure
        ) == pytest.approx(value)
    assert client.metric("cfstream_cohort_challenger_cases", cohort="open", kind="swap_out") == 100

    with monkeypatch.context() as patch:
        measured = []
        patch.setattr(judging, "measure", lambda *given: measured.append(given))
        client.request("/metrics")
        assert measured == []

    client.post(month(3, 0, amount=10, challenger=0.2))
    wait_for(lambda: "FigureBreached is resolved." in str(logged("state_changed")))
    assert str(logged("state_changed")).count("FigureBreached: ") == 1
    assert client.metric("cfstream_cohort_target_status", status="met") == 1


def test_money_without_amounts_is_an_alert(serve, logged):
    serve(MONITOR.format("bad_amount_accepted")).post(month(1, 20))
    words = 'FigureBlocked: The target "bad_amount_accepted at most 0.1" needs amounts'
    assert wait_for(lambda: words in str(logged("state_changed")))
