"""The running process: sources, checkpoints, the HTTP server and notifications."""

from cfstream.daemon.service import Daemon

__all__ = ["Daemon"]
