"""The daemon, Prometheus and Alertmanager together, from a blocked target to a dead daemon."""

import json
import subprocess
import time
from contextlib import ExitStack

import pytest

from tests.support.lender import Lender
from tests.support.needs import ROOT, program
from tests.support.running import alerting
from tests.support.running.browser import chromium, visit
from tests.support.running.daemon import RunningDaemon, wait_for, write_config

pytestmark = pytest.mark.slow

MONITOR = """
threshold = 0.5
baseline = "baseline.csv"
target_eta = 0.08
segment_by = "region"
window = "30d"
"""
EXPLORING = """
gain = 1
loss = 2

[[monitor.target]]
figure = "bad_rate_accepted"
at_most = 0.9

[[monitor.policy]]
from = "2025-02-01"
epsilon = 0.5
"""
SOURCES = 'kind = "http"\n\n[[source]]\nkind = "file"\npath = "log.jsonl"\nidle_after = "1s"'
VARIABLES = {"$job": "cfstream", "$instance": ".+", "$monitor": "loans", "$__rate_interval": "1m"}


def test_an_alert_fires_reaches_its_receiver_and_resolves_once_exploration_is_on(tmp_path):
    lender, started = Lender(), time.time()
    lender.write_baseline(tmp_path / "baseline.csv")
    lender.write_events(tmp_path / "log.jsonl", 3000, days=(0, 30))
    with ExitStack() as running:
        hook, heard = running.enter_context(alerting.receiver())
        manager = running.enter_context(alerting.alertmanager(tmp_path, hook))
        daemon = running.enter_context(RunningDaemon(write_config(tmp_path, MONITOR, SOURCES)))
        prometheus = running.enter_context(alerting.prometheus(tmp_path, daemon.url, manager.url))

        def told(name, status):
            return [
                (receiver, alert)
                for receiver, alert in heard
                if (alert["labels"]["alertname"], alert["status"]) == (name, status)
            ]

        def scraped(query):
            wait_for(lambda: alerting.ask(prometheus, "query", query=query)["result"], query)

        (receiver, alert), *_ = wait_for(lambda: told("TargetBlocked", "firing"), "the alert")
        assert (receiver, alert["labels"]["monitor"]) == ("cfstream-analysts", "loans")
        assert (
            "target of 0.08 for the cases since 2025-01-01." in alert["annotations"]["description"]
        )
        scraped("cfstream_recommendation_epsilon")
        metrics = daemon.request("/metrics").body
        subprocess.run([program("promtool"), "check", "metrics"], input=metrics, check=True)
        check_the_live_page(daemon)
        assert not told("TargetBlocked", "resolved")

        write_config(tmp_path, MONITOR + EXPLORING, SOURCES)
        assert daemon.reload()["event"] == "reloaded"
        assert daemon.post(lender.events(2000, days=(31, 40), epsilon=0.5)).status == 200
        wait_for(lambda: told("TargetBlocked", "resolved"), "the alert to resolve")
        scraped('cfstream_status{status="pending"} == 1')
        assert daemon.post(lender.events(25_000, days=(40, 90), epsilon=0.5)).status == 200
        scraped('cfstream_status{status="met"} == 1')

        groups = alerting.ask(prometheus, "rules")["groups"]
        assert {rule["health"] for group in groups for rule in group["rules"]} == {"ok"}
        # On a busy machine a scrape can time out, and here no rule waits before it fires.
        assert {alert["labels"]["alertname"] for _, alert in heard} <= {
            "TargetBlocked",
            "CfstreamDown",
        }

        wait_for(lambda: not manager.request("/api/v2/alerts").json(), "all to be quiet")
        assert daemon.post(lender.events(1000, days=(91, 95), epsilon=0)).status == 200
        (receiver, alert), *_ = wait_for(lambda: told("CohortInvalid", "firing"), "the coin")
        assert receiver == "cfstream-analysts"
        assert "cohort from 2025-04-01" in alert["annotations"]["description"]

        assert daemon.post(lender.events(2000, days=(90, 95), epsilon=0.1)).status == 200
        scraped("cfstream_void_since_timestamp_seconds")
        scraped('cfstream_cohort_valid{cohort="final"} == 1')
        scraped('cfstream_cohort_target_status{status="met"} == 1')
        assert unanswered_dashboard_queries(prometheus, started) == []

        heard.clear()
        daemon.kill()
        (receiver, _), *_ = wait_for(lambda: told("CfstreamDown", "firing"), "the dead daemon")
        assert receiver == "cfstream-on-call"


def check_the_live_page(daemon):
    with chromium() as browser, visit(browser, daemon.url + "/") as seen:
        seen.draw_all()
        assert "is blocked" in seen.page.inner_text(".finding")
        assert seen.page.locator("figcaption", has_text="What each cost buys").count() == 1
        assert (seen.problems, seen.requests) == ([], [daemon.url + "/"])


def unanswered_dashboard_queries(prometheus, since):
    """Some figures exist only while blocked or void, so each query spans the whole story."""
    queries = []
    for path in (ROOT / "deploy" / "grafana" / "dashboards").glob("*.json"):
        feed = json.loads(path.read_text("utf-8"))
        queries += [each["expr"] for panel in feed["panels"] for each in panel.get("targets", [])]
        for variable in feed["templating"]["list"][1:]:
            series, label = variable["query"].removeprefix("label_values(")[:-1].rsplit(", ", 1)
            queries.append(f'{series.partition("{")[0]}{{{label}!=""}} and {series}')
    assert len(queries) > 50
    for name, value in VARIABLES.items():
        queries = [query.replace(name, value) for query in queries]
    span = {"start": since, "end": time.time() + 1, "step": 0.5}
    return [
        query
        for query in queries
        if not alerting.ask(prometheus, "query_range", query=query, **span)["result"]
    ]
