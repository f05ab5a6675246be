from contextlib import ExitStack

import pytest

from tests.support.applicants import write_baseline
from tests.support.running.daemon import RunningDaemon, write_config
from tests.support.running.kafka import kafka  # noqa: F401 - a fixture
from tests.support.running.kafka_daemons import MONITOR


@pytest.fixture(autouse=True)
def baseline(tmp_path):
    write_baseline(tmp_path)


@pytest.fixture
def process(tmp_path):
    """A daemon, not yet started, with a folder of its own. It is killed after the test."""
    with ExitStack() as stack:

        def daemon(name, source, monitor=MONITOR, **parts):
            folder = tmp_path / name
            folder.mkdir()
            write_baseline(folder)
            running = RunningDaemon(write_config(folder, monitor, source, **parts))
            stack.callback(running.kill)
            return running

        yield daemon
