"""Plans for a target on the cohorts, from recent ones. See docs/guides/budgets.md."""
