import base64
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from msgspec.structs import replace

from cfstream.daemon.advice.adviser import Adviser
from cfstream.daemon.notify import notifier as module
from cfstream.daemon.notify.notifier import Notifier
from cfstream.daemon.runtime.health import Health
from cfstream.monitor.engine import Engine, MonitorSpec
from cfstream.monitor.setup.settings import Settings
from cfstream.publish.webhook import Webhook
from cfstream.snapshot import Alert, EventCounts
from tests.support.applicants import decisions, write_baseline
from tests.support.running.daemon import wait_for, write_config

EMPTY = Engine([MonitorSpec(Settings(name="loans", threshold=0.5), None)]).snapshot()


def snapshot(status, read=0, wording="", segment=None, alerts=()):
    blocked = (Alert("TargetBlocked", wording),) if status == "blocked" else ()
    reports = [replace(EMPTY.monitors[0], status=status, alerts=blocked)]
    if segment:
        reports.append(replace(reports[0], segment=segment, alerts=(Alert("TargetBlocked", ""),)))
    return replace(EMPTY, monitors=tuple(reports), events=EventCounts(read), alerts=alerts)


@pytest.fixture
def receiver():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = server.answers.pop(0) if server.answers else 200
            server.attempts.append((body, self.headers))
            if status == 200:
                server.messages.append(body)
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.answers, server.attempts, server.messages = [], [], []
        server.url = f"http://127.0.0.1:{server.server_port}/hunter2"
        server.statuses = lambda: [message["status"] for message in server.messages]
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def wall(wall_of):
    return wall_of(module)


@pytest.fixture
def start(tmp_path, receiver, wall):
    """Start an announcer, and return a function that shows it snapshots."""

    def start(url=receiver.url, token=None, has_advice=lambda _: True):
        notifier = Notifier(tmp_path, health := Health(), has_advice)
        notifier.webhook = url and Webhook(url, token)

        def show(*snapshots):
            for one in snapshots:
                notifier.announce(one)
                notifier.deliver()
            return health.failed_notifications.get("webhook")

        return show

    return start


def test_each_change_is_sent_once_whatever_the_wording(start, receiver):
    start()(
        *map(snapshot, ("pending", "pending", "blocked")),
        snapshot("blocked", wording="now with other figures"),
        *map(snapshot, ("pending", "met", "met")),
    )
    assert receiver.statuses() == ["blocked", "pending", "met"]
    fired, resolved, _ = receiver.messages
    assert (fired["previous_status"], fired["alerts"][0]["name"]) == ("pending", "TargetBlocked")
    assert (resolved["alerts"], resolved["resolved"]) == ([], ["TargetBlocked"])


def test_a_restart_repeats_nothing_even_while_it_reads_old_events_again(start, receiver):
    start()(snapshot("blocked", read=10), snapshot("met", read=20))
    start()(snapshot("blocked", read=10), snapshot("met", read=20), snapshot("stalled", read=21))
    assert receiver.statuses() == ["blocked", "met", "stalled"]


def test_a_webhook_that_is_added_later_hears_of_a_standing_alert(start, receiver):
    for url in (None, receiver.url, receiver.url):
        start(url)(snapshot("blocked"))
    assert receiver.statuses() == ["blocked"]


def test_a_daemon_that_never_catches_up_does_not_stay_silent(start, receiver, wall):
    start()(snapshot("met", read=20))
    show = start()
    wall.now += 301
    show(snapshot("blocked", read=10))
    assert receiver.statuses() == ["blocked"]


def test_failures_are_retried_in_order_with_back_off_and_across_a_restart(start, receiver, wall):
    receiver.answers += [500, 302, 404]
    show = start()
    show(snapshot("blocked"))
    for wall.now, failures in ((0.9, 1), (1, 2), (2.9, 2), (3, 3)):
        assert show(snapshot("met")) == failures
    start()(snapshot("met"))
    assert receiver.statuses() == ["blocked", "met"]
    assert len({headers["Idempotency-Key"] for _, headers in receiver.attempts[:4]}) == 1


def test_a_message_that_is_refused_outright_does_not_block_the_next(start, receiver):
    receiver.answers.append(400)
    assert start()(snapshot("blocked"), snapshot("met")) == 1
    assert receiver.statuses() == ["met"]


def test_the_outbox_is_bounded(start, receiver, wall, monkeypatch):
    monkeypatch.setattr(module, "OUTBOX_LIMIT", 2)
    receiver.answers.append(503)
    show = start()
    show(*map(snapshot, ("blocked", "pending", "stalled", "met")))
    wall.now += 1
    show(snapshot("met"))
    assert receiver.statuses() == ["stalled", "met"]


