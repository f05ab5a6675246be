import gzip
import http.client
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from cfstream.config import load_config
from cfstream.daemon import Daemon
from cfstream.daemon.http import posting, routes
from cfstream.daemon.ingest import post_queue
from cfstream.daemon.ingest.post_queue import MAX_BODY_BYTES, MAX_BODY_LINES
from cfstream.daemon.ingest.rejections import LOGGED_PER_MINUTE
from cfstream.errors import CfstreamError
from cfstream.storage.store import Store
from tests.support.applicants import decisions, write_baseline
from tests.support.running.daemon import Client, json_lines, wait_for, write_config

GZIP = {"Content-Encoding": "gzip"}


def connect(client):
    address = urlsplit(client.url)
    return http.client.HTTPConnection(address.hostname, address.port, timeout=60)


def test_snapshot_and_metrics_cover_each_event_as_soon_as_it_is_acknowledged(serve):
    client = serve()
    for count in range(1, 8):
        assert client.post([{"score": 0.7, "label": 1}]).status == 200
        assert client.snapshot()["monitors"][0]["arrivals"]["disclosed"] == count
        assert client.metric("cfstream_arrivals_total", region="disclosed") == count


def test_a_bad_line_is_reported_and_costs_no_neighbour(serve):
    reply = serve().post(b'{"score": 0.7}\n{"score": "n/a"}\n{"score": 0.1}')
    answer = reply.json()
    assert (reply.status, answer["taken"], answer["rejected"]) == (200, 2, 1)
    assert answer["errors"][0]["place"] == "request line 2"
    assert "n/a" in answer["errors"][0]["cause"]


def test_line_numbers_run_on_through_a_large_body(serve):
    answer = serve().post(b'{"score": 0.123456789}\n' * 100_000 + b"oops\n").json()
    assert (answer["taken"], answer["errors"][0]["place"]) == (100_000, "request line 100001")


def test_a_body_with_nothing_to_take_gets_400(serve):
    client = serve()
    assert [client.post(body).status for body in (b"", b"\n", b"oops", b"\xff\0")] == [400] * 4
    assert client.snapshot()["events"]["rejected"] == 2


def test_a_retry_succeeds_and_counts_once_only_with_ids(serve):
    client = serve()
    events = [{"id": 1, "score": 0.7}, {"score": 0.2}]
    client.post(events)
    assert client.post(events[:1]).json() == {
        "taken": 1,
        "duplicates": 1,
        "rejected": 0,
        "errors": [],
    }
    assert client.post(events).status == 200
    arrivals = client.snapshot()["monitors"][0]["arrivals"]
    assert (arrivals["disclosed"], arrivals["censored"]) == (1, 2)


def test_concurrent_posts_each_get_their_own_answer(serve):
    client = serve()
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(lambda size: client.post(decisions(size, seed=size)), range(1, 41))
        assert [reply.json()["taken"] for reply in replies] == list(range(1, 41))


def test_gzip_utf16_and_crlf_bodies_read_like_plain_ones(serve):
    client, body = serve(), json_lines([{"score": 0.7}, {"score": 0.2}])
    assert client.post(gzip.compress(body) * 2, GZIP).json()["taken"] == 4
    assert client.post(b"\xef\xbb\xbf" + body.replace(b"\n", b"\r\n")).json()["taken"] == 2
    assert client.post(body.decode().encode("utf-16")).json()["taken"] == 2
    assert client.post(gzip.compress(body)[:-9], GZIP).status == 400
    assert client.post(body, {"Content-Encoding": "br"}).status == 415


@pytest.mark.slow
def test_a_body_past_a_limit_is_refused_whole(serve):
    client = serve()
    assert client.post(gzip.compress(b" " * (4 * MAX_BODY_BYTES), 1), GZIP).status == 413
    assert client.post(b"{}\n" * (MAX_BODY_LINES + 1)).status == 413
    chunked = connect(client)
    chunked.request("POST", "/api/v1/events", iter([b" " * 2**20] * 17))
    assert chunked.getresponse().status == 413
    announced = connect(client)
    announced.request("POST", "/api/v1/events", headers={"Content-Length": str(2**40)})
    assert b"16 MiB" in announced.getresponse().read()
    chunked.close(), announced.close()
    assert client.snapshot()["events"]["read"] == 0


def test_a_full_queue_answers_429_and_then_drains(serve, monkeypatch):
    monkeypatch.setattr(posting, "QUEUE_BYTES", 3 * 2**16)
    go_on, plain_body = threading.Event(), post_queue._plain_body
    monkeypatch.setattr(post_queue, "_plain_body", lambda post: go_on.wait(60) and plain_body(post))
    client = serve()
    with ThreadPoolExecutor(3) as pool:
        waiting = [pool.submit(client.post, [{"score": 0.7}]) for _ in range(3)]
        wait_for(lambda: client.metric("cfstream_ingest_queue_bytes") == 3 * 2**16)
        refused = client.post([{"score": 0.7}])
        go_on.set()
    assert (refused.status, refused.headers["Retry-After"]) == (429, "1")
    assert [reply.result().status for reply in waiting] == [200] * 3
    assert client.metric("cfstream_ingest_throttled_total") == 1
    assert client.metric("cfstream_ingest_queue_bytes") == 0
    assert client.snapshot()["events"]["read"] == 3


