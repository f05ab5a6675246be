"""Cohorts: the cases of each calendar period, counted and reported on their own."""
