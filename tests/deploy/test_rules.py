"""The alert rules, their runbooks and the Alertmanager route."""

import json
import re
import subprocess

import pytest
import yaml

from cfstream.monitor.reports.verdict import ASSUMPTIONS
from tests.support.needs import ROOT, program
from tests.support.running import alerting
from tests.support.running.daemon import wait_for

PROMETHEUS = ROOT / "deploy" / "prometheus"
ALERTMANAGER = ROOT / "deploy" / "alertmanager" / "alertmanager.yml"
UNIT_TESTS = sorted((PROMETHEUS / "tests").glob("*.yml"))
RULES = [
    rule
    for path in sorted(PROMETHEUS.glob("*.rules.yml"))
    for group in yaml.safe_load(path.read_text("utf-8"))["groups"]
    for rule in group["rules"]
]
ALERTS = [rule for rule in RULES if "alert" in rule]


def run(name, *arguments):
    done = subprocess.run([program(name), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def headings():
    return re.findall(
        r"^### (\w+)$", (ROOT / "docs/operations/runbooks.md").read_text("utf-8"), re.M
    )


def test_promtool_accepts_the_config_and_its_rules():
    said = run("promtool", "check", "config", "--lint-fatal", PROMETHEUS / "prometheus.yml")
    assert sum(map(int, re.findall(r"(\d+) rules found", said))) == len(RULES)


@pytest.mark.slow
@pytest.mark.parametrize("path", UNIT_TESTS, ids=lambda path: path.stem)
def test_the_rules_pass_their_unit_tests(path):
    assert "SUCCESS" in run("promtool", "test", "rules", path)


def test_each_alert_has_a_unit_test_a_runbook_and_the_usual_fields():
    tested = "".join(path.read_text("utf-8") for path in UNIT_TESTS)
    assert sorted(headings()) == sorted({rule["alert"] for rule in ALERTS})
    for rule in ALERTS:
        name = rule["alert"]
        assert f'alertname="{name}"' in tested or f"alertname: {name}" in tested
        assert rule["labels"]["severity"] in ("info", "warning", "critical")
        assert set(rule["annotations"]) == {"summary", "description", "runbook_url"}
        assert rule["annotations"]["runbook_url"] == f"docs/operations/runbooks.md#{name.lower()}"


def test_each_alert_that_cfstream_can_raise_has_a_rule():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "cfstream").rglob("*.py"))
    raised = set(re.findall(r'\b(?:Alert|Check)\(\s*"([A-Z]\w+)"', source))
    raised |= set(ASSUMPTIONS)
    assert {"TargetBlocked", "RecordsLost"} <= raised <= {rule["alert"] for rule in ALERTS}


def test_the_rules_read_only_metrics_that_exist():
    documented = (ROOT / "docs/reference/metrics.md").read_text("utf-8")
    used = set(re.findall(r"(?<![:\w])cfstream_\w+", str(RULES)))
    assert len(used) > 10
    assert [name for name in used if f"| `{name}`" not in documented] == []


def test_model_alerts_go_to_analysts_and_daemon_alerts_to_the_person_on_call():
    receivers = {"model": "cfstream-analysts", "daemon": "cfstream-on-call"}
    run("amtool", "check-config", ALERTMANAGER)
    for labels in {tuple(rule["labels"].items()) for rule in ALERTS}:
        pairs = [f"{name}={value}" for name, value in labels]
        routed = run("amtool", "config", "routes", "test", f"--config.file={ALERTMANAGER}", *pairs)
        assert routed.strip() == receivers[dict(labels)["subject"]]


@pytest.mark.slow
def test_the_sample_slack_receiver_says_what_is_wrong(tmp_path):
    sample = re.search(r"    # slack_configs:\n(?:    #.*\n)+", ALERTMANAGER.read_text("utf-8"))[0]
    integrations = yaml.safe_load(sample.replace("    # ", ""))
    integrations["slack_configs"][0]["api_url_file"] = str(tmp_path / "url")
    alert = {
        "labels": {"alertname": "TargetBlocked", "service": "cfstream", "subject": "model"},
        "annotations": {"summary": "It is blocked", "description": "Explore more."},
    }
    with alerting.receiver() as (hook, heard):
        (tmp_path / "url").write_text(hook)
        with alerting.alertmanager(tmp_path, hook, **integrations) as manager:
            as_json = {"Content-Type": "application/json"}
            manager.request("/api/v2/alerts", json.dumps([alert]).encode(), as_json)
            assert wait_for(lambda: heard)[0] == ("#model-risk", "It is blocked. Explore more.\n")
