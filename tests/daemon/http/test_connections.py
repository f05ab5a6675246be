"""Idle, slow and repetitive clients cost the others nothing."""

import gzip
import http.client
import io
import json
import logging
import socket
import threading
import time
from contextlib import ExitStack, closing, suppress
from urllib.parse import urlsplit

import pytest

from cfstream.daemon.http import connections, posting
from cfstream.daemon.http.views import Views
from cfstream.daemon.ingest import post_queue
from cfstream.daemon.runtime import logs
from tests.daemon.http.test_security import TLS, issue_certificate
from tests.support.running.daemon import wait_for

UPLOAD = b"POST /api/v1/events HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999999\r\n\r\n"
PAGE = b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"
GZIP = {"Content-Encoding": "gzip"}


@pytest.fixture
def dial():
    with ExitStack() as stack:

        def dial(client, sending=b""):
            address = "127.0.0.1", urlsplit(client.url).port
            connection = stack.enter_context(socket.create_connection(address, timeout=8))
            connection.sendall(sending)
            return connection

        yield dial


def is_closed(connection):
    connection.setblocking(False)
    with suppress(BlockingIOError):
        try:
            return connection.recv(1) == b""
        except ConnectionError:
            return True
    return False


@pytest.mark.slow
@pytest.mark.parametrize("sending", [b"", b"GET / HT", UPLOAD, "tls"])
def test_past_the_cap_the_quietest_connections_make_way(
    serve, dial, monkeypatch, tmp_path, sending
):
    monkeypatch.setattr(connections, "MOST_CONNECTIONS", 8)
    monkeypatch.setattr(connections, "HEADER_SECONDS", 600)
    monkeypatch.setattr(connections, "_QUIET_SECONDS", 0.05)
    client = serve(more=TLS, tls=issue_certificate(tmp_path)) if sending == "tls" else serve()
    idle = [dial(client, b"" if sending == "tls" else sending) for _ in range(40)]
    assert client.request("/-/healthy").status == client.post([{"score": 1}]).status == 200
    assert sum(not is_closed(one) for one in idle) <= 8


@pytest.mark.slow
def test_headers_must_arrive_in_time_but_a_used_connection_may_rest(serve, dial, monkeypatch):
    monkeypatch.setattr(connections, "HEADER_SECONDS", 0.4)
    client = serve()
    with closing(http.client.HTTPConnection("127.0.0.1", urlsplit(client.url).port)) as kept:
        kept.request("GET", "/-/healthy")
        kept.getresponse().read()
        silent, trickling = dial(client), dial(client, b"GET / HTTP/1.1\r\nSlow: ")
        with pytest.raises(ConnectionError):
            wait_for(lambda: trickling.sendall(b"a"), deadline=8)
        assert silent.recv(1) == b""
        kept.request("GET", "/-/healthy")
        assert kept.getresponse().read() == b"healthy\n"
        kept.sock.sendall(b"GET / HT")
        wait_for(lambda: is_closed(kept.sock), deadline=8)


@pytest.mark.slow
def test_a_body_may_be_slow_but_may_not_stall(serve, dial, monkeypatch):
    monkeypatch.setattr(posting, "_STALL_SECONDS", 0.5)
    client = serve()
    stalled, slow = dial(client, UPLOAD), dial(client, UPLOAD.replace(b"999999", b"12"))
    for byte in b'{"score": 1}':
        time.sleep(0.06)
        slow.sendall(bytes([byte]))
    assert (b" 200 " in slow.recv(999), b" 408 " in stalled.recv(999)) == (True, True)


@pytest.mark.parametrize(("count", "size"), [(4, 2**17), (8, 0)])
def test_stalled_uploads_make_way_for_a_post(serve, dial, monkeypatch, count, size):
    monkeypatch.setattr(posting, "QUEUE_BYTES", 2**19)
    monkeypatch.setattr(posting, "_YIELD_AFTER_SECONDS", 600 if size else 0)
    client = serve()
    stalled = [dial(client, UPLOAD + b" " * size) for _ in range(count)]
    wait_for(lambda: client.metric("cfstream_ingest_queue_bytes") == 2**19)
    assert client.post([{"score": 1}]).status == 200
    wait_for(lambda: client.metric("cfstream_ingest_throttled_total") == 1)
    for connection in stalled:
        connection.close()
    wait_for(lambda: client.metric("cfstream_ingest_queue_bytes") == 0)


def test_gzip_members_are_limited_like_lines(serve, monkeypatch):
    monkeypatch.setattr(post_queue, "MAX_BODY_LINES", 100)
    client, empty, event = serve(), gzip.compress(b""), gzip.compress(b'{"score": 1}\n')
    assert client.post(empty * 98 + event + bytes(5000) + event, GZIP).json()["taken"] == 2
    assert client.post(empty * 100 + event, GZIP).status == 413
    assert client.post(event + b"junk", GZIP).status == 400


def test_a_repeated_line_is_left_out_and_then_counted():
    handler = logs._SparingHandler(stream := io.StringIO())
    handler.setFormatter(logs._JsonFormatter())

    def log(message, created, line=1):
        fields = {"name": "asyncio", "levelno": logging.ERROR, "levelname": "ERROR", "lineno": line}
        record = logging.makeLogRecord(fields | {"msg": message, "created": created})
        handler.handle(record)

    for number in range(1000):
        log(f"accept failed on {number}", 100)
    log("something else", 101, line=2)
    log("a minute later", 161)
    handler.close()
    messages = [json.loads(line)["message"] for line in stream.getvalue().splitlines()]
    assert messages[logs.REPEATS_PER_MINUTE :] == [
        "something else",
        "980 more lines of asyncio were left out",
        "a minute later",
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("limit", "size"), [("MOST_CONNECTIONS", 8), ("MOST_READERS", 3)])
def test_requests_that_await_an_answer_leave_room_for_probes(serve, dial, monkeypatch, limit, size):
    monkeypatch.setattr(connections, limit, size)
    go_on = threading.Event()
    monkeypatch.setattr(Views, "page", lambda *_: go_on.wait(60) and ("", ""))
    client = serve()
    try:
        for _ in range(20):
            dial(client, PAGE)
        assert (client.request("/").status, client.request("/-/healthy").status) == (429, 200)
    finally:
        go_on.set()


def test_only_a_few_unread_answers_are_kept(serve, dial, monkeypatch):
    monkeypatch.setattr(connections, "MOST_READERS", 2)
    monkeypatch.setattr(Views, "page", lambda *_: ("x" * 2**24, ""))
    client, answers = serve(), []
    for _ in range(3):
        answers.append(http.client.HTTPResponse(dial(client, PAGE)))
        answers[-1].begin()
    assert len(answers[1].read()) == len(answers[2].read()) == 2**24
    with answers[0], pytest.raises(http.client.IncompleteRead):
        answers[0].read()
