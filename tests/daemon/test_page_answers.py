from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from cfstream.config import load_config
from cfstream.daemon.advice.adviser import Adviser
from cfstream.monitor.engine import Engine
from tests.support import snapshots
from tests.support.running.daemon import Client, RunningDaemon, write_config


def test_the_plan_stays_on_the_page_while_the_next_is_worked_out(tmp_path, monkeypatch):
    config = load_config(write_config(tmp_path))
    engine = Engine(config.specs())
    adviser = Adviser(SimpleNamespace(engine=lambda: nullcontext(engine)), config)
    reports = adviser.reports = [snapshots.report(policy=engine.report("loans").policy)]
    assert "being worked out" in adviser.advice(reports)["loans"].sentence
    monkeypatch.setattr(adviser, "_ask", lambda _: snapshots.advice())
    adviser.review()
    assert adviser.advice(reports) == {"loans": snapshots.advice()}
    adviser.reload(config)
    plan = adviser.advice(reports)["loans"].plan
    assert "being worked out" in plan.summary and plan.config is None
    assert plan.frontier == snapshots.advice().plan.frontier


@pytest.mark.slow
def test_a_failed_login_is_explained_in_words_and_the_page_follows_a_good_one(tmp_path):
    (tmp_path / "token").write_text("a-long-enough-token")
    config = write_config(tmp_path, more='token_file = "token"')
    with RunningDaemon(config, token="a-long-enough-token") as daemon:
        refused = Client(daemon.url).request("/", headers={"Accept": "text/html,*/*"})
        assert (refused.status, refused.body[:22]) == (401, b"You are not signed in.")
        assert refused.headers["WWW-Authenticate"].startswith("Basic")
        assert "error" in Client(daemon.url).request("/").json()
        daemon.post([{"score": 0.9, "label": 1}, {"score": "high"}])
        page = daemon.request("/").body.decode().partition("</main>")[0]
        assert "Rejected events" in page and "Other causes" not in page
