"""The snapshot's entries: figures, checks, notes and alerts together."""
