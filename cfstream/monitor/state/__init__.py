"""One monitor's state, and how events, time and new settings change it."""
