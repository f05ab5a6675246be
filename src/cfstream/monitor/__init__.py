"""Routing, the outcome join, counts, assumption checks and the snapshot."""
