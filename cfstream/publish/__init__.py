"""Snapshots on their way out: metrics, the terminal report and the review page."""
