"""The counts of each calendar period."""
