"""Counts become evidence, and evidence becomes the population figures."""