def test_of_ten_thousand_unsent_messages_the_newest_thousand_are_kept(start, receiver, wall):
    receiver.answers.append(503)
    show, blocked = start(), snapshot("blocked")
    names = [f"{number:05}" for number in range(10_000)]
    show(replace(blocked, monitors=tuple(replace(blocked.monitors[0], name=n) for n in names)))
    assert [message["monitor"] for message, _ in receiver.attempts] == ["09000"]


def test_a_blocked_alert_waits_for_its_advice_but_not_for_ever(start, receiver, wall):
    show = start(has_advice=lambda _: False)
    show(snapshot("blocked"))
    assert not receiver.messages
    wall.now += 21
    show(snapshot("blocked"))
    assert receiver.statuses() == ["blocked"]


def test_a_worker_without_bounds_resolves_nothing_but_reports_on_itself(start, receiver):
    down = replace(EMPTY, monitors=(), alerts=(Alert("SourceDown", ""),))
    start()(snapshot("blocked"), down, snapshot("blocked"))
    subjects = [(message["monitor"], message["resolved"]) for message in receiver.messages]
    assert subjects == [("loans", []), (None, []), (None, ["SourceDown"])]


def test_markup_in_a_segment_stays_text(start, receiver):
    start()(snapshot("met", segment={"region": "<!channel>"}))
    (message,) = receiver.messages
    assert message["segment"] == {"region": "<!channel>"}
    assert "region = &lt;!channel&gt;" in message["text"]


def test_credentials_go_in_a_header(start, receiver):
    start(token="t0ken")(snapshot("blocked"))
    start(receiver.url.replace("//", "//me:p%40ss@"))(snapshot("met"))
    assert [headers["Authorization"] for _, headers in receiver.attempts] == [
        "Bearer t0ken",
        "Basic " + base64.b64encode(b"me:p@ss").decode(),
    ]


def test_the_url_stays_out_of_the_log_and_the_state(start, tmp_path, logged):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        start(f"http://127.0.0.1:{deaf.getsockname()[1]}/hunter2")(snapshot("blocked"))
    (message,) = logged("webhook_failed")
    assert "Connection refused" in message
    assert "hunter2" not in message
    assert b"hunter2" not in (tmp_path / "announced").read_bytes()


def test_a_damaged_memory_repeats_an_alert_rather_than_lose_it(start, receiver, tmp_path):
    start()(snapshot("blocked"))
    (tmp_path / "announced").write_bytes(b"?" * 99)
    start()(snapshot("blocked"))
    assert receiver.statuses() == ["blocked", "blocked"]


@pytest.mark.slow
def test_a_daemon_announces_once_across_a_restart(serve, receiver, tmp_path, monkeypatch):
    monkeypatch.setattr(Adviser, "_ask", lambda *_: "left out of this test")
    monkeypatch.setenv("HOOK", receiver.url)
    write_baseline(tmp_path, 200)
    monitor = 'threshold = 0.5\nbaseline = "baseline.csv"\ntarget_eta = 0.1\n'
    more = '[webhook]\nurl_env = "HOOK"'
    first = serve(monitor, more=more)
    first.post(decisions(2000))
    wait_for(lambda: receiver.messages)
    first.daemon.stop()

    second = serve(monitor, more=more)
    wait_for(lambda: second.metric("cfstream_notifications_failed_total") == 0)
    write_config(tmp_path, monitor + "epsilon = 0.3", more=more)
    second.daemon.reload()
    wait_for(lambda: len(receiver.messages) > 1)
    assert receiver.statuses() == ["blocked", "pending"]


@pytest.mark.slow
def test_a_strict_receiver_gets_only_the_text(serve, receiver):
    client = serve(more=f'[webhook]\nurl = "{receiver.url}"\ntext_only = true')
    client.post([{"id": number, "label": 1} for number in range(100)])
    message = wait_for(lambda: receiver.messages)[0]
    assert (list(message), "OutcomesUnmatched" in message["text"]) == (["text"], True)


def test_google_chat_gets_only_the_text_unasked(start, receiver, monkeypatch):
    monkeypatch.setattr("cfstream.publish.webhook._GOOGLE_CHAT", "127.0.0.1")
    start()(snapshot("blocked"))
    assert [list(message) for message in receiver.messages] == [["text"]]
