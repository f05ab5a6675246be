import shutil
from pathlib import Path

import pytest

from cfstream.daemon.runtime.health import Health
from cfstream.daemon.runtime.room import RoomWatch
from tests.support.running.daemon import wait_for, write_config


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def said(watch, health):
    watch.look()
    return " ".join(f"{alert.name}: {alert.message}" for alert in health.alerts())


@pytest.mark.parametrize(
    "files",
    [
        {"proc/self/cgroup": "0::/pod/own\n", "sys/fs/cgroup/pod/memory.max": "1024000000\n"},
        {
            "proc/self/cgroup": "3:cpu:/a\n4:memory:/not/mounted\n",
            "sys/fs/cgroup/memory/memory.limit_in_bytes": "1024000000\n",
        },
    ],
)
def test_memory_warns_at_three_fifths_of_a_containers_limit_until_half(tmp_path, files):
    write(tmp_path, files | {"proc/meminfo": "MemAvailable: 9000000 kB\n"})
    write(tmp_path, {"sys/fs/cgroup/pod/own/memory.max": "max\n"})
    watch, found = RoomWatch(health := Health(), None, tmp_path), []
    for taken in (590_000, 610_000, 510_000, 490_000):
        write(tmp_path, {"proc/self/status": f"Name: x\nVmRSS:\t{taken} kB\n"})
        found.append(said(watch, health))
    assert list(map(bool, found)) == [False, True, True, False]
    assert "RunningOutOfRoom: cfstream takes 625 MB of the 1,024 MB of memory" in found[1]


def test_without_a_limit_the_machines_free_memory_counts(tmp_path):
    write(tmp_path, {"proc/meminfo": "MemAvailable: 1000 kB", "proc/self/status": "VmRSS: 2000 kB"})
    assert "2 MB of the 3 MB of memory" in said(RoomWatch(h := Health(), None, tmp_path), h)


def test_the_state_warns_while_a_compaction_still_fits(tmp_path):
    watch, free = (
        RoomWatch(health := Health(), tmp_path, tmp_path),
        shutil.disk_usage(tmp_path).free,
    )
    health.state_bytes = free // 5
    assert not said(watch, health)
    health.state_bytes = free // 2
    assert "MB of disk" in said(watch, health)


@pytest.mark.slow
@pytest.mark.skipif(not Path("/proc/meminfo").exists(), reason="memory is watched on Linux")
def test_a_daemon_watches_its_own_memory(tmp_path, monkeypatch):
    from cfstream.daemon import Daemon

    monkeypatch.setattr("cfstream.daemon.runtime.room._MEMORY", (0, 0))
    with Daemon(write_config(tmp_path, "threshold = 0.5", 'kind = "http"')) as daemon:
        (alert,) = wait_for(lambda: daemon.snapshot().alerts)
    assert alert.name == "RunningOutOfRoom"
