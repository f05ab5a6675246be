"""The state directory: what the daemon knows, kept safe across crashes."""

from cfstream.stream.state.checkpoint import read_engine

__all__ = ["read_engine"]
