"""Plans for blocked targets, worked out beside the daemon."""
