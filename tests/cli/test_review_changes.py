"""What the page asks the reader to change, and what it says once they have."""

import html
import re
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from cfstream.cli import main
from cfstream.config import load_config
from cfstream.errors import CfstreamError
from cfstream.monitor.engine import Engine
from cfstream.planning.explain.config_lines import addressed, dated_lines
from cfstream.policy import Policy
from cfstream.publish.page import render_page
from cfstream.stream.files import read_events
from cfstream.times import parse_moment
from tests.support.lender import Lender
from tests.support.running.daemon import json_lines

LOANS = '[[monitor]]\nname = "loans"\nthreshold = 0.5\n'
CARDS = '[[monitor]]\nname = "cards"\nthreshold = 0.7\n[server]\nlisten = "127.0.0.1:0"\n'
MAY = parse_moment("2025-05-01")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def loaded(text):
    Path("c.toml").write_text(text)
    return load_config("c.toml")


def page_of(tmp_path, config, events, *flags):
    loaded(config)
    (tmp_path / "e.jsonl").write_bytes(json_lines(events))
    arguments = ["review", "e.jsonl", "--config", "c.toml", *flags]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return html.unescape(result.stdout.partition("</main>")[0])


def test_dated_lines_at_the_end_of_the_file_change_their_own_monitor_and_are_offered_once():
    policy = Policy(threshold=0.5, epsilon=0.2)
    lines = dated_lines(loaded(LOANS).monitors[0].settings, policy, MAY, [])
    assert all(words in lines for words in ('"loans"', "SIGHUP", "log `explored`"))
    loans, cards = (each.settings for each in loaded(LOANS + CARDS + lines).monitors)
    assert (loans.timeline()[-1], cards.policy) == ((MAY, policy), ())
    assert all(line[0] == "#" for line in dated_lines(loans, policy, MAY, []).splitlines())
    with pytest.raises(CfstreamError, match='for_monitor = "loans" names no monitor'):
        loaded(CARDS + lines)


def test_undated_lines_in_another_monitors_table_are_refused():
    lines = "\n".join([*addressed("loans", "any epsilon"), "epsilon = 0.2\n"])
    assert loaded(LOANS + lines + CARDS).monitors[0].settings.epsilon == 0.2
    with pytest.raises(CfstreamError, match='are in the table of "cards"'):
        loaded(LOANS + CARDS.partition("[server]")[0] + lines)


@pytest.mark.slow
def test_once_the_lines_are_pasted_the_next_step_is_to_change_serving(tmp_path):
    config = f'{LOANS}target_eta = 0.1\n[[monitor.policy]]\nfrom = "2025-05-01"\nepsilon = 0.2\n'
    page = page_of(tmp_path, config, Lender().events(2000))
    assert "<strong>Change serving on 2025-05-01" in page
    assert "[[monitor.policy]]" not in page


@pytest.mark.slow
@pytest.mark.parametrize("served", [0.0, 0.2])
def test_exploration_that_is_not_served_is_not_called_lost_outcomes(tmp_path, served):
    events = Lender().events(3000, epsilon=served)
    silent = [{key: each[key] for key in ("score", "label", "time")} for each in events]
    page = page_of(tmp_path, f"{LOANS}target_eta = 0.1\nepsilon = 0.2\n", silent)
    assert ("<strong>Make serving explore" in page) == (not served)
    assert ("Find the lost outcomes" in page) == bool(served)


def test_the_way_back_has_a_date_to_come_and_lines_that_work(tmp_path):
    config = loaded(f"{LOANS}target_eta = 0.1\nepsilon = 0.5\n")
    (tmp_path / "e.jsonl").write_bytes(json_lines(Lender().events(500)))
    engine = Engine(config.specs())
    for batch in read_events("e.jsonl", config.input, engine.attributes):
        engine.ingest(batch)
    engine.advance()
    engine.check()
    assert engine.report("loans").status == "invalid"
    page = html.unescape(render_page(engine.snapshot(), {}, {}).partition("</main>")[0])
    (lines,) = re.findall(r"(?s)The way back.*?<pre[^>]*>(.*?)</pre>", page)
    assert "SIGHUP" in lines and "First mend the cause" in page
    mended = loaded(config.path.read_text() + lines)
    assert mended.monitors[0].settings.restart_seconds > time.time()
    engine.reconfigure(mended.specs())
    assert engine.report("loans").valid


def test_rejected_events_are_given_with_their_causes(tmp_path):
    page = page_of(tmp_path, LOANS, [*Lender().events(50), *[{"score": "high"}] * 3])
    (row,) = re.findall(r"(?s)Rejected events</h3>.*?<tbody>(.*?)</tbody>", page)
    assert "score" in row and ">3</td>" in row and "Other causes" not in row


def test_one_monitor_of_several_is_shown_with_its_own_cases(tmp_path):
    names = ["cards", "loans", "loans"] * 20
    events = [e | {"monitor": name} for e, name in zip(Lender().events(60), names, strict=True)]
    page = page_of(tmp_path, LOANS + CARDS, events, "--name", "loans")
    assert "40 cases for loans." in page
    assert "events read" not in page and "Rejected events" not in page


def test_the_terminal_report_leads_as_the_page_does(tmp_path):
    page = page_of(tmp_path, LOANS, Lender().events(500))
    arguments = ["replay", "e.jsonl", "--config", "c.toml"]
    printed = " ".join(CliRunner().invoke(main, arguments).stdout.split())
    headline, step = (re.search(f"<{tag}>(.*?)</{tag}>", page)[1] for tag in ("h2", "strong"))
    assert printed.startswith(f"loans: NO TARGET {headline} What changed ")
    lead = printed.partition("The long-run average")[0]
    assert "What is not known" in lead and f"Next step {step}" in lead
