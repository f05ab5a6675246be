"""The state directory: what the daemon knows, kept safe across crashes."""

from cfstream.storage.checkpoint import read_engine

__all__ = ["read_engine"]
