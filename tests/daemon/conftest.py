import logging
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from cfstream.daemon import Daemon
from tests.support.running.daemon import Client, write_config


class InProcess(Client):
    def __init__(self, config, adopt_policy=False, **client):
        self.daemon = Daemon(config, adopt_policy)
        self.daemon.start()
        super().__init__(self.daemon.url, **client)


@pytest.fixture
def serve(tmp_path, caplog):
    """Start a daemon in this process, from the parts of a config."""
    caplog.set_level(logging.INFO, "cfstream")
    with ExitStack() as stack:

        def serve(*parts, adopt_policy=False, token=None, tls=None, **named_parts):
            config = write_config(tmp_path, *parts, **named_parts)
            running = InProcess(config, adopt_policy, token=token, tls=tls)
            stack.callback(running.daemon.stop)
            return running

        yield serve


@pytest.fixture
def logged(caplog):
    """The messages logged so far for an event."""
    return lambda event: [
        record.getMessage() for record in caplog.records if getattr(record, "event", "") == event
    ]


@pytest.fixture
def wall_of(monkeypatch):
    """Stop a module's wall clock. The test moves it by setting `now`."""

    def stop(module):
        wall = SimpleNamespace(now=0.0, monotonic=lambda: wall.now)
        monkeypatch.setattr(module, "time", wall)
        return wall

    return stop
