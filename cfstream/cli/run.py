"""cfstream run"""

import contextlib
import ctypes
import platform
import queue
import signal
import sys
from pathlib import Path

import click

from cfstream.cli.flags import config_option
from cfstream.errors import CfstreamError

_M_ARENA_MAX = -8


@click.command("run")
@config_option
@click.option(
    "--adopt-policy",
    is_flag=True,
    help="Start an undated change of policy now, and set aside a monitor that the config lacks.",
)
@click.option(
    "--log-level",
    type=click.Choice(["info", "warning", "error"], case_sensitive=False),
    default="info",
    show_default=True,
    help="The least level to log.",
)
def command(config: Path, adopt_policy: bool, log_level: str) -> None:
    """Run the daemon.

    It logs JSON Lines to standard error. SIGHUP reloads the config. SIGTERM and SIGINT save the
    state and exit with 0.
    """
    # First of all, since a signal that came during the slow imports would kill the process.
    signals: queue.SimpleQueue[int] = queue.SimpleQueue()
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: signals.put(received))

    from cfstream.daemon import Daemon
    from cfstream.daemon.runtime import logs

    logs.log_to(sys.stderr, log_level)
    _tune_for_threads()
    try:
        with Daemon(config, adopt_policy) as daemon:
            while not daemon.has_failed:
                with contextlib.suppress(queue.Empty):
                    if signals.get(timeout=0.2) != signal.SIGHUP:
                        break
                    daemon.reload()
    except (CfstreamError, OSError):
        raise
    except Exception as error:
        logs.error("bug", "cfstream met a fault of its own. Please report it", bug=error)
        sys.exit(1)


def _tune_for_threads() -> None:
    # A request waits this long for a busy thread, several times over.
    sys.setswitchinterval(0.001)
    # glibc would give each thread a heap of its own, and each would keep its largest scratch space.
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
