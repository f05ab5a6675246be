"""Targets on a cohort's figures: their statuses and their alerts. See docs/guides/targets.md."""
