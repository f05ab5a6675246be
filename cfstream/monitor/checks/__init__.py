"""Checks of the assumptions behind the population figures."""
