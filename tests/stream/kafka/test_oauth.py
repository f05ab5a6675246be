"""OAUTHBEARER on the real broker. The token server is a stand-in."""

import base64
import json
import logging
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from cfstream.errors import CfstreamError
from cfstream.stream.kafka import oauth
from cfstream.stream.kafka.settings import SaslSettings
from tests.support.running.kafka import ONE_BROKER, USER, unique
from tests.support.running.kafka_reading import decisions

pytestmark = [ONE_BROKER, pytest.mark.slow]


def token(seconds=3600):
    claims = {"sub": USER, "iat": time.time() - 60, "exp": time.time() + seconds}
    parts = (json.dumps(part).encode() for part in ({"alg": "none"}, claims))
    return "".join(base64.urlsafe_b64encode(part).decode().rstrip("=") + "." for part in parts)


@pytest.fixture
def server(monkeypatch):
    granted = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            form = self.rfile.read(int(self.headers["Content-Length"]))
            login = base64.b64decode(self.headers["Authorization"].removeprefix("Basic "))
            is_known = (form, login) == (b"grant_type=client_credentials&scope=kafka", b"app:s%26t")
            self.send_response(200 if is_known else 401)
            self.end_headers()
            if is_known:
                granted.append(token())
                self.wfile.write(
                    json.dumps({"access_token": granted[-1], "expires_in": 3600}).encode()
                )

        def log_message(self, *_):
            pass

    monkeypatch.setenv("SECRET", "s&t")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        sasl = SaslSettings(
            mechanism="OAUTHBEARER",
            token_url=f"http://127.0.0.1:{http.server_port}/token",
            username="app",
            password_env="SECRET",
            scope="kafka",
            extensions={"logicalCluster": "a"},
        )
        yield SimpleNamespace(sasl=sasl, granted=granted)
        http.shutdown()


@pytest.fixture
def log_in(kafka, read):
    topic = kafka.topic()
    kafka.allow("TOPIC", topic, "READ")
    kafka.allow("GROUP", "group", "READ")
    kafka.send(topic, decisions([1]))
    address = kafka.broker.address("SASL_PLAINTEXT")
    return lambda sasl: read(topic, bootstrap_servers=address, sasl=sasl, group_id=unique("group"))


def test_one_token_from_the_server_serves_every_connection(log_in, server, caplog):
    caplog.set_level(logging.DEBUG)
    assert log_in(server.sasl).caught_up(1).scores == [1]
    [granted] = server.granted
    assert granted not in caplog.text


def test_a_token_is_renewed_before_it_ends(server, monkeypatch):
    tokens = oauth.Tokens(server.sasl)
    first, ends = tokens.current()
    monkeypatch.setattr(oauth, "time", SimpleNamespace(time=lambda: ends - 600))
    assert [first, tokens.token()] == server.granted


@pytest.mark.parametrize("client", ["kafka-python"])
def test_a_wrong_secret_is_refused_and_not_shown(log_in, server, monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2")
    with pytest.raises(CfstreamError, match=r"token server at .* answered 401") as refusal:
        log_in(server.sasl).caught_up()
    assert "hunter2" not in str(refusal.value)


def test_a_token_in_a_file_works_until_it_ends(log_in, tmp_path):
    path = tmp_path / "token"
    sasl = SaslSettings(mechanism="OAUTHBEARER", password_file=path)
    path.write_text(token(seconds=-30))
    with pytest.raises(CfstreamError, match="or the token"):
        log_in(sasl).caught_up()
    path.write_text(token() + "\n")
    assert log_in(sasl).caught_up(1).scores == [1]
