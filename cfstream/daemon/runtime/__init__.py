"""Logs, the engine's lock, background tasks and the daemon's own health."""
