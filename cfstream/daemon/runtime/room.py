"""Whether memory or disk will run out, said while there is still time to act."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import Final, NamedTuple

from cfstream.daemon.runtime import logs
from cfstream.daemon.runtime.health import Health

# The share of its room at which each warning starts, and the one under which it ends.
_MEMORY: Final = 0.6, 0.5
_DISK: Final = 0.25, 0.1
"""Compaction needs room for a second copy, and may halve the state without any lasting relief."""
_CGROUP_LIMITS: Final = {"": "memory.max", "memory": "memory.limit_in_bytes"}


class Use(NamedTuple):
    taken: int
    room: int
    """With what is taken."""


class RoomWatch:
    def __init__(self, health: Health, directory: Path | None, root: Path = Path("/")) -> None:
        self._health, self._directory, self._root = health, directory, root
        self._short: dict[str, Use] = {}

    def look(self) -> None:
        before, uses = self._short, (self._memory(), self._disk())
        self._short = {
            what: use
            for what, use, shares in zip(("memory", "disk"), uses, (_MEMORY, _DISK), strict=True)
            if use and use.taken > shares[what in before] * use.room
        }
        found = " and ".join(
            f"{use.taken / 1e6:,.0f} MB of the {use.room / 1e6:,.0f} MB of {what}"
            for what, use in self._short.items()
        )
        message = (
            f"cfstream takes {found} that it can have. Give it more, or set or shorten each "
            "monitor's retention: without one, every case stays open for ever."
        )
        self._health.room_problem = message if found else None
        if self._short.keys() - before.keys():
            logs.warning("running_out_of_room", message)

    def _memory(self) -> Use | None:
        """None where there is no /proc."""
        try:
            taken = _bytes_in(self._root / "proc/self/status", "VmRSS")
            free = _bytes_in(self._root / "proc/meminfo", "MemAvailable")
        except (OSError, ValueError):
            return None
        return Use(taken, min([taken + free, *self._limits()]))

    def _limits(self) -> list[int]:
        """Those of the process's control group and of each above it."""
        limits = []
        with suppress(OSError, ValueError):
            for line in (self._root / "proc/self/cgroup").read_text().splitlines():
                _, controller, group = line.split(":", 2)
                own = Path(group.lstrip("/"))
                for folder in (own, *own.parents) if controller in _CGROUP_LIMITS else ():
                    place = self._root / "sys/fs/cgroup" / controller / folder
                    with suppress(OSError, ValueError):
                        limits.append(int((place / _CGROUP_LIMITS[controller]).read_text()))
        return limits

    def _disk(self) -> Use | None:
        if self._directory is None or (taken := self._health.state_bytes) is None:
            return None
        try:
            return Use(taken, taken + shutil.disk_usage(self._directory).free)
        except OSError:
            return None


def _bytes_in(path: Path, key: str) -> int:
    return 1024 * int(path.read_text().partition(f"{key}:")[2].partition("kB")[0])
