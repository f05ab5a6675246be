"""A real Prometheus and Alertmanager on loopback, with the files of deploy/ but no waiting."""

import json
import re
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlencode

import yaml

from tests.support.needs import ROOT, program
from tests.support.running.daemon import Client, wait_for


@contextmanager
def receiver():
    """Its URL, and a list that gains (receiver's name, alert), or (channel, text) from Slack."""
    heard = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            heard.extend((message["receiver"], alert) for alert in message.get("alerts", ()))
            heard.extend(
                (message["channel"], one["text"]) for one in message.get("attachments", ())
            )
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/", heard
        finally:
            server.shutdown()


def alertmanager(folder, hook, **integrations):
    config = _shipped("alertmanager/alertmanager.yml")
    config["route"]["routes"][0] |= {"group_wait": "0s", "group_interval": "1s"}
    for each in config["receivers"]:
        each |= integrations or {"webhook_configs": [{"url": hook}]}
    return _server(
        program("prometheus-alertmanager", "alertmanager"),
        folder / "alertmanager.yml",
        config,
        f"--storage.path={folder / 'alertmanager'}",
        "--cluster.listen-address=",
    )


def prometheus(folder, daemon_url, alertmanager_url):
    config = _shipped("prometheus/prometheus.yml")
    config["global"] = {"scrape_interval": "2s", "evaluation_interval": "1s"}
    for section, url in (
        (config["scrape_configs"][0], daemon_url),
        (config["alerting"]["alertmanagers"][0], alertmanager_url),
    ):
        section["static_configs"] = [{"targets": [url.removeprefix("http://")]}]
    for name in config["rule_files"]:
        rules = _shipped(f"prometheus/{name}")
        for rule in (rule for group in rules["groups"] for rule in group["rules"]):
            # Without its wait, CfstreamAbsent would fire before the first scrape.
            if rule.get("alert") != "CfstreamAbsent":
                rule.pop("for", None)
        (folder / name).write_text(yaml.safe_dump(rules))
    return _server(
        program("prometheus"),
        folder / "prometheus.yml",
        config,
        f"--storage.tsdb.path={folder / 'prometheus'}",
        "--rules.alert.resend-delay=1s",
    )


def ask(server, route, **parameters):
    reply = server.request(f"/api/v1/{route}?{urlencode(parameters)}")
    assert reply.status == 200, (parameters, reply.body)
    return reply.json()["data"]


def _shipped(path):
    return yaml.safe_load((ROOT / "deploy" / path).read_text("utf-8"))


@contextmanager
def _server(executable, config_path, config, *flags):
    config_path.write_text(yaml.safe_dump(config))
    command = [executable, f"--config.file={config_path}", "--web.listen-address=127.0.0.1:0"]
    log_path = config_path.with_suffix(".log")
    with log_path.open("wb") as log, subprocess.Popen([*command, *flags], stderr=log) as process:

        def address():
            assert process.poll() is None, log_path.read_text()
            return re.search(r'"Listening on".* address=(\S+)\s', log_path.read_text())

        try:
            server = Client(f"http://{wait_for(address, executable)[1]}")
            wait_for(lambda: server.request("/-/ready").status == 200, executable)
            yield server
        finally:
            process.kill()