def test_a_client_that_leaves_mid_body_gives_its_room_back(serve, caplog):
    client = serve()
    connection = connect(client)
    connection.request("POST", "/api/v1/events", b'{"score": 1}\n', {"Content-Length": "99"})
    wait_for(lambda: client.metric("cfstream_ingest_queue_bytes"))
    connection.close()
    wait_for(lambda: client.metric("cfstream_ingest_queue_bytes") == 0)
    assert client.snapshot()["events"]["read"] == 0
    assert not [record for record in caplog.records if record.exc_info]


def test_posting_needs_an_http_source(serve):
    reply = serve(source='kind = "file"\npath = "events.jsonl"').post([{"score": 1}])
    assert (reply.status, "[[source]]" in reply.json()["error"]) == (404, True)


def test_segments_carry_bands_only_on_request(serve, tmp_path):
    client = serve('threshold = 0.5\nsegment_by = "region"')
    client.post(decisions(60))
    asked = client.request("/api/v1/snapshot?segment_bands=true").json()
    assert asked["monitors"][1]["labels"]["1"]["band"]["score"]
    assert client.snapshot()["monitors"][1]["labels"]["1"]["band"] is None
    assert client.request("/api/v1/snapshot?bands=true").status == 400


def test_the_page_is_served_compressed_under_its_policy(serve, tmp_path):
    write_baseline(tmp_path)
    client = serve('threshold = 0.5\nbaseline = "baseline.csv"')
    reply = client.request("/", headers={"Accept-Encoding": "gzip"})
    assert b"loans" in gzip.decompress(reply.body)
    assert "default-src 'none'" in reply.headers["Content-Security-Policy"]


def test_while_state_is_restored_it_is_healthy_but_not_ready(tmp_path, monkeypatch):
    go_on, restore = threading.Event(), Store.restore
    monkeypatch.setattr(Store, "restore", lambda *given: go_on.wait(60) and restore(*given))
    monkeypatch.setattr(posting, "_OPENING_SECONDS", 0)
    daemon = Daemon(write_config(tmp_path))
    with ThreadPoolExecutor(1) as pool:
        starting = pool.submit(daemon.start)
        client = Client(wait_for(lambda: daemon.url))
        paths = ("/-/healthy", "/-/ready", "/api/v1/snapshot", "/")
        statuses = [client.request(path).status for path in paths]
        posted, ready = client.post([{"score": 1}]), client.metric("cfstream_ready")
        go_on.set()
        starting.result()
    assert client.request("/-/ready").status == 200
    daemon.stop()
    assert (statuses, ready) == ([200, 503, 503, 503], 0)
    assert (posted.status, posted.headers["Retry-After"]) == (503, "1")


@pytest.mark.slow
def test_it_is_unhealthy_once_the_heartbeat_is_old(serve, monkeypatch):
    client = serve()
    wait_for(lambda: client.metric("cfstream_heartbeat_timestamp_seconds"))
    assert client.request("/-/healthy").status == 200
    monkeypatch.setattr(routes, "STUCK_AFTER", -1)
    assert client.request("/-/healthy").status == 503


def test_a_port_in_use_is_named_before_the_state_is_touched(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        config, address = write_config(tmp_path), f"127.0.0.1:{taken.getsockname()[1]}"
        config.write_text(config.read_text().replace("127.0.0.1:0", address))
        with pytest.raises(CfstreamError, match=f"cannot listen on {address}: Address already"):
            Daemon(config).start()
    assert not load_config(config).state.directory.exists()


def test_rejections_fill_the_dead_letter_file_but_not_the_log(serve, tmp_path, logged):
    client = serve()
    client.post([{"id": "P-1234", "score": "n/a", "surname": "Okafor"}] * 100)
    client.daemon.stop()
    assert len(logged("rejected")) == LOGGED_PER_MINUTE
    assert logged("rejected_more")[0].startswith("80 more")
    letters = (tmp_path / "state" / "dead-letters.jsonl").read_text().splitlines()
    assert [json.loads(line)["place"] for line in letters] == [
        f"request line {line}" for line in range(1, 101)
    ]
    assert "Okafor" not in "".join(letters + logged("rejected"))


def test_without_state_it_warns_and_writes_nothing(serve, tmp_path, logged):
    assert serve(state=False).post([{"score": 1}, {"score": "x"}]).json()["taken"] == 1
    assert "nothing survives a restart" in logged("no_state")[0]
    assert [path.name for path in tmp_path.iterdir()] == ["cfstream.toml"]


@pytest.mark.slow
def test_no_odd_value_in_any_field_brings_the_daemon_down(serve):
    client = serve('threshold = 0.5\nepsilon = 0.1\nsegment_by = "region"\nwindow = "9d"')
    fields = "score label id time explored accepted propensity amount eligible monitor region"
    values = [rb'"\ud800"', b'"\xff"', rb'"\u0000"', b"NaN", b"-Infinity", b"1e999", b"-1e308"]
    values += [b"9" * 400, b'"' + b"x" * 9000 + b'"', b"null", b"true", b"[1]", b'{"a":1}', b'""']
    sound = {b"score": b"0.4", b"label": b"1", b"time": b"1700000000", b"explored": b"true"}
    lines = [
        b"{%s}" % b",".join(b'"%s":%s' % pair for pair in (sound | {field: value}).items())
        for field in fields.encode().split()
        for value in values
    ]
    assert {client.post(line).status for line in lines} == {200, 400}
    assert client.post(b"\n".join(lines)).status == 200
    assert client.metric("cfstream_events_read_total") == 2 * len(lines)
    before = client.snapshot()
    client.daemon.reload()
    assert client.snapshot()["events"] == before["events"]
