"""Daemons forked from a process that has done the imports, which touch no state and take most
of a start."""

import multiprocessing
import os
import tempfile
import threading
from pathlib import Path

from cfstream.cli import main
from tests.support.running.daemon import RunningDaemon, wait_for

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        "cfstream.cli.run",
        "cfstream.daemon.service",
        "cfstream.stream.sql.source",
        "cfstream.stream.kafka.source",
        "scripts.soak.rounds",
    ]
)
_CHILDREN = threading.Lock()
"""Starting one child polls the others, and an exit status can be read only once."""


class ForkedDaemon(RunningDaemon):
    def launch(self):
        descriptor, name = tempfile.mkstemp(".log", "daemon-", self.config.parent)
        os.close(descriptor)
        self.log_path, self.url = Path(name), None
        self.process = _Child(str(self.config), name)
        return self


class _Child:
    """As much of Popen as RunningDaemon uses."""

    def __init__(self, config, log):
        self._process = _CONTEXT.Process(target=_run, args=(config, log))
        with _CHILDREN:
            self._process.start()

    def poll(self):
        with _CHILDREN:
            return self._process.exitcode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self._process.pid, number)

    def wait(self, timeout):
        wait_for(lambda: self.poll() is not None, "the daemon to end", timeout)
        return self.poll()


def _run(config, log):
    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), 2)
    main(["run", "--config", config])
