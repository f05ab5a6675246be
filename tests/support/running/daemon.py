"""`cfstream run` as a subprocess.

with RunningDaemon(write_config(tmp_path, monitor="threshold = 0.5")) as daemon:
    daemon.post([{"score": 0.7, "label": 1}])
    assert daemon.snapshot()["events"]["read"] == 1
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path
from typing import NamedTuple

from prometheus_client.parser import text_string_to_metric_families

DEADLINE = 120


def write_config(folder, monitor="threshold = 0.5", source='kind = "http"', more="", state=True):
    """A config on a free port, with a monitor named loans. `more` may begin with [server] keys."""
    path = Path(folder) / "cfstream.toml"
    path.write_text(
        f'[[monitor]]\nname = "loans"\n{monitor}\n\n[[source]]\n{source}\n\n'
        + ('[state]\ndirectory = "state"\ncheckpoint_every = "0.2s"\n\n' if state else "")
        + f'[server]\nlisten = "127.0.0.1:0"\n{more}\n'
    )
    return path


def json_lines(events):
    return "".join(json.dumps(event) + "\n" for event in events).encode()


def wait_for(condition, what="the condition", deadline=DEADLINE):
    """Poll until `condition()` is truthy, and return it."""
    end = time.monotonic() + deadline
    while not (result := condition()):
        assert time.monotonic() < end, f"waited {deadline} s for {what}"
        time.sleep(0.05)
    return result


class Reply(NamedTuple):
    status: int
    headers: object
    body: bytes

    def json(self):
        return json.loads(self.body)


class Client:
    """Speaks to a daemon at `url`, whether it runs in this process or another."""

    def __init__(self, url=None, token=None, tls=None):
        self.url, self.token, self.tls = url, token, tls

    def request(self, path, body=None, headers=None):
        bearer = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        request = urllib.request.Request(self.url + path, body, bearer | (headers or {}))
        handlers = [urllib.request.ProxyHandler({})]
        if self.tls:
            handlers.append(urllib.request.HTTPSHandler(context=self.tls))
        try:
            response = urllib.request.build_opener(*handlers).open(request, timeout=DEADLINE)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return Reply(response.status, response.headers, response.read())

    def post(self, events, headers=None):
        """Takes dicts, or a body as bytes."""
        body = events if isinstance(events, bytes) else json_lines(events)
        return self.request("/api/v1/events", body, headers)

    def snapshot(self):
        reply = self.request("/api/v1/snapshot")
        assert reply.status == 200, reply.body
        return reply.json()

    def cohorts(self, query=""):
        reply = self.request(f"/api/v1/cohorts?{query}")
        assert reply.status == 200, reply.body
        return reply.json()

    def wait_until_read(self, events):
        """The first snapshot that covers so many events."""

        def covering():
            snapshot = self.snapshot()
            return snapshot if snapshot["events"]["read"] >= events else None

        return wait_for(covering, f"{events} events")

    def metric(self, name, **labels):
        """The value of the one series with these labels, or None."""
        families = text_string_to_metric_families(self.request("/metrics").body.decode())
        values = [
            sample.value
            for family in families
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]
        assert len(values) <= 1, f"{name} has {len(values)} such series"
        return values[0] if values else None


class RunningDaemon(Client):
    """Start it again after `stop` or `kill`, and `url` and `logs` follow the new process."""

    def __init__(self, config, *flags, env=None, token=None, tls=None):
        super().__init__(None, token, tls)
        self.config, self.flags = Path(config), flags
        quick_start = {"OPENBLAS_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": ""}
        self.env = os.environ | quick_start | (env or {})
        self.process = None

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_):
        self.kill()

    def launch(self):
        """Start the process, and do not wait for it."""
        command = [sys.executable, "-m", "cfstream", "run", "--config", self.config, *self.flags]
        descriptor, name = tempfile.mkstemp(".log", "daemon-", self.config.parent)
        self.log_path = Path(name)
        with os.fdopen(descriptor, "wb") as log:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stderr=log, env=self.env
            )
        return self

    def start(self):
        self.launch()
        self.url = self.wait_for_log("ready")["url"]
        return self

    @property
    def stderr(self):
        return self.log_path.read_text()

    def logs(self, event=None):
        lines = self.stderr.split("\n")[:-1]
        entries = [json.loads(line) for line in lines if line.startswith("{")]
        return [entry for entry in entries if event in (None, entry["event"])]

    def wait_for_log(self, *events, after=0):
        """The first entry for one of these events, leaving out the first `after` entries."""

        def found():
            is_running = self.process.poll() is None
            entries = [entry for entry in self.logs()[after:] if entry["event"] in events]
            assert entries or is_running, f"the daemon ended:\n{self.stderr}"
            return entries

        return wait_for(found, f"a log of {events}")[0]

    def reload(self):
        """Send SIGHUP, and return the log entry "reloaded" or "reload_failed"."""
        seen = len(self.logs())
        self.process.send_signal(signal.SIGHUP)
        return self.wait_for_log("reloaded", "reload_failed", after=seen)

    def stop(self, signal_number=signal.SIGTERM):
        """The exit status."""
        self.process.send_signal(signal_number)
        return self.process.wait(DEADLINE)

    def kill(self):
        if self.process is not None:
            self.stop(signal.SIGKILL)
